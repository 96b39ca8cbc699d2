"""Which functions of its rows each site is asked to sum, within the number that it allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._solver.basis import curve_blocks
from collaboost._solver.posterior import USUAL_VARIANCES
from collaboost._solver.tables import Column
from collaboost._training.sites.runs import SiteColumn

# These bound a message's size. With several outputs, there is a matrix for each.
MOST_OF_CURVE, MOST_OF_LEVELS, MOST_OF_PAIR = 10, 60, 9
FEW_RUNS = 8
MOST_OF_CURVES, MOST_OF_PAIRS, MOST_DETAIL = 240, 120, 1500

Pair: TypeAlias = tuple[int, int]


class Directions(NamedTuple):
    """A column's orthonormal functions at one site, with those that may matter most first."""

    functions: Floats  # runs × functions
    variances: Floats  # under the solver's prior


def _directions(column: Column, own: SiteColumn) -> Directions:
    blocks = [b.functions * np.sqrt(USUAL_VARIANCES[b.kind]) for b in curve_blocks(column)]
    by_run = own.by_run(np.hstack([np.zeros((column.n_cells, 1)), *blocks])[column.places])
    roots = np.sqrt(own.shares)[:, None]
    if column.is_ordered:
        left, sizes, _ = np.linalg.svd(roots * (by_run - own.shares @ by_run), full_matrices=False)
    else:
        # Each sets one level against the smaller ones, so the first make no thin corner in a pair.
        order = np.argsort(-own.shares, kind="stable")[:-1]
        left = np.linalg.qr(roots * np.c_[np.ones(own.n_runs), np.eye(own.n_runs)[:, order]])[0]
        left = left[:, 1:]
        sizes = np.minimum.accumulate(np.linalg.norm(left.T @ (roots * by_run), axis=1))
    most = MOST_OF_LEVELS
    if column.is_ordered and not column.has_named_cuts and own.n_runs > FEW_RUNS:
        # With nearly a function for each run, every pair of runs would be a corner to round.
        n_others = np.count_nonzero(own.rows[column.places >= column.n_values])
        most = min(MOST_OF_CURVE, own.n_runs // 2) + int(n_others)
    size = min(most, int((sizes > 1e-4).sum()))
    return Directions((left[:, :size] / roots).round(6), sizes[:size] ** 2)


@dataclass(frozen=True)
class Parameters:
    """One site's: a constant, then each column's functions, then each pair's products."""

    columns: Sequence[SiteColumn]
    directions: dict[int, Directions]
    most: int  # functions, with the constant
    information: float
    detailed: dict[int, int]  # the columns whose every run is summed once, and what that costs
    products: dict[Pair, Integers] = field(default_factory=dict)  # each has two functions' numbers

    @cached_property
    def places(self) -> dict[int | Pair, Integers]:
        sizes: dict[int | Pair, int] = {k: len(d.variances) for k, d in self.directions.items()}
        sizes.update((pair, len(own)) for pair, own in self.products.items())
        starts = np.cumsum([1, *sizes.values()])
        return {key: start + np.arange(size) for (key, size), start in zip(sizes.items(), starts)}

    @property
    def size(self) -> int:
        return 1 + sum(map(len, self.places.values()))

    def loadings(self, column: Column) -> tuple[Integers, Floats]:
        """The places of the constant and the column's functions, and those × cells: what turns
        a table's values into the nearest coefficients."""
        own = self.columns[column.index]
        places = np.append(0, self.places.get(column.index, [])).astype(int)
        functions = np.ones((own.n_runs, len(places)))
        if len(places) > 1:
            functions[:, 1:] = self.directions[column.index].functions
        by_cell = np.zeros((column.n_cells, len(places)))
        shares = own.weights / own.weights.sum()
        np.add.at(by_cell, column.places, shares[:, None] * functions[own.runs])
        return places, by_cell.T

    @property
    def n_used(self) -> int:
        return self.size + sum(self.detailed.values())

    def with_steps(self, jumps: Mapping[Column, Integers]) -> "Parameters":
        """A step after each of some cells, at the nearest end of a run, while there is room."""
        directions, room = dict(self.directions), self.most - self.n_used
        for column, cell in [(each, cell) for each, cells in jumps.items() for cell in cells]:
            if room > 0 and column.index in directions:
                own, (functions, variances) = self.columns[column.index], directions[column.index]
                step = own.by_run(1.0 * (column.places <= cell)[:, None])[:, 0].round()
                step -= own.shares @ step
                step -= functions @ (functions.T @ (own.shares * step))
                if (size := np.sqrt(own.shares @ step**2)) > 1e-3:
                    functions = np.column_stack([functions, step / size]).round(6)
                    directions[column.index] = Directions(functions, np.append(variances, 0))
                    room -= 1
        return replace(self, directions=directions)

    def with_pairs(self, pairs: Mapping[Pair, float], n_outputs: int) -> "Parameters":
        """As many products as there is room for. `pairs` has how likely each is to matter."""
        offers = []
        for pair, strength in pairs.items():
            if all(column in self.directions for column in pair):
                down, across = (self.directions[column].variances for column in pair)
                sizes = np.outer(down / down[0], across / across[0])
                for place in np.argsort(-sizes, axis=None, kind="stable")[:MOST_OF_PAIR].tolist():
                    offers.append((-strength * sizes.flat[place], pair, divmod(place, len(across))))
        room = min(self.most - self.n_used, int(MOST_OF_PAIRS / np.sqrt(n_outputs)))
        chosen: dict[Pair, list[Pair]] = {}
        for _, pair, product in sorted(offers)[:room]:
            chosen.setdefault(pair, []).append(product)
        return replace(self, products={pair: np.array(own) for pair, own in chosen.items()})


def plan_curves(
    columns: Sequence[Column], own: Sequence[SiteColumn], most: int, n_outputs: int, n_spare: int
) -> Parameters:
    """Every column gets a function before any gets a second. `n_spare` are kept for named pairs."""
    found = {column.index: _directions(column, own[column.index]) for column in columns}
    room = max(1, min(most - 1 - min(n_spare, most // 4), int(MOST_OF_CURVES / np.sqrt(n_outputs))))
    offers = [
        (number > 0, -variance, index)
        for index, each in found.items()
        for number, variance in enumerate(each.variances.tolist())
    ]
    taken = sorted(offers)[: min(room, most - 1)]
    sizes = np.bincount([index for _, _, index in taken], minlength=len(own))
    directions = {
        index: Directions(each.functions[:, : sizes[index]], each.variances[: sizes[index]])
        for index, each in found.items()
        if sizes[index]
    }
    whole = sum(_whole_variance(column, own[column.index]) for column in columns)
    kept = -sum(variance for _, variance, _ in taken)
    detailed, spare = {}, min(most - 1 - len(taken) - MOST_OF_PAIRS, MOST_DETAIL // n_outputs)
    for column in sorted(columns, key=lambda column: own[column.index].n_runs):
        cost = own[column.index].n_runs - 1 - int(sizes[column.index])
        if column.is_ordered and 0 < cost <= spare:
            detailed[column.index], spare = cost, spare - cost
    return Parameters(own, directions, most, min(1.0, kept / whole) if whole else 1.0, detailed)


def _whole_variance(column: Column, own: SiteColumn) -> float:
    """That of the prior's curves over the site's rows, if it could sum them bin by bin."""
    shares = np.bincount(column.places, own.weights) / own.weights.sum()
    return sum(
        USUAL_VARIANCES[kind] * float((shares @ functions**2 - (shares @ functions) ** 2).sum())
        for kind, functions in curve_blocks(column)
    )
