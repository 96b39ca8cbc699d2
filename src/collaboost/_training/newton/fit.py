"""The default learner's fit: stages, calibration, and folding or simplifying."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_subsets
from collaboost._compute.executor import Executor
from collaboost._engine.newton.bags import given_bags
from collaboost._losses.base import Calibration, HeldOutScores, Loss
from collaboost._messages import listed, quoted
from collaboost._model.diagnostics import Diagnostics, LearningCurve, SizeCurve
from collaboost._model.model import AdditiveModel
from collaboost._model.term_views import views_of
from collaboost._progress import ProgressCallback
from collaboost._training.dataset import Dataset
from collaboost._training.folding import features_of
from collaboost._training.newton.boosters import (
    ROW_BYTES,
    SCORE_BYTES,
    BlockBooster,
    BoosterSetup,
    at_most,
    first_block_scaling,
)
from collaboost._training.newton.constraints import (
    ClassWeight,
    Interactions,
    Monotone,
    monotone_signs,
    wanted_pairs,
    weights_by_class,
)
from collaboost._training.newton.folding import fold_tables, member_tables
from collaboost._training.newton.stages import BoostingParams, Outcome, most_pairs, train_stages
from collaboost._training.newton.validation_set import Validation, read_validation, unpack
from collaboost._training.simplify.simplify import (
    SizeOptions,
    SmallModel,
    Trained,
    check_limits,
    needs_simplifying,
    simplify,
)
from collaboost._warnings import warn

MOST_MEASURED_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class NewtonOptions:
    """As the estimators document them."""

    interactions: Interactions
    monotone: Monotone | None
    class_weight: ClassWeight | None = None
    peer_review: bool = False
    learning_rate: float | None
    max_rounds: int
    size: SizeOptions
    seed: int
    validation: Validation | None
    subsets: Sequence[ArrayLike] | None


@dataclass(frozen=True, kw_only=True)
class NewtonFit:
    model: AdditiveModel
    n_rounds: int
    out_of_bag_scores: Floats | None  # by the caller's row, if the table is in memory


def fit_newton(dataset: Dataset, options: NewtonOptions, report: ProgressCallback) -> NewtonFit:
    info, loss = dataset.info, dataset.info.loss
    setup, params, boosters = _start(dataset, options)
    outcome = train_stages(boosters, params, report)
    if not all(stage.finished for stage in outcome.stages):
        warn(f"The loss was still falling at max_rounds={options.max_rounds}.")
    if options.validation is None:
        _warn_of_unscored_classes(boosters, loss)

    most = None if dataset.is_in_memory else -(-MOST_MEASURED_ROWS // len(boosters))
    numbers, scored = _joined(boosters.query(BlockBooster.held_out_scores, most))
    calibration, scaling = _calibrate(_measured(scored), setup), setup.scaling
    pair_counts = np.sum(boosters.query(BlockBooster.pair_counts) if outcome.pairs else [], axis=0)
    tables = member_tables(outcome, info.counts, pair_counts, calibration.slope)
    intercepts = outcome.intercepts + calibration.shift[:, None] / scaling.scale
    diagnostics: Diagnostics = {"curves": _learning_curves(outcome, setup)}

    if needs_simplifying(tables, options.size):
        trained = Trained(tables=tables, intercepts=intercepts, outcome=outcome, params=params)
        small = simplify(boosters, trained, info.features, setup, options.size)
        terms, intercept = small.terms, scaling.scale * small.intercept
        found = boosters.query(
            BlockBooster.held_out_scores_of, most, small.tables, small.intercepts
        )
        (numbers, scored), calibration = _joined(found), Calibration(1.0, np.zeros(loss.n_outputs))
        if len(numbers):
            diagnostics["sizes"] = _size_curve(small, setup)
    else:
        scaled = (table._replace(values=table.values * scaling.scale) for table in tables)
        terms, averages = fold_tables(info.features, scaled)
        intercept = scaling.scale * intercepts.mean(axis=1) + averages

    if len((measured := _measured(scored)).target):
        scores = calibration.scores(measured)
        diagnostics["out_of_bag"] = loss.measure(scores, measured.target, measured.weights)
    features = features_of(terms, info.features, info.counts)
    model = AdditiveModel(
        features=features,
        terms=views_of(terms, features),
        intercept=scaling.intercept + intercept,
        match_by_name=info.by_name,
        uses_offset=info.uses_offset,
        info={"rows": info.n_rows, "thresholds": "binned"},
        diagnostics=diagnostics,
        **loss.model_fields(),
    )
    if options.validation is not None:
        X, y, weights, offset = unpack(options.validation)
        diagnostics["validation"] = model.evaluate(X, y, sample_weight=weights, offset=offset)
    by_row = None
    if dataset.is_in_memory:
        by_row = np.full((info.n_given, loss.n_outputs), np.nan)
        by_row[numbers] = calibration.scores(scored)
    return NewtonFit(model=model, n_rounds=outcome.n_rounds, out_of_bag_scores=by_row)


def _start(
    dataset: Dataset, options: NewtonOptions
) -> tuple[BoosterSetup, BoostingParams, Executor[BlockBooster]]:
    info, loss = dataset.info, dataset.info.loss
    signs = monotone_signs(options.monotone, info.features, loss.n_outputs)
    pairs = wanted_pairs(options.interactions, info.features, signs)
    check_limits(options.size.limits, len(pairs) if isinstance(pairs, np.ndarray) else 0)
    class_weights = weights_by_class(options.class_weight, loss.labels, info.class_totals)
    validation, bags = None, None
    if options.validation is not None:
        validation = read_validation(options.validation, info, dataset.threads)
    if options.subsets is not None:
        bags = given_bags(check_subsets(options.subsets, info.n_given), info.n_given)

    n_pairs = (
        most_pairs(len(signs)) if pairs is None else pairs if isinstance(pairs, int) else len(pairs)
    )
    blocks = dataset.blocks(options.seed, ROW_BYTES + SCORE_BYTES * loss.n_outputs + 2 * n_pairs)
    scaling = blocks.query(first_block_scaling, loss, class_weights)[0]
    assert scaling is not None
    setup = BoosterSetup(
        loss=loss,
        scaling=scaling,
        class_weights=class_weights,
        validation=validation,
        given_bags=bags,
        peer_review=options.peer_review,
        seed=options.seed,
    )
    params = BoostingParams(
        counts=info.counts,
        categorical=np.array([feature.kind == "categorical" for feature in info.features]),
        signs=signs,
        interactions=pairs,
        n_rows=info.n_rows // len(blocks),
        learning_rate=options.learning_rate,
        max_rounds=options.max_rounds,
        max_leaf_value=loss.max_leaf_value,
        has_holdout=validation is not None or options.peer_review,
        pair_resolution=loss.pair_resolution,
    )
    return setup, params, blocks.derive(BlockBooster, setup)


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
    if setup.peer_review:
        return Calibration(1.0, np.zeros(setup.loss.n_outputs))
    if setup.class_weights is not None:
        by_class = setup.class_weights[setup.loss.strata(held_out.target)]
        held_out = held_out._replace(weights=held_out.weights * by_class)
    return setup.loss.calibrate(held_out)


def _warn_of_unscored_classes(boosters: Executor[BlockBooster], loss: Loss) -> None:
    counts = np.sum(boosters.query(BlockBooster.n_out_of_bag), axis=0) if loss.labels else []
    if unscored := [quoted(label) for label, count in zip(loss.labels, counts) if count == 0]:
        warn(
            f"No row of class {listed(unscored)} is out of any bag, so the model is not "
            "calibrated, and any out-of-bag figures leave those rows out."
        )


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
