"""The inverses of Gram matrices with penalties on their diagonals.

No inverse is written out. Each is `root @ root.T`, where `root` is the inverse of Cholesky's upper
factor, and the solver reads only its products with vectors and a few of its blocks.
"""

from functools import cached_property, partial

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs, solve_triangular

from collaboost._arrays import Floats, Integers
from collaboost._compute.threads import ONE_THREAD, ThreadPool

# Relative to the diagonal. A Gram matrix has a float32's errors, and columns may repeat each other.
JITTERS = 1e-7, 3e-6, 1e-4, 1e-2
# A root is in float32 if it has more functions than this, each with a penalty of this share.
FEW_FUNCTIONS, FIRM = 200, 3e-5
STRIP_COLUMNS, TASK_ROWS = 96, 192


class Inverses:
    """One for each output. Vectors are functions × outputs."""

    def __init__(
        self, matrices: Floats, penalties: Floats, threads: ThreadPool = ONE_THREAD
    ) -> None:
        self._matrices, self._penalties, self._threads = matrices, penalties, threads

    @cached_property
    def _roots(self) -> Floats:
        matrices, penalties = self._matrices, self._penalties
        # The first coefficient is an intercept, which is far from singular without a penalty.
        sizes = np.einsum("kii->ki", matrices)[:, 1:]
        is_firm = len(penalties) > FEW_FUNCTIONS and (penalties[1:] > FIRM * sizes).all()
        roots = np.empty(matrices.shape, np.float32 if is_firm else np.float64)

        def fill(output: int) -> None:
            matrix, threads = matrices[output], self._threads if len(roots) == 1 else ONE_THREAD
            for jitter in JITTERS:
                added = penalties + jitter * matrix.diagonal().astype(float)
                if _find_root(matrix, added, roots[output], threads):
                    return
            raise ValueError("The fit has no solution. Check the target and weights for extremes.")

        self._threads.map(fill, range(len(roots)), roots.size)
        return roots

    @property
    def diagonals(self) -> Floats:
        return np.asarray(np.vecdot(self._roots, self._roots).T, float)

    def times(self, vectors: Floats) -> Floats:
        trmv = get_blas_funcs("trmv", [self._roots])  # It reads half of what `@` would.
        by_output = zip(self._roots.swapaxes(1, 2), vectors.T)
        found = [trmv(low, trmv(low, each, lower=1), lower=1, trans=1) for low, each in by_output]
        return np.array(found, float).T

    def among(self, functions: slice | Integers) -> Floats:
        """Outputs × these functions × these functions."""
        first = functions.start if isinstance(functions, slice) else functions.min()
        rows = self._roots[:, functions, first:].astype(float)
        return np.asarray(rows @ rows.swapaxes(1, 2))

    def rows(self, functions: slice) -> Floats:
        """Outputs × these functions × all functions."""
        return np.asarray(self._roots[:, functions] @ self._roots.swapaxes(1, 2), float)

    def whitened(self, vectors: Floats) -> Floats:
        """An entry's square is what the quadratic form loses with it, once all later ones are 0."""
        by_output = zip(self._roots, vectors.T.astype(self._roots.dtype))
        return np.array(
            [solve_triangular(*each, check_finite=False) for each in by_output], float
        ).T

    def of_only(self, kept: Integers) -> "Inverses":
        """Of these functions in this order, given that the others have coefficients of 0."""
        matrices = self._matrices.take(kept, axis=1).take(kept, axis=2)
        return Inverses(matrices, self._penalties[kept], self._threads)


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each output's matrix, times its column of functions × outputs."""
    return np.asarray((matrices @ vectors.T[:, :, None].astype(matrices.dtype))[:, :, 0].T, float)


def _find_root(matrix: Floats, added: Floats, root: Floats, threads: ThreadPool) -> bool:
    """It says whether the matrix, with `added` on its diagonal, is positive definite.

    LAPACK alone would use one thread, or give other digits with more. So this goes a strip of
    columns at a time. Rows that are done hold the root, and the others the lower factor so far.
    """
    size, (potrf, trtri) = len(root), get_lapack_funcs(["potrf", "trtri"], [root])

    def fill(strip: slice, corner_root: Floats, rows: slice) -> None:
        is_done = rows.start < strip.start
        known = slice(rows.start if is_done else 0, strip.start)
        rest = root[rows, known] @ root[strip, known].T
        if not is_done:
            rest -= matrix[rows, strip]
        np.matmul(rest, -corner_root, out=root[rows, strip])

    for first in range(0, size, STRIP_COLUMNS):
        strip = slice(first, min(first + STRIP_COLUMNS, size))
        lower, corner = root[strip, :first], matrix[strip, strip].astype(root.dtype)
        corner.flat[:: len(corner) + 1] += added[strip]
        factor, failure = potrf((corner - lower @ lower.T).T, overwrite_a=True)
        if failure:
            return False
        corner_root = trtri(factor, overwrite_c=True)[0]
        tasks = [*_parts(strip.stop, size), *_parts(0, first)]
        threads.map(partial(fill, strip, corner_root), tasks, size * first)
        lower[...], root[strip, strip] = 0, corner_root
    return True


def _parts(first: int, stop: int) -> list[slice]:
    return [slice(start, min(start + TASK_ROWS, stop)) for start in range(first, stop, TASK_ROWS)]
