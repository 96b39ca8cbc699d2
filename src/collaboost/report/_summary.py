"""The report's first screen, in words that need no statistics."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from collaboost._features.rare_levels import unexpected_levels
from collaboost._features.unusual_values import UnusualValues
from collaboost._features.validation import Input
from collaboost._messages import counted, listed, quoted, shortened
from collaboost._metrics.quality import METRIC_NAMES, Quality
from collaboost._model.axes import IntervalAxis
from collaboost._model.diagnostics import SiteDiagnostics
from collaboost._model.distributions import band_ends
from collaboost._model.drift import LARGE_PSI, LEAST_ROWS, drift_table, drifted
from collaboost._model.export.quality_text import (
    deciles_in,
    event_name,
    interval_text,
    number_text,
    outcome_text,
)
from collaboost._model.export.site_text import main_metrics
from collaboost._model.export.text import across_sites, class_name, per_exposure
from collaboost._model.model import AdditiveModel
from collaboost._model.terms import Term

N_DRIVERS, LEAST_SHARE = 5, 0.01
HEADLINE = (
    "auc",
    "gini",
    "ks",
    "accuracy",
    "concordance",
    "share_below",
    "pinball_skill",
    "r2",
    "mae",
)
# By a common rule of thumb, fewer than this cannot validate a model.
LEAST_EVENTS = 100
# Calibration is pointed out if a whole interval lies beyond these.
TOLERATED = {"calibration_slope": (0.9, 1.1), "calibration_intercept": (-0.1, 0.1)}
# A total is pointed out if it is off by more than this share, and not by chance.
TOLERATED_TOTAL = 0.05


class Driver(NamedTuple):
    name: str
    share: float  # of all terms' importance
    highest: str
    lowest: str


def prediction_text(model: AdditiveModel, event: int) -> str:
    """`event` is the index of the class that the page is about, where there are two."""
    labels, target = model._loss.labels, model.info.get("target")
    if len(labels) == 2:
        other = shortened(str(labels[1 - event]))
        return f"the probability of {class_name(model, event)}, as against {other}"
    if labels:
        return f"which of {len(labels):,} classes {target or 'the target'} is"
    loss = model.loss or {}
    if loss.get("name") == "cox":
        column = model.info.get("event")
        return f"how soon the event{f' ({column})' if column else ''} comes"
    shares = [f"{100 * share:.4g}%" for share in np.ravel(cast(float, loss.get("quantile", [])))]
    kind = f"{', '.join(shares)} quantile{'s' * (len(shares) > 1)}" if shares else "expected value"
    return f"the {kind} of {target or 'the target'}{per_exposure(model)}"


def headline_metrics(quality: Quality) -> list[tuple[str, str, str]]:
    """Each one's name, value and interval. Most claims are 0, so only their order tells much."""
    metrics = quality["metrics"]
    names = [name for name in HEADLINE if name in metrics][: 1 if "lift" in quality else 3]
    return [(METRIC_NAMES[n], number_text(metrics[n], 3), interval_text(quality, n)) for n in names]


def site_headline(found: SiteDiagnostics) -> list[tuple[str, str, str]]:
    """As `headline_metrics`, with the figure of a site left out in place of an interval."""
    left_out = {n: f"{number_text(v, 3)} at a site left out" for n, v in found["left_out"].items()}
    return [
        (METRIC_NAMES.get(n, n), number_text(found["held_out"][n], 3), left_out.get(n, ""))
        for n in main_metrics(found)
        if n in found["held_out"]
    ]


def _span(by_site: dict[str, float], spell: Callable[[float], str]) -> str:
    ends = (end(by_site, key=by_site.__getitem__) for end in (min, max))
    return " to ".join(f"{spell(by_site[name])} ({shortened(name, 30)})" for name in ends)


def site_sentences(found: SiteDiagnostics) -> list[str]:
    """How far the sites are apart."""
    sentences, total = [], "actual_over_expected"
    name = next(iter(main_metrics(found)), "")
    figures = {s["name"]: s["held_out"][name] for s in found["sites"] if name in s["held_out"]}
    if len(figures) > 1:
        span = _span(figures, partial(number_text, n_digits=3))
        sentences.append(f"The {METRIC_NAMES.get(name, name)} runs from {span}.")
    ratios = {s["name"]: s["left_out"][total] for s in found["sites"] if total in s["left_out"]}
    if len(ratios) > 1:
        sentences.append(
            "At a site that is left out of the fit, the actual total is from "
            f"{_span(ratios, '{:.0%}'.format)} of the total that it expects."
        )
    return sentences + ["Some of that is chance, most of all at small sites."] * bool(sentences)


def quality_sentences(model: AdditiveModel, quality: Quality) -> list[str]:
    metrics, n_classes, found = quality["metrics"], len(model._loss.labels), []
    if n_classes == 2 and "auc" in metrics:
        found.append(
            f"Given one row of each class, it ranks them rightly {metrics['auc']:.0%} of the time. "
            "A guess would do so half the time."
        )
    elif n_classes > 2 and np.any(totals := np.sum(quality["confusion"], axis=1)):
        found.append(
            f"It names the right class for {metrics.get('accuracy', 0):.0%} of rows. Always naming "
            f"the commonest would be right for {totals.max() / totals.sum():.0%}."
        )
    elif "concordance" in metrics:
        found.append(
            f"Of two rows, it tells which has the event first {metrics['concordance']:.0%} of the "
            "time. A guess would do so half the time."
        )
    if (ratio := metrics.get("actual_over_expected")) is not None:
        found.append(f"The actual total is {ratio:.1%} of the total that it expects.")
    if len(deciles := deciles_in(model, quality)) > 1:
        top, bottom = deciles[0], deciles[-1]
        high, low = (outcome_text(model, each["observed"]) for each in (top, bottom))
        rows = "exposure" if "lift" in quality else "rows"
        subject = f"rate of {event_name(model, quality)}" if n_classes else "observed mean"
        found.append(
            f"The {subject} is {high} in the {top['share']:.0%} of {rows} that it ranks highest, "
            f"and {low} in the {bottom['share']:.0%} that it ranks lowest."
        )
    return found


