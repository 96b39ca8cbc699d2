"""The terms that move each row's score most."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_choice
from collaboost._features.feature import MISSING, Feature
from collaboost._features.validation import Input
from collaboost._messages import shortened
from collaboost._model.axes import ANY, Axis, IntervalAxis
from collaboost._model.core import ModelCore
from collaboost._model.terms import Term

Direction: TypeAlias = Literal["up", "down"]
LONGEST_BAND = 100


def top_reasons(
    model: ModelCore, rows: Input, scores: Floats, count: int, direction: Direction | None = None
) -> pl.DataFrame:
    if count < 1:
        raise ValueError(f"The number of reasons must be 1 or more; got {count}.")
    every_row = np.arange(len(scores))
    effects = model._contributions(rows, None)
    if direction is not None and model.info.get("edits") and model.terms:
        means = np.array([term.mean for term in model._terms])  # An edit moves them from 0.
        effects = np.where(np.isclose(effects, means, 1e-9, 0), 0, effects - means)
    effects = effects[every_row, :, model._loss.deciding_output(scores)]
    pushes = np.abs(effects)
    if direction is not None:
        check_choice("direction, unless None,", direction, ["up", "down"])
        pushes = effects if direction == "up" else -effects
    ranked = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
    cells = list(model._scorer.term_cells(rows, None)) if direction else []
    names = pl.Series(model.term_names, dtype=pl.String)
    columns, sentences = dict[str, pl.Series](), dict[str, pl.Series]()
    for rank, terms in enumerate(ranked.T, 1):
        values, texts = np.empty((2, len(terms)), object)
        for index in np.unique(terms):
            own, term = terms == index, model._terms[index]
            written = [rows.texts(model.features[f], f, own) for f in term.features]
            values[own] = list(map(" & ".join, zip(*written)))
            if direction:
                places = [each[own] for each in cells[index]]
                texts[own] = _sentences(term, model.features, written, places)
        is_absent = pl.Series((pushes[every_row, terms] <= 0) & bool(direction))
        found = {
            "": names.gather(terms),
            "_value": pl.Series(values.tolist(), dtype=pl.String),
            "_effect": pl.Series(effects[every_row, terms]),
        }
        columns |= {f"reason_{rank}{end}": c.set(is_absent, None) for end, c in found.items()}
        if direction:
            said = pl.Series(texts.tolist(), dtype=pl.String)
            sentences[f"reason_{rank}_text"] = said.set(is_absent, None)
    # These come last, so that the other columns are always in the same places.
    for rank in range(1, ranked.shape[1] + 1) if model._loss.factor_name else ():
        columns[f"reason_{rank}_factor"] = columns[f"reason_{rank}_effect"].exp()
    return pl.DataFrame(columns | sentences)


def _sentences(
    term: Term, features: Sequence[Feature], values: list[list[str]], cells: list[Integers]
) -> list[str]:
    """From each row's value and cell along each of the term's axes."""
    own, places = [features[i] for i in term.features], list(zip(*(c.tolist() for c in cells)))
    bands = {place: _bands(term, own, place) for place in set(places)}
    return [
        " and ".join(map(_clause, own, written, bands[place]))
        for written, place in zip(zip(*values), places)
    ]


def _bands(term: Term, features: list[Feature], place: tuple[int, ...]) -> list[str]:
    """Along each axis, the values around this cell that have its effect."""
    is_same = (term.values == term.values[place]).all(axis=-1)
    spans, bands = [[cell] for cell in place], []
    for along, (axis, feature) in enumerate(zip(term.axes, features)):
        others = is_same if is_same.ndim == 1 else is_same.take(spans[1 - along], 1 - along)
        shares_effect = others if others.ndim == 1 else others.all(axis=1 - along)
        spans[along] = _span(axis, shares_effect[: axis.n_values].tolist(), place[along])
        if place[along] < axis.n_values:
            bands.append(axis.describe(feature, spans[along]))
        else:
            bands.append(
                "a special code" if place[along] < axis.missing else "not seen in training"
            )
    return bands


def _span(axis: Axis, shares_effect: list[bool], cell: int) -> list[int]:
    if cell >= axis.n_values:
        return [cell]
    if not isinstance(axis, IntervalAxis):
        return [other for other, shares in enumerate(shares_effect) if shares]
    runs = np.cumsum(np.logical_not(shares_effect))
    return list(np.flatnonzero((runs == runs[cell]) & shares_effect).tolist())


def _clause(feature: Feature, value: str, band: str) -> str:
    if value == MISSING:
        return f"{feature.name} is missing"
    if band in (value, ANY, "not missing"):
        return f"{feature.name} is {value}"
    among = "one of " * (feature.kind == "categorical" and " | " in band)
    return f"{feature.name} is {value} ({among}{shortened(band, LONGEST_BAND)})"
