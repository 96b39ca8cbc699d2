"""Seeded damage to a model file."""

import json
import random
import tempfile
from pathlib import Path

from collaboost import load

STORED = Path(__file__).parent / "released"
NAMES = "v1/binary", "v1/multiclass", "v1/wclb", "v3/sloped_binary"
JUNK = [None, True, -1, 0, 1, 2, 10**6, 10**400, 0.5, 1e308, "", "x", "Infinity", [], {}, [[]], [0]]


def damage(document, rng):
    """Change, drop or repeat one entry, at any depth."""
    parent = document
    while True:
        key = rng.choice(list(parent)) if isinstance(parent, dict) else rng.randrange(len(parent))
        if not (isinstance(parent[key], dict | list) and parent[key]) or rng.random() < 0.15:
            break
        parent = parent[key]
    if (action := rng.random()) < 0.6:
        parent[key] = rng.choice(JUNK)
    elif action < 0.85 or isinstance(parent, dict):
        del parent[key]
    else:
        parent.insert(key, parent[key])


def damaged_models(X, count):
    """Those that still load and take `X`. All others must have raised a ValueError."""
    texts = [(STORED / f"{name}.json").read_text() for name in NAMES]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        for seed in range(count):
            document = json.loads(texts[seed % len(texts)])
            damage(document, random.Random(seed))
            path.write_text(json.dumps(document))
            try:
                model = load(path)
            except ValueError as error:
                assert str(path) in str(error)
                continue
            if [f.name for f in model.features] == list(X):
                yield model
