"""Laying terms out on finer axes, where several that read one column can be added up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, axis_of, cell_values
from collaboost._model.core import ModelCore, distribution_of, fine_bands_of
from collaboost._model.fine_bands import along_axis
from collaboost._model.interpolation import interpolate
from collaboost._model.terms import Term, padded

LARGEST_KNOT = 1e300  # A cut may be infinite, and a knot may not.
N_QUANTILES = 500


def common_axis(axes: Sequence[Axis], feature: Feature) -> Axis:
    """The coarsest that can hold a term over any of the axes. Among slopes, a cut is a jump."""
    index = axes[0].feature
    if feature.kind == "categorical":
        cells = np.transpose([axis.cell_numbers(feature)[:-1] for axis in axes])
        return axis_of(index, feature, np.unique(cells, return_inverse=True, axis=0)[1].ravel())[0]
    cuts = np.unique(np.concatenate([[], *(a.cuts for a in axes if isinstance(a, IntervalAxis))]))
    if not (sloped := [axis for axis in axes if isinstance(axis, KnotAxis)]):
        return IntervalAxis(index, cuts, feature.special)
    knots = [axis.knots for axis in sloped]
    jumps = [cuts.clip(-LARGEST_KNOT, LARGEST_KNOT), *(axis.jumps for axis in sloped)]
    once, twice = np.unique(np.concatenate(knots + jumps)), np.unique(np.concatenate(jumps))
    return KnotAxis(index, np.sort(np.append(once, twice)), feature.special)


def column_axis(model: ModelCore, index: int) -> Axis:
    """With the cells of all terms that read the feature."""
    axes = [axis for term in model.terms for axis in term.axes if axis.feature == index]
    return axes[0] if len(axes) == 1 else common_axis(axes, model.all_features[index])


def curve_of(model: ModelCore, index: int) -> Term:
    """A feature's own term. If it is only in pairs, an empty one with the first pair's margin."""
    term = min((t for t in model.terms if index in t.features), key=lambda t: len(t.axes))
    if len(term.axes) == 1:
        return term
    along = term.features.index(index)
    counts = None if term.counts is None else term.counts.sum(axis=1 - along)
    return Term((term.axes[along],), np.zeros((term.axes[along].n_cells, 1)), counts)


def nearness(axis: Axis, feature: Feature, values: Floats) -> Floats:
    """Values × cells: the share that each cell has in a term's effect at each value."""
    return interpolate(np.eye(axis.n_cells), [axis.locate(feature, values)])


def estimated_counts(model: ModelCore, term: Term, axes: Sequence[Axis]) -> Floats:
    """The term's training weight over other axes. Within a cell, rows are taken to be spread as
    the column's are."""
    features, counts = model.all_features, term.counts_or_ones
    if all(new is old for new, old in zip(axes, term.axes)):
        return counts
    ends = {a.feature: a.knots for a in axes if isinstance(a, KnotAxis)}
    ends |= {a.feature: a.cuts[np.isfinite(a.cuts)] for a in axes if isinstance(a, IntervalAxis)}
    banded = fine_bands_of(model, replace(term, counts=counts), ends)
    assert banded.counts is not None
    counts = banded.counts
    for along, (old, new) in enumerate(zip(banded.axes, axes)):
        feature = features[old.feature]
        values, weights = column_spread(model, old)
        joint = (nearness(new, feature, values).T * weights) @ nearness(old, feature, values)
        counts = along_axis(joint / joint.sum(axis=0).clip(1e-300), counts, along)
    return counts


def column_spread(model: ModelCore, axis: Axis) -> tuple[Floats, Floats]:
    """Encoded values, some in each of the axis's cells, with about the training weight of each."""
    feature, known = model.all_features[axis.feature], distribution_of(model, axis.feature)
    if feature.kind == "categorical":
        codes = np.array([*range(len(feature.levels)), np.nan, feature.missing_cell + 1], float)
        by_level = np.array(known["weights"]) if known else np.ones(len(codes))
        return codes, padded(by_level, [len(codes)]) + 1e-9
    own = cell_values(axis, feature)
    weights, ends = np.full(len(own), 1e-9), np.clip(feature.range or (0, 0), -1e150, 1e150)
    if feature.calendar is not None:
        ends = np.array([feature.calendar.part.first, feature.calendar.part.last], float)
    cuts, by_band = (known["cuts"], known["weights"]) if known else ([], [1.0])
    others = by_band[len(cuts) + 1 :]
    weights[axis.n_values : axis.n_values + len(others)] += others
    totals = np.cumsum([0, *by_band[: len(cuts) + 1]])
    ranks = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES * totals[-1]
    is_whole = feature.has_whole_numbers or feature.kind == "boolean" or bool(feature.calendar)
    edges = np.array([ends[0] - is_whole, *cuts, ends[1]])
    values = np.interp(ranks, totals, np.floor(edges) if is_whole else edges)
    values = np.ceil(values) if is_whole else values
    values = np.where(np.isin(values, feature.special), np.nextafter(values, -np.inf), values)
    return np.append(own, values), np.append(weights, [totals[-1] / N_QUANTILES] * N_QUANTILES)
