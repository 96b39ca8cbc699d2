"""A model's quality on labelled rows: overall, by subgroup, and with bootstrap intervals."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_count, check_share
from collaboost._features.feature import MISSING
from collaboost._features.table import TableLike, as_frame, is_missing, level_text
from collaboost._features.target import (
    as_vector,
)
from collaboost._features.validation import require_columns
from collaboost._losses.base import Label
from collaboost._metrics import two_classes as figures
from collaboost._metrics.by_loss import measure_metrics, measure_quality
from collaboost._metrics.horizon import AtHorizon, check_horizon, with_horizon_figures
from collaboost._metrics.quality import Quality, calibration_curve, deciles_of
from collaboost._metrics.quantities import exposure_gini, with_lift
from collaboost._model.core import ModelCore
from collaboost._model.event import known_event
from collaboost._model.labelled_rows import Labelled, Sampling

MOST_SUBGROUPS = 50
# "auto" resamples this many scores in all, in between these numbers of resamples.
BOOTSTRAP_SCORES, BOOTSTRAPS = 2_000_000, (200, 1000)
TAILS = 0.025, 0.975


class Wanted(NamedTuple):
    """As `AdditiveModel.evaluate` documents them."""

    threshold: float | None = None
    positive: Label | None = None
    n_bootstraps: int | Literal["auto"] = 0
    horizon: float | None = None


def rows_by_subgroup(X: TableLike, by: str | ArrayLike, n_rows: int) -> dict[str, Integers]:
    """Each subgroup's rows, in the order of their values."""
    if isinstance(by, str):
        if (frame := as_frame(X)) is None:
            raise ValueError("by names a column, but X has no names. Give one value for each row.")
        require_columns([by], list(map(str, frame.columns)))
        by = np.array(frame.get_column(by).to_list(), object)
    rows_of = defaultdict(list)
    for row, value in enumerate(as_vector("by", by, n_rows).tolist()):
        rows_of[None if is_missing(value) else value].append(row)
        if len(rows_of) > MOST_SUBGROUPS:
            raise ValueError(f"There are over {MOST_SUBGROUPS} subgroups. Put the values in bands.")
    order = sorted(rows_of, key=lambda value: (value is None, isinstance(value, str), value or 0))
    by_name: dict[str, list[int]] = defaultdict(list)
    for value in order:  # 1 and "1" are one level.
        by_name[MISSING if value is None else level_text(value)] += rows_of[value]
    return {name: np.array(rows) for name, rows in by_name.items()}


def evaluate(
    model: ModelCore,
    rows: Labelled,
    n_given: int,
    sampling: Sampling,
    wanted: Wanted,
    subgroups: Mapping[str, Integers] | None,
) -> Quality:
    """The numbers of rows include those of no weight."""
    check_resampling(model, sampling, wanted)
    if wanted.horizon is not None:
        check_horizon(model._loss, rows.target, wanted.horizon)
    counts = sampling.counts_of(n_given)
    quality = _measure(model, rows, wanted) | {"rows": int(counts.sum())}
    for name, numbers in (subgroups or {}).items():
        if len(own := np.flatnonzero(np.isin(rows.numbers, numbers))):
            measured = _measure(model, rows.take(own), wanted)
            measured["rows"] = int(counts[numbers].sum())
            quality.setdefault("subgroups", {})[name] = measured
    return quality


def check_resampling(model: ModelCore, sampling: Sampling, wanted: Wanted) -> None:
    if wanted.n_bootstraps != "auto":
        check_count("n_bootstraps, unless 'auto',", wanted.n_bootstraps, 0, 100_000)
    if wanted.n_bootstraps:
        sampling.warn_if_groups_lack(model)


def _measure(model: ModelCore, rows: Labelled, wanted: Wanted) -> Quality:
    quality, metrics_of = quality_of(model, rows, wanted)
    if wanted.n_bootstraps:
        quality["intervals"] = bootstrap(metrics_of, rows, wanted.n_bootstraps)
    return quality


