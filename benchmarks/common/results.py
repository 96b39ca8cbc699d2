"""Committed results, each with the machine and versions that gave it."""

import json
import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
RESULTS = Path(os.environ.get("COLLABOOST_RESULTS", ROOT / "benchmarks" / "results"))
LIBRARIES = (
    "aplr|catboost|dask|fasterrisk|glum|interpret|lifelines|lightgbm|numba|numpy|opencv|optbinning|"
    "scikit-learn|xgboost"
)


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    versions = {d.name: d.version for d in distributions() if re.match(LIBRARIES, d.name)}
    return {
        "processor": named[1] if named else platform.processor(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        **dict(sorted(versions.items())),
    }


def read(name):
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def write(name, results):
    """Entries that `results` does not name stay as they are."""
    text = json.dumps({**read(name), **results, "machine": machine()}, default=float)
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.6g}"))
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(rounded, indent=1) + "\n")


def add(name, part, key, found):
    """Print and store one entry at once, so that a run that is stopped loses little."""
    print(key, json.dumps(found, default=float), flush=True)
    write(name, {part: read(name).get(part, {}) | {key: found}})
