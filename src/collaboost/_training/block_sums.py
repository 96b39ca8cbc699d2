"""Sums over one block of rows, for the solver and for the cells of finished terms."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from math import prod
from operator import iadd
from typing import NamedTuple, Self

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._boosting.row_scores import split_into_tasks
from collaboost._compute.threads import Result, ThreadPool
from collaboost._datasets.dataset import BinnedRows
from collaboost._features.cell_sizes import CellSizes
from collaboost._features.exposure import observations_in
from collaboost._losses.base import HeldOutScores, ScoredRows
from collaboost._losses.row_derivatives import row_derivatives
from collaboost._model.axes import KnotAxis, Position
from collaboost._model.terms import Term
from collaboost._solver.grids import Grid
from collaboost._solver.sums import Scores
from collaboost._solver.tables import Layout, add_to_cells, look_up
from collaboost._training.blocks import Block, OutOfBag, at_most, numbered_groups, training_weights
from collaboost._training.positions import position_on, sums_at

CHUNK_ROWS, ROWS_PER_TASK, MOST_TASKS = 2048, 8192, 8
MOST_KNOWN_CELLS = 1 << 23
ROWS_FOR_SCALE = 20_000
TYPICAL_FREEDOM = 50  # the effective coefficients of a model
LARGEST_VALUE = 1e100  # A slope stops short of any beyond, as it does of infinity.


class Derivatives(NamedTuple):
    """Each is rows × outputs."""

    gradient: Floats
    hessian: Floats


class BlockSums:
    """Its methods that take `threads` are the steps that an executor runs."""

    def __init__(self, block: Block, threads: ThreadPool, min_cell_size: float | None) -> None:
        self.block, self.min_cell_size = block, min_cell_size
        self.rows, self.loss = rows, loss = block.rows, block.loss
        self.target, self.start = loss.scaled_target_and_start(
            block.scaling, rows.target, rows.offset
        )
        self.groups, self.strata = numbered_groups(rows), loss.strata(rows.target)
        self.is_used: Booleans = block.in_bag != 0
        weights = training_weights(rows, loss, block.class_weights) * self.is_used
        self.given_weights = self.weights = weights.astype(np.float64)

        # How many observations with this target each row stands for, and how many in all.
        self.copies = np.ones(len(rows)) if rows.counts is None else rows.counts
        self.observations, amounts = self.copies * self.is_used, self.copies
        if rows.exposures is not None:
            self.observations *= observations_in(rows.exposures, rows.target.astype(float))
            amounts = amounts * rows.exposures
        self.expected_noise = loss.nominal_dispersion(block.scaling) / amounts
        self.cell_sizes = CellSizes(
            self.observations, rows.weights * self.is_used, self.groups, min_cell_size
        )
        self.importances = self.given_weights / amounts

        n_tasks = min(MOST_TASKS, -(-len(rows) // ROWS_PER_TASK))
        tasks = split_into_tasks(len(rows), n_tasks, CHUNK_ROWS)
        self.tasks = [[slice(*chunk) for chunk in task] for task in tasks]
        # The solver scores one layout many times in a row, so its rows' cells are kept.
        self._known: tuple[Layout | None, dict[tuple[int, int], Integers]] = None, {}

    def __sizeof__(self) -> int:
        own = {
            id(each): each.nbytes for each in vars(self).values() if isinstance(each, np.ndarray)
        }
        return self.rows.__sizeof__() + sum(own.values())

    def with_folds(self, threads: ThreadPool, folds: Integers) -> Self:
        """It keeps what `adapt` has found, so that its folds' models have the same objective."""
        found = type(self)(self.block._replace(folds=folds), threads, self.min_cell_size)
        found.loss, found.weights = self.loss, self.weights
        return found

    def observations_in(self, *cells: Integers) -> Floats:
        """By row, given its cell along each axis."""
        return self.cell_sizes.by_row(*cells)

    def n_observations(self, threads: ThreadPool) -> tuple[float, float]:
        """By row, and as one cell that held them all would count them."""
        return float(self.observations.sum()), float(self.observations_in().sum())

    def each_span(
        self, threads: ThreadPool, step: Callable[[slice], Result], cost: int
    ) -> list[Result]:
        """A span is all of one task's chunks. `cost` is by row."""
        spans = [slice(chunks[0].start, chunks[-1].stop) for chunks in self.tasks]
        return threads.map(step, spans, len(self.rows) * cost)

    def cells(self, layout: Layout, chunk: slice) -> Integers:
        known_layout, known = self._known
        known = known if layout is known_layout else {}
        if (key := (chunk.start, chunk.stop)) not in known:
            known[key] = layout.cells(self.rows.matrix.codes, *key)
        return known[key]

    def looked_up(self, threads: ThreadPool, scores: Scores, start: Floats | float) -> Floats:
        """Rows × outputs."""
        sums = np.empty((len(self.rows), scores.values.shape[1]))
        start = np.broadcast_to(start, sums.shape)
        is_small = len(self.rows) * len(scores.layout.axes) <= MOST_KNOWN_CELLS
        if is_small and scores.layout is not self._known[0]:
            self._known = scores.layout, {}

        def add(chunks: list[slice]) -> None:
            for chunk in chunks:
                sums[chunk] = start[chunk]
                look_up(self.cells(scores.layout, chunk), scores.values, sums[chunk])

        threads.map(add, self.tasks, len(sums) * len(scores.layout.axes))
        return sums

    def summed(self, threads: ThreadPool, layout: Layout, *by_row: Floats) -> Floats:
        """Cells × all their columns, side by side."""
        width = sum(prod(each.shape[1:]) for each in by_row)

        def add(chunks: list[slice]) -> Floats:
            sums = np.zeros((layout.n_cells, width))
            for chunk in chunks:
                own = np.column_stack([each[chunk] for each in by_row])
                add_to_cells(self.cells(layout, chunk), np.ascontiguousarray(own), sums)
            return sums

        return reduce(iadd, threads.map(add, self.tasks, len(self.rows) * len(layout.axes)))

    def _weights(self, fold: int | None) -> Floats:
        return (
            self.weights if fold is None else np.asarray(self.weights * (self.block.folds != fold))
        )

    def _target(self, scores: Floats, fold: int | None) -> Floats:
        return self.target

    def deviance(self, threads: ThreadPool, scores: Floats) -> float:
        def of_span(rows: slice) -> float:
            return float(self.weights[rows] @ self.loss.deviance(scores[rows], self.target[rows]))

        return sum(self.each_span(threads, of_span, 20 * scores.shape[1]))

    def derivatives(self, threads: ThreadPool, scores: Floats, fold: int | None) -> Derivatives:
        target, weights = self._target(scores, fold), self._weights(fold)
        found = Derivatives(np.empty(scores.shape), np.empty(scores.shape))
        # Boosting doubles the diagonal. This share of that is exact for even chances.
        share = 1 if (n_outputs := scores.shape[1]) == 1 else n_outputs / (n_outputs - 1) / 2

        def fill(rows: slice) -> None:
            gradient, hessian = row_derivatives(
                self.loss, scores[rows], target[rows], weights[rows]
            )
            found.gradient[rows], found.hessian[rows] = gradient, hessian
            found.hessian[rows] *= share * self.loss.local_hessians(scores[rows], self.target[rows])

        self.each_span(threads, fill, 20 * n_outputs)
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
        self.adapt_to(threads, self.looked_up(threads, scores, self.start))

    def adapt_to(self, threads: ThreadPool, by_row: Floats) -> None:
        some = at_most(np.flatnonzero(self.is_used), ROWS_FOR_SCALE)
        rows = ScoredRows(by_row[some, 0], self.target[some], self.given_weights[some])
        self.loss, _ = self.loss.adapted(self.deviance(threads, by_row) / self.weights.sum(), rows)
        self.weights = self.given_weights * self.loss.tempering(
            ScoredRows(by_row[:, 0], self.target, self.given_weights), self.expected_noise
        )

    def gradient(self, threads: ThreadPool, scores: Scores, fold: int | None) -> Floats:
        found = self.derivatives(threads, self.looked_up(threads, scores, self.start), fold)
        return self.summed(threads, scores.layout, found.gradient)

    def by_cell(self, threads: ThreadPool, scores: Scores, layout: Layout) -> Floats:
        found = self.derivatives(threads, self.looked_up(threads, scores, self.start), None)
        squares = self.squares(found)[self.loss.has_known_dispersion]
        # The last is given twice, since four columns add as one vector.
        return self.summed(threads, layout, *found, squares, squares)[:, :-1]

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

    def _position(self, grid: Grid) -> Position:
        column, rows, feature = grid.column, self.rows, self.block.features[grid.column.index]
        if grid.knots is None:
            points = grid.points()[column.places]
            return Position(points.take(rows.matrix.codes[column.index]), None)
        return position_on(KnotAxis(column.index, grid.knots, feature.special), feature, rows)

    def _counts(self, positions: Sequence[Position], shape: Sequence[int]) -> Floats:
        """The fields of `Counts`, in one array."""
        observations = self.observations_in(*(each.cells for each in positions))
        return sums_at(positions, (observations, *self._weights_and_events), shape)

    @cached_property
    def _weights_and_events(self) -> tuple[Floats, Floats]:
        weights = np.ascontiguousarray(self.rows.weights, float)
        return weights, weights * (self.strata == 1)

    def grid_counts(self, threads: ThreadPool, terms: Sequence[Sequence[Grid]]) -> list[Floats]:
        def count(grids: Sequence[Grid]) -> Floats:
            return self._counts(list(map(self._position, grids)), [g.n_points for g in grids])

        return threads.map(count, terms, 30 * len(self.rows) * len(terms))

    def term_counts(self, threads: ThreadPool, terms: Sequence[Term]) -> list[Floats]:
        def count(term: Term) -> Floats:
            return self._counts(self.block.positions_in(term), term.values.shape[:-1])

        return threads.map(count, terms, 30 * len(self.rows) * len(terms))

    def intercept_sums(
        self, threads: ThreadPool, terms: Sequence[Term], intercept: Floats
    ) -> Floats:
        """The gradient and the hessian of a finished model's intercept."""
        scaling = self.block.scaling
        learnt = self.block.sum_of_terms(terms, intercept - scaling.intercept)
        found = self.derivatives(threads, self.start + learnt / scaling.scale, None)
        return np.array([each.sum(axis=0) for each in found])

    def _held_out(self, threads: ThreadPool, by_fold: Sequence[Scores]) -> Floats:
        scores = np.array(self.start, np.float64)

        def add(fold: int) -> None:
            rows, (layout, values) = np.flatnonzero(self.block.folds == fold), by_fold[fold]
            for some in np.array_split(rows, 1 + len(rows) // CHUNK_ROWS):
                codes, part = self.rows.matrix.codes.take(some, axis=1), scores[some]
                look_up(layout.cells(codes, 0, len(some)), values, part)
                scores[some] = part

        threads.map(add, range(len(by_fold)), scores.size * len(by_fold[0].layout.axes))
        return scores

    def held_out_scores(
        self, threads: ThreadPool, most: int | None, by_fold: Sequence[Scores]
    ) -> OutOfBag:
        """As a booster's, with each row scored by its fold's model."""
        rows, scaling = self.rows, self.block.scaling
        learnt = (self._held_out(threads, by_fold) - self.start) * scaling.scale
        start = scaling.intercept + (np.zeros_like(learnt) if rows.offset is None else rows.offset)
        found = HeldOutScores(start, learnt, rows.target, rows.weights)
        return OutOfBag(rows.numbers, found).take(self._scored(most))

    def _scored(self, most: int | None) -> Integers:
        return at_most(np.flatnonzero(self.block.folds >= 0), most)

    def held_out_rows(self, threads: ThreadPool, most: int | None) -> BinnedRows:
        return self.rows.take(self._scored(most))

    def held_out_deviances(self, threads: ThreadPool, by_fold: Sequence[Scores]) -> Floats:
        """That of the folds' models, that of a constant, and the weight."""
        both = self._held_out(threads, by_fold), self.start
        return np.array([*(self.deviance(threads, each) for each in both), self.weights.sum()])
