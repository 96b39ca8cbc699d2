"""A loss's derivatives at one set of scores, as the solver needs them."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.jit import aligned_empty, aligned_zeros
from collaboost._losses.base import Loss
from collaboost._losses.derivatives import N_MEMBERS


def row_derivatives(
    loss: Loss, scores: Floats, target: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The negative gradients and the hessians of a chunk of rows, each as rows × outputs.

    They come from the loss's own kernel, as its first member's.
    """
    lanes = aligned_zeros((*scores.T.shape, N_MEMBERS), np.float32)
    lanes[..., 0] = scores.T
    out = aligned_empty((*scores.T.shape, 2 * N_MEMBERS), np.float32)
    in_bag = np.full(len(scores), (1 << N_MEMBERS) - 1, np.uint16)
    loss.derivatives(lanes, target.astype(np.float32), weights.astype(np.float32), in_bag, out)
    return out[..., 0].T, out[..., N_MEMBERS].T
