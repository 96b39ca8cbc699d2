"""The entries of a model file, as the types that msgspec holds them to, and their numbers.

A key that is not named here is passed over. Whether the entries fit each other is checked
as they are read.
"""

from collections.abc import Sequence
from typing import Annotated, Generic, Literal, TypeAlias, TypeVar

import numpy as np
from msgspec import Meta, Struct, field
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._features.calendar_parts import PartName
from collaboost._features.feature import Kind, Unit
from collaboost._losses.links import LinkName
from collaboost._model.intervals import MOST_COVERAGE

LARGEST = 1e300

Json: TypeAlias = dict[str, object]
Index: TypeAlias = Annotated[int, Meta(ge=0)]
Group: TypeAlias = Annotated[tuple[str, ...], Meta(min_length=1)]
Limit: TypeAlias = float | Literal["Infinity", "-Infinity"]
Spelled: TypeAlias = Sequence[Limit]
# For `table` to check: nested lists of numbers, or one number, which in a pickle may be NumPy's.
Table: TypeAlias = object


class PartEntry(Struct):
    part: PartName
    levels: tuple[str, ...] = ()
    cuts: Spelled = ()


class RareEntry(Struct):
    share: Table
    largest: Table


class FeatureEntry(Struct):
    name: str
    type: Kind
    has_missing: bool
    unit: Literal[Unit, "us"] | None = None
    range: tuple[Limit, Limit] | None = None
    cuts: Spelled = ()
    special: Spelled = ()
    rare_special: Spelled = ()
    whole_numbers: bool = False
    float32: bool = False
    parts: Sequence[PartEntry] = ()
    levels: tuple[str, ...] = ()
    ordered: bool = False
    level_groups: tuple[Group, ...] = ()
    rare: RareEntry | None = None


class AxisEntry(Struct):
    feature: Index
    part: PartName | None = None
    cuts: Spelled | None = None
    knots: Spelled | None = None
    groups: Sequence[Group] = ()


class TermEntry(Struct):
    axes: list[AxisEntry]
    values: Table


class Version1TermEntry(Struct):
    features: tuple[Index, ...]
    values: Table
    axes: Sequence[list[Index]] = ()


class EstimateEntry(Struct):
    values: Table
    errors: Table


class ConfidenceEntry(Struct):
    axes: list[AxisEntry]
    pointwise: EstimateEntry
    by_cell: EstimateEntry
    # Version 2 has errors from the spread of 16 members, and does not say so.
    degrees_of_freedom: Annotated[float, Meta(gt=0, lt=LARGEST)] = 15.0
    correlations: Table = None


class TermDiagnostics(Struct):
    counts: Table = None
    disagreement: Table = None
    event_rates: Table = None
    confidence: ConfidenceEntry | None = None


class DiagnosticsEntry(Struct):
    """Those that go into terms and features. `Diagnostics` has the others."""

    terms: list[TermDiagnostics] | None = None
    features: Sequence[list[float] | None] = ()


class IntervalsEntry(Struct):
    intercept: Table
    terms: list[TermEntry]
    multiples: Table
    floor: Table
    most_coverage: Table = MOST_COVERAGE


class ClassesEntry(Struct):
    type: Literal["boolean", "integer", "float", "string"]
    labels: list[bool | int | float | str]


class Classes(Struct):
    """Only a file has these. A pickle holds its labels apart from the `Document`."""

    classes: ClassesEntry | None


AnyTermEntry = TypeVar("AnyTermEntry")


class Document(Struct, Generic[AnyTermEntry]):
    link: LinkName
    intercept: Table
    match_by_name: bool
    uses_offset: bool
    info: dict[object, object]
    features: Annotated[list[FeatureEntry], Meta(min_length=1)]
    terms: list[AnyTermEntry]
    loss: Json | None = None
    exposure: str | None = None
    intervals: IntervalsEntry | None = None
    diagnostics: DiagnosticsEntry = field(default_factory=DiagnosticsEntry)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def table(nested: Table, what: str, shape: tuple[int, ...] | None = None) -> Floats:
    array = np.array(nested)
    require(array.dtype.kind in "fi", f"{what} are not a table of numbers")
    require((np.abs(array) < LARGEST).all(), f"{what} are not finite, or too large to add up")
    require(shape in (None, array.shape), f"{what} have the wrong size")
    return array.astype(np.float64)


def rising(spelled: Spelled, what: str) -> Floats:
    values = np.array(spelled, np.float64)
    require((values[1:] >= values[:-1]).all(), f"{what} are out of order")
    return values


def spell(values: ArrayLike) -> list[float | str]:
    """JSON has no infinity."""
    names = {np.inf: "Infinity", -np.inf: "-Infinity"}
    return [names.get(value, value) for value in np.asarray(values).tolist()]
