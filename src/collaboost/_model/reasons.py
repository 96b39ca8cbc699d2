"""The terms that move each row's score most."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_choice, check_count
from collaboost._features.feature import MISSING, OTHER, Feature
from collaboost._features.validation import Input
from collaboost._losses.base import Label
from collaboost._messages import counted, listed, quoted, shortened
from collaboost._model.axes import ANY, Axis, IntervalAxis, KnotAxis, Position
from collaboost._model.core import ModelCore, contributions_of
from collaboost._model.event import event_index, known_event
from collaboost._model.terms import Term

Direction: TypeAlias = Literal["up", "down"]
# By term, its code, or its code and wording.
ReasonCodes: TypeAlias = Mapping[str, str | int | tuple[str | int, str | None]]
LONGEST_BAND = 100
ON_A_SLOPE = -1
# A smaller effect on log-odds is 0 on a card on which 20 points double the odds, as by default.
HALF_A_POINT = 0.5 * np.log(2) / 20
ROUNDING = 1e-9


class Ranking(NamedTuple):
    """What counts as a reason, and in which order. Python and SQL both follow it.

    Effects are compared in whole steps, so that the order of a sum cannot break a tie.
    """

    n_ranks: int
    direction: Direction | None
    names: list[str]  # of terms, or codes. Of two that tie, the earlier comes first.
    terms: list[list[int]]  # for each name, those that add up to its effect
    wording: dict[str, str]  # by name
    sign: int  # -1 where the event is the first of two classes
    step: float
    least_steps: int  # of a reason

    def columns(self, model: ModelCore) -> list[str]:
        """Those that need nothing of a row but its effects, in the order of `top_reasons`."""
        groups = [["", "_effect"], ["_factor"] * bool(model._loss.factor_name)]
        groups.append(["_text"] * bool(self.wording))
        ranks = range(1, self.n_ranks + 1)
        return [f"reason_{rank}{end}" for ends in groups for rank in ranks for end in ends]


def ranking_of(
    model: ModelCore,
    count: int,
    direction: Direction | None,
    positive: Label | None,
    codes: ReasonCodes | None,
) -> Ranking:
    check_count("The number of reasons", count, 1)
    if direction is not None:
        check_choice("direction, unless None,", direction, ["up", "down"])
    has_event = positive is not None or len(model._loss.labels) == 2
    find_event = event_index if direction else known_event
    is_against = has_event and find_event(model, positive, "A reason for or against") == 0
    names, terms = model.term_names, [[index] for index in range(len(model.terms))]
    wording: dict[str, str] = {}
    if codes is not None:
        by_code, wording = _coded_terms(names, codes)
        names, terms = list(by_code), list(by_code.values())
    largest = sum(np.abs(term.values).max() for term in model.terms)
    step = float(2 ** np.ceil(np.log2(ROUNDING * largest or 1)))
    least = HALF_A_POINT if model._loss.labels else 0
    return Ranking(
        n_ranks=min(count, len(terms)),
        direction=direction,
        names=names,
        terms=terms,
        wording=wording,
        sign=-1 if is_against else 1,
        step=step,
        least_steps=int(least / step) + 1 if direction else 0,
    )


def _coded_terms(
    names: list[str], codes: ReasonCodes
) -> tuple[dict[str, list[int]], dict[str, str]]:
    """One list of codes may serve several models, so it may name terms that this one lacks."""
    if not isinstance(codes, Mapping):
        raise TypeError("reason_codes takes a dict from each term to its code and wording.")
    if lacking := [quoted(name) for name in names if name not in codes]:
        raise ValueError(
            f"The reason codes lack {counted(len(lacking), 'term')}: {listed(lacking, 20)}."
        )
    terms, wording = dict[str, list[int]](), dict[str, str]()
    for index, name in enumerate(names):
        given = codes[name]
        match (given, None) if isinstance(given, str | int) else given:
            case (str() | int() as code, str() | None as text) if code != "":
                terms.setdefault(str(code), []).append(index)
            case _:
                raise ValueError(
                    f"The term {quoted(name)} needs a code, or a code and its wording; got "
                    f"{given!r}."
                )
        if text and wording.setdefault(str(code), text) != text:
            raise ValueError(f"The reason code {quoted(code)} has two different wordings.")
    return terms, wording


def top_reasons(
    model: ModelCore,
    rows: Input,
    scores: Floats,
    count: int,
    direction: Direction | None = None,
    positive: Label | None = None,
    codes: ReasonCodes | None = None,
) -> pl.DataFrame:
    ranking = ranking_of(model, count, direction, positive, codes)
    every_row = np.arange(len(scores))
    by_term = contributions_of(model, rows, None) - model._term_means
    by_term = by_term[every_row, :, model._loss.deciding_output(scores)]
    effects = np.empty((len(scores), len(ranking.terms)))
    for column, own_terms in zip(effects.T, ranking.terms):
        column[:] = ranking.sign * by_term[:, own_terms].sum(axis=1)
    pushes = np.abs(effects) if direction is None else effects if direction == "up" else -effects
    steps = np.floor((pushes + ranking.step / 2) / ranking.step)
    ranked = np.argsort(-steps, axis=1, kind="stable")[:, :count]
    positions = list(model._scorer.positions(rows, None)) if direction and codes is None else []
    names = pl.Series(ranking.names, dtype=pl.String)
    wording = pl.Series(list(map(ranking.wording.get, ranking.names)), dtype=pl.String)
    columns, sentences = dict[str, pl.Series](), dict[str, pl.Series]()
    for rank, chosen in enumerate(ranked.T, 1):
        is_absent = pl.Series(steps[every_row, chosen] < ranking.least_steps)
        found, texts = {"": names.gather(chosen)}, wording.gather(chosen)
        if codes is None:
            found["_value"], texts = _in_words(model, rows, chosen, positions)
        found["_effect"] = pl.Series(effects[every_row, chosen])
        columns |= {f"reason_{rank}{end}": c.set(is_absent, None) for end, c in found.items()}
        if positions or ranking.wording:
            sentences[f"reason_{rank}_text"] = texts.set(is_absent, None)
    # These come last, so that the other columns are always in the same places.
    for rank in range(1, ranked.shape[1] + 1) if model._loss.factor_name else ():
        columns[f"reason_{rank}_factor"] = columns[f"reason_{rank}_effect"].exp()
    return pl.DataFrame(columns | sentences)


def _in_words(
    model: ModelCore, rows: Input, terms: Integers, positions: list[tuple[Position, ...]]
) -> tuple[pl.Series, pl.Series]:
    """Each row's value in its term, and a sentence too if `positions` are given."""
    (values, texts), features = np.empty((2, len(terms)), object), model.all_features
    for index in np.unique(terms):
        own, term = terms == index, model.terms[index]
        written = [rows.texts(features[f], f, own) for f in term.features]
        values[own] = list(map(" & ".join, zip(*written)))
        if positions:
            places = [_named_cells(each)[own] for each in positions[index]]
            said = [rows.texts(features[f], f, own, grouped=True) for f in term.features]
            texts[own] = _sentences(term, features, said, places)
    return pl.Series(values.tolist(), dtype=pl.String), pl.Series(texts.tolist(), dtype=pl.String)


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
        elif place[along] > axis.missing and feature.rare:
            levels = np.flatnonzero(shares_effect[: axis.n_values]).tolist()
            bands.append(axis.describe(feature, [*levels, place[along]]))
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
    among += "counted as " * (band == OTHER)
    return f"{feature.name} is {value} ({among}{shortened(band, LONGEST_BAND)})"
