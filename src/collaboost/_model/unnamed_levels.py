"""Taking the names of rare levels out of a model. Their rows move to the cell for unseen levels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.feature import Feature, RareLevels
from collaboost._model.axes import Axis, LevelAxis
from collaboost._model.confidence import Estimate
from collaboost._model.core import Model, term_fields
from collaboost._model.terms import Term, with_unused_marked


class Unnamed(NamedTuple):
    is_rare: Booleans  # by level
    weights: Floats  # by level
    summary: RareLevels


def without_names(model: Model, unnamed: Mapping[int, Unnamed]) -> Model:
    """`unnamed` is by column. One that is left with no named level loses its terms."""
    if not unnamed:
        return model
    features, lost = list(model.all_features), {i for i, u in unnamed.items() if u.is_rare.all()}
    stored = model.diagnostics["distributions"]
    columns = list(stored["columns"])
    for index, (is_rare, _, summary) in unnamed.items():
        feature, known = features[index], columns[index]
        if index in lost:
            features[index] = Feature(feature.name, "ignored", has_missing=feature.has_missing)
            columns[index] = None
            continue
        assert known is not None
        weights = np.array(known["weights"])
        named, rest = weights[np.append(~is_rare, True)], weights[:-1][is_rare].sum()
        columns[index] = {"cuts": [], "weights": [*named.tolist(), round(float(rest), 6)]}
        features[index] = replace(
            feature,
            levels=tuple(level for level, rare in zip(feature.levels, is_rare) if not rare),
            counts=None if feature.counts is None else feature.counts[np.append(~is_rare, True)],
            rare=summary,
        )

    def rewritten(terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(_term(term, unnamed) for term in terms if lost.isdisjoint(term.features))

    terms, intervals = rewritten(model.terms), model.intervals
    intervals = intervals and intervals._replace(terms=rewritten(intervals.terms))
    marked = with_unused_marked(features, [*terms, *(intervals.terms if intervals else ())])
    diagnostics = model.diagnostics | {"distributions": stored | {"columns": columns}}
    return replace(model, **term_fields(marked, terms, intervals), diagnostics=diagnostics)


def _term(term: Term, unnamed: Mapping[int, Unnamed]) -> Term:
    if unnamed.keys().isdisjoint(term.features):
        return term
    axes, shares = zip(*(_axis(axis, unnamed.get(axis.feature)) for axis in term.axes))
    confidence = term.confidence
    if confidence is not None:
        finer, parts = zip(*(_axis(axis, unnamed.get(axis.feature)) for axis in confidence.axes))
        cells, correlations = [own.sources for own in shares], confidence.correlations
        confidence = confidence._replace(
            axes=finer,
            pointwise=estimate_at(confidence.pointwise, [own.sources for own in parts]),
            by_cell=estimate_at(confidence.by_cell, cells),
            correlations=None if correlations is None else correlations[np.ix_(*cells, *cells)],
        )
    moved = term.joined(axes, [own.targets for own in shares])
    # Rare levels that share a group with named ones have its value, and are counted in it.
    values, shared = moved.values.copy(), term.values[np.ix_(*(own.sources for own in shares))]
    for along, own in enumerate(shares):
        if own.targets[own.sources[-1]] != own.targets[-1]:
            np.moveaxis(values, along, 0)[-1] = np.moveaxis(shared, along, 0)[-1]
    return replace(moved, values=values, confidence=confidence)


def estimate_at(estimate: Estimate, cells: Sequence[Integers]) -> Estimate:
    """With only these cells along each axis."""
    return Estimate(*(table[np.ix_(*cells)] for table in estimate))


class _Moves(NamedTuple):
    targets: Integers  # for each old cell, the new one that it is counted in
    sources: Integers  # for each new cell, the old one that has most of its rows


def _axis(axis: Axis, unnamed: Unnamed | None) -> tuple[Axis, _Moves]:
    if unnamed is None:
        return axis, _Moves(np.arange(axis.n_cells), np.arange(axis.n_cells))
    assert isinstance(axis, LevelAxis)
    is_rare, weights, _ = unnamed
    kept, groups = np.unique(axis.groups[~is_rare], return_inverse=True)
    named = LevelAxis(axis.feature, groups)
    heaviest = np.bincount(axis.groups[is_rare], weights[is_rare]).argmax()
    sources = np.append(kept, [axis.missing, heaviest])
    targets = np.full(axis.n_cells, named.unseen)
    targets[sources[:-1]] = np.arange(named.unseen)
    return named, _Moves(targets, sources)
