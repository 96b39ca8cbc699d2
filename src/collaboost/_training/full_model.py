"""The model of `simplify=False`: the members' tables, averaged with the solver's smooth fit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._losses.base import Calibration, HeldOutScores
from collaboost._model.axes import axis_of
from collaboost._model.folding import average_where_unseen, main_term, make_term
from collaboost._model.terms import Term
from collaboost._solver.grids import Grid, monotone
from collaboost._solver.posterior import Posterior
from collaboost._solver.smooth import undersmooth
from collaboost._solver.sparse import fold_scores
from collaboost._solver.sums import Counts
from collaboost._solver.tables import Table, shape_of
from collaboost._training.block_sums import BlockSums
from collaboost._training.blocks import OutOfBag, training_weights
from collaboost._training.boosters import BlockBooster
from collaboost._training.boosting import Outcome
from collaboost._training.fitted import Fitted, learning_curves, measured
from collaboost._training.solved_terms import with_smooth_confidence
from collaboost._training.thin_cells import with_thin_cells_joined
from collaboost._training.time_order import NEIGHBOURS, are_neighbours_alike
from collaboost._training.training import Training
from collaboost._warnings import warn

INTERCEPT_STEPS = 8


class MemberTable(NamedTuple):
    """A trained term, before the members are averaged. Its cells end at the missing ones."""

    columns: tuple[int, ...]
    places: tuple[Integers, ...]  # for each column, the position of each of its cells
    values: Floats  # cells (× cells) × outputs × members
    counts: Floats


def full_model(training: Training, outcome: Outcome, smooth: Posterior) -> Fitted:
    """The mean of the calibrated members, and then of that and the smooth model."""
    boosters, options, scaling = training.boosters, training.options, training.scaling
    most, blocks = training.most_scored, training.blocks
    numbers, held_out = OutOfBag.of_blocks(boosters.query(BlockBooster.held_out_scores, most))
    calibration = _calibrate(measured(held_out), training)
    held_out = calibration.apply(held_out)
    tables = _member_tables(outcome, training, calibration.slope)
    intercept = np.mean(boosters.query(BlockBooster.intercepts), axis=0).mean(axis=1)
    intercept = intercept + calibration.shift / scaling.scale
    # Members that were given their own rows are to be judged by themselves.
    if (
        tables
        and options.subsets is None
        and options.validation is None
        and not options.peer_review
    ):
        tables = _mean_with_smooth(tables, smooth, training)
        intercept = (intercept + smooth.intercept[0]) / 2
        by_fold = fold_scores(smooth, smooth.sums)
        _, other = OutOfBag.of_blocks(blocks.query(BlockSums.held_out_scores, most, by_fold))
        held_out = held_out._replace(
            start=(held_out.start + other.start) / 2, learnt=(held_out.learnt + other.learnt) / 2
        )
    scaled = (table._replace(values=table.values * scaling.scale) for table in tables)
    terms, averages = _fold_tables(training.features, scaled)
    if len(training.loss.labels) == 2:
        terms = list(map(_with_event_rates, terms, training.sums.term_counts(terms)))
    terms = with_thin_cells_joined(terms, training)
    intercept = scaling.intercept + scaling.scale * intercept + averages
    if training.loss.has_intercept and training.findings.is_weighted:
        intercept = _best_intercept(terms, intercept, training)
    reported = out_of_bag = OutOfBag(numbers, held_out)
    if options.subsets is None and any(blocks.query(are_neighbours_alike, out_of_bag)):
        warn(
            NEIGHBOURS
            + "So this model has no out-of-bag figures. Give groups, or test on later rows."
        )
        reported = out_of_bag.take(np.arange(0))
    return Fitted(
        outcome=outcome,
        terms=terms,
        intercept=intercept,
        out_of_bag=out_of_bag,
        held_out_rows=partial(boosters.query, BlockBooster.held_out_rows, most),
        reported=reported,
        loss=outcome.stages[-1].loss * scaling.loss_unit,
        diagnostics={"curves": learning_curves(outcome, training)},
    )


def with_confidence(full: Fitted, smooth: Posterior, training: Training) -> Fitted:
    undersmooth(smooth)
    return full._replace(terms=[with_smooth_confidence(t, smooth, training) for t in full.terms])


def _calibrate(held_out: HeldOutScores, training: Training) -> Calibration:
    # An exchange spoils the out-of-bag scores, and what is set aside is kept for stopping.
    if training.options.peer_review or len(held_out.target) == 0:
        return Calibration(1.0, np.zeros(training.loss.n_outputs))
    weights = training_weights(held_out, training.loss, training.class_weights)
    return training.loss.calibrate(held_out._replace(weights=weights))


def _best_intercept(terms: list[Term], intercept: Floats, training: Training) -> Floats:
    """Members that lack a heavy row miss the weighted total, and so does their mean."""
    for _ in range(INTERCEPT_STEPS):
        by_block = training.blocks.query(BlockSums.intercept_sums, terms, intercept)
        gradient, hessian = np.sum(by_block, axis=0)
        step = (gradient / hessian.clip(1e-300)).clip(-1, 1)
        intercept = intercept + training.scaling.scale * step
        if np.abs(step).max() < 1e-4:
            break
    return intercept


def _split(tables: Floats, sizes: Integers, scale: float) -> list[Floats]:
    """Cells × outputs × members, for each table."""
    return np.split(tables.transpose(1, 0, 2).astype(np.float64) * scale, np.cumsum(sizes)[:-1])


def main_effects(table: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The sum of a row effect and a column effect that is nearest to a pair's table.

    What is left averages 0 over the training rows at each value of either feature.
    """
    down, across = counts.sum(axis=1), counts.sum(axis=0)
    normal = np.block([[np.diag(down), counts], [counts.T, np.diag(across)]])
    # A constant can sit in either effect, and a cell can be empty: a slight ridge settles both.
    normal += np.diag(1e-11 * normal.diagonal() + (normal.diagonal() == 0))
    weighted = table * counts[:, :, None, None]
    sums = np.concatenate([weighted.sum(axis=1), weighted.sum(axis=0)])
    effects = np.linalg.solve(normal, sums.reshape(len(sums), -1)).reshape(sums.shape)
    return effects[: len(down)], effects[len(down) :]


