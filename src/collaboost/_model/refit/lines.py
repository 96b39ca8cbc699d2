"""A term's lines, which are its sets of cells that share a value, and the new rows in each."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from collaboost._arrays import Booleans, Floats
from collaboost._features.feature import Feature
from collaboost._model.axes import Position
from collaboost._model.interpolation import design_matrix
from collaboost._model.rules import always_average
from collaboost._model.terms import Term


def _is_unseen(term: Term, features: Sequence[Feature]) -> Booleans:
    """The cells that hold the term's average, and have no value of their own."""
    found = always_average(term, features)
    for along, axis in enumerate(term.axes):
        np.moveaxis(found, along, 0)[axis.missing] |= not features[axis.feature].has_missing
    return found


class Lines:
    """A line with too few rows moves with the one that is nearest to it in value.

    `sizes` are each cell's observations, in multiples of the least that a figure may rest on.
    """

    def __init__(
        self,
        term: Term,
        features: Sequence[Feature],
        positions: Sequence[Position],
        weights: Floats,
        sizes: Floats,
    ) -> None:
        self.term, self.positions, self.sizes = term, positions, sizes.ravel()
        self.counts = term.sum_weights(positions, weights).ravel()
        self.is_seen = ~_is_unseen(term, features).ravel()
        self._tie(term.values.reshape(len(self.sizes), -1))

    def _tie(self, by_cell: Floats) -> None:
        """Unseen cells get a last line, which is 0 and stays so."""
        values, lines = np.unique(by_cell[self.is_seen], return_inverse=True, axis=0)
        self.line_of = np.full(len(by_cell), len(values))
        self.line_of[self.is_seen] = lines.ravel()
        sizes, weights = (
            np.bincount(lines.ravel(), c[self.is_seen]) for c in (self.sizes, self.counts)
        )
        shares, thick = weights / (weights.sum() or 1), np.flatnonzero(sizes >= 1)
        self.n_thin = len(values) - len(thick)
        self.values = np.vstack([values - shares @ values, np.zeros(values.shape[1])])
        self.leaders = np.full(len(self.values), -1)
        self.basis = np.zeros((len(self.values), len(thick)))
        if len(thick):
            gaps = (np.abs(values[thick] - each).sum(axis=1) for each in values)
            self.leaders[:-1] = [own.argmin() for own in gaps]
            moves = np.eye(len(thick))[self.leaders[:-1]]
            self.basis[:-1] = moves - shares @ moves

    @property
    def design(self) -> sparse.csr_array:
        return design_matrix(self.positions, self.line_of.reshape(self.shape), len(self.values))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.term.values.shape[:-1]

    def table(self, changes: Floats | float = 0.0) -> Floats:
        """The centred values, with these changes by line."""
        return np.asarray((self.values + changes)[self.line_of].reshape(self.term.values.shape))

    def tie_violations(self, changes: Floats, sign: int) -> bool:
        """Of a curve's monotone constraint. It says whether there were any."""
        own = slice(self.term.axes[0].n_values)
        values, weights = sign * self.table(changes)[own, 0], self.counts + 1e-9
        if (np.diff(values) >= 0).all():
            return False
        table = self.table()
        for first, stop in pairwise(isotonic_regression(values, weights=weights[own]).blocks):
            is_tied = np.isin(table[:, 0], table[first:stop, 0]) & self.is_seen
            table[is_tied] = np.average(table[is_tied, 0], weights=weights[is_tied])
        self._tie(table)
        return True

    def counted(self, values: Floats, events: Floats | None) -> Term:
        """A thin cell is counted in the largest that moves with it. `events` are by row."""
        leaders, host = self.leaders[self.line_of], np.arange(len(self.sizes))
        for leader in np.unique(leaders).tolist():
            own = np.flatnonzero(leaders == leader)
            largest = self.sizes.argmax() if leader < 0 else own[self.sizes[own].argmax()]
            host[own[self.sizes[own] < 1]] = largest
        counts, rates = np.bincount(host, self.counts, len(host)).astype(float), None
        if events is not None:
            totals = np.bincount(
                host, self.term.sum_weights(self.positions, events).ravel(), len(host)
            )
            rates = (totals / counts.clip(1e-300)).round(8).reshape(self.shape)
        return Term(self.term.axes, values, counts.reshape(self.shape), event_rates=rates)
