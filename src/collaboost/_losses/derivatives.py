"""What the losses' kernels share.

A kernel reads outputs × rows × lanes scores. For each output and row it writes two vectors: the
negative gradient, then the hessian. Both are 0 in the lanes whose bits `in_bag` lacks.

In boosting the lanes are members, and the targets and weights are rows × 1. The solver has one
model, so it gives each lane another observation, and the targets and weights have lanes too.
"""

from collaboost._arrays import Bitmasks, Floats
from collaboost._compute.jit import inlined
from collaboost._compute.lanes import Lanes, load, mask_of, splat, store, where, width_of

N_MEMBERS = 16
MEMBERS = width_of(N_MEMBERS)


@inlined
def lanes_of(by_row: Floats, row: int) -> Lanes:
    """Of the targets or the weights."""
    return splat(by_row[row, 0], MEMBERS) if by_row.shape[1] == 1 else load(by_row, row, MEMBERS)


@inlined
def store_derivatives(
    out: Floats,
    row: int,
    in_bag: Bitmasks,
    weights: Floats,
    negative_gradient: Lanes,
    hessian: Lanes,
) -> None:
    """`out` is one output's."""
    share = where(mask_of(in_bag[row], MEMBERS), lanes_of(weights, row), 0.0)
    store(out, 2 * row, share * negative_gradient)
    store(out, 2 * row + 1, share * hessian)
