"""Whether each term's hazard ratios hold at all times: Grambsch and Therneau's score test.

Each term's contribution is one covariate of a Cox model, which is fitted to the rows. The test is
of adding the covariate times a function of time, which is Kaplan and Meier's share of events.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import chdtrc

from collaboost._arrays import Floats, Target
from collaboost._losses.cox import cox_loss
from collaboost._losses.cox_regression import CoxDerivatives, cox_coefficients
from collaboost._losses.risk_sets import RiskSets
from collaboost._losses.time_grid import round_above, round_below, value_at
from collaboost._metrics.coarse_quality import spaced
from collaboost._model.core import contributions_of
from collaboost._model.labelled_rows import Labelled
from collaboost._model.text.tables import Column, Table
from collaboost._newton import LEAST_INFORMATION

OVERALL = "(overall)"
HOW_TO_READ = (
    "A small p says that a term's effect changes with time. Early and late are its effect in each "
    "half of the events, where 1 is the model's and 0 is none."
)
MOST_PERIODS, EVENTS_PER_PERIOD = 6, 30


class Effects(NamedTuple):
    """Periods × terms: multiples of each term's log hazard ratios. The model's own is 1."""

    edges: Floats  # round times, one more than the periods
    multiples: Floats
    errors: Floats


class HazardCheck:
    def __init__(self, rows: Labelled) -> None:
        self.rows, model = rows, rows.model
        loss = cox_loss(model._loss, "A check of proportional hazards")
        if not model.terms:
            raise ValueError("The model has no terms, so no hazard ratios to check.")
        rows.warn_if_groups_lack()
        self.names, self.least = model.term_names, loss.least_events(rows.target)
        self.sets = sets = RiskSets(rows.target, rows.weights)
        if len(np.unique(sets.times[sets.turns])) < 2:
            raise ValueError("A check of proportional hazards needs events at two or more times.")
        columns = contributions_of(model, rows.given, None)[rows.numbers, :, 0]
        columns = columns - columns.min(axis=0)  # A term that is constant here is then exactly 0.
        self.ones = np.ones(len(sets.times))
        spread = CoxDerivatives(sets, columns, rows.scores[:, 0]).information(self.ones).trace()
        if spread <= LEAST_INFORMATION * sets.events.sum():
            raise ValueError("No term differs among the rows that were at risk together.")
        if (more := cox_coefficients(sets, columns, rows.scores[:, 0])) is None:
            raise ValueError("The terms give the order of these events away. Give more rows.")
        self.multiples = 1 + more
        scores = rows.scores[:, 0] + columns @ more
        self.derivatives = CoxDerivatives(sets, columns, scores - scores.mean())
        self.needs_sandwich = rows.groups is not None or not np.allclose(rows.weights, rows.counts)
        self.inverse = np.linalg.pinv(self.derivatives.information(self.ones), LEAST_INFORMATION)

    def _variance(self, factor: Floats) -> Floats:
        """Of the gradient for a factor of time, given that the plain coefficients were fitted."""
        found = self.derivatives
        shared = found.information(factor)
        if not self.needs_sandwich:
            return np.asarray(found.information(factor**2) - shared @ self.inverse @ shared)
        fitted = found.score_residuals(self.ones) @ self.inverse @ shared
        return self.rows.covariance_of_sum(found.score_residuals(factor) - fitted)

    def effects(self, n_periods: int | None = None) -> Effects:
        """The mean scaled Schoenfeld residuals, in periods with about equal numbers of events."""
        sets = self.sets
        edges = _period_edges(self.rows, self.least, n_periods)
        numbers = np.searchsorted(edges[1:-1], sets.times)
        multiples, errors = np.empty((2, len(edges) - 1, len(self.names)))
        for period in range(len(edges) - 1):
            factor = (numbers == period).astype(float)
            information = self.derivatives.information(factor)
            inverse = np.linalg.pinv(information, LEAST_INFORMATION)
            multiples[period] = self.multiples + inverse @ self.derivatives.gradient(factor)
            if self.needs_sandwich:
                parts = self.derivatives.score_residuals(factor)
                inverse = self.rows.covariance_of_sum(parts @ inverse)
            errors[period] = np.sqrt(np.diag(inverse).clip(0))
            # A term that is constant here, or on its way to infinity, has no effect to state.
            is_unknown = np.diag(information) <= LEAST_INFORMATION * information.trace()
            multiples[period, is_unknown] = np.nan
        multiples[errors < LEAST_INFORMATION] = np.nan
        return Effects(edges, multiples, errors)

    def table(self) -> pl.DataFrame:
        factor = _share_with_event(self.rows.target, self.rows.weights, self.sets.times)
        factor -= np.average(factor, weights=self.sets.events)
        gradient, variance = self.derivatives.gradient(factor), self._variance(factor)
        own = np.diag(variance)
        is_known = own > LEAST_INFORMATION * own.max()
        statistics = gradient**2 / np.where(is_known, own, np.nan)
        overall = gradient @ np.linalg.pinv(variance, LEAST_INFORMATION) @ gradient
        statistics = np.append(statistics, overall)
        freedom = np.append(
            is_known, np.linalg.matrix_rank(variance, LEAST_INFORMATION * own.max())
        )
        halves = self.effects(2).multiples
        columns = {
            "term": [*self.names, OVERALL],
            "chi_squared": statistics,
            "df": freedom,
            "p_value": chdtrc(freedom, statistics),
            "early": np.append(halves[0], np.nan),
            "late": np.append(halves[-1], np.nan),
        }
        return pl.DataFrame(columns).fill_nan(None)


def _share_with_event(target: Target, weights: Floats, times: Floats) -> Floats:
    """Just before each time, over all strata."""
    pooled = RiskSets(target[:, :3], weights)
    return 1 - value_at(np.nextafter(times, -np.inf), pooled.times, pooled.kaplan_meier(), 1.0)


def _period_edges(rows: Labelled, least: float, n_periods: int | None) -> Floats:
    """They are round, and at least `least` events apart, so that a picture has no row's time."""
    pooled = RiskSets(rows.target[:, :3], rows.weights)
    totals = np.cumsum(pooled.observations_by_time()[0])
    last = pooled.times[totals.argmax()]
    origin = round_below(pooled.first_entry, last)
    n_periods = n_periods or int(np.clip(totals[-1] / EVENTS_PER_PERIOD, 2, MOST_PERIODS))
    ends = np.searchsorted(totals, totals[-1] * np.arange(1, n_periods) / n_periods)
    inner = [round_above(time, origin) for time in np.unique(pooled.times[ends])]
    edges = np.array([origin, *sorted(inner), round_above(last, origin)])
    reached = [0, *value_at(edges[1:-1], pooled.times, totals, 0.0), totals[-1]]
    return edges[spaced(np.array(reached), least)]


def p_value_text(chance: float) -> str:
    return "none" if chance != chance else "<0.001" if chance < 0.001 else f"{chance:.3f}"


def hazard_table(frame: pl.DataFrame) -> Table:
    two_decimals = "{:.2f}".format
    return Table(
        [
            Column("Term", frame["term"]),
            Column("χ²", frame["chi_squared"], two_decimals),
            Column("df", frame["df"], str),
            Column("p", frame["p_value"], p_value_text),
            Column("Early", frame["early"], two_decimals),
            Column("Late", frame["late"], two_decimals),
        ]
    )
