"""The sheets of evidence: on rows that are given, or else from what the model holds."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from collaboost._losses.base import Label
from collaboost._losses.binomial import positive_index
from collaboost._losses.cox import CoxLoss
from collaboost._losses.quantity import RegressionLoss
from collaboost._messages import counted
from collaboost._metrics.quality import Quality, SurvivalCurve
from collaboost._model.card.card import Card
from collaboost._model.core import ModelCore
from collaboost._model.export.workbook.sheet import (
    FOUR_DECIMALS,
    GENERAL,
    PERCENT,
    POINTS,
    TEXT,
    WEIGHT,
    WHOLE,
    Area,
    Book,
    Sheet,
    decimals_for,
)
from collaboost._model.labelled_rows import Labelled
from collaboost._model.pooling import least_observations_in
from collaboost._model.text import quality_text
from collaboost._model.text.band_text import without_idle_exposure
from collaboost._model.text.model_text import class_name, per_exposure
from collaboost._model.validation.actual_vs_expected import actual_vs_expected
from collaboost._model.validation.characteristics import characteristics, weights_of_evidence
from collaboost._model.validation.evaluation import Wanted, evaluate

HEADINGS = {"feature": "Column", "woe": "WoE", "iv": "IV", "total_iv": "Column's IV"}
FORMATS = {"points": POINTS, "woe": WEIGHT, "share": PERCENT, "event_rate": PERCENT}
FORMATS |= {"rows": WHOLE, "events": WHOLE, "iv": "0.000", "total_iv": "0.000"}
WOE = "WoE is the log of a band's share of the non-events over its share of the events."


class Contents(NamedTuple):
    """Unless it `shows_model`, a workbook is the card's, and the model gives only evidence."""

    model: ModelCore
    card: Card | None
    rows: Labelled | None
    positive: Label | None
    shows_model: bool


def write_frame(
    sheet: Sheet,
    frame: pl.DataFrame,
    keeps: Collection[str] = (),
    n_digits: int = 4,
    formats: Mapping[str, str] = FORMATS,
) -> Area:
    """Empty columns are left out, unless it `keeps` them."""

    def number_format(column: pl.Series) -> str:
        if column.dtype == pl.String:
            return TEXT
        return formats.get(
            column.name, WHOLE if (column % 1 == 0).all() else decimals_for(column, n_digits)
        )

    filled = [column for column in frame if column.count() or column.name in keeps]
    headings = (HEADINGS.get(c.name, c.name.replace("_", " ").capitalize()) for c in filled)
    return sheet.table(list(zip(headings, map(number_format, filled))), zip(*filled), is_main=True)


def write_characteristics(book: Book, contents: Contents) -> None:
    model, card, rows, positive, _ = contents
    event = class_name(model, positive_index(model._loss, positive, "A workbook"))
    if rows is not None:
        table = characteristics(rows, positive, card.terms if card else None).drop("in_model")
        source = "The figures are those of the rows that were given."
    elif card is not None and (tables := _from_card(model, card.frame())):
        table = pl.concat(sorted(tables, key=lambda each: -each["total_iv"][0]))
        source = (
            "The figures are the training rows', for the columns whose event rates the model "
            "holds. Give the workbook labelled rows for every column."
        )
    else:
        table = pl.DataFrame()
        source = "The model holds no event rates for its bands. Give the workbook labelled rows."
    notes = [f"An event is {event}. {WOE}"] * bool(len(table))
    title = "Weights of evidence and information values"
    write_frame(book.sheet("Characteristics", title, [*notes, source]), table)


def _from_card(model: ModelCore, card: pl.DataFrame) -> list[pl.DataFrame]:
    curves = [name for name, term in zip(model.term_names, model.terms) if len(term.axes) == 1]
    counted_lines = card.filter(pl.col("term").is_in(curves)).drop_nulls("event_rate")
    tables = []
    for lines in counted_lines.partition_by("term"):
        sizes, rates = (lines[name].to_numpy() for name in ("rows", "event_rate"))
        events, others = ((sizes * share).round(3) for share in (rates, 1 - rates))
        tables.append(
            lines.select(feature="term", band="cell").hstack(weights_of_evidence(events, others))
        )
    return tables


