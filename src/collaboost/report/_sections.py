"""The sections of the report that only some kinds of model have."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from collaboost._losses.base import Label
from collaboost._losses.cox import CoxLoss, cox_loss
from collaboost._losses.quantity import RegressionLoss
from collaboost._messages import listed, quoted
from collaboost._model.core import average_score, loss_of
from collaboost._model.labelled_rows import Labelled
from collaboost._model.model import AdditiveModel
from collaboost._model.ratios.ratio_table import ratio_name, ratio_table
from collaboost._model.text import band_text
from collaboost._model.text.card_text import UNSEEN_POINTS, card_table
from collaboost._model.text.history import is_of_the_paper
from collaboost._model.text.model_text import class_name, is_small
from collaboost._model.text.ratio_text import printed_ratios, ratio_notes
from collaboost._model.text.tables import Column, Table, Value, share_text
from collaboost._model.validation.actual_vs_expected import actual_vs_expected
from collaboost._model.validation.characteristics import characteristics
from collaboost._model.validation.proportional_hazards import HOW_TO_READ, HazardCheck, hazard_table
from collaboost._number_text import written
from collaboost._warnings import CollaboostWarning, recording
from collaboost.report._bands import plot_actual_vs_expected
from collaboost.report._nomogram import plot_nomogram
from collaboost.report._proportional_hazards import SIGNIFICANCE, draw_check
from collaboost.report._quality import draw_strata
from collaboost.report._style import picture, whole_picture

LONGEST_TABLE = 1000
# Of a tariff's columns, so many get a table of actual against expected, and so many a picture.
MOST_COLUMNS, MOST_COLUMNS_DRAWN = 30, 6
# A band is pointed out if its whole interval is further than this from the ratio of all rows.
TOLERATED_BAND = 0.1
MOST_HAZARDS_DRAWN = 6
PAGE_SHAPE = 1.35  # the height that A4 leaves for a picture, over its width


class Scope(NamedTuple):
    """What a report is of."""

    model: AdditiveModel
    sample: Labelled | None
    event: int  # its index among two classes
    horizon: float | None
    max_terms: int

    @property
    def positive(self) -> Label | None:
        labels = loss_of(self.model).labels
        return labels[self.event] if len(labels) == 2 else None


def _name_of(sample: Labelled) -> str:
    return f"the {sample.n_given:,} {'training rows' if sample.are_training_rows else 'rows given'}"


@dataclass
class Section:
    anchor: str
    title: str
    notes: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    folded_tables: list[tuple[str, Table]] = field(default_factory=list)  # with words to open each
    pictures: list[tuple[str, str]] = field(default_factory=list)  # with their headings
    wide_picture: str = ""
    doubts: list[str] = field(default_factory=list)  # for the first screen


def sections_of(scope: Scope, already_said: Sequence[str]) -> list[Section]:
    """One that cannot be made for this model or these rows says why, and so do its warnings."""
    sections = []
    for anchor, title, fill in _fitting(scope):
        sections.append(section := Section(anchor, title))
        with recording() as warned, warnings.catch_warnings():
            warnings.simplefilter("ignore", CollaboostWarning)
            try:
                fill(scope, section)
            except ValueError as error:
                section.notes.append(f"This could not be made. {error}")
        section.notes += [each for each in warned if each not in already_said]
    return sections


def _fitting(scope: Scope) -> Iterator[tuple[str, str, Callable[[Scope, Section], None]]]:
    model, loss, positive = scope.model, loss_of(scope.model), scope.positive
    is_tariff = isinstance(loss, RegressionLoss) and loss.predicts_totals and model.link == "log"
    # The paper's scores are not calibrated, so they give no odds ratios that one should quote.
    has_odds = positive is not None and not is_of_the_paper(model)
    if "scorecard" in model.info:
        yield "points", "Points", _points
    if model.terms and is_tariff and model.n_cells <= LONGEST_TABLE:
        yield "ratios", "Rating table", _ratios
    elif model.terms and (has_odds or isinstance(loss, CoxLoss)) and is_small(model):
        yield "ratios", f"{ratio_name(model)}s", _ratios
    if is_tariff:
        yield "actual", "Actual against expected", _actual
    if positive is not None:
        yield "characteristics", "Characteristics", _characteristics
    if isinstance(loss, CoxLoss) and model.terms:
        yield "hazards", "Proportional hazards", _hazards
    if isinstance(loss, CoxLoss) and model.strata:
        yield "strata", "Strata", _strata
    if isinstance(loss, CoxLoss) and model.terms and is_small(model):
        yield "nomogram", "Nomogram", _nomogram


def _needs_rows(model: AdditiveModel, subject: str) -> str:
    has_sites = "sites" in model.diagnostics
    which = "A site can give its own" if has_sites else "The training rows will do"
    return f"Give the report labelled rows for {subject}. {which}."


def _points(scope: Scope, section: Section) -> None:
    card = scope.model.to_scorecard()
    frame = card.to_frame()
    section.notes += [
        f"The scale is {frame['cell'][0]}. A row's total is the base plus one line of each term.",
        UNSEEN_POINTS,
    ]
    if card.rounding_error.largest > 1e-6:
        section.notes.append("The model has changed since it was a card, so these are rounded.")
    section.tables.append(card_table(frame, with_sums=False))


def _ratios(scope: Scope, section: Section) -> None:
    model, sample, positive = scope.model, scope.sample, scope.positive
    # A refit costs the cube of the cells.
    sample = sample if is_small(model) else None
    table = ratio_table(model, sample, positive=positive)
    section.notes += ratio_notes(model, table, positive)
    if not is_small(model):
        section.notes.append("For so large a table's sums and intervals, use ratio-table.")
    elif sample is None:
        section.notes.append(_needs_rows(model, "counts" + " and intervals" * ("low" not in table)))
        if "low" not in table and "sites" in model.diagnostics:
            section.notes.append("For intervals over all sites, train with confidence_intervals.")
    else:
        section.notes.append(
            f"The sums are of {_name_of(sample)}, and are blank where those are few."
        )
    section.tables.append(printed_ratios(model, table))


def _candidates(model: AdditiveModel, sample: Labelled) -> list[str]:
    """The columns that training could choose from, and that the rows have values in."""
    return [
        feature.name
        for feature, values in zip(model.features, sample.given.values.T)
        if feature.kind != "ignored"
        and feature.name != model.exposure
        and not np.isnan(values).all()
    ]


def _characteristics(scope: Scope, section: Section) -> None:
    model, sample = scope.model, scope.sample
    if sample is None:
        section.notes.append(
            _needs_rows(model, "each column's weights of evidence and information value")
        )
        return
    # X's other columns are no part of the model, and may not be for publishing.
    own = {feature.name for feature in model.features}
    table = characteristics(sample, scope.positive, only=own)
    table = table.filter(pl.col("feature").is_in(_candidates(model, sample)))
    section.notes += [
        f"Each column by itself, on {_name_of(sample)}.",
        f"An event is {class_name(model, scope.event)}.",
        "A band's weight of evidence (WoE) is the log of its share of the other rows over its "
        "share of the events. A column's information value (IV) is how far its bands part the two.",
        "Chance alone gives some IV, most of all on few rows.",
    ]
    section.tables.append(band_text.information_table(table))
    section.folded_tables.append(
        ("The bands of each column", band_text.characteristic_table(table))
    )


def _actual(scope: Scope, section: Section) -> None:
    model, sample = scope.model, scope.sample
    if sample is None:
        section.notes.append(_needs_rows(model, "totals by each column"))
        return
    importance = dict(zip(model.term_names, model.importances))
    names = sorted(_candidates(model, sample), key=lambda name: -importance.get(name, 0))
    tables = {name: actual_vs_expected(sample, name) for name in names[:MOST_COLUMNS]}
    gaps = {name: _widest_gap(table) for name, table in tables.items()}
    worst = sorted(tables, key=lambda name: -gaps[name])
    section.notes += [
        f"Totals by the bands of each column, in the model or not, on {_name_of(sample)}.",
        "A ratio above 1 means that the model expects too little. One interval in twenty misses 1 "
        "by chance. The columns with the clearest gaps come first.",
    ]
    if len(names) > len(tables):
        section.notes.append(f"{len(names) - len(tables):,} lesser columns are left out.")
    if tables and sample.are_training_rows:  # New rows have a figure of quality for this.
        actual, expected = tables[worst[0]].select("actual", "expected").sum().row(0)
        if abs(actual / expected - 1) > TOLERATED_BAND:
            section.doubts.append(f"The actual total is {actual / expected:.1%} of the expected.")
    if off := [quoted(name) for name in worst if gaps[name] > TOLERATED_BAND]:
        section.doubts.append(f"The actual total is far from expected in bands of {listed(off)}.")
    for name in worst[: min(MOST_COLUMNS_DRAWN, scope.max_terms)]:
        draw = partial(plot_actual_vs_expected, model, tables[name])
        section.pictures.append((name, picture(draw)))
    section.folded_tables += [
        (f"Totals by {name}", band_text.actual_vs_expected_table(tables[name], name))
        for name in worst
    ]


def _widest_gap(table: pl.DataFrame) -> float:
    """From the ratio of all rows to a band's interval, as a share. Inside it, that is negative."""
    overall = pl.col("actual").sum() / pl.col("expected").sum()
    gaps = pl.max_horizontal(pl.col("low") / overall - 1, 1 - pl.col("high") / overall)
    return float(table.select(gaps.fill_nan(None).max().fill_null(-1)).item())


