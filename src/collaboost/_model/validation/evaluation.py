"""A model's quality on labelled rows: overall, by subgroup, and with bootstrap intervals."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_count, check_share
from collaboost._features.feature import MISSING
from collaboost._features.table import as_frame, is_missing, level_text
from collaboost._features.target import as_vector
from collaboost._features.validation import require_columns
from collaboost._losses.base import Label
from collaboost._metrics import two_classes as figures
from collaboost._metrics.by_loss import measure_metrics, measure_quality
from collaboost._metrics.horizon import AtHorizon, check_horizon, with_horizon_figures
from collaboost._metrics.quality import Quality, calibration_curve, deciles_of
from collaboost._metrics.quantities import exposure_gini, with_lift
from collaboost._model.event import known_event
from collaboost._model.labelled_rows import Labelled
from collaboost._model.survival import strata_of

MOST_SUBGROUPS = 50
# "auto" resamples this many scores in all, in between these numbers of resamples.
BOOTSTRAP_SCORES, BOOTSTRAPS = 2_000_000, (200, 1000)
TAILS = 0.025, 0.975
# From the rows' weights, such as a resample's, to the metrics.
Metrics: TypeAlias = Callable[[Floats], dict[str, float]]


class Wanted(NamedTuple):
    """As `AdditiveModel.evaluate` documents them."""

    threshold: float | None = None
    positive: Label | None = None
    n_bootstraps: int | Literal["auto"] = 0
    horizon: float | None = None


def subgroups_of(rows: Labelled, by: str | ArrayLike | None) -> dict[str, Labelled]:
    """Those that have any weight, in the order of their values."""
    if by is None:
        return {}
    if isinstance(by, str):
        if (frame := as_frame(rows.X)) is None:
            raise ValueError("by names a column, but X has no names. Give one value for each row.")
        require_columns([by], list(map(str, frame.columns)))
        by = np.array(frame.get_column(by).to_list(), object)
    rows_of, counts = defaultdict(list), rows.sampling.counts_of(len(rows.given.values))
    for row, value in enumerate(as_vector("by", by, len(counts)).tolist()):
        rows_of[None if is_missing(value) else value].append(row)
        if len(rows_of) > MOST_SUBGROUPS:
            raise ValueError(f"There are over {MOST_SUBGROUPS} subgroups. Put the values in bands.")
    order = sorted(rows_of, key=lambda value: (value is None, isinstance(value, str), value or 0))
    by_name: dict[str, list[int]] = defaultdict(list)
    for value in order:  # 1 and "1" are one level.
        by_name[MISSING if value is None else level_text(value)] += rows_of[value]
    return {
        name: replace(rows.take(own), n_given=round(counts[numbers].sum()))
        for name, numbers in by_name.items()
        if len(own := np.flatnonzero(np.isin(rows.numbers, numbers)))
    }


def evaluate(
    rows: Labelled, wanted: Wanted, subgroups: Mapping[str, Labelled], strict: bool = False
) -> Quality:
    check_wanted(rows, wanted, strict)
    quality = _measure(rows, wanted)
    if subgroups:
        quality["subgroups"] = {name: _measure(own, wanted) for name, own in subgroups.items()}
    return quality


def check_wanted(rows: Labelled, wanted: Wanted, strict: bool = False) -> None:
    if wanted.n_bootstraps != "auto":
        check_count("n_bootstraps, unless 'auto',", wanted.n_bootstraps, 0, 100_000)
    if wanted.n_bootstraps:
        rows.warn_if_groups_lack()
    if wanted.threshold is not None:
        check_share("The threshold", wanted.threshold, zero=True)
    if wanted.horizon is not None:
        strata_of(rows.model, rows.given, strict)  # It warns of strata that have no baseline.
        check_horizon(rows.model._loss, rows.target, wanted.horizon)


def _measure(rows: Labelled, wanted: Wanted) -> Quality:
    loss, metrics_of = rows.model._loss, metrics_by_weights(rows, wanted)
    quality = measure_quality(loss, rows.scores, rows.target, rows.weights)
    quality["rows"] = rows.n_given
    if rows.model.exposure is not None:
        quality = with_lift(quality, loss.predict(rows.scores), rows.target, rows.weights)
    if (event := _event(rows, wanted)) is not None:
        quality["metrics"] = metrics_of(rows.weights) | quality["metrics"]
        quality = _with_two_class_tables(quality, rows, event)
    elif wanted.horizon is not None:
        cut = AtHorizon(loss, rows.scores, rows.target, wanted.horizon)
        quality = with_horizon_figures(quality, cut, rows.weights, wanted.threshold)
        quality["deciles"] = deciles_of(quality) if quality["calibration"] else []
    elif not loss.labels and quality["calibration"]:
        quality["deciles"] = deciles_of(quality)
    if wanted.n_bootstraps:
        quality["intervals"] = bootstrap(metrics_of, rows, wanted.n_bootstraps)
    return quality


class _Event(NamedTuple):
    """The one of two classes that the figures are of."""

    label: Label
    log_odds: Floats
    happened: Floats  # by row, 1 or 0
    threshold: float


def _event(rows: Labelled, wanted: Wanted) -> _Event | None:
    labels = rows.model._loss.labels
    is_for_classes = wanted.threshold is not None and wanted.horizon is None
    if not (len(labels) == 2 or is_for_classes or wanted.positive is not None):
        return None
    index = known_event(rows.model, wanted.positive, "A threshold or a positive class")
    return _Event(
        label=labels[index],
        log_odds=rows.scores[:, 0] * (2 * index - 1),
        happened=(rows.target == index).astype(float),
        threshold=0.5 if wanted.threshold is None else float(wanted.threshold),
    )


def _with_two_class_tables(quality: Quality, rows: Labelled, event: _Event) -> Quality:
    curve = calibration_curve(figures.probability_of(event.log_odds), event.happened, rows.weights)
    counts = figures.counts_by_score(event.log_odds, event.happened, rows.weights)
    return quality | {
        "positive": str(event.label),
        "threshold": event.threshold,
        "decision": figures.decision_curve(counts),
        "deciles": deciles_of(quality | {"calibration": [curve]}),
    }


def metrics_by_weights(rows: Labelled, wanted: Wanted, strata: Integers | None = None) -> Metrics:
    """Concordance is within `strata`, if they are given in place of the model's own."""
    if (event := _event(rows, wanted)) is not None:
        return _two_class_metrics(rows, event)
    loss, horizon = rows.model._loss, wanted.horizon
    cut = None if horizon is None else AtHorizon(loss, rows.scores, rows.target, horizon)
    targets = rows.target if strata is None else np.column_stack([rows.target[:, :3], strata])

    def metrics_of(weights: Floats) -> dict[str, float]:
        drawn = np.flatnonzero(weights)
        scores, target = rows.scores[drawn], targets[drawn]
        metrics = measure_metrics(loss, scores, target, weights[drawn])
        if rows.model.exposure is not None:
            metrics |= exposure_gini(loss.predict(scores), target, weights[drawn])
        return metrics if cut is None else metrics | cut.metrics(weights, wanted.threshold)

    return metrics_of


