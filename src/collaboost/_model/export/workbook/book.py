"""A workbook's sheets, from the summary to the calculator."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._losses.binomial import positive_index
from collaboost._messages import quoted
from collaboost._model.card.card import Card
from collaboost._model.core import ModelCore
from collaboost._model.edits.bases import rebase
from collaboost._model.edits.edited_table import CARD_SHEET
from collaboost._model.export.workbook import evidence
from collaboost._model.export.workbook.calculator import FIRST_LINES, Calculator, LiveCard
from collaboost._model.export.workbook.evidence import Contents
from collaboost._model.export.workbook.sheet import TEXT, Area, Book, Sheet, decimals_for
from collaboost._model.labelled_rows import Labelled
from collaboost._model.pooling import pooled_lines
from collaboost._model.ratios.ratio_table import has_ratios, ratio_name, ratio_table
from collaboost._model.text import model_text
from collaboost._model.text.card_text import card_notes, risks_of
from collaboost._model.text.history import training_phrase
from collaboost._model.text.ratio_text import (
    ABOVE,
    BELOW,
    LARGEST_RATIO,
    RATIOS,
    has_extreme_ratios,
    ratio_notes,
)

RISK_STEPS = 1000
BOUNDED_RATIO = f'[>{LARGEST_RATIO}]"{ABOVE}";[<{1 / LARGEST_RATIO}]"{BELOW}";0.000'


def write_workbook(
    path: str | os.PathLike[str],
    model: ModelCore,
    card: Card | None,
    rows: Labelled | None,
    positive: Label | None,
    *,
    shows_model: bool,
) -> None:
    contents = Contents(model, card, rows, positive, shows_model)
    if positive is not None:
        positive_index(model._loss, positive, "A positive class")
    for name, count in Counter([*model.term_names, *FIRST_LINES]).items():
        if count > 1:
            raise ValueError(f"Two lines would be named {quoted(name)}. Rename a column.")
    with replacing(path) as stream:
        book = Book(stream)
        subject = "Model" if shows_model else "Scorecard"
        summary = book.sheet("Summary", f"{subject} summary")
        live = None if card is None else LiveCard(card, _card_sheets(book, model, card, rows))
        if shows_model and has_ratios(model):
            _ratios(book, contents)
        elif shows_model:
            _effects(book, model)
        if len(model._loss.labels) == 2:
            evidence.write_characteristics(book, contents)
        elif rows is not None:
            evidence.write_actual_vs_expected(book, rows)
        evidence.write_validation(book, contents)
        is_tariff = model.link == "log" and model._loss.has_intercept
        # The calculator's factors are then those of the rating table.
        scored = rebase(model, {}) if is_tariff else model
        Calculator(book, scored, live, shows_model).write()
        _summarise(summary, contents)
        book.close()


def _summarise(sheet: Sheet, contents: Contents) -> None:
    sheet.row += 1
    sheet.widest = 100
    # A cell that wraps can print over the next row in LibreOffice.
    lines = (
        (subject if number == 0 else "", line)
        for subject, fact in _facts(contents)
        for number, line in enumerate(textwrap.wrap(fact, sheet.widest))
    )
    sheet.table([("About", TEXT), ("", TEXT)], lines)
    sheet.row += 1
    others = sheet.book.sheets[1:]
    sheet.table([("Sheet", TEXT), ("Content", TEXT)], ((each.name, each.title) for each in others))


def _facts(contents: Contents) -> Iterator[tuple[str, str]]:
    model, card = contents.model, contents.card
    if "target" in model.info:
        yield "Target", model.info["target"]
    if contents.shows_model:
        yield "Model", f"It has {model_text.size_phrase(model)}."
        yield "Terms", f"{model_text.how_terms_combine(model)}{model_text.per_exposure(model)}."
    if card is not None:
        yield "Card", card.scale.sentences(model)
        yield from (("", note) for note in card_notes(card))
    if training := training_phrase(model):
        yield "Training", f"It was {training}."
    yield from (("Edit", each) for each in model.info.get("edits", ()))
    yield from (("Warning", each) for each in model.diagnostics.get("warnings", ()))


def _card_sheets(book: Book, model: ModelCore, card: Card, rows: Labelled | None) -> Area:
    """It gives the cells that hold the points."""
    notes = [
        card.scale.sentences(model),
        "The calculator follows any change to the points here. The other sheets do not.",
    ]
    frame = card.frame()
    if rows is not None:
        frame = frame.with_columns(**_recounted(card, rows)).fill_nan(None)
        notes.append("The rows and event rates are those of the rows that were given.")
    sheet = book.sheet(CARD_SHEET, "Points for each line", notes)
    points = evidence.write_frame(sheet, frame, keeps=["cell"]).columns(2)
    book.sheet("Risks", "The risk at each total").show(risks_of(card, RISK_STEPS), is_main=True)
    return points


def _recounted(card: Card, rows: Labelled) -> dict[str, pl.Series]:
    """Columns for the card's frame, with the sums that the other sheets have for these rows."""
    model, n_lines = rows.model, len(card.lines) + 2
    sizes, events = np.full((2, n_lines), np.nan)
    covers: list[str | None] = [None] * n_lines
    is_event = rows.target == card.scale.event if model._loss.labels else np.nan
    for index in card.shown:
        if (term := card.terms[index]).name(card.model.all_features) not in model.term_names:
            continue  # It stands for the strata.
        own = {number: line for number, (of, line) in enumerate(card.lines, 1) if of == index}
        unseen = max(own) if own[max(own)].cell == model_text.NOT_SEEN else n_lines - 1
        line_of = np.full(term.values.shape[:-1], unseen)
        for number, line in own.items():
            line_of[line.cells] = number
        lines, hosts, joined = pooled_lines(rows, term.axes, line_of, n_lines)
        covers = [old or new for old, new in zip(covers, joined)]
        for number in (number for number in own if hosts[number] == number):
            weights = rows.weights * (hosts[lines] == number)
            sizes[number], events[number] = weights.sum(), (weights * is_event).sum()
    covers[-1] = None  # That line is every term's.
    return {
        "rows": pl.Series(sizes),
        "event_rate": pl.Series(events / np.where(sizes > 0, sizes, np.nan)),
        "covers": pl.Series(covers, dtype=pl.String),
    }


def _ratios(book: Book, contents: Contents) -> None:
    model, _, rows, positive, _ = contents
    table = ratio_table(model, rows, positive=positive)
    name = ratio_name(model)
    notes = ratio_notes(model, table, positive)
    notes += ["Low and high are the ends of a 95% interval."] * ("low" in table)
    title = f"{name}s against reference cells{model_text.per_exposure(model)}"
    sheet = book.sheet("Rating table" if name == "Factor" else f"{name}s", title, notes)
    bounded = [name, *RATIOS] if has_extreme_ratios(model, table) else []
    formats = evidence.FORMATS | dict.fromkeys(bounded, BOUNDED_RATIO)
    shown = table.drop("kind").rename({"ratio": name})
    evidence.write_frame(sheet, shown, n_digits=5, formats=formats)


def _effects(book: Book, model: ModelCore) -> None:
    title = model_text.how_terms_combine(model) + model_text.per_exposure(model)
    sheet = book.sheet("Effects", title, [model_text.BETWEEN_KNOTS] * model_text.has_slopes(model))
    style = decimals_for(np.abs(term.values).max() for term in model.terms)
    sheet.show(model_text.model_table(model), style, is_main=True)
