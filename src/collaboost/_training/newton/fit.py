"""The default learner's fit: stages, calibration, and folding or simplifying."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_subsets
from collaboost._compute.executor import Executor
from collaboost._engine.newton.bags import given_bags
from collaboost._losses.base import Calibration, HeldOutScores
from collaboost._model.diagnostics import Diagnostics, LearningCurve, SizeCurve
from collaboost._model.model import AdditiveModel
from collaboost._model.term_views import views_of
from collaboost._model.terms import Term
from collaboost._progress import ProgressCallback
from collaboost._training.dataset import Dataset, DatasetInfo
from collaboost._training.folding import features_of
from collaboost._training.newton.boosters import (
    ROW_BYTES,
    SCORE_BYTES,
    BlockBooster,
    BoosterSetup,
    at_most,
    by_class,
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
from collaboost._training.newton.doubts import (
    warn_of_constant,
    warn_of_findings,
    warn_of_unscored_classes,
)
from collaboost._training.newton.folding import fold_tables, member_tables
from collaboost._training.newton.observations import Findings, find_observations, findings
from collaboost._training.newton.stages import (
    BoostingParams,
    Outcome,
    most_pairs,
    train_stages,
)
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
TABLE_BYTES = 4 << 20  # for each output, as measured on 20 columns with 300 classes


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


@dataclass(frozen=True, kw_only=True)
class Training:
    """The boosters, and all that they were set up from."""

    info: DatasetInfo
    setup: BoosterSetup
    params: BoostingParams
    boosters: Executor[BlockBooster]
    findings: list[Findings]
    most_scored: int | None  # rows of each block whose scores are fetched

    @property
    def are_counts(self) -> bool:
        return all(each.are_counts for each in self.findings)

    @cached_property
    def counts(self) -> list[Floats]:
        unit = self.info.mean_weight if self.are_counts else 1.0
        return [each * unit for each in self.info.counts]


class Folded(NamedTuple):
    terms: list[Term]
    intercept: Floats
    numbers: Integers  # the caller's, of the rows that have an out-of-bag score
    held_out: HeldOutScores
    diagnostics: Diagnostics


def fit_newton(dataset: Dataset, options: NewtonOptions, report: ProgressCallback) -> NewtonFit:
    training, info, loss = _start(dataset, options), dataset.info, dataset.info.loss
    outcome = train_stages(training.boosters, training.params, report)
    if not all(stage.finished for stage in outcome.stages):
        warn(f"The loss was still falling at max_rounds={options.max_rounds}.")
    if options.validation is None:
        warn_of_unscored_classes(training.boosters, loss)
    folded = _fold(training, outcome, options.size)
    if not folded.terms:
        warn_of_constant(training.params)

    features = features_of(folded.terms, info.features, training.counts)
    model = AdditiveModel(
        features=features,
        terms=views_of(folded.terms, features),
        intercept=folded.intercept,
        match_by_name=info.by_name,
        uses_offset=info.uses_offset,
        info={"rows": info.n_rows, "thresholds": "binned"},
        diagnostics=folded.diagnostics | _out_of_bag_quality(training, folded.held_out),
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


def _out_of_bag_quality(training: Training, held_out: HeldOutScores) -> Diagnostics:
    loss, some = training.info.loss, _measured(held_out)
    if len(some.target) == 0:
        return {}
    for doubt in loss.doubts_after(some.scores, some.target, some.weights):
        warn(doubt)
    quality = loss.measure(some.scores, some.target, some.weights)
    if training.are_counts:
        quality["rows"] = round(some.weights.sum())
    return {"out_of_bag": quality}


def _start(dataset: Dataset, options: NewtonOptions) -> Training:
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
    bytes_per_output = SCORE_BYTES + TABLE_BYTES // info.n_rows
    blocks = dataset.blocks(
        options.seed, ROW_BYTES + bytes_per_output * loss.n_outputs + 2 * n_pairs
    )
    observations = blocks.derive(find_observations, info, options.seed, bags is not None)
    found = observations.query(findings, loss)
    warn_of_findings(found, info)
    scaling = observations.query(first_block_scaling, loss, class_weights)[0]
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
        # Levels are pooled by their effects, unless a constraint holds them to their order.
        categorical=np.array([f.kind == "categorical" for f in info.features]) & (signs == 0),
        signs=signs,
        interactions=pairs,
        n_rows=int(np.mean([each.size for each in found])),
        learning_rate=options.learning_rate,
        max_rounds=options.max_rounds,
        max_leaf_value=loss.max_leaf_value,
        has_holdout=validation is not None or options.peer_review,
        pair_resolution=loss.pair_resolution,
        least_loss_share=loss.least_loss_share,
        n_outputs=loss.n_outputs,
    )
    return Training(
        info=info,
        setup=setup,
        params=params,
        boosters=observations.derive(BlockBooster, setup),
        findings=found,
        most_scored=None if dataset.is_in_memory else -(-MOST_MEASURED_ROWS // len(blocks)),
    )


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
