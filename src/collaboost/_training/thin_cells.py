"""Joining the cells of terms that too few observations fall in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._model.axes import IntervalAxis, KnotAxis
from collaboost._model.distributions import (
    NEARLY,
)
from collaboost._model.terms import Term
from collaboost._model.unnamed_levels import estimate_at
from collaboost._training.training import Training


def with_thin_cells_joined(terms: list[Term], training: Training) -> list[Term]:
    features, least = training.features, training.least_observations
    observations = [each.observations for each in training.sums.term_counts(terms)]
    terms = list(terms)
    for index, (term, own) in enumerate(zip(terms, observations)):
        if training.options.cell_size is not None and term.is_sloped and len(term.axes) == 1:
            terms[index], observations[index] = _without_thin_lines(term, own, least * NEARLY)
    return without_thin_cells(terms, observations, features, least)


def _without_thin_lines(curve: Term, sizes: Floats, least: float) -> tuple[Term, Floats]:
    """A thin code takes the nearest value, as it does among bands. A thin outer knot has been
    given its neighbour's, and so can go."""
    (axis,), values = curve.axes, curve.values.copy()
    assert isinstance(axis, KnotAxis)
    thick = np.flatnonzero(sizes >= least)
    for cell in range(axis.n_values, axis.missing) if len(thick) else ():
        if 0 < sizes[cell] < least:
            values[cell] = values[thick[np.abs(values[thick] - values[cell]).sum(axis=1).argmin()]]
    first, last = 0, axis.n_values - 1
    if last > 1 and sizes[0] < least and np.array_equal(values[0], values[1]):
        first += 1
    if last - first > 1 and sizes[last] < least and np.array_equal(values[last - 1], values[last]):
        last -= 1
    kept = np.r_[first : last + 1, axis.n_values : axis.n_cells]
    cells = np.r_[np.arange(axis.n_values).clip(first, last) - first, last - first + 1 : len(kept)]
    fewer = replace(axis, knots=axis.knots[first : last + 1])
    confidence = curve.confidence and curve.confidence._replace(
        by_cell=estimate_at(curve.confidence.by_cell, [kept])
    )
    joined = replace(curve.joined([fewer], [cells]), values=values[kept], confidence=confidence)
    return joined, np.bincount(cells, sizes).astype(float)


def without_thin_cells(
    terms: list[Term], observations: list[Floats], features: Sequence[Feature], least: float
) -> list[Term]:
    found = []
    for term, own in zip(terms, observations):
        sizes = own / (least * NEARLY)
        if len(term.axes) == 1 and isinstance(term.axes[0], IntervalAxis):
            term, sizes = _with_wider_bands(term, sizes, features[term.features[0]])
        found.append(_with_shared_cells(term, sizes))
    return [term for term in found if term.n_cells > 1 or len(term.axes) > 1]


def _runs_of(sizes: Floats, values: Floats) -> Integers:
    """For ordered cells, the number of a run whose size is at least 1. A smaller one joins the
    neighbour that is nearer in value, so that a jump stays where it is."""
    n_cells, totals, means = len(sizes), sizes.tolist(), list(values)
    before, after = list(range(-1, n_cells - 1)), list(range(1, n_cells + 1))
    starts = np.ones(n_cells, bool)
    for cell in np.argsort(sizes, kind="stable").tolist():
        while starts[cell] and totals[cell] < 1:
            beside = [other for other in (before[cell], after[cell]) if 0 <= other < n_cells]
            if not beside:
                break
            gaps = [np.abs(means[other] - means[cell]).sum() for other in beside]
            cell, gone = sorted([cell, beside[gaps.index(min(gaps))]])
            totals[cell] += totals[gone]
            means[cell] = means[cell] + (means[gone] - means[cell]) * (
                totals[gone] / (totals[cell] or 1)
            )
            starts[gone], after[cell] = False, after[gone]
            if after[cell] < n_cells:
                before[after[cell]] = cell
    return np.asarray(np.cumsum(starts) - 1)


def _with_wider_bands(term: Term, sizes: Floats, feature: Feature) -> tuple[Term, Floats]:
    (axis,) = term.axes
    assert isinstance(axis, IntervalAxis)
    if sizes[: axis.n_values].min() >= 1:
        return term, sizes
    runs = _runs_of(sizes[: axis.n_values], term.values[: axis.n_values])
    cells = np.append(runs, runs[-1] + 1 + np.arange(axis.n_cells - axis.n_values))
    wider = replace(axis, cuts=axis.cuts[np.diff(runs) > 0])
    joined = term.joined([wider], [cells])
    if feature.has_declared_cuts or term.confidence is not None:  # Its cells are to stay.
        return replace(term, values=joined.values[cells]), sizes
    return joined, np.bincount(cells, sizes).astype(float)


def _with_shared_cells(term: Term, sizes: Floats) -> Term:
    """A thin value joins the nearest other. A thin cell then gives its count and its events to the
    largest cell with its value, since a blank could be worked out from the totals."""
    shape, sizes = sizes.shape, sizes.ravel()
    is_thin = (sizes > 0) & (sizes < 1)
    if not is_thin.any():
        return term
    assert term.counts is not None
    counts, values = term.counts.ravel(), term.values.reshape(len(sizes), -1).copy()
    cells = np.flatnonzero((sizes > 0) | values.any(axis=1))
    distinct, lines = np.unique(values[cells], return_inverse=True, axis=0)
    sets = _sets_of(np.bincount(lines.ravel(), sizes[cells]).astype(float), distinct)
    is_joined, sets = (np.bincount(sets) > 1)[sets][lines.ravel()], sets[lines.ravel()]
    if not term.is_sloped:  # A knot's value belongs to the slopes beside it.
        means = _means(values[cells], counts[cells], sets)
        values[cells[is_joined]] = means[sets[is_joined]]
    by_size = np.argsort(sizes[cells], kind="stable")
    largest, host = np.zeros(sets.max() + 1, np.intp), np.arange(len(sizes))
    largest[sets[by_size]] = cells[by_size]
    host[cells] = np.where(is_thin[cells], largest[sets], cells)
    moved, rates = np.bincount(host, counts, len(host)).astype(float), term.event_rates
    if rates is not None:
        events = np.bincount(host, counts * rates.ravel(), len(host))
        rates = (events / moved.clip(1e-300)).round(8).reshape(shape)
    table = values.reshape(term.values.shape)
    return replace(term, values=table, counts=moved.reshape(shape), event_rates=rates)


def _means(points: Floats, weights: Floats, sets: Integers) -> Floats:
    totals = np.bincount(sets, weights).clip(1e-300)
    return np.column_stack([np.bincount(sets, weights * own) / totals for own in points.T])


def _sets_of(sizes: Floats, points: Floats) -> Integers:
    """Each point's set. A set with a size between 0 and 1 joins its nearest, until none is left."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    sets: Integers = np.arange(len(sizes))
    while True:
        totals = np.bincount(sets, sizes)
        filled = np.flatnonzero(totals)
        if len(filled) < 2 or len(thin := filled[totals[filled] < 1]) == 0:
            return sets
        centres = _means(points / np.abs(points).max(), sizes, sets)
        first, second = filled[KDTree(centres[filled]).query(centres[thin], 2)[1]].T
        nearest = np.where(first == thin, second, first)
        links = coo_array((np.ones(len(thin)), (thin, nearest)), (len(totals), len(totals)))
        sets = connected_components(links, directed=False)[1][sets]
