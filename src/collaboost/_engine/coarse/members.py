"""Each member's own values in a coarse model's cells, which give its out-of-bag scores."""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import add_to, load, store
from collaboost._engine.coarse.sums import TINY
from collaboost._engine.coarse.sweep import CoarseTables
from collaboost._losses.derivatives import MEMBERS, N_MEMBERS

N_PASSES = 3


@kernel
def fit_members(
    codes: Integers,
    starts: Integers,
    tables: CoarseTables,
    terms: Integers,
    weights: Floats,
    residuals: Floats,
    out: Floats,
) -> None:
    """Fit outputs × rows × members `residuals` by backfitting, and leave what is not fitted.

    `weights` is outputs × rows. Each term's values go to the first of its cells in `out`, which is
    outputs × cells × members, one for each leaf.
    """
    leaves = np.empty(codes.shape[1], tables.leaves.dtype)
    for _ in range(N_PASSES):
        for term in terms:
            n_leaves, leaf_of, cells = (
                tables.n_leaves[term],
                tables.leaves[starts[term] :],
                codes[term],
            )
            for row in range(len(cells)):
                leaves[row] = leaf_of[cells[row]]
            for output in range(len(residuals)):
                own, own_weights = residuals[output], weights[output]
                steps, totals = np.zeros((n_leaves, N_MEMBERS), np.float32), np.zeros(n_leaves)
                for row in range(len(leaves)):
                    add_to(steps, leaves[row], load(own, row, MEMBERS) * own_weights[row])
                    totals[leaves[row]] += own_weights[row]
                for leaf in range(n_leaves):
                    store(steps, leaf, load(steps, leaf, MEMBERS) / (totals[leaf] + TINY))
                    add_to(out[output], starts[term] + leaf, load(steps, leaf, MEMBERS))
                for row in range(len(leaves)):
                    store(own, row, load(own, row, MEMBERS) - load(steps, leaves[row], MEMBERS))
