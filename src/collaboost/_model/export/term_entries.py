"""The terms in a model file, with their diagnostics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._messages import quoted
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, LevelAxis
from collaboost._model.confidence import Confidence, Estimate
from collaboost._model.earlier_releases import Version1Term
from collaboost._model.export.feature_entries import read_cuts
from collaboost._model.export.schema import (
    AxisEntry,
    EstimateEntry,
    Json,
    Spelled,
    Table,
    TermDiagnostics,
    TermEntry,
    Version1TermEntry,
    require,
    rising,
    spell,
    table,
)
from collaboost._model.terms import Term

# JSON has no infinity, and Student's t is the normal distribution long before this.
MOST_DEGREES_OF_FREEDOM = 1e12


def write_term(term: Term, features: Sequence[Feature]) -> Json:
    axes = [_write_axis(axis, features[axis.feature]) for axis in term.axes]
    return {"axes": axes, "values": term.values.tolist()}


def _write_axis(axis: Axis, feature: Feature) -> Json:
    entry: Json = {"feature": axis.feature}
    if feature.calendar is not None:
        entry = {"feature": feature.calendar.date, "part": feature.calendar.name}
    if isinstance(axis, LevelAxis):
        return entry | {"groups": axis.grouped_levels(feature)}
    if isinstance(axis, KnotAxis):
        return entry | {"knots": axis.knots.tolist()}
    assert isinstance(axis, IntervalAxis)
    return entry | {"cuts": spell(axis.cuts)}


def write_term_diagnostics(term: Term, features: Sequence[Feature]) -> Json:
    tables = {
        "counts": term.counts,
        "disagreement": term.disagreement,
        "event_rates": term.event_rates,
    }
    extras: Json = {name: table.tolist() for name, table in tables.items() if table is not None}
    if (confidence := term.confidence) is not None:
        extras["confidence"] = entry = {
            "axes": [_write_axis(axis, features[axis.feature]) for axis in confidence.axes],
            "pointwise": _write_estimate(confidence.pointwise),
            "by_cell": _write_estimate(confidence.by_cell),
            "degrees_of_freedom": float(
                min(confidence.degrees_of_freedom, MOST_DEGREES_OF_FREEDOM)
            ),
        }
        if confidence.correlations is not None:
            entry["correlations"] = confidence.correlations.tolist()
    return extras


def _write_estimate(estimate: Estimate) -> Json:
    """JSON has no infinity."""
    errors = np.where(np.isinf(estimate.errors), -1, estimate.errors)
    return {"values": estimate.values.tolist(), "errors": errors.tolist()}


def read_term(
    entry: TermEntry, extras: TermDiagnostics, features: Sequence[Feature], n_outputs: int
) -> Term:
    axes = tuple(_read_axis(axis, features) for axis in entry.axes)
    of = _term_phrase([axis.feature for axis in axes], features)
    shape = (*(axis.n_cells for axis in axes), n_outputs)
    term = Term(axes, table(entry.values, f"the values {of}", shape), *_tables(extras, shape, of))
    if (stored := extras.confidence) is None:
        return term
    finer, what = tuple(_read_axis(axis, features) for axis in stored.axes), f"the intervals {of}"
    require(tuple(axis.feature for axis in finer) == term.features, f"{what} have other features")
    correlations = None
    if stored.correlations is not None:
        correlations = table(stored.correlations, f"the correlations {of}", shape[:-1] + shape)
        require(np.abs(correlations).max() <= 1, f"the correlations {of} are wrong")
    pointwise = _read_estimate(stored.pointwise, what, (*(a.n_cells for a in finer), n_outputs))
    by_cell = _read_estimate(stored.by_cell, what, shape)
    confidence = Confidence(finer, pointwise, by_cell, stored.degrees_of_freedom, correlations)
    return replace(term, confidence=confidence)


def read_version_1_term(
    entry: Version1TermEntry, extras: TermDiagnostics, features: Sequence[Feature], n_outputs: int
) -> Term:
    """Version 1 has no axes of a term's own: it lays a term out by its features' cells."""
    members = tuple(_find_feature(AxisEntry(index), features) for index in entry.features)
    of = _term_phrase(members, features)
    places = entry.axes if len(members) == 2 else [list(range(features[members[0]].n_cells))]
    axes: list[Integers] = list(map(np.array, places))
    shape = (*(np.unique(axis).size for axis in axes), n_outputs)
    n_cells = [features[index].n_cells for index in members]
    require(list(map(len, axes)) == n_cells, f"the axes {of} have the wrong size")
    for axis, size in zip(axes, shape):
        is_whole = axis.max() < size and axis[-2:].tolist() == [size - 2, size - 1]
        require(is_whole, f"the axes {of} skip a cell, or end wrongly")
    values = table(entry.values, f"the values {of}", shape)
    counts, disagreement, _ = _tables(extras, shape, of)
    term = Version1Term(members, tuple(axes), values, counts, disagreement).migrated(features)
    require(term.counts is None or term.counts.any(), f"the counts {of} are wrong")
    return term


def _term_phrase(members: Sequence[int], features: Sequence[Feature]) -> str:
    require(len(members) == len(set(members)) in (1, 2), "a term is not over one or two features")
    return f"of term {quoted(' & '.join(features[index].name for index in members))}"


def _find_feature(axis: AxisEntry, features: Sequence[Feature]) -> int:
    is_column = axis.feature < len(features) and features[axis.feature].calendar is None
    require(is_column, "a term names a feature that the model lacks")
    name = quoted(features[axis.feature].name)
    require(features[axis.feature].kind != "ignored", f"a term names {name}, which is ignored")
    if axis.part is None:
        return axis.feature
    found = [place for place, f in enumerate(features) if f.calendar == (axis.feature, axis.part)]
    require(found, f"a term names a part that feature {name} lacks")
    return found[0]


def _read_axis(entry: AxisEntry, features: Sequence[Feature]) -> Axis:
    feature = features[index := _find_feature(entry, features)]
    of, special = f"of feature {quoted(feature.name)}", feature.special
    if entry.knots is not None:
        require(entry.cuts is None, f"an axis {of} has both cuts and knots")
        return KnotAxis(index, _read_knots(entry.knots, feature, f"the knots {of}"), special)
    if feature.kind != "categorical":
        require(entry.cuts is not None, f"an axis {of} has neither cuts nor knots")
        return IntervalAxis(index, read_cuts(entry.cuts or (), feature, f"the cuts {of}"), special)
    listed = sorted(level for group in entry.groups for level in group)
    require(listed == sorted(feature.levels), f"the groups {of} do not hold each level once")
    group_of = {level: number for number, group in enumerate(entry.groups) for level in group}
    return LevelAxis(index, np.array([group_of[level] for level in feature.levels]))


def _read_knots(spelled: Spelled, feature: Feature, what: str) -> Floats:
    require(feature.kind in ("numeric", "date"), f"{what} are of a {feature.kind} column")
    knots = rising(spelled, what)
    require(len(knots) >= 2, f"{what} are fewer than two")
    # In Python's floats, which overflow without a warning.
    require(np.isfinite(knots[-1].item() - knots[0].item()), f"{what} are not finite")
    require((knots[2:] > knots[:-2]).all(), f"{what} have a value three times")
    require(feature.kind != "date" or (np.abs(knots) < 2**62).all(), f"{what} are no dates")
    return knots


def _tables(
    extras: TermDiagnostics, shape: tuple[int, ...], of: str
) -> tuple[Floats | None, Floats | None, Floats | None]:
    """The counts, the disagreement and the event rates, for values of `shape`."""

    def read(stored: Table, name: str, wanted: tuple[int, ...]) -> Floats | None:
        found = None if stored is None else table(stored, f"the {name} {of}", wanted)
        require(found is None or found.min() >= 0, f"the {name} {of} are below 0")
        return found

    counts = read(extras.counts, "counts", shape[:-1])
    require(counts is None or counts.any(), f"the counts {of} are all 0")
    disagreement = read(extras.disagreement, "disagreements", shape)
    return counts, disagreement, read(extras.event_rates, "event rates", shape[:-1])


def _read_estimate(entry: EstimateEntry, what: str, shape: tuple[int, ...]) -> Estimate:
    errors = table(entry.errors, what, shape)
    return Estimate(table(entry.values, what, shape), np.where(errors < 0, np.inf, errors))
