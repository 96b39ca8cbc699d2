"""The report's first screen, in words that need no statistics."""

from typing import NamedTuple, cast

import numpy as np

from collaboost._arrays import Integers
from collaboost._losses.base import Label
from collaboost._messages import quoted, shortened
from collaboost._metrics.quality import METRIC_NAMES, Quality
from collaboost._model.axes import IntervalAxis
from collaboost._model.core import distribution_of, fine_bands_of, loss_of
from collaboost._model.distributions import band_ends
from collaboost._model.event import event_index
from collaboost._model.model import AdditiveModel
from collaboost._model.rules import rules_of
from collaboost._model.terms import Term
from collaboost._model.text.history import (
    MULTIPLIED,
    REFITTED,
    changes_after_training,
    has_edit,
    is_of_the_paper,
    training_phrase,
)
from collaboost._model.text.model_text import class_name, per_exposure, ranked_terms, size_phrase
from collaboost._model.text.quality_text import (
    deciles_in,
    event_name,
    interval_of,
    outcome_spelling,
)
from collaboost._model.text.ratio_text import LARGEST_RATIO
from collaboost._model.text.score_text import reading_hint
from collaboost._model.text.tables import short_text, spelled
from collaboost._number_text import written

N_DRIVERS, LEAST_SHARE = 5, 0.01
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
    top = ranked_terms(model)[:N_DRIVERS]
    return [Driver(names[i], shares[i], *_extremes(model, model.terms[i], event)) for i in top]


def _extremes(model: AdditiveModel, term: Term, event: int) -> tuple[str, str, str]:
    """The bands with the highest and the lowest effect, among those that hold many rows."""
    if len(term.axes) > 1 or len(model.intercept) > 1 or term.counts is None:
        return "", "", ""
    deciles = None
    if term.is_sloped:  # An outer knot may be far beyond nearly all rows.
        term, deciles = fine_bands_of(model, term), distribution_of(model, term.features[0])
    axis, counts, values = term.axes[0], term.counts_or_ones, term.values[:, 0]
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
    gap = _gap_text(model, float(np.ptp(means)))
    return (high, low, gap) if event else (low, high, gap)


def _gap_text(model: AdditiveModel, gap: float) -> str:
    if gap_name(model) == "Gap":
        return written(gap, 3)
    if gap > np.log(LARGEST_RATIO):
        return f"over ×{LARGEST_RATIO:,}"
    return f"×{written(np.exp(gap), 2, padded=True)}"


def gap_name(model: AdditiveModel) -> str:
    if loss_of(model).labels:
        return "Gap" if is_of_the_paper(model) else "Odds"
    return (loss_of(model).factor_name or "Gap").split()[0]
