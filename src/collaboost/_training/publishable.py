"""Keeping every name and figure beside a model's terms to those that enough observations share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.validation_set import unpack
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
from collaboost._training.row_sums import totals
from collaboost._training.training import Training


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
    sums = totals(training.blocks.query(_bin_totals))
    least, n_rows = training.least_observations, sums[0][1].sum()
    bins = {}
    for feature, (sizes, rows, for_a_name) in zip(training.features, sums):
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
        if own.feature.kind == "categorical" and not training.named.signs[index]
    }
    model = without_names(model, {index: own for index, own in found.items() if own is not None})
    if training.options.validation is not None:
        X, y, weights, offset = unpack(training.options.validation)
        quality = model.evaluate(X, y, sample_weight=weights, offset=offset)
        model.diagnostics["validation"] = coarser(quality, share * n_rows / quality["rows"])
    if training.options.cell_size is not None:
        sizes_of = partial(_band_sizes, features=model.all_features, training=training)
        model.info["band_cuts"] = wide_cuts(model, sizes_of)
    return model


def _bin_totals(sums: BlockSums, threads: ThreadPool) -> list[Floats]:
    """By feature: each bin's observations, its rows, and its observations as a name needs them."""
    matrix, copies = sums.rows.matrix, sums.copies
    usual = None
    if is_share(sums.min_cell_size):
        usual = CellSizes(sums.observations, sums.weights, sums.groups, None)

    def of_feature(index: int) -> Floats:
        codes, size = matrix.codes[index].astype(np.intp), int(matrix.n_cells[index])
        sizes = sums.observations_in(codes)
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


def _band_sizes(axis: IntervalAxis, features: Sequence[Feature], training: Training) -> Floats:
    """In multiples of the least. The axis is over a model's `features`, and may cut bins."""
    names = [feature.name for feature in training.features]
    own = replace(axis, feature=names.index(features[axis.feature].name))
    by_block = training.blocks.query(_band_observations, own, features[axis.feature])
    return np.asarray(np.sum(by_block, axis=0) / (training.least_observations * NEARLY))


def _band_observations(
    sums: BlockSums, threads: ThreadPool, axis: IntervalAxis, feature: Feature
) -> Floats:
    assert sums.rows.values is not None
    cells = axis.locate(feature, sums.rows.values[:, axis.feature]).cells
    return np.bincount(cells, sums.observations_in(cells), axis.n_cells).astype(float)
