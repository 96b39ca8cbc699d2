"""Stating effects against base cells, which changes no prediction."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.table import level_text
from collaboost._messages import listed, quoted
from collaboost._model.axes import Position
from collaboost._model.bases import Bases, named_bases
from collaboost._model.core import ModelCore
from collaboost._model.diagnostics import SiteDiagnostics
from collaboost._model.edits import MOST_CELLS_RECORDED, Model
from collaboost._model.finer_axes import nearness
from collaboost._model.terms import Term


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
