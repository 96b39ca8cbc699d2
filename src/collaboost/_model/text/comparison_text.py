"""`Comparison`: the tables that `AdditiveModel.compare` returns, and how they print."""

from collections.abc import Iterator
from html import escape
from typing import NamedTuple, Self

import polars as pl

from collaboost._messages import aligned, counted, printable, shortened
from collaboost._metrics.quality import metric_name
from collaboost._model.core import ModelCore
from collaboost._model.text.band_text import double_lift_rows, swap_set_rows
from collaboost._model.text.model_text import MOST_CELLS_SHOWN, per_exposure, wording_of
from collaboost._model.text.tables import Rows, html_table, number_text, wrapped_rows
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
        tables = sections(self, self._details)
        texts = (f"{title}\n{aligned(rows, n_left=n_left)}" for title, rows, n_left in tables)
        return "\n\n".join([*texts, "\n".join(map(printable, self._details.notes))]).rstrip()

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        if self._details is None:
            return super()._repr_html_(_from_series=_from_series)
        tables = sections(self, self._details)
        parts = [html_table([title], rows, n_left) for title, rows, n_left in tables]
        return "\n".join([*parts, *(f"<p>{escape(note)}</p>" for note in self._details.notes)])


def sections(quality: pl.DataFrame, details: Details) -> Iterator[tuple[str, Rows, int]]:
    """Each table's title, its rows with a heading, and how many of its columns are words."""
    model = details.model
    if details.terms is not None:
        yield "Terms:", _term_rows(details.terms), 1
    if details.cells is not None and len(details.cells) <= MOST_CELLS_SHOWN:
        title = f"{wording_of(model).effect_name}s"
        title += "" if details.event is None else printable(f" on the log-odds of {details.event}")
        title += ". Where cuts differ, they are means over bands:"
        yield title, _cell_rows(model, details.cells), 2
    title = f"Quality on {counted(details.n_rows, 'row')}{per_exposure(model)}:"
    yield title, _quality_rows(quality), 1
    if details.double_lift is not None:
        title = "Double lift, with both scaled to the actual total:"
        yield title, double_lift_rows(model, details.double_lift), 0
    if details.swap_sets is not None:
        yield "Swap sets:", swap_set_rows(details.swap_sets), 1


def _term_rows(terms: pl.DataFrame) -> Rows:
    rows = [["Term", "Cells", "Importance", "Other's cells", "Other's importance"]]
    for name, *sizes in terms.rows():
        texts = (number_text(x, 3) if type(x) is float else str(x or "") for x in sizes)
        rows.append([shortened(name, 40), *texts])
    return rows


def _cell_rows(model: ModelCore, cells: pl.DataFrame) -> Rows:
    rows, wording, last = [["Term", "Cell", "This", "Other"]], wording_of(model), None
    for term, cell, own, its, *output in cells.rows():
        name = ", ".join([shortened(term, 40), *output])
        spell = wording.intercept if cell is None else wording.effect
        figures = ["" if value is None else spell(value) for value in (own, its)]
        rows += wrapped_rows(name * (name != last), cell or "", figures)
        last = name
    return rows


def _quality_rows(quality: pl.DataFrame) -> Rows:
    rows = [["Figure", "This", "Other", "Difference", "95% interval"]]
    for name, own, its, *changes in quality.rows():
        change, *ends = (written(x, 3, signed=True, padded=True) for x in changes if x is not None)
        figures = number_text(own), number_text(its), change, " to ".join(ends)
        rows.append([metric_name(name), *figures])
    return rows if quality["low"].is_not_null().any() else [row[:-1] for row in rows]
