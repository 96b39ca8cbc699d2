"""`Scorecard`: a model of two classes in whole points."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Literal, NamedTuple, SupportsIndex

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from collaboost import _pickles
from collaboost._arrays import Floats, Integers
from collaboost._checks import check_between
from collaboost._features.table import TableLike
from collaboost._features.validation import Input
from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._losses.two_class_figures import probability_of
from collaboost._messages import aligned, counted, printable, shortened
from collaboost._model.banding import Error, cut_into_bands, error_of
from collaboost._model.core import ModelCore, importance
from collaboost._model.event import event_index
from collaboost._model.export.spreadsheet import write_csv
from collaboost._model.export.sql import query
from collaboost._model.export.text import (
    NOT_SEEN,
    Line,
    class_name,
    lines_of,
    share_text,
    wrapped_rows,
)
from collaboost._model.terms import Term
from collaboost._number_text import written

BASE = "(base)"
MOST_POINTS, MOST_TOTALS = 1e9, 100_000
# The printed table of risks covers these, in about this many steps.
RISKS_SHOWN, STEPS_SHOWN = (0.001, 0.999), 20
SCHEMA = {
    "term": pl.String,
    "cell": pl.String,
    "points": pl.Int64,
    "rows": pl.Float64,
    "event_rate": pl.Float64,
}


class RoundingError(NamedTuple):
    """How far a row's total is from the one that the model's own score would give."""

    typical: float  # the root mean square over training rows, if the terms were independent
    largest: float  # for any row at all


class Scorecard:
    """Whole points for each cell, which add up to a row's total. `to_scorecard` makes one.

    ``print(card)`` shows it whole, with the cost of rounding and the risk at each total. A
    sloped term is cut into a few bands at round numbers.

    Attributes
    ----------
    base_points : int
        Every row starts with these.
    rounding_error : tuple
        The ``typical`` and the ``largest`` change in a total, in points, that comes from rounding
        and from cutting slopes into bands.
    positive : label
        The class whose risk the points stand for.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier(n_rounds=1).fit([[1], [2]], ["paid", "unpaid"]).model_
    >>> model.to_scorecard(points=600, odds=20, pdo=20).points([[1], [2]]).tolist()
    [572, 456]
    """

    base_points: int
    rounding_error: RoundingError
    positive: Label
    _model: ModelCore
    _in_points: ModelCore
    _shown: list[Term]
    _scale: tuple[float, float, float]
    _at_even_odds: float
    _per_log_odds: float

    def __init__(
        self, model: ModelCore, *, points: float, odds: float, pdo: float, positive: Label | None
    ) -> None:
        self._index = event_index(model, positive, "A scorecard")
        if model.uses_offset:
            raise ValueError(
                "A model with an offset has no scorecard: its cells are not all of it."
            )
        check_between("points", points, -MOST_POINTS, MOST_POINTS)
        check_between("odds", odds, 0, np.inf)
        if not (isinstance(pdo, Real) and 0 < abs(float(pdo)) < MOST_POINTS):
            raise ValueError(f"pdo must be a number other than 0; got {pdo!r}.")
        self.positive = model._loss.labels[self._index]
        self._model, self._scale = model, (float(points), float(odds), float(pdo))
        self._per_log_odds = -float(pdo / np.log(2))  # of the positive class
        self._at_even_odds = float(points + self._per_log_odds * np.log(odds))
        factor = self._per_log_odds * (2 * self._index - 1)
        banded = [cut_into_bands(term, model) for term in model.terms]
        exact = [self._scaled(each.term, factor) for each in banded]
        terms = [replace(term, values=np.round(term.values) + 0.0) for term in exact]
        # Joining a pair's rectangles would take more lines to describe, and not fewer.
        shown = [
            old if len(old.axes) > 1 else new for old, new in zip(exact, terms) if new.values.any()
        ]
        self._shown = sorted(shown, key=lambda term: -importance(term))
        errors = [
            error_of(new, self._scaled(old, factor), self._scaled(fine, factor), model.all_features)
            for new, old, (_, fine) in zip(terms, model.terms, banded)
        ]
        exact_base = self._at_even_odds + factor * model.intercept[0]
        # The base makes up for what rounding adds to the average row.
        self.base_points = round(exact_base - sum(error.mean for error in errors))
        self.rounding_error = _rounding_error(errors, self.base_points - exact_base)
        self._in_points = ModelCore(
            features=model.features,
            calendar_features=model.calendar_features,
            terms=tuple(term for term in terms if term.values.any()),
            intercept=np.array([float(self.base_points)]),
            link="identity",
            classes=None,
            match_by_name=model.match_by_name,
        )

    def _scaled(self, term: Term, factor: float) -> Term:
        rates = (
            term.event_rates if self._index or term.event_rates is None else 1 - term.event_rates
        )
        return Term(term.axes, factor * term.values, term.counts, event_rates=rates)

    def _lines(self) -> Iterator[tuple[str, list[Line]]]:
        for term in self._shown:
            yield term.name(self._model.all_features), lines_of(term, self._model)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        return _pickles.restore_scorecard, (self._model, *self._scale, self.positive)

    def __repr__(self) -> str:
        return f"<Scorecard: {len(self._shown)} terms>"

    def points(self, X: TableLike, *, strict: bool = False) -> Integers:
        """Each row's total."""
        return self._points(self._in_points._scorer.read(X), strict)

    def _points(self, rows: Input, strict: bool | None) -> Integers:
        return self._in_points._scores(rows, None, strict, None)[:, 0].astype(np.int64)

    def risk(self, points: ArrayLike) -> Floats:
        """The probability of the `positive` class at these totals."""
        return probability_of((np.asarray(points, float) - self._at_even_odds) / self._per_log_odds)

    def _totals(self) -> tuple[int, int]:
        ends = np.array([[term.values.min(), term.values.max()] for term in self._in_points.terms])
        low, high = self.base_points + ends.reshape(-1, 2).sum(axis=0)
        return int(low), int(high)

    def risk_table(self) -> pl.DataFrame:
        """The ``risk`` at every total of ``points``, from the lowest to the highest possible."""
        low, high = self._totals()
        if high - low > MOST_TOTALS:
            raise ValueError(f"There are over {MOST_TOTALS:,} totals. Use a smaller pdo.")
        totals = np.arange(low, high + 1)
        return pl.DataFrame({"points": totals, "risk": self.risk(totals)})

    def to_frame(self) -> pl.DataFrame:
        """A row for each cell: its ``term``, ``cell``, ``points``, ``rows`` and ``event_rate``."""
        rows: list[tuple[object, ...]] = [(BASE, None, self.base_points, None, None)]
        for name, lines in self._lines():
            rows += [(name, x.cell, round(x.values[0]), x.weight, x.event_rate) for x in lines]
        rows.append((NOT_SEEN, None, 0, None, None))
        return pl.DataFrame(rows, schema=SCHEMA, orient="row")

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame`, with an apostrophe before text that would run as a formula."""
        with replacing(path) as stream:
            write_csv(self.to_frame(), stream)

    def to_sql(
        self,
        table: str = "data",
        *,
        dialect: Literal["sqlite", "postgresql", "duckdb"] = "sqlite",
        schema: str | None = None,
        keep: Sequence[str] = (),
    ) -> str:
        """A SELECT of each row's ``points`` and ``risk``. See `AdditiveModel.to_sql`."""

        def columns(total: str, writer: query.Query) -> dict[str, str]:
            start, unit = map(writer.dialect.number, (self._at_even_odds, self._per_log_odds))
            against = writer.exp(
                f"-{writer.greatest([f'({total} - ({start})) / ({unit})', '-700'])}"
            )
            return {"points": f"CAST({total} AS BIGINT)", "risk": f"1 / (1 + {against})"}

        return query.to_sql(self._in_points, (schema, table), dialect, keep, None, None, columns)

    def __str__(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _paragraphs(self) -> Iterator[str]:
        (points, odds, pdo), event = self._scale, printable(class_name(self._model, self._index))
        yield (
            f"At {written(points)} points, the odds against {event} are {written(odds)} to 1. "
            f"They double with every {written(abs(pdo))} points {'more' if pdo > 0 else 'fewer'}."
        )
        rows = [["Term", "Cell", "Points", "Rows", "Event rate"]]
        rows.append([BASE, "", str(self.base_points), "", ""])
        for name, lines in self._lines():
            for number, line in enumerate(lines):
                weight = "" if line.weight is None else f"{line.weight:,.0f}"
                figures = [f"{round(line.values[0]):+}", weight, share_text(line.event_rate)]
                rows += wrapped_rows(shortened(name, 40) * (number == 0), line.cell, figures)
        has_rates = any(row[-1] for row in rows[1:])
        yield aligned([row if has_rates else row[:-1] for row in rows], "", 2)
        typical, largest = self.rounding_error
        shares = (
            np.expm1(min(error / abs(self._per_log_odds), 50)) for error in (typical, largest)
        )
        yield (
            "A value that training never saw gets 0 points, unless a line says otherwise.\n"
            f"Rounding changes a typical total by {typical:.2f} points ({next(shares):.1%} of its "
            f"odds), and none by more than {largest:.2f} ({next(shares):.1%})."
        )
        if n_sloped := sum(term.is_sloped for term in self._model.terms):
            yield (
                f"That includes cutting {counted(n_sloped, 'sloped term')} into bands, whose rows "
                "are estimates and whose event rates are not known.\nFor bands that are fitted to "
                "the rows, train with slopes=False, or --no-slopes."
            )
        totals = self._totals_shown()
        risks = [(total, f"{risk:.2%}") for total, risk in zip(totals, self.risk(totals))]
        yield aligned([("Total", f"Risk of {event}"), *risks], "", 0)

    def _totals_shown(self) -> list[int]:
        log_odds = np.log(np.divide(RISKS_SHOWN, np.subtract(1, RISKS_SHOWN)))
        ends = np.sort(self._at_even_odds + self._per_log_odds * log_odds)
        low, high = np.clip(ends, *self._totals())
        steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
        step = next(step for step in steps if high - low <= STEPS_SHOWN * step)
        return list(range(int(-(-low // step)) * step, int(high) + 1, step))


def _rounding_error(errors: list[Error], of_base: float) -> RoundingError:
    mean, variance, lowest, highest = np.reshape(errors, (-1, len(Error._fields))).sum(axis=0)
    largest = max(abs(of_base + lowest), abs(of_base + highest))
    return RoundingError(float(np.sqrt((of_base + mean) ** 2 + variance)), float(largest))
