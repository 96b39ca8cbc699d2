"""A model against another, or against the predictions of a current score or tariff."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._checks import check_between, check_share
from collaboost._features.table import TableLike
from collaboost._features.validation import Input
from collaboost._losses.cox import CoxLoss
from collaboost._losses.quantity import RegressionLoss
from collaboost._messages import listed, quoted, rows_named
from collaboost._metrics.two_classes import counts_by_score, probability_of, separation
from collaboost._model.core import ModelCore, predictions_of, read_input, scores_of
from collaboost._model.event import event_index, known_event
from collaboost._model.labelled_rows import Labelled, labelled
from collaboost._model.pooling import join_thin, limit_of, thin_bands
from collaboost._model.text.comparison_text import Comparison, Details
from collaboost._model.text.model_text import class_name
from collaboost._model.text.quality_text import event_by
from collaboost._model.validation.column_bands import Bands, event_rates, read_column
from collaboost._model.validation.evaluation import (
    Wanted,
    bootstrap,
    check_wanted,
    metrics_by_weights,
)
from collaboost._model.validation.side_by_side import cells_side_by_side, terms_side_by_side
from collaboost._number_text import written

OtherThreshold: TypeAlias = float | Literal["match"] | None
RANK_METRICS = "auc", "gini", "ks"
SWAP_SETS = "both", "this only", "other only", "neither"
N_LIFT_BANDS, LEAST_CHANCE = 10, 1e-15


class Rival(NamedTuple):
    """The other model, with the same rows as it takes them."""

    model: ModelCore
    X: TableLike
    offset: ArrayLike | None


def own_offset(model: ModelCore, other: ModelCore, offset: ArrayLike | None) -> ArrayLike | None:
    """If only one of two models was trained with an offset, the offset is that one's."""
    return offset if model.uses_offset or not other.uses_offset else None


class _Other(NamedTuple):
    """A rival, or predictions that were given."""

    rows: Labelled  # with its scores
    predictions: Floats  # as a caller would give them
    direction: int = 0  # For points, which have only an order: 1 if they rise with the risk, or -1.


def compare(
    rows: Labelled,
    rival: Rival | str | ArrayLike,
    wanted: Wanted,
    other_threshold: OtherThreshold = None,
) -> Comparison:
    if wanted.threshold is None and other_threshold is not None:
        raise ValueError("other_threshold needs a threshold for this model too.")
    check_wanted(rows, wanted)
    model, rows, labels = rows.model, rows.in_given_units(), rows.model._loss.labels
    event = _event(model, wanted, is_against_model=isinstance(rival, Rival))
    terms = cells = swap_sets = None
    if isinstance(rival, Rival):
        _require_same_outcome(model, rival.model)
        its_input = read_input(rival.model, rival.X)
        other = _from_model(rows, rival, its_input, wanted, event)
        terms = terms_side_by_side(model, rival.model)
        cells = cells_side_by_side(rows, rival.model, its_input, event)
    elif wanted.horizon is not None:
        raise ValueError("A horizon needs another survival model, since it compares their risks.")
    else:
        other = _from_predictions(rows, _given_predictions(rows, rival, event), event)
    notes = list(_notes(model, other, event, wanted.horizon))
    if wanted.threshold is not None:
        swap_sets, note = _swap_sets(rows, other, event, wanted.threshold, other_threshold)
        notes.append(note)
    if len(labels) == 2:
        wanted = wanted._replace(positive=labels[event])
    details = Details(
        model=model,
        n_rows=rows.n_given,
        notes=notes,
        event=class_name(model, event) if len(labels) == 2 else None,
        terms=terms,
        cells=cells,
        swap_sets=swap_sets,
        double_lift=None if other.direction else _double_lift(rows, other.rows, event),
    )
    return Comparison.of(_quality(rows, other, wanted), details)


def _event(model: ModelCore, wanted: Wanted, *, is_against_model: bool) -> int:
    """It must be beyond doubt where a cut-off, or the other's probabilities, depend on it."""
    is_two_class = len(model._loss.labels) == 2
    if wanted.threshold is not None:
        return event_index(model, wanted.positive, "A cut-off")
    if is_two_class and not is_against_model:
        return event_index(model, wanted.positive, "A comparison")
    if is_two_class or wanted.positive is not None:
        return known_event(model, wanted.positive, "A positive class")
    return 1


def _notes(model: ModelCore, other: _Other, event: int, horizon: float | None) -> Iterator[str]:
    if strata := [quoted(each.strata) for each in (model, other.rows.model) if each.strata]:
        within = " and ".join(dict.fromkeys(strata))
        yield f"For both, concordance is among rows that have the same {within}."
    if horizon is not None:
        yield f"The risks are of {event_by(model, horizon)}."
    if len(model._loss.labels) == 2:
        yield f"An event is {class_name(model, event)}."
    if other.direction:
        yield (
            "The other's values are not probabilities, so only their order is compared. "
            f"Events have the {'higher' if other.direction > 0 else 'lower'} ones."
        )


