"""`Scorecard`: a model of two classes, or of survival, in whole points."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, Self, SupportsIndex, TypeAlias, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from collaboost import _pickles
from collaboost._arrays import Booleans, Floats, Integers
from collaboost._checks import check_between
from collaboost._features.feature import Feature
from collaboost._features.strata import strata_in
from collaboost._features.table import TableLike
from collaboost._features.validation import Input
from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._messages import counted, quoted
from collaboost._model.card.banding import Error, cut_into_bands, error_of
from collaboost._model.card.points_scale import MOST_POINTS, PointsScale, at_horizon
from collaboost._model.cell_names import CellName, CellNames
from collaboost._model.core import ModelCore, importance, read_input, scores_of
from collaboost._model.diagnostics import CardScale
from collaboost._model.edits.by_hand import Model, edited, find_term, largest_effect
from collaboost._model.edits.edited_table import changed_points
from collaboost._model.export.json_file import write_model
from collaboost._model.export.spreadsheet import write_csv
from collaboost._model.export.sql.scores import ScoreQuery
from collaboost._model.labelled_rows import Sampling, labelled_if_given
from collaboost._model.reasons import Direction, ReasonCodes, ranking_of, top_reasons
from collaboost._model.rules import always_average, rules_of
from collaboost._model.terms import Term, cuts_in_use
from collaboost._model.text.card_text import UNSEEN_POINTS, card_table
from collaboost._model.text.history import edit_notes
from collaboost._model.text.model_text import NOT_SEEN, Line, lines_of
from collaboost._model.text.tables import Column, Table, risk_text
from collaboost._warnings import warn
from collaboost.io._options import Note, ReadOptions

if TYPE_CHECKING:
    from collaboost._model.export.workbook.book import Card

ByCell: TypeAlias = Mapping[str, int] | Mapping[tuple[str, str], int]
BASE = "(base)"
MOST_TOTALS = 100_000
# The printed table of risks covers these, in about this many steps.
RISKS_SHOWN, STEPS_SHOWN, STEPS_IN_A_WORKBOOK = (0.001, 0.999), 20, 1000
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


class Place(NamedTuple):
    """The cells of a card's line. Those that training never saw are left out."""

    term: int | None  # its index among the model's terms, or None for the base
    cells: Booleans
    name: CellName


BASE_PLACE = Place(None, np.ones(1, bool), BASE)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class _InPoints(ModelCore):
    """A model whose score is a card's total."""

    @property
    def _term_means(self) -> Floats:
        """Reasons are in whole points too."""
        return np.reshape([term.mean for term in self.terms], (-1, 1)).round()


