"""The rows that some combination of many columns' sums would single out, alone or in twos.

Fit each row's indicator by least squares on all the sets that are summed. The row's outcome can be
worked out from the sums exactly if that leaves no residual, which is a leverage of 1. A sum or a
difference of two rows' outcomes can be if their residuals are in proportion.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from collaboost._arrays import Floats, Integers

TOLERANCE = 1e-6
LEAST_PIVOT = 1e-4  # A set that differs from the others in one row has about 1.


def singled_out(sets: Integers, least: int) -> Integers:
    """Rows of which fewer than `least`, and at most two, could be set apart from all the others.

    `sets` are columns × rows, and no two columns share a number. Once the rows that this finds
    are taken away, there may be more.
    """
    if least < 2 or not sets.size:
        return np.empty(0, int)
    rows = np.broadcast_to(np.arange(sets.shape[1]), sets.shape)
    design = sparse.csr_array((np.ones(sets.size), (rows.ravel(), sets.ravel())))
    inverse = _generalised_inverse((design.T @ design).toarray())
    residuals = 1 - np.sum([inverse[own, sets].sum(axis=0) for own in sets], axis=0)
    if len(alone := np.flatnonzero(residuals < TOLERANCE)) or least == 2:
        return alone
    found = np.zeros(len(residuals), bool)
    # Two such rows have a leverage of at least 1 between them.
    for row in np.flatnonzero(residuals < 0.5 + TOLERANCE):
        shared = design @ inverse[sets[:, row]].sum(axis=0)
        is_partner = shared**2 > (1 - TOLERANCE) * residuals[row] * residuals
        is_partner[row] = False
        found |= is_partner
        found[row] |= is_partner.any()
    return np.flatnonzero(found)


def _generalised_inverse(gram: Floats) -> Floats:
    """Pivoted Cholesky finds the sets that do not follow from others, far faster than `pinv`."""
    _, order, rank, _ = lapack.dpstrf(gram, tol=LEAST_PIVOT)
    independent, inverse = np.ix_(order[:rank] - 1, order[:rank] - 1), np.zeros_like(gram)
    inverse[independent] = np.linalg.inv(gram[independent])
    return inverse
