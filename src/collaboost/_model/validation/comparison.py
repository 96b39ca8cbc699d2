"""A model against another, or against the predictions of a current score or tariff."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_between, check_share
from collaboost._features.table import TableLike
from collaboost._features.validation import Input
from collaboost._losses.cox import CoxLoss
from collaboost._losses.quantity import RegressionLoss
from collaboost._messages import listed, quoted, rows_named
from collaboost._metrics.by_loss import measure_metrics
from collaboost._metrics.horizon import AtHorizon, check_horizon
from collaboost._metrics.two_classes import counts_by_score, probability_of, separation
from collaboost._model.core import ModelCore, predictions_of, read_input, scores_of
from collaboost._model.edits.bases import on_bases_of
from collaboost._model.event import event_index, known_event
from collaboost._model.labelled_rows import (
    Labelled,
    Sampling,
    labelled,
    with_given_weights,
)
from collaboost._model.pooling import join_thin, limit_of, thin_bands
from collaboost._model.survival import strata_of
from collaboost._model.text.comparison_text import Comparison, Details
from collaboost._model.text.model_text import class_name, lines_of, wording_of
from collaboost._model.text.quality_text import event_by
from collaboost._model.validation.column_bands import Bands, cut_column, read_column
from collaboost._model.validation.evaluation import Wanted, bootstrap, check_resampling, quality_of
from collaboost._number_text import written

OtherThreshold: TypeAlias = float | Literal["match"] | None
RANK_METRICS = "auc", "gini", "ks"
SWAP_SETS = "both", "this only", "other only", "neither"
N_LIFT_BANDS, LEAST_CHANCE = 10, 1e-15
Line: TypeAlias = tuple[str, str | None, float | None, float | None]
TERMS = {
    "term": pl.String,
    "cells": pl.Int64,
    "importance": pl.Float64,
    "other_cells": pl.Int64,
    "other_importance": pl.Float64,
}
CELLS = {"term": pl.String, "cell": pl.String, "this": pl.Float64, "other": pl.Float64}
LEAST_SHARE = 0.01  # of the rows, in a band that both models are averaged over


class Scored(NamedTuple):
    """A model, and the rows as it reads them."""

    model: ModelCore
    X: TableLike
    offset: ArrayLike | None


def sides_of(
    model: ModelCore, other: ModelCore | str | ArrayLike, X: TableLike, offset: ArrayLike | None
) -> tuple[Scored, Scored | str | ArrayLike]:
    """If only one of two models was trained with an offset, the offset is that one's."""
    if not isinstance(other, ModelCore):
        return Scored(model, X, offset), other
    own, its = (
        Scored(each, X, offset if each.uses_offset or not rival.uses_offset else None)
        for each, rival in [(model, other), (other, model)]
    )
    return own, its


