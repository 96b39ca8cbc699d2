"""The solver's sums, from a quadratic model of each site's loss.

A round trip is dear, so it fetches each site's gradient and Gram matrix along that site's own
functions. These answer all of the solver's questions, until its scores have moved too far.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.base import Loss
from collaboost._solver.grids import Grid
from collaboost._solver.posterior import Posterior
from collaboost._solver.sums import CellSums, Counts, Gram, Scores
from collaboost._solver.tables import Layout, Table
from collaboost._training.sites.corners import with_margins
from collaboost._training.sites.expansion import Expansion, hessians_at
from collaboost._training.sites.parameters import Pair, Parameters
from collaboost._training.sites.projections import Projections
from collaboost._training.sites.quadratic import Quadratic

# One round trip. Without the flag, the replies have no Gram matrix.
Fetch: TypeAlias = Callable[[Sequence[Parameters], Scores, bool], list[Expansion]]

NEAR = 1.0  # New sums are fetched after a move of this log-likelihood.
SAME_GRAM = 0.02  # They have a new Gram matrix after a move of this mean square in the scores.
NEW_PAIRS_ALLOWANCE = 0.12  # Their first step often goes too far, and the next ones mend that.


class SiteSums:
    """It has no folds, since a sum over part of a run could be too thin."""

    def __init__(self, loss: Loss, fetch: Fetch, sites: Sequence[Parameters]) -> None:
        self.loss, self._fetch = loss, fetch
        self.n_outputs, self.has_known_dispersion = loss.n_outputs, loss.has_known_dispersion
        self.n_trips, self.most_trips = 0, 0
        self.may_lose = False  # in the next move, as when terms are written in cells
        self.n_parameters = np.zeros(len(sites), int)  # by site, the most in any request
        self._scores = Scores(Layout([()]), np.zeros((1, loss.n_outputs)))  # at the origin
        self._start(sites)

    def ask_for(self, sites: Sequence[Parameters]) -> bool:
        """Other functions from now on, unless none of them is new. It says whether any is."""
        if has_new := not all(old.includes(new) for old, new in zip(self.sites, sites)):
            self._start(sites)
        return has_new

    def _start(self, sites: Sequence[Parameters]) -> None:
        self.first = self._fetched(sites, self._scores, with_gram=True)
        self.sites = [replace(site, detailed=()) for site in sites]  # Runs are summed only once.
        self._projections = Projections(self.sites, self.first)
        self.slices = self._projections.slices
        self._asked = self._gram_point = self._projections.coefficients(self._scores)
        self._gram_tables = set(self._scores.layout.tables)
        self.model = Quadratic(self.loss, self.slices, self.first, self._asked)

    def _fetched(
        self, sites: Sequence[Parameters], scores: Scores, with_gram: bool
    ) -> list[Expansion]:
        self.n_trips += 1
        self.n_parameters = np.maximum(self.n_parameters, [site.n_used for site in sites])
        found = self._fetch(sites, scores, with_gram)
        for each in () if self.loss.has_intercept else found:
            each.gradient[0] = 0  # It is only rounding, which no curvature would hold in check.
        if with_gram:
            return found
        return [
            new._replace(matrices=old.matrices) for new, old in zip(found, self.model.expansions)
        ]

    def fetch(self, scores: Scores) -> None:
        """By a round trip, if one is left. A new pair needs its blocks of the Gram matrix."""
        scores = self._projections.seen_scores(scores)
        point = self._projections.coefficients(scores)
        if self.n_trips >= self.most_trips or np.array_equal(point, self._asked):
            return
        pairs: set[Table] = {table for table in scores.layout.tables if len(table) == 2}
        has_new_pairs, self._asked = not pairs <= self._gram_tables, point
        with_gram = has_new_pairs or not self.model.holds_over(point - self._gram_point, SAME_GRAM)
        allowance = np.inf if self.may_lose else NEW_PAIRS_ALLOWANCE * has_new_pairs
        if self.model.move_to(point, self._fetched(self.sites, scores, with_gram), allowance):
            self._scores = scores
            if with_gram:
                self._gram_point, self._gram_tables = point, pairs
        self.may_lose = False

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return self.loss.log_likelihood(deviance, dispersion)

    def hand_over(self, smooth: Posterior) -> None:
        """Its terms' functions become what was seen of them, and scores are now taken whole."""
        smooth.change_bases([self._projections.seen(t.table, t.basis) for t in smooth.terms])
        self._projections.is_filtered = False

    def projected(self, tables: Sequence[Table], bases: Sequence[Floats]) -> Floats:
        return self._projections.of_bases(tables, bases)

    def _point(self, scores: Scores) -> Floats:
        return self._projections.coefficients(self._projections.seen_scores(scores))

    def has_sums_for(self, pair: Pair) -> bool:
        return any(
            pair in site.places and each.matrices[:, site.places[pair]].any()
            for site, each in zip(self.sites, self.first)
        )

    def distance(self, scores: Scores) -> float:
        return self.model.distance(self._point(scores))

    def site_gradients(self, scores: Scores) -> Floats:
        """All sites' functions × outputs, with no round trip."""
        return self.model.gradient_at(self._point(scores))

    def gradient(self, scores: Scores, fold: int | None) -> Floats:
        model, tables = self.model, scores.layout.tables
        if not model.damping and not model.holds_over(self._point(scores) - model.origin):
            self.fetch(scores)
        found = self.site_gradients(scores)
        return np.vstack([self._projections.gradient(table, found) for table in tables])

    def by_cell(self, scores: Scores, tables: Sequence[Table]) -> list[CellSums]:
        gradients = self.site_gradients(scores)
        return [
            CellSums(self._projections.by_cell(t, gradients), *self._spreads(t)) for t in tables
        ]

    def _spreads(self, table: Table) -> tuple[Floats, Floats]:
        """By cell, estimates of the hessians and of the gradients' squares."""
        by_site = zip(self.sites, self.model.expansions)
        hessian = reduce(np.add, (hessians_at(site, own, table) for site, own in by_site))
        sums = np.vstack(
            [np.c_[e.squares, e.matrices[:, 0].sum(axis=0)] for e in self.model.expansions]
        )
        squares, hessians = self._projections.by_cell(table, sums).T
        usual = sums[self._projections.starts[:-1], 0].sum() / max(self.model.noise.hessian, 1e-300)
        ratios = np.where((squares > 0) & (hessians > 0), squares / hessians.clip(1e-200), usual)
        return hessian, hessian.sum(axis=1) * ratios.clip(usual / 10, usual * 10)

    def site_matrices(self, projected: Floats, site: int) -> Floats:
        own = projected[self.slices[site]]
        return np.asarray(own.T @ self.model.matrices[site] @ own)

    def gram(self, scores: Scores, bases: Sequence[Floats]) -> Gram:
        if self.distance(scores) > NEAR:
            self.fetch(scores)
        projected = self.projected(tables := scores.layout.tables, bases)
        by_site = (self.site_matrices(projected, site) for site in range(len(self.sites)))
        matrices = (1 + self.model.damping) * reduce(np.add, by_site)
        ratios = []
        for (hessian, squares), basis in zip(map(self._spreads, tables), bases):
            ratios.append(squares @ basis**2 / (hessian.sum(axis=1) @ basis**2 + 1e-300))
        squares = np.concatenate(ratios) * np.einsum("kii->i", matrices)
        return Gram(matrices, squares, self.model.noise, self.gradient(scores, None))

    def counts(self, terms: Sequence[Sequence[Grid]]) -> list[Counts]:
        """Estimates, since a site tells only its runs' sizes. Nothing is known of the events."""
        found = []
        for grids in terms:
            table = tuple(grid.column for grid in grids)
            by_cell = np.array([table[0].observations, table[0].weights])
            if len(table) == 2:
                shares = self._spreads(table)[0].sum(axis=1).reshape(table[0].n_cells, -1)
                shares = with_margins(shares, *(c.weights / c.weights.sum() for c in table))
                by_cell = by_cell.sum(axis=1)[:, None, None] * shares
                by_cell = (by_cell @ grids[1].shares()).swapaxes(1, 2)
            observations, weights = np.moveaxis(by_cell @ grids[0].shares(), -1, 1)
            found.append(Counts(observations, weights, np.zeros_like(weights)))
        return found
