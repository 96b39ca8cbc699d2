"""The terms that move each row's score most."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_choice
from collaboost._features.feature import MISSING, Feature
from collaboost._features.validation import Input
from collaboost._losses.base import Label
from collaboost._messages import shortened
from collaboost._model.axes import ANY, Axis, IntervalAxis, KnotAxis, Position
from collaboost._model.core import ModelCore
from collaboost._model.event import event_index
from collaboost._model.terms import Term

Direction: TypeAlias = Literal["up", "down"]
LONGEST_BAND = 100
ON_A_SLOPE = -1
# A smaller effect on log-odds is 0 on a card on which 20 points double the odds, as by default.
HALF_A_POINT = 0.5 * np.log(2) / 20
ROUNDING = 1e-9


def top_reasons(
    model: ModelCore,
    rows: Input,
    scores: Floats,
    count: int,
    direction: Direction | None = None,
    positive: Label | None = None,
) -> pl.DataFrame:
    if count < 1:
        raise ValueError(f"The number of reasons must be 1 or more; got {count}.")
    every_row = np.arange(len(scores))
    effects = model._contributions(rows, None) - model._term_means
    effects = effects[every_row, :, model._loss.deciding_output(scores)]
    if direction is not None:
        check_choice("direction, unless None,", direction, ["up", "down"])
    needs_event = positive is not None or (direction and len(model._loss.labels) == 2)
    if needs_event and event_index(model, positive, "A reason for or against") == 0:
        effects = -effects
    pushes = np.abs(effects) if direction is None else effects if direction == "up" else -effects
    least = HALF_A_POINT if model._loss.labels else ROUNDING * model.importances.sum()
    ranked = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
    positions = list(model._scorer.positions(rows, None)) if direction else []
    names, features = pl.Series(model.term_names, dtype=pl.String), model.all_features
    columns, sentences = dict[str, pl.Series](), dict[str, pl.Series]()
    for rank, terms in enumerate(ranked.T, 1):
        values, texts = np.empty((2, len(terms)), object)
        for index in np.unique(terms):
            own, term = terms == index, model.terms[index]
            written = [rows.texts(features[f], f, own) for f in term.features]
            values[own] = list(map(" & ".join, zip(*written)))
            if direction:
                places = [_named_cells(each)[own] for each in positions[index]]
                said = [rows.texts(features[f], f, own, grouped=True) for f in term.features]
                texts[own] = _sentences(term, features, said, places)
        is_absent = pl.Series((pushes[every_row, terms] <= least) & bool(direction))
        found = {
            "": names.gather(terms),
            "_value": pl.Series(values.tolist(), dtype=pl.String),
            "_effect": pl.Series(effects[every_row, terms]),
        }
        columns |= {f"reason_{rank}{end}": c.set(is_absent, None) for end, c in found.items()}
        if direction:
            in_words = pl.Series(texts.tolist(), dtype=pl.String)
            sentences[f"reason_{rank}_text"] = in_words.set(is_absent, None)
    # These come last, so that the other columns are always in the same places.
    for rank in range(1, ranked.shape[1] + 1) if model._loss.factor_name else ():
        columns[f"reason_{rank}_factor"] = columns[f"reason_{rank}_effect"].exp()
    return pl.DataFrame(columns | sentences)


def _named_cells(position: Position) -> Integers:
    """A row between two knots is in no cell that it could be told by."""
    cells, shares = position
    return cells if shares is None else np.where(shares > 0, ON_A_SLOPE, cells)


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
    if term.is_sloped:  # The effect changes with the value, so no other cell has it.
        is_same[...] = False
        is_same[place] = True
    spans, bands = [[cell] for cell in place], []
    for along, (axis, feature) in enumerate(zip(term.axes, features)):
        others = is_same if is_same.ndim == 1 else is_same.take(spans[1 - along], 1 - along)
        shares_effect = others if others.ndim == 1 else others.all(axis=1 - along)
        spans[along] = _span(axis, shares_effect[: axis.n_values].tolist(), place[along])
        if isinstance(axis, KnotAxis) and place[along] < axis.n_values:
            is_flat = place[along] in (0, axis.n_values - 1)
            bands.append(axis.describe(feature, [place[along]]) if is_flat else ANY)
        elif place[along] < axis.n_values:
            bands.append(axis.describe(feature, spans[along]))
        else:
            bands.append(
                "a special code" if place[along] < axis.missing else "not seen in training"
            )
    return bands


def _span(axis: Axis, shares_effect: list[bool], cell: int) -> list[int]:
    if cell >= axis.n_values or isinstance(axis, KnotAxis):
        return [cell]
    if not isinstance(axis, IntervalAxis):
        return [other for other, shares in enumerate(shares_effect) if shares]
    runs = np.cumsum(np.logical_not(shares_effect))
    return list(np.flatnonzero((runs == runs[cell]) & shares_effect).tolist())


def _clause(feature: Feature, value: str, band: str) -> str:
    if value == MISSING:
        return f"{feature.name} is missing"
    if feature.is_yes_no and (value, band) in (("0", "no"), ("1", "yes")):
        return f"{feature.name} is {band}"
    if band in (value, ANY, "not missing"):
        return f"{feature.name} is {value}"
    among = "one of " * (feature.kind == "categorical" and " | " in band)
    return f"{feature.name} is {value} ({among}{shortened(band, LONGEST_BAND)})"
