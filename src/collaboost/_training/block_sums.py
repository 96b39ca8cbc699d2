"""The sums that the solver asks for: over one block of rows, and added up over the blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from collaboost._arrays import Floats, Integers
from collaboost._boosting.bags import N_FOLDS
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows, DatasetInfo
from collaboost._features.cell_sizes import CellSizes
from collaboost._features.exposure import observations_in
from collaboost._features.feature import Feature
from collaboost._features.target import number_groups
from collaboost._losses.base import HeldOutScores, Loss, ScoredRows
from collaboost._losses.row_derivatives import row_derivatives
from collaboost._model.axes import KnotAxis, Position
from collaboost._model.interpolation import sum_into_cells
from collaboost._model.terms import Term
from collaboost._solver.grids import Grid
from collaboost._solver.sums import CellSums, Counts, Gram, Noise, Scores
from collaboost._solver.tables import Layout, Table, add_to_cells, look_up
from collaboost._training.boosters import (
    BoosterSetup,
    at_most,
    bags_of,
    sum_of_terms,
    training_weights,
)
from collaboost._training.observations import Observations

CHUNK_ROWS, ROWS_PER_TASK, MOST_TASKS = 2048, 8192, 8
ROWS_FOR_SCALE = 20_000
TYPICAL_FREEDOM = 50  # the effective coefficients of a model
LARGEST_VALUE = 1e100  # A slope stops short of any beyond, as it does of infinity.

# A matrix is summed over about this many rows, or this many for each function if that is more.
SAMPLED_ROWS, ROWS_PER_FUNCTION = 5000, 8
SEED = 0x6A09E667F3BCC908  # Rows that were generated from the same seed would be no fair sample.


class Derivatives(NamedTuple):
    """Each is rows × outputs."""

    gradient: Floats
    hessian: Floats


class BlockSums:
    """Its methods that take `threads` are the steps that an executor runs."""

    def __init__(
        self, found: Observations, threads: ThreadPool, setup: BoosterSetup, info: DatasetInfo
    ) -> None:
        rows, loss = found.block.rows, setup.loss
        self.rows, self.loss, self.scaling = rows, loss, setup.scaling
        self.target, self.start = loss.scaled_target_and_start(
            setup.scaling, rows.target, rows.offset
        )
        self.groups = None if rows.groups is None else number_groups(rows.groups)
        self.strata = loss.strata(rows.target)
        self.is_used = np.ones(len(rows), bool)
        if setup.given_bags is not None:
            self.is_used = setup.given_bags[rows.numbers] != 0
        weights = training_weights(rows, loss, setup.class_weights) * self.is_used
        self.given_weights = self.weights = weights.astype(np.float64)
        left_out = ~bags_of(found.block, setup)[:, None] >> np.arange(N_FOLDS) & 1
        self.folds = np.where(left_out.any(axis=1), left_out.argmax(axis=1), -1).astype(np.int8)

        # How many observations with this target each row stands for, and how many in all.
        self.copies = np.ones(len(rows)) if rows.counts is None else rows.counts
        self.observations, amounts = self.copies * self.is_used, self.copies
        if info.exposure is not None:
            assert rows.values is not None
            exposures = rows.values[:, [f.name for f in info.features].index(info.exposure)]
            self.observations = self.observations * observations_in(
                exposures, rows.target.astype(float)
            )
            amounts = np.multiply(amounts, exposures)
        self.expected_noise = loss.nominal_dispersion(setup.scaling) / amounts
        self.cell_sizes = CellSizes(
            self.observations, rows.weights * self.is_used, self.groups, setup.min_cell_size
        )
        self.importances = self.given_weights / amounts

        n_tasks = min(MOST_TASKS, -(-len(rows) // ROWS_PER_TASK))
        size = -(-len(rows) // (n_tasks * CHUNK_ROWS))
        edges = (len(rows) * np.arange(n_tasks * size + 1) // (n_tasks * size)).tolist()
        chunks = list(map(slice, edges, edges[1:]))
        self.tasks = [chunks[first : first + size] for first in range(0, len(chunks), size)]

    def __sizeof__(self) -> int:
        own = {
            id(each): each.nbytes for each in vars(self).values() if isinstance(each, np.ndarray)
        }
        return self.rows.__sizeof__() + sum(own.values())

    def observations_in(self, *cells: Integers) -> Floats:
        """By row, given its cell along each axis."""
        return self.cell_sizes.by_row(*cells)

    def totals(self, threads: ThreadPool) -> tuple[float, float]:
        """Of the observations: by row, and as one cell that held them all would count them."""
        return float(self.observations.sum()), float(self.observations_in().sum())

    def _each_chunk(self, threads: ThreadPool, step: Callable[[slice], None], cost: int) -> None:
        threads.map(lambda chunks: list(map(step, chunks)), self.tasks, len(self.rows) * cost)

    def cells(self, layout: Layout, chunk: slice) -> Integers:
        return layout.cells(self.rows.matrix.codes, chunk.start, chunk.stop)

    def looked_up(self, threads: ThreadPool, scores: Scores, start: Floats | float) -> Floats:
        """Rows × outputs."""
        sums = np.empty((len(self.rows), scores.values.shape[1]))
        sums[...] = start

        def add(chunk: slice) -> None:
            look_up(self.cells(scores.layout, chunk), scores.values, sums[chunk])

        self._each_chunk(threads, add, len(scores.layout.axes))
        return sums

    def summed(self, threads: ThreadPool, layout: Layout, by_row: Floats) -> Floats:
        """Cells × the columns of `by_row`."""

        def add(chunks: list[slice]) -> Floats:
            sums = np.zeros((layout.n_cells, by_row.shape[1]))
            for chunk in chunks:
                add_to_cells(self.cells(layout, chunk), by_row[chunk], sums)
            return sums

        first, *others = threads.map(add, self.tasks, len(by_row) * len(layout.axes))
        return sum(others, first)

    def _weights(self, fold: int | None) -> Floats:
        return self.weights if fold is None else self.weights * (self.folds != fold)

    def _target(self, scores: Floats, fold: int | None) -> Floats:
        return self.target

    def deviance(self, scores: Floats) -> float:
        return float(self.weights @ self.loss.deviance(scores, self.target))

    def derivatives(self, threads: ThreadPool, scores: Floats, fold: int | None) -> Derivatives:
        target, weights, n_outputs = (
            self._target(scores, fold),
            self._weights(fold),
            scores.shape[1],
        )
        found = Derivatives(np.empty(scores.shape), np.empty(scores.shape))

        def fill(chunk: slice) -> None:
            own = scores[chunk], target[chunk], weights[chunk]
            found.gradient[chunk], found.hessian[chunk] = row_derivatives(self.loss, *own)

        self._each_chunk(threads, fill, 20 * n_outputs)
        found.hessian[...] *= self.loss.local_hessians(scores, self.target)
        if n_outputs > 1:  # Boosting doubles the diagonal. This is exact for even chances.
            found.hessian[...] *= n_outputs / (n_outputs - 1) / 2
        return found

    def squares(self, found: Derivatives) -> tuple[Floats, Floats]:
        """By row, the gradients' squares: as seen, and as the likelihood expects them."""
        hessians = found.hessian.sum(axis=1)
        seen = np.square(found.gradient).sum(axis=1) / self.copies
        expected = hessians * self.weights * self.expected_noise
        if self.loss.has_known_dispersion or not np.ptp(self.importances[self.is_used]):
            return seen, expected
        # The fit bends to a heavy row, whose own residual then hides its noise. It gets the usual.
        importances = (self.importances / self.importances[self.is_used].mean()).clip(1e-30)
        usual = (seen / importances**2).sum() / max((hessians / importances).sum(), 1e-300)
        excess = (importances - 1).clip(0)
        leverages = excess / (excess + len(seen) / TYPICAL_FREEDOM)
        seen += leverages * (usual * importances * hessians - seen)
        return seen, expected

    def adapt(self, threads: ThreadPool, scores: Scores) -> None:
        self.adapt_to(self.looked_up(threads, scores, self.start))

    def adapt_to(self, by_row: Floats) -> None:
        some = at_most(np.flatnonzero(self.is_used), ROWS_FOR_SCALE)
        rows = ScoredRows(by_row[some, 0], self.target[some], self.given_weights[some])
        self.loss, _ = self.loss.adapted(self.deviance(by_row) / self.weights.sum(), rows)
        self.weights = self.given_weights * self.loss.tempering(
            ScoredRows(by_row[:, 0], self.target, self.given_weights), self.expected_noise
        )

    def gradient(self, threads: ThreadPool, scores: Scores, fold: int | None) -> Floats:
        found = self.derivatives(threads, self.looked_up(threads, scores, self.start), fold)
        return self.summed(threads, scores.layout, found.gradient)

    def by_cell(self, threads: ThreadPool, scores: Scores, layout: Layout) -> Floats:
        found = self.derivatives(threads, self.looked_up(threads, scores, self.start), None)
        squares = self.squares(found)[self.loss.has_known_dispersion]
        return self.summed(threads, layout, np.column_stack([*found, squares]))

    def bin_sums(self, threads: ThreadPool, columns: Sequence[int]) -> list[Floats]:
        """For each column, its bins' weights, observations, and weighted values and squares."""
        matrix, values, weights = self.rows.matrix, self.rows.values, self.given_weights
        assert values is not None

        def of_column(column: int) -> Floats:
            codes, own = matrix.codes[column].astype(np.intp), values[:, column].astype(np.float64)
            own[~(np.abs(own) < LARGEST_VALUE)] = 0
            parts = weights, self.observations_in(codes), weights * own, weights * own * own
            return np.array([np.bincount(codes, part, matrix.n_cells[column]) for part in parts])

        return threads.map(of_column, columns, 10 * len(weights) * len(columns))

    def _position(self, grid: Grid, feature: Feature) -> Position:
        column, rows = grid.column, self.rows
        if grid.knots is None:
            return Position(
                grid.points()[column.places].take(rows.matrix.codes[column.index]), None
            )
        assert rows.values is not None
        axis = KnotAxis(column.index, grid.knots, feature.special)
        return axis.locate(feature, rows.values[:, column.index])

    def counts(
        self, threads: ThreadPool, terms: Sequence[Sequence[Grid]], features: Sequence[Feature]
    ) -> list[Floats]:
        """For each term, its points' observations, weights, and weights of the second class."""
        weights = self.rows.weights
        events = weights * (self.strata == 1)

        def of_term(grids: Sequence[Grid]) -> Floats:
            positions = [self._position(grid, features[grid.column.index]) for grid in grids]
            shape = [grid.n_points for grid in grids]
            parts = self.observations_in(*(each.cells for each in positions)), weights, events
            return np.array([sum_into_cells(positions, part, shape) for part in parts])

        return threads.map(of_term, terms, 30 * len(weights) * len(terms))

    def intercept_sums(
        self,
        threads: ThreadPool,
        terms: Sequence[Term],
        features: Sequence[Feature],
        intercept: Floats,
    ) -> Floats:
        """The gradient and the hessian of a finished model's intercept."""
        learnt = sum_of_terms(self.rows, terms, features, intercept - self.scaling.intercept)
        found = self.derivatives(threads, self.start + learnt / self.scaling.scale, None)
        return np.array([each.sum(axis=0) for each in found])

    def _held_out(self, threads: ThreadPool, by_fold: Sequence[Scores]) -> Floats:
        scores = np.array(self.start, np.float64)
        for fold, own in enumerate(by_fold):
            rows = np.flatnonzero(self.folds == fold)
            for some in np.array_split(rows, 1 + len(rows) // ROWS_PER_TASK):
                codes, part = self.rows.matrix.codes.take(some, axis=1), scores[some]
                look_up(own.layout.cells(codes, 0, len(some)), own.values, part)
                scores[some] = part
        return scores

    def held_out_scores(
        self, threads: ThreadPool, most: int | None, by_fold: Sequence[Scores]
    ) -> tuple[Integers, HeldOutScores]:
        """As a booster's, with each row scored by its fold's model."""
        rows, scaling = self.rows, self.scaling
        learnt = (self._held_out(threads, by_fold) - self.start) * scaling.scale
        start = scaling.intercept + (np.zeros_like(learnt) if rows.offset is None else rows.offset)
        chosen = self._scored(most)
        return rows.numbers[chosen], HeldOutScores(start, learnt, rows.target, rows.weights).take(
            chosen
        )

    def _scored(self, most: int | None) -> Integers:
        return at_most(np.flatnonzero(self.folds >= 0), most)

    def held_out_rows(self, threads: ThreadPool, most: int | None) -> BinnedRows:
        return self.rows.take(self._scored(most))

    def held_out_deviances(self, threads: ThreadPool, by_fold: Sequence[Scores]) -> Floats:
        """That of the folds' models, that of a constant, and the weight."""
        deviances = map(self.deviance, (self._held_out(threads, by_fold), self.start))
        return np.array([*deviances, self.weights.sum()])


def gram_of(
    block: BlockSums, threads: ThreadPool, scores: Scores, bases: Sequence[Floats], n_blocks: int
) -> Gram:
    layout, by_row = scores.layout, block.looked_up(threads, scores, block.start)
    gradient, hessian = found = block.derivatives(threads, by_row, None)
    (squares, expected), hessians = block.squares(found), hessian.sum(axis=1)
    by_cell = block.summed(threads, layout, np.column_stack([squares, expected, hessians]))
    by_table = zip(bases, layout.split(by_cell[:, :2]))
    seen, by_function = np.hstack([own.T @ basis**2 for basis, own in by_table])
    if not block.loss.has_known_dispersion:
        by_function = seen
    if block.groups is not None:  # The design effect
        by_function = by_function * _group_squares(block, layout, bases, gradient) / (seen + 1e-300)

    n_functions, n_outputs = sum(basis.shape[1] for basis in bases), hessian.shape[1]
    n_wanted = max(SAMPLED_ROWS / n_outputs, ROWS_PER_FUNCTION * n_functions / n_outputs**0.5)
    rarities = block.looked_up(threads, Scores(layout, _rarities(layout, by_cell[:, 2])), 0.0)
    draws = np.random.default_rng(SEED).random(len(squares))
    singles = [basis.astype(np.float32) for basis in bases]
    matrices = np.zeros((n_outputs, n_functions, n_functions))
    for matrix, own in zip(matrices, hessian.T):
        # A row is drawn by how much it may decide, so those of a rare level are all there.
        leverages = own * rarities[:, 0]
        chances = (leverages * (n_wanted / n_blocks / max(leverages.sum(), 1e-300))).clip(0, 1)
        rows = np.flatnonzero(draws < chances)
        part = partial(_part, block, layout, singles, np.sqrt(own / chances.clip(1e-300)))
        chunks = np.array_split(rows, 1 + len(rows) // CHUNK_ROWS)
        for first in range(0, len(chunks), 4):
            for each in threads.map(part, chunks[first : first + 4], len(rows) * n_functions):
                matrix += each
    noise = Noise(
        hessian=float(hessians.sum()),
        squares=float(squares.sum()),
        expected_squares=float(expected.sum()),
        n_rows=float(block.copies @ block.is_used),
        deviance=block.deviance(by_row),
    )
    return Gram(matrices, by_function, noise)


def _rarities(layout: Layout, hessians: Floats) -> Floats:
    """Cells × 1. Over the rows, each table's add up to 1 once they are weighted by the hessians."""
    n_filled = np.add.reduceat(hessians > 0, layout.starts[:-1])
    totals = hessians * n_filled.repeat(np.diff(layout.starts))
    return np.divide(1, totals, out=np.zeros_like(totals), where=totals > 1e-200)[:, None]


def _part(
    block: BlockSums, layout: Layout, bases: Sequence[Floats], roots: Floats, rows: Integers
) -> Floats:
    cells = layout.cells(block.rows.matrix.codes.take(rows, axis=1), 0, len(rows))
    cells -= layout.starts[:-1, None].astype(cells.dtype)
    design = np.hstack([basis.take(own, axis=0) for basis, own in zip(bases, cells)])
    design *= roots[rows, None].astype(np.float32)
    return np.asarray(design.T @ design)


def _group_squares(
    block: BlockSums, layout: Layout, bases: Sequence[Floats], gradient: Floats
) -> Floats:
    assert block.groups is not None
    found, n_groups = [], int(block.groups.max()) + 1
    cells = block.cells(layout, slice(0, len(gradient)))
    for basis, own, start in zip(bases, cells, layout.starts):
        places, shape = (block.groups, own - start), (n_groups, len(basis))
        by_group = (sparse.coo_array((each, places), shape) @ basis for each in gradient.T)
        found.append(np.sum([np.square(each).sum(axis=0) for each in by_group], axis=0))
    return np.concatenate(found)


def _total(parts: Sequence[Floats]) -> Floats:
    return sum(parts[1:], parts[0])


@dataclass(frozen=True)
class RowSums:
    blocks: Executor[BlockSums]
    loss: Loss
    features: Sequence[Feature]

    @property
    def n_outputs(self) -> int:
        return self.loss.n_outputs

    @property
    def has_known_dispersion(self) -> bool:
        return self.loss.has_known_dispersion

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return self.loss.log_likelihood(deviance, dispersion)

    def gradient(self, scores: Scores, fold: int | None) -> Floats:
        return _total(self.blocks.query(BlockSums.gradient, scores, fold))

    def by_cell(self, scores: Scores, tables: Sequence[Table]) -> list[CellSums]:
        if not tables:
            return []
        layout, n_outputs = Layout(tables), self.n_outputs
        both = layout.split(_total(self.blocks.query(BlockSums.by_cell, scores, layout)))
        return [CellSums(own[:, :n_outputs], own[:, n_outputs:-1], own[:, -1]) for own in both]

    def gram(self, scores: Scores, bases: Sequence[Floats]) -> Gram:
        if not self.has_known_dispersion:
            self.blocks.update(BlockSums.adapt, scores)
        by_block = self.blocks.query(gram_of, scores, bases, len(self.blocks))
        matrices, squares, noises = zip(*by_block)
        return Gram(_total(matrices), _total(squares), Noise(*np.sum(noises, axis=0).tolist()))

    def counts(self, terms: Sequence[Sequence[Grid]]) -> list[Counts]:
        by_block = self.blocks.query(BlockSums.counts, terms, self.features)
        return [Counts(*_total(parts)) for parts in zip(*by_block)]
