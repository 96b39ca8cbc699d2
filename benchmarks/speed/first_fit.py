"""A first `collaboost train`, with nothing compiled, against a second."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.common import tables
from benchmarks.common.results import write
from benchmarks.common.timing import run_python, seconds


def main():
    data, found = tables.path_of("titanic").resolve(), {}
    with tempfile.TemporaryDirectory() as folder:
        train = "-m", "collaboost", "train", data, "--target", "class", "-o", Path(folder, "m.json")
        for method in "auto", "wclb":
            cache = str(Path(folder, method))
            run = partial(run_python, *train, "--method", method, NUMBA_CACHE_DIR=cache)
            first, warm = seconds(run), seconds(run)
            found |= {f"compile_{method}": first - warm, f"train_{method}": warm}
            print(f"First over warm, {method}: {first / warm:.1f}, or {first - warm:.1f} s more")
    found["help"] = seconds(partial(run_python, "-m", "collaboost", "--help"), 3)
    write("costs", {"start_up": found})