def compare(
    this: Scored,
    other: Scored | str | ArrayLike,
    y: ArrayLike,
    sampling: Sampling,
    wanted: Wanted,
    other_threshold: OtherThreshold = None,
) -> Comparison:
    model, given = this.model, read_input(this.model, this.X)
    check_resampling(model, sampling, wanted)
    if wanted.threshold is None and other_threshold is not None:
        raise ValueError("other_threshold needs a threshold for this model too.")
    rows = labelled(model, given, y, sampling, this.offset)
    rows, event, terms, cells = with_given_weights(model, given, rows, sampling), 1, None, None
    is_two_class = len(model._loss.labels) == 2
    if wanted.threshold is not None or (is_two_class and not isinstance(other, Scored)):
        subject = "A comparison" if wanted.threshold is None else "A cut-off"
        event = event_index(model, wanted.positive, subject)
    elif is_two_class or wanted.positive is not None:
        event = known_event(model, wanted.positive, "A positive class")
    if isinstance(other, Scored):
        _require_same_outcome(model, other.model)
        its_rows = read_input(other.model, other.X)
        values = _predictions_of(other, its_rows, model, event)
        terms = terms_side_by_side(model, other.model)
        based = on_bases_of(model, model, other.model)
        models = based, on_bases_of(other.model, based, other.model)
        cells = cells_side_by_side(models, this.X, (given, its_rows), rows, event)
    elif wanted.horizon is not None:
        raise ValueError("A horizon needs another survival model, since it compares their risks.")
    else:
        values = _given_predictions(this, given, other, event)
    scores, direction = _as_scores(model, given, rows, values[rows.numbers], event)
    if is_two_class and isinstance(other, Scored):  # Going by way of probabilities would move ties.
        sign = 1 if model._loss.labels == other.model._loss.labels else -1
        scores = sign * scores_of(other.model, its_rows, other.offset, None)[rows.numbers]
    others, notes, swap_sets = rows._replace(scores=scores), [], None
    sides = [(model, rows), (model, others)]
    if isinstance(model._loss, CoxLoss):
        if isinstance(other, Scored):  # It has its own baselines, and its own strata.
            its_own = labelled(other.model, its_rows, y, sampling, other.offset, None)
            sides[1] = other.model, its_own._replace(weights=rows.weights)
        if strata := [quoted(each.strata) for each, _ in sides if each.strata]:
            within = " and ".join(dict.fromkeys(strata))
            notes.append(f"For both, concordance is among rows that have the same {within}.")
    if wanted.horizon is not None:
        for (each, own), as_read in zip(sides, (given, its_rows)):
            check_horizon(each._loss, own.target, wanted.horizon)
            strata_of(each, as_read, False)  # It warns of strata that have no baseline.
        notes.append(f"The risks are of {event_by(model, wanted.horizon)}.")
    if is_two_class:
        notes.append(f"An event is {class_name(model, event)}.")
        wanted = wanted._replace(positive=model._loss.labels[event])
    if direction:
        notes.append(
            "The other's values are not probabilities, so only their order is compared. "
            f"Events have the {'higher' if direction > 0 else 'lower'} ones."
        )
    if (threshold := wanted.threshold) is not None:
        check_share("The threshold", threshold, zero=True)
        other_risks = values[rows.numbers] * (direction or 1)
        swap_sets, note = _swap_sets(
            model, rows, event, other_risks, direction, threshold, other_threshold
        )
        notes.append(note)
    details = Details(
        model=model,
        n_rows=round(sampling.counts_of(len(given.values)).sum()),
        notes=notes,
        event=class_name(model, event) if is_two_class else None,
        terms=terms,
        cells=cells,
        swap_sets=swap_sets,
        double_lift=None if direction else _double_lift(model, rows, others, event),
    )
    return Comparison.of(_quality(sides, wanted, bool(direction)), details)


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


def _predictions_of(other: Scored, rows: Input, model: ModelCore, event: int) -> Floats:
    """As a caller would give them."""
    labels, its_labels = model._loss.labels, other.model._loss.labels
    scores = scores_of(other.model, rows, other.offset, False)
    if not labels:
        return _checked(predictions_of(other.model, rows, scores), model, len(scores))
    chances = other.model._loss.probabilities(scores)[:, list(map(its_labels.index, labels))]
    return chances[:, event] if len(labels) == 2 else chances


def _given_predictions(this: Scored, given: Input, other: str | ArrayLike, event: int) -> Floats:
    n_rows = len(given.values)
    if len(this.model._loss.labels) == 2 and np.shape(other) == (n_rows, 2):
        other = np.asarray(other)[:, event]
    if np.ndim(other) == 0 and not isinstance(other, str):
        raise TypeError(
            "other must be a model, such as an estimator's model_, a column's name, or "
            f"predictions; got {type(other).__name__}."
        )
    if np.ndim(other) < 2:
        feature, other = read_column(this.model, this.X, given, other, "other")
        if feature.kind != "numeric":
            raise ValueError(f"The other's predictions must be numbers, and are {feature.kind}.")
    return _checked(other, this.model, n_rows)


def _checked(predictions: ArrayLike, model: ModelCore, n_rows: int) -> Floats:
    values, n_outputs = np.asarray(predictions, np.float64), len(model.intercept)
    if values.shape != (shape := (n_rows, n_outputs) if n_outputs > 1 else (n_rows,)):
        raise ValueError(f"The other's predictions must have shape {shape}, not {values.shape}.")
    if len(wrong := np.flatnonzero(~np.isfinite(values.reshape(n_rows, -1)).all(axis=1))):
        raise ValueError(f"The other has no finite prediction for {rows_named(wrong.tolist())}.")
    return values


