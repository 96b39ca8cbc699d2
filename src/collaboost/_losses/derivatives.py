"""What the losses' kernels share.

A kernel reads outputs × rows × members scores. For each output and row it writes two vectors:
the negative gradient, then the hessian. Both are 0 for the members that lack the row.
"""

from collaboost._arrays import Floats
from collaboost._compute.jit import inlined
from collaboost._compute.lanes import Lanes, mask_of, splat, store, where, width_of

N_MEMBERS = 16
MEMBERS = width_of(N_MEMBERS)


@inlined
def store_derivatives(
    out: Floats, index: int, in_bag: int, weight: float, negative_gradient: Lanes, hessian: Lanes
) -> None:
    share = where(mask_of(in_bag, MEMBERS), splat(weight, MEMBERS), 0.0)
    store(out, 2 * index, share * negative_gradient)
    store(out, 2 * index + 1, share * hessian)
