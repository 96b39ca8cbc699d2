"""`Axis`: how a column's values fall into the cells of one term."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers, freeze_arrays, read_only
from collaboost._features.feature import MISSING, OTHER, UNSEEN, Feature, holds_special, value_text
from collaboost._features.float32 import twins_above

ANY = "any"


class Cell(NamedTuple):
    """A cell in words. A band holds `lower < x <= upper`, with None for no end."""

    text: str
    lower: float | None = None
    upper: float | None = None
    knot: float | None = None


class Position(NamedTuple):
    """Where rows lie along an axis: `1 - share` of each in its cell, and `share` in the next."""

    cells: Integers
    shares: Floats | None  # None for bands and levels


@dataclass(frozen=True, eq=False)
class Axis(ABC):
    feature: int  # its index among the model's `all_features`
    _OR: ClassVar[str] = " or "

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        freeze_arrays(self)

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
    def locate(self, feature: Feature, column_values: Floats) -> Position:
        """From the feature's column of encoded values."""

    @abstractmethod
    def cell_numbers(self, feature: Feature) -> Integers:
        """For each of the feature's own cells, which are at least as fine, the cell here."""

    @abstractmethod
    def _describe_values(self, feature: Feature, cells: list[int]) -> list[str]: ...

    def describe(self, feature: Feature, cells: list[int]) -> str:
        """Some cells that training could fill, in words. They must rise."""
        n_filled = int(self.in_training(feature).sum())
        if len(cells) == n_filled:
            return ANY
        parts = self._describe_values(feature, [cell for cell in cells if cell != self.missing])
        if self.missing in cells:
            return self._OR.join([*parts, "missing"]) if parts else MISSING
        return (
            "not missing" if len(cells) == n_filled - feature.has_missing else self._OR.join(parts)
        )

    def n_in_training(self, feature: Feature) -> int:
        """How many cells there are up to the last that training could fill."""
        return int(np.flatnonzero(self.in_training(feature))[-1]) + 1

    def in_training(self, feature: Feature) -> Booleans:
        """Which cells training could fill."""
        others = [feature.has_missing, feature.rare is not None]
        return np.append(np.ones(self.missing, bool), others)[: self.n_cells]


class _NumberAxis(Axis):
    """Cells in the order of their numbers, and then one for each of the feature's `special`."""

    special: tuple[float, ...]

    @property
    def missing(self) -> int:
        return self.n_values + len(self.special)

    @abstractmethod
    def _run(self, feature: Feature, first: int, last: int) -> Cell:
        """Some neighbouring cells of ordinary values, as one."""

    def _codes(self, feature: Feature) -> list[str]:
        return [f"code {value_text(feature, code)}" for code in self.special]

    def cells(self, feature: Feature) -> list[Cell]:
        ordinary = (self._run(feature, at, at) for at in range(self.n_values))
        return [*ordinary, *map(Cell, self._codes(feature)), Cell(MISSING)]

    def _describe_values(self, feature: Feature, cells: list[int]) -> list[str]:
        runs = _runs([cell for cell in cells if cell < self.n_values])
        codes = [text for at, text in enumerate(self._codes(feature), self.n_values) if at in cells]
        return [self._run(feature, *run).text for run in runs] + codes


