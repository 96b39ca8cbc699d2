"""The solver's sums, from a quadratic model of each site's loss.

A round trip is dear, so it fetches each site's gradient and Gram matrix along that site's own
functions. These answer all of the solver's questions, until its scores have moved too far.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np
from scipy.linalg import block_diag

from collaboost._arrays import Floats
from collaboost._losses.base import Loss
from collaboost._solver.grids import Grid
from collaboost._solver.sums import CellSums, Counts, Gram, Scores
from collaboost._solver.tables import Layout, Table
from collaboost._training.sites.expansion import Expansion, Projection, hessians_at, projection_at
from collaboost._training.sites.parameters import Pair, Parameters
from collaboost._training.sites.quadratic import Quadratic

NEAR = 1.0  # New sums are fetched after a move of this log-likelihood.
# The share of the rows that must follow a shape: for the constant, a curve and a pair.
LEAST_SEEN = 0.25, 0.25, 0.5


class SiteSums:
    """It has no folds, since a sum over part of a run could be too thin."""

    def __init__(
        self,
        loss: Loss,
        sites: Sequence[Parameters],
        fetch: Callable[[Scores], list[Expansion]],
    ) -> None:
        self.loss, self.sites = loss, sites
        self.n_outputs, self.has_known_dispersion = loss.n_outputs, loss.has_known_dispersion
        self.starts = np.cumsum([0, *(site.size for site in sites)])
        self.slices = list(map(slice, self.starts, self.starts[1:]))
        self.projection, self.unseen = cache(self._projection), cache(self._unseen)
        self.model = Quadratic(loss, self.slices, fetch)
        self.model.start(Scores(Layout([()]), np.zeros((1, loss.n_outputs))))

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return self.loss.log_likelihood(deviance, dispersion)

    def _projection(self, table: Table) -> Projection:
        parts = [projection_at(*each, table) for each in zip(self.sites, self.model.first)]
        places = [own + start for (own, _), start in zip(parts, self.starts)]
        return Projection(np.concatenate(places), np.vstack([matrix for _, matrix in parts]))

    def _unseen(self, table: Table) -> Floats:
        """Cells × cells: a penalty, for each unit of hessian, on shapes that the sites' functions
        hardly follow. Their loss goes unseen, so they would swing freely to suit one site."""
        places, matrix = self.projection(table)
        hessians = np.concatenate([np.einsum("kii->i", e.matrices) for e in self.model.expansions])
        by_site = hessians[self.starts[:-1]] / max(self.model.noise.hessian, 1e-300)
        shares = (by_site.repeat(np.diff(self.starts)) * (hessians > 0))[places]
        by_cell = reduce(np.kron, [np.ones(1), *(column.weights for column in table)])
        roots = np.sqrt(by_cell / by_cell.sum() + 1e-12)
        seen, shapes = np.linalg.eigh((matrix.T * shares) @ matrix / np.outer(roots, roots))
        shapes = roots[:, None] * shapes
        penalty = shapes * (1 - seen / LEAST_SEEN[len(table)]).clip(0) ** 2 @ shapes.T
        if len(table) == 1 and (means := table[0].means) is not None:
            # A slope may carry on through a run, as it must through those in the tails.
            line = np.pad((means - means.mean()) / np.ptp(means), (0, len(penalty) - len(means)))
            pull = penalty @ line
            penalty -= np.outer(pull, pull) / (line @ pull + 1e-12)
        return np.asarray(penalty)

    def unseen_matrices(self, tables: Sequence[Table], bases: Sequence[Floats]) -> Floats:
        blocks = (basis.T @ self.unseen(table) @ basis for table, basis in zip(tables, bases))
        return np.asarray(self.model.hessians[:, None, None] * block_diag(*blocks))

    def projected(self, tables: Sequence[Table], bases: Sequence[Floats]) -> Floats:
        """All sites' functions × those of the bases."""
        found = np.zeros((self.starts[-1], sum(basis.shape[1] for basis in bases)))
        first = 0
        for (places, matrix), basis in zip(map(self.projection, tables), bases):
            found[places, first : first + basis.shape[1]] = matrix @ basis
            first += basis.shape[1]
        return found

    def _coefficients(self, scores: Scores) -> Floats:
        found = np.zeros((self.starts[-1], self.n_outputs))
        for table, values in zip(scores.layout.tables, scores.layout.split(scores.values)):
            places, matrix = self.projection(table)
            found[places] += matrix @ values
        return found

    def has_sums_for(self, pair: Pair) -> bool:
        return any(
            pair in site.places and each.matrices[:, site.places[pair]].any()
            for site, each in zip(self.sites, self.model.first)
        )

    def fetch(self, scores: Scores) -> None:
        self.model.move_to(scores, self._coefficients(scores))

    def distance(self, scores: Scores) -> float:
        return self.model.distance(self._coefficients(scores))

    def site_gradients(self, scores: Scores) -> Floats:
        """All sites' functions × outputs, with no round trip."""
        return self.model.gradient_at(self._coefficients(scores))

    def _by_cell(self, table: Table, by_function: Floats) -> Floats:
        places, matrix = self.projection(table)
        return matrix.T @ by_function[places]

    def gradient(self, scores: Scores, fold: int | None) -> Floats:
        if not self.model.damping and not self.model.holds_at(self._coefficients(scores)):
            self.fetch(scores)
        found = self.site_gradients(scores)
        by_table = zip(scores.layout.tables, scores.layout.split(scores.values))
        return np.vstack(
            [
                self._by_cell(t, found) - self.unseen(t) @ values * self.model.hessians
                for t, values in by_table
            ]
        )

    def by_cell(self, scores: Scores, tables: Sequence[Table]) -> list[CellSums]:
        gradients = self.site_gradients(scores)
        return [CellSums(self._by_cell(t, gradients), *self._spreads(t)) for t in tables]

    def _spreads(self, table: Table) -> tuple[Floats, Floats]:
        """By cell, estimates of the hessians and of the gradients' squares."""
        hessian = sum(
            map(hessians_at, self.sites, self.model.expansions, [table] * len(self.sites))
        )
        assert isinstance(hessian, np.ndarray)
        sums = np.vstack(
            [np.c_[e.squares, e.matrices[:, 0].sum(axis=0)] for e in self.model.expansions]
        )
        squares, hessians = self._by_cell(table, sums).T
        usual = sums[self.starts[:-1], 0].sum() / max(self.model.noise.hessian, 1e-300)
        ratios = np.where((squares > 0) & (hessians > 0), squares / hessians.clip(1e-200), usual)
        return hessian, hessian.sum(axis=1) * ratios.clip(usual / 10, usual * 10)

    def site_matrices(self, projected: Floats, site: int) -> Floats:
        own = projected[self.slices[site]]
        return np.asarray(own.T @ self.model.matrices[site] @ own)

    def gram(self, scores: Scores, bases: Sequence[Floats]) -> Gram:
        if self.distance(scores) > NEAR:
            self.fetch(scores)
        projected = self.projected(tables := scores.layout.tables, bases)
        matrices = self.unseen_matrices(tables, bases)
        for site in range(len(self.sites)):
            matrices += (1 + self.model.damping) * self.site_matrices(projected, site)
        ratios = []
        for (hessian, squares), basis in zip(map(self._spreads, tables), bases):
            ratios.append(squares @ basis**2 / (hessian.sum(axis=1) @ basis**2 + 1e-300))
        return Gram(
            matrices, np.concatenate(ratios) * np.einsum("kii->i", matrices), self.model.noise
        )

    def counts(self, terms: Sequence[Sequence[Grid]]) -> list[Counts]:
        """Estimates, since a site tells only its runs' sizes. Nothing is known of the events."""
        found = []
        for grids in terms:
            table = tuple(grid.column for grid in grids)
            by_cell = np.array([table[0].observations, table[0].weights])
            if len(table) == 2:
                shares = self._spreads(table)[0].sum(axis=1).reshape(table[0].n_cells, -1)
                shares = _with_margins(shares, table[0].weights, table[1].weights)
                by_cell = by_cell.sum(axis=1)[:, None, None] * shares
                by_cell = (by_cell @ grids[1].shares()).swapaxes(1, 2)
            observations, weights = np.moveaxis(by_cell @ grids[0].shares(), -1, 1)
            found.append(Counts(observations, weights, np.zeros_like(weights)))
        return found


def _with_margins(table: Floats, down: Floats, across: Floats) -> Floats:
    """As shares."""
    for _ in range(5):
        table = table * (down / table.sum(axis=1).clip(1e-300))[:, None]
        table = table * (across / table.sum(axis=0).clip(1e-300))
    return np.asarray(table / table.sum())
