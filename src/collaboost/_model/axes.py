"""`Axis`: how a column's values fall into the cells of one term."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers, read_only
from collaboost._features.feature import MISSING, UNSEEN, Feature, value_text

ANY = "any"


class Cell(NamedTuple):
    """A cell in words. One that holds numbers has `lower < x <= upper`, and None for no end."""

    text: str
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True, eq=False)
class Axis(ABC):
    feature: int  # its index among the model's features

    @property
    @abstractmethod
    def n_values(self) -> int:
        """The number of cells for ordinary values, which come first."""

    @property
    def missing(self) -> int:
        """The cell of missing values. Any for special values are just before it."""
        return self.n_values

    @property
    def n_cells(self) -> int:
        return self.missing + 1

    @abstractmethod
    def cells(self, feature: Feature) -> list[Cell]: ...

    @abstractmethod
    def cell_numbers(self, feature: Feature) -> Integers:
        """For each of the feature's own cells, which are at least as fine, the cell here."""

    @abstractmethod
    def _describe_values(self, feature: Feature, cells: list[int]) -> list[str]: ...

    def describe(self, feature: Feature, cells: list[int]) -> str:
        """Some cells that training could fill, in words. They must rise."""
        if len(cells) == self.n_in_training(feature):
            return ANY
        parts = self._describe_values(feature, [cell for cell in cells if cell < self.missing])
        if self.missing in cells:
            return " or ".join([*parts, "missing"]) if parts else MISSING
        return "not missing" if len(cells) == self.missing else " or ".join(parts)

    def n_in_training(self, feature: Feature) -> int:
        """How many of the cells, from the first, training could fill."""
        return self.missing + feature.has_missing


@dataclass(frozen=True, eq=False)
class IntervalAxis(Axis):
    """Cell i holds `cuts[i-1] < x <= cuts[i]`. Then each of the feature's `special` has one."""

    cuts: Floats
    special: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "cuts", read_only(self.cuts))

    @property
    def n_values(self) -> int:
        return len(self.cuts) + 1

    @property
    def missing(self) -> int:
        return self.n_values + len(self.special)

    def cells(self, feature: Feature) -> list[Cell]:
        ends = pairwise([None, *self.cuts.tolist(), None])
        intervals = (Cell(interval_text(feature, *pair), *pair) for pair in ends)
        return [*intervals, *(Cell(special_text(feature, c)) for c in self.special), Cell(MISSING)]

    def _describe_values(self, feature: Feature, cells: list[int]) -> list[str]:
        codes = [self.special[cell - self.n_values] for cell in cells if cell >= self.n_values]
        cells = cells[: len(cells) - len(codes)]
        ends, given = [None, *self.cuts.tolist(), None], set(cells)
        firsts = [cell for cell in cells if cell - 1 not in given]
        lasts = [cell for cell in cells if cell + 1 not in given]
        spans = [interval_text(feature, ends[a], ends[b + 1]) for a, b in zip(firsts, lasts)]
        return spans + [special_text(feature, code) for code in codes]

    def cell_numbers(self, feature: Feature) -> Integers:
        # A number is never unseen, so that cell of the feature may lead anywhere.
        others = [*range(len(self.cuts), self.missing + 1), self.missing]
        return np.append(np.searchsorted(self.cuts, feature.cuts), others)


@dataclass(frozen=True, eq=False)
class LevelAxis(Axis):
    """Each cell holds a group of levels. `groups` has the cell of each of the feature's levels."""

    groups: Integers

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", read_only(self.groups))

    @cached_property
    def n_values(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def unseen(self) -> int:
        """The cell of levels that training never saw."""
        return self.missing + 1

    @property
    def n_cells(self) -> int:
        return self.unseen + 1

    def grouped_levels(self, feature: Feature) -> list[list[str]]:
        grouped: list[list[str]] = [[] for _ in range(self.n_values)]
        for level, group in zip(feature.levels, self.groups.tolist()):
            grouped[group].append(level)
        return grouped

    def cells(self, feature: Feature) -> list[Cell]:
        groups = [Cell(" | ".join(levels)) for levels in self.grouped_levels(feature)]
        return [*groups, Cell(MISSING), Cell(UNSEEN)]

    def _describe_values(self, feature: Feature, cells: list[int]) -> list[str]:
        is_given = np.isin(self.groups, cells)
        levels = [level for level, given in zip(feature.levels, is_given) if given]
        return [" | ".join(levels)] if levels else []

    def cell_numbers(self, feature: Feature) -> Integers:
        return np.append(self.groups, [self.missing, self.unseen])


def axis_of(index: int, feature: Feature, places: Integers | None = None) -> tuple[Axis, Integers]:
    """The axis that joins the feature's cells which have the same place, and each cell's place.

    `places` has one for each of the feature's cells up to the missing one. By default, each cell
    has its own. The places that are returned end at the missing cell too.
    """
    places = np.arange(feature.missing_cell + 1) if places is None else places.astype(np.intp)
    n_values = feature.missing_cell - len(feature.special)
    values, others = places[:n_values], places[n_values : feature.missing_cell + 1]
    if feature.kind == "categorical":
        used, firsts, groups = np.unique(values, return_index=True, return_inverse=True)
        if feature.is_ordered:
            order = np.argsort(firsts)
            used, groups = used[order], np.argsort(order)[groups]
        return LevelAxis(index, groups), np.append(used, others)
    changes = np.flatnonzero(values[1:] != values[:-1])
    axis = IntervalAxis(index, feature.cuts[changes], feature.special)
    return axis, np.append(values[changes], [values[-1], *others])


def special_text(feature: Feature, code: float) -> str:
    return f"code {value_text(feature, code)}"


def interval_text(feature: Feature, lower: float | None, upper: float | None) -> str:
    if feature.kind == "boolean" and (lower is None) != (upper is None):
        return "false" if lower is None else "true"
    if feature.calendar is not None and (lower, upper) != (None, None):
        part = feature.calendar.part
        first = part.first if lower is None else int(lower) + 1
        return part.span_text(first, part.last if upper is None else int(upper))
    low, high = (None if end is None else value_text(feature, end) for end in (lower, upper))
    if low is None:
        everything = "any ordinary value" if feature.special else ANY
        return everything if high is None else f"up to {high}"
    return f"above {low}" if high is None else f"above {low}, up to {high}"
