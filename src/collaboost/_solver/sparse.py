"""The model that is printed: the smooth model's terms in few cells, fitted to the rows again."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from collaboost._arrays import Floats, Integers
from collaboost._solver.basis import Block, Kind
from collaboost._solver.cells import Plan
from collaboost._solver.choices import Choices
from collaboost._solver.newton import minimise
from collaboost._solver.posterior import BLOCK_SPREAD, TOLERANCE, Posterior, SmoothTerm
from collaboost._solver.sums import N_FOLDS, Counts, Scores, Sums
from collaboost._solver.tables import Layout
from collaboost._solver.ties import rectangles

TIE_PRICE = 0.5  # as a share of a cell's, since a tie makes a pair's table less regular
MOST_WIDENING, MOST_WITH_MANY_CLASSES = 20, 3
MOST_STRETCH, VARIANCE_FREEDOM = 2.5, 0.4


class SparseTerm:
    """A grid whose points have values. Points with the same number in `ties` share one."""

    ties: Integers
    refit: SmoothTerm

    def __init__(self, choices: Choices, price: float, counts: Counts, widening: float) -> None:
        self._widening = widening
        self.smooth, self.grids, self.counts = choices.term, choices.grids(price), counts
        self._shares = reduce(np.kron, [grid.shares() for grid in self.grids])
        weights = choices.weights.reshape(len(self._shares), -1)
        # Empty cells count a little, so that each point of the grid has a value.
        self._weights = weights.mean(axis=1) + 1e-4 * weights.mean() + 1e-300
        self._point_weights = self._shares.T @ weights
        values = self._nearest(self._shares, choices.values.reshape(weights.shape))
        if len(self.grids) == 2:
            tie_price = -1.0 if self.smooth.is_required else TIE_PRICE * price
            self.tie(self._rectangles(values, choices.least, tie_price))
        else:
            self.tie(self._curve_ties(values, choices.least, choices.joined(price)))

    def _nearest(self, shares: Floats, functions: Floats) -> Floats:
        weighted = shares.T * self._weights
        normal = weighted @ shares
        normal += np.diag(1e-10 * normal.diagonal() + 1e-14 * normal.max())
        return np.linalg.solve(normal, weighted @ functions)

    def _rectangles(self, values: Floats, least: float, price: float) -> Integers:
        observations = self.counts.observations.reshape(self.grids[0].n_points, -1)
        shape = *observations.shape, -1
        weights = self._point_weights.reshape(shape)
        return rectangles(values.reshape(shape), weights, observations, least, price).ravel()

    def _curve_ties(self, values: Floats, least: float, joined: Sequence[int]) -> Integers:
        (grid,), observations = self.grids, self.counts.observations
        ties, own = np.arange(len(values)), slice(grid.n_values)
        column = grid.column
        is_named = column.keeps_cells or column.n_named_groups
        if (observations[own] < least).any() and not is_named:
            weights, counts = self._point_weights[own, None], observations[own, None]
            ties[own] = rectangles(values[own, None], weights, counts, least, -1.0).ravel()
        joining = [len(ties) + offset for offset in joined]
        joining += [point for point in range(own.stop, len(ties)) if observations[point] == 0]
        joining += [len(ties) - 1] * int(observations[-1] < least)
        joining += [0] * int(observations[own].sum() < least)
        if column.missing_host is not None:
            ties[-1] = ties[grid.points()[column.missing_host]]
            joining = [point for point in joining if point != len(ties) - 1]
        is_open = observations > 0
        is_open[np.isin(ties, ties[joining])] = False
        for point in joining if is_open.any() else ():
            gaps = np.square(values - values[point]).sum(axis=1)
            ties[ties == ties[point]] = ties[np.where(is_open, gaps, np.inf).argmin()]
        return ties

    def tie(self, ties: Integers) -> None:
        """The new prior is the old one, seen through the projection."""
        smooth, self.ties = self.smooth, np.unique(ties, return_inverse=True)[1]
        self._tied_shares = shares = self._shares @ np.eye(self.ties.max() + 1)[self.ties]
        projection, spreads = self._nearest(shares, smooth.basis), np.sqrt(smooth.variances)
        left, sizes, right = np.linalg.svd(projection * spreads, full_matrices=False)
        is_kept = sizes >= 1e-7 * sizes[0]
        self._basis = (left * sizes)[:, is_kept]
        self.refit = SmoothTerm(smooth.table, smooth.coefficients.shape[1])
        self.refit.add(Block(Kind.LEVELS, shares @ self._basis), np.log(self._widening))
        self.refit.coefficients = right[is_kept] @ (smooth.coefficients / spreads[:, None])
        self.refit.prior_mean = right[is_kept] @ (smooth.prior_mean / spreads[:, None])
        self.refit.freedom[:] = min(smooth.freedom.sum(), self.refit.coefficients.size)

    @property
    def values(self) -> Floats:
        """Points × outputs."""
        return self.values_of(self.refit.coefficients)

    def values_of(self, coefficients: Floats) -> Floats:
        return np.asarray((self._basis @ coefficients)[self.ties])

    @property
    def projection(self) -> Floats:
        """Points × the smooth term's functions: the values that come nearest to each."""
        return self._nearest(self._tied_shares, self.smooth.basis)[self.ties]

    @property
    def is_idle(self) -> bool:
        """Whether it is the same all along one of its columns."""
        ties = self.ties.reshape([grid.n_points for grid in self.grids])
        is_flat = any(not np.diff(ties, axis=along).any() for along in range(ties.ndim))
        return is_flat and not self.smooth.is_required

    def tie_violations(self) -> bool:
        """Of a monotone constraint. It says whether there were any."""
        grid, own = self.grids[0], slice(self.grids[0].n_values)
        values = grid.column.sign * self.values[own, 0]
        if (np.diff(values) >= 0).all():
            return False
        blocks = isotonic_regression(values, weights=self._point_weights[own, 0] + 1e-12).blocks
        ties = self.ties.copy()
        for first, stop in pairwise(blocks):
            ties[np.isin(ties, ties[first:stop])] = ties[first]
        self.tie(ties)
        return True