def _require_same_outcome(model: ModelCore, other: ModelCore) -> None:
    own, its = _outcome_of(model), _outcome_of(other)
    if set(model._loss.labels) != set(other._loss.labels) or (
        not model._loss.labels and own != its
    ):
        raise ValueError(f"This model predicts {own}, and the other {its}.")


def _outcome_of(model: ModelCore) -> str:
    if labels := model._loss.labels:
        return f"the classes {listed(sorted(map(quoted, labels)))}"
    if len(model.intercept) > 1:
        return listed(list(map(str, model._loss.output_labels)), 100)
    return "a quantity" if isinstance(model._loss, RegressionLoss) else "a time to an event"


def _from_model(
    rows: Labelled, rival: Rival, its_input: Input, wanted: Wanted, event: int
) -> _Other:
    labels, its_loss = rows.model._loss.labels, rival.model._loss
    if isinstance(its_loss, CoxLoss):  # It has its own baselines, and its own strata.
        its_own = labelled(rival.model, rival.X, rows.y, rows.sampling, rival.offset)
        check_wanted(its_own, Wanted(horizon=wanted.horizon))
        return _Other(replace(its_own, weights=rows.weights), its_own.scores[:, 0])
    scores = scores_of(rival.model, its_input, rival.offset, False)
    if not labels:
        predicted = predictions_of(rival.model, its_input, scores)
        return _from_predictions(rows, _checked(predicted, rows.model, len(scores)), event)
    chances = its_loss.probabilities(scores)[:, list(map(its_loss.labels.index, labels))]
    if len(labels) > 2:
        return _from_predictions(rows, chances, event)
    sign = 1 if labels == its_loss.labels else -1  # Going by way of probabilities would move ties.
    return _Other(replace(rows, scores=sign * scores[rows.numbers]), chances[rows.numbers, event])


def _given_predictions(rows: Labelled, other: str | ArrayLike, event: int) -> Floats:
    n_rows = len(rows.given.values)
    if len(rows.model._loss.labels) == 2 and np.shape(other) == (n_rows, 2):
        other = np.asarray(other)[:, event]
    if np.ndim(other) == 0 and not isinstance(other, str):
        raise TypeError(
            "other must be a model, such as an estimator's model_, a column's name, or "
            f"predictions; got {type(other).__name__}."
        )
    if np.ndim(other) < 2:
        feature, other = read_column(rows, other, "other")
        if feature.kind != "numeric":
            raise ValueError(f"The other's predictions must be numbers, and are {feature.kind}.")
    return _checked(other, rows.model, n_rows)


def _checked(predictions: ArrayLike, model: ModelCore, n_rows: int) -> Floats:
    values, n_outputs = np.asarray(predictions, np.float64), len(model.intercept)
    if values.shape != (shape := (n_rows, n_outputs) if n_outputs > 1 else (n_rows,)):
        raise ValueError(f"The other's predictions must have shape {shape}, not {values.shape}.")
    if len(wrong := np.flatnonzero(~np.isfinite(values.reshape(n_rows, -1)).all(axis=1))):
        raise ValueError(f"The other has no finite prediction for {rows_named(wrong.tolist())}.")
    return values


def _from_predictions(rows: Labelled, predictions: Floats, event: int) -> _Other:
    """`predictions` are for all the rows that were given."""
    own = predictions[rows.numbers]
    values = own.reshape(len(own), -1)
    if len(rows.model._loss.labels) != 2 or _are_chances(values):
        return _Other(replace(rows, scores=_as_scores(rows, values, event)), own)
    counts = counts_by_score(own, 1.0 * (rows.target == event), rows.weights)
    direction = -1 if separation(counts).get("gini", 0) < 0 else 1
    spread = (values - values.mean()) / (values.std() or 1)
    return _Other(replace(rows, scores=spread * direction * (2 * event - 1)), own, direction)


def _are_chances(values: Floats) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def _as_scores(rows: Labelled, values: Floats, event: int) -> Floats:
    """On this model's scale, from rows × outputs predictions."""
    model, loss = rows.model, rows.model._loss
    if loss.labels:
        if not _are_chances(values):
            raise ValueError("The other's predictions must be each class's probability.")
        chances = values.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        odds = (chances / (1 - chances)) ** (2 * event - 1)
        return np.asarray(np.log(odds if len(loss.labels) == 2 else chances))
    if model.exposure is not None:
        values = values / rows.exposures[:, None]
    if model.link == "identity" or not isinstance(loss, RegressionLoss):
        return values
    if len(wrong := rows.numbers[(values <= 0).any(axis=1)]):
        raise ValueError(
            "This model's figures need predictions above 0, which the other lacks in "
            f"{rows_named(wrong.tolist())}."
        )
    return np.log(values)


