"""Where a block's rows lie along an axis, and their sums in a term's cells.

These give what `Axis.locate` and `sum_into_cells` do, but they start from the rows' bins.
"""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._datasets.dataset import BinnedRows
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, KnotAxis, Position


def position_on(axis: Axis, feature: Feature, rows: BinnedRows) -> Position:
    codes = rows.matrix.codes[axis.feature]
    if not isinstance(axis, KnotAxis):
        return Position(axis.cell_numbers(feature).take(codes), None)
    assert rows.values is not None
    n_bands = axis.bands.n_cells
    lowest_bands = np.concatenate(
        [[0], axis.knots.searchsorted(feature.cuts, "right"), range(axis.n_values + 1, n_bands)]
    )
    tops, twins = np.full((2, n_bands), np.nan)
    tops[: axis.n_values], twins[1 : axis.n_values + 1] = axis.knots, axis.bands.twins
    cells, shares = np.empty(len(codes), np.intp), rows.values[:, axis.feature].astype(float)
    _between_knots(codes, lowest_bands, tops, twins, *axis.segments, cells, shares)
    return Position(cells, shares)


@kernel
def _between_knots(
    codes: Integers,
    lowest_bands: Integers,  # by bin
    tops: Floats,  # by band, as are the next four
    twins: Floats,
    first_cells: Integers,
    origins: Floats,
    widths: Floats,
    cells: Integers,
    shares: Floats,  # They start as the rows' values.
) -> None:
    for row in range(len(codes)):
        value, band = shares[row], lowest_bands[codes[row]]
        while value > tops[band]:
            band += 1
        if value == twins[band]:  # It counts as the knot of a jump, which appears twice.
            band -= 2
        share = (value - origins[band]) / widths[band] if widths[band] > 0 else 0.0
        cells[row], shares[row] = first_cells[band] + (share >= 1), 0.0 if share >= 1 else share


def sums_at(
    positions: Sequence[Position], parts: tuple[Floats, Floats, Floats], shape: Sequence[int]
) -> Floats:
    """A table of `shape` for each of the `parts`, which are by row."""
    n_rows, (n_down, n_across, *_) = len(parts[0]), (*shape, 1)
    down, across, *_ = *positions, Position(np.zeros(n_rows, np.intp), None)
    shares = [np.zeros(n_rows) if each.shares is None else each.shares for each in (down, across)]
    sums = np.zeros((n_down + 1, n_across + 1, 3))  # Each cell has a next one, if only for zeros.
    _add_shares(down.cells, across.cells, shares[0], shares[1], *parts, sums)
    return np.ascontiguousarray(sums[:-1, :-1].transpose(2, 0, 1)).reshape(3, *shape)


@kernel
def _add_shares(
    down: Integers,
    across: Integers,
    down_shares: Floats,
    across_shares: Floats,
    first: Floats,
    second: Floats,
    third: Floats,
    sums: Floats,
) -> None:
    for row in range(len(down)):
        for below in range(2):
            for after in range(2):
                share = down_shares[row] if below else 1 - down_shares[row]
                share *= across_shares[row] if after else 1 - across_shares[row]
                line, place = np.uint64(down[row] + below), np.uint64(across[row] + after)
                sums[line, place, 0] += share * first[row]
                sums[line, place, 1] += share * second[row]
                sums[line, place, 2] += share * third[row]
