"""Seeded damage to a model file."""

import json
import random
import tempfile
from pathlib import Path

from collaboost import load

STORED = Path(__file__).parent / "released"
FILES = sorted(path for path in STORED.glob("*/*.json") if path.stem != "expected")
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


def with_damaged_bytes(content, rng):
    """One byte in place of none, of one, of a few, or of all the rest."""
    start = rng.randrange(len(content))
    return content[:start] + rng.randbytes(1) + content[start + rng.choice([0, 1, 9, 10**9]) :]


def damaged_models(X, count):
    """Those that still load and take `X`. All others must have raised a ValueError."""
    texts = [path.read_text() for path in FILES]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        for seed in range(count):
            text, rng = texts[seed % len(texts)], random.Random(seed)
            if rng.random() < 0.2:
                path.write_bytes(with_damaged_bytes(text.encode(), rng))
            else:
                damage(document := json.loads(text), rng)
                path.write_text(json.dumps(document))
            try:
                model = load(path)
            except ValueError as error:
                assert str(path) in str(error)
                continue
            if [f.name for f in model.features] == list(X):
                yield model
