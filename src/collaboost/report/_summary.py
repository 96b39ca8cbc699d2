"""The report's first screen, in words that need no statistics."""

from typing import NamedTuple, cast

import numpy as np

from collaboost._arrays import Integers
from collaboost._features.rare_levels import unexpected_levels
from collaboost._features.unusual_values import UnusualValues
from collaboost._features.validation import Input
from collaboost._losses.base import Label
from collaboost._messages import counted, listed, quoted, shortened
from collaboost._metrics.quality import METRIC_NAMES, Quality
from collaboost._model.axes import IntervalAxis
from collaboost._model.core import fine_bands_of, loss_of
from collaboost._model.distributions import band_ends
from collaboost._model.event import event_index
from collaboost._model.model import AdditiveModel
from collaboost._model.rules import rules_of
from collaboost._model.terms import Term
from collaboost._model.text.history import (
    MULTIPLIED,
    REFITTED,
    across_sites,
    changes_after_training,
    has_edit,
    is_of_the_paper,
    training_phrase,
)
from collaboost._model.text.model_text import class_name, per_exposure, size_phrase
from collaboost._model.text.quality_text import (
    deciles_in,
    event_name,
    interval_of,
    outcome_spelling,
)
from collaboost._model.text.ratio_text import LARGEST_RATIO
from collaboost._model.text.score_text import reading_hint
from collaboost._model.text.tables import short_text, spelled
from collaboost._model.validation.drift import LARGE_PSI, LEAST_ROWS, drift_table, drifted
from collaboost._model.validation.held_out import is_training_set
from collaboost._number_text import written
from collaboost.report._curves import stored_distribution
from collaboost.report._style import counts_of

