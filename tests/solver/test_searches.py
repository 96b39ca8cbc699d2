"""The searches for knots, bands and groups, against slow and plain ones."""

from itertools import combinations

import numpy as np
import pytest

from collaboost._solver.searches import find_bands, find_groups, find_knots
from collaboost._solver.ties import rectangles

N_PLACES = 9


def problem(seed, n_outputs=2):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(N_PLACES, n_outputs)).cumsum(axis=0)
    return values, rng.uniform(0.5, 3, values.shape), rng.integers(1, 9, N_PLACES).astype(float)


def error_of(basis, values, weights):
    roots = np.sqrt(weights)
    fits = (np.linalg.lstsq(basis * r[:, None], v * r)[0] for v, r in zip(values.T, roots.T))
    return (weights * (basis @ np.transpose(list(fits)) - values) ** 2).sum() / 2


def hats(x, knots):
    return np.transpose([np.interp(x, x[knots], own) for own in np.eye(len(knots))])


@pytest.mark.parametrize("seed", range(5))
def test_bands_are_the_best_that_have_enough_observations(seed):
    values, weights, observations = problem(seed)
    errors, found = np.empty(5), np.zeros((5, N_PLACES), int)
    find_bands(values, weights, observations, np.zeros(N_PLACES), 8.0, errors, found)
    for n_bands in 2, 3, 4:
        every = (
            np.eye(n_bands)[np.searchsorted(cuts, np.arange(N_PLACES))]
            for cuts in combinations(range(N_PLACES - 1), n_bands - 1)
        )
        allowed = (error_of(b, values, weights) for b in every if (observations @ b).min() >= 8)
        assert errors[n_bands] == pytest.approx(min(allowed, default=np.inf))
    assert errors[2] == pytest.approx(error_of(np.eye(2)[found[2]], values, weights))


@pytest.mark.parametrize("seed", range(5))
def test_knots_have_the_error_that_is_stated_and_enough_observations(seed):
    values, weights, observations = problem(seed)
    x = np.sort(np.random.default_rng(seed).normal(size=N_PLACES))
    errors, found = np.empty(7), np.zeros((7, 6), int)
    start, charges = np.arange(6), np.zeros(N_PLACES)
    find_knots(x, values, weights, observations, charges, 5.0, start, errors, found)
    for n_knots in 2, 3, 4:
        basis = hats(x, found[n_knots, :n_knots])
        assert errors[n_knots] == pytest.approx(error_of(basis, values, weights), rel=1e-6)
        assert (observations @ basis).min() >= 5 - 1e-6


def test_the_knots_of_a_broken_line_are_found():
    x, ones = np.linspace(-1, 1, 200), np.ones(200)
    values = np.interp(x, x[[20, 130, 180]], [0, 2, -1])[:, None]
    errors, found, start = np.empty(7), np.zeros((7, 6), int), np.arange(0, 200, 39)
    find_knots(x, values, ones[:, None], ones, 0 * ones, 5.0, start, errors, found)
    assert found[3, :3].tolist() == [20, 130, 180] and errors[3] < 1e-6


@pytest.mark.parametrize("seed", range(5))
def test_groups_have_the_error_that_is_stated_and_enough_observations(seed):
    values, weights, observations = problem(seed)
    errors, found = np.empty(N_PLACES + 1), np.zeros((N_PLACES + 1, N_PLACES), int)
    find_groups(values.copy(), weights.copy(), observations.copy(), 6.0, errors, found)
    assert np.isfinite(errors[1:4]).all()
    for n_groups in range(1, N_PLACES + 1):
        basis = 1.0 * (found[n_groups][:, None] == np.unique(found[n_groups]))
        is_thin = (observations @ basis).min() < 6
        assert basis.shape[1] == n_groups
        assert errors[n_groups] == pytest.approx(
            np.inf if is_thin else error_of(basis, values, weights)
        )


@pytest.mark.parametrize("seed", range(10))
def test_tied_points_are_rectangles_with_enough_observations(seed):
    rng = np.random.default_rng(seed)
    observations = rng.poisson(rng.exponential(8, (5, 6))).astype(float)
    ties = rectangles(rng.normal(size=(5, 6, 1)), observations[..., None], observations, 10, -1)
    assert len(np.unique(ties[observations >= 10])) == (observations >= 10).sum()
    for tie in np.unique(ties):
        rows, columns = np.nonzero(ties == tie)
        assert len(rows) == (np.ptp(rows) + 1) * (np.ptp(columns) + 1)
        assert observations[rows, columns].sum() >= 10
