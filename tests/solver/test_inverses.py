"""`Inverses`, against NumPy's."""

import numpy as np
import pytest

from collaboost._compute.threads import ThreadPool
from collaboost._solver.inverses import Inverses, times


def repeated_functions(n_outputs, size):
    design = np.random.default_rng(0).normal(size=(n_outputs, 1000, size // 2)).repeat(2, axis=2)
    return design.swapaxes(1, 2) @ design


def assert_near(found, expected):
    assert np.abs(found - expected).max() < 1e-2 * np.abs(expected).max()


@pytest.mark.parametrize("penalty", [1.0, 1e-4])
@pytest.mark.parametrize("size", [40, 450])
def test_they_hold_where_functions_repeat_each_other(size, penalty):
    matrices, rng = repeated_functions(2, size), np.random.default_rng(0)
    inverses, vectors = Inverses(matrices, np.full(size, penalty)), rng.normal(size=(size, 2))
    penalised = matrices * (1 + 1e-7 * np.eye(size)) + penalty * np.eye(size)
    exact, some = np.linalg.inv(penalised), rng.permutation(size)[: size // 2]
    assert inverses.diagonals == pytest.approx(np.einsum("kii->ik", exact), rel=1e-2)
    assert_near(inverses.times(vectors), times(exact, vectors))
    assert_near(inverses.rows(slice(5, 30)), exact[:, 5:30])
    assert_near(inverses.among(slice(5, 30)), exact[:, 5:30, 5:30])
    assert_near(inverses.among(some), exact[:, some][:, :, some])
    fewer = np.linalg.inv(penalised[:, some][:, :, some])
    assert_near(inverses.of_only(some).rows(slice(None)), fewer)
    upper = np.linalg.cholesky(penalised, upper=True)
    assert_near(inverses.whitened(vectors), times(upper, vectors))


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_threads_change_no_digit(n_outputs):
    matrices, penalties = repeated_functions(n_outputs, 700), np.ones(700)
    with ThreadPool(2) as threads:
        found = Inverses(matrices, penalties, threads).diagonals
    assert np.array_equal(found, Inverses(matrices, penalties).diagonals)


def test_a_matrix_that_no_jitter_mends_is_an_error():
    with pytest.raises(ValueError, match="no solution"):
        Inverses(np.array([[[1.0, 2], [2, 1]]]), np.zeros(2)).times(np.ones((2, 1)))