def _member_tables(outcome: Outcome, training: Training, scale: float) -> list[MemberTable]:
    """The curves in use, then the pairs, whose main effects are moved into the curves."""
    counts, signs = training.counts, training.named.signs
    curves, found = _split(outcome.curves.tables, training.n_cells, scale), []
    if outcome.pairs is not None and outcome.pair_tables is not None:
        pairs, shapes = outcome.pairs, outcome.pairs.shapes
        sizes = shapes.prod(axis=1)
        flats = _split(outcome.pair_tables.tables, sizes, scale)
        pair_counts = np.sum(training.boosters.query(BlockBooster.pair_counts), axis=0)
        all_counts = np.split(pair_counts, np.cumsum(sizes)[:-1])
        for columns, shape, flat, flat_counts in zip(
            pairs.columns.tolist(), shapes, flats, all_counts
        ):
            if not flat.any():
                continue
            flat_counts = flat_counts * counts[0].sum() / flat_counts.sum()
            table, cell_counts = flat.reshape(*shape, *flat.shape[1:]), flat_counts.reshape(shape)
            down, across = main_effects(table, cell_counts)
            places = tuple(pairs.axes[column] for column in columns)
            for column, own, effect in zip(columns, places, (down, across)):
                curves[column] = curves[column] + effect[own]
            table = table - down[:, None] - across[None, :]
            found.append(MemberTable(tuple(columns), places, table, cell_counts))
    for column in np.flatnonzero(signs):  # Sums in float32 may leave it a last bit astray.
        sign, ordered = signs[column], curves[column][: -1 - training.n_special[column]]
        ordered[:] = sign * np.maximum.accumulate(sign * ordered)
    in_use = [(column, curve) for column, curve in enumerate(curves) if curve.any()]
    return [
        MemberTable((c,), (np.arange(len(curve)),), curve, counts[c]) for c, curve in in_use
    ] + found


def _mean_with_smooth(
    tables: list[MemberTable], smooth: Posterior, training: Training
) -> list[MemberTable]:
    """Each member's tables move by as much, so they disagree as before."""
    found = {
        table.columns: table._replace(values=table.values - table.values.mean(-1)[..., None] / 2)
        for table in tables
    }

    def add_to_curve(column: int, values: Floats) -> None:
        counts = training.counts[column]
        zeros = np.zeros((*values.shape[:2], tables[0].values.shape[-1]))
        curve = found.get(
            (column,), MemberTable((column,), (np.arange(len(counts)),), zeros, counts)
        )
        found[column,] = curve._replace(values=curve.values + values)

    for term in smooth.terms:
        first, *others = term.table
        half = monotone(first, term.values, first.weights).reshape(*shape_of(term.table), -1, 1) / 2
        if not others:
            add_to_curve(first.index, half[first.places])
            continue
        columns = first.index, others[0].index
        pair = found.get(columns) or _empty_pair(term.table, training, tables[0].values.shape[-2:])
        cells = (c.places[np.unique(own, True)[1]] for c, own in zip(term.table, pair.places))
        half = half[np.ix_(*cells)]
        down, across = main_effects(half, pair.counts)
        for column, places, effect in zip(columns, pair.places, (down, across)):
            add_to_curve(column, effect[places])
        found[columns] = pair._replace(values=pair.values + half - down[:, None] - across[None, :])
    curves = sorted(columns for columns in found if len(columns) == 1)
    return [found[columns] for columns in (*curves, *(c for c in found if len(c) == 2))]


def _empty_pair(table: Table, training: Training, shape: tuple[int, ...]) -> MemberTable:
    grids = [Grid(column, groups=np.arange(column.n_values)) for column in table]
    counts = training.sums.counts([grids])[0].weights
    columns, places = zip(*((column.index, column.places) for column in table))
    return MemberTable(columns, places, np.zeros((*counts.shape, *shape)), counts)


def _fold_tables(
    features: Sequence[Feature], tables: Iterable[MemberTable]
) -> tuple[list[Term], Floats]:
    """The terms, and what they add to the intercept."""
    terms, intercept = [], np.zeros(1)
    for columns, places, values, counts in tables:
        if len(columns) == 1:
            term, average = main_term(columns[0], features[columns[0]], values, counts)
            terms.append(term)
            intercept = intercept + average
            continue
        axes, positions = zip(*(axis_of(c, features[c], own) for c, own in zip(columns, places)))
        cells = np.ix_(*positions)
        terms.append(
            make_term(axes, average_where_unseen(axes, values[cells], counts[cells]), counts[cells])
        )
    return terms, intercept


def _with_event_rates(term: Term, counts: Counts) -> Term:
    return replace(term, event_rates=(counts.events / counts.weights.clip(1e-300)).round(8))
