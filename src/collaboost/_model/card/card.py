"""`Card`: a model rounded to whole points. `Scorecard` is its public face."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._checks import check_between
from collaboost._features.feature import Feature
from collaboost._features.strata import strata_in
from collaboost._features.validation import Input
from collaboost._model.card.banding import Error, cut_into_bands, error_of
from collaboost._model.card.points_scale import PointsScale, at_horizon
from collaboost._model.core import ModelCore, importance, scores_of
from collaboost._model.diagnostics import CardScale
from collaboost._model.edits.by_hand import edited
from collaboost._model.reasons import Direction, ReasonCodes, top_reasons
from collaboost._model.rules import always_average
from collaboost._model.terms import Term, cuts_in_use
from collaboost._model.text.model_text import NOT_SEEN, Line, lines_of

BASE = "(base)"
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


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class _InPoints(ModelCore):
    """A model whose score is a card's total."""

    @property
    def _term_means(self) -> Floats:
        """Reasons are in whole points too."""
        return np.reshape([term.mean for term in self.terms], (-1, 1)).round()


class Card:
    """`terms` are those of `model`, in points. `in_points` has only those with any points."""

    def __init__(self, model: ModelCore, scale: PointsScale) -> None:
        if model.uses_offset:
            raise ValueError(
                "A model with an offset has no scorecard: its cells are not all of it."
            )
        factor, self.at_zero = scale.per_score, scale.origin  # the total at a score of 0
        if scale.horizon is not None:
            model, log_hazard = at_horizon(model, scale.horizon)
            self.at_zero += factor * log_hazard
        self.model, self.scale = model, scale
        banded = [cut_into_bands(term, model) for term in model.terms]
        exact = [self._scaled(each.term, factor) for each in banded]
        self.terms = terms = [replace(term, values=np.round(term.values) + 0.0) for term in exact]
        # Joining a pair's rectangles would take more lines to describe, and not fewer.
        self.printed = [old if len(old.axes) > 1 else new for old, new in zip(exact, terms)]
        used = [index for index, term in enumerate(terms) if term.values.any()]
        self.shown = sorted(used, key=lambda index: -importance(self.printed[index]))
        errors = [
            error_of(new, self._scaled(old, factor), self._scaled(fine, factor), model.all_features)
            for new, old, (_, fine) in zip(terms, model.terms, banded)
        ]
        exact_base = self.at_zero + factor * model.intercept[0]
        # The base makes up for what rounding adds to the average row.
        self.base_points: int = round(exact_base - sum(error.mean for error in errors))
        self.rounding_error = _rounding_error(errors, self.base_points - exact_base)
        self.in_points = _InPoints(
            features=model.features,
            calendar_features=model.calendar_features,
            terms=tuple(terms[index] for index in used),
            intercept=np.array([float(self.base_points)]),
            link="identity",
            classes=None,
            match_by_name=model.match_by_name,
        )

    def _scaled(self, term: Term, factor: float) -> Term:
        """From a term of the model to one of the card, or back."""
        rates = term.event_rates
        rates = rates if self.scale.event or rates is None else (1 - rates).round(8)
        return Term(term.axes, factor * term.values, term.counts, event_rates=rates)

    @property
    def is_exact(self) -> bool:
        return self.rounding_error.largest < 1e-6

    def settable(self, term: int) -> Booleans:
        """A term's cells, but for those that training never saw."""
        return ~always_average(self.terms[term], self.model.all_features)

    @cached_property
    def lines(self) -> list[tuple[int, Line]]:
        """Those of `frame` between its first and its last, each after the index of its term."""
        found = []
        for term in self.shown:
            own, settable = lines_of(self.printed[term], self.in_points), self.settable(term)
            found += [(term, line._replace(cells=line.cells & settable)) for line in own]
        return found

    def frame(self) -> pl.DataFrame:
        names = self.model.term_names
        rows = [
            (BASE, self.scale.key, self.base_points, None, None),
            *(
                (names[t], x.cell, round(x.values[0]), x.weight, x.event_rate)
                for t, x in self.lines
            ),
            (NOT_SEEN, None, 0, None, None),
        ]
        return pl.DataFrame(rows, schema=SCHEMA, orient="row")

    def extreme_totals(self) -> tuple[int, int]:
        ends = np.array([[term.values.min(), term.values.max()] for term in self.in_points.terms])
        low, high = self.base_points + ends.reshape(-1, 2).sum(axis=0)
        return int(low), int(high)

    @property
    def strata(self) -> str | None:
        """The column of strata, which no row may lack even if all have 0 points. An edit may have
        dropped it."""
        needed = {feature.name for feature in self.model.features if feature.is_needed}
        return self.scale.strata if self.scale.strata in needed else None

    def totals(self, rows: Input, strict: bool | None) -> Integers:
        if rows.table is not None and self.strata is not None:
            strata_in(rows.table, self.model.features, self.strata)  # It refuses a row with none.
        return scores_of(self.in_points, rows, None, strict)[:, 0].astype(np.int64)

    def accepts(self, totals: Integers, cutoff: float) -> Booleans:
        check_between("cutoff", cutoff, -np.inf, np.inf)
        return totals >= cutoff if self.scale.pdo > 0 else totals <= cutoff

    @property
    def riskier(self) -> Direction:
        return "down" if self.scale.pdo > 0 else "up"

    def reasons(
        self, rows: Input, totals: Integers, count: int, codes: ReasonCodes | None
    ) -> pl.DataFrame:
        scores = totals[:, None].astype(float)
        return top_reasons(self.in_points, rows, scores, count, self.riskier, None, codes)

    def to_model(self) -> ModelCore:
        model = self.model
        if model.info.get("scorecard") == asdict(self.scale) and self.is_exact:
            return model
        record = f"Rounded to a card of {self.scale.key}."
        return self.as_edit_of(model, record, self.terms, self.base_points, model.all_features)

    def as_edit_of(
        self,
        model: ModelCore,
        record: str,
        in_points: list[Term],
        base: float,
        features: Sequence[Feature],
    ) -> ModelCore:
        """The model, with terms and a base that are given in points on this card's scale."""
        factor, features = self.scale.per_score, list(features)
        terms = [self._scaled(term, 1 / factor) for term in in_points]
        for index, cuts in cuts_in_use(terms).items():
            features[index] = replace(features[index], cuts=np.union1d(features[index].cuts, cuts))
        new = edited(model, record, terms, np.array([(base - self.at_zero) / factor]), features)
        # The risk at each total is part of the card, so a baseline stays.
        info = new.info | {"scorecard": cast(CardScale, asdict(self.scale))}
        return replace(new, loss=model.loss, info=info)


def _rounding_error(errors: list[Error], of_base: float) -> RoundingError:
    mean, variance, lowest, highest = np.reshape(errors, (-1, len(Error._fields))).sum(axis=0)
    largest = max(abs(of_base + lowest), abs(of_base + highest))
    return RoundingError(float(np.sqrt((of_base + mean) ** 2 + variance)), float(largest))
