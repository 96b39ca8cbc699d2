"""What the residuals of a curve suggest adding."""

import numpy as np
import pytest

from collaboost._solver.basis import Kind, curve_blocks
from collaboost._solver.posterior import SmoothTerm
from collaboost._solver.residuals import find_jumps
from collaboost._solver.sums import CellSums
from collaboost._solver.tables import Column

CELLS = np.arange(100)


def jumps_in(residuals):
    """Each of 100 values has 50 rows, with a noise of 1."""
    rows = np.append(np.full(100, 50.0), 0)
    column = Column(
        index=0,
        places=np.arange(101),
        n_values=100,
        weights=rows,
        observations=rows,
        is_ordered=True,
        means=CELLS + 1.0,
    )
    term = SmoothTerm((column,), 1)
    for block in curve_blocks(column):
        if block.kind != Kind.FINE:
            term.add(block, 0.0)
    gradient = rows * np.append(residuals, 0)
    return sorted(find_jumps(term, CellSums(gradient[:, None], rows[:, None], rows), 10))


def test_a_line_that_is_not_fitted_yet_is_no_jump():
    assert jumps_in(CELLS / 50 - 1) == []
    assert jumps_in(CELLS / 50 - 1 + (CELLS > 40)) == [40]


@pytest.mark.parametrize(("others", "expected"), [(0, []), (2, [20, 50, 80])])
def test_a_faint_jump_counts_only_beside_others(others, expected):
    assert jumps_in(0.36 * (CELLS > 50) + others * ((CELLS > 20) & (CELLS <= 80))) == expected
