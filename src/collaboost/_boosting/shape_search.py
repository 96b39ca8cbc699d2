"""The default learner's proposer: each member steps on the best of a random few tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.curve_steps import StepParams, step_along, sums_at, zeros
from collaboost._boosting.histograms import FeatureChunk, make_feature_chunk
from collaboost._boosting.loop import BoostingState
from collaboost._boosting.monotone import constrain
from collaboost._boosting.pair_steps import step_across
from collaboost._boosting.random_numbers import uniform
from collaboost._boosting.row_scores import Update
from collaboost._compute.jit import aligned_empty, aligned_zeros, kernel
from collaboost._compute.lanes import (
    add_to,
    count_true,
    load,
    mask_of,
    maximum,
    minimum,
    store,
    where,
)
from collaboost._compute.threads import ThreadPool
from collaboost._losses.derivatives import MEMBERS, N_MEMBERS

# Data that is nearly separable would take tiny steps for ever, so rounds get bolder.
ROUNDS_TO_DOUBLE, MAX_RATE_MULTIPLE = 600, 5
MOST_STEPS = 16


class TableLayout(NamedTuple):
    """What the matrix's columns stand for. All are curves, or all are pairs."""

    shapes: Integers  # columns × axes: the number of cells
    categorical: Booleans  # columns × axes
    n_special: Integers  # columns × axes: the cells for special values
    signs: Integers  # 1 where a curve may only rise, -1 where it may only fall
    allowed: Integers  # bit i says whether member i may use the table


@dataclass
class ShapeSearch:
    tables: TableLayout
    n_drawn: int
    params: StepParams
    seed: int
    sums: Floats  # outputs × cells × lanes: all steps so far

    @classmethod
    def of(
        cls, tables: TableLayout, n_drawn: int, params: StepParams, seed: int, n_outputs: int
    ) -> "ShapeSearch":
        shape = n_outputs, int(tables.shapes.prod(axis=1).sum()), N_MEMBERS
        return cls(tables, n_drawn, params, seed, aligned_zeros(shape, np.float32))

    @cached_property
    def is_free(self) -> bool:
        return not self.tables.signs.any()

    def _monotone_curves(
        self, matrix: BinnedMatrix, chunk: FeatureChunk, histogram: Floats, steps: Floats
    ) -> list[tuple[Floats, Floats, Floats, int]]:
        curves = []
        for column, first, stop in zip(chunk.columns, chunk.starts, chunk.starts[1:]):
            if sign := int(self.tables.signs[column]):
                n_ordered = stop - first - 1 - self.tables.n_special[column, 0]
                sums = self.sums[0, matrix.starts[column] :][:n_ordered]
                ordered = slice(first, first + n_ordered)
                curves.append((sums, histogram[0, ordered], steps[0, ordered], sign))
        return curves

    def propose(self, state: BoostingState[Update], threads: ThreadPool) -> Update:
        matrix, tables, params = state.matrix, self.tables, self.params
        seed = self.seed + (state.round << 24)
        feature_chunk = make_feature_chunk(
            _draw_columns(tables.allowed, self.n_drawn, seed), matrix.n_cells
        )
        histogram = state.histogram(feature_chunk, threads)
        rate_multiple = min(1 + state.round // ROUNDS_TO_DOUBLE, MAX_RATE_MULTIPLE)
        params = params._replace(learning_rate=min(1.0, params.learning_rate * rate_multiple))
        steps = aligned_empty((*histogram.shape[:2], N_MEMBERS), np.float32)
        monotone = (
            [] if self.is_free else self._monotone_curves(matrix, feature_chunk, histogram, steps)
        )
        for curve in monotone:
            constrain(*curve, True)
        are_pairs = tables.shapes.shape[1] == 2 or None
        gains = _fit_tables(histogram, *feature_chunk, tables, are_pairs, params, seed, steps)
        for curve in monotone:
            constrain(*curve, False)
        used = _keep_best(gains, *feature_chunk, tables.allowed, steps, matrix.starts, self.sums)
        return Update(feature_chunk.columns[used], feature_chunk.starts[:-1][used], steps)


@kernel
def _draw_columns(allowed: Integers, count: int, seed: int) -> Integers:
    pool, size = np.empty(len(allowed), np.int64), 0
    for column in range(len(allowed)):
        pool[size] = column
        size += allowed[column] != 0
    count = min(count, size)
    for k in range(count):
        pick = k + int(uniform(seed, k) * (size - k))
        pool[k], pool[pick] = pool[pick], pool[k]
    return pool[:count]


@kernel
def _fit_tables(
    histogram: Floats,
    columns: Integers,
    starts: Integers,
    tables: TableLayout,
    are_pairs: bool | None,  # With None, Numba does not compile the steps for pairs.
    params: StepParams,
    seed: int,
    steps: Floats,
) -> Floats:
    """Take `params.n_steps` steps on each table's histogram, and return their gains."""
    gains = np.empty((len(histogram), len(columns), N_MEMBERS), np.float32)
    farthest = params.max_leaf_value / 2  # The histogram's quadratic holds only near the scores.
    whole = np.empty((histogram.shape[1], N_MEMBERS), np.float32)
    for output in range(len(histogram)):
        for k in range(len(columns)):
            shape, categorical = tables.shapes[columns[k]], tables.categorical[columns[k]]
            gain, n_special = zeros(), tables.n_special[columns[k]]
            line, own = histogram[output, starts[k] : starts[k + 1]], steps[output, starts[k] :]
            for number in range(params.n_steps):
                draw = int(uniform(seed + 1 + output, k * MOST_STEPS + number) * 2.0**53)
                if are_pairs is None:
                    n_values = shape[0] - 1 - n_special[0]
                    gain += step_along(line, n_values, categorical[0], params, draw, whole)
                else:
                    gain += step_across(line, shape, categorical, n_special, params, draw, whole)
                for cell in range(len(line)):
                    before = load(own, cell, MEMBERS) if number else zeros()
                    after = before + load(whole, cell, MEMBERS) * params.learning_rate
                    after = minimum(maximum(after, -farthest), farthest)
                    store(own, cell, after)
                    g, h = sums_at(line, cell)
                    store(line, 2 * cell, g - h * (after - before))
            store(gains, output * len(columns) + k, gain)
    return gains


@kernel
def _keep_best(
    gains: Floats,
    columns: Integers,
    starts: Integers,
    allowed: Integers,
    steps: Floats,
    all_starts: Integers,
    sums: Floats,
) -> Booleans:
    """Clear all but each lane's best table, add those to `sums`, and mark the ones in use."""
    used = np.empty(len(columns), np.bool_)
    for output in range(len(gains)):
        best, winner = zeros(), zeros() - 1.0
        for k in range(len(columns)):
            gain = load(gains, output * len(columns) + k, MEMBERS)
            wins = (gain > best) & mask_of(allowed[columns[k]], MEMBERS)
            best, winner = where(wins, gain, best), where(wins, k, winner)
        for k in range(len(columns)):
            chosen = winner == k
            used[k] = (output > 0 and used[k]) or count_true(chosen) > 0
            own, total = (
                steps[output, starts[k] : starts[k + 1]],
                sums[output, all_starts[columns[k]] :],
            )
            for cell in range(len(own) if count_true(chosen) or len(gains) > 1 else 0):
                change = where(chosen, load(own, cell, MEMBERS), 0.0)
                store(own, cell, change)
                add_to(total, cell, change)
    return used
