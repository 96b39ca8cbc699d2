"""A model as the plain lists and dicts of its file, which docs/model-file.md describes.

Kernels trust a model's arrays, so reading checks every size and index.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast, get_args

import numpy as np

from collaboost._arrays import Values
from collaboost._features.feature import Feature
from collaboost._losses.base import LossEntry
from collaboost._losses.links import LinkName
from collaboost._losses.registry import find_loss
from collaboost._messages import quoted
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, LevelAxis
from collaboost._model.confidence import Confidence
from collaboost._model.core import ModelCore, term_fields
from collaboost._model.diagnostics import Diagnostics, ModelInfo
from collaboost._model.export.feature_entries import (
    find_feature,
    read_cuts,
    read_features,
    read_knots,
    write_features,
)
from collaboost._model.export.json_values import (
    Json,
    as_object,
    list_of,
    numbers,
    require,
    spell,
    typed,
)
from collaboost._model.export.term_entries import (
    read_correlations,
    read_estimate,
    read_extras,
    read_version_1_term,
    term_phrase,
    write_estimate,
)
from collaboost._model.intervals import LEVELS, MOST_COVERAGE, Intervals
from collaboost._model.terms import Term, cuts_in_use, with_unused_marked

FORMAT, VERSION = "collaboost-model", 3
# Version 2 has errors from the spread of 16 members, and does not say so.
VERSION_2_DEGREES_OF_FREEDOM = 15.0
# JSON has no infinity, and Student's t is the normal distribution long before this.
MOST_DEGREES_OF_FREEDOM = 1e12
Model = TypeVar("Model", bound=ModelCore)


def to_document(model: ModelCore) -> Json:
    """All but the classes."""
    in_use, intervals = cuts_in_use(model.terms), model.intervals
    features = model.all_features
    return {
        "format": FORMAT,
        "version": VERSION,
        "link": model.link,
        "loss": model.loss,
        "intercept": model.intercept.tolist(),
        "match_by_name": model.match_by_name,
        "uses_offset": model.uses_offset,
        **({} if model.exposure is None else {"exposure": model.exposure}),
        "info": model.info,
        "features": write_features(features, in_use),
        "terms": [_write_term(term, features) for term in model.terms],
        **({"intervals": _write_intervals(intervals, features)} if intervals else {}),
        "diagnostics": {
            **model.diagnostics,
            "terms": [_write_extras(term, features) for term in model.terms],
            "features": [None if f.counts is None else f.counts.tolist() for f in features],
        },
    }


def _write_intervals(intervals: Intervals, features: Sequence[Feature]) -> Json:
    return {
        "intercept": intervals.intercept.tolist(),
        "terms": [_write_term(term, features) for term in intervals.terms],
        "multiples": intervals.multiples.tolist(),
        "floor": intervals.floor,
        "most_coverage": intervals.most_coverage,
    }


def _read_intervals(entry: Json, features: Sequence[Feature]) -> Intervals:
    terms = [_read_term(t, {}, features, 1) for t in list_of(entry["terms"], dict, "the spread")]
    intercept = numbers(entry["intercept"], "the spread's intercept", 1)
    multiples = numbers(entry["multiples"], "the intervals' multiples", 1)
    is_whole = len(intercept) == 1 and len(multiples) == len(LEVELS)
    require(is_whole and (np.diff(multiples) >= 0).all(), "the intervals are wrong")
    floor = None if entry["floor"] is None else numbers([entry["floor"]], "the floor", 1).item()
    most = numbers([entry.get("most_coverage", MOST_COVERAGE)], "the most coverage", 1).item()
    return Intervals(tuple(terms), intercept, multiples, floor, most)


def _write_term(term: Term, features: Sequence[Feature]) -> Json:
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


def _write_extras(term: Term, features: Sequence[Feature]) -> Json:
    tables = {
        "counts": term.counts,
        "disagreement": term.disagreement,
        "event_rates": term.event_rates,
    }
    extras: Json = {name: table.tolist() for name, table in tables.items() if table is not None}
    if (confidence := term.confidence) is not None:
        extras["confidence"] = entry = {
            "axes": [_write_axis(axis, features[axis.feature]) for axis in confidence.axes],
            "pointwise": write_estimate(confidence.pointwise),
            "by_cell": write_estimate(confidence.by_cell),
            "degrees_of_freedom": float(
                min(confidence.degrees_of_freedom, MOST_DEGREES_OF_FREEDOM)
            ),
        }
        if confidence.correlations is not None:
            entry["correlations"] = confidence.correlations.tolist()
    return extras


def from_document(document: Json, classes: Values | None, kind: type[Model]) -> Model:
    version = document.get("version")
    require(type(version) is int and 1 <= version <= VERSION, "it has no valid version")
    link, entry = typed(document["link"], str, "the link"), document.get("loss")
    require(link in get_args(LinkName), f"the link {quoted(link)} is unknown")
    loss_entry = None if entry is None else cast(LossEntry, as_object(entry, "the loss"))
    loss = find_loss(link, classes, loss_entry)
    require(loss.link_name == link, "link and classes differ")
    intercept = numbers(document["intercept"], "the intercepts", 1)
    require(len(intercept) == loss.n_outputs, "there is not one intercept for each output")
    features = read_features(list_of(document["features"], dict, "the features"))

    diagnostics = dict(as_object(document.get("diagnostics", {}), "diagnostics"))
    entries = list_of(document["terms"], dict, "the terms")
    extras = list_of(diagnostics.pop("terms", [{}] * len(entries)), dict, "the terms' diagnostics")
    require(len(extras) == len(entries), "the diagnostics do not match the terms")
    read_term = read_version_1_term if version == 1 else _read_term
    terms = [read_term(*pair, features, loss.n_outputs) for pair in zip(entries, extras)]
    intervals = None
    if "intervals" in document:
        require(classes is None, "a classifier has prediction intervals")
        intervals = _read_intervals(as_object(document["intervals"], "the intervals"), features)
    all_terms = [*terms, *(intervals.terms if intervals else ())]
    for index, cuts in cuts_in_use(all_terms).items():
        features[index] = replace(features[index], cuts=np.union1d(features[index].cuts, cuts))
    for index, stored in enumerate(typed(diagnostics.pop("features", []), list, "the counts")):
        require(index < len(features), "the diagnostics do not match the features")
        if stored is not None:
            counts = numbers(stored, f"the counts of feature {quoted(features[index].name)}", 1)
            require((counts >= 0).all() and counts.any(), "a feature's counts are wrong")
            features[index] = replace(features[index], counts=counts)
    exposure = document.get("exposure")
    is_numeric = any(
        f.name == exposure and f.kind == "numeric" and not f.calendar for f in features
    )
    require(exposure is None or (is_numeric and classes is None), "the exposure is no feature")
    marked = with_unused_marked(features, all_terms)
    features = [own if own.name == exposure else f for own, f in zip(features, marked)]
    strata = (loss_entry or {}).get("strata")
    has_levels = any(f.name == strata and f.kind == "categorical" for f in features)
    require(strata is None or has_levels, "the strata are no feature")
    return kind(
        exposure=cast(str | None, exposure),
        **term_fields(features, terms, intervals),
        intercept=intercept,
        link=loss.link_name,
        classes=classes,
        loss=loss_entry,
        match_by_name=typed(document["match_by_name"], bool, "match_by_name"),
        uses_offset=typed(document["uses_offset"], bool, "uses_offset"),
        info=cast(ModelInfo, as_object(document["info"], "info")),
        diagnostics=cast(Diagnostics, diagnostics),
    )


def _read_axis(entry: Json, features: Sequence[Feature]) -> Axis:
    index = find_feature(entry, features)
    feature = features[index]
    of = f"of feature {quoted(feature.name)}"
    require(feature.kind != "ignored", f"there is a term {of}, which is ignored")
    if "knots" in entry:
        require("cuts" not in entry, f"an axis {of} has both cuts and knots")
        knots = read_knots(entry["knots"], feature, f"the knots {of}")
        return KnotAxis(index, knots, feature.special)
    if feature.kind != "categorical":
        return IntervalAxis(
            index, read_cuts(entry["cuts"], feature, f"the cuts {of}"), feature.special
        )
    groups = [list_of(g, str, f"the levels {of}") for g in list_of(entry["groups"], list, "groups")]
    group_of = {level: number for number, group in enumerate(groups) for level in group}
    is_partition = sum(map(len, groups)) == len(group_of) and group_of.keys() == {*feature.levels}
    require(is_partition and all(groups), f"the groups {of} do not hold each level once")
    return LevelAxis(index, np.array([group_of[level] for level in feature.levels]))


def _read_term(entry: Json, extras: Json, features: Sequence[Feature], n_outputs: int) -> Term:
    axes = tuple(_read_axis(axis, features) for axis in list_of(entry["axes"], dict, "the axes"))
    of = term_phrase([axis.feature for axis in axes], features)
    values = numbers(entry["values"], f"the values {of}", len(axes) + 1)
    shape = (*(axis.n_cells for axis in axes), n_outputs)
    require(values.shape == shape, f"the table {of} has the wrong size")
    term = Term(axes, values, *read_extras(extras, shape, of))
    if "confidence" not in extras:
        return term
    stored = as_object(extras["confidence"], f"the confidence {of}")
    finer = tuple(_read_axis(axis, features) for axis in list_of(stored["axes"], dict, "the axes"))
    require(tuple(axis.feature for axis in finer) == term.features, f"the confidence {of} is wrong")
    pointwise = read_estimate(stored["pointwise"], (*(a.n_cells for a in finer), n_outputs), of)
    by_cell = read_estimate(stored["by_cell"], shape, of)
    freedom = stored.get("degrees_of_freedom", VERSION_2_DEGREES_OF_FREEDOM)
    degrees = numbers([freedom], f"the degrees of freedom {of}", 1).item()
    require(degrees > 0, f"the degrees of freedom {of} are not above 0")
    correlations = read_correlations(stored, shape, of)
    return replace(term, confidence=Confidence(finer, pointwise, by_cell, degrees, correlations))
