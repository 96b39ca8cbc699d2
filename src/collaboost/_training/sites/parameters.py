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


class Loadings(NamedTuple):
    """Of the constant and a column's functions. They turn a curve into the nearest coefficients."""

    places: Integers
    by_cell: Floats  # functions × cells: each one's sum there, over a weight of 1 in all
    squares: Floats  # functions × functions × cells, likewise


@dataclass(frozen=True)
class Parameters:
    """One site's: a constant, then each column's functions, then each pair's products."""

    columns: Sequence[SiteColumn]
    curves: Mapping[int, Floats]  # by column, orthonormal runs × functions
    products: Mapping[Pair, Integers] = field(default_factory=dict)  # two functions' numbers each
    detailed: Sequence[int] = ()  # the columns whose every run is summed
    _loadings: dict[Column, Loadings] = field(default_factory=dict, init=False)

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

    @property
    def n_used(self) -> int:
        """A column's functions follow from its runs, so those count in their place."""
        return self.size + sum(
            self.columns[index].n_runs - 1 - len(self.places.get((index,), ()))
            for index in self.detailed
        )

    def includes(self, other: "Parameters") -> bool:
        return all(
            index in self.curves and np.array_equal(self.curves[index][:, : own.shape[1]], own)
            for index, own in other.curves.items()
        ) and all(
            set(map(tuple, own)) <= set(map(tuple, self.products.get(pair, ())))
            for pair, own in other.products.items()
        )

    def loadings(self, column: Column) -> Loadings:
        if column not in self._loadings:
            own = self.columns[column.index]
            curves = self.curves.get(column.index, np.empty((own.n_runs, 0)))
            by_bin = np.column_stack([np.ones(own.n_runs), curves])[own.runs].T
            shares = np.eye(column.n_cells)[column.places] * own.bin_shares[:, None]
            places = np.append(0, self.places.get((column.index,), [])).astype(int)
            squares = (by_bin[:, None] * by_bin) @ shares
            self._loadings[column] = Loadings(places, squares[0], squares)
        return self._loadings[column]