def _as_scores(
    model: ModelCore, given: Input, rows: Labelled, values: Floats, event: int
) -> tuple[Floats, int]:
    """On this model's scale. For points, which have only an order, 1 if they rise with the risk or
    else -1. For other predictions, 0."""
    values, loss = values.reshape(len(values), -1), model._loss
    are_chances = values.min() >= 0 and values.max() <= 1
    if len(loss.labels) == 2 and not are_chances:
        counts = counts_by_score(values[:, 0], 1.0 * (rows.target == event), rows.weights)
        direction = -1 if separation(counts).get("gini", 0) < 0 else 1
        spread = (values - values.mean()) / (values.std() or 1)
        return spread * direction * (2 * event - 1), direction
    if loss.labels:
        if not are_chances:
            raise ValueError("The other's predictions must be each class's probability.")
        chances = values.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        odds = (chances / (1 - chances)) ** (2 * event - 1)
        return np.log(odds if len(loss.labels) == 2 else chances), 0
    if model.exposure is not None:
        values = values / model._exposures(given)[rows.numbers, None]
    if model.link == "identity" or not isinstance(loss, RegressionLoss):
        return values, 0
    if len(wrong := rows.numbers[(values <= 0).any(axis=1)]):
        raise ValueError(
            "This model's figures need predictions above 0, which the other lacks in "
            f"{rows_named(wrong.tolist())}."
        )
    return np.log(values), 0


def _metrics_of(
    model: ModelCore, rows: Labelled, wanted: Wanted, strata: Integers | None
) -> Callable[[Floats], dict[str, float]]:
    """A hazard ratio ranks rows only within a stratum, so both models get the `strata` of either.
    Risks by a horizon come from each model's own baselines."""
    if strata is None:
        return quality_of(model, rows, wanted)[1]
    loss, within = model._loss, np.column_stack([rows.target[:, :3], strata])
    cut = None
    if wanted.horizon is not None:
        cut = AtHorizon(loss, rows.scores, rows.target, wanted.horizon)

    def metrics_of(weights: Floats) -> dict[str, float]:
        drawn = np.flatnonzero(weights)
        found = measure_metrics(loss, rows.scores[drawn], within[drawn], weights[drawn])
        return found if cut is None else found | cut.metrics(weights, None)

    return metrics_of


def _quality(
    sides: list[tuple[ModelCore, Labelled]], wanted: Wanted, is_by_rank: bool
) -> pl.DataFrame:
    """Both are measured on each resample, so what they share cancels."""
    rows, keys = sides[0][1], [own.target[:, 3] for model, own in sides if model.strata]
    strata = np.unique(keys, return_inverse=True, axis=1)[1].ravel() if keys else None
    of_this, of_other = (_metrics_of(model, own, wanted, strata) for model, own in sides)

    def differences(weights: Floats) -> dict[str, float]:
        own, its = of_this(weights), of_other(weights)
        return {name: value - its[name] for name, value in own.items() if name in its}

    own, its = of_this(rows.weights), of_other(rows.weights)
    ends = bootstrap(differences, rows, wanted.n_bootstraps)
    lines = [
        (name, own[name], its[name], own[name] - its[name], *ends.get(name, (None, None)))
        for name in own
        if name in its and (name in RANK_METRICS or not is_by_rank)
        if name not in ("sensitivity", "specificity")  # The swap sets say more.
    ]
    numbers = dict.fromkeys(["this", "other", "difference", "low", "high"], pl.Float64)
    return pl.DataFrame(lines, {"metric": pl.String, **numbers}, orient="row")


def _swap_sets(
    model: ModelCore,
    rows: Labelled,
    event: int,
    other_risks: Floats,
    direction: int,
    threshold: float,
    other_threshold: OtherThreshold,
) -> tuple[pl.DataFrame, str]:
    """With a sentence on the cut-offs."""
    is_refused, weights = (
        probability_of(rows.scores[:, 0] * (2 * event - 1)) > threshold,
        rows.weights,
    )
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
    if (is_thin := thin_bands(model, sets.of_row, len(sizes), rows)).any():
        # The total would give away their events, unless enough others are blank too.
        for other in np.argsort(sizes):
            if thin_bands(model, 1 * is_thin[sets.of_row], 2, rows)[1]:
                is_thin[other] = sizes[other] > 0
        events[is_thin] = np.nan
    table = {
        "accepted_by": sets.names,
        "rows": sizes,
        "share": sizes / sizes.sum(),
        "events": events,
        "event_rate": events / np.where(sizes > 0, sizes, np.nan),
    }
    note = (
        f"This model refuses a row above a risk of {written(threshold)}, and the other "
        f"{'below' if direction < 0 else 'above'} {written(cut * (direction or 1), 6)}."
    )
    return pl.DataFrame(table, nan_to_null=True), note


