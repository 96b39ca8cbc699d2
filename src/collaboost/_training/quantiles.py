"""The fits of several quantiles, side by side as the outputs of one model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from collaboost._features.feature import Feature
from collaboost._losses.base import HeldOutScores
from collaboost._model.axes import cell_values
from collaboost._model.distributions import NEARLY
from collaboost._model.finer_axes import common_axis
from collaboost._model.terms import Term
from collaboost._solver.sums import Counts
from collaboost._training.blocks import OutOfBag
from collaboost._training.fitted import Fitted
from collaboost._training.training import Training


def side_by_side(fits: Sequence[Fitted], training: Training) -> Fitted:
    """Each output scores exactly as its own fit does. The rest is the first fit's."""
    features, by_columns = training.features, dict[frozenset[int], dict[int, Term]]()
    for output, fitted in enumerate(fits):
        for term in fitted.terms:
            by_columns.setdefault(frozenset(term.features), {})[output] = term
    terms = [_merged(own, len(fits), features) for own in by_columns.values()]
    terms.sort(key=lambda term: (len(term.axes), term.features))

    numbers, each = zip(*(fitted.reported for fitted in fits))
    # A full model has no held-out scores if neighbouring rows are alike.
    shortest = int(np.argmin(list(map(len, numbers))))
    start, learnt = (np.hstack([own[k][: len(numbers[shortest])] for own in each]) for k in (0, 1))
    reported = HeldOutScores(start, learnt, each[shortest].target, each[shortest].weights)
    least = training.least_observations * NEARLY
    return fits[0]._replace(
        terms=[_with_counts(*each, least) for each in zip(terms, training.sums.term_counts(terms))],
        intercept=np.concatenate([fitted.intercept for fitted in fits]),
        reported=OutOfBag(numbers[shortest], reported),
        diagnostics={},
        left_out=None,
    )


def _merged(by_output: dict[int, Term], n_outputs: int, features: Sequence[Feature]) -> Term:
    """Over every cut, knot and group that any of them has."""
    every_axis = [axis for term in by_output.values() for axis in term.axes]
    columns = list(dict.fromkeys(axis.feature for axis in every_axis))
    axes = [common_axis([a for a in every_axis if a.feature == c], features[c]) for c in columns]
    points = dict(zip(columns, np.ix_(*(cell_values(a, features[a.feature]) for a in axes))))
    values = np.zeros((*(axis.n_cells for axis in axes), n_outputs))
    for output, term in by_output.items():
        positions = [
            axis.locate(features[axis.feature], points[axis.feature]) for axis in term.axes
        ]
        values[..., output] = term.at(positions)[..., 0]
    return Term(tuple(axes), values)


def _with_counts(term: Term, counts: Counts, least: float) -> Term:
    """Two quantiles' cuts may leave a thin cell between them. It is counted in the cell that is
    nearest in value."""
    sizes, values = counts.observations, term.values.reshape(counts.weights.size, -1)
    thick = np.flatnonzero(sizes >= min(least, sizes.max()))
    hosts = thick[KDTree(values[thick]).query(values)[1]]
    hosts[thick] = thick
    moved = np.bincount(hosts, counts.weights.ravel(), sizes.size).astype(float)
    return replace(term, counts=moved.reshape(sizes.shape))
