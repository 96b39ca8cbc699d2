"""The generated table of the speed benchmarks."""

import numpy as np


def generate(n_rows, n_columns=28, seed=0):
    """Float32 normals. Ten columns act as waves, eight as lines, six as steps, and the rest not."""
    effects = np.random.default_rng(0).normal(size=24) / 2
    rng = np.random.default_rng([seed, 1])
    X = rng.standard_normal((n_rows, n_columns), dtype=np.float32)
    logit = np.sin(2 * X[:, :10]) @ effects[:10] + X[:, 10:18] @ effects[10:18]
    logit += (X[:, 18:24] > 0.5) @ effects[18:]
    return X, (logit + rng.logistic(size=n_rows) > 0).astype(np.int8)
