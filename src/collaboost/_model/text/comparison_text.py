"""`Comparison`: the tables that `AdditiveModel.compare` returns, and how they print."""

from collections.abc import Iterator
from functools import partial
from html import escape
from typing import NamedTuple, Self

import polars as pl

from collaboost._messages import counted, printable, shortened
from collaboost._metrics.quality import metric_name
from collaboost._model.core import ModelCore
from collaboost._model.text.model_text import MOST_CELLS_SHOWN, per_exposure, share_name, wording_of
from collaboost._model.text.quality_text import outcome_spelling
from collaboost._model.text.tables import (
    INTERVAL,
    Column,
    Table,
    if_filled,
    intervals_in,
    number_text,
    share_text,
    short_text,
    whole_text,
)
from collaboost._number_text import written


class Details(NamedTuple):
    model: ModelCore
    n_rows: int
    notes: list[str]
    event: str | None  # of two classes
    terms: pl.DataFrame | None
    cells: pl.DataFrame | None
    swap_sets: pl.DataFrame | None
    double_lift: pl.DataFrame | None


class Comparison(pl.DataFrame):
    """A frame of both models' quality, which carries the other tables and prints them all."""

    _details: Details | None = None  # Frames that polars derives from this one have none.
    terms: pl.DataFrame | None = None
    cells: pl.DataFrame | None = None
    swap_sets: pl.DataFrame | None = None
    double_lift: pl.DataFrame | None = None

    @classmethod
    def of(cls, quality: pl.DataFrame, details: Details | None) -> Self:
        found = cls(quality)
        if details is not None:
            found._details, found.terms, found.cells = details, details.terms, details.cells
            found.swap_sets, found.double_lift = details.swap_sets, details.double_lift
        return found

    def __reduce__(self) -> tuple[object, ...]:
        return self.of, (pl.DataFrame(self), self._details)

    def __str__(self) -> str:
        if self._details is None:
            return super().__str__()
        tables = _sections(self, self._details)
        texts = (f"{title}\n{table.text('  ')}" for title, table in tables)
        return "\n\n".join([*texts, "\n".join(map(printable, self._details.notes))]).rstrip()

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        if self._details is None:
            return super()._repr_html_(_from_series=_from_series)
        tables = _sections(self, self._details)
        parts = [table.html([title]) for title, table in tables]
        return "\n".join([*parts, *(f"<p>{escape(note)}</p>" for note in self._details.notes)])


def _sections(quality: pl.DataFrame, details: Details) -> Iterator[tuple[str, Table]]:
    """Each table, with its title."""
    model = details.model
    if details.terms is not None:
        yield "Terms:", _term_table(details.terms)
    if details.cells is not None and len(details.cells) <= MOST_CELLS_SHOWN:
        title = f"{wording_of(model).effect_name}s"
        title += "" if details.event is None else printable(f" on the log-odds of {details.event}")
        title += ". Where cuts differ, they are means over bands:"
        yield title, _cell_table(model, details.cells)
    title = f"Quality on {counted(details.n_rows, 'row')}{per_exposure(model)}:"
    yield title, _quality_table(quality)
    if details.double_lift is not None:
        title = "Double lift, with both scaled to the actual total:"
        yield title, _double_lift_table(model, details.double_lift)
    if details.swap_sets is not None:
        yield "Swap sets:", _swap_set_table(details.swap_sets)


def _term_table(terms: pl.DataFrame) -> Table:
    names, cells, importances, other_cells, other_importances = terms.get_columns()
    return Table(
        [
            Column("Term", [shortened(name, 40) for name in names]),
            Column("Cells", cells, str),
            Column("Importance", importances, short_text),
            Column("Other's cells", other_cells, str),
            Column("Other's importance", other_importances, short_text),
        ]
    )


def _cell_table(model: ModelCore, frame: pl.DataFrame) -> Table:
    wording, (terms, cells, own, its, *outputs) = wording_of(model), frame.get_columns()
    columns = [Column("Term", list(map(", ".join, zip(terms, *outputs)))), Column("Cell", cells)]
    for heading, values in ("This", own), ("Other", its):
        effects = [
            wording.intercept(value) if cell is None and value is not None else value
            for cell, value in zip(cells, values)
        ]
        columns.append(Column(heading, effects, wording.effect))
    return Table(columns, is_grouped=True, longest_name=60 if outputs else 40)


def _quality_table(quality: pl.DataFrame) -> Table:
    change_text = partial(written, n_digits=3, signed=True, padded=True)
    return Table(
        [
            Column("Figure", list(map(metric_name, quality["metric"]))),
            Column("This", quality["this"], number_text),
            Column("Other", quality["other"], number_text),
            Column("Difference", quality["difference"], change_text),
            *if_filled(Column(INTERVAL, intervals_in(quality), change_text)),
        ]
    )


def _double_lift_table(model: ModelCore, frame: pl.DataFrame) -> Table:
    rates = "actual", "this", "other"
    return Table(
        [
            Column("This / other", frame["ratio"], "{:.3f}".format),
            Column(share_name(model), frame["exposure"] / frame["exposure"].sum(), share_text),
            *(Column(name.capitalize(), frame[name], outcome_spelling(model)) for name in rates),
        ]
    )


def _swap_set_table(frame: pl.DataFrame) -> Table:
    names, sizes, shares, events, rates = frame.get_columns()
    return Table(
        [
            Column("Accepted by", names),
            Column("Rows", sizes, whole_text),
            Column("Share", shares, share_text),
            Column("Events", events, whole_text),
            Column("Event rate", rates, share_text),
        ]
    )
