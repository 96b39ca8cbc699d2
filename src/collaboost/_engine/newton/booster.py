"""The default learner's 16 members on one set of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from collaboost._compute.jit import Array, aligned_copy
from collaboost._compute.threads import Workers
from collaboost._engine.binned_matrix import Grid
from collaboost._engine.boosting import Block, advance
from collaboost._engine.histograms import Stripe
from collaboost._engine.newton.curve_steps import Rules
from collaboost._engine.newton.pairs import Pairs
from collaboost._engine.newton.row_scores import NewtonLoss, Update
from collaboost._engine.newton.shape_search import ShapeSearch, Tables
from collaboost._losses.objectives import Objective

SCREENING_ROWS = 30_000


@dataclass(frozen=True)
class Sample:
    """Training rows, then any validation rows, which no member holds."""

    grid: Grid
    target: Array
    weights: Array
    start: Array  # rows × outputs
    held: Array
    n_training: int


class Stage(NamedTuple):
    """What is trained for a while: the curves or, where `pairs` is given, those."""

    tables: Tables
    pairs: Pairs | None
    n_drawn: int
    rules: Rules


class Crew:
    """The schedule's methods all take `workers` last, so that they are called in one way."""

    def __init__(
        self,
        sample: Sample,
        objective: Objective,
        seed: int,
        exchange: "Callable[[Crew], int] | None",
    ) -> None:
        self.grid, self.objective, self.seed = sample.grid, objective, seed
        self.loss = NewtonLoss(objective, sample.target, sample.weights, sample.held, sample.start)
        self.shifts = self.loss.centre_members(self.grid)
        self.n_training, self.out_of_bag = sample.n_training, ~sample.held
        self.exchange, self.n_exchanged = exchange, dict[int, int]()  # by round
        # An exchange picks rows by their labels, which biases the votes on the rest.
        if exchange is not None:
            self.out_of_bag[sample.held != 0] = 0
        self.judges = self.out_of_bag.copy()  # The members that vote on a row, for stopping.
        if sample.n_training < len(sample.held):
            self.judges[: sample.n_training] = 0
        self.judged = self.loss.weights * (self.judges != 0)
        self.judged_weight = float(self.judged.sum(dtype=np.float64))
        self.weight_noise = float(np.mean(sample.weights[: sample.n_training] ** 2))

    def begin(self, stage: Stage, workers: Workers) -> tuple[float, float]:
        self.seed += 1 << 60
        self.n_exchanged = {}
        n_outputs = self.objective.n_outputs
        self.search = ShapeSearch.of(
            stage.tables, stage.n_drawn, stage.rules, self.seed % 2**62, n_outputs
        )
        grid = self.grid if stage.pairs is None else stage.pairs.grid(self.grid)
        self.block = Block(grid, self.loss, self.search)
        self.kept = np.zeros_like(self.search.sums)
        self.changed = np.zeros(len(grid.n_cells), bool)  # since the tables were last kept
        return self.train(0, False, workers)

    def train(self, n_rounds: int, keep_first: bool, workers: Workers) -> tuple[float, float]:
        """Returns the judged rows' loss and weight. `keep_first` keeps the tables as they are."""
        if keep_first:
            self._keep()
        if self.exchange is not None and n_rounds and self.block.round:
            self.n_exchanged[self.block.round] = self.exchange(self)
        for taken in advance(self.block, n_rounds, workers):
            self.changed[taken.columns] = True
        step, self.block.pending = self.block.pending, None

        def judge(stripe: Stripe) -> tuple[float, Array]:
            self.loss.apply(self.block.grid, stripe, step)
            scores, rows = self.loss.pooled(stripe, self.judges), slice(*stripe)
            target, weights = self.loss.target[rows], self.judged[rows]
            total = (self.objective.losses(scores, target) * weights).sum(dtype=np.float64)
            return float(total), (target - scores[:, 0])[::every][weights[::every] > 0]

        every = len(self.loss.stripes)
        totals, residuals = zip(*workers.map(judge, self.loss.stripes, 8 * self.grid.n_rows))
        total, weight, some = sum(totals), self.judged_weight, np.concatenate(residuals)
        noise = self.objective.adapt(total / weight, some) if len(some) else 1.0
        self.search.rules = self.search.rules._replace(noise=noise * self.weight_noise)
        return total, weight

    def _keep(self) -> None:
        starts = self.block.grid.starts
        for column in np.flatnonzero(self.changed).tolist():
            cells = slice(starts[column], starts[column + 1])
            self.kept[:, cells] = self.search.sums[:, cells]
        self.changed[:] = False

    def rewind(self, keep_last: bool, dropped: Array, workers: Workers) -> tuple[float, float]:
        """Go back to the kept tables, less the `dropped` ones."""
        grid = self.block.grid
        if keep_last:
            self._keep()
        self.kept[:, np.repeat(dropped, grid.n_cells)] = 0
        change = aligned_copy(self.kept - self.search.sums)
        moved = np.flatnonzero(np.logical_or.reduceat(change.any(axis=(0, 2)), grid.starts[:-1]))
        self.block.pending = Update(moved, grid.starts[moved], change)
        self.search.sums = aligned_copy(self.kept)
        return self.train(0, False, workers)

    def tables(self, workers: Workers) -> Array:
        return self.search.sums

    def shift(self, workers: Workers) -> Array:
        return np.asarray(self.shifts.mean(axis=1))

    def exchanges(self, workers: Workers) -> dict[int, int]:
        return self.n_exchanged

    def counts(self, weights: Array | None, workers: Workers) -> Array:
        """The training weight in each cell of this stage's tables."""
        in_training = np.zeros(self.grid.n_rows)
        in_training[: self.n_training] = 1 if weights is None else weights
        return self.block.grid.counts(in_training)

    def promise(self, candidates: Pairs, workers: Workers) -> Array:
        every = 1 + self.grid.n_rows // SCREENING_ROWS
        stats, rows = [], []
        for stripe in self.loss.stripes:
            stats.append(self.loss.statistics(self.grid, stripe, None)[:, ::every].copy())
            rows.append(np.arange(*stripe, every))
        codes = self.grid.codes.take(np.concatenate(rows), axis=1)
        return candidates.promise(codes, aligned_copy(np.concatenate(stats, axis=1)), workers)

    def votes(self) -> tuple[Array, Array]:
        """For each training row, the mean score (or NaN) and shift of the members that lack it."""
        pooled = np.concatenate([self.loss.pooled(s, self.out_of_bag) for s in self.loss.stripes])
        pooled[self.out_of_bag == 0] = np.nan
        voters = self.out_of_bag[: self.n_training]
        in_byte = np.arange(256)[:, None, None] >> np.arange(8) & 1
        low, high = ((in_byte * half).sum(axis=2) for half in np.split(self.shifts, 2, axis=1))
        shifts = (low[voters & 255] + high[voters >> 8]) / np.bitwise_count(voters).clip(1)[:, None]
        return pooled[: self.n_training].astype(np.float64), shifts
