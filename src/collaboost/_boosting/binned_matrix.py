"""Training rows as bin numbers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._compute.threads import ThreadPool

# Up to here, training is exact by default, and Gentle Boost sums in float64.
SMALL_TABLE = 20_000


def code_type(n_rows: int, most_cells: int) -> type:
    """Bytes save memory on large tables. Small ones share one type, to compile less."""
    if n_rows > SMALL_TABLE and most_cells <= 1 << 8:
        return np.uint8
    return np.uint16 if most_cells <= 1 << 16 else np.uint32


@dataclass(frozen=True)
class BinnedMatrix:
    """`codes` is columns × rows. A column's last cell is for missing values."""

    codes: Integers
    n_cells: Integers
    categorical: Booleans

    @property
    def n_rows(self) -> int:
        return int(self.codes.shape[1])

    @cached_property
    def starts(self) -> Integers:
        """Where each column's cells begin when all are laid end to end, and where they end."""
        return np.append(0, np.cumsum(self.n_cells))

    def take(self, rows: Integers) -> "BinnedMatrix":
        return replace(self, codes=self.codes.take(rows, axis=1))

    def reorder(self, rows: Integers, threads: ThreadPool) -> None:
        """In place, a column at a time, so that there is never a second copy."""

        def reorder_column(cells: Integers) -> None:
            cells[:] = cells.take(rows)

        threads.map(reorder_column, list(self.codes), self.n_rows * 8)

    def by_column(self, cells: Floats) -> list[Floats]:
        return np.split(cells, self.starts[1:-1])

    def counts(self, weights: Floats | None) -> Floats:
        """The weight of the rows in each cell, laid out by `starts`."""
        counts = np.zeros(self.starts[-1])
        _count(
            self.codes, self.starts, np.ones(self.n_rows) if weights is None else weights, counts
        )
        return counts


@kernel
def _count(codes: Integers, starts: Integers, weights: Floats, counts: Floats) -> None:
    for column in range(len(codes)):
        cells, own = codes[column], counts[starts[column] :]
        for row in range(len(weights)):
            own[cells[row]] += weights[row]
