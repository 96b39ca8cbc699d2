"""Keeping a term to the shapes that the sites' functions can follow.

The loss of other shapes goes unseen, so they would swing freely to suit one site. They are taken
out of the term, since a penalty on them would pass for evidence that the term is 0.
"""

from functools import reduce

import numpy as np

from collaboost._arrays import Floats
from collaboost._solver.tables import Table

# The share of a shape that must be followed. A site sees a level whole or not at all, so there a
# few sites are enough.
LEAST_SEEN, LEAST_SEEN_OF_LEVEL = 0.35, 0.03
UNSEEN_SHRINKAGE = 30


def filter_of(table: Table, matrix: Floats, shares: Floats) -> Floats:
    """Cells × cells. `matrix` is the sites' functions × cells, and `shares` has, for each function,
    its site's share of the rows."""
    by_cell = reduce(np.kron, [np.ones(1), *(column.weights for column in table)])
    roots = np.sqrt(by_cell / by_cell.sum() + 1e-12)
    seen, shapes = np.linalg.eigh((matrix.T * shares) @ matrix / np.outer(roots, roots))
    has_shapes = len(table) == 2 or any(c.is_ordered and c.n_values > 2 for c in table)
    least = LEAST_SEEN if has_shapes else LEAST_SEEN_OF_LEVEL
    unseen = shapes * (1 - seen / least).clip(0) ** 2 @ shapes.T
    if len(table) == 1 and (means := table[0].means) is not None:
        # A slope may carry on through a run, as it must through those in the tails.
        line = np.pad((means - means.mean()) / np.ptp(means), (0, len(roots) - len(means)))
        pull = unseen @ (roots * line)
        unseen -= np.outer(pull, pull) / ((roots * line) @ pull + 1e-12)
    kept = np.linalg.inv(np.eye(len(roots)) + UNSEEN_SHRINKAGE * unseen)
    return np.asarray(kept * roots / roots[:, None])
