"""From rows to terms: boosting, and then the solver's small model or the full one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.threads import one_blas_thread
from collaboost._datasets.dataset import BinnedRows
from collaboost._features.calendar import column_of
from collaboost._features.feature import Feature
from collaboost._losses.base import Calibration, HeldOutScores
from collaboost._model.diagnostics import Diagnostics, LearningCurve, SizeCurve
from collaboost._model.terms import Term
from collaboost._progress import ProgressCallback
from collaboost._solver.cells import Plan, plan_cells
from collaboost._solver.posterior import Posterior
from collaboost._solver.smooth import fit_smooth, undersmooth
from collaboost._solver.sparse import fit_sparse, fold_scores
from collaboost._training.block_sums import BlockSums
from collaboost._training.boosters import BlockBooster, BoosterSetup, at_most, by_class
from collaboost._training.boosting import Outcome, train_curves, train_pairs
from collaboost._training.candidates import propose
from collaboost._training.member_tables import fold_tables, mean_with_smooth, member_tables
from collaboost._training.preparation import MOST_MEASURED_ROWS, NewtonOptions, Training
from collaboost._training.row_order import are_neighbours_alike
from collaboost._training.row_sums import RowSums
from collaboost._training.solved_terms import TermWriter, with_smooth_confidence
from collaboost._training.summaries import with_event_rates
from collaboost._training.thin_cells import with_thin_cells_joined
from collaboost._warnings import warn

INTERCEPT_STEPS = 8
NEIGHBOURS = (
    "Neighbouring rows are alike, as in a time series, and a row that is held out at random is "
    "not new. "
)


class Fitted(NamedTuple):
    outcome: Outcome
    terms: list[Term]
    intercept: Floats
    numbers: Integers  # the caller's, of the rows that have an out-of-bag score
    held_out: HeldOutScores
    held_out_rows: Callable[[], list[BinnedRows]]  # by block
    reported: tuple[Integers, HeldOutScores]  # as `numbers` and `held_out`, for the model's figures
    loss: float  # out of bag
    diagnostics: Diagnostics
    left_out: dict[str, str] | None = None  # as in a model's `info`


def fit_terms(training: Training, options: NewtonOptions, report: ProgressCallback) -> Fitted:
    size, boosters = options.size, training.boosters
    only_proposes = size.simplify and not options.peer_review
    outcome = train_curves(boosters, replace(training.params, only_proposes=only_proposes), report)
    if not size.simplify:
        outcome = train_pairs(boosters, training.params, outcome, report)
    sums = RowSums(training.blocks, training.info.loss, training.info.features)
    with one_blas_thread():
        candidates = propose(sums, training, outcome, size)
        smooth = fit_smooth(sums, candidates, keeps_weak_curves=not size.simplify)
        # Only the solver's cells keep to these.
        has_own_cells = size.min_cell_size is not None or any(
            f.level_groups or f.missing_host is not None for f in training.info.features
        )
        if not size.simplify and not has_own_cells:
            full = _full_model(training, outcome, smooth)
            if size.limits.allow(sum(term.n_cells for term in full.terms), len(full.terms)):
                wanted = options.confidence_intervals
                return _with_confidence(full, smooth, training) if wanted else full
        return _small_model(training, outcome, smooth, options)


def _small_model(
    training: Training,
    outcome: Outcome,
    smooth: Posterior,
    options: NewtonOptions,
) -> Fitted:
    scaling, size = training.setup.scaling, options.size
    supported = _columns_in(smooth, training)
    plan = plan_cells(smooth, training.least_observations, size.limits, size.simplify)
    sparse = fit_sparse(smooth, plan)
    by_fold, blocks = fold_scores(smooth, smooth.sums, sparse), training.blocks
    reported = joined(blocks.query(BlockSums.held_out_scores, training.most_scored, by_fold))
    numbers, held_out = reported
    if any(blocks.query(are_neighbours_alike, numbers, held_out)):
        warn(
            NEIGHBOURS
            + "So the out-of-bag figures are from long runs of rows. Test on later rows too."
        )
        runs = training.blocks_in_runs()
        by_run = fold_scores(
            smooth, RowSums(runs, training.info.loss, training.info.features), sparse
        )
        reported = joined(runs.query(BlockSums.held_out_scores, training.most_scored, by_run))
    if options.confidence_intervals:
        undersmooth(smooth)
    terms, intercept = [], scaling.intercept + scaling.scale * sparse.posterior.intercept[0]
    for each in sparse.terms:
        writer = TermWriter(each, training.info.features, scaling.scale)
        term, average = writer.write(with_event_rates=len(training.info.loss.labels) == 2)
        confidence = writer.confidence(smooth) if options.confidence_intervals else None
        terms.append(replace(term, confidence=confidence))
        intercept = intercept + average
    terms.sort(key=_place(outcome))
    terms = with_thin_cells_joined(terms, training)
    terms = [_with_missing_joined(term, training.info.features[term.features[0]]) for term in terms]

    *deviances, weight = np.sum(blocks.query(BlockSums.held_out_deviances, by_fold), axis=0)
    loss, null_loss = (float(each / weight * scaling.loss_unit) for each in deviances)
    diagnostics: Diagnostics = {"curves": _learning_curves(outcome, training.setup)}
    if len(numbers):
        n_cells, title = sum(term.n_cells for term in terms), training.setup.loss.title
        diagnostics["sizes"] = _size_curve(plan, n_cells, loss, null_loss, title)
    rows = partial(blocks.query, BlockSums.held_out_rows, training.most_scored)
    reason = "over the size limit" if plan.is_limited else "too small an effect to earn a cell"
    left_out = dict.fromkeys(sorted(supported - _columns_in(sparse.posterior, training)), reason)
    return Fitted(
        outcome, terms, intercept, numbers, held_out, rows, reported, loss, diagnostics, left_out
    )


def _columns_in(model: Posterior, training: Training) -> set[str]:
    features, axes = training.info.features, (axis for term in model.terms for axis in term.table)
    return {features[column_of(axis.index, features)].name for axis in axes}


def _with_missing_joined(term: Term, feature: Feature) -> Term:
    """The solver has tied them, but a cell without training rows is written as the average."""
    if feature.missing_host is None:
        return term
    (axis,), values = term.axes, term.values.copy()
    values[axis.missing] = values[axis.cell_numbers(feature)[feature.missing_host]]
    return replace(term, values=values)


def _place(outcome: Outcome) -> Callable[[Term], tuple[int, int]]:
    """Curves are in the order of their columns, and then pairs as they were named or screened."""
    places = {tuple(pair): place for place, pair in enumerate(outcome.screened.tolist())}
    return lambda term: (len(term.axes), places.get(term.features, term.features[0]))


def _size_curve(plan: Plan, n_cells: int, loss: float, null_loss: float, title: str) -> SizeCurve:
    """The solver's estimates, scaled to pass through the constant's loss and the model's."""
    sizes, rises = np.transpose(list(plan.losses_by_size.items()))
    own = np.interp(n_cells, sizes, rises)
    shares = ((rises - own) / max(rises[0] - own, 1e-9)).clip(-3, 1)
    losses = loss * (max(null_loss, 1e-300) / max(loss, 1e-300)) ** shares
    by_size = dict(zip(map(int, sizes), losses.tolist())) | {0: null_loss, n_cells: loss}
    return {
        "loss": f"{title}, out of bag",
        "cells": sorted(by_size),
        "losses": [by_size[size] for size in sorted(by_size)],
        "chosen": n_cells,
    }


