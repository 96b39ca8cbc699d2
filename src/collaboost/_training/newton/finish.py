"""From trained members to terms: calibration, then folding or simplifying."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._losses.base import Calibration, HeldOutScores
from collaboost._model.diagnostics import Diagnostics, LearningCurve, SizeCurve
from collaboost._model.terms import Term
from collaboost._training.newton.boosters import (
    BlockBooster,
    BoosterSetup,
    at_most,
    by_class,
)
from collaboost._training.newton.folding import fold_tables, member_tables
from collaboost._training.newton.stages import (
    Outcome,
)
from collaboost._training.newton.start import (
    MOST_MEASURED_ROWS,
    Training,
)
from collaboost._training.simplify.simplify import (
    SizeOptions,
    SmallModel,
    Trained,
    needs_simplifying,
    simplify,
)


class Folded(NamedTuple):
    terms: list[Term]
    intercept: Floats
    numbers: Integers  # the caller's, of the rows that have an out-of-bag score
    held_out: HeldOutScores
    diagnostics: Diagnostics


def fold_members(training: Training, outcome: Outcome, size: SizeOptions) -> Folded:
    """Calibrate the members, and average or simplify them."""
    boosters, setup, scaling = training.boosters, training.setup, training.setup.scaling
    features, most = training.info.features, training.most_scored
    numbers, held_out = joined(boosters.query(BlockBooster.held_out_scores, most))
    calibration = _calibrate(measured(held_out), setup)
    pair_counts = np.sum(boosters.query(BlockBooster.pair_counts) if outcome.pairs else [], axis=0)
    tables = member_tables(
        outcome, training.counts, training.params, pair_counts, calibration.slope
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
    return Folded(small.terms, intercept, *joined(found), diagnostics)


def shifted(folded: Folded, training: Training) -> Folded:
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


def joined(parts: list[tuple[Integers, HeldOutScores]]) -> tuple[Integers, HeldOutScores]:
    numbers, scores = zip(*parts)
    return np.concatenate(numbers), HeldOutScores(*map(np.concatenate, zip(*scores)))


def measured(scored: HeldOutScores) -> HeldOutScores:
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
