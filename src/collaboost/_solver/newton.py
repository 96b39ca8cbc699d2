"""Minimising the loss plus a ridge penalty over a basis.

The objective is `loss(scores) + Σ penalty · (coefficient − prior mean)² / 2`. Its gradient is
always exact. The Gram matrix only guides the steps, so it may be old, sampled or blind to links
between classes.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs, lapack

from collaboost._arrays import Floats
from collaboost._compute.jit import kernel
from collaboost._solver.sums import Scores, Sums
from collaboost._solver.tables import Layout, Table

MOST_STEPS, MOST_HALVINGS = 25, 30
# A step may go past the lowest point, until the slope is this share of the first one.
OVERSHOOT = 0.6
# Relative to the diagonal. A Gram matrix has a float32's errors, and columns may repeat each other.
JITTERS = 1e-7, 3e-6, 1e-4, 1e-2
FEW_FUNCTIONS, FIRM = 200, 3e-5


class Design:
    """Tables, each with a basis of cells × functions."""

    def __init__(self, tables: Sequence[Table], bases: Sequence[Floats]) -> None:
        self.tables, self.layout, self.bases = tables, Layout(tables), bases
        self.starts = np.cumsum([0, *(basis.shape[1] for basis in bases)])

    @cached_property
    def slices(self) -> list[slice]:
        return list(map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist()))

    def scores(self, coefficients: Floats) -> Scores:
        values = [basis @ coefficients[own] for basis, own in zip(self.bases, self.slices)]
        return Scores(self.layout, np.concatenate(values))

    def gradient(self, sums: Sums, coefficients: Floats, fold: int | None = None) -> Floats:
        """The loss's negative gradient, as functions × outputs."""
        return self.by_function(sums.gradient(self.scores(coefficients), fold))

    def by_function(self, by_cell: Floats) -> Floats:
        by_table = zip(self.bases, self.layout.split(by_cell))
        return np.concatenate([basis.T @ own for basis, own in by_table])


def _factorised(matrix: Floats, penalties: Floats, factor: Floats) -> None:
    """Cholesky's factor, in the lower triangle."""
    for jitter in JITTERS:
        factor[...] = matrix
        factor.flat[:: len(factor) + 1] += penalties + jitter * matrix.diagonal()
        # The transpose is in Fortran's order, so LAPACK works in place.
        if get_lapack_funcs("potrf", [factor])(factor.T, overwrite_a=True)[1] == 0:
            return
    raise ValueError("The fit has no solution. Check the target and weights for extremes.")


def inverted(matrices: Floats, penalties: Floats) -> Floats:
    """For each output, the inverse of its matrix with the penalties on the diagonal."""
    inverses = np.empty_like(matrices)
    for matrix, inverse in zip(matrices, inverses):
        _factorised(matrix, penalties, inverse)
        lapack.dpotri(inverse.T, overwrite_c=True)
        _mirror(inverse)
    return inverses


class RoughInverses:
    """As `inverted`, for a third of the work, where a few digits will do.

    Only the inverses of the factors are found. Large ones are in float32, if the penalties keep
    them far from singular. The first coefficient is an intercept, which needs none for that.
    """

    def __init__(self, matrices: Floats, penalties: Floats) -> None:
        sizes = np.einsum("kii->ki", matrices)[:, 1:]
        is_firm = len(penalties) > FEW_FUNCTIONS and (penalties[1:] > FIRM * sizes).all()
        self._roots = np.empty(matrices.shape, np.float32 if is_firm else np.float64)
        for matrix, root in zip(matrices, self._roots):
            _factorised(matrix, penalties, root)
            get_lapack_funcs("trtri", [root])(root.T, overwrite_c=True)

    @property
    def diagonals(self) -> Floats:
        """Functions × outputs."""
        return np.asarray(np.einsum("kji,kji->ik", self._roots, self._roots), float)

    def times(self, vectors: Floats) -> Floats:
        roots = self._roots
        return times(roots.swapaxes(1, 2), times(roots, vectors.astype(roots.dtype))).astype(float)


@kernel
def _mirror(matrix: Floats) -> None:
    """From the lower triangle, a few lines at a time so that they stay in the cache."""
    for first in range(0, len(matrix), 16):
        for column in range(min(first + 16, len(matrix))):
            for row in range(max(first, column + 1), min(first + 16, len(matrix))):
                matrix[column, row] = matrix[row, column]


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each output's matrix, times its column of functions × outputs."""
    return np.asarray((matrices @ vectors.T[:, :, None])[:, :, 0].T)


class Prior(NamedTuple):
    means: Floats  # functions × outputs
    penalties: Floats  # by function

    def pull(self, coefficients: Floats) -> Floats:
        """The penalty's negative gradient."""
        return self.penalties[:, None] * (self.means - coefficients)


class Minimum(NamedTuple):
    coefficients: Floats
    gain: float  # about how far the objective fell


def minimise(
    sums: Sums,
    design: Design,
    prior: Prior,
    inverses: Floats,
    start: Floats,
    tolerance: float,
    fold: int | None = None,
    gradient: Floats | None = None,
) -> Minimum:
    """`gradient` is the loss's at the start, if that is known."""

    def descent(point: Floats) -> Floats:
        return design.gradient(sums, point, fold) + prior.pull(point)

    slope = descent(start) if gradient is None else gradient + prior.pull(start)
    return descend(descent, inverses, start, slope, tolerance)


def descend(
    descent: Callable[[Floats], Floats],
    inverses: Floats,
    start: Floats,
    slope: Floats,
    tolerance: float,
) -> Minimum:
    """L-BFGS from the `inverses`, until a step promises to gain less than `tolerance`.

    `descent` gives the objective's negative gradient, which is `slope` at the start.
    """
    point, gain = start, 0.0
    history: list[tuple[Floats, Floats]] = []
    for _ in range(MOST_STEPS):
        step = _direction(slope, inverses, history)
        promise = float(np.vdot(slope, step))
        if promise / 2 <= tolerance and history:
            break
        for _ in range(MOST_HALVINGS):
            after = descent(point + step)
            rest = float(np.vdot(after, step))
            if rest >= -OVERSHOOT * promise:
                break
            share = (
                float(np.clip(promise / (promise - rest), 0.1, 0.5)) if np.isfinite(rest) else 0.1
            )
            step, promise = share * step, share * promise
        else:
            break
        point, gain = point + step, gain + (promise + rest) / 2
        if promise / 2 <= tolerance and not history:
            break
        if promise - rest > 1e-3 * promise:
            history.append((step, slope - after))
        slope = after
    return Minimum(point, gain)


def _direction(slope: Floats, inverses: Floats, history: list[tuple[Floats, Floats]]) -> Floats:
    shares = []
    for step, change in reversed(history):
        shares.append(np.vdot(step, slope) / np.vdot(step, change))
        slope = slope - shares[-1] * change
    direction = times(inverses, slope)
    for (step, change), share in zip(history, reversed(shares)):
        direction = direction + (share - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction
