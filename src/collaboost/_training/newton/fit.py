"""The default learner's fit: stages, calibration, and folding or simplifying."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._losses.base import Calibration, HeldOutScores, Loss
from collaboost._losses.metrics import with_lift
from collaboost._model.diagnostics import Diagnostics, LearningCurve, SizeCurve
from collaboost._model.model import AdditiveModel
from collaboost._model.term_views import views_of
from collaboost._model.terms import Term
from collaboost._progress import ProgressCallback
from collaboost._training.dataset import Dataset
from collaboost._training.folding import features_of
from collaboost._training.newton.boosters import (
    BlockBooster,
    BoosterSetup,
    at_most,
    by_class,
)
from collaboost._training.newton.doubts import (
    warn_of_constant,
    warn_of_unscored_classes,
)
from collaboost._training.newton.folding import fold_tables, member_tables
from collaboost._training.newton.stages import (
    Outcome,
    train_stages,
)
from collaboost._training.newton.start import (
    MOST_MEASURED_ROWS,
    NewtonOptions,
    Training,
    start_training,
)
from collaboost._training.newton.validation_set import unpack
from collaboost._training.simplify.simplify import (
    SizeOptions,
    SmallModel,
    Trained,
    needs_simplifying,
    simplify,
)
from collaboost._warnings import warn

# Another link must lower the held-out loss by this share, or the usual one stays.
LINK_GAIN = 0.003


@dataclass(frozen=True, kw_only=True)
class NewtonFit:
    model: AdditiveModel
    n_rounds: int
    out_of_bag_scores: Floats | None  # by the caller's row, if the table is in memory


class Folded(NamedTuple):
    terms: list[Term]
    intercept: Floats
    numbers: Integers  # the caller's, of the rows that have an out-of-bag score
    held_out: HeldOutScores
    diagnostics: Diagnostics


def fit_newton(dataset: Dataset, options: NewtonOptions, report: ProgressCallback) -> NewtonFit:
    training, outcome = _train_best_link(dataset, options, report)
    info, loss = training.info, training.info.loss
    if not all(stage.finished for stage in outcome.stages):
        warn(f"The loss was still falling at max_rounds={options.max_rounds}.")
    if options.validation is None:
        warn_of_unscored_classes(training.boosters, loss)
    folded = _shifted(_fold(training, outcome, options.size), training)
    if not folded.terms:
        warn_of_constant(training.params)

    def training_rows() -> HeldOutScores:
        model = folded.terms, info.features, folded.intercept
        most = training.most_scored
        return _joined(training.boosters.query(BlockBooster.training_scores, most, *model))[1]

    loss = loss.with_baseline(training_rows)
    features = features_of(folded.terms, info.features, training.counts)
    model = AdditiveModel(
        features=features,
        terms=views_of(folded.terms, features),
        intercept=folded.intercept,
        match_by_name=info.by_name,
        uses_offset=info.uses_offset,
        exposure=info.exposure,
        info={"rows": info.n_rows, "thresholds": "binned"},
        diagnostics=folded.diagnostics | _out_of_bag_quality(training, loss, folded.held_out),
        **loss.model_fields(),
    )
    if training.are_counts:
        model.info["weights"] = "counts"
    if options.validation is not None:
        X, y, weights, offset = unpack(options.validation)
        model.diagnostics["validation"] = model.evaluate(X, y, sample_weight=weights, offset=offset)
    by_row = None
    if dataset.is_in_memory:
        by_row = np.full((info.n_given, loss.n_outputs), np.nan)
        merged, kept = training.findings[0].copies
        by_row[folded.numbers] = folded.held_out.scores
        by_row[merged] = by_row[kept]
    return NewtonFit(model=model, n_rounds=outcome.n_rounds, out_of_bag_scores=by_row)


def _train_best_link(
    dataset: Dataset, options: NewtonOptions, report: ProgressCallback
) -> tuple[Training, Outcome]:
    trained = [
        (training, train_stages(training.boosters, training.params, report))
        for training in start_training(dataset, options)
    ]
    usual, *others = (outcome.stages[-1].loss for _, outcome in trained)
    return trained[-1] if others and others[0] < usual * (1 - LINK_GAIN) else trained[0]


def _shifted(folded: Folded, training: Training) -> Folded:
    def total_ratio() -> float:
        totals = training.boosters.query(
            BlockBooster.totals, folded.terms, training.info.features, folded.intercept
        )
        observed, predicted = np.sum(totals, axis=0)
        return float(observed / predicted)

    loss = training.info.loss
    shift = (
        loss.last_shift(folded.held_out, total_ratio) if loss.has_intercept else -folded.intercept
    )
    held_out = folded.held_out._replace(start=folded.held_out.start + shift)
    return folded._replace(intercept=folded.intercept + shift, held_out=held_out)


def _fold(training: Training, outcome: Outcome, size: SizeOptions) -> Folded:
    """Calibrate the members, and average or simplify them."""
    boosters, setup, scaling = training.boosters, training.setup, training.setup.scaling
    features, most = training.info.features, training.most_scored
    numbers, held_out = _joined(boosters.query(BlockBooster.held_out_scores, most))
    calibration = _calibrate(_measured(held_out), setup)
    pair_counts = np.sum(boosters.query(BlockBooster.pair_counts) if outcome.pairs else [], axis=0)
    tables = member_tables(
        outcome, training.counts, training.params.signs, pair_counts, calibration.slope
    )
    intercepts = outcome.intercepts + calibration.shift[:, None] / scaling.scale
    diagnostics: Diagnostics = {"curves": _learning_curves(outcome, setup)}
    if not needs_simplifying(tables, size):
        scaled = (table._replace(values=table.values * scaling.scale) for table in tables)
        terms, averages = fold_tables(features, scaled)
        intercept = scaling.intercept + scaling.scale * intercepts.mean(axis=1) + averages
        return Folded(terms, intercept, numbers, calibration.apply(held_out), diagnostics)

    trained = Trained(tables=tables, intercepts=intercepts, outcome=outcome, params=training.params)
    small = simplify(boosters, trained, features, setup, size)
    if len(numbers):
        diagnostics["sizes"] = _size_curve(small, setup)
    found = boosters.query(BlockBooster.held_out_scores_of, most, small.tables, small.intercepts)
    intercept = scaling.intercept + scaling.scale * small.intercept
    return Folded(small.terms, intercept, *_joined(found), diagnostics)


def _out_of_bag_quality(training: Training, loss: Loss, held_out: HeldOutScores) -> Diagnostics:
    some = _measured(held_out)
    if len(some.target) == 0:
        return {}
    for doubt in loss.doubts_after(some.scores, some.target, some.weights):
        warn(doubt)
    quality = loss.measure(some.scores, some.target, some.weights)
    if training.info.exposure is not None:
        quality = with_lift(quality, loss.predict(some.scores), some.target, some.weights)
    if training.are_counts:
        quality["rows"] = round(some.weights.sum())
    return {"out_of_bag": quality}


def _joined(parts: list[tuple[Integers, HeldOutScores]]) -> tuple[Integers, HeldOutScores]:
    numbers, scores = zip(*parts)
    return np.concatenate(numbers), HeldOutScores(*map(np.concatenate, zip(*scores)))


def _measured(scored: HeldOutScores) -> HeldOutScores:
    return scored.take(at_most(np.arange(len(scored.target)), MOST_MEASURED_ROWS))


def _size_curve(small: SmallModel, setup: BoosterSetup) -> SizeCurve:
    return {
        "loss": f"{setup.loss.title}, out of bag",
        "cells": list(small.losses_by_size),
        "losses": [value * setup.scaling.loss_unit for value in small.losses_by_size.values()],
        "chosen": sum(term.n_cells for term in small.terms),
    }


def _calibrate(held_out: HeldOutScores, setup: BoosterSetup) -> Calibration:
    # An exchange spoils the out-of-bag scores, and what is set aside is kept for stopping.
    if setup.peer_review or len(held_out.target) == 0:
        return Calibration(1.0, np.zeros(setup.loss.n_outputs))
    if setup.class_weights is not None:
        factors = setup.class_weights[setup.loss.strata(held_out.target)]
        held_out = held_out._replace(weights=by_class(held_out.weights, factors))
    return setup.loss.calibrate(held_out)


def _learning_curves(outcome: Outcome, setup: BoosterSetup) -> list[LearningCurve]:
    rows = "out of bag" if setup.validation is None else "validation"
    return [
        {
            "name": name,
            "loss": f"{setup.loss.title}, {rows}",
            "axis": "round",
            "steps": [first + done for done in stage.rounds],
            "losses": [value * setup.scaling.loss_unit for value in stage.losses],
            "kept": first + stage.kept,
            "exchange_steps": [first + step for step in stage.exchanges],
            "exchange_counts": list(stage.exchanges.values()),
        }
        for name, stage, first in zip(("curves", "pairs"), outcome.stages, (0, outcome.curves.kept))
        if np.isfinite(stage.loss)
    ]
