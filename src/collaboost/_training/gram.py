"""A block's Gram matrices, from a sample of its rows, and its noise, from all of them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._solver.cross_products import cross_products
from collaboost._solver.sums import Gram, Noise, Scores
from collaboost._solver.tables import Layout
from collaboost._training.block_sums import BlockSums

# A matrix is summed over about this many rows, or this many for each function if that is more.
SAMPLED_ROWS, ROWS_PER_FUNCTION = 5000, 5
SEED = 0x6A09E667F3BCC908  # Rows that were generated from the same seed would be no fair sample.


def gram_of(
    sums: BlockSums, threads: ThreadPool, scores: Scores, bases: Sequence[Floats], n_blocks: int
) -> Gram:
    layout, by_row = scores.layout, sums.looked_up(threads, scores, sums.start)
    gradient, hessian = found = sums.derivatives(threads, by_row, None)
    (squares, expected), hessians = sums.squares(found), hessian.sum(axis=1)
    by_cell = sums.summed(threads, layout, squares, expected, hessians, gradient)
    by_table = zip(bases, layout.split(by_cell[:, :2]))
    seen, by_function = np.hstack([own.T @ basis**2 for basis, own in by_table])
    if not sums.loss.has_known_dispersion:
        by_function = seen
    if sums.groups is not None:  # The design effect
        by_function = by_function * _group_squares(sums, layout, bases, gradient) / (seen + 1e-300)
    noise = Noise(
        hessian=float(hessians.sum()),
        squares=float(squares.sum()),
        expected_squares=float(expected.sum()),
        n_rows=float(sums.copies @ sums.is_used),
        deviance=sums.deviance(threads, by_row),
    )
    rarities = sums.looked_up(threads, Scores(layout, _rarities(layout, by_cell[:, 2])), 0.0)
    matrices = _sampled_matrices(sums, threads, layout, bases, hessian, rarities[:, 0], n_blocks)
    return Gram(matrices, by_function, noise, by_cell[:, 3:])


def _sampled_matrices(
    sums: BlockSums,
    threads: ThreadPool,
    layout: Layout,
    bases: Sequence[Floats],
    hessian: Floats,
    rarities: Floats,
    n_blocks: int,
) -> Floats:
    n_functions, n_outputs = sum(basis.shape[1] for basis in bases), hessian.shape[1]
    n_wanted = max(SAMPLED_ROWS / n_outputs, ROWS_PER_FUNCTION * n_functions / n_outputs**0.5)
    draws = np.random.default_rng(SEED).random(len(hessian))
    matrices = []
    for own in hessian.T:
        # A row is drawn by how much it may decide, so those of a rare level are all there.
        leverages = own * rarities
        chances = (leverages * (n_wanted / n_blocks / max(leverages.sum(), 1e-300))).clip(0, 1)
        rows = np.flatnonzero(draws < chances)
        cells = layout.cells(sums.rows.matrix.codes.take(rows, axis=1), 0, len(rows))
        cells -= layout.starts[:-1, None].astype(cells.dtype)
        matrices.append(cross_products(cells, bases, own[rows] / chances[rows], threads))
    return np.array(matrices) if n_outputs > 1 else matrices[0][None]


def _rarities(layout: Layout, hessians: Floats) -> Floats:
    """Cells × 1. Over the rows, each table's add up to 1 once they are weighted by the hessians."""
    n_filled = np.add.reduceat(hessians > 0, layout.starts[:-1])
    totals = hessians * n_filled.repeat(np.diff(layout.starts))
    return np.divide(1, totals, out=np.zeros_like(totals), where=totals > 1e-200)[:, None]


def _group_squares(
    sums: BlockSums, layout: Layout, bases: Sequence[Floats], gradient: Floats
) -> Floats:
    assert sums.groups is not None
    found, n_groups = [], int(sums.groups.max()) + 1
    cells = sums.cells(layout, slice(0, len(gradient)))
    for basis, own, start in zip(bases, cells, layout.starts):
        places, shape = (sums.groups, own - start), (n_groups, len(basis))
        by_group = (sparse.coo_array((each, places), shape) @ basis for each in gradient.T)
        found.append(np.sum([np.square(each).sum(axis=0) for each in by_group], axis=0))
    return np.concatenate(found)
