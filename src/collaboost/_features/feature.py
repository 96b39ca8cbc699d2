"""What a model knows about one input column."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from collaboost._arrays import Booleans, Floats, read_only
from collaboost._clock import clock_text, duration_text
from collaboost._features.calendar_parts import DatePart
from collaboost._messages import counted
from collaboost._number_text import written

Kind: TypeAlias = Literal["numeric", "boolean", "date", "categorical", "ignored"]
Unit: TypeAlias = Literal["duration", "time of day"]
LevelGroups: TypeAlias = tuple[tuple[str, ...], ...]

MISSING, UNSEEN, OTHER = "(missing)", "(unseen)", "(other)"

# A column whose greatest value is between these may hold years, which take no comma.
YEARS = (1000, 2200)

# A double holds every whole microsecond from the year 1685 to 2255.
DATE_UNIT = "us"
DATE_TYPE = np.dtype(f"datetime64[{DATE_UNIT}]")


class RareLevels(NamedTuple):
    """The levels of training that a model does not name, as upper bounds on shares of the rows."""

    share: float  # of them all
    largest: float  # of any one


@dataclass(frozen=True, eq=False)
class Feature:
    """An input column or a part of a date, and how its values fall into cells.

    The cells are: one for each level, or for each interval `cuts[i-1] < x <= cuts[i]`; then one for
    each special value; then one for missing values; then one for levels that have no name here.
    """

    name: str
    kind: Kind
    cuts: Floats = field(default_factory=lambda: np.empty(0))
    levels: tuple[str, ...] = ()
    range: tuple[float, float] | None = None
    has_missing: bool = False
    unit: Unit | None = None  # of a numeric column that holds seconds
    is_ordered: bool = False  # whether the levels are in an order that the table declared
    has_whole_numbers: bool = False  # whether training saw no fractions
    counts: Floats | None = None  # the training weight in each cell up to the missing one
    calendar: DatePart | None = None  # None for an input column
    special: tuple[float, ...] = ()  # rising codes, which are in no interval
    has_declared_cuts: bool = False  # in training, whether the caller gave the cuts
    level_groups: LevelGroups = ()  # the caller's. Each level of one is among the `levels`.
    missing_host: int | None = None  # in training, the cell that the caller has missing values join
    is_float32: bool = False  # whether a float32 held its values in training, fractions included
    has_slope: bool = False  # in a model, whether a term follows it between knots
    is_unused: bool = False  # in a model, whether no term reads it, so that new rows may lack it
    rare: RareLevels | None = None  # None if every level of training is named
    rare_special: tuple[float, ...] = ()  # codes whose few rows are in another cell's count
    # For the commands' exports, and never stored:
    missing_codes: tuple[float | str, ...] = ()
    spellings: tuple[tuple[str, str | None], ...] = ()  # in any case, each with its level or None

    def __post_init__(self) -> None:
        object.__setattr__(self, "cuts", read_only(self.cuts))
        if self.counts is not None:  # Another feature's, if a program replaced the cuts.
            fits = len(self.counts) == self.missing_cell + 1
            object.__setattr__(self, "counts", read_only(self.counts) if fits else None)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def missing_cell(self) -> int:
        if self.kind == "categorical":
            return len(self.levels)
        return len(self.cuts) + 1 + len(self.special)

    @property
    def n_cells(self) -> int:
        return self.missing_cell + 2

    @property
    def is_needed(self) -> bool:
        return self.kind != "ignored" and not self.is_unused

    @property
    def pools_levels(self) -> bool:
        """In training, whether the last level stands for all that are not named."""
        return self.rare is not None and self.levels[-1] == OTHER

    @property
    def has_only_codes(self) -> bool:
        """Whether every value in training was a special one."""
        return self.range is None and bool(self.special)

    @property
    def is_yes_no(self) -> bool:
        """Whether it is a column of numbers that were all 0 or 1."""
        is_plain = self.kind == "numeric" and self.unit is None
        return is_plain and self.has_whole_numbers and self.range == (0, 1)

    @property
    def has_named_values(self) -> bool:
        return self.kind in ("categorical", "boolean") or self.is_yes_no


def spellings_of(code: float) -> list[float]:
    """The numbers that stand for a special value. A float32 cannot hold 999.9 exactly."""
    return [code] if code % 1 == 0 else sorted({code, float(np.float32(code))})


def holds_special(values: Floats, code: float) -> Booleans:
    first, *others = map(np.float64, spellings_of(code))
    return np.asarray((values == first) | (values == others[0]) if others else values == first)


def unseen_special(feature: Feature) -> list[float]:
    """The special values that no training row had, if the feature has a term."""
    counts = () if feature.counts is None else feature.counts[len(feature.cuts) + 1 :]
    empty = (code for code, count in zip(feature.special, counts) if count == 0)
    return [code for code in empty if code not in feature.rare_special]


def as_dates(microseconds: Floats) -> NDArray[np.datetime64]:
    """The last whole microsecond at or before each value."""
    return np.floor(microseconds).astype(np.int64).view(DATE_TYPE)


def value_text(feature: Feature, value: float, *, grouped: bool = True) -> str:
    """A number from a column that is not categorical, as a reader would write it."""
    if value != value:
        return MISSING
    if feature.calendar is not None:
        part = feature.calendar.part
        return part.text(int(min(max(value, part.first), part.last)))
    if feature.kind == "boolean" and value in (0, 1):
        return "true" if value else "false"
    if feature.kind == "date":
        text = np.datetime_as_string(as_dates(np.array([value])), unit="auto")[0]
        return str(text).replace("T", " ")
    if feature.unit is not None:
        return clock_text(value) if feature.unit == "time of day" else duration_text(value)
    is_year = feature.range is not None and YEARS[0] <= feature.range[1] <= YEARS[1]
    return written(value, grouped=grouped and not is_year and value not in feature.special)


def describe_values(feature: Feature) -> str:
    if feature.kind == "categorical":
        return counted(len(feature.levels), "level") + ", and rare ones" * bool(feature.rare)
    ends = " to ".join(value_text(feature, end) for end in feature.range or ())
    codes = ", ".join(value_text(feature, code) for code in feature.special)
    return f"{ends}; special: {codes}".removeprefix("; ") if codes else ends