@dataclass(frozen=True, eq=False)
class IntervalAxis(_NumberAxis):
    """Cell i holds `cuts[i-1] < x <= cuts[i]`. Then each of the feature's `special` has one."""

    cuts: Floats
    special: tuple[float, ...] = ()

    @property
    def n_values(self) -> int:
        return len(self.cuts) + 1

    @cached_property
    def twins(self) -> Floats:
        """For each cut, a number just above it that counts as the cut, or else NaN."""
        return twins_above(self.cuts)

    @cached_property
    def edges(self) -> Floats:
        """Cuts between which all numbers have one cell. They set each twin apart."""
        twins = self.twins[~np.isnan(self.twins)]
        around = np.unique([twins, np.nextafter(twins, -np.inf)])
        return np.sort(np.append(self.cuts, np.setdiff1d(around, self.cuts)))

    def bands_of(self, numbers: Floats) -> Integers:
        bands = np.searchsorted(self.cuts, numbers)
        is_twin = numbers == np.append(np.nan, self.twins)[bands]
        bands[is_twin] = np.searchsorted(self.cuts, self.cuts[bands[is_twin] - 1])
        return bands

    def _run(self, feature: Feature, first: int, last: int) -> Cell:
        lower = self.cuts[first - 1].item() if first else None
        upper = self.cuts[last].item() if last < len(self.cuts) else None
        return Cell(_interval_text(feature, lower, upper), lower, upper)

    def locate(self, feature: Feature, column_values: Floats) -> Position:
        cells = self.bands_of(column_values)
        for cell, code in enumerate(self.special, self.n_values):
            cells[holds_special(column_values, code)] = cell
        cells[np.isnan(column_values)] = self.missing
        return Position(cells, None)

    def cell_numbers(self, feature: Feature) -> Integers:
        # A number is never unseen, so that cell of the feature may lead anywhere.
        others = [*range(len(self.cuts), self.missing + 1), self.missing]
        return np.append(self.bands_of(feature.cuts), others)


class _Pieces(IntervalAxis):
    @cached_property
    def twins(self) -> Floats:
        """A slope has the same value on both sides of a knot, unless it jumps there."""
        is_jump = self.cuts.searchsorted(self.cuts, "right") - self.cuts.searchsorted(self.cuts) > 1
        return np.where(is_jump, twins_above(self.cuts) if is_jump.any() else np.nan, np.nan)


class Segments(NamedTuple):
    """For each of the `bands` of a `KnotAxis`. A row's share is `(x - origin) / width`."""

    cells: Integers  # the cell at which the band starts
    origins: Floats
    widths: Floats  # 0 where the term has one value: beyond the knots, or special, or missing


@dataclass(frozen=True, eq=False)
class KnotAxis(_NumberAxis):
    """A cell for each knot, and then for each of the feature's `special`.

    A term is straight between knots, and flat beyond the first and the last. A knot that appears
    twice is a jump: the first of the two holds at that value, and the second just above it.
    """

    knots: Floats
    special: tuple[float, ...] = ()
    _OR: ClassVar[str] = ", or "  # An end knot's name has an "or" of its own.

    def __post_init__(self) -> None:
        object.__setattr__(self, "knots", read_only(np.asarray(self.knots, np.float64)))

    @property
    def n_values(self) -> int:
        return len(self.knots)

    @property
    def follows_jump(self) -> Booleans:
        """By knot, whether it is the second of a jump's two."""
        return np.append(False, np.diff(self.knots) == 0)

    @property
    def jumps(self) -> Floats:
        return self.knots[self.follows_jump]

    @cached_property
    def bands(self) -> IntervalAxis:
        """The pieces in which a term is straight."""
        return _Pieces(self.feature, self.knots, self.special)

    @cached_property
    def segments(self) -> Segments:
        others = np.zeros(len(self.special) + 1)
        return Segments(
            cells=np.append(0, np.arange(self.n_cells)),
            origins=np.concatenate([self.knots[:1], self.knots, others]),
            widths=np.concatenate([[0], np.diff(self.knots), [0], others]),
        )

    def _run(self, feature: Feature, first: int, last: int) -> Cell:
        return Cell(self._run_text(feature, first, last), knot=self.knots[first].item())

    def _run_text(self, feature: Feature, first: int, last: int) -> str:
        low, high = (value_text(feature, self.knots[at].item()) for at in (first, last))
        is_time = feature.kind == "date" or feature.calendar or feature.unit == "time of day"
        less, more, above = ("earlier", "later", "after") if is_time else ("less", "more", "above")
        is_top = last == self.n_values - 1
        if first == 0:
            return _interval_text(feature, None, None) if is_top else f"{high} or {less}"
        follows_jump = self.knots[first] == self.knots[first - 1]
        if is_top:
            return f"{above} {low}" if follows_jump else f"{low} or {more}"
        if follows_jump:
            return f"just {above} {low}" if first == last else f"{above} {low}, up to {high}"
        if self.knots[last] == self.knots[last - 1] and first < last:
            return f"{low} to just {above} {high}"
        return f"at {low}" if first == last else f"{low} to {high}"

    def locate(self, feature: Feature, column_values: Floats) -> Position:
        bands = self.bands.locate(feature, column_values).cells
        origins, widths = self.segments.origins[bands], self.segments.widths[bands]
        shares = np.zeros(bands.shape)
        np.divide(column_values - origins, widths, out=shares, where=widths > 0)
        is_on_next = shares >= 1  # A row on a knot gets exactly its value.
        shares[is_on_next] = 0
        return Position(self.segments.cells[bands] + is_on_next, shares)

    def cell_numbers(self, feature: Feature) -> Integers:
        return self.segments.cells[self.bands.cell_numbers(feature)]


