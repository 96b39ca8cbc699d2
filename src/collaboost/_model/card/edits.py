"""Giving a card's lines other points."""

import os
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans
from collaboost._messages import quoted
from collaboost._model.card.card import BASE, Card
from collaboost._model.card.points_scale import MOST_POINTS
from collaboost._model.cell_names import CellName, CellNames
from collaboost._model.core import ModelCore
from collaboost._model.edits.by_hand import expect_missing, find_term, largest_effect
from collaboost._model.edits.edited_table import changed_points
from collaboost._model.text.model_text import NOT_SEEN
from collaboost.io._options import Note, ReadOptions


class Place(NamedTuple):
    """The cells of a card's line. Those that training never saw are left out."""

    term: int | None  # its index among the model's terms, or None for the base
    cells: Booleans
    name: CellName


BASE_PLACE = Place(None, np.ones(1, bool), BASE)


def find_line(card: Card, term: str, cell: CellName) -> Place:
    if term == BASE and not cell:
        return BASE_PLACE
    index = find_term(card.model, term)
    names = CellNames(card.printed[index], card.model.all_features)
    return Place(index, names.find(cell) & card.settable(index), cell)


def changes_in(
    card: Card, path: str | os.PathLike[str], reading: ReadOptions, note: Note
) -> list[tuple[Place, float]]:
    places = [BASE_PLACE, *(Place(term, line.cells, line.cell) for term, line in card.lines)]
    changes = changed_points(card.frame(), path, reading, note)
    if len(places) in changes:
        raise ValueError(f"The last line, {NOT_SEEN}, must keep its 0 points.")
    return [(places[line], points) for line, points in changes.items()]


def with_points(card: Card, changes: Iterable[tuple[Place, float]]) -> ModelCore | None:
    """The changed card as a model, or None if no points differ.

    All change at once, since lines that get the same points are joined, and lose their names.
    """
    tables = [term.values.copy() for term in card.terms]
    base, features = np.array([[float(card.base_points)]]), list(card.model.all_features)
    most, records = largest_effect(card.model) * abs(card.scale.per_log), list[str]()
    for (index, cells, name), points in changes:
        where, table, usual = "the base", base, card.at_zero
        if index is not None:
            where = f"{quoted(name)} of {quoted(card.terms[index].name(features))}"
            table, usual = tables[index], 0
        if not (isinstance(points, Real) and points % 1 == 0):
            raise ValueError(f"The points of {where} must be a whole number; got {points!r}.")
        if abs(points - usual) >= min(most, MOST_POINTS):
            raise ValueError(f"{points:g} points for {where} are implausible on this scale.")
        if not cells.any():
            raise ValueError(f"Training never saw {where}, so its points cannot be set.")
        if (table[cells] != points).any():
            records.append(f"Set {where} from {table[cells][0, 0]:.0f} to {points:.0f} points.")
            table[cells] = points
            if index is not None:
                expect_missing(card.terms[index], cells, features)
    if not records:
        return None
    terms = [replace(term, values=table) for term, table in zip(card.terms, tables)]
    return card.as_edit_of(card.to_model(), " ".join(records), terms, base.item(), features)