N_DRIVERS, LEAST_SHARE = 5, 0.01
SEPARABLE_AUC = 0.99
HEADLINE = (
    "auc",
    "gini",
    "ks",
    "accuracy",
    "concordance",
    "observed_over_expected",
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
    gap: str  # between their effects


def description(model: AdditiveModel, event: int, positive: Label | None) -> list[str]:
    """What the model is. The first sentence says what it predicts."""
    size = ", and was ".join(filter(None, [f"It has {size_phrase(model)}", training_phrase(model)]))
    found = [f"It predicts {_prediction_text(model, event)}.", f"{size}."]
    if has_edit(model, MULTIPLIED):
        found.append("It is the product of two models.")
    if "bases" in model.info:
        found.append("Its effects are stated against base cells.")
    if "scorecard" in model.info:
        found.append("It is a points card. After its points, the page shows their effects.")
    if model.strata:
        found.append(f"Each value of {shortened(model.strata)} has a baseline of its own.")
    if is_of_the_paper(model):
        found.append("Its scores rank rows, and are not calibrated as probabilities.")
    if len(loss_of(model).labels) == 2:
        try:
            event_index(model, positive, "A report")
        except ValueError:
            other = quoted(loss_of(model).labels[0])
            found.append(f"If {other} is the event, write the report with it as positive.")
    return found


def how_to_read(model: AdditiveModel, event: int) -> str:
    other = "" if event else f" So a higher effect makes {class_name(model, 0)} less likely."
    return reading_hint(loss_of(model)) + other


def why_unmeasured(model: AdditiveModel) -> str:
    if changes_after_training(model):
        return "An edit cleared the figures from training"
    if has_edit(model, MULTIPLIED) or has_edit(model, REFITTED):
        return "A product of models, or a refit, has no figures from training"
    if "sites" in model.diagnostics:
        return "No site had enough events to measure it"
    return "This model has no out-of-bag rows"


def _prediction_text(model: AdditiveModel, event: int) -> str:
    """`event` is the index of the class that the page is about, where there are two."""
    labels, target = loss_of(model).labels, model.info.get("target")
    if len(labels) == 2:
        other = shortened(str(labels[1 - event]))
        return f"the probability of {class_name(model, event)}, as against {other}"
    if labels:
        return f"which of {len(labels):,} classes {target or 'the target'} is"
    loss = model.loss or {}
    if loss.get("name") == "cox":
        column = model.info.get("event", "event")
        return f"how soon the event{f' ({column})' * (column != 'event')} comes"
    shares = [f"{100 * share:.4g}%" for share in np.ravel(cast(float, loss.get("quantile", [])))]
    kind = f"{', '.join(shares)} quantile{'s' * (len(shares) > 1)}" if shares else "expected value"
    return f"the {kind} of {target or 'the target'}{per_exposure(model)}"


def headline_metrics(quality: Quality) -> list[tuple[str, str, str]]:
    """Each one's name, value and interval. Most claims are 0, so only their order tells much."""
    metrics, titles = quality["metrics"], METRIC_NAMES | {"pinball_skill": "fall in pinball loss"}
    names = [name for name in HEADLINE if name in metrics][:3]
    if "lift" in quality:
        names = names[:1] + ["actual_over_expected"] * ("actual_over_expected" in metrics)
    return [
        (titles[name], short_text(metrics[name]), spelled(interval_of(quality, name), short_text))
        for name in names
    ]


def _percent(share: float) -> str:
    """Rounding never makes it 100%."""
    if 0.9995 <= share < 1 - 1e-12:
        return "over 99.9%"
    return f"{share:.1%}" if 0.99 <= share < 0.9995 else f"{share:.0%}"


def quality_sentences(model: AdditiveModel, quality: Quality) -> list[str]:
    metrics, n_classes, found = quality["metrics"], len(loss_of(model).labels), []
    if n_classes == 2 and "auc" in metrics:
        found.append(
            f"Given one row of each class, it ranks them rightly {_percent(metrics['auc'])} of the "
            "time. A guess would do so half the time."
        )
    elif n_classes > 2 and np.any(totals := np.sum(quality["confusion"], axis=1)):
        found.append(
            f"It names the right class for {_percent(metrics.get('accuracy', 0))} of rows. Always "
            f"naming the commonest would be right for {_percent(totals.max() / totals.sum())}."
        )
    elif "concordance" in metrics:
        found.append(
            f"Of two rows, it tells which has the event first {_percent(metrics['concordance'])} "
            "of the time. A guess would do so half the time."
        )
    if "observed_risk" in metrics:
        found.append(
            f"The risk of {event_name(model, quality)} is {metrics['observed_risk']:.1%}, and it "
            f"expects {metrics['expected_risk']:.1%}. The AUC is for that time too."
        )
    if (skill := metrics.get("pinball_skill")) is not None:
        found.append(f"Its pinball loss is {1 - skill:.0%} of a constant's.")
    if below := [name for name in metrics if name.startswith("share_below_")]:
        shares = ", ".join(f"{metrics[name]:.1%}" for name in below)
        found.append(f"The shares of rows at or below its quantiles are {shares}.")
    if (ratio := metrics.get("actual_over_expected")) is not None:
        found.append(f"The actual total is {ratio:.1%} of the total that it expects.")
    if len(deciles := deciles_in(model, quality)) > 1:
        top, bottom = deciles[0], deciles[-1]
        high, low = map(outcome_spelling(model), (top["observed"], bottom["observed"]))
        rows = "exposure" if "lift" in quality else "rows"
        subject = f"rate of {event_name(model, quality)}" if n_classes else "observed mean"
        subject = "risk" if "horizon" in quality else subject
        found.append(
            f"The {subject} is {high} in the {top['share']:.0%} of {rows} that it ranks highest, "
            f"and {low} in the {bottom['share']:.0%} that it ranks lowest."
        )
    return found


def main_drivers(model: AdditiveModel, event: int) -> list[Driver]:
    shares, names = model.importances / (model.importances.sum() or 1), model.term_names
    top = np.argsort(-shares, kind="stable")[:N_DRIVERS]
    return [Driver(names[i], shares[i], *_extremes(model, model.terms[i], event)) for i in top]


def _extremes(model: AdditiveModel, term: Term, event: int) -> tuple[str, str, str]:
    """The bands with the highest and the lowest effect, among those that hold many rows."""
    if len(term.axes) > 1 or len(model.intercept) > 1 or term.counts is None:
        return "", "", ""
    deciles = None
    if term.is_sloped:  # An outer knot may be far beyond nearly all rows.
        term, deciles = fine_bands_of(model, term), stored_distribution(model, term)
    axis, counts, values = term.axes[0], counts_of(term), term.values[:, 0]
    cells = np.arange(axis.missing + 1)
    bands = np.split(cells, cells[1:])
    if isinstance(axis, IntervalAxis):
        lasts = band_ends(counts[: axis.n_values])
        if deciles:  # Their cuts are round, unlike those of the fine bands.
            lasts = np.flatnonzero(np.isin(axis.cuts, deciles["cuts"]))
        bands = [*np.split(cells[: axis.n_values], lasts + 1), *bands[axis.n_values :]]
    bands = [own for own in bands if counts[own].sum() >= LEAST_SHARE * counts.sum()]
    if len(bands) < 2:
        return "", "", ""
    means = np.array([np.average(values[own], weights=counts[own]) for own in bands])
    feature, ends = model.all_features[axis.feature], np.argsort(means)[[-1, 0]]

    def with_equals(band: Integers) -> list[int]:
        """Such as missing values that have joined it, as on the model's own line."""
        lines = (np.flatnonzero(rule.cells) for rule in rules_of(term, model.all_features))
        return list(next((own for own in lines if np.isin(band, own).all()), band).tolist())

    high, low = (shortened(axis.describe(feature, with_equals(bands[i])), 44) for i in ends)
    gap = written(np.ptp(means), 3)
    if gap_name(model) != "Gap" and np.ptp(means) > np.log(LARGEST_RATIO):
        gap = f"over ×{LARGEST_RATIO:,}"
    elif gap_name(model) != "Gap":
        gap = f"×{written(np.exp(np.ptp(means)), 2, padded=True)}"
    return (high, low, gap) if event else (low, high, gap)


def gap_name(model: AdditiveModel) -> str:
    if loss_of(model).labels:
        return "Gap" if is_of_the_paper(model) else "Odds"
    return (loss_of(model).factor_name or "Gap").split()[0]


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


def _possible_holder(model: AdditiveModel, n_rows: int) -> str:
    """Whose training rows are as many, where the model's counts are too coarse to tell more."""
    if n_rows == model.info.get("rows") and (across_sites(model) or has_edit(model, MULTIPLIED)):
        return "all the sites" if across_sites(model) else "the first of its two fits"
    sites = model.diagnostics["sites"]["sites"] if "sites" in model.diagnostics else []
    return next((f"site {quoted(own['name'])}" for own in sites if own["rows"] == n_rows), "")


def may_be_training_rows(model: AdditiveModel, rows: Input) -> bool:
    return bool(_possible_holder(model, len(rows.values))) or is_training_set(model, rows)


def doubts(model: AdditiveModel, quality: Quality | None, rows: Input | None) -> list[str]:
    """What the figures and any new `rows` should make a reader ask."""
    found = []
    if changes := changes_after_training(model):
        found.append(f"It had {counted(len(changes), 'edit')} after training, which Record lists.")
    if quality and len(loss_of(model).labels) == 2:
        totals = np.sum(quality["confusion"], axis=1)
        if (n_rarer := round(quality["rows"] * totals.min() / (totals.sum() or 1))) < LEAST_EVENTS:
            found.append(f"The figures rest on only {n_rarer} rows of the rarer class.")
    if quality and loss_of(model).labels and quality["metrics"].get("auc", 0) >= SEPARABLE_AUC:
        found.append(
            "It tells the classes apart with hardly a mistake, so the rows say little about how "
            "large its effects are. Check that no column gives the outcome away."
        )
    if quality and rows is not None:
        if has_edit(model, f"Recalibrated on {counted(len(rows.values), 'row')}:"):
            found.append(
                "It was recalibrated on as many rows as these. If on these, they flatter it."
            )
        if holder := _possible_holder(model, len(rows.values)):
            found.append(
                f"The rows given are as many as {holder} trained it on. If they are those, they "
                "flatter it."
            )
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
    low, high = intervals.get("observed_over_expected", (1, 1))
    if low > 1 + TOLERATED_TOTAL or high < 1 - TOLERATED_TOTAL:
        found.append(
            f"Its risks at the horizon are too {'low' if low > 1 else 'high'} on these rows. "
            "Consider recalibrating."
        )
    if rows is not None and len(rows.values) >= LEAST_ROWS:
        table = drift_table(model, rows)
        if moved := drifted(table, LARGE_PSI):
            found.append(
                f"These rows differ from the training rows in {listed([*map(quoted, moved)])}."
            )
    return found
