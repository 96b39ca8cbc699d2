"""The shape of a model's `info` and `diagnostics`, which the report relies on."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

import numpy as np

from collaboost._features.feature import Feature
from collaboost._losses.base import Loss
from collaboost._messages import quoted
from collaboost._metrics.quality import Quality
from collaboost._model.distributions import Distributions, check_distributions
from collaboost._model.terms import Term


class CardScale(TypedDict):
    """What `to_scorecard` needs to give a saved card back."""

    points: float
    odds: float
    pdo: float
    event: int  # its index among two classes
    horizon: float | None


class ModelInfo(TypedDict, total=False):
    estimator: str
    options: dict[str, str | int | float | None]
    rows: int
    thresholds: str
    block_rows: int
    round_trips: int  # of a fit across sites
    weights: Literal["counts"]
    has_groups: bool  # whether training rows came in groups, or many were copies
    has_copies: bool  # whether it was the second
    monotone: dict[str, int]  # by column, the direction of its constraint
    band_cuts: dict[str, list[float]]  # by sloped feature, those that keep to `min_cell_size`
    base_rate: float  # the share of the second of two classes that the probabilities assume
    total_exposure: float  # of the training rows, if the cells' counts are in proportion to it
    edits: list[str]  # a sentence or two for each, the first first
    scorecard: CardScale
    bases: dict[str, str]  # by column, the level or the value that `rebase` was given
    left_out: dict[str, str]  # by column, why one that had evidence has no term
    target: str  # its name, if it had one
    # From the command line: the columns' roles, and how the file was read.
    event: str
    positive: str  # the label that was chosen as the event
    weight_column: str
    counts_column: str
    group_column: str
    entry_column: str
    offset_column: str
    missing: list[str]
    not_missing: list[str]
    folds_case: bool
    respelled: list[str]
    units: dict[str, str]
    date_orders: dict[str, Literal["day-first", "month-first"]]


class LearningCurve(TypedDict):
    name: str
    loss: str
    axis: str
    steps: list[int]
    losses: list[float]
    kept: NotRequired[int]
    exchange_steps: list[int]
    exchange_counts: list[int]


class SizeCurve(TypedDict):
    loss: str
    cells: list[int]  # rising, up to the full model's
    losses: list[float]
    chosen: int  # the cells of the model that was returned


class SiteFigures(TypedDict):
    name: str
    rows: int
    parameters: int  # that it was asked for
    most_parameters: int  # that it allows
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


INFO_TYPES: dict[str, type] = {
    **dict.fromkeys(["estimator", "target", "event", "offset_column", "group_column"], str),
    **dict.fromkeys(["missing", "not_missing", "respelled", "edits"], list),
    **dict.fromkeys(["positive", "weight_column", "counts_column", "entry_column", "decimal"], str),
    **dict.fromkeys(["latest_years", "serial_dates"], list),
    **dict.fromkeys(["had_decimal_commas", "has_groups", "has_copies", "folds_case"], bool),
    **dict.fromkeys(["units", "date_orders", "bases", "left_out"], dict),
    **dict.fromkeys(["rows", "round_trips"], int),
    "total_exposure": float,
}


def check_notes(
    info: ModelInfo,
    diagnostics: Diagnostics,
    features: Sequence[Feature],
    terms: Sequence[Term],
    loss: Loss,
) -> None:
    """Whether what a file held has these shapes. Unknown entries are left alone."""
    n_classes = len(loss.labels)
    for key, kind in INFO_TYPES.items():
        value = info.get(key, kind())
        items = value.values() if type(value) is dict else value if type(value) is list else ()
        if type(value) is not kind or any(type(item) is not str for item in items):
            raise ValueError(f"the {key} in its info has the wrong type")
    if type(rate := info.get("base_rate", 0.5)) is not float or not 0 < rate < 1:
        raise ValueError("the base_rate in its info is wrong")
    cuts = info.get("band_cuts", {})
    if type(cuts) is not dict or not all(map(_are_finite, cuts.values())):
        raise ValueError("the band_cuts in its info are wrong")
    signs = info.get("monotone", {})
    if type(signs) is not dict or any(sign not in (1, -1) for sign in signs.values()):
        raise ValueError("the monotone directions in its info are wrong")
    try:
        if (card := info.get("scorecard")) is not None:
            _lists([card["points"], card["odds"], card["pdo"], card["horizon"] or 0])
            range(2).index(card["event"])
        " ".join(list.copy(diagnostics.get("warnings", [])))
        if "distributions" in diagnostics:
            columns = [feature for feature in features if feature.calendar is None]
            check_distributions(diagnostics["distributions"], columns, loss.n_outputs)
        for curve in diagnostics.get("curves", []):
            _check_curve(curve)
        if "sizes" in diagnostics:
            _check_sizes(diagnostics["sizes"])
        if "out_of_bag" in diagnostics:
            _check_quality(diagnostics["out_of_bag"], n_classes)
        if "validation" in diagnostics:
            _check_quality(diagnostics["validation"], n_classes)
        if "sites" in diagnostics:
            shapes = {t.name(features): t.values.shape for t in terms if len(t.axes) == 1}
            _check_sites(diagnostics["sites"], shapes)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"its diagnostics are malformed ({error})") from None


def _are_finite(numbers: object) -> bool:
    return type(numbers) is list and all(type(x) is float and abs(x) < np.inf for x in numbers)


def _lists(*lists: object, n_axes: int = 1, least: int = 1) -> tuple[int, ...]:
    """The shape that these arrays of numbers share."""
    array = np.array(lists)
    if array.dtype.kind not in "fi" or array.ndim != n_axes + 1 or array.shape[-1] < least:
        raise ValueError("numbers are missing")
    return array.shape[1:]


def _check_curve(curve: LearningCurve) -> None:
    if {type(curve["name"]), type(curve["loss"]), type(curve["axis"])} != {str}:
        raise ValueError("a curve lacks its words")
    _lists(curve["steps"], curve["losses"])
    _lists(curve["exchange_steps"], curve["exchange_counts"], least=0)
    _lists([curve.get("kept", 0)])


def _check_sizes(curve: SizeCurve) -> None:
    _lists(curve["cells"], curve["losses"])
    if (
        type(curve["loss"]) is not str
        or curve["chosen"] not in curve["cells"]
        or min(curve["cells"]) < 0
    ):
        raise ValueError("the curve of sizes is wrong")


def _check_sites(found: SiteDiagnostics, shapes: dict[str, tuple[int, ...]]) -> None:
    sites = list.copy(found["sites"])
    names = [site["name"] for site in sites]
    if set(map(type, names)) != {str} or len(set(names)) < len(names):
        raise ValueError("the sites lack names of their own")
    for own in [found, *sites]:
        _lists([*own["held_out"].values(), *own["left_out"].values()], least=0)
    for site in sites:
        counts = site["rows"], site["parameters"], site["most_parameters"]
        _lists([*counts, site["information"]])
        if set(map(type, counts)) != {int} or min(counts) < 0 or not site["rows"]:
            raise ValueError(f"the counts of site {quoted(site['name'])} are wrong")
        for name, values in site["effects"].items():
            if _lists(values, n_axes=2) != shapes.get(name):
                raise ValueError(f"the effects at site {quoted(site['name'])} do not fit the model")


def _check_quality(quality: Quality, n_classes: int) -> None:
    _lists([quality["rows"], *quality["metrics"].values()])
    for curve in [
        *list.copy(quality["calibration"]),
        *([quality["lift"]] if "lift" in quality else []),
    ]:
        _lists(curve["predicted"], curve["observed"], curve["weight"])
    for group in list.copy(quality.get("survival", [])):
        _lists(group["times"], group["predicted"], group["observed"])
    if (decision := quality.get("decision")) is not None:
        _lists(decision["thresholds"], decision["net_benefit"], decision["net_benefit_of_all"])
    if not n_classes:
        return
    if _lists(quality["confusion"], n_axes=2) != (n_classes, n_classes):
        raise ValueError("the confusion matrix has the wrong size")
    for roc in filter(None, list.copy(quality["roc"])):
        _lists([roc["auc"]])
        _lists(roc["false_positive_rate"], roc["true_positive_rate"])
