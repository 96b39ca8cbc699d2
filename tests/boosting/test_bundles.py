"""Bundled columns give the sums that each would have given alone."""

import numpy as np
import pytest

from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.bundles import bundle_columns
from collaboost._compute.jit import aligned_copy


def matrix_of(n_cells, rng):
    """The last cell of each column is empty, as that for missing values often is."""
    codes = np.array([rng.integers(0, n - 1, 3000) for n in n_cells], np.uint8)
    return BinnedMatrix(codes, np.array(n_cells), np.zeros(len(n_cells), bool))


@pytest.mark.parametrize("seed", range(5))
def test_bundles_sum_to_each_columns_own_cells(seed):
    rng = np.random.default_rng(seed)
    matrix = matrix_of(rng.permutation([2, 3, 3, 4, 6, 9, 17, 40, 128, 256]), rng)
    bundles, weights = bundle_columns(matrix), rng.random(3000)
    assert len(bundles.codes) <= 6
    sizes = np.diff(bundles.feature_chunk.starts)
    sums = np.concatenate([np.bincount(c, weights, n) for c, n in zip(bundles.codes, sizes)])
    found = bundles.by_column(aligned_copy(sums[None, :, None]))
    np.testing.assert_allclose(found.ravel(), matrix.counts(weights), rtol=1e-12)


def test_columns_of_many_values_are_not_copied():
    assert bundle_columns(matrix_of([100, 120, 256], np.random.default_rng(0))) is None
