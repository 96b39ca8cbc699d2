"""One lookup table of an additive model."""

from dataclasses import dataclass

import numpy as np

from collaboost._compute.jit import Array


@dataclass(frozen=True, eq=False)
class Term:
    """A table over one or two features.

    `values` has an axis for each feature, then one for the model's outputs. Along a feature's
    axis, the last two positions are for missing and for unseen values. `axes` gives, for each
    feature, the position of each of its cells: a pair is coarser than its features.

    `counts` (training weight in each cell) and `disagreement` (the standard deviation of the
    members' values) are diagnostics, and may be absent.
    """

    features: tuple[int, ...]
    axes: tuple[Array, ...]
    values: Array
    counts: Array | None = None
    disagreement: Array | None = None

    def lookup(self, cells: Array) -> Array:
        """Rows × outputs, from the features × rows matrix of cell numbers."""
        places = tuple(axis[cells[feature]] for feature, axis in zip(self.features, self.axes))
        return np.asarray(self.values[places])

    @property
    def importance(self) -> float:
        """Mean absolute contribution over the training rows, or over cells if those are unknown."""
        size = np.abs(self.values).mean(axis=-1)
        return float(np.average(size, weights=self.counts))
