"""The functions of its rows that a site is asked to sum, and how a table is seen through them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._solver.tables import Column
from collaboost._training.sites.runs import SiteColumn

Pair: TypeAlias = tuple[int, int]


class Projection(NamedTuple):
    """From a table's cells to the nearest coefficients of the functions at some places."""

    places: Integers
    matrix: Floats  # functions × cells


@dataclass(frozen=True)
class Parameters:
    """One site's: a constant, then each column's functions, then each pair's products."""

    columns: Sequence[SiteColumn]
    curves: Mapping[int, Floats]  # by column, orthonormal runs × functions
    products: Mapping[Pair, Integers] = field(default_factory=dict)  # two functions' numbers each
    detailed: Sequence[int] = ()  # the columns whose every run is summed
    _projections: dict[Column, Projection] = field(default_factory=dict, init=False)

    @cached_property
    def places(self) -> dict[tuple[int, ...], Integers]:
        """By the columns of a table."""
        sizes: dict[tuple[int, ...], int] = {(): 1}
        sizes.update(((index,), own.shape[1]) for index, own in self.curves.items())
        sizes.update((pair, len(own)) for pair, own in self.products.items())
        starts = np.cumsum([0, *sizes.values()])
        return {key: start + np.arange(size) for (key, size), start in zip(sizes.items(), starts)}

    @property
    def size(self) -> int:
        return sum(map(len, self.places.values()))

    def cost_of_detail(self, index: int) -> int:
        """A column's functions follow from its runs, so those count in their place."""
        return self.columns[index].n_runs - 1 - len(self.places.get((index,), ()))

    @property
    def n_used(self) -> int:
        return self.size + sum(map(self.cost_of_detail, self.detailed))

    def includes(self, other: "Parameters") -> bool:
        return all(
            index in self.curves and np.array_equal(self.curves[index][:, : own.shape[1]], own)
            for index, own in other.curves.items()
        ) and all(
            set(map(tuple, own)) <= set(map(tuple, self.products.get(pair, ())))
            for pair, own in other.products.items()
        )

    def by_bin(self, index: int) -> Floats:
        """The constant and a column's functions × its bins."""
        own = self.columns[index]
        curves = self.curves.get(index, np.empty((own.n_runs, 0)))
        return np.column_stack([np.ones(own.n_runs), curves])[own.runs].T

    def shares(self, column: Column) -> Floats:
        """Bins × cells, of the site's weight."""
        bin_shares = self.columns[column.index].bin_shares
        return np.asarray(np.eye(column.n_cells)[column.places] * bin_shares[:, None])

    def projection(self, column: Column) -> Projection:
        """The functions are orthonormal, so it is their sums in each cell."""
        if column not in self._projections:
            places = np.append(0, self.places.get((column.index,), [])).astype(int)
            sums = self.by_bin(column.index) @ self.shares(column)
            self._projections[column] = Projection(places, sums)
        return self._projections[column]
