"""A booster of Gentle Boost members, with the rows and subsets that they train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.bundles import Bundles, bundle_columns
from collaboost._boosting.loop import BoostingState, advance
from collaboost._compute.jit import aligned_zeros, kernel
from collaboost._compute.threads import ThreadPool
from collaboost._paper.row_weights import RowWeights, first_weights
from collaboost._paper.stump_search import StumpSearch
from collaboost._paper.stumps import Stumps, join

MEMBERS_PER_BOOSTER = 16
# Each width is compiled apart, so there are few.
WIDTHS = (1, 4, MEMBERS_PER_BOOSTER)


@dataclass(frozen=True)
class Rows:
    """Training rows, the negative class first. A slot holds a position among them."""

    matrix: BinnedMatrix
    n_negative: int
    weights: Floats
    precision: type

    def labels(self, positions: Integers) -> Floats:
        return np.where(positions < self.n_negative, -1.0, 1.0)

    def take(self, positions: Integers) -> "Rows":
        """Some of the rows. `positions` must rise."""
        return replace(
            self,
            matrix=self.matrix.take(positions),
            n_negative=int(np.searchsorted(positions, self.n_negative)),
            weights=self.weights[positions],
        )


class GentleBooster:
    def __init__(self, rows: Rows, subsets: Sequence[Integers]) -> None:
        self.rows, self.subsets = rows, list(subsets)
        n_lanes = next(width for width in WIDTHS if width >= len(subsets))
        in_bag = np.zeros(rows.matrix.n_rows, np.uint16)
        totals: Floats = np.ones(n_lanes, rows.precision)
        for lane, slots in enumerate(subsets):
            totals[lane] = _mark(slots, lane, rows.weights, in_bag)
        self.row_weights = RowWeights(
            rows.matrix, rows.n_negative, first_weights(in_bag, rows.weights, totals)
        )
        self.search = StumpSearch(rows.matrix, n_lanes)
        self.state = BoostingState(rows.matrix, self.row_weights, self.search, self._bundles())
        self.history: list[Stumps] = []

    def _bundles(self) -> Bundles | None:
        return bundle_columns(self.rows.matrix) if len(self.search.feature_chunks) == 1 else None

    def train(self, n_rounds: int, threads: ThreadPool) -> None:
        self.history += advance(self.state, n_rounds, threads)

    def move_to(self, rows: Rows, places: Integers) -> None:
        """Go on among other rows. `places` has each old row's new position, if it is held."""
        old, used = self.row_weights.weights, np.flatnonzero(self.row_weights.weights.any(axis=1))
        weights = aligned_zeros((rows.matrix.n_rows, old.shape[1]), old.dtype)
        weights[places[used]] = old[used]
        self.rows, self.subsets = rows, [places[slots] for slots in self.subsets]
        self.row_weights = RowWeights(rows.matrix, rows.n_negative, weights)
        self.state.matrix, self.state.row_state = rows.matrix, self.row_weights
        self.state.bundles = self._bundles()

    def stumps_by_member(self) -> list[Stumps]:
        everyone, n_lanes = join(self.history), self.search.n_lanes
        return [everyone.at(slice(lane, None, n_lanes)) for lane in range(len(self.subsets))]


@kernel
def _mark(slots: Integers, lane: int, row_weights: Floats, in_bag: Bitmasks) -> float:
    """Set the lane's bit on its rows, and return their weight, summed in the order of rows."""
    for position in slots:
        in_bag[position] |= 1 << lane
    total = 0.0
    for row in range(len(in_bag)):
        total += row_weights[row] * (in_bag[row] >> lane & 1)
    return total
