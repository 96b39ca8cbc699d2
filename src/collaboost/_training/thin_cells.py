"""Keeping every name and figure of a model to those that enough observations share.

The terms' thin cells are joined first. `publishable` then sees to all that is stored beside them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._features.cell_sizes import CellSizes, is_share
from collaboost._features.feature import Feature
from collaboost._features.level_groups import is_grouped
from collaboost._features.rare_levels import Naming, Totals
from collaboost._metrics.coarse_quality import coarser
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, LevelAxis
from collaboost._model.card.band_cuts import wide_cuts
from collaboost._model.distributions import (
    NEARLY,
    Distribution,
    cuts_between,
    to_largest,
    to_largest_level,
    wide_bands,
    wide_score_bands,
)
from collaboost._model.model import AdditiveModel
from collaboost._model.terms import Term
from collaboost._model.unnamed_levels import Unnamed, estimate_at, without_names
from collaboost._training.block_sums import BlockSums
from collaboost._training.boosters import positions_in
from collaboost._training.observations import notable_copies
from collaboost._training.preparation import Training
from collaboost._training.validation_set import unpack


def with_thin_cells_joined(terms: list[Term], training: Training) -> list[Term]:
    features, least = training.info.features, training.least_observations
    observations = _summed(training.blocks.query(_cell_sums, terms, features, True))
    terms = list(terms)
    for index, (term, own) in enumerate(zip(terms, observations)):
        if training.setup.min_cell_size is not None and term.is_sloped and len(term.axes) == 1:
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


def _band_sizes(axis: IntervalAxis, features: Sequence[Feature], training: Training) -> Floats:
    """In multiples of the least. The axis is over a model's `features`, and may cut bins."""
    names = [feature.name for feature in training.info.features]
    own = replace(axis, feature=names.index(features[axis.feature].name))
    by_block = training.blocks.query(_band_observations, own, features[axis.feature])
    return np.asarray(np.sum(by_block, axis=0) / (training.least_observations * NEARLY))


def _band_observations(
    block: BlockSums, threads: ThreadPool, axis: IntervalAxis, feature: Feature
) -> Floats:
    assert block.rows.values is not None
    cells = axis.locate(feature, block.rows.values[:, axis.feature]).cells
    return np.bincount(cells, block.observations_in(cells), axis.n_cells).astype(float)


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


def _summed(by_block: list[list[Floats]]) -> list[Floats]:
    return [np.sum(parts, axis=0) for parts in zip(*by_block)]


def _cell_sums(
    block: BlockSums,
    threads: ThreadPool,
    terms: list[Term],
    features: Sequence[Feature],
    of_observations: bool,
) -> list[Floats]:
    """For each term, its cells' observations, or else their weights."""

    def count(term: Term) -> Floats:
        positions = positions_in(term, block.rows, features)
        if not of_observations:
            return term.sum_weights(positions, block.rows.weights)
        return term.sum_weights(positions, block.observations_in(*(p.cells for p in positions)))

    return threads.map(count, terms, 10 * len(block.rows) * len(terms))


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


def with_counts(terms: list[Term], training: Training) -> list[Term]:
    """Two quantiles' cuts may leave a thin cell between them. It is counted in the cell that is
    nearest in value."""
    from scipy.spatial import KDTree

    weights, observations = (
        _summed(training.blocks.query(_cell_sums, terms, training.info.features, each))
        for each in (False, True)
    )
    found, least = [], training.least_observations * NEARLY
    for term, own, sizes in zip(terms, weights, observations):
        values = term.values.reshape(own.size, -1)
        thick = np.flatnonzero(sizes >= min(least, sizes.max()))
        hosts = thick[KDTree(values[thick]).query(values)[1]]
        hosts[thick] = thick
        counts = np.bincount(hosts, own.ravel(), own.size).astype(float)
        found.append(replace(term, counts=counts.reshape(own.shape)))
    return found


class _Bins(NamedTuple):
    """A training feature, and what each of its bins holds."""

    feature: Feature
    sizes: Floats  # observations, in multiples of the least that a figure may rest on
    rows: Floats
    may_be_named: Booleans

    def sizes_along(self, axis: Axis) -> Floats:
        cells = axis.cell_numbers(self.feature)[:-1]
        return np.bincount(cells, self.sizes, axis.n_cells).astype(float)


