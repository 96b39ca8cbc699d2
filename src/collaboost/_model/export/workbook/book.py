"""A workbook's sheets, from the summary to the calculator."""

import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from collaboost._arrays import Booleans
from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._losses.binomial import positive_index
from collaboost._messages import quoted
from collaboost._model.card.points_scale import PointsScale
from collaboost._model.core import ModelCore
from collaboost._model.edits.bases import rebase
from collaboost._model.edits.edited_table import CARD_SHEET
from collaboost._model.export.workbook import evidence
from collaboost._model.export.workbook.calculator import FIRST_LINES, Calculator, LiveCard
from collaboost._model.export.workbook.sheet import TEXT, Book, Sheet, decimals_for
from collaboost._model.labelled_rows import Labelled
from collaboost._model.pooling import pooled_lines
from collaboost._model.ratios.ratio_table import has_ratios, ratio_name, ratio_table
from collaboost._model.terms import Term
from collaboost._model.text import model_text
from collaboost._model.text.history import training_phrase
from collaboost._model.text.ratio_text import ratio_notes
from collaboost._model.text.tables import Table


class Card(NamedTuple):
    """What a workbook shows of a `Scorecard`."""

    frame: pl.DataFrame
    cells: list[Booleans]  # for each line between the first and the last, among its term's
    notes: list[str]
    risks: Table
    scale: PointsScale
    in_points: ModelCore
    terms: Sequence[Term]  # with those that have no points


def write_workbook(
    path: str | os.PathLike[str],
    model: ModelCore,
    card: Card | None,
    rows: Labelled | None,
    positive: Label | None,
    *,
    shows_model: bool,
) -> None:
    """Unless it `shows_model`, the workbook is the card's, and the model gives only evidence."""
    if positive is not None:
        positive_index(model._loss, positive, "A positive class")
    for name, count in Counter([*model.term_names, *FIRST_LINES]).items():
        if count > 1:
            raise ValueError(f"Two lines would be named {quoted(name)}. Rename a column.")
    with replacing(path) as stream:
        book = Book(stream)
        subject = "Model" if shows_model else "Scorecard"
        summary = book.sheet("Summary", f"{subject} summary")
        live = None if card is None else _card_sheets(book, model, card, rows)
        if shows_model and has_ratios(model):
            _ratios(book, model, rows, positive)
        elif shows_model:
            _effects(book, model)
        if len(model._loss.labels) == 2:
            frame, terms = (None, None) if card is None else (card.frame, card.terms)
            evidence.write_characteristics(book, model, rows, positive, frame, terms)
        elif rows is not None:
            evidence.write_actual_vs_expected(book, rows)
        evidence.write_validation(
            book, model, rows, positive, card.scale.horizon if card else None, shows_model
        )
        is_tariff = model.link == "log" and model._loss.has_intercept
        # The calculator's factors are then those of the rating table.
        scored = rebase(model, {}) if is_tariff else model
        Calculator(book, scored, live, shows_model).write()
        _summarise(summary, model, card, shows_model)
        book.close()


def _summarise(sheet: Sheet, model: ModelCore, card: Card | None, shows_model: bool) -> None:
    sheet.row += 1
    sheet.widest = 100
    # A cell that wraps can print over the next row in LibreOffice.
    lines = (
        (subject if number == 0 else "", line)
        for subject, fact in _facts(model, card, shows_model)
        for number, line in enumerate(textwrap.wrap(fact, sheet.widest))
    )
    sheet.table([("About", TEXT), ("", TEXT)], lines)
    sheet.row += 1
    others = sheet.book.sheets[1:]
    sheet.table([("Sheet", TEXT), ("Content", TEXT)], ((each.name, each.title) for each in others))


