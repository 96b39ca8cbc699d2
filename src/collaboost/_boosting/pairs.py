"""Pairs of columns: their coarse tables, and how much each one would gain.

With a Newton step v and a hessian H for each quadrant of the best split, a pair's merit is (v11 −
v12 − v21 + v22)² / Σ 1 / (H + 1).
"""

from dataclasses import dataclass

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.curve_steps import sums_at, zeros
from collaboost._compute.jit import aligned_empty, kernel
from collaboost._compute.lanes import add_to, load, maximum, splat, store, width_of
from collaboost._compute.threads import ThreadPool
from collaboost._losses.derivatives import N_MEMBERS

SCREENING_CELLS = 8
BOTH_SUMS = width_of(2 * N_MEMBERS)


def coarse_axis(counts: Floats, categorical: bool, n_special: int, size: int) -> Integers:
    """Each cell's place among at most `size`. Special and missing values have further ones."""
    n_values = len(counts) - n_special - 1
    if n_values <= size:
        places = np.arange(n_values)
    elif categorical:  # The rarest levels share the last place.
        places = np.minimum(np.argsort(np.argsort(-counts[:-1], kind="stable")), size - 1)
    else:
        places = np.arange(n_values) * size // n_values
    return np.append(places, places.max() + 1 + np.arange(n_special + 1)).astype(np.uint16)


@dataclass(frozen=True)
class Pairs:
    columns: Integers  # pairs × 2
    axes: dict[int, Integers]  # by column

    @property
    def shapes(self) -> Integers:
        return np.array(
            [[int(self.axes[c][-1]) + 1 for c in pair] for pair in self.columns.tolist()]
        )

    def matrix(self, matrix: BinnedMatrix, threads: ThreadPool) -> BinnedMatrix:
        """A grid with one column for each pair."""
        used, cost = list(self.axes), matrix.n_rows * len(self.columns)
        coarse = dict(
            zip(used, threads.map(lambda c: self.axes[c].take(matrix.codes[c]), used, cost))
        )
        shapes = self.shapes
        codes = np.empty((len(shapes), matrix.n_rows), np.uint16)

        def fill(pair: int) -> None:
            down, across = self.columns[pair].tolist()
            np.add(coarse[down] * int(shapes[pair, 1]), coarse[across], out=codes[pair])

        threads.map(fill, range(len(codes)), cost)
        return BinnedMatrix(codes, shapes.prod(axis=1), np.zeros(len(shapes), bool))

    def interaction_gain(self, codes: Integers, stats: Floats, threads: ThreadPool) -> Floats:
        """Pairs × members: the gain of the best 2 × 2 interaction on the member's own rows."""
        coarse = np.array([axis.take(codes[column]) for column, axis in self.axes.items()])
        sizes = np.array([int(axis[-1]) + 1 for axis in self.axes.values()])
        pairs = np.searchsorted(list(self.axes), self.columns)

        def screen(some: Integers) -> Floats:
            table = aligned_empty((sizes.max() ** 2, 2 * N_MEMBERS), np.float32)
            return _screen(coarse, sizes, some, stats, table)

        chunks = np.array_split(pairs, 1 + len(pairs) // 64)
        return np.concatenate(threads.map(screen, chunks, len(pairs) * codes.shape[1]))


@kernel
def _screen(
    codes: Integers, sizes: Integers, pairs: Integers, stats: Floats, table: Floats
) -> Floats:
    gains = np.empty((len(pairs), N_MEMBERS), np.float32)
    for pair in range(len(pairs)):
        store(gains, pair, zeros())
        down, across = codes[pairs[pair, 0]], codes[pairs[pair, 1]]
        height, width = sizes[pairs[pair, 0]], sizes[pairs[pair, 1]]
        for output in range(len(stats)):
            own = stats[output]
            for cell in range(height * width):
                store(table, cell, splat(np.float32(0), BOTH_SUMS))
            for row in range(len(own)):
                add_to(table, down[row] * width + across[row], load(own, row, BOTH_SUMS))
            # Each cell becomes the sum of those above it and to its left.
            for cell in range(height * width):
                if cell % width:
                    add_to(table, cell, load(table, cell - 1, BOTH_SUMS))
            for cell in range(width, height * width):
                add_to(table, cell, load(table, cell - width, BOTH_SUMS))
            best = zeros()
            g_all, h_all = sums_at(table, height * width - 1)
            for i in range(height - 1):
                g_top, h_top = sums_at(table, i * width + width - 1)
                for j in range(width - 1):
                    g_left, h_left = sums_at(table, (height - 1) * width + j)
                    g, h = sums_at(table, i * width + j)
                    # The variance of each quadrant's Newton value, and the contrast among them.
                    a, b = 1.0 / (h + 1.0), 1.0 / (maximum(h_top - h, 0.0) + 1.0)
                    c = 1.0 / (maximum(h_left - h, 0.0) + 1.0)
                    d = 1.0 / (maximum(h_all - h_top - h_left + h, 0.0) + 1.0)
                    contrast = (
                        g * a
                        - (g_top - g) * b
                        - (g_left - g) * c
                        + (g_all - g_top - g_left + g) * d
                    )
                    best = maximum(best, contrast * contrast / (a + b + c + d))
            add_to(gains, pair, best)
    return gains
