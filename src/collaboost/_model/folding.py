"""From the members' tables to a model's terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, IntervalAxis, LevelAxis, axis_of
from collaboost._model.terms import Term, cuts_in_use, padded, with_unused_marked

CONSTANT_WARNING = "No column helps to predict the target, so the model is a constant."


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
    term = make_term((axis,), average_where_unseen((axis,), tables - average, counts), counts)
    return term, average.mean(axis=-1)


def average_where_unseen(axes: Sequence[Axis], centred: Floats, counts: Floats) -> Floats:
    """A kind of value that training never had gets the term's average, which is 0."""
    for along, axis in enumerate(axes):
        if not np.moveaxis(counts, along, 0)[: axis.n_values].any():
            np.moveaxis(centred, along, 0)[: axis.n_values] = 0
        for cell in range(axis.n_values, axis.missing + 1):
            if not counts.take(cell, along).any():
                np.moveaxis(centred, along, 0)[cell] = 0
    return centred


def features_of(
    terms: Sequence[Term], trained: Sequence[Feature], counts: Sequence[Floats]
) -> tuple[Feature, ...]:
    """The features with only the cuts that the terms use, and the weight in those cells.

    Knots are no cuts, so a feature that has only those keeps one cell for its ordinary values.
    """
    features, in_use = [], cuts_in_use(terms)
    grouped = {a.feature for term in terms for a in term.axes if isinstance(a, LevelAxis)}
    for index, (feature, own) in enumerate(zip(trained, counts)):
        if index in in_use:
            cells = IntervalAxis(index, in_use[index], feature.special).cell_numbers(feature)
            cells = cells[: len(own)]
            feature = replace(
                feature, cuts=in_use[index], counts=np.bincount(cells, own).astype(float)
            )
        else:
            feature = replace(feature, cuts=np.empty(0), counts=own if index in grouped else None)
        features.append(feature)
    return with_unused_marked(features, terms)
