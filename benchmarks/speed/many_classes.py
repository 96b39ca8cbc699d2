"""The peak memory of a default fit with 120 classes."""

import numpy as np

from benchmarks.common import models
from benchmarks.common.results import add
from benchmarks.common.timing import in_new_process, resident_bytes

N_ROWS, N_CLASSES = 10_000, 120


def peak_bytes(n_rows, n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, n_classes, n_rows)
    X = rng.normal(size=(n_classes, 20))[y] + rng.normal(size=(n_rows, 20))
    models.ours(X, y, "multiclass", -1)
    return resident_bytes()


def main():
    peak_bytes(600, 3)  # Compiles here, so that the compiler's memory is not counted.
    add("waiting", "many_classes", "peak_bytes", in_new_process(peak_bytes, N_ROWS, N_CLASSES))
