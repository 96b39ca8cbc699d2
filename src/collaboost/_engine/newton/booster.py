"""The default learner's 16 members on one set of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from collaboost._compute.jit import Array, aligned_copy
from collaboost._compute.threads import ThreadPool
from collaboost._engine.binned_matrix import BinnedMatrix
from collaboost._engine.boosting import BoostingState, advance
from collaboost._engine.histograms import RowChunk
from collaboost._engine.newton.curve_steps import StepParams
from collaboost._engine.newton.pairs import Pairs
from collaboost._engine.newton.row_scores import RowScores, Update
from collaboost._engine.newton.shape_search import ShapeSearch, TableLayout
from collaboost._losses.objectives import Objective

SCREENING_ROWS = 30_000


@dataclass(frozen=True)
class BaggedRows:
    """Training rows, then any validation rows, which no member holds."""

    matrix: BinnedMatrix
    target: Array
    weights: Array
    start: Array  # rows × outputs
    in_bag: Array
    n_training: int


class Stage(NamedTuple):
    """What is trained for a while: the curves or, where `pairs` is given, those."""

    tables: TableLayout
    pairs: Pairs | None
    n_drawn: int
    params: StepParams


class NewtonBooster:
    """The schedule's methods all take `threads` last, so that they are called in one way."""

    def __init__(
        self,
        sample: BaggedRows,
        objective: Objective,
        seed: int,
        exchange: "Callable[[NewtonBooster], int] | None",
    ) -> None:
        self.matrix, self.objective, self.seed = sample.matrix, objective, seed
        self.loss = RowScores(objective, sample.target, sample.weights, sample.in_bag, sample.start)
        self.shifts = self.loss.centre_members(self.matrix)
        self.n_training, self.out_of_bag = sample.n_training, ~sample.in_bag
        self.exchange, self.n_exchanged = exchange, dict[int, int]()  # by round
        # An exchange picks rows by their labels, which biases the votes on the rest.
        if exchange is not None:
            self.out_of_bag[sample.in_bag != 0] = 0
        self.eval_mask = self.out_of_bag.copy()  # The members that vote on a row, for stopping.
        if sample.n_training < len(sample.in_bag):
            self.eval_mask[: sample.n_training] = 0
        self.eval_weights = self.loss.weights * (self.eval_mask != 0)
        self.eval_total = float(self.eval_weights.sum(dtype=np.float64))
        self.weight_noise = float(np.mean(sample.weights[: sample.n_training] ** 2))

    def begin(self, stage: Stage, threads: ThreadPool) -> tuple[float, float]:
        self.seed += 1 << 60
        self.n_exchanged = {}
        n_outputs = self.objective.n_outputs
        self.search = ShapeSearch.of(
            stage.tables, stage.n_drawn, stage.params, self.seed % 2**62, n_outputs
        )
        matrix = self.matrix if stage.pairs is None else stage.pairs.matrix(self.matrix)
        self.state = BoostingState(matrix, self.loss, self.search)
        self.kept = np.zeros_like(self.search.sums)
        self.changed = np.zeros(len(matrix.n_cells), bool)  # since the tables were last kept
        return self.train(0, False, threads)

    def train(self, n_rounds: int, keep_first: bool, threads: ThreadPool) -> tuple[float, float]:
        """Returns the judged rows' loss and weight. `keep_first` keeps the tables as they are."""
        if keep_first:
            self._keep()
        if self.exchange is not None and n_rounds and self.state.round:
            self.n_exchanged[self.state.round] = self.exchange(self)
        for taken in advance(self.state, n_rounds, threads):
            self.changed[taken.columns] = True
        step, self.state.pending = self.state.pending, None

        def evaluate(chunk: RowChunk) -> tuple[float, Array]:
            self.loss.apply(self.state.matrix, chunk, step)
            scores, rows = self.loss.pooled(chunk, self.eval_mask), slice(*chunk)
            target, weights = self.loss.target[rows], self.eval_weights[rows]
            total = (self.objective.losses(scores, target) * weights).sum(dtype=np.float64)
            return float(total), (target - scores[:, 0])[::every][weights[::every] > 0]

        every = len(self.loss.chunks)
        totals, residuals = zip(*threads.map(evaluate, self.loss.chunks, 8 * self.matrix.n_rows))
        total, weight, some = sum(totals), self.eval_total, np.concatenate(residuals)
        noise = self.objective.adapt(total / weight, some) if len(some) else 1.0
        self.search.params = self.search.params._replace(noise=noise * self.weight_noise)
        return total, weight

    def _keep(self) -> None:
        starts = self.state.matrix.starts
        for column in np.flatnonzero(self.changed).tolist():
            cells = slice(starts[column], starts[column + 1])
            self.kept[:, cells] = self.search.sums[:, cells]
        self.changed[:] = False

    def rewind(self, keep_last: bool, dropped: Array, threads: ThreadPool) -> tuple[float, float]:
        """Go back to the kept tables, less the `dropped` ones."""
        matrix = self.state.matrix
        if keep_last:
            self._keep()
        self.kept[:, np.repeat(dropped, matrix.n_cells)] = 0
        change = aligned_copy(self.kept - self.search.sums)
        moved = np.flatnonzero(np.logical_or.reduceat(change.any(axis=(0, 2)), matrix.starts[:-1]))
        self.state.pending = Update(moved, matrix.starts[moved], change)
        self.search.sums = aligned_copy(self.kept)
        return self.train(0, False, threads)

    def tables(self, threads: ThreadPool) -> Array:
        return self.search.sums

    def shift(self, threads: ThreadPool) -> Array:
        return np.asarray(self.shifts.mean(axis=1))

    def exchanges(self, threads: ThreadPool) -> dict[int, int]:
        return self.n_exchanged

    def counts(self, weights: Array | None, threads: ThreadPool) -> Array:
        """The training weight in each cell of this stage's tables."""
        in_training = np.zeros(self.matrix.n_rows)
        in_training[: self.n_training] = 1 if weights is None else weights
        return self.state.matrix.counts(in_training)

    def interaction_gain(self, candidates: Pairs, threads: ThreadPool) -> Array:
        every = 1 + self.matrix.n_rows // SCREENING_ROWS
        stats, rows = [], []
        for chunk in self.loss.chunks:
            stats.append(self.loss.statistics(self.matrix, chunk, None)[:, ::every].copy())
            rows.append(np.arange(*chunk, every))
        codes = self.matrix.codes.take(np.concatenate(rows), axis=1)
        return candidates.interaction_gain(
            codes, aligned_copy(np.concatenate(stats, axis=1)), threads
        )

    def out_of_bag_scores(self) -> tuple[Array, Array]:
        """For each training row, the mean score (or NaN) and shift of the members that lack it."""
        pooled = np.concatenate([self.loss.pooled(s, self.out_of_bag) for s in self.loss.chunks])
        pooled[self.out_of_bag == 0] = np.nan
        members = self.out_of_bag[: self.n_training]
        in_byte = np.arange(256)[:, None, None] >> np.arange(8) & 1
        low, high = ((in_byte * half).sum(axis=2) for half in np.split(self.shifts, 2, axis=1))
        shifts = (low[members & 255] + high[members >> 8]) / np.bitwise_count(members).clip(1)[
            :, None
        ]
        return pooled[: self.n_training].astype(np.float64), shifts