def write_actual_vs_expected(book: Book, rows: Labelled) -> None:
    model, loss = rows.model, rows.model._loss
    names = [f.name for f in model.features if f.is_needed and f.name != model.exposure]
    has_totals = isinstance(loss, CoxLoss) or (
        isinstance(loss, RegressionLoss) and loss.predicts_totals
    )
    if not has_totals or not names:
        return
    table = pl.concat(
        actual_vs_expected(rows, name).select(pl.lit(name).alias("feature"), pl.all())
        for name in names
    )
    note = "On the rows that were given. Low and high are the ends of the ratio's 95% interval."
    sheet = book.sheet("Actual against expected", "Totals by each column of the model", [note])
    write_frame(sheet, without_idle_exposure(table))


def _qualities(contents: Contents) -> Iterator[tuple[str, Quality]]:
    """Each after the rows that it is of."""
    model, card, rows, positive, _ = contents
    if rows is not None:
        horizon = card.scale.horizon if card else None
        wanted = Wanted(positive=positive, n_bootstraps="auto", horizon=horizon)
        quality = evaluate(rows, wanted, subgroups={})
        shares = [each["share"] for each in quality_text.deciles_in(model, quality)]
        if min(shares, default=1) * rows.n_observations < 0.99 * least_observations_in(rows):
            quality |= {"deciles": [], "calibration": []}
        is_seen = rows.are_training_rows
        yield (
            "the training rows, which flatter any model" if is_seen else "the given table",
            quality,
        )
        return
    stored = model.diagnostics
    is_of_first = positive is not None and positive == model._loss.labels[0]
    for source, own in [
        ("the validation rows of training", stored.get("validation")),
        ("the training rows, out of bag", stored.get("out_of_bag")),
    ]:
        if own is not None:
            yield source, quality_text.for_first_class(model, own) if is_of_first else own
    if "sites" in stored:
        metrics, n_rows = stored["sites"]["held_out"], model.info.get("rows", 0)
        quality = Quality(rows=n_rows, metrics=metrics, calibration=[])
        yield "the sites' rows, each left out in turn", quality


def write_validation(book: Book, contents: Contents) -> None:
    model, subject = contents.model, "model" if contents.shows_model else "card"
    sheet = book.sheet("Validation", f"Quality of the {subject}{per_exposure(model)}")
    if not (qualities := list(_qualities(contents))):
        sheet.say("The model holds no figures, as after an edit. Give the workbook labelled rows.")
    elif contents.rows is None and not contents.shows_model:
        sheet.say("These are the model's, before rounding. For the card's own, give labelled rows.")
    for source, quality in qualities:
        sheet.say(f"On {source} ({counted(quality['rows'], 'row')})", "section")
        sheet.say(quality_text.threshold_note(model, quality))
        sheet.show(quality_text.metric_table(quality), FOUR_DECIMALS)
        _write_deciles(sheet, model, quality)
        if len(labels := list(map(str, model._loss.labels))) > 2 and "confusion" in quality:
            sheet.say("True class, down, by the likeliest, across", "section")
            lines = zip(labels, *np.transpose(quality["confusion"]))
            sheet.table([("Class", TEXT), *((label, WHOLE) for label in labels)], lines)
        if groups := quality.get("survival"):
            _write_survival(sheet, groups)


def _write_survival(sheet: Sheet, groups: list[SurvivalCurve]) -> None:
    """At the end of each quarter of a curve."""
    lines = []
    for number, own in enumerate(groups, 1):
        ends = np.unique(np.ceil(np.linspace(0, len(own["times"]) - 1, 5)).astype(int)[1:])
        lines += [(number, own["times"][i], own["predicted"][i], own["observed"][i]) for i in ends]
    sheet.say("Survival in groups of rising risk", "section")
    columns = ("Group", WHOLE), ("Time", GENERAL), ("Predicted", PERCENT), ("Observed", PERCENT)
    sheet.table(columns, lines)


def _write_deciles(sheet: Sheet, model: ModelCore, quality: Quality) -> None:
    if deciles := quality_text.deciles_in(model, quality):
        title = "prediction"
        if model._loss.labels:
            title = f"risk of {quality_text.event_name(model, quality)}"
        sheet.say(f"From the highest {title} down", "section")
        style = decimals_for(each["observed"] for each in deciles)
        sheet.show(quality_text.decile_table(model, quality), style)
