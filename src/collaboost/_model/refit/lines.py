"""A term's lines, which are its sets of cells that share a value, and the new rows in each."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._model.axes import Position
from collaboost._model.interpolation import design_matrix
from collaboost._model.rules import unseen_cells
from collaboost._model.terms import Term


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
        self.is_seen = ~unseen_cells(term.axes, features).ravel()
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
        self.leaders = np.full(len(self.values), -1)  # the lines that they move with
        self.basis = np.zeros((len(self.values), len(thick)))
        if len(thick):
            gaps = (np.abs(values[thick] - each).sum(axis=1) for each in values)
            nearest = [own.argmin() for own in gaps]
            self.leaders[:-1], moves = thick[nearest], np.eye(len(thick))[nearest]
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

    def hosts(self, sizes: Floats) -> Integers:
        """For each cell, the one that it is counted in. For a thin one it is the largest of its
        line, or if that is thin too, of the line that it moves with."""
        sizes, host = sizes.ravel(), np.arange(sizes.size)
        is_thick = np.bincount(self.line_of, sizes, len(self.values)) >= 1
        lines = np.where(is_thick[self.line_of], self.line_of, self.leaders[self.line_of])
        for line in np.unique(lines).tolist():
            own = np.flatnonzero(self.line_of == line) if line >= 0 else np.arange(len(sizes))
            host[(lines == line) & (sizes < 1)] = own[sizes[own].argmax()]
        return host

    def counted(self, values: Floats, events: Floats | None, host: Integers) -> Term:
        """`events` are by row."""
        counts, rates = np.bincount(host, self.counts, len(host)).astype(float), None
        if events is not None:
            totals = np.bincount(
                host, self.term.sum_weights(self.positions, events).ravel(), len(host)
            )
            rates = (totals / counts.clip(1e-300)).round(8).reshape(self.shape)
        return Term(self.term.axes, values, counts.reshape(self.shape), event_rates=rates)
