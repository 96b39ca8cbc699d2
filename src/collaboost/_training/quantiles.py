"""The fits of several quantiles, side by side as the outputs of one model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._features.feature import Feature
from collaboost._losses.base import HeldOutScores
from collaboost._model.axes import cell_values
from collaboost._model.finer_axes import common_axis
from collaboost._model.terms import Term
from collaboost._model.thin_bands import NEARLY
from collaboost._training.block_sums import BlockSums
from collaboost._training.boosters import positions_in
from collaboost._training.preparation import Training
from collaboost._training.stages import Fitted


def side_by_side(fits: Sequence[Fitted], training: Training) -> Fitted:
    """Each output scores exactly as its own fit does. The rest is the first fit's."""
    features, by_columns = training.info.features, dict[frozenset[int], dict[int, Term]]()
    for output, fitted in enumerate(fits):
        for term in fitted.terms:
            by_columns.setdefault(frozenset(term.features), {})[output] = term
    terms = [_merged(own, len(fits), features) for own in by_columns.values()]
    terms.sort(key=lambda term: (len(term.axes), term.features))
    by_block = training.blocks.query(_cell_sums, terms, features)
    least = training.least_observations * NEARLY
    terms = [_counted(term, np.sum(own, axis=0), least) for term, *own in zip(terms, *by_block)]

    numbers, each = zip(*(fitted.reported for fitted in fits))
    # A full model has no held-out scores if neighbouring rows are alike.
    shortest = int(np.argmin(list(map(len, numbers))))
    start, learnt = (np.hstack([own[k][: len(numbers[shortest])] for own in each]) for k in (0, 1))
    reported = HeldOutScores(start, learnt, each[shortest].target, each[shortest].weights)
    return fits[0]._replace(
        terms=terms,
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


def _cell_sums(
    block: BlockSums, threads: ThreadPool, terms: list[Term], features: Sequence[Feature]
) -> list[Floats]:
    """For each term, its cells' weights and observations."""

    def of_term(term: Term) -> Floats:
        positions = positions_in(term, block.rows, features)
        parts = block.rows.weights, block.observations_in(*(each.cells for each in positions))
        return np.array([term.sum_weights(positions, part) for part in parts])

    return threads.map(of_term, terms, 20 * len(block.rows) * len(terms))


def _counted(term: Term, sums: Floats, least: float) -> Term:
    """Two quantiles' cuts may leave a thin cell between them. It is counted in the cell that is
    nearest in value."""
    from scipy.spatial import KDTree

    weights, observations = sums
    sizes, values = observations.ravel(), term.values.reshape(weights.size, -1)
    thick = np.flatnonzero(sizes >= min(least, sizes.max()))
    hosts = thick[KDTree(values[thick]).query(values)[1]]
    hosts[thick] = thick
    counts = np.bincount(hosts, weights.ravel(), weights.size).astype(float)
    return replace(term, counts=counts.reshape(weights.shape))
