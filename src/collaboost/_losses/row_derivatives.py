"""A loss's derivatives at one set of scores, as the solver needs them."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.base import Loss
from collaboost._losses.derivatives import N_MEMBERS


def row_derivatives(
    loss: Loss, scores: Floats, target: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The negative gradients and the hessians of a chunk of rows, each as rows × outputs."""
    (n_rows, n_outputs), n_vectors = scores.shape, -(-len(scores) // N_MEMBERS)
    flat = np.zeros((n_outputs + 2, n_vectors * N_MEMBERS), np.float32)
    flat[:-2, :n_rows], flat[-2, :n_rows], flat[-1, :n_rows] = scores.T, target, weights
    lanes = flat.reshape(n_outputs + 2, n_vectors, N_MEMBERS)
    out = np.empty((n_outputs, n_vectors, 2 * N_MEMBERS), np.float32)
    every_lane = np.full(n_vectors, (1 << N_MEMBERS) - 1, np.uint16)
    loss.derivatives(lanes[:-2], lanes[-2], lanes[-1], every_lane, out)
    gradient, hessian = out[..., :N_MEMBERS], out[..., N_MEMBERS:]
    return gradient.reshape(n_outputs, -1).T[:n_rows], hessian.reshape(n_outputs, -1).T[:n_rows]