def _with_confidence(full: Fitted, smooth: Posterior, training: Training) -> Fitted:
    undersmooth(smooth)
    return full._replace(terms=[with_smooth_confidence(t, smooth, training) for t in full.terms])


def _full_model(training: Training, outcome: Outcome, smooth: Posterior) -> Fitted:
    """The mean of the calibrated members, and then of that and the smooth model."""
    boosters, setup, scaling = training.boosters, training.setup, training.setup.scaling
    numbers, held_out = joined(boosters.query(BlockBooster.held_out_scores, training.most_scored))
    calibration = _calibrate(measured(held_out), setup)
    held_out = calibration.apply(held_out)
    pair_counts = np.sum(boosters.query(BlockBooster.pair_counts) if outcome.pairs else [], axis=0)
    tables = member_tables(
        outcome, training.counts, training.params, pair_counts, calibration.slope
    )
    intercept = outcome.intercepts.mean(axis=1) + calibration.shift / scaling.scale
    # Members that were given their own rows are to be judged by themselves.
    if tables and setup.given_bags is None and not setup.peer_review and setup.validation is None:
        tables = mean_with_smooth(tables, smooth, training)
        intercept = (intercept + smooth.intercept[0]) / 2
        by_fold = fold_scores(smooth, smooth.sums)
        found = training.blocks.query(BlockSums.held_out_scores, training.most_scored, by_fold)
        other = joined(found)[1]
        held_out = held_out._replace(
            start=(held_out.start + other.start) / 2, learnt=(held_out.learnt + other.learnt) / 2
        )
    scaled = (table._replace(values=table.values * scaling.scale) for table in tables)
    terms, averages = fold_tables(training.info.features, scaled)
    if len(setup.loss.labels) == 2:
        terms = with_event_rates(terms, training)
    terms = with_thin_cells_joined(terms, training)
    intercept = scaling.intercept + scaling.scale * intercept + averages
    if setup.loss.has_intercept and any(each.is_weighted for each in training.findings):
        intercept = _best_intercept(terms, intercept, training)
    reported = numbers, held_out
    if setup.given_bags is None and any(training.blocks.query(are_neighbours_alike, *reported)):
        warn(
            NEIGHBOURS
            + "So this model has no out-of-bag figures. Give groups, or test on later rows."
        )
        reported = numbers[:0], held_out.take(np.arange(0))
    return Fitted(
        outcome=outcome,
        terms=terms,
        intercept=intercept,
        numbers=numbers,
        held_out=held_out,
        held_out_rows=partial(boosters.query, BlockBooster.held_out_rows, training.most_scored),
        reported=reported,
        loss=outcome.stages[-1].loss * scaling.loss_unit,
        diagnostics={"curves": _learning_curves(outcome, setup)},
    )