class SparseModel(NamedTuple):
    terms: list[SparseTerm]
    posterior: Posterior


def _widening(smooth: Posterior, term: SmoothTerm) -> float:
    """Where classes are nearly separable, the rows rule out small effects but not large ones.
    The variances were learnt at the mode, which then understates them."""
    has_curve = any(column.means is not None for column in term.table)
    most = MOST_WIDENING if smooth.sums.n_outputs == 1 else MOST_WITH_MANY_CLASSES
    return min(smooth.separation**4, most if has_curve else 1)


def fit_sparse(smooth: Posterior, plan: Plan) -> SparseModel:
    counts = smooth.sums.counts([each.grids(plan.price) for each in plan.choices])
    terms = [
        SparseTerm(each, plan.price, own, _widening(smooth, each.term))
        for each, own in zip(plan.choices, counts)
    ]
    return fit_values(smooth, terms)


def fit_values(start: Posterior, terms: list[SparseTerm]) -> SparseModel:
    while True:
        terms = [term for term in terms if not term.is_idle]
        posterior = start.with_terms([term.refit for term in terms])
        posterior.settle()
        if not sum(term.tie_violations() for term in terms):
            return SparseModel(terms, posterior)


def stretches(smooth: Posterior, sparse: SparseModel | None) -> Floats:
    """Functions × 1: how much further the model would move without some rows than the smooth one
    does, since chance may have chosen a term, or a variance that was left unusually free."""
    chosen = sum(term.chance_fit for term in smooth.terms)
    for term in smooth.terms:
        widenings = smooth.spreads[term.kinds] / BLOCK_SPREAD - 1
        chosen += VARIANCE_FREEDOM * term.freedom.clip(0, 1) @ widenings
    stretch = np.full((1 + smooth.n_functions, 1), min(1 + chosen / smooth.freedom, MOST_STRETCH))
    places = dict(iter(smooth))
    for each in sparse.terms if sparse else ():  # A cell has no more than a value and a place.
        most = 2 * each.refit.coefficients.size
        stretch[places[each.smooth]] *= most / max(each.smooth.freedom.sum(), most)
    return stretch


def fold_scores(smooth: Posterior, sums: Sums, sparse: SparseModel | None = None) -> list[Scores]:
    """For each fold, about the model that the other rows would have given.

    The cells were placed with every row in view, so it is the smooth model that is fitted again,
    and its change that is added.
    """
    whole, design, stretch = smooth.coefficients, smooth.design, stretches(smooth, sparse)
    posterior = smooth if sparse is None else sparse.posterior
    own = posterior.scores.values
    tolerance = TOLERANCE * smooth.dispersion * (1 + whole.size / 50)
    layout, found = Layout([*posterior.design.tables, *design.tables]), []

    def solve(slope: Floats) -> Floats:
        return smooth.inverses.times(slope) * (N_FOLDS / (N_FOLDS - 1))

    for fold in range(N_FOLDS):
        fit = minimise(sums, design, smooth.prior, solve, whole, tolerance, fold)
        change = design.scores(stretch * (fit.coefficients - whole)).values
        found.append(Scores(layout, np.vstack([own, change])))
    return found
