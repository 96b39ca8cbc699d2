"""From the members' tables to a model's terms."""

from dataclasses import replace

import numpy as np

from collaboost._compute.jit import Array
from collaboost._engine.gentle.stumps import Stumps, summed_outputs
from collaboost._features.feature import Feature
from collaboost._model.terms import Term


def make_term(
    features: tuple[int, ...], axes: tuple[Array, ...], tables: Array, counts: Array
) -> Term:
    """A term from centred cells × outputs × members tables, which gain their unseen cells."""

    def padded(table: Array) -> Array:
        larger = np.zeros([size + 1 for size in counts.shape] + list(table.shape[counts.ndim :]))
        larger[tuple(map(slice, counts.shape))] = table
        return larger

    spread = tables.std(axis=-1).astype(np.float32).round(6)  # More digits only swell the file.
    return Term(
        features,
        axes,
        padded(tables.mean(axis=-1)),
        padded(counts),
        padded(spread).round(6),
    )


def main_term(feature: int, tables: Array, counts: Array) -> tuple[Term, Array]:
    """A term centred on the training rows, and what the intercept takes over."""
    average = (tables * counts[:, None, None]).sum(axis=0) / counts.sum()
    centred = tables - average
    if counts[-1] == 0:  # Training had no missing values, so a missing value gets the average.
        centred[-1] = 0
    term = make_term((feature,), (np.arange(len(counts) + 1),), centred, counts)
    return term, average.mean(axis=-1)


def stump_tables(
    feature: Feature, stumps: Stumps, members: Array, n_members: int
) -> tuple[Feature, Array, Array]:
    """Sum the stumps on one feature, keeping only the cuts that they use.

    Returns the new feature, the new cell of each old one, and cells × members sums.
    """
    last = feature.missing_cell
    if feature.kind == "categorical":
        ends = np.arange(last + 1)
    else:
        ends = np.union1d(stumps.records["threshold"], [last - 1, last])
        feature = replace(feature, cuts=feature.cuts[ends[:-2]])
    stumps.records["column"] = 0
    sums = summed_outputs(stumps, ends[None].astype(np.uint32), members, n_members)
    return feature, np.searchsorted(ends, np.arange(last + 1)), sums.T
