"""From the members' tables to a model's terms."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, axis_of
from collaboost._model.terms import Term, padded


def make_term(axes: tuple[Axis, ...], tables: Floats, counts: Floats) -> Term:
    """A term from centred cells × outputs × members tables. Unseen levels get 0."""
    sizes = [axis.n_cells for axis in axes]
    spread = tables.std(axis=-1).astype(np.float32).round(6)  # More digits only swell the file.
    values = padded(tables.mean(axis=-1), sizes)
    return Term(axes, values, padded(counts, sizes), padded(spread, sizes).round(6))


def main_term(index: int, feature: Feature, tables: Floats, counts: Floats) -> tuple[Term, Floats]:
    """A term centred on the training rows, and what the intercept takes over."""
    axis, _ = axis_of(index, feature)
    average = (tables * counts[:, None, None]).sum(axis=0) / counts.sum()
    centred = tables - average
    if (
        counts[axis.missing] == 0
    ):  # Training had no missing values, so a missing value gets the average.
        centred[axis.missing] = 0
    term = make_term((axis,), centred, counts)
    return term, average.mean(axis=-1)
