"""Reading a table at rows' positions, and summing rows into its cells."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._model.axes import Position


def interpolate(table: Floats, positions: Sequence[Position]) -> Floats:
    """Rows × outputs, from a table with a dimension for each position and then the outputs.

    The scoring kernel takes the same steps, so the two give the same bits.
    """

    def read(chosen: tuple[Integers, ...]) -> Floats:
        if len(chosen) == len(positions):
            return table[chosen]
        cells, shares = positions[len(chosen)]
        start = read((*chosen, cells))
        if shares is None:
            return start
        return start + shares[..., None] * (read((*chosen, cells + (shares > 0))) - start)

    return read(())


def sum_into_cells(positions: Sequence[Position], weights: Floats, shape: Sequence[int]) -> Floats:
    """The rows' weights in a table of `shape`. A row between two knots is shared between them."""
    sides = (
        [(cells, 1.0)] if shares is None else [(cells, 1 - shares), (cells + (shares > 0), shares)]
        for cells, shares in positions
    )
    sums = np.zeros(prod(shape))
    for corner in product(*sides):
        cells, parts = zip(*corner)
        sums += np.bincount(np.ravel_multi_index(cells, shape), weights * prod(parts), len(sums))
    return sums.reshape(shape)
