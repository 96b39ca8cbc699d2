"""The default learner's 16 members on one set of rows."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from collaboost._arrays import Booleans, Floats, Values
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.curve_steps import StepParams
from collaboost._boosting.histograms import RowChunk
from collaboost._boosting.loop import BoostingState, advance
from collaboost._boosting.pairs import Pairs
from collaboost._boosting.row_scores import RowScores, Update
from collaboost._boosting.shape_search import ShapeSearch, TableLayout
from collaboost._compute.executor import deep_copy
from collaboost._compute.jit import aligned_copy, aligned_empty
from collaboost._compute.threads import ThreadPool
from collaboost._losses.base import ScoredRows
from collaboost._losses.derivatives import N_MEMBERS

ROWS_FOR_NOISE = 8192


class Stage(NamedTuple):
    """What is trained for a while: the curves or, where `pairs` is given, those."""

    tables: TableLayout
    pairs: Pairs | None
    n_drawn: int
    params: StepParams
    resumes: bool = False  # whether it adds to the last stage's tables


class Evaluation(NamedTuple):
    """Sums over the rows that decide when to stop."""

    deviance: float
    weight: float


class NewtonBooster:
    """Its methods that take `threads` are the steps that an executor runs."""

    search: ShapeSearch

    def __init__(
        self,
        matrix: BinnedMatrix,
        row_scores: RowScores,
        *,
        n_training: int,  # Any further rows are for validation, and no member holds them.
        weight_noise: float,  # the factor by which uneven weights raise the noise
        seed: int,
        exchange: "Callable[[NewtonBooster], int] | None",
    ) -> None:
        self.matrix, self.row_scores, self.n_training = matrix, row_scores, n_training
        self.weight_noise, self.seed = weight_noise, seed
        self.shifts = row_scores.centre_members(matrix)
        self.exchange, self.n_exchanged = exchange, dict[int, int]()  # by round
        self.out_of_bag = ~row_scores.in_bag
        if exchange is not None:  # It picks rows by their labels, which biases those left out.
            self.out_of_bag[row_scores.in_bag != 0] = 0
        self.eval_mask = self.out_of_bag.copy()  # the members that score a row, for stopping
        if n_training < matrix.n_rows:
            self.eval_mask[:n_training] = 0
        self.eval_weights = row_scores.weights * (self.eval_mask != 0)
        self.eval_total = float(self.eval_weights.sum(dtype=np.float64))

    def _large_arrays(self) -> list[Values]:
        """Those that a copy shares. The scores change, but are copied as they are aligned."""
        stage_codes = [self.state.matrix.codes] if hasattr(self, "state") else []
        return [self.matrix.codes, *stage_codes, *self.row_scores.scores.values()]

    def __copy__(self) -> Self:
        return deep_copy(self, self._large_arrays())

    def __sizeof__(self) -> int:
        distinct = {id(array): array.nbytes for array in self._large_arrays()}
        return sum(distinct.values()) + 16 * self.matrix.n_rows

    def begin(self, threads: ThreadPool, stage: Stage) -> Evaluation:
        self.seed += 1 << 60
        self.n_exchanged = {}
        n_outputs = self.row_scores.loss.n_outputs
        search = ShapeSearch.of(
            stage.tables, stage.n_drawn, stage.params, self.seed % 2**62, n_outputs
        )
        if stage.resumes:
            search.sums = self.search.sums
        self.search = search
        matrix = self.matrix if stage.pairs is None else stage.pairs.matrix(self.matrix, threads)
        self.state = BoostingState(matrix, self.row_scores, self.search)
        self.kept = search.sums.copy()
        self.changed = np.zeros(len(matrix.n_cells), bool)  # since the tables were last kept
        return self._evaluate(threads)

    def train(self, threads: ThreadPool, n_rounds: int, keep_first: bool) -> Evaluation:
        """`keep_first` keeps the tables as they are, for `rewind`."""
        if keep_first:
            self._keep()
        if self.exchange is not None and self.state.round:
            self.n_exchanged[self.state.round] = self.exchange(self)
        for taken in advance(self.state, n_rounds, threads):
            self.changed[taken.columns] = True
        return self._evaluate(threads)

    def _evaluate(self, threads: ThreadPool) -> Evaluation:
        """Apply the pending step, and let the loss and the noise follow the held-out residuals."""
        step, self.state.pending = self.state.pending, None
        row_scores, every = self.row_scores, max(1, round(self.matrix.n_rows / ROWS_FOR_NOISE))

        def evaluate(chunks: list[RowChunk]) -> tuple[float, ScoredRows]:
            pooled = []
            for chunk in chunks:
                row_scores.apply(self.state.matrix, chunk, step)
                pooled.append(row_scores.pooled(chunk, self.eval_mask))
            scores, rows = np.concatenate(pooled), slice(chunks[0].start, chunks[-1].stop)
            target, weights = row_scores.target[rows], self.eval_weights[rows]
            total = (row_scores.loss.deviance(scores, target) * weights).sum(dtype=np.float64)
            some = every * np.flatnonzero(weights[::every])
            return float(total), ScoredRows(scores[some, 0], target[some], weights[some])

        totals, parts = zip(*threads.map(evaluate, row_scores.tasks, 8 * self.matrix.n_rows))
        total, some, noise = sum(totals), ScoredRows(*map(np.concatenate, zip(*parts))), 1.0
        if len(some.target):
            row_scores.loss, noise = row_scores.loss.adapted(total / self.eval_total, some)
        self.search.params = self.search.params._replace(
            noise=noise * self.weight_noise, penalty_scale=row_scores.loss.penalty_scale(noise)
        )
        return Evaluation(total, self.eval_total)

    def _keep(self) -> None:
        starts = self.state.matrix.starts
        for column in np.flatnonzero(self.changed).tolist():
            cells = slice(starts[column], starts[column + 1])
            self.kept[:, cells] = self.search.sums[:, cells]
        self.changed[:] = False

    def rewind(self, threads: ThreadPool, keep_last: bool, dropped: Booleans) -> Evaluation:
        """Go back to the kept tables, less the `dropped` ones."""
        matrix = self.state.matrix
        if keep_last:
            self._keep()
        self.kept[:, np.repeat(dropped, matrix.n_cells)] = 0
        change = aligned_copy(self.kept - self.search.sums)
        moved = np.flatnonzero(np.logical_or.reduceat(change.any(axis=(0, 2)), matrix.starts[:-1]))
        self.state.pending = Update(moved, matrix.starts[moved], change)
        self.search.sums = aligned_copy(self.kept)
        return self._evaluate(threads)

    def tables(self, threads: ThreadPool) -> Floats:
        return self.search.sums

    def intercepts(self, threads: ThreadPool) -> Floats:
        return self.shifts

    def exchanges(self, threads: ThreadPool) -> dict[int, int]:
        return self.n_exchanged

    def counts(self, threads: ThreadPool, weights: Floats | None = None) -> Floats:
        """The training weight in each cell of this stage's tables."""
        in_training = np.zeros(self.matrix.n_rows)
        in_training[: self.n_training] = 1 if weights is None else weights
        return self.state.matrix.counts(in_training)

    def interaction_gain(self, threads: ThreadPool, candidates: Pairs, most_rows: int) -> Floats:
        every = 1 + self.matrix.n_rows // most_rows
        row_scores = self.row_scores
        rows = [np.arange(*chunk, every) for chunk in row_scores.chunks]
        shape = row_scores.loss.n_outputs, sum(map(len, rows)), 2 * N_MEMBERS
        stats, ends = aligned_empty(shape, np.float32), np.cumsum(list(map(len, rows)))
        for chunk, part in zip(row_scores.chunks, np.split(stats, ends[:-1], axis=1)):
            part[...] = row_scores.statistics(self.matrix, chunk, None)[:, ::every]
        codes = self.matrix.codes.take(np.concatenate(rows), axis=1)
        return candidates.interaction_gain(codes, stats, threads)

    def out_of_bag_scores(self) -> tuple[Floats, Floats]:
        """For each training row, the mean score (or NaN) and shift of the members that lack it."""
        pooled = np.concatenate(
            [self.row_scores.pooled(s, self.out_of_bag) for s in self.row_scores.chunks]
        )
        pooled[self.out_of_bag == 0] = np.nan
        members = self.out_of_bag[: self.n_training]
        in_byte = np.arange(256)[:, None, None] >> np.arange(8) & 1
        low, high = ((in_byte * half).sum(axis=2) for half in np.split(self.shifts, 2, axis=1))
        n_members = np.bitwise_count(members).clip(1)[:, None]
        shifts = (low[members & 255] + high[members >> 8]) / n_members
        return pooled[: self.n_training].astype(np.float64), shifts
