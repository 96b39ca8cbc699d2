"""Terms as release 0.1 stored them, in its files and in its pickles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._model.axes import axis_of
from collaboost._model.terms import Term


@dataclass(frozen=True, eq=False)
class Version1Term:
    """`axes` has the place in `values` of each of a feature's cells, up to the unseen one."""

    features: tuple[int, ...]
    axes: tuple[Integers, ...]
    values: Floats
    counts: Floats | None = None
    disagreement: Floats | None = None

    def migrated(self, features: Sequence[Feature]) -> Term:
        axes, kept = [], []
        for index, places in zip(self.features, self.axes):
            axis, used = axis_of(index, features[index], places)
            axes.append(axis)
            kept.append(np.append(used, places[-1])[: axis.n_cells])
        cells = np.ix_(*kept)
        counts, spread = (t if t is None else t[cells] for t in (self.counts, self.disagreement))
        return Term(tuple(axes), self.values[cells].astype(np.float64), counts, spread)