@dataclass(frozen=True, eq=False)
class LevelAxis(Axis):
    """Each cell holds a group of levels. `groups` has the cell of each of the feature's levels."""

    groups: Integers

    @cached_property
    def n_values(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def unseen(self) -> int:
        """The cell of levels with no name: those that training never saw, and any rare ones."""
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
        return [*groups, Cell(MISSING), Cell(OTHER if feature.rare else UNSEEN)]

    def _describe_values(self, feature: Feature, cells: list[int]) -> list[str]:
        is_given = np.isin(self.groups, cells)
        levels = [level for level, given in zip(feature.levels, is_given) if given]
        levels += [OTHER] * (self.unseen in cells)
        return [" | ".join(levels)] if levels else []

    def cell_numbers(self, feature: Feature) -> Integers:
        return np.append(self.groups, [self.missing, self.unseen])

    def locate(self, feature: Feature, column_values: Floats) -> Position:
        codes = np.where(np.isnan(column_values), feature.missing_cell, column_values)
        return Position(self.cell_numbers(feature)[codes.astype(np.intp)], None)


def _runs(cells: list[int]) -> list[tuple[int, int]]:
    """The first and the last of each run of neighbours."""
    given = set(cells)
    firsts = [cell for cell in cells if cell - 1 not in given]
    return list(zip(firsts, [cell for cell in cells if cell + 1 not in given]))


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


def cell_values(axis: Axis, feature: Feature) -> Floats:
    """For each cell, an encoded value of the column that lies in it."""
    if isinstance(axis, LevelAxis):
        firsts = np.unique(axis.groups, return_index=True)[1]
        return np.append(firsts, [np.nan, feature.missing_cell + 1])
    if isinstance(axis, KnotAxis):
        ends, is_above = axis.knots, axis.follows_jump
    else:
        assert isinstance(axis, IntervalAxis)
        ends = np.append(axis.cuts[:1] if len(axis.cuts) else 0.0, axis.cuts)
        is_above = np.arange(len(ends)) > 0
    below = np.where(np.isin(ends, feature.special), np.nextafter(ends, -np.inf), ends)
    ordinary = np.where(is_above, np.nextafter(ends, np.inf), below)
    return np.concatenate([ordinary, feature.special, [np.nan]])


def _interval_text(feature: Feature, lower: float | None, upper: float | None) -> str:
    if feature.kind == "boolean" and (lower is None) != (upper is None):
        return "false" if lower is None else "true"
    if feature.is_yes_no and lower is None and upper is not None and 0 <= upper < 1:
        return "no"
    if feature.is_yes_no and upper is None and lower is not None and 0 <= lower < 1:
        return "yes"
    if feature.calendar is not None and (lower, upper) != (None, None):
        part = feature.calendar.part
        first = part.first if lower is None else int(lower) + 1
        return part.span_text(first, part.last if upper is None else int(upper))
    low, high = (None if end is None else value_text(feature, end) for end in (lower, upper))
    if low is None:
        everything = "any ordinary value" if feature.special else ANY
        return everything if high is None else f"up to {high}"
    return f"above {low}" if high is None else f"above {low}, up to {high}"