class Scorecard(Generic[Model]):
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
    positive : label or None
        The class whose risk the points stand for. A survival model has none.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier(n_rounds=1).fit([[1], [2]], ["paid", "unpaid"]).model_
    >>> model.to_scorecard(points=600, odds=20, pdo=20).points([[1], [2]]).tolist()
    [572, 456]
    """

    base_points: int
    rounding_error: RoundingError
    positive: Label | None

    def __init__(
        self,
        model: Model,
        *,
        points: float | None,
        odds: float | None,
        pdo: float | None,
        positive: Label | None,
        horizon: float | None = None,
    ) -> None:
        self._scale = scale = PointsScale.of(
            model, points=points, odds=odds, pdo=pdo, positive=positive, horizon=horizon
        )
        if model.uses_offset:
            raise ValueError(
                "A model with an offset has no scorecard: its cells are not all of it."
            )
        factor, self._at_zero = scale.per_score, scale.origin  # the total at a score of 0
        self._given = model  # with any strata, which a pickle needs
        if scale.horizon is not None:
            model, log_hazard = at_horizon(model, scale.horizon)
            self._at_zero += factor * log_hazard
        self._model = model
        self.positive = model._loss.labels[scale.event] if model._loss.labels else None
        banded = [cut_into_bands(term, model) for term in model.terms]
        exact = [self._scaled(each.term, factor) for each in banded]
        self._terms = terms = [replace(term, values=np.round(term.values) + 0.0) for term in exact]
        # Joining a pair's rectangles would take more lines to describe, and not fewer.
        self._printed = [old if len(old.axes) > 1 else new for old, new in zip(exact, terms)]
        self._used = [index for index, term in enumerate(terms) if term.values.any()]
        self._shown = sorted(self._used, key=lambda index: -importance(self._printed[index]))
        errors = [
            error_of(new, self._scaled(old, factor), self._scaled(fine, factor), model.all_features)
            for new, old, (_, fine) in zip(terms, model.terms, banded)
        ]
        exact_base = self._at_zero + factor * model.intercept[0]
        # The base makes up for what rounding adds to the average row.
        self.base_points = round(exact_base - sum(error.mean for error in errors))
        self.rounding_error = _rounding_error(errors, self.base_points - exact_base)
        self._in_points = _InPoints(
            features=model.features,
            calendar_features=model.calendar_features,
            terms=tuple(terms[index] for index in self._used),
            intercept=np.array([float(self.base_points)]),
            link="identity",
            classes=None,
            match_by_name=model.match_by_name,
        )

    def _scaled(self, term: Term, factor: float) -> Term:
        """From a term of the model to one of the card, or back."""
        rates = term.event_rates
        rates = rates if self._scale.event or rates is None else (1 - rates).round(8)
        return Term(term.axes, factor * term.values, term.counts, event_rates=rates)

    def _lines(self) -> Iterator[tuple[str, list[Line]]]:
        for term in (self._printed[index] for index in self._shown):
            yield term.name(self._model.all_features), lines_of(term, self._in_points)

    def _places(self) -> Iterator[Place]:
        """For each row of `to_frame` but the last."""
        yield BASE_PLACE
        for index, (_, lines) in zip(self._shown, self._lines()):
            masks = [
                rule.cells for rule in rules_of(self._printed[index], self._model.all_features)
            ]
            for line, cells in zip(lines, [*masks, ~np.any(masks, axis=0)]):
                yield Place(
                    index,
                    cells & ~always_average(self._terms[index], self._model.all_features),
                    line.cell,
                )

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        scale = self._scale
        anchor = scale.points, scale.odds, scale.pdo
        horizon = [] if scale.horizon is None else [scale.horizon]
        return _pickles.restore_scorecard, (self._given, *anchor, self.positive, *horizon)

    def __repr__(self) -> str:
        return f"<Scorecard: {len(self._shown)} terms>"

    def points(self, X: TableLike, *, strict: bool = False) -> Integers:
        """Each row's total."""
        return self._points(read_input(self._in_points, X), strict)

    def _points(self, rows: Input, strict: bool | None) -> Integers:
        column, features = self._scale.strata, self._model.features
        if rows.table is not None and any(f.name == column and f.is_needed for f in features):
            strata_in(rows.table, features, str(column))  # It refuses a row that has none.
        return scores_of(self._in_points, rows, None, strict)[:, 0].astype(np.int64)

    def risk(self, points: ArrayLike) -> Floats:
        """At these totals, the chance of the `positive` class, or of an event by the horizon."""
        return self._scale.risk(np.asarray(points, float))

    def accepted(self, X: TableLike, cutoff: float, *, strict: bool = False) -> Booleans:
        """Whether each row's total is at the `cutoff`, or on its side of lower risk."""
        return self._accepts(self.points(X, strict=strict), cutoff)

    def _accepts(self, totals: Integers, cutoff: float) -> Booleans:
        check_between("cutoff", cutoff, -np.inf, np.inf)
        return totals >= cutoff if self._scale.pdo > 0 else totals <= cutoff

    def reasons(
        self,
        X: TableLike,
        *,
        count: int = 3,
        reason_codes: ReasonCodes | None = None,
        strict: bool = False,
    ) -> pl.DataFrame:
        """The terms in which each row is riskier than the average row, by the most points.

        The frame is that of `AdditiveModel.reasons`, with effects in whole points.
        """
        rows = read_input(self._in_points, X)
        return self._reasons(rows, self._points(rows, strict), count, reason_codes)

    def _reasons(
        self, rows: Input, totals: Integers, count: int, codes: ReasonCodes | None
    ) -> pl.DataFrame:
        scores = totals[:, None].astype(float)
        return top_reasons(self._in_points, rows, scores, count, self._riskier, None, codes)

    @property
    def _riskier(self) -> Direction:
        return "down" if self._scale.pdo > 0 else "up"

    def set_cells(self, term: str, points: ByCell | int) -> Self:
        """A new card in which some lines of a term have other points. Nothing else changes.

        A line is named as the card prints it. The term ``"(base)"`` takes one number.
        """
        by_cell = points if isinstance(points, Mapping) else {"": points}
        return self._with_points([(self._find(term, cell), each) for cell, each in by_cell.items()])

    def _find(self, term: str, cell: CellName) -> Place:
        if term == BASE and not cell:
            return BASE_PLACE
        index = find_term(self._model, term)
        names = CellNames(self._printed[index], self._model.all_features)
        never_seen = always_average(self._terms[index], self._model.all_features)
        return Place(index, names.find(cell) & ~never_seen, cell)

    def import_table(self, path: str | os.PathLike[str], *, encoding: str = "utf-8") -> Self:
        """A new card with the points in a file that `to_csv` or `to_excel` wrote."""
        return self._with_points(self._changes_in(path, ReadOptions(encoding=encoding), warn))

    def _changes_in(
        self, path: str | os.PathLike[str], reading: ReadOptions, note: Note
    ) -> list[tuple[Place, float]]:
        places, changes = list(self._places()), changed_points(self.to_frame(), path, reading, note)
        if len(places) in changes:
            raise ValueError(f"The last line, {NOT_SEEN}, must keep its 0 points.")
        return [(places[line], points) for line, points in changes.items()]

    def _with_points(self, changes: Iterable[tuple[Place, float]]) -> Self:
        """All at once, since lines that get the same points are joined, and lose their names."""
        tables = {index: term.values.copy() for index, term in enumerate(self._terms)}
        base, features = np.array([[float(self.base_points)]]), list(self._model.all_features)
        most, records = largest_effect(self._model) * abs(self._scale.per_log), list[str]()
        for (index, cells, name), points in changes:
            where, table, usual = "the base", base, self._at_zero
            if index is not None:
                term = self._terms[index]
                where = f"{quoted(name)} of {quoted(term.name(features))}"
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
                for along, axis in enumerate(() if index is None else term.axes):
                    if cells.take(axis.missing, along).any():
                        features[axis.feature] = replace(features[axis.feature], has_missing=True)
        if not records:
            return self
        terms = [replace(term, values=tables[index]) for index, term in enumerate(self._terms)]
        model = self._as_model(self.to_model(), " ".join(records), terms, base.item(), features)
        return type(self)(model, points=None, odds=None, pdo=None, positive=None)

    def to_model(self) -> Model:
        """The card as an `AdditiveModel`, to evaluate or export. Its risks are the card's own.

        It remembers the scale, so its ``to_scorecard()`` gives these points again.
        """
        model = self._model
        if model.info.get("scorecard") == asdict(self._scale) and self._is_exact:
            return model
        record = f"Rounded to a card of {self._scale.key}."
        return self._as_model(model, record, self._terms, self.base_points, model.all_features)

    @property
    def _is_exact(self) -> bool:
        return self.rounding_error.largest < 1e-6

    def _as_model(
        self,
        model: Model,
        record: str,
        in_points: list[Term],
        base: float,
        features: Sequence[Feature],
    ) -> Model:
        factor, features = self._scale.per_score, list(features)
        terms = [self._scaled(term, 1 / factor) for term in in_points]
        for index, cuts in cuts_in_use(terms).items():
            features[index] = replace(features[index], cuts=np.union1d(features[index].cuts, cuts))
        new = edited(model, record, terms, np.array([(base - self._at_zero) / factor]), features)
        # The risk at each total is part of the card, so a baseline stays.
        info = new.info | {"scorecard": cast(CardScale, asdict(self._scale))}
        return replace(new, loss=model.loss, info=info)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_model` as a model file. ``load(path).to_scorecard()`` gives the card back."""
        write_model(self.to_model(), path)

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
        rows: list[tuple[object, ...]] = [(BASE, self._scale.key, self.base_points, None, None)]
        for name, lines in self._lines():
            rows += [(name, x.cell, round(x.values[0]), x.weight, x.event_rate) for x in lines]
        rows.append((NOT_SEEN, None, 0, None, None))
        return pl.DataFrame(rows, schema=SCHEMA, orient="row")

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame`, with an apostrophe before text that would run as a formula."""
        with replacing(path) as stream:
            write_csv(self.to_frame(), stream)

    def to_excel(
        self,
        path: str | os.PathLike[str],
        X: TableLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        """Write a workbook whose calculator gives points. See `AdditiveModel.to_excel`.

        On labelled rows, the validation is that of the card's own risks.
        """
        from collaboost._model.export.workbook.book import write_workbook

        model = self._model if X is None else self.to_model()
        rows = labelled_if_given(model, X, y, Sampling(sample_weight, counts, groups), None)
        write_workbook(path, model, self._for_workbook(), rows, self.positive, shows_model=False)

    def _for_workbook(self) -> "Card":
        from collaboost._model.export.workbook.book import Card

        _, *places = self._places()
        return Card(
            frame=self.to_frame(),
            cells=[place.cells for place in places],
            notes=[sentence for note in self._notes() for sentence in note.split("\n")],
            risks=self._risks(STEPS_IN_A_WORKBOOK),
            scale=self._scale,
            in_points=self._in_points,
            terms=self._terms,
        )

    def to_sql(
        self,
        table: str = "data",
        *,
        dialect: Literal["sqlite", "postgresql", "duckdb"] = "sqlite",
        schema: str | None = None,
        keep: Sequence[str] = (),
        cutoff: float | None = None,
        reasons: int = 0,
        reason_codes: ReasonCodes | None = None,
    ) -> str:
        """A SELECT of each row's ``points`` and ``risk``. See `AdditiveModel.to_sql`.

        A `cutoff` adds the column ``accepted``, and `reasons` adds that many of `reasons`.
        """
        model, scale, ranking = self._in_points, self._scale, None
        if reasons or reason_codes is not None:
            ranking = ranking_of(model, reasons, self._riskier, None, reason_codes)
        query = ScoreQuery(model, (schema, table), dialect, keep, ranking, strata=scale.strata)
        (total,), sql = query.scores, query.dialect
        outputs = {
            "points": f"CAST({total} AS BIGINT)",
            "risk": scale.risk_formula(total, sql.number, sql.bounded_exp),
        }
        if cutoff is not None:
            check_between("cutoff", cutoff, -np.inf, np.inf)
            outputs["accepted"] = f"({total} {'>=' if scale.pdo > 0 else '<='} {sql.exact(cutoff)})"
        return query.finish(list(outputs), outputs.values())

    def __str__(self) -> str:
        heading, lines = "\n".join(self._heading()), card_table(self.to_frame()).text()
        return "\n\n".join([heading, lines, *self._notes(), self._risks(STEPS_SHOWN).text()])

    def _repr_html_(self) -> str:
        notes = [sentence for note in self._notes() for sentence in note.split("\n")]
        lines = card_table(self.to_frame()).html(self._heading())
        return lines + self._risks(STEPS_SHOWN).html(notes)

    def _heading(self) -> list[str]:
        return [self._scale.sentences(self._model), *edit_notes(self._model)]

    def _notes(self) -> Iterator[str]:
        typical, largest = self.rounding_error
        if self._is_exact:
            yield UNSEEN_POINTS
            return
        shares = (
            np.expm1(min(error / abs(self._scale.per_log), 50)) for error in (typical, largest)
        )
        yield (
            f"{UNSEEN_POINTS}\nRounding changes a typical total by {typical:.2f} points "
            f"({next(shares):.1%} of its {'odds' if self._scale.horizon is None else 'hazard'}), "
            f"and none by more than {largest:.2f} ({next(shares):.1%})."
        )
        if n_sloped := sum(term.is_sloped for term in self._model.terms):
            yield (
                f"That includes cutting {counted(n_sloped, 'sloped term')} into bands, whose rows "
                "are estimates and whose event rates are not known.\nFor bands that are fitted to "
                "the rows, train with slopes=False, or --no-slopes."
            )

    def _risks(self, n_steps: int) -> Table:
        ends = np.sort([self._scale.total_at(risk) for risk in RISKS_SHOWN])
        low, high = np.clip(ends, *self._totals())
        steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
        step = next(step for step in steps if high - low <= n_steps * step)
        totals = range(int(-(-low // step)) * step, int(high) + 1, step)
        risks = Column(
            f"Risk of {self._scale.event_text(self._model)}", self.risk(totals), risk_text
        )
        return Table([Column("Total", totals, str), risks])


def model_of(card: Scorecard[Model]) -> Model:
    """The one that the card was made from, with the record of any edit in points."""
    return card._model


def points_table(
    card: Scorecard[Model],
    rows: Input,
    cutoff: float | None,
    n_reasons: int,
    codes: ReasonCodes | None,
) -> pl.DataFrame:
    """Each row's points and risk, and any decision and reasons. It reports no unusual values."""
    points = card._points(rows, None)
    table = pl.DataFrame({"points": points, "risk": card.risk(points)})
    if cutoff is not None:
        table = table.with_columns(accepted=card._accepts(points, cutoff))
    if n_reasons and card._used:
        table = table.hstack(card._reasons(rows, points, n_reasons, codes))
    return table


def edited_card(
    card: Scorecard[Model],
    table: str | os.PathLike[str] | None,
    reading: ReadOptions,
    note: Note,
    lines: Iterable[tuple[str, str, float]],
) -> Scorecard[Model]:
    """`import_table` and `set_cells` as one edit. `lines` have a term, a cell and its points."""
    changes = card._changes_in(table, reading, note) if table else []
    changes += [(card._find(term, cell), points) for term, cell, points in lines]
    return card._with_points(changes)


def _rounding_error(errors: list[Error], of_base: float) -> RoundingError:
    mean, variance, lowest, highest = np.reshape(errors, (-1, len(Error._fields))).sum(axis=0)
    largest = max(abs(of_base + lowest), abs(of_base + highest))
    return RoundingError(float(np.sqrt((of_base + mean) ** 2 + variance)), float(largest))
