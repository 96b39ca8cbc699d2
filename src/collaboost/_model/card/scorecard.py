"""`Scorecard`: a model of two classes, or of survival, in whole points."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Generic, Literal, Self, SupportsIndex, TypeAlias, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from collaboost import _pickles
from collaboost._arrays import Booleans, Floats, Integers
from collaboost._checks import check_between
from collaboost._features.table import TableLike
from collaboost._features.validation import Input
from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._model.card.card import Card, RoundingError
from collaboost._model.card.edits import Place, changes_in, find_line, with_points
from collaboost._model.card.points_scale import PointsScale
from collaboost._model.core import Model, ModelCore, column_distributions, read_input
from collaboost._model.distributions import Distributions, score_distributions, wide_bands
from collaboost._model.export.json_file import write_model
from collaboost._model.export.spreadsheet import write_csv
from collaboost._model.export.sql.scores import ScoreQuery
from collaboost._model.labelled_rows import Labelled, Sampling, labelled_if_given
from collaboost._model.pooling import limit_of
from collaboost._model.reasons import ReasonCodes, ranking_of
from collaboost._model.text.card_text import card_html, card_text
from collaboost._warnings import warn
from collaboost.io._options import Note, ReadOptions

ByCell: TypeAlias = Mapping[str, int] | Mapping[tuple[str, str], int]
MOST_TOTALS = 100_000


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
        scale = PointsScale.of(
            model, points=points, odds=odds, pdo=pdo, positive=positive, horizon=horizon
        )
        self._card = card = Card(model, scale)
        self._given = model  # with any strata, which a pickle needs
        self.base_points, self.rounding_error = card.base_points, card.rounding_error
        self.positive = model._loss.labels[scale.event] if model._loss.labels else None

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        scale = self._card.scale
        anchor = scale.points, scale.odds, scale.pdo
        horizon = [] if scale.horizon is None else [scale.horizon]
        return _pickles.restore_scorecard, (self._given, *anchor, self.positive, *horizon)

    def __repr__(self) -> str:
        return f"<Scorecard: {len(self._card.shown)} terms>"

    def points(self, X: TableLike, *, strict: bool = False) -> Integers:
        """Each row's total."""
        return self._card.totals(read_input(self._card.in_points, X), strict)

    def risk(self, points: ArrayLike) -> Floats:
        """At these totals, the chance of the `positive` class, or of an event by the horizon."""
        return self._card.scale.risk(np.asarray(points, float))

    def accepted(self, X: TableLike, cutoff: float, *, strict: bool = False) -> Booleans:
        """Whether each row's total is at the `cutoff`, or on its side of lower risk."""
        return self._card.accepts(self.points(X, strict=strict), cutoff)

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
        rows = read_input(self._card.in_points, X)
        return self._card.reasons(rows, self._card.totals(rows, strict), count, reason_codes)

    def set_cells(self, term: str, points: ByCell | int) -> Self:
        """A new card in which some lines of a term have other points. Nothing else changes.

        A line is named as the card prints it. The term ``"(base)"`` takes one number.
        """
        by_cell = points if isinstance(points, Mapping) else {"": points}
        changes = [(find_line(self._card, term, cell), each) for cell, each in by_cell.items()]
        return self._with_points(changes)

    def import_table(self, path: str | os.PathLike[str], *, encoding: str = "utf-8") -> Self:
        """A new card with the points in a file that `to_csv` or `to_excel` wrote."""
        return self._with_points(changes_in(self._card, path, ReadOptions(encoding=encoding), warn))

    def _with_points(self, changes: Iterable[tuple[Place, float]]) -> Self:
        if (model := with_points(self._card, changes)) is None:
            return self
        return type(self)(cast(Model, model), points=None, odds=None, pdo=None, positive=None)

    def to_model(self) -> Model:
        """The card as an `AdditiveModel`, to evaluate or export. Its risks are the card's own.

        It remembers the scale, so its ``to_scorecard()`` gives these points again.
        """
        return cast(Model, self._card.to_model())

    def save(
        self,
        path: str | os.PathLike[str],
        X: TableLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        """Write `to_model` as a model file. ``load(path).to_scorecard()`` gives the card back.

        Given labelled rows, such as the training rows, the file also holds the deciles of their
        totals. Its ``drift`` then has a PSI for the total.
        """
        model = self.to_model()
        rows = labelled_if_given(model, X, y, Sampling(sample_weight, counts, groups), None)
        write_model(model if rows is None else _with_deciles_of_totals(rows), path)

    def risk_table(self) -> pl.DataFrame:
        """The ``risk`` at every total of ``points``, from the lowest to the highest possible."""
        low, high = self._card.extreme_totals()
        if high - low > MOST_TOTALS:
            raise ValueError(f"There are over {MOST_TOTALS:,} totals. Use a smaller pdo.")
        totals = np.arange(low, high + 1)
        return pl.DataFrame({"points": totals, "risk": self.risk(totals)})

    def to_frame(self) -> pl.DataFrame:
        """A row for each cell: its ``term``, ``cell``, ``points``, ``rows`` and ``event_rate``."""
        return self._card.frame()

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

        model = self._card.model if X is None else self.to_model()
        rows = labelled_if_given(model, X, y, Sampling(sample_weight, counts, groups), None)
        write_workbook(path, model, self._card, rows, self.positive, shows_model=False)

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
        card, scale, ranking = self._card, self._card.scale, None
        if reasons or reason_codes is not None:
            ranking = ranking_of(card.in_points, reasons, card.riskier, None, reason_codes)
        query = ScoreQuery(
            card.in_points, (schema, table), dialect, keep, ranking, strata=card.strata
        )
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
        return card_text(self._card)

    def _repr_html_(self) -> str:
        return card_html(self._card)


def _with_deciles_of_totals(rows: Labelled) -> ModelCore:
    """The deciles of the model's score will not do, since many rows cross a cut as one total."""
    model, (known,) = rows.model, score_distributions(rows.scores, rows.weights)
    bands = np.searchsorted(known["cuts"], rows.scores[:, 0])
    totals = wide_bands(known, limit_of(rows).sizes(rows, bands, len(known["weights"])))
    if not totals["cuts"]:
        raise ValueError("These rows are too few, or too alike, to put their totals in bands.")
    found = Distributions(columns=column_distributions(model), scores=[totals])
    return replace(model, diagnostics=model.diagnostics | {"distributions": found})


def model_of(card: Scorecard[Model]) -> Model:
    """The one that the card was made from, with the record of any edit in points."""
    return cast(Model, card._card.model)


def points_table(
    card: Scorecard[Model],
    rows: Input,
    cutoff: float | None,
    n_reasons: int,
    codes: ReasonCodes | None,
) -> pl.DataFrame:
    """Each row's points and risk, and any decision and reasons. It reports no unusual values."""
    points = card._card.totals(rows, None)
    table = pl.DataFrame({"points": points, "risk": card.risk(points)})
    if cutoff is not None:
        table = table.with_columns(accepted=card._card.accepts(points, cutoff))
    if n_reasons and card._card.shown:
        table = table.hstack(card._card.reasons(rows, points, n_reasons, codes))
    return table


def edited_card(
    card: Scorecard[Model],
    table: str | os.PathLike[str] | None,
    reading: ReadOptions,
    note: Note,
    lines: Iterable[tuple[str, str, float]],
) -> Scorecard[Model]:
    """`import_table` and `set_cells` as one edit. `lines` have a term, a cell and its points."""
    changes = changes_in(card._card, table, reading, note) if table else []
    changes += [(find_line(card._card, term, cell), points) for term, cell, points in lines]
    return card._with_points(changes)