def _hazards(scope: Scope, section: Section) -> None:
    model, sample = scope.model, scope.sample
    if sample is None:
        section.notes.append(_needs_rows(model, "a check that the hazard ratios hold at all times"))
        return
    check = HazardCheck(sample)
    table = check.table()
    section.notes += [f"Whether the hazard ratios hold at all times, on {_name_of(sample)}."]
    section.notes.append(HOW_TO_READ)
    section.tables.append(hazard_table(table))
    terms, overall = table[:-1], table["p_value"][-1]
    # Of many terms, some would have a small p by chance.
    changing = terms.filter(pl.col("p_value") < SIGNIFICANCE / len(terms)).sort("p_value")["term"]
    if len(changing) or (overall is not None and overall < SIGNIFICANCE):
        subject = listed(list(map(quoted, changing))) or "the terms, taken together,"
        section.doubts.append(f"The hazard ratios of {subject} change with time.")
    if n_drawn := min(MOST_HAZARDS_DRAWN, scope.max_terms):
        section.wide_picture = whole_picture(partial(draw_check, model, check, most=n_drawn))


def _strata(scope: Scope, section: Section) -> None:
    model, horizon = scope.model, scope.horizon
    score = average_score(model)[None]
    baselines = cox_loss(loss_of(model), "A table of strata").known_baselines()
    medians = [own.median_time(score).item() for own in baselines.values()]
    columns = [
        Column(str(model.strata), baselines.keys()),
        Column("Follow-up ends", [own.last_time for own in baselines.values()], written),
        Column("Median time", medians, lambda t: written(t, 3) if t < np.inf else "not reached"),
    ]
    if horizon is not None:
        risks: list[Value] = [
            1 - own.survival(score, np.array([horizon])).item()
            if horizon <= own.last_time
            else "not followed"
            for own in baselines.values()
        ]
        columns.append(Column(f"Risk by {written(horizon)}", risks, share_text))
    section.notes.append(
        f"Each value of {model.strata} has a baseline of its own, and all share the hazard ratios. "
        "These figures are for a row that is average in every term."
    )
    section.tables.append(Table(columns))
    section.pictures.append(("Survival by stratum", picture(partial(draw_strata, model))))


def _nomogram(scope: Scope, section: Section) -> None:
    model, horizon = scope.model, scope.horizon
    if horizon is None:
        section.notes.append("Give the report a horizon, for scales that give the risk by then.")
        return

    def draw(figure: Figure) -> None:
        width, height = plot_nomogram(model, horizon=horizon, figure=figure).get_size_inches()
        if height > PAGE_SHAPE * width:
            raise ValueError("It is longer than a page. Use collaboost nomogram, or plot_nomogram.")

    section.wide_picture = whole_picture(draw)