def _quality(rows: Labelled, other: _Other, wanted: Wanted) -> pl.DataFrame:
    """Both are measured on each resample, so what they share cancels."""
    # A hazard ratio ranks rows only within a stratum, so both models get the strata of either.
    keys = [own.target[:, 3] for own in (rows, other.rows) if own.model.strata]
    strata = np.unique(keys, return_inverse=True, axis=1)[1].ravel() if keys else None
    of_this, of_other = (metrics_by_weights(own, wanted, strata) for own in (rows, other.rows))

    def differences(weights: Floats) -> dict[str, float]:
        own, its = of_this(weights), of_other(weights)
        return {name: value - its[name] for name, value in own.items() if name in its}

    own, its = of_this(rows.weights), of_other(rows.weights)
    ends = bootstrap(differences, rows, wanted.n_bootstraps)
    lines = [
        (name, own[name], its[name], own[name] - its[name], *ends.get(name, (None, None)))
        for name in own
        if name in its and (name in RANK_METRICS or not other.direction)
        if name not in ("sensitivity", "specificity")  # The swap sets say more.
    ]
    numbers = dict.fromkeys(["this", "other", "difference", "low", "high"], pl.Float64)
    return pl.DataFrame(lines, {"metric": pl.String, **numbers}, orient="row")


def _swap_sets(
    rows: Labelled, other: _Other, event: int, threshold: float, other_threshold: OtherThreshold
) -> tuple[pl.DataFrame, str]:
    """With a sentence on the cut-offs."""
    is_refused = probability_of(rows.scores[:, 0] * (2 * event - 1)) > threshold
    weights, direction = rows.weights, other.direction
    other_risks = other.predictions * (direction or 1)
    if other_threshold == "match" or (other_threshold is None and direction):
        distinct, ranks = np.unique(other_risks, return_inverse=True)
        accepted = np.append(0, np.bincount(ranks, weights).cumsum())
        cut = np.append(-np.inf, distinct)[np.abs(accepted - weights @ ~is_refused).argmin()]
    elif other_threshold is None:
        cut = threshold
    elif direction:
        check_between("other_threshold, unless 'match',", other_threshold, -np.inf, np.inf)
        cut = other_threshold * direction
    else:
        check_share("other_threshold, unless 'match',", other_threshold, zero=True)
        cut = other_threshold
    sets = Bands(list(SWAP_SETS), 2 * is_refused + (other_risks > cut))
    weights = weights * rows.counts.sum() / weights.sum()
    sizes, events = sets.sum(weights), sets.sum(weights * (rows.target == event))
    if (is_thin := thin_bands(rows, sets.of_row, len(sizes))).any():
        # The total would give away their events, unless enough others are blank too.
        for smallest in np.argsort(sizes):
            if thin_bands(rows, 1 * is_thin[sets.of_row], 2)[1]:
                is_thin[smallest] = sizes[smallest] > 0
        events[is_thin] = np.nan
    table = {"accepted_by": sets.names, **event_rates(sizes, events)}
    note = (
        f"This model refuses a row above a risk of {written(threshold)}, and the other "
        f"{'below' if direction < 0 else 'above'} {written(cut * (direction or 1), 6)}."
    )
    return pl.DataFrame(table, nan_to_null=True), note


def _double_lift(rows: Labelled, others: Labelled, event: int) -> pl.DataFrame | None:
    """Each is scaled to the actual total, so that a tariff's loadings play no part."""
    loss, weights, actual = rows.model._loss, rows.weights, np.asarray(rows.target, np.float64)
    if len(loss.labels) == 2:
        actual = 1.0 * (actual == event)
        own, its = (loss.probabilities(each.scores)[:, event] for each in (rows, others))
    elif isinstance(loss, RegressionLoss) and loss.predicts_totals:
        own, its = loss.predict(rows.scores), loss.predict(others.scores)
    else:
        return None
    if min(weights @ actual, own.min(), its.min()) <= 0:
        return None
    own, its = (each * (weights @ actual) / (weights @ each) for each in (own, its))
    ratios, shares = (own / its).round(9), np.arange(1, N_LIFT_BANDS) / N_LIFT_BANDS
    cuts = np.quantile(ratios, shares, weights=weights, method="inverted_cdf")
    # A ratio that fills a band alone would hide the lower ones, as after an edit to one factor.
    cuts = np.union1d(cuts, np.nextafter(cuts[1:][np.diff(cuts) == 0], 0))
    of_row, size = np.searchsorted(cuts, ratios), len(cuts) + 1
    owners = join_thin(of_row, size, rows, limit_of(rows), n_ordered=size)
    kept, of_row = np.unique(owners[of_row], return_inverse=True)
    bands = Bands([str(number + 1) for number in range(len(kept))], of_row)
    exposure = bands.sum(weights)
    actual, own, its = (bands.sum(weights * each) / exposure for each in (actual, own, its))
    table = {"band": bands.names, "ratio": own / its, "rows": bands.sum(rows.counts).astype(int)}
    return pl.DataFrame(table | {"exposure": exposure, "actual": actual, "this": own, "other": its})
