"""The types of a model's `info` and `diagnostics`. The report relies on them, so msgspec holds
every file to them: a key that an older file lacks must not be required."""

import sys
from collections.abc import Sequence, Sized
from typing import Annotated, Literal, NotRequired, TypeAlias, TypedDict

import msgspec
import numpy as np
from msgspec import Meta

from collaboost._features.feature import Feature
from collaboost._losses.base import Loss
from collaboost._messages import quoted
from collaboost._metrics.quality import Quality
from collaboost._model.distributions import Distributions, check_distributions
from collaboost._model.terms import Term
from collaboost.io._options import DateOrder, Decimal

Count: TypeAlias = Annotated[int, Meta(ge=0, le=sys.maxsize)]
Finite: TypeAlias = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
StoredBase: TypeAlias = str | Finite | None  # a level, an encoded number, or the missing value


class CardScale(TypedDict):
    """What `to_scorecard` needs to give a saved card back."""

    points: float
    odds: float
    pdo: float
    event: Annotated[int, Meta(ge=0, le=1)]  # its index among two classes
    horizon: float | None
    strata: NotRequired[str | None]  # the column whose strata became a term, for that horizon


class ReadingNotes(TypedDict, total=False):
    """How a command read the training file. People publish these, so none holds a cell's text."""

    missing: list[str]
    not_missing: list[str]
    latest_years: list[str]
    serial_dates: list[str]
    decimal: Decimal | None  # as it was given
    had_decimal_commas: bool
    folds_case: bool
    respelled: list[str]  # columns
    units: dict[str, str]
    date_orders: dict[str, DateOrder]


class ModelInfo(ReadingNotes, total=False):
    estimator: str
    options: dict[str, str | bool | int | float | None]
    rows: int
    thresholds: str
    block_rows: int
    round_trips: int  # of a fit across sites
    weights: Literal["counts"]
    has_weights: bool  # whether training rows had sample weights that differed
    groups: Count  # how many the training rows came in, if they were given
    # After a refit: the fewest rows and groups in a figure, which fewer rows must not lower.
    least_sizes: Annotated[list[Finite], Meta(min_length=2, max_length=2)]
    has_groups: bool  # whether training rows came in groups, or many were copies
    has_copies: bool  # whether it was the second
    monotone: dict[str, int]  # by column, the direction of its constraint
    band_cuts: dict[str, list[Finite]]  # by sloped feature, those that keep to `min_cell_size`
    # The share of the second of two classes that the probabilities assume.
    base_rate: Annotated[float, Meta(gt=0, lt=1)]
    total_exposure: float  # of the training rows, if the cells' counts are in proportion to it
    edits: list[str]  # a sentence or two for each, the first first
    scorecard: CardScale
    bases: dict[str, StoredBase]  # by column, once rebased
    left_out: dict[str, str]  # by column, why one that had evidence has no term
    target: str  # its name, if it had one
    # From the command line: the columns' roles.
    event: str
    positive: str  # the label that was chosen as the event
    weight_column: str
    counts_column: str
    group_column: str
    entry_column: str
    offset_column: str


def with_edit(info: ModelInfo, record: str) -> ModelInfo:
    return info | ModelInfo(edits=[*info.get("edits", ()), record])


class LearningCurve(TypedDict):
    name: str
    loss: str
    axis: str
    steps: list[Count]
    losses: list[float]
    kept: NotRequired[Count]
    exchange_steps: list[Count]
    exchange_counts: list[Count]


class SizeCurve(TypedDict):
    loss: str
    cells: list[Count]  # rising, up to the full model's
    losses: list[float]
    chosen: int  # the cells of the model that was returned


class SiteFigures(TypedDict):
    name: str
    rows: Count
    parameters: Count  # that it was asked for
    most_parameters: Count  # that it allows
    information: float  # the share that its sums kept, of what its rows could tell of the curves
    held_out: dict[str, float]  # metrics, with each row left out of the fit in turn
    left_out: dict[str, float]  # likewise, with the whole site left out
    effects: dict[str, list[list[float]]]  # by curve, the `values` that would suit this site


