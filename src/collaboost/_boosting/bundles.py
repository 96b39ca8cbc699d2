"""Columns with few values, bundled so that one addition for each row serves several.

A bundle has a cell for each combination of its columns' cells that some row has. Its sums are then
added up into each column's own.
"""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.histograms import FeatureChunk, make_feature_chunk
from collaboost._compute.jit import aligned_zeros, kernel
from collaboost._compute.lanes import Width, add_to, load, width_of

MOST_CELLS = 256  # so that a bundle's codes are bytes
SAMPLED_ROWS = 2000
OPEN_BUNDLES = 3  # the last ones, which a column tries to join


class Bundles(NamedTuple):
    codes: Integers  # bundles × rows
    feature_chunk: FeatureChunk
    links: Integers  # each has a bundle's cell, and a column's cell that it falls in
    n_cells: int  # of all the columns

    def by_column(self, histogram: Floats) -> Floats:
        """From planes × the bundles' cells × lanes."""
        n_planes, _, n_lanes = histogram.shape
        found = aligned_zeros((n_planes, self.n_cells, n_lanes), histogram.dtype)
        _add_linked(histogram, self.links, found, width_of(n_lanes))
        return found


class _Bundle(NamedTuple):
    codes: Integers
    cells: Integers  # for each of its own, those of its columns


def _with_column(bundle: _Bundle, codes: Integers, cells: Integers) -> _Bundle | None:
    """None if it would have too many cells."""
    combined = bundle.codes.astype(np.uint16) * np.uint16(len(cells)) + codes
    for rows in combined[:: 1 + len(combined) // SAMPLED_ROWS], combined:  # Most fail on a sample.
        if len(present := np.flatnonzero(np.bincount(rows) > 0)) > MOST_CELLS:
            return None
    numbers = np.zeros(present[-1] + 1, np.uint8)
    numbers[present] = np.arange(len(present))
    own, added = np.divmod(present, len(cells))
    return _Bundle(numbers.take(combined), np.column_stack([bundle.cells[own], cells[added]]))


def bundle_columns(matrix: BinnedMatrix) -> Bundles | None:
    """From the column with the fewest cells. None if the table is small, or little is gained."""
    if matrix.codes.dtype != np.uint8:
        return None
    bundles: list[_Bundle] = []
    for column in np.argsort(matrix.n_cells, kind="stable").tolist():
        codes, cells = matrix.codes[column], np.arange(*matrix.starts[column : column + 2])
        for place in range(len(bundles))[-OPEN_BUNDLES:] if len(cells) <= MOST_CELLS // 2 else ():
            if larger := _with_column(bundles[place], codes, cells):
                bundles[place] = larger
                break
        else:
            bundles.append(_Bundle(codes, cells[:, None]))
    if len(bundles) > 0.8 * len(matrix.codes):
        return None
    sizes = np.array([len(each.cells) for each in bundles])
    feature_chunk = make_feature_chunk(np.arange(len(bundles)), sizes)
    links = [
        np.column_stack([start + np.indices(each.cells.shape)[0].ravel(), each.cells.ravel()])
        for each, start in zip(bundles, feature_chunk.starts)
    ]
    all_codes = np.array([each.codes for each in bundles])
    return Bundles(all_codes, feature_chunk, np.concatenate(links), int(matrix.starts[-1]))


@kernel
def _add_linked(histogram: Floats, links: Integers, out: Floats, width: Width) -> None:
    for plane in range(len(histogram)):
        source, target = histogram[plane], out[plane]
        for link in range(len(links)):
            add_to(target, links[link, 1], load(source, links[link, 0], width))
