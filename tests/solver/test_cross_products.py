"""The Gram matrix by cells is the plain product."""

import numpy as np
import pytest

from collaboost._compute.threads import ONE_THREAD, ThreadPool
from collaboost._solver.cross_products import cross_products


@pytest.mark.parametrize("n_rows", [0, 300, 20_000])
def test_the_sums_by_cell_give_the_plain_product(n_rows):
    """One table has a single cell, whose equal weights would be rounded the same way each time."""
    rng, shapes = np.random.default_rng(0), [(900, 70), (1, 1), (5, 32), (40, 3), (2000, 9), (3, 2)]
    bases = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    cells = np.array([rng.integers(0, len(basis), n_rows) for basis in bases], np.uint32)
    weights = np.where(np.arange(n_rows) % 50, 0.21, rng.random(n_rows))
    design = np.hstack([basis[own] for basis, own in zip(bases, cells)]).astype(float)
    expected, found = design.T * weights @ design, cross_products(cells, bases, weights, ONE_THREAD)
    sizes = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert (np.abs(found - expected) <= 1e-5 * sizes).all()
    with ThreadPool(2) as threads:
        assert np.array_equal(cross_products(cells, bases, weights, threads), found)