class SiteDiagnostics(TypedDict):
    sites: list[SiteFigures]
    held_out: dict[str, float]  # the means of the sites' metrics, weighted by their rows
    left_out: dict[str, float]


class Diagnostics(TypedDict, total=False):
    sites: SiteDiagnostics
    curves: list[LearningCurve]
    sizes: SizeCurve
    out_of_bag: Quality
    validation: Quality
    distributions: Distributions
    warnings: list[str]  # those of training


def check_notes(
    info: ModelInfo,
    diagnostics: Diagnostics,
    features: Sequence[Feature],
    terms: Sequence[Term],
    loss: Loss,
) -> None:
    """Whether what a file held has these types, and fits its model. Other keys are left alone."""
    try:
        signs = msgspec.convert(info, ModelInfo).get("monotone", {})
        if not set(signs.values()) <= {1, -1}:
            raise ValueError("a monotone direction is neither 1 nor -1")
    except ValueError as error:
        raise ValueError(f"its info is malformed ({error})") from None
    try:
        _check_sizes(msgspec.convert(diagnostics, Diagnostics), features, terms, loss)
    except ValueError as error:
        raise ValueError(f"its diagnostics are malformed ({error})") from None


def _check_sizes(
    found: Diagnostics, features: Sequence[Feature], terms: Sequence[Term], loss: Loss
) -> None:
    if distributions := found.get("distributions"):
        columns = [feature for feature in features if feature.calendar is None]
        check_distributions(distributions, columns, loss.n_outputs)
    for curve in found.get("curves", []):
        _check_curve(curve["steps"], curve["losses"])
        _check_curve(curve["exchange_steps"], curve["exchange_counts"], least=0)
    if sizes := found.get("sizes"):
        _check_curve(sizes["cells"], sizes["losses"])
        if sizes["chosen"] not in sizes["cells"]:
            raise ValueError("the size that was chosen is not on the curve of sizes")
    for quality in filter(None, [found.get("out_of_bag"), found.get("validation")]):
        _check_quality(quality, len(loss.labels))
    if "sites" in found:
        shapes = {t.name(features): t.values.shape for t in terms if len(t.axes) == 1}
        _check_sites(found["sites"]["sites"], shapes)


def _check_curve(*coordinates: Sized, least: int = 1) -> None:
    if not least <= min(map(len, coordinates)) == max(map(len, coordinates)):
        raise ValueError("a curve lacks some of its numbers")


def _check_quality(quality: Quality, n_classes: int) -> None:
    for curve in filter(None, [*quality["calibration"], quality.get("lift")]):
        _check_curve(curve["predicted"], curve["observed"], curve["weight"])
    for group in quality.get("survival", []):
        _check_curve(group["times"], group["predicted"], group["observed"])
    if net := quality.get("decision"):
        _check_curve(net["thresholds"], net["net_benefit"], net["net_benefit_of_all"])
    for roc in filter(None, quality.get("roc", [])):
        _check_curve(roc["false_positive_rate"], roc["true_positive_rate"])
    is_square = list(map(len, quality.get("confusion", []))) == [n_classes] * n_classes
    if n_classes and not (is_square and "roc" in quality):
        raise ValueError("the confusion matrix or the ROC curves do not fit the classes")


def _check_sites(sites: list[SiteFigures], shapes: dict[str, tuple[int, ...]]) -> None:
    if not 0 < len(sites) == len({site["name"] for site in sites}):
        raise ValueError("the sites lack names of their own")
    for site in sites:
        fit = (np.shape(values) == shapes.get(name) for name, values in site["effects"].items())
        if not (site["rows"] and all(fit)):
            raise ValueError(f"the figures of site {quoted(site['name'])} do not fit the model")