def main_drivers(model: AdditiveModel, event: int) -> list[Driver]:
    shares, names = model.importances / (model.importances.sum() or 1), model.term_names
    top = np.argsort(-shares, kind="stable")[:N_DRIVERS]
    return [Driver(names[i], shares[i], *_extremes(model, model.terms[i], event)) for i in top]


def _extremes(model: AdditiveModel, term: Term, event: int) -> tuple[str, str]:
    """The bands with the highest and the lowest effect, among those that hold many rows."""
    if len(term.axes) > 1 or len(model.intercept) > 1 or term.counts is None:
        return "", ""
    axis, counts, values = term.axes[0], term.counts, term.values[:, 0]
    cells = np.arange(axis.missing + 1)
    bands = np.split(cells, cells[1:])
    if isinstance(axis, IntervalAxis):
        intervals = np.split(cells[: axis.n_values], band_ends(counts[: axis.n_values]) + 1)
        bands = [*intervals, *bands[axis.n_values :]]
    bands = [own for own in bands if counts[own].sum() >= LEAST_SHARE * counts.sum()]
    if len(bands) < 2:
        return "", ""
    order = np.argsort([np.average(values[own], weights=counts[own]) for own in bands])
    feature = model.all_features[axis.feature]
    high, low = (shortened(axis.describe(feature, bands[i].tolist()), 44) for i in order[[-1, 0]])
    return (high, low) if event else (low, high)


def unusual_values(model: AdditiveModel, rows: Input) -> list[str]:
    """Only the columns are named, since a page may be published and a value may be one row's."""
    found, features = UnusualValues(model.all_features).add(rows), model.all_features
    unseen = [
        index
        for index, counts in found.unseen.items()
        if unexpected_levels(features[index], counts, found.n_rows)
    ]
    kinds = {
        "levels or codes not seen in training": unseen,
        "missing values, where training had none": list(found.n_missing),
        "values far outside the training range": list(found.far_out),
    }
    return [
        f"Some rows have {kind}, in {listed([quoted(features[i].name) for i in columns])}."
        for kind, columns in kinds.items()
        if columns
    ]


def _may_be_a_sites_rows(model: AdditiveModel, n_rows: int) -> list[str]:
    """The sites' counts are too coarse to tell their rows from new ones."""
    sites = model.diagnostics["sites"]["sites"] if "sites" in model.diagnostics else []
    holders = [f"site {quoted(own['name'])}" for own in sites if own["rows"] == n_rows]
    if across_sites(model) and n_rows == model.info.get("rows"):
        holders = ["all the sites"]
    return [
        f"The rows given are as many as {holder} trained it on. If they are those, they flatter it."
        for holder in holders[:1]
    ]


def doubts(model: AdditiveModel, quality: Quality | None, rows: Input | None) -> list[str]:
    """What the figures and any new `rows` should make a reader ask."""
    found = []
    if quality and len(model._loss.labels) == 2:
        totals = np.sum(quality["confusion"], axis=1)
        if (n_rarer := round(quality["rows"] * totals.min() / (totals.sum() or 1))) < LEAST_EVENTS:
            found.append(f"The figures rest on only {n_rarer} rows of the rarer class.")
    if quality and rows is not None:
        record = f"Recalibrated on {counted(len(rows.values), 'row')}:"
        if any(edit.startswith(record) for edit in model.info.get("edits", ())):
            found.append(
                "It was recalibrated on as many rows as these. If on these, they flatter it."
            )
        found += _may_be_a_sites_rows(model, len(rows.values))
    intervals = quality.get("intervals", {}) if quality else {}
    for name, (least, most) in TOLERATED.items():
        if name in intervals and (intervals[name][1] < least or intervals[name][0] > most):
            found.append(
                f"The {name.replace('_', ' ')} is off on these rows. Consider recalibrating."
            )
    is_new = quality is not None and quality is not model.diagnostics.get("out_of_bag")
    ratio = quality["metrics"].get("actual_over_expected", 1) if quality and is_new else 1
    low, high = intervals.get("actual_over_expected", (ratio, ratio))
    if abs(ratio - 1) > TOLERATED_TOTAL and not low <= 1 <= high:
        found.append(
            f"Total actual over expected is {ratio:.2f}, so its predictions are too "
            f"{'high' if ratio < 1 else 'low'} on these rows. Consider recalibrating."
        )
    if rows is not None and len(rows.values) >= LEAST_ROWS:
        table = drift_table(model, rows, model._row_weights(rows, None))
        if moved := drifted(table, LARGE_PSI):
            found.append(
                f"These rows differ from the training rows in {listed([*map(quoted, moved)])}."
            )
    return found
