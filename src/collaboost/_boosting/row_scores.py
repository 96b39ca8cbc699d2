"""Each member's score on each row, for a loss that is minimised by Newton steps."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.histograms import LONGEST_ROW_CHUNK, ROWS_IN_CACHE, RowChunk, add_chunks
from collaboost._compute.jit import aligned_copy, aligned_empty, kernel
from collaboost._compute.lanes import count_true, load, mask_of, store, total, where
from collaboost._losses.base import Loss
from collaboost._losses.derivatives import MEMBERS, N_MEMBERS

ROWS_FOR_MORE_TASKS = 16_000, 40_000, 130_000  # A task must repay a histogram of its own.
CENTRING_STEPS, CENTRED = 20, 0.02


class Update(NamedTuple):
    """Outputs × cells × lanes additions to the tables of some columns."""

    columns: Integers
    starts: Integers
    tables: Floats


def _count_tasks(n_rows: int) -> int:
    """A power of two or a multiple of 8, so that threads share them evenly."""
    if n_rows > 8 * LONGEST_ROW_CHUNK:
        return 8 * -(-n_rows // (8 * LONGEST_ROW_CHUNK))
    return 1 << sum(n_rows >= least for least in ROWS_FOR_MORE_TASKS)


def split_into_tasks(n_rows: int, n_tasks: int, chunk_rows: int) -> list[list[RowChunk]]:
    """Each has the same number of chunks, of up to `chunk_rows`."""
    size = -(-n_rows // (n_tasks * chunk_rows))
    edges = [n_rows * index // (n_tasks * size) for index in range(n_tasks * size + 1)]
    chunks = list(map(RowChunk, edges, edges[1:]))
    return [chunks[first : first + size] for first in range(0, len(chunks), size)]


class RowScores:
    def __init__(
        self, loss: Loss, target: Floats, weights: Floats, in_bag: Bitmasks, start: Floats
    ) -> None:
        """`start` has rows × outputs first scores. Bit i of `in_bag[row]` is for member i."""
        self.loss, self.in_bag = loss, in_bag
        self.target, self.weights = target.astype(np.float32), weights.astype(np.float32)
        self.tasks = split_into_tasks(len(target), _count_tasks(len(target)), ROWS_IN_CACHE)
        self.chunks = [chunk for task in self.tasks for chunk in task]
        self.scores = {}
        for chunk in self.chunks:
            shape = loss.n_outputs, chunk.stop - chunk.start, N_MEMBERS
            self.scores[chunk] = aligned_empty(shape, np.float32)
            self.scores[chunk][...] = start[chunk.start : chunk.stop].T[:, :, None]

    def __setstate__(self, state: dict[str, dict[RowChunk, Floats]]) -> None:
        scores = {chunk: aligned_copy(values) for chunk, values in state["scores"].items()}
        vars(self).update(state, scores=scores)

    def apply(self, matrix: BinnedMatrix, chunk: RowChunk, step: Update | None) -> None:
        if step is not None:
            add_tables(matrix.codes, chunk.start, *step, self.scores[chunk])

    def statistics(self, matrix: BinnedMatrix, chunk: RowChunk, step: Update | None) -> Floats:
        self.apply(matrix, chunk, step)
        scores, rows = self.scores[chunk], slice(*chunk)
        stats = aligned_empty((*scores.shape[:2], 2 * N_MEMBERS), np.float32)
        self.loss.derivatives(
            scores, self.target[rows, None], self.weights[rows, None], self.in_bag[rows], stats
        )
        return stats

    def centre_members(self, matrix: BinnedMatrix) -> Floats:
        """Start each member from its own rows' intercept, and return outputs × lanes shifts.

        The common start has seen a member's held-out rows. Where groups differ, no member could
        match it out of bag, and training would stop before it began.
        """
        shifts = np.zeros((self.loss.n_outputs, N_MEMBERS))
        for _ in range(CENTRING_STEPS):
            sums = np.sum(
                [self.statistics(matrix, s, None).sum(axis=1) for s in self.chunks],
                axis=0,
                dtype=float,
            )
            # The prior holds back a member that has only one class.
            step = np.clip((sums[:, :N_MEMBERS] - shifts) / (sums[:, N_MEMBERS:] + 1), -1, 1)
            if np.abs(step).max() < CENTRED:
                break
            shifts += step
            for scores in self.scores.values():
                scores += step[:, None].astype(np.float32)
        return shifts

    def residuals(self) -> Floats:
        """Outputs × rows × lanes: each member's negative gradient, on rows that it lacks too."""
        scores = np.concatenate(list(self.scores.values()), axis=1)
        stats = np.empty((*scores.shape[:2], 2 * N_MEMBERS), np.float32)
        everyone = ~np.zeros_like(self.in_bag)
        self.loss.derivatives(scores, self.target[:, None], self.weights[:, None], everyone, stats)
        return stats[..., :N_MEMBERS]

    def new_histograms(self, n_cells: int) -> Floats:
        shape = len(self.tasks), self.loss.n_outputs, n_cells, 2 * N_MEMBERS
        return aligned_empty(shape, np.float32)

    def combine(self, by_task: Floats) -> Floats:
        if len(by_task) > 1:
            add_chunks(by_task, by_task[0])
        return by_task[0]  # type: ignore[no-any-return]

    def pooled(self, chunk: RowChunk, members: Integers) -> Floats:
        """Rows × outputs: the mean score of the members whose bits are set in `members`, or 0."""
        return pool_members(self.scores[chunk], members[slice(*chunk)])


@kernel
def add_tables(
    codes: Integers, first: int, columns: Integers, starts: Integers, tables: Floats, scores: Floats
) -> None:
    for output in range(len(scores)):
        own = scores[output]
        for k in range(0, len(columns), 2):
            other = min(k + 1, len(columns) - 1)
            a, b = codes[columns[k], first:], codes[columns[other], first:]
            table_a, table_b = tables[output, starts[k] :], tables[output, starts[other] :]
            share = np.float32(other > k)
            for row in range(len(own)):
                step = load(table_a, a[row], MEMBERS) + load(table_b, b[row], MEMBERS) * share
                store(own, row, load(own, row, MEMBERS) + step)


@kernel
def pool_members(scores: Floats, members: Integers) -> Floats:
    pooled = np.empty((len(members), len(scores)), np.float32)
    for output in range(len(scores)):
        own = scores[output]
        for row in range(len(members)):
            out_of_bag = mask_of(members[row], MEMBERS)
            summed = total(where(out_of_bag, load(own, row, MEMBERS), 0.0))
            pooled[row, output] = summed / np.float32(max(1, count_true(out_of_bag)))
    return pooled
