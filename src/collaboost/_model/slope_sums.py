"""Adding sloped terms to rows' scores, from plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._features.bins import ROWS_IN_CACHE
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, KnotAxis, Segments
from collaboost._model.terms import Term, padded


class SlopeTables(NamedTuple):
    """Sloped terms end to end, in the arrays that the kernel reads."""

    # By term: its two features, where their segments begin, where its table does, and that
    # table's width. A curve's second feature is -1.
    layout: Integers
    knots: Integers
    origins: Floats
    widths: Floats
    tables: Floats  # outputs × cells


def slope_tables(terms: Sequence[Term], features: Sequence[Feature]) -> SlopeTables:
    """The features must have a cut at every knot and cut of the terms."""
    layout = np.full((len(terms), 6), -1, np.int64)
    segments, tables = list[Segments](), list[Floats]()
    n_segments = n_cells = 0
    for row, term in zip(layout, terms):
        for along, axis in enumerate(term.axes):
            segments.append(_segments_by_cell(axis, features[axis.feature]))
            row[along], row[2 + along] = axis.feature, n_segments
            n_segments += len(segments[-1].cells)
        # Every cell gets a next one, so that the kernel need not ask whether a share is 0.
        table = padded(term.values, [axis.n_cells + 1 for axis in term.axes])
        row[4:] = n_cells, table.shape[-2]
        tables.append(table.reshape(-1, table.shape[-1]))
        n_cells += len(tables[-1])
    knots, origins, widths = map(np.concatenate, zip(*segments))
    by_output = np.ascontiguousarray(np.concatenate(tables).T)
    return SlopeTables(layout, knots.astype(np.uint32), origins, widths, by_output)


def _segments_by_cell(axis: Axis, feature: Feature) -> Segments:
    cells = axis.cell_numbers(feature)
    if not isinstance(axis, KnotAxis):
        return Segments(cells, np.zeros(len(cells)), np.zeros(len(cells)))
    bands = axis.bands.cell_numbers(feature)
    return Segments(cells, axis.segments.origins[bands], axis.segments.widths[bands])


@kernel
def add_slopes(
    scores: Floats,
    values: Floats,
    cells: Integers,
    layout: Integers,
    knots: Integers,
    origins: Floats,
    widths: Floats,
    tables: Floats,
) -> None:
    """`cells` is features × rows. The arrays after it are those of `SlopeTables`."""
    places, shares = np.empty((2, ROWS_IN_CACHE), np.uint32), np.empty((2, ROWS_IN_CACHE))
    for start in range(0, len(values), ROWS_IN_CACHE):
        n_rows = min(ROWS_IN_CACHE, len(values) - start)
        for term in range(len(layout)):
            is_pair, stride = layout[term, 1] >= 0, layout[term, 5]
            for along in range(2 if is_pair else 1):
                feature, first = layout[term, along], layout[term, 2 + along]
                own_cells, column = cells[feature, start:], values[start:, feature]
                for row in range(n_rows):
                    segment = np.uint64(first + own_cells[row])
                    width = widths[segment]
                    share = (column[row] - origins[segment]) / width if width > 0 else 0.0
                    places[along, row] = knots[segment] + (share >= 1)
                    shares[along, row] = 0.0 if share >= 1 else share
            for output in range(len(tables)):
                table, sums = tables[output, layout[term, 4] :], scores[start:, output]
                after, below, beyond = table[1:], table[stride:], table[stride + 1 :]
                if is_pair:
                    for row in range(n_rows):
                        at = np.uint64(places[0, row] * stride + places[1, row])
                        low = table[at] + shares[1, row] * (after[at] - table[at])
                        high = below[at] + shares[1, row] * (beyond[at] - below[at])
                        sums[row] += low + shares[0, row] * (high - low)
                else:
                    for row in range(n_rows):
                        at = places[0, row]
                        sums[row] += table[at] + shares[0, row] * (after[at] - table[at])