def publishable(model: AdditiveModel, training: Training) -> AdditiveModel:
    """With its quality on any validation set. The terms' thin cells must have been joined."""
    sums = _summed(training.blocks.query(_bin_totals, is_share(training.setup.min_cell_size)))
    least, n_rows = training.least_observations, sums[0][1].sum()
    bins = {}
    for feature, (sizes, rows, for_a_name) in zip(training.info.features, sums):
        sizes = sizes / (least * NEARLY)
        may_be_named = (sizes >= 1) | (for_a_name >= training.least_for_a_name * NEARLY)
        bins[feature.name] = _Bins(feature, sizes, rows, may_be_named)
    by_feature = [bins[feature.name] for feature in model.all_features]
    features = list(map(_with_large_counts, model.all_features, by_feature))
    diagnostics, share = model.diagnostics.copy(), training.least_share * NEARLY
    stored = diagnostics["distributions"]
    diagnostics["distributions"] = {
        "columns": [d and _column_bands(d, own) for d, own in zip(stored["columns"], by_feature)],
        "scores": [wide_score_bands(d, share) for d in stored["scores"]],
    }
    if "out_of_bag" in diagnostics:
        diagnostics["out_of_bag"] = coarser(diagnostics["out_of_bag"], share)
    model = replace(
        model,
        features=tuple(features[: len(model.features)]),
        calendar_features=tuple(features[len(model.features) :]),
        terms=tuple(_with_coarser_confidence(term, by_feature) for term in model.terms),
        diagnostics=diagnostics,
    )
    naming = Naming(Totals(round(n_rows), n_rows), training.least_share, as_in_paper=False)
    found = {
        index: _unnamed(own, training.counts[index], naming)
        for index, own in enumerate(by_feature[: len(model.features)])
        if own.feature.kind == "categorical" and not training.params.signs[index]
    }
    model = without_names(model, {index: own for index, own in found.items() if own is not None})
    if training.findings[0].has_given_groups or notable_copies(training.findings, training.info):
        model.info["has_groups"] = True
        if not training.findings[0].has_given_groups:
            model.info["has_copies"] = True
    if training.options.validation is not None:
        X, y, weights, offset = unpack(training.options.validation)
        quality = model.evaluate(X, y, sample_weight=weights, offset=offset)
        model.diagnostics["validation"] = coarser(quality, share * n_rows / quality["rows"])
    if training.options.min_cell_size is not None:
        sizes_of = partial(_band_sizes, features=model.all_features, training=training)
        model.info["band_cuts"] = wide_cuts(model, sizes_of)
    return model


def _bin_totals(block: BlockSums, threads: ThreadPool, has_share: bool) -> list[Floats]:
    """By feature: each bin's observations, its rows, and its observations as a name needs them."""
    matrix, copies = block.rows.matrix, block.copies
    usual = CellSizes(block.observations, block.weights, block.groups, None) if has_share else None

    def of_feature(index: int) -> Floats:
        codes, size = matrix.codes[index].astype(np.intp), int(matrix.n_cells[index])
        sizes = block.observations_in(codes)
        parts = sizes, copies, sizes if usual is None else usual.by_row(codes)
        return np.array([np.bincount(codes, part, size) for part in parts])

    return threads.map(of_feature, range(len(matrix.codes)), 5 * matrix.codes.size)


def _unnamed(bins: _Bins, weights: Floats, naming: Naming) -> Unnamed | None:
    """Inference has pooled most rare levels. It knew nothing of copies, or of other partitions."""
    feature, rows = bins.feature, bins.rows[:-1]
    is_rare = ~bins.may_be_named[:-1] & ~is_grouped(feature)
    is_rare[-1] |= feature.pools_levels
    if not is_rare.any():
        return None
    summary = naming.summary(rows[is_rare].tolist())
    if (known := feature.rare) is not None:
        others = rows[:-1][is_rare[:-1]]
        largest = naming.summary(others.tolist()).largest if len(others) else 0
        summary = summary._replace(largest=max(known.largest, largest))
    return Unnamed(is_rare, weights[:-1], summary)


def _with_large_counts(feature: Feature, bins: _Bins) -> Feature:
    if feature.counts is None:
        return feature
    if feature.kind == "categorical":
        return replace(feature, counts=to_largest_level(feature, feature.counts, bins.sizes))
    sizes = bins.sizes_along(IntervalAxis(0, feature.cuts, feature.special))
    of_codes = sizes[len(feature.cuts) + 1 :].tolist()
    rare = tuple(code for code, size in zip(feature.special, of_codes) if 0 < size < 1)
    return replace(feature, counts=to_largest(feature.counts, sizes), rare_special=rare)


def _column_bands(known: Distribution, bins: _Bins) -> Distribution:
    if bins.feature.kind == "categorical":
        weights = to_largest_level(bins.feature, np.array(known["weights"]), bins.sizes)
        return {"cuts": [], "weights": weights.round(6).tolist()}
    axis = IntervalAxis(0, np.array(known["cuts"]), bins.feature.special)
    return wide_bands(known, bins.sizes_along(axis))


def _with_coarser_confidence(term: Term, by_feature: list[_Bins]) -> Term:
    if (confidence := term.confidence) is None:
        return term
    axes, cells = zip(*(_coarser_axis(a, by_feature[a.feature]) for a in confidence.axes))
    coarse = confidence._replace(axes=axes, pointwise=estimate_at(confidence.pointwise, cells))
    return replace(term, confidence=coarse)


def _coarser_axis(axis: Axis, bins: _Bins) -> tuple[Axis, Integers]:
    """With the old cell that stands for each new one."""
    sizes, others = bins.sizes_along(axis)[: axis.n_values], range(axis.n_values, axis.n_cells)
    if isinstance(axis, LevelAxis):
        return axis, np.arange(axis.n_cells)
    if isinstance(axis, KnotAxis):
        between = np.append(sizes[:-2], sizes[-2:].sum())
        kept = np.flatnonzero(np.concatenate([[True], cuts_between(between), [True]]))
        return replace(axis, knots=axis.knots[kept]), np.array([*kept, *others])
    assert isinstance(axis, IntervalAxis)
    is_kept = cuts_between(sizes)
    ends = np.concatenate([[-1], np.flatnonzero(is_kept), [len(is_kept)]])
    middles = (ends[:-1] + 1 + ends[1:]) // 2
    return replace(axis, cuts=axis.cuts[is_kept]), np.array([*middles, *others])
