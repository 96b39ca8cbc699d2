"""What a table's residuals suggest adding: finer functions, jumps, or a pair."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from collaboost._arrays import Floats, Integers
from collaboost._solver.basis import N_SCREENED, Kind, Side
from collaboost._solver.evidence import rough_evidence
from collaboost._solver.posterior import SmoothTerm
from collaboost._solver.sums import CellSums, times_counted

JUMP_EVIDENCE = 8.0
# In a curve that has several jumps, one more is no surprise, and needs this much less.
SEVERAL_JUMPS, JUMP_RELIEF = 2, 4.5
LARGEST_JUMP = 5.0  # the standard deviation of a jump's prior, while they are searched for


def block_evidence(functions: Floats, sums: CellSums, dispersion: float) -> float:
    gradient, hessian = functions.T @ sums.gradient, (functions**2).T @ sums.hessian
    return rough_evidence(gradient[None], hessian[None], dispersion).item()


def marginal_effect(term: SmoothTerm, sums: CellSums, dispersion: float) -> Floats:
    """Functions × outputs: one Newton step from a constant, along the term's lines and levels."""
    is_plain = np.isin(term.kinds, [Kind.LINE, Kind.LEVELS]).repeat(term.sizes)
    basis, hessian = term.basis[:, is_plain], sums.hessian.mean(axis=1)
    gram = (basis.T * hessian) @ basis
    gram += np.diag(1e-9 * gram.diagonal() + dispersion / term.variances[is_plain])
    scales = hessian.sum() / sums.hessian.sum(axis=0).clip(1e-300)
    found = np.zeros_like(term.coefficients)
    found[is_plain] = np.linalg.solve(gram, basis.T @ sums.gradient * scales)
    return found


def find_jumps(term: SmoothTerm, sums: CellSums, least: float) -> Integers:
    """The cells after which a step would fit what the term's own functions cannot."""
    (column,), n_outputs = term.table, sums.gradient.shape[1]
    counts = np.cumsum(column.observations[: column.n_values])
    is_free = (counts[:-1] >= least) & (counts[-1] - counts[:-1] >= least)
    if not column.is_ordered or column.n_values <= 5 or not is_free.any():
        return np.empty(0, int)
    for cell in term.jumps:
        is_free &= np.abs(counts[:-1] - counts[cell]) >= least

    steadiness, slack = sums.steadiness(column, term.dispersion), term.dispersion / LARGEST_JUMP**2
    hessian = steadiness * sums.hessian.mean(axis=1) + 1e-300
    basis = np.column_stack([np.ones(column.n_cells), term.basis])
    weighted = basis * hessian[:, None]
    gram = basis.T @ weighted
    gram += np.diag(1e-9 * gram.diagonal() + np.append(0, term.dispersion / term.variances))
    # Each step's share in each of the term's functions, once those are made orthonormal.
    whitening = lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0]
    known = whitening @ weighted[: len(is_free)].cumsum(axis=0).T
    below = hessian[: len(is_free)].cumsum()
    left = (below - np.square(known).sum(axis=0)).clip(1e-9 * below[-1]) + slack
    gradient = steadiness[:, None] * sums.gradient
    # What those functions could still fit is no jump. The scores need not be at their optimum.
    pull = (term.dispersion / term.variances)[:, None] * (term.coefficients - term.prior_mean)
    along = whitening @ (basis.T @ gradient) - whitening[:, 1:] @ (steadiness.mean() * pull)
    gradient = gradient[: len(is_free)].cumsum(axis=0) - known.T @ along
    gradient *= np.sqrt(hessian.sum() / sums.hessian.sum(axis=0).clip(1e-300))
    bar = JUMP_EVIDENCE + (n_outputs - 1) / 2 + 2 * np.sqrt(n_outputs - 1)
    found: list[int] = []
    while True:
        gains = np.square(gradient).sum(axis=1) / left * is_free / (2 * term.dispersion)
        relief = JUMP_RELIEF * (len(term.jumps) + len(found) >= SEVERAL_JUMPS)
        if not gains[best := int(gains.argmax())] > bar - relief:
            return np.array(found, int)
        found.append(best)
        shared = (np.minimum(below, below[best]) - known[:, best] @ known) / np.sqrt(left[best])
        gradient = gradient - np.outer(shared, gradient[best] / np.sqrt(left[best]))
        known, left = np.vstack([known, shared]), np.maximum(left - shared**2, slack)
        is_free &= np.abs(counts[:-1] - counts[best]) >= least


def pair_evidence(
    sides: Sequence[tuple[Side, Side]], sums: Sequence[CellSums], dispersion: float
) -> Floats:
    """Of each pair's smoothest products, beyond what its columns' own effects can imitate."""
    n_outputs, size = sums[0].gradient.shape[1], N_SCREENED + 1
    gradient: Floats = np.empty((len(sides), n_outputs, size, size))
    gram: Floats = np.empty((len(sides), size**2, size**2))
    for index, ((down, across), own) in enumerate(zip(sides, sums)):
        shape = len(down.leading), len(across.leading), n_outputs
        by_output = own.gradient.reshape(shape).transpose(2, 0, 1)
        gradient[index] = down.leading.T @ by_output @ across.leading
        gram[index] = down.products.T @ own.hessian.reshape(shape).sum(axis=2) @ across.products
    gradient = gradient.reshape(len(sides), n_outputs, -1).swapaxes(1, 2)
    gram = gram.reshape(-1, *[size] * 4).swapaxes(2, 3).reshape(gram.shape)
    is_product = np.outer(np.arange(size), np.arange(size)).ravel() > 0
    effects, links = gram[:, ~is_product][..., ~is_product], gram[:, ~is_product][..., is_product]
    ridge = (1e-6 * effects[:, :1, :1] + 1e-300) * np.eye(effects.shape[1])
    slopes = np.linalg.solve(effects + ridge, links)
    gradient = gradient[:, is_product] - slopes.swapaxes(1, 2) @ gradient[:, ~is_product]
    left = (np.einsum("pii->pi", gram)[:, is_product] - (links * slopes).sum(axis=1)).clip(0)
    by_output = sums[0].hessian.sum(axis=0)
    hessian = left[..., None] * by_output / max(by_output.sum(), 1e-300)
    found = [
        rough_evidence(gradient[:, :n], hessian[:, :n], dispersion, times_counted(n_outputs))
        for n in (1, None)
    ]
    return np.asarray(np.maximum(*found))
