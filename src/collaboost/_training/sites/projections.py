"""Between the solver's tables and all the sites' functions, which lie end to end."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from collaboost._arrays import Floats
from collaboost._solver.sums import Scores
from collaboost._solver.tables import Table
from collaboost._training.sites.expansion import Expansion, projection_at
from collaboost._training.sites.filters import filter_of
from collaboost._training.sites.parameters import Parameters, Projection


class Projections:
    """While `is_filtered`, a table's values stand for the part of them that the sites can see."""

    def __init__(self, sites: Sequence[Parameters], first: Sequence[Expansion]) -> None:
        self._sites, self._first, self.is_filtered = sites, first, True
        self.starts = np.cumsum([0, *(site.size for site in sites)])
        self.slices = list(map(slice, self.starts, self.starts[1:]))
        self._projection, self._filter = cache(self._new_projection), cache(self._new_filter)

    def _new_projection(self, table: Table) -> Projection:
        parts = [projection_at(*each, table) for each in zip(self._sites, self._first)]
        places = [own + start for (own, _), start in zip(parts, self.starts)]
        return Projection(np.concatenate(places), np.vstack([matrix for _, matrix in parts]))

    def _new_filter(self, table: Table) -> Floats:
        places, matrix = self._projection(table)
        hessians = np.concatenate([np.einsum("kii->i", each.matrices) for each in self._first])
        by_site = hessians[self.starts[:-1]] / max(hessians[self.starts[:-1]].sum(), 1e-300)
        shares = (by_site.repeat(np.diff(self.starts)) * (hessians > 0))[places]
        return filter_of(table, matrix, shares)

    def seen(self, table: Table, values: Floats) -> Floats:
        return self._filter(table) @ values if self.is_filtered else values

    def seen_scores(self, scores: Scores) -> Scores:
        by_table = map(self.seen, scores.layout.tables, scores.layout.split(scores.values))
        return scores._replace(values=np.vstack(list(by_table)))

    def of_bases(self, tables: Sequence[Table], bases: Sequence[Floats]) -> Floats:
        """All sites' functions × those of the bases."""
        found = np.zeros((self.starts[-1], sum(basis.shape[1] for basis in bases)))
        first = 0
        for table, basis in zip(tables, bases):
            places, matrix = self._projection(table)
            found[places, first : first + basis.shape[1]] = matrix @ self.seen(table, basis)
            first += basis.shape[1]
        return found

    def coefficients(self, seen_scores: Scores) -> Floats:
        """All sites' functions × outputs."""
        layout = seen_scores.layout
        found = np.zeros((self.starts[-1], seen_scores.values.shape[1]))
        for table, values in zip(layout.tables, layout.split(seen_scores.values)):
            places, matrix = self._projection(table)
            found[places] += matrix @ values
        return found

    def by_cell(self, table: Table, by_function: Floats) -> Floats:
        places, matrix = self._projection(table)
        return matrix.T @ by_function[places]

    def gradient(self, table: Table, by_function: Floats) -> Floats:
        """By the table's values, from that by the sites' coefficients."""
        by_cell = self.by_cell(table, by_function)
        return self._filter(table).T @ by_cell if self.is_filtered else by_cell