def _facts(model: ModelCore, card: Card | None, shows_model: bool) -> Iterator[tuple[str, str]]:
    if "target" in model.info:
        yield "Target", model.info["target"]
    if shows_model:
        yield "Model", f"It has {model_text.size_phrase(model)}."
        yield "Terms", f"{model_text.how_terms_combine(model)}{model_text.per_exposure(model)}."
    if card is not None:
        yield "Card", card.scale.sentences(model)
        yield from (("", note) for note in card.notes)
    if training := training_phrase(model):
        yield "Training", f"It was {training}."
    yield from (("Edit", each) for each in model.info.get("edits", ()))
    yield from (("Warning", each) for each in model.diagnostics.get("warnings", ()))


def _card_sheets(book: Book, model: ModelCore, card: Card, rows: Labelled | None) -> LiveCard:
    notes = [
        card.scale.sentences(model),
        "The calculator follows any change to the points here. The other sheets do not.",
    ]
    frame = card.frame
    if rows is not None:
        frame = _recounted(card, rows)
        notes.append("The rows and event rates are those of the rows that were given.")
    sheet = book.sheet(CARD_SHEET, "Points for each line", notes)
    points = evidence.write_frame(sheet, frame, keeps=["cell"]).columns(2)
    sources = defaultdict[str, dict[tuple[int, ...], str]](dict)
    for line, (name, cells) in enumerate(zip(card.frame["term"][1:], card.cells), 1):
        sources[name] |= dict.fromkeys(zip(*np.nonzero(cells)), str(points.rows(line)))
    book.sheet("Risks", "The risk at each total").show(card.risks, is_main=True)
    return LiveCard(card.in_points, card.scale, str(points.rows(0)), sources)


def _recounted(card: Card, rows: Labelled) -> pl.DataFrame:
    """The card's frame, with the sums that the other sheets have for these rows."""
    model = rows.model
    names, texts = (card.frame[column].to_list() for column in ("term", "cell"))
    sizes, events = np.full((2, len(names)), np.nan)
    covers: list[str | None] = [None] * len(names)
    is_event = rows.target == card.scale.event if model._loss.labels else np.nan
    for term in card.in_points.terms:
        if (name := term.name(card.in_points.all_features)) not in model.term_names:
            continue  # It stands for the strata.
        own = [line for line in range(1, len(names) - 1) if names[line] == name]
        unseen = own[-1] if texts[own[-1]] == model_text.NOT_SEEN else len(names) - 1
        line_of = np.full(term.values.shape[:-1], unseen)
        for line in own:
            line_of[card.cells[line - 1]] = line
        lines, hosts, joined = pooled_lines(rows, term.axes, line_of, len(names))
        covers = [old or new for old, new in zip(covers, joined)]
        for line in (line for line in own if hosts[line] == line):
            weights = rows.weights * (hosts[lines] == line)
            sizes[line], events[line] = weights.sum(), (weights * is_event).sum()
    covers[-1] = None  # That line is every term's.
    rates = events / np.where(sizes > 0, sizes, np.nan)
    found = {"rows": sizes, "event_rate": rates, "covers": pl.Series(covers, dtype=pl.String)}
    return card.frame.with_columns(**found).fill_nan(None)


def _ratios(book: Book, model: ModelCore, rows: Labelled | None, positive: Label | None) -> None:
    table = ratio_table(model, rows, positive=positive)
    name = ratio_name(model)
    notes = ratio_notes(model, table, positive)
    notes += ["Low and high are the ends of a 95% interval."] * ("low" in table)
    title = f"{name}s against reference cells{model_text.per_exposure(model)}"
    sheet = book.sheet("Rating table" if name == "Factor" else f"{name}s", title, notes)
    evidence.write_frame(sheet, table.drop("kind").rename({"ratio": name}), n_digits=5)


def _effects(book: Book, model: ModelCore) -> None:
    title = model_text.how_terms_combine(model) + model_text.per_exposure(model)
    sheet = book.sheet("Effects", title, [model_text.BETWEEN_KNOTS] * model_text.has_slopes(model))
    style = decimals_for(np.abs(term.values).max() for term in model.terms)
    sheet.show(model_text.model_table(model), style, is_main=True)