def _best_intercept(terms: list[Term], intercept: Floats, training: Training) -> Floats:
    """Members that lack a heavy row miss the weighted total, and so does their mean."""
    for _ in range(INTERCEPT_STEPS):
        model = terms, training.info.features, intercept
        gradient, hessian = np.sum(training.blocks.query(BlockSums.intercept_sums, *model), axis=0)
        step = (gradient / hessian.clip(1e-300)).clip(-1, 1)
        intercept = intercept + training.setup.scaling.scale * step
        if np.abs(step).max() < 1e-4:
            break
    return intercept


def training_scores(fitted: Fitted, training: Training) -> HeldOutScores:
    model, most = (fitted.terms, training.info.features, fitted.intercept), training.most_scored
    return joined(training.boosters.query(BlockBooster.training_scores, most, *model))[1]


def shifted(fitted: Fitted, training: Training) -> Fitted:
    def total_ratio() -> float:
        totals = training.boosters.query(
            BlockBooster.totals, fitted.terms, training.info.features, fitted.intercept
        )
        observed, predicted = np.sum(totals, axis=0)
        return float(observed / predicted)

    loss, shift = training.info.loss, -fitted.intercept
    if loss.has_intercept:
        exact = loss.exact_shift(partial(training_scores, fitted, training))
        shift = np.array(
            [loss.last_shift(fitted.held_out, total_ratio) if exact is None else exact]
        )
    numbers, reported = fitted.reported
    return fitted._replace(
        intercept=fitted.intercept + shift,
        held_out=fitted.held_out._replace(start=fitted.held_out.start + shift),
        reported=(numbers, reported._replace(start=reported.start + shift)),
    )


def joined(parts: list[tuple[Integers, HeldOutScores]]) -> tuple[Integers, HeldOutScores]:
    numbers, scores = zip(*parts)
    return np.concatenate(numbers), HeldOutScores(*map(np.concatenate, zip(*scores)))


def measured(scored: HeldOutScores) -> HeldOutScores:
    return scored.take(at_most(np.arange(len(scored.target)), MOST_MEASURED_ROWS))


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
