"""Fast kernels against slow, obvious twins."""

import pickle

import numpy as np
import pytest

from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.curve_steps import StepParams, step_along
from collaboost._boosting.histograms import accumulate
from collaboost._compute import lanes
from collaboost._compute.jit import spliced
from collaboost._compute.lanes import exp, load, store
from collaboost._compute.threads import ONE_THREAD, ThreadPool
from collaboost._losses.derivatives import MEMBERS
from collaboost._paper.booster import GentleBooster, Rows


@pytest.mark.parametrize(("n_lanes", "n_columns"), [(1, 1), (4, 2), (16, 3), (32, 6), (256, 5)])
def test_histograms(n_lanes, n_columns):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 7, (6, 9010)).astype(np.uint16)
    stats, columns = rng.random((2, 9000, n_lanes)), rng.permutation(6)[:n_columns]
    found = np.full((2, 7 * n_columns, n_lanes), np.nan)
    accumulate(
        codes,
        columns,
        np.arange(n_columns + 1) * 7,
        10,
        stats,
        found,
        lanes.width_of(n_lanes),
        False,
    )
    cells = [codes[column, 10:] == cell for column in columns for cell in range(7)]
    np.testing.assert_allclose(found, np.stack([stats[:, rows].sum(axis=1) for rows in cells], 1))


def test_vector_exp():
    @spliced
    def exp_of(values):
        for index in range(len(values) // 16):
            store(values, index, exp(load(values, index, MEMBERS)))
        return values

    values = np.linspace(-40, 40, 16_000, dtype=np.float32)
    np.testing.assert_allclose(exp_of(values.copy()), np.exp(values.astype(float)), rtol=1e-5)


@spliced
def take(line, categorical, params, seed, out):
    step_along(line, len(line) - 1, categorical, params, seed, out)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("categorical", [False, True])
def test_a_step_never_raises_the_quadratic_loss(seed, categorical):
    rng = np.random.default_rng(seed)
    h = rng.gamma(1, 10, (rng.integers(2, 40), 16))
    g, step = rng.normal(size=h.shape) * np.sqrt(h), np.full(h.shape, np.nan, np.float32)
    take(
        np.hstack([g, h]).astype(np.float32),
        categorical,
        StepParams(1.0, 1.0, np.inf, 1.0, 1),
        seed,
        step,
    )
    assert ((h * step**2 / 2 - g * step).sum(axis=0) < 0).all()


def test_a_team_goes_on_the_same_after_pickling():
    rng = np.random.default_rng(0)
    matrix = BinnedMatrix(
        rng.integers(0, 9, (3, 200)).astype(np.uint16), np.full(3, 9), np.arange(3) == 1
    )
    subsets = [rng.permutation(200)[:90].astype(np.int32) for _ in range(5)]
    booster = GentleBooster(Rows(matrix, 80, np.ones(200), np.float64), subsets)
    booster.train(7, ONE_THREAD)
    copy = pickle.loads(pickle.dumps(booster))
    for each in booster, copy:
        each.train(8, ONE_THREAD)
    assert booster.history[-1].records.tobytes() == copy.history[-1].records.tobytes()


def test_workers_keep_order_and_pass_errors_on():
    with ThreadPool(3) as workers:
        assert workers.map(lambda n: n * n, range(50), np.inf) == [n * n for n in range(50)]
        with pytest.raises(ZeroDivisionError):
            workers.map(lambda n: 1 / (n - 30), range(50), np.inf)
