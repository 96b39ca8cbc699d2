"""What passes between the coordinator and a site. All of it is plain data, fit for JSON."""

from collections.abc import Callable, Mapping
from typing import Literal, NotRequired, TypeAlias, TypedDict

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Kind, Unit
from collaboost._losses.base import Label, LossEntry
from collaboost._losses.links import LinkName

Message: TypeAlias = Mapping[str, object]
# One round trip: a request for each site by its name, and then each one's reply.
Send: TypeAlias = Callable[[dict[str, Message]], dict[str, Message]]
Outcome: TypeAlias = Literal["classes", "counts", "amounts", "survival"]
VERSION = 2
DIGITS = 7


class Numbers(TypedDict):
    shape: list[int]
    values: list[float]


def packed(array: Floats) -> Numbers:
    """Rounded, so that the errors of floating point tell nothing."""
    largest = float(np.abs(array).max(initial=0)) or 1.0
    rounded = np.round(array, min(300, DIGITS - int(np.ceil(np.log10(largest)))))
    return {"shape": list(array.shape), "values": rounded.ravel().tolist()}


def unpacked(numbers: Numbers) -> Floats:
    return np.array(numbers["values"], float).reshape(numbers["shape"])


# The first round trip: what the columns are


class Study(TypedDict):
    version: int
    outcome: Outcome
    exposure: str | int | None
    special_values: list[tuple[str | int, list[float]]]


class ColumnDescription(TypedDict):
    name: str
    kind: Kind  # "ignored" if too few rows have a value
    unit: Unit | None
    levels: NotRequired[list[str]]
    has_rare_levels: NotRequired[bool]
    has_whole_numbers: NotRequired[bool]
    quantiles: NotRequired[list[float]]
    shares: NotRequired[list[float]]
    common: NotRequired[list[float]]


class Description(TypedDict):
    rows: int
    weight: float
    min_cell_size: int
    most_parameters: int
    has_names: bool
    has_left_out_amounts: bool
    columns: list[ColumnDescription]
    target: str | None
    classes: NotRequired[list[Label]]
    class_shares: NotRequired[list[float]]
    has_enough_events: NotRequired[bool]
    mean: NotRequired[float]
    variance: NotRequired[float]


# The second: the site's runs of the shared bins


class Binning(TypedDict):
    name: str
    kind: Kind
    unit: Unit | None
    cuts: list[float]
    special: list[float]
    levels: list[str]
    pools_levels: bool


class Plan(TypedDict):
    study: Study
    features: list[Binning]
    site_level: str | None  # its level of the last feature, if each site has an intercept
    link: LinkName
    classes: list[Label] | None
    loss: LossEntry | None
    weight_unit: float
    scaling: dict[str, float]
    start: list[float]


class Runs(TypedDict):
    run_of_bin: list[int]
    rows: list[int]
    weights: NotRequired[list[float]]


# The others: sums at some scores, and at last the figures


class ScoreTable(TypedDict):
    columns: list[int]
    cell_of_bin: list[list[int]]  # by column
    values: Numbers  # cells along each column × outputs


class Functions(TypedDict):
    curves: list[tuple[int, Numbers]]  # a column, and its runs × functions
    pairs: list[tuple[int, int, list[list[int]]]]  # two columns, and which functions to multiply
    runs: list[int]  # the columns whose runs are each summed


class SumsRequest(TypedDict):
    plan: Plan
    functions: Functions
    scores: list[ScoreTable]
    with_gram: NotRequired[bool]


class Block(TypedDict):
    """Of the Gram matrix. A table is known by its columns, of which the constant has none."""

    table: list[int]
    others: list[list[int]]
    sums: Numbers  # outputs × its functions × theirs


class Sums(TypedDict):
    parameters: int
    gradient: Numbers
    squares: Numbers
    blocks: list[Block]
    noise: dict[str, float]
    by_run: list[Numbers]


class FiguresRequest(SumsRequest):
    covariance: Numbers  # outputs × functions × functions
    scores_without_site: list[ScoreTable] | None
    centre: float  # the score of the average row, for a survival baseline


class Figures(TypedDict):
    held_out: dict[str, float]
    left_out: dict[str, float]
    totals: NotRequired[list[float]]  # of the target and of the predictions
    expected_share: NotRequired[float]  # of the second of two classes
    baseline: NotRequired[LossEntry]