def _two_class_metrics(rows: Labelled, event: _Event) -> Metrics:
    """The rows are sorted once, for all resamples."""
    distinct, ranks = np.unique(event.log_odds, return_inverse=True)
    losses = rows.model._loss.deviance(rows.scores, rows.target.astype(float))
    is_right = (rows.scores[:, 0] > 0) == rows.target

    def metrics_of(weights: Floats) -> dict[str, float]:
        events = np.bincount(ranks, weights * event.happened).astype(float)
        others = np.bincount(ranks, weights * (1 - event.happened)).astype(float)
        counts = figures.CountsByScore(distinct, events, others)
        found = figures.separation(counts)
        return {
            "accuracy": float(np.average(is_right, weights=weights)),
            "log_loss": float(np.average(losses, weights=weights)),
            **({"auc": (1 + found["gini"]) / 2} if "gini" in found else {}),
            **found,
            **figures.calibration(counts),
            **figures.at_threshold(counts, event.threshold),
        }

    return metrics_of


def bootstrap(
    metrics_of: Metrics, rows: Labelled, n_bootstraps: int | Literal["auto"]
) -> dict[str, list[float]]:
    """Percentile intervals, from resampling groups, or else observations. A metric that over a
    tenth of the resamples lack gets none."""
    if n_bootstraps == "auto":
        n_bootstraps = int(np.clip(BOOTSTRAP_SCORES // rows.scores.size, *BOOTSTRAPS))
    rng, found = np.random.default_rng(0), defaultdict(list)
    units: Integers
    if rows.groups is None:
        units, sizes = np.arange(len(rows.counts)), rows.counts
    else:
        units, sizes = rows.groups, np.ones(rows.groups.max() + 1)
    if (total := round(sizes.sum())) == 1:
        return {}
    for _ in range(n_bootstraps):
        if total == len(sizes):  # This is the quicker draw.
            times = np.bincount(rng.integers(0, total, total), minlength=total)
        else:
            times = rng.multinomial(total, sizes / total)
        for name, value in metrics_of(rows.weights * (times / sizes)[units]).items():
            found[name].append(value)
    return {
        name: np.quantile(values, TAILS).tolist()
        for name, values in found.items()
        if len(values) >= 0.9 * n_bootstraps
    }
