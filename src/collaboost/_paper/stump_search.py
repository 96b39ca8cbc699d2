"""The paper's proposer: each member's best stump over all columns."""

from itertools import pairwise

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.histograms import make_feature_chunk
from collaboost._boosting.loop import BoostingState
from collaboost._compute.jit import aligned_empty, kernel
from collaboost._compute.lanes import width_of
from collaboost._compute.threads import ONE_THREAD, ThreadPool
from collaboost._paper.stump_errors import categorical_errors, choose, numeric_errors
from collaboost._paper.stumps import STUMP, TOL, Stumps

# Cells × lanes in one histogram. Wider tables are searched a feature chunk at a time.
CHUNK_SIZE = 1 << 17
EVERY_LANE = 0xFFFF


class StumpSearch:
    def __init__(self, matrix: BinnedMatrix, n_lanes: int) -> None:
        self.n_lanes = n_lanes
        self.n_sides = int(matrix.n_cells[matrix.categorical].max(initial=0))
        breaks = np.flatnonzero(np.diff(matrix.starts[:-1] * n_lanes // CHUNK_SIZE)) + 1
        edges = [0, *breaks.tolist(), len(matrix.n_cells)]
        self.feature_chunks = [
            make_feature_chunk(np.arange(a, b), matrix.n_cells) for a, b in pairwise(edges)
        ]
        self.anywhere = np.full(matrix.starts[-1], EVERY_LANE, np.uint16)
        # This round's histogram, if one feature chunk holds it all, for a second search.
        self.kept: Floats | None = None

    def propose(self, state: BoostingState[Stumps], threads: ThreadPool) -> Stumps:
        self.kept = state.histogram(self.feature_chunks[0], threads)
        return self.search(state, self.anywhere, threads)

    def search(
        self, state: BoostingState[Stumps], allowed: Integers, threads: ThreadPool
    ) -> Stumps:
        """The best stumps on the present weights, among the cuts that `allowed` marks."""
        unbounded = np.full(self.n_lanes, np.inf)
        if len(self.feature_chunks) == 1:
            return self._search_chunk(state, 0, allowed, unbounded, threads)

        def search_chunk(index: int) -> tuple[Stumps, Floats]:
            lowest = unbounded.copy()
            return self._search_chunk(state, index, allowed, lowest, ONE_THREAD), lowest

        cost = state.matrix.codes.size + len(allowed) * self.n_lanes
        found, lowests = zip(*threads.map(search_chunk, range(len(self.feature_chunks)), cost))
        self.kept = None
        lowest = np.min(lowests, axis=0)
        best: Stumps = found[0].at(slice(None))
        for lane, index in enumerate(np.argmax(np.array(lowests) <= lowest + TOL, axis=0)):
            stumps = found[index]
            if (
                lowests[index][lane] > lowest[lane]
            ):  # Its ties were judged against too high an error.
                stumps = self._search_chunk(state, index, allowed, lowest, threads)
            best.records[lane], best.sides[lane] = stumps.records[lane], stumps.sides[lane]
        return best

    def _search_chunk(
        self,
        state: BoostingState[Stumps],
        index: int,
        allowed: Integers,
        lowest: Floats,
        threads: ThreadPool,
    ) -> Stumps:
        feature_chunk, matrix, n_lanes = self.feature_chunks[index], state.matrix, self.n_lanes
        histogram = self.kept if index == 0 else None
        if histogram is None:
            histogram = state.histogram_after(None, feature_chunk, threads)
        first, n_columns, n_cells = (
            feature_chunk.columns[0],
            len(feature_chunk.columns),
            histogram.shape[1],
        )
        categorical, allowed = (
            matrix.categorical[first : first + n_columns],
            allowed[matrix.starts[first] :],
        )
        errors, least = aligned_empty((n_cells, 2, n_lanes), float), np.empty((n_columns, n_lanes))
        ranks = np.empty((n_cells if self.n_sides else 0, n_lanes), np.int32)
        shared = histogram, feature_chunk.starts, categorical, allowed, errors, least
        numeric_errors(*shared, width_of(n_lanes))
        if self.n_sides:
            categorical_errors(*shared, ranks)
        stumps = Stumps(np.zeros(n_lanes, STUMP), np.zeros((n_lanes, self.n_sides), np.int8))
        choose(histogram, *feature_chunk, categorical, errors, least, ranks, lowest, *stumps)
        return stumps

    def move_weight(
        self,
        matrix: BinnedMatrix,
        lane: int,
        weight: float,
        source: tuple[int, int],
        target: tuple[int, int],
    ) -> None:
        """Follow a weight from one (class, row) to another, or forget the histogram."""
        if self.kept is not None and not _move(
            self.kept, matrix.starts, matrix.codes, lane, weight, source, target
        ):
            self.kept = None


@kernel
def _move(
    histogram: Floats,
    starts: Integers,
    codes: Integers,
    lane: int,
    weight: float,
    source: tuple[int, int],
    target: tuple[int, int],
) -> bool:
    """False where a subtraction would leave mostly rounding error."""
    for column in range(len(codes)):
        cell = starts[column] + codes[column, source[1]]
        histogram[source[0], cell, lane] -= weight
        if histogram[source[0], cell, lane] < weight / 8:
            return False
        histogram[target[0], starts[column] + codes[column, target[1]], lane] += weight
    return True
