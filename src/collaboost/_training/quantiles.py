"""The fits of several quantiles, side by side as the outputs of one model."""

from collections.abc import Sequence

import numpy as np

from collaboost._features.feature import Feature
from collaboost._losses.base import HeldOutScores
from collaboost._model.axes import cell_values
from collaboost._model.finer_axes import common_axis
from collaboost._model.terms import Term
from collaboost._training.fitted import Fitted
from collaboost._training.preparation import Training
from collaboost._training.thin_cells import with_counts


def side_by_side(fits: Sequence[Fitted], training: Training) -> Fitted:
    """Each output scores exactly as its own fit does. The rest is the first fit's."""
    features, by_columns = training.info.features, dict[frozenset[int], dict[int, Term]]()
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
    return fits[0]._replace(
        terms=with_counts(terms, training),
        intercept=np.concatenate([fitted.intercept for fitted in fits]),
        reported=(numbers[shortest], reported),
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
