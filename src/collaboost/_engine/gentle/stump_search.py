"""The paper's proposer: each member's best stump over all columns."""

from itertools import pairwise

import numpy as np

from collaboost._compute.jit import Array, aligned_empty, kernel
from collaboost._compute.lanes import width_of
from collaboost._compute.threads import ALONE, Workers
from collaboost._engine.binned_matrix import Grid
from collaboost._engine.boosting import Block
from collaboost._engine.gentle.stump_errors import categorical_errors, choose, numeric_errors
from collaboost._engine.gentle.stumps import STUMP, TOL, Stumps
from collaboost._engine.histograms import panel_of

# Cells × lanes in one histogram. Wider tables are searched a panel at a time.
PANEL_SIZE = 1 << 17
EVERY_LANE = 0xFFFF


class StumpSearch:
    def __init__(self, grid: Grid, n_lanes: int) -> None:
        self.n_lanes = n_lanes
        self.n_sides = int(grid.n_cells[grid.categorical].max(initial=0))
        breaks = np.flatnonzero(np.diff(grid.starts[:-1] * n_lanes // PANEL_SIZE)) + 1
        edges = [0, *breaks.tolist(), len(grid.n_cells)]
        self.panels = [panel_of(np.arange(a, b), grid.n_cells) for a, b in pairwise(edges)]
        self.anywhere = np.full(grid.starts[-1], EVERY_LANE, np.uint16)
        # This round's histogram, if one panel holds it all, for a second search.
        self.kept: Array | None = None

    def propose(self, block: Block[Stumps], workers: Workers) -> Stumps:
        self.kept = block.histogram(self.panels[0], workers)
        return self.search(block, self.anywhere, workers)

    def search(self, block: Block[Stumps], allowed: Array, workers: Workers) -> Stumps:
        """The best stumps on the present weights, among the cuts that `allowed` marks."""
        unbounded = np.full(self.n_lanes, np.inf)
        if len(self.panels) == 1:
            return self._search_panel(block, 0, allowed, unbounded, workers)

        def search_panel(index: int) -> tuple[Stumps, Array]:
            lowest = unbounded.copy()
            return self._search_panel(block, index, allowed, lowest, ALONE), lowest

        cost = block.grid.codes.size + len(allowed) * self.n_lanes
        found, lowests = zip(*workers.map(search_panel, range(len(self.panels)), cost))
        self.kept = None
        lowest = np.min(lowests, axis=0)
        best: Stumps = found[0].at(slice(None))
        for lane, index in enumerate(np.argmax(np.array(lowests) <= lowest + TOL, axis=0)):
            stumps = found[index]
            if (
                lowests[index][lane] > lowest[lane]
            ):  # Its ties were judged against too high an error.
                stumps = self._search_panel(block, index, allowed, lowest, workers)
            best.records[lane], best.sides[lane] = stumps.records[lane], stumps.sides[lane]
        return best

    def _search_panel(
        self, block: Block[Stumps], index: int, allowed: Array, lowest: Array, workers: Workers
    ) -> Stumps:
        panel, grid, n_lanes = self.panels[index], block.grid, self.n_lanes
        histogram = self.kept if index == 0 else None
        if histogram is None:
            histogram = block.histogram_after(None, panel, workers)
        first, n_columns, n_cells = panel.columns[0], len(panel.columns), histogram.shape[1]
        categorical, allowed = (
            grid.categorical[first : first + n_columns],
            allowed[grid.starts[first] :],
        )
        errors, least = aligned_empty((n_cells, 2, n_lanes), float), np.empty((n_columns, n_lanes))
        ranks = np.empty((n_cells if self.n_sides else 0, n_lanes), np.int32)
        shared = histogram, panel.starts, categorical, allowed, errors, least
        numeric_errors(*shared, width_of(n_lanes))
        if self.n_sides:
            categorical_errors(*shared, ranks)
        stumps = Stumps(np.zeros(n_lanes, STUMP), np.zeros((n_lanes, self.n_sides), np.int8))
        choose(histogram, *panel, categorical, errors, least, ranks, lowest, *stumps)
        return stumps

    def move_weight(
        self, grid: Grid, lane: int, weight: float, source: tuple[int, int], target: tuple[int, int]
    ) -> None:
        """Follow a weight from one (class, row) to another, or forget the histogram."""
        if self.kept is not None and not _move(
            self.kept, grid.starts, grid.codes, lane, weight, source, target
        ):
            self.kept = None


@kernel
def _move(
    histogram: Array,
    starts: Array,
    codes: Array,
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
