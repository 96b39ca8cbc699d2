"""Base levels, and stating effects against them, which changes no prediction."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import DATE_TYPE, Feature
from collaboost._features.table import level_text
from collaboost._messages import listed, quoted, suggestion
from collaboost._model.axes import Axis, Position, cell_values
from collaboost._model.cell_names import CellNames
from collaboost._model.core import ModelCore
from collaboost._model.diagnostics import SiteDiagnostics
from collaboost._model.edits.by_hand import MOST_CELLS_RECORDED, Model
from collaboost._model.finer_axes import common_axis, estimated_counts, nearness
from collaboost._model.rules import always_average
from collaboost._model.terms import Term

Bases: TypeAlias = Mapping[str, str | float | bool | date]


def curve_of(model: ModelCore, index: int) -> Term:
    """A feature's own term. If it is only in pairs, an empty one with the first pair's margin."""
    term = min((t for t in model.terms if index in t.features), key=lambda t: len(t.axes))
    if len(term.axes) == 1:
        return term
    along = term.features.index(index)
    counts = None if term.counts is None else term.counts.sum(axis=1 - along)
    return Term((term.axes[along],), np.zeros((term.axes[along].n_cells, 1)), counts)


def find_column(model: ModelCore, name: str) -> int:
    """Among the features that terms read."""
    used = {model.all_features[i].name: i for term in model.terms for i in term.features}
    if name in used:
        return used[name]
    if name in model.term_names:
        raise ValueError(f"{quoted(name)} is a pair. Name each of its columns.")
    raise ValueError(f"No term reads {quoted(name)}.{suggestion(str(name), used)}")


def column_axis(model: ModelCore, index: int) -> Axis:
    """With the cells of all terms that read the feature."""
    axes = [axis for term in model.terms for axis in term.axes if axis.feature == index]
    return axes[0] if len(axes) == 1 else common_axis(axes, model.all_features[index])


def base_value(model: ModelCore, index: int, wanted: str | None) -> float:
    """Encoded. `wanted` spells a value or names a cell. None stands for the largest cell."""
    feature, curve = model.all_features[index], curve_of(model, index)
    text = wanted or ""
    if wanted is not None and text in feature.levels:
        return float(feature.levels.index(text))
    if (number := _number(text, feature)) is not None:
        return number
    weights = np.ones(len(curve.values)) if curve.counts is None else curve.counts
    is_allowed = ~always_average(curve, model.all_features)
    is_allowed &= curve.axes[0].in_training(feature)
    if wanted is not None:
        is_allowed &= CellNames(curve, model.all_features).find(text)
    if not is_allowed.any():
        raise ValueError(f"No training row has {quoted(text)} in {quoted(feature.name)}.")
    cell = int(np.where(is_allowed, weights, -1).argmax())
    # A pair may split that cell.
    finer = column_axis(model, index)
    values = cell_values(finer, feature)
    is_inside = nearness(curve.axes[0], feature, values)[:, cell]
    sizes = estimated_counts(model, curve, [finer])
    return float(values[np.lexsort([sizes, is_inside])[-1]])


def _number(text: str, feature: Feature) -> float | None:
    if feature.kind == "categorical" or not text:
        return None
    try:
        if feature.kind == "date":
            moment = np.array(text, DATE_TYPE)
            return None if np.isnat(moment) else float(moment.view(np.int64))
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def named_bases(model: ModelCore, bases: Bases) -> dict[int, float]:
    if not isinstance(bases, Mapping):
        raise ValueError(f"Give base levels by column, as {{'area': 'C'}}; got {bases!r}.")
    by_index = {find_column(model, name): wanted for name, wanted in bases.items()}
    return {
        index: base_value(model, index, level_text(wanted)) for index, wanted in by_index.items()
    }


def base_row(model: ModelCore, bases: Bases) -> Floats:
    """Encoded. A column that `bases` leaves out has the base that `rebase` was given, if any."""
    row, features = np.full(len(model.all_features), np.nan), model.all_features
    named, stored = named_bases(model, bases), model.info.get("bases", {})
    for index in {index for term in model.terms for index in term.features}:
        earlier = stored.get(features[index].name)
        row[index] = named[index] if index in named else base_value(model, index, earlier)
    return row


def rebase(model: Model, bases: Bases) -> Model:
    """All cells of a term move alike, so values that training never saw stay at its average."""
    named, features = named_bases(model, bases), model.all_features
    terms, shifts = list[Term](), list[Floats]()
    for term in model.terms:
        base = _base_of(model, term, named)
        shifts.append(term.at(base)[0])
        confidence = term.confidence and term.confidence.against(base, term.axes, features)
        terms.append(replace(term, values=term.values - shifts[-1], confidence=confidence))
    diagnostics = model.diagnostics.copy()
    if "sites" in diagnostics:
        diagnostics["sites"] = _shifted(diagnostics["sites"], dict(zip(model.term_names, shifts)))
    texts = {name: level_text(wanted) for name, wanted in bases.items()}
    given = [f"{quoted(text)} for {quoted(name)}" for name, text in texts.items()]
    start = f"{listed(given, MOST_CELLS_RECORDED)}, and otherwise on " if given else ""
    record = f"Rebased on {start}each term's largest cell. No prediction changed, and "
    record += "a value that training never saw still gets its term's average."
    return replace(
        model,
        terms=tuple(terms),
        intercept=model.intercept + sum(shifts),
        info=model.info | {"edits": [*model.info.get("edits", ()), record], "bases": texts},
        diagnostics=diagnostics,
    )


def _base_of(model: ModelCore, term: Term, named: Mapping[int, float]) -> list[Position]:
    """At the named values, and in the largest cell that goes with them."""
    features, given = model.all_features, dict[int, Position]()
    weights = np.ones(term.values.shape[:-1]) if term.counts is None else term.counts + 1e-9
    for along, axis in enumerate(term.axes):
        if axis.feature in named:
            feature, value = features[axis.feature], np.array([named[axis.feature]])
            given[along] = axis.locate(feature, value)
            np.moveaxis(weights, along, -1)[...] *= nearness(axis, feature, value)[0]
    largest = np.unravel_index(weights.argmax(), weights.shape)
    return [given.get(at, Position(np.array([cell]), None)) for at, cell in enumerate(largest)]


def _shifted(found: SiteDiagnostics, shifts: Mapping[str, Floats]) -> SiteDiagnostics:
    sites = [
        site
        | {"effects": {name: (v - shifts[name]).tolist() for name, v in site["effects"].items()}}
        for site in found["sites"]
    ]
    moved = found.copy()
    moved["sites"] = sites
    return moved
