"""A block of Gentle Boost members, with the rows and subsets that they train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from collaboost._compute.jit import Array, aligned_zeros, kernel
from collaboost._compute.threads import Workers
from collaboost._engine.binned_matrix import Grid
from collaboost._engine.boosting import Block, advance
from collaboost._engine.gentle.row_weights import ExponentialLoss, first_weights
from collaboost._engine.gentle.stump_search import StumpSearch
from collaboost._engine.gentle.stumps import Stumps, join

TEAM_SIZE = 16
# Each width is compiled apart, so there are few.
WIDTHS = (1, 4, TEAM_SIZE)


@dataclass(frozen=True)
class Rows:
    """Training rows, the negative class first. A slot holds a position among them."""

    grid: Grid
    n_negative: int
    weights: Array
    precision: type

    def labels(self, positions: Array) -> Array:
        return np.where(positions < self.n_negative, -1.0, 1.0)

    def take(self, positions: Array) -> "Rows":
        """Some of the rows. `positions` must rise."""
        return replace(
            self,
            grid=self.grid.take(positions),
            n_negative=int(np.searchsorted(positions, self.n_negative)),
            weights=self.weights[positions],
        )


class Team:
    def __init__(self, rows: Rows, subsets: Sequence[Array]) -> None:
        self.rows, self.subsets = rows, list(subsets)
        n_lanes = next(width for width in WIDTHS if width >= len(subsets))
        held = np.zeros(rows.grid.n_rows, np.uint16)
        totals: Array = np.ones(n_lanes, rows.precision)
        for lane, slots in enumerate(subsets):
            totals[lane] = _mark(slots, lane, rows.weights, held)
        self.loss = ExponentialLoss(
            rows.grid, rows.n_negative, first_weights(held, rows.weights, totals)
        )
        self.search = StumpSearch(rows.grid, n_lanes)
        self.block = Block(rows.grid, self.loss, self.search)
        self.history: list[Stumps] = []

    def train(self, n_rounds: int, workers: Workers) -> None:
        self.history += advance(self.block, n_rounds, workers)

    def move_to(self, rows: Rows, places: Array) -> None:
        """Go on among other rows. `places` has each old row's new position, if it is held."""
        old, held = self.loss.weights, np.flatnonzero(self.loss.weights.any(axis=1))
        weights = aligned_zeros((rows.grid.n_rows, old.shape[1]), old.dtype)
        weights[places[held]] = old[held]
        self.rows, self.subsets = rows, [places[slots] for slots in self.subsets]
        self.loss = ExponentialLoss(rows.grid, rows.n_negative, weights)
        self.block.grid, self.block.loss = rows.grid, self.loss

    def stumps_by_member(self) -> list[Stumps]:
        everyone, n_lanes = join(self.history), self.search.n_lanes
        return [everyone.at(slice(lane, None, n_lanes)) for lane in range(len(self.subsets))]


@kernel
def _mark(slots: Array, lane: int, row_weights: Array, held: Array) -> float:
    """Set the lane's bit on its rows, and return their weight, summed in the order of rows."""
    for position in slots:
        held[position] |= 1 << lane
    total = 0.0
    for row in range(len(held)):
        total += row_weights[row] * (held[row] >> lane & 1)
    return total


def form_teams(rows: Rows, subsets: Sequence[Array]) -> list[Team]:
    return [Team(rows, subsets[i : i + TEAM_SIZE]) for i in range(0, len(subsets), TEAM_SIZE)]