def _double_lift(
    model: ModelCore, rows: Labelled, others: Labelled, event: int
) -> pl.DataFrame | None:
    """Each is scaled to the actual total, so that a tariff's loadings play no part."""
    loss, weights, actual = model._loss, rows.weights, np.asarray(rows.target, np.float64)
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
    owners = join_thin(of_row, size, rows, limit_of(model, rows), n_ordered=size)
    kept, of_row = np.unique(owners[of_row], return_inverse=True)
    bands = Bands([str(number + 1) for number in range(len(kept))], of_row)
    exposure = bands.sum(weights)
    actual, own, its = (bands.sum(weights * each) / exposure for each in (actual, own, its))
    table = {"band": bands.names, "ratio": own / its, "rows": bands.sum(rows.counts).astype(int)}
    return pl.DataFrame(table | {"exposure": exposure, "actual": actual, "this": own, "other": its})


def _sizes(model: ModelCore) -> dict[str, tuple[int, float]]:
    """By term, the most important first."""
    sizes = zip((term.n_cells for term in model.terms), model.importances.tolist())
    return dict(sorted(zip(model.term_names, sizes), key=lambda each: -each[1][1]))


def terms_side_by_side(model: ModelCore, other: ModelCore) -> pl.DataFrame:
    own, its, absent = _sizes(model), _sizes(other), (None, None)
    lines = [(name, *own.get(name, absent), *its.get(name, absent)) for name in own | its]
    return pl.DataFrame(lines, TERMS, orient="row")


def cells_side_by_side(
    models: tuple[ModelCore, ModelCore],
    X: TableLike,
    given: tuple[Input, Input],
    rows: Labelled,
    event: int,
) -> pl.DataFrame | None:
    """None unless both are on one scale, and have at most two classes.

    Where they cut a column differently, each band of it has their mean effects on its rows.
    """
    model, other = models
    if model.link != other.link or len(model._loss.labels) > 2:
        return None
    toward = 2 * event - 1
    signs = toward, toward if model._loss.labels == other._loss.labels else -toward
    terms = [dict(zip(each.term_names, each.terms)) for each in models]

    def printed(side: int, name: str, output: int) -> dict[str, float]:
        lines = lines_of(terms[side][name], models[side]) if name in terms[side] else []
        return {line.cell: signs[side] * line.values[output] + 0.0 for line in lines}

    def effects(side: int, name: str) -> Floats:
        values = terms[side][name].evaluate(models[side].all_features, given[side].values)
        return np.asarray(signs[side] * values[rows.numbers])

    def lines_of_term(name: str, output: int) -> Iterator[Line]:
        own, its = printed(0, name, output), printed(1, name, output)
        if own and its and own.keys() != its.keys() and name in (f.name for f in model.features):
            column = read_column(model, X, given[0], name)
            bands = cut_column(model, given[0], column, rows, LEAST_SHARE)
            sums = (bands.sum(rows.weights * effects(side, name)[:, output]) for side in (0, 1))
            own, its = (dict(zip(bands.names, each / bands.sum(rows.weights))) for each in sums)
        return ((name, cell, own.get(cell), its.get(cell)) for cell in own | its)

    def table(output: int) -> pl.DataFrame:
        lines = [x for name in _sizes(model) | _sizes(other) for x in lines_of_term(name, output)]
        if model._loss.has_intercept:
            own, its = (sign * each.intercept[output] for sign, each in zip(signs, models))
            lines.insert(0, (wording_of(model).intercept_name, None, own, its))
        return pl.DataFrame(lines, CELLS, orient="row")

    if len(model.intercept) == 1:
        return table(0)
    labels = model._loss.output_labels
    return pl.concat(table(k).with_columns(output=pl.lit(name)) for k, name in enumerate(labels))
