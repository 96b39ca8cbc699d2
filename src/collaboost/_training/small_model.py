"""The model that is printed: the fewest cells that stand for the solver's smooth fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from collaboost._features.calendar import column_of
from collaboost._features.feature import Feature
from collaboost._model.diagnostics import Diagnostics, SizeCurve
from collaboost._model.terms import Term
from collaboost._solver.cells import Plan, plan_cells
from collaboost._solver.posterior import Posterior
from collaboost._solver.smooth import undersmooth
from collaboost._solver.sparse import fit_sparse, fold_scores
from collaboost._training.block_sums import BlockSums
from collaboost._training.blocks import OutOfBag
from collaboost._training.boosting import Outcome
from collaboost._training.fitted import Fitted, learning_curves
from collaboost._training.solved_terms import TermWriter
from collaboost._training.thin_cells import with_thin_cells_joined
from collaboost._training.time_order import NEIGHBOURS, are_neighbours_alike, in_runs
from collaboost._training.training import Training
from collaboost._warnings import warn


def small_model(training: Training, outcome: Outcome, smooth: Posterior) -> Fitted:
    options, scaling = training.options, training.scaling
    blocks, most = training.blocks, training.most_scored
    supported = _columns_in(smooth, training)
    plan = plan_cells(smooth, training.least_observations, options.limits, options.simplify)
    sparse = fit_sparse(smooth, plan)
    by_fold = fold_scores(smooth, smooth.sums, sparse)
    out_of_bag = OutOfBag.of_blocks(blocks.query(BlockSums.held_out_scores, most, by_fold))
    reported = out_of_bag
    if any(blocks.query(are_neighbours_alike, out_of_bag)):
        warn(
            NEIGHBOURS
            + "So the out-of-bag figures are from long runs of rows. Test on later rows too."
        )
        runs = blocks.derive(in_runs)
        by_run = fold_scores(smooth, replace(training.sums, blocks=runs), sparse)
        reported = OutOfBag.of_blocks(runs.query(BlockSums.held_out_scores, most, by_run))
    if options.confidence_intervals:
        undersmooth(smooth)
    terms, intercept = [], scaling.intercept + scaling.scale * sparse.posterior.intercept[0]
    for each in sparse.terms:
        writer = TermWriter(each, training.features, scaling.scale)
        term, average = writer.write(with_event_rates=len(training.loss.labels) == 2)
        confidence = writer.confidence(smooth) if options.confidence_intervals else None
        terms.append(replace(term, confidence=confidence))
        intercept = intercept + average
    terms.sort(key=_place(outcome))
    terms = with_thin_cells_joined(terms, training)
    terms = [_with_missing_joined(term, training.features[term.features[0]]) for term in terms]

    *deviances, weight = np.sum(blocks.query(BlockSums.held_out_deviances, by_fold), axis=0)
    loss, null_loss = (float(each / weight * scaling.loss_unit) for each in deviances)
    diagnostics: Diagnostics = {"curves": learning_curves(outcome, training)}
    if len(out_of_bag.numbers):
        n_cells, title = sum(term.n_cells for term in terms), training.loss.title
        diagnostics["sizes"] = _size_curve(plan, n_cells, loss, null_loss, title)
    reason = "over the size limit" if plan.is_limited else "too small an effect to earn a cell"
    left_out = dict.fromkeys(sorted(supported - _columns_in(sparse.posterior, training)), reason)
    return Fitted(
        outcome=outcome,
        terms=terms,
        intercept=intercept,
        out_of_bag=out_of_bag,
        held_out_rows=partial(blocks.query, BlockSums.held_out_rows, most),
        reported=reported,
        loss=loss,
        diagnostics=diagnostics,
        left_out=left_out,
    )


def _columns_in(model: Posterior, training: Training) -> set[str]:
    features, axes = training.features, (axis for term in model.terms for axis in term.table)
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
