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
from collaboost._solver.newton import times
from collaboost._solver.sums import CellSums, Counts, Gram, Noise, Scores
from collaboost._solver.tables import Table
from collaboost._training.sites.expansion import Expansion, Projection, hessians_at, projection_at
from collaboost._training.sites.parameters import Parameters

# A new Gram matrix is fetched after a move of this log-likelihood. Within one minimisation, the
# loss is taken to be quadratic up to a move of this mean square in the scores.
NEAR, QUADRATIC = 1.0, 0.15
# The share of the rows that must follow a shape: for the constant, a curve and a pair.
LEAST_SEEN = 0.25, 0.25, 0.5


class SiteSums:
    """A `fold` is a site's number."""

    def __init__(
        self,
        loss: Loss,
        sites: Sequence[Parameters],
        fetch: Callable[[Scores], list[Expansion]],
        n_fetches: int,
    ) -> None:
        self.loss, self.sites, self._fetch, self.n_fetches = loss, sites, fetch, n_fetches
        self.n_outputs, self.has_known_dispersion = loss.n_outputs, loss.has_known_dispersion
        self.starts = np.cumsum([0, *(site.size for site in sites)])
        self.slices = list(map(slice, self.starts, self.starts[1:]))
        self.projection, self.unseen = cache(self._projection), cache(self._unseen)
        self.expansions: list[Expansion] = []
        self._first = self.expansions

    @property
    def first_deviance(self) -> float:
        return sum(each.noise.deviance for each in self._first)

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return self.loss.log_likelihood(deviance, dispersion)

    def _projection(self, table: Table) -> Projection:
        parts = [projection_at(*each, table) for each in zip(self.sites, self._first)]
        places = [own + start for (own, _), start in zip(parts, self.starts)]
        return Projection(np.concatenate(places), np.vstack([matrix for _, matrix in parts]))

    def _unseen(self, table: Table) -> Floats:
        """Cells × cells: a penalty, for each unit of hessian, on shapes that the sites' functions
        hardly follow. Their loss goes unseen, so they would swing freely to suit one site."""
        places, matrix = self.projection(table)
        hessians = np.concatenate([np.einsum("kii->i", e.matrices) for e in self.expansions])
        by_site = hessians[self.starts[:-1]] / max(self.noise.hessian, 1e-300)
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
        return np.asarray(self.hessians[:, None, None] * block_diag(*blocks))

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

    def fetch(self, scores: Scores) -> None:
        self.expansions = self._fetch(scores)
        for each in () if self.loss.has_intercept else self.expansions:
            each.gradient[0] = 0  # It is only rounding, which no curvature would hold in check.
        self._first = self._first or self.expansions
        self.origin = self._coefficients(scores)
        self.n_fetches -= 1
        self.matrices = [self._curvature(each) for each in self.expansions]
        self.hessians = np.sum([each.matrices[:, 0, 0] for each in self.expansions], axis=0)
        self.noise = Noise(*np.sum([each.noise for each in self.expansions], axis=0).tolist())

    def _curvature(self, found: Expansion) -> Floats:
        """Rounding can leave a direction with a negative curvature, which is turned round."""
        matrices = found.matrices
        if not self.loss.has_intercept:  # The site's own baseline takes up any constant.
            first = matrices[:, :1] / np.sqrt(matrices[:, :1, :1].clip(1e-300))
            matrices = matrices - first * first.swapaxes(1, 2)
        values, vectors = np.linalg.eigh(matrices)
        return np.asarray(vectors * np.abs(values)[:, None] @ vectors.swapaxes(1, 2))

    def _fall(self, scores: Scores) -> tuple[Floats, float]:
        """Of the sites' gradients since the last fetch, and the move's square under the Gram."""
        move = self._coefficients(scores) - self.origin
        fall = np.vstack([times(own, move[at]) for own, at in zip(self.matrices, self.slices)])
        return fall, float(np.vdot(move, fall))

    def distance(self, scores: Scores) -> float:
        """From the scores of the last fetch, as a log-likelihood."""
        noise = self.noise
        squares = noise.expected_squares if self.has_known_dispersion else noise.squares
        return self._fall(scores)[1] / 2 / max(squares / max(noise.hessian, 1e-300), 1e-12)

    def site_gradients(self, scores: Scores) -> Floats:
        """All sites' functions × outputs, with no round trip."""
        return np.vstack([each.gradient for each in self.expansions]) - self._fall(scores)[0]

    def _by_cell(self, table: Table, by_function: Floats) -> Floats:
        places, matrix = self.projection(table)
        return matrix.T @ by_function[places]

    def gradient(self, scores: Scores, fold: int | None) -> Floats:
        is_quadratic = self.loss.link_name == "identity"
        is_far = not is_quadratic and self._fall(scores)[1] > QUADRATIC * self.noise.hessian
        if is_far and self.n_fetches > 0:
            self.fetch(scores)
        found = self.site_gradients(scores)
        if fold is not None:
            found[self.slices[fold]] = 0
        by_table = zip(scores.layout.tables, scores.layout.split(scores.values))
        return np.vstack(
            [
                self._by_cell(t, found) - self.unseen(t) @ values * self.hessians
                for t, values in by_table
            ]
        )

    def by_cell(self, scores: Scores, tables: Sequence[Table]) -> list[CellSums]:
        gradients = self.site_gradients(scores)
        return [CellSums(self._by_cell(t, gradients), *self._spreads(t)) for t in tables]

    def _spreads(self, table: Table) -> tuple[Floats, Floats]:
        """By cell, estimates of the hessians and of the gradients' squares."""
        hessian = sum(map(hessians_at, self.sites, self.expansions, [table] * len(self.sites)))
        assert isinstance(hessian, np.ndarray)
        sums = np.vstack([np.c_[e.squares, e.matrices[:, 0].sum(axis=0)] for e in self.expansions])
        squares, hessians = self._by_cell(table, sums).T
        usual = sums[self.starts[:-1], 0].sum() / max(self.noise.hessian, 1e-300)
        ratios = np.where((squares > 0) & (hessians > 0), squares / hessians.clip(1e-200), usual)
        return hessian, hessian.sum(axis=1) * ratios.clip(usual / 10, usual * 10)

    def site_matrices(self, projected: Floats, site: int) -> Floats:
        own = projected[self.slices[site]]
        return np.asarray(own.T @ self.matrices[site] @ own)

    def gram(self, scores: Scores, bases: Sequence[Floats]) -> Gram:
        if not self.expansions or (self.n_fetches > 0 and self.distance(scores) > NEAR):
            self.fetch(scores)
        projected = self.projected(tables := scores.layout.tables, bases)
        matrices = self.unseen_matrices(tables, bases)
        for site in range(len(self.sites)):
            matrices += self.site_matrices(projected, site)
        ratios = []
        for (hessian, squares), basis in zip(map(self._spreads, tables), bases):
            ratios.append(squares @ basis**2 / (hessian.sum(axis=1) @ basis**2 + 1e-300))
        return Gram(matrices, np.concatenate(ratios) * np.einsum("kii->i", matrices), self.noise)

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