def quality_of(
    model: ModelCore, rows: Labelled, wanted: Wanted
) -> tuple[Quality, Callable[[Floats], dict[str, float]]]:
    """With a function that gives the metrics under other weights, such as a resample's."""
    loss = model._loss
    quality = measure_quality(loss, rows.scores, rows.target, rows.weights)
    if model.exposure is not None:
        quality = with_lift(quality, loss.predict(rows.scores), rows.target, rows.weights)
    metrics_of = _other_metrics(model, rows)
    if wanted.horizon is not None and wanted.positive is None:
        cut = AtHorizon(loss, rows.scores, rows.target, wanted.horizon)
        quality, metrics_of = with_horizon_figures(
            quality, metrics_of, cut, rows.weights, wanted.threshold
        )
        quality["deciles"] = deciles_of(quality) if quality["calibration"] else []
    elif len(loss.labels) == 2 or wanted.threshold is not None or wanted.positive is not None:
        quality, metrics_of = _with_two_class_figures(model, rows, wanted, quality)
    elif not loss.labels and quality["calibration"]:
        quality["deciles"] = deciles_of(quality)
    return quality, metrics_of


def _other_metrics(model: ModelCore, rows: Labelled) -> Callable[[Floats], dict[str, float]]:
    def metrics_of(weights: Floats) -> dict[str, float]:
        drawn = np.flatnonzero(weights)
        scores, target, weights = rows.scores[drawn], rows.target[drawn], weights[drawn]
        metrics = measure_metrics(model._loss, scores, target, weights)
        if model.exposure is not None:
            metrics |= exposure_gini(model._loss.predict(scores), target, weights)
        return metrics

    return metrics_of


def _with_two_class_figures(
    model: ModelCore, rows: Labelled, wanted: Wanted, quality: Quality
) -> tuple[Quality, Callable[[Floats], dict[str, float]]]:
    index = known_event(model, wanted.positive, "A threshold or a positive class")
    threshold = 0.5 if wanted.threshold is None else wanted.threshold
    check_share("The threshold", threshold, zero=True)
    scores, is_event = rows.scores[:, 0] * (2 * index - 1), (rows.target == index).astype(float)
    distinct, ranks = np.unique(scores, return_inverse=True)
    losses = model._loss.deviance(rows.scores, rows.target.astype(float))
    is_right = (rows.scores[:, 0] > 0) == rows.target

    def metrics_of(weights: Floats) -> dict[str, float]:
        events, others = (np.bincount(ranks, weights * own) for own in (is_event, 1 - is_event))
        counts = figures.CountsByScore(distinct, events.astype(float), others.astype(float))
        found = figures.separation(counts)
        return {
            "accuracy": float(np.average(is_right, weights=weights)),
            "log_loss": float(np.average(losses, weights=weights)),
            **({"auc": (1 + found["gini"]) / 2} if "gini" in found else {}),
            **found,
            **figures.calibration(counts),
            **figures.at_threshold(counts, threshold),
        }

    curve = calibration_curve(figures.probability_of(scores), is_event, rows.weights)
    return quality | {
        "metrics": metrics_of(rows.weights) | quality["metrics"],
        "positive": str(model._loss.labels[index]),
        "threshold": float(threshold),
        "decision": figures.decision_curve(figures.counts_by_score(scores, is_event, rows.weights)),
        "deciles": deciles_of(quality | {"calibration": [curve]}),
    }, metrics_of


def bootstrap(
    metrics_of: Callable[[Floats], dict[str, float]],
    rows: Labelled,
    n_bootstraps: int | Literal["auto"],
) -> dict[str, list[float]]:
    """Percentile intervals, from resampling groups, or else observations. A metric that over a
    tenth of the resamples lack gets none."""
    if n_bootstraps == "auto":
        n_bootstraps = int(np.clip(BOOTSTRAP_SCORES // rows.scores.size, *BOOTSTRAPS))
    rng, found = np.random.default_rng(0), defaultdict(list)
    if rows.groups is None:
        units, sizes = np.arange(len(rows.counts)), rows.counts
    else:
        units = np.unique(rows.groups, return_inverse=True)[1]
        sizes = np.ones(units.max() + 1)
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
