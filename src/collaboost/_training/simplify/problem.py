"""Fitting coarse tables to a full model, on the engine's scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._engine.coarse.rectangles import MOST_LEAVES
from collaboost._engine.coarse.sums import TINY
from collaboost._engine.coarse.sweep import CoarseTables, Prices, TermLayout, sweep
from collaboost._engine.newton.bags import ALL_MEMBERS
from collaboost._engine.newton.row_scores import pool_members
from collaboost._features.calendar_parts import MONTH_ENDS, TIME_OF_YEAR
from collaboost._features.feature import Feature
from collaboost._features.round_numbers import significant_digits
from collaboost._losses.base import Loss
from collaboost._training.newton.member_tables import (
    MemberTable,
    end_to_end,
    member_scores,
    term_codes,
)
from collaboost._training.newton.stages import BoostingParams
from collaboost._training.simplify.sample import RowSample

# On a log scale, a cell moves about this far at most in one pass.
LONGEST_STEP = 4.0
# Few pairs are easier to read than many. One costs as much as this many cells, but in a model that
# is so small that its cells are the scarcer.
PAIR_PRICE, SMALL_MODEL = 40.0, 40
NO_LIMIT = 1 << 60
# Each digit that a cut saves takes this share off its price. Near the best cut the loss is flat.
DIGIT_PRICE = 0.2
# The caller's bands stay apart.
DECLARED_CUT_COST = 1e-9
CONSTANT_STEPS = 30


class Limits(NamedTuple):
    max_cells: int = NO_LIMIT
    max_terms: int = NO_LIMIT

    def allow(self, n_cells: int, n_terms: int) -> bool:
        return n_cells <= self.max_cells and n_terms <= self.max_terms


UNLIMITED = Limits()


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A coarse model, and how far it is from the full one."""

    tables: CoarseTables
    scores: Floats  # outputs × rows
    derivatives: Floats  # outputs × rows × 2, weighted
    divergence: float
    price: float = 0.0

    @cached_property
    def terms(self) -> Integers:
        """Those in use, the weakest first."""
        order = np.argsort(self.tables.gains, kind="stable")
        return order[self.tables.n_leaves[order] > 0]

    @cached_property
    def n_cells(self) -> int:
        return int(self.tables.n_leaves.sum())


class Problem:
    def __init__(
        self,
        tables: Sequence[MemberTable],
        intercepts: Floats,
        sample: RowSample,
        loss: Loss,
        features: Sequence[Feature],
        params: BoostingParams,
        least_pair_cells: int,
    ) -> None:
        """`intercepts` is outputs × members, and is added to the sample's first scores."""
        self.loss, self.sample, n_rows = loss, sample, len(sample.weights)
        self.weights = sample.weights / sample.weights.sum()
        shapes = np.array([(*table.counts.shape, 1)[:2] for table in tables])
        columns = np.array([(table.columns[0], table.columns[-1]) for table in tables])
        starts, by_member = end_to_end(tables, loss.n_outputs)
        self.codes, self.is_pair = term_codes(tables, sample.codes), shapes[:, 1] > 1

        self.by_member, self.intercepts = by_member, intercepts
        scores = member_scores(self.codes, starts, by_member, intercepts)
        mean = pool_members(scores, np.full(n_rows, ALL_MEMBERS, np.uint16))
        self.deviations = scores - mean.T[:, :, None]
        full_scores = sample.start + mean
        self.soft_target = loss.soft_target(full_scores)
        at_full = loss.divergence(full_scores, self.soft_target)
        self.least_loss, self.full_hessian = (
            at_full.losses @ self.weights,
            at_full.hessian.T * self.weights,
        )

        values, counts = by_member.mean(axis=2), np.concatenate([t.counts.ravel() for t in tables])
        shares = counts / tables[0].counts.sum()
        self.layout = TermLayout(
            starts=starts,
            shapes=shapes,
            categorical=params.categorical[columns],
            cut_costs=_cut_costs(tables, features, starts),
            n_special=params.n_special[columns[:, 0]],
            has_declared_cuts=np.array([features[c].has_declared_cuts for c in columns[:, 0]]),
            signs=params.signs[columns[:, 0]],
            least_leaves=self.is_pair * least_pair_cells,
            full_values=values,
            shares=shares,
        )
        leaves, sizes = np.zeros(len(values), np.uint32), np.diff(starts)
        strengths = np.add.reduceat(shares * (values**2).sum(axis=1), starts[:-1])
        # No term has this many leaves, so none is taken to have leaves that could stand.
        full = CoarseTables(leaves, values, sizes + MOST_LEAVES, strengths, intercepts.mean(axis=1))
        self.full = self._candidate(full, np.ascontiguousarray(full_scores.T))

    def _candidate(self, tables: CoarseTables, scores: Floats, price: float = 0.0) -> Candidate:
        losses, negative_gradient, hessian = self.loss.divergence(scores.T, self.soft_target)
        if self.loss.max_leaf_value < np.inf:
            hessian = np.maximum(hessian, np.abs(negative_gradient) / LONGEST_STEP)
        derivatives = np.empty((*scores.shape, 2))
        np.multiply(negative_gradient.T, self.weights, out=derivatives[..., 0])
        np.multiply(hessian.T, self.weights, out=derivatives[..., 1])
        divergence = float(losses @ self.weights - self.least_loss)
        return Candidate(
            tables=tables,
            scores=scores,
            derivatives=derivatives,
            divergence=divergence,
            price=price,
        )

    def refit(
        self, start: Candidate, price: float, visits: Integers, limits: Limits = UNLIMITED
    ) -> Candidate:
        """One pass over some terms. `start` must be within the limits."""
        size = min(start.n_cells, limits.max_cells)
        pair_price = price * min(max(size - SMALL_MODEL, 0) / 2, PAIR_PRICE)
        tables, scores = (
            CoarseTables._make(each.copy() for each in start.tables),
            start.scores.copy(),
        )
        prices = Prices(price, pair_price, *limits)
        sweep(self.codes, self.layout, visits, prices, tables, start.derivatives.copy(), scores)
        return self._candidate(tables, scores, price)

    @cached_property
    def constant(self) -> Candidate:
        """The model with no terms."""
        full = self.full
        tables = CoarseTables._make(map(np.zeros_like, full.tables))
        shift = ((full.scores - self.sample.start.T) * self.weights).sum(axis=1)
        for _ in range(CONSTANT_STEPS):
            tables.intercept[:] = shift
            found = self._candidate(tables, np.ascontiguousarray((self.sample.start + shift).T))
            negative_gradient, hessian = found.derivatives.sum(axis=1).T
            if np.abs(step := negative_gradient / (hessian + TINY)).max() < 1e-6:
                break
            shift = shift + np.clip(step, -1, 1)
        return found


def _cut_costs(
    tables: Sequence[MemberTable], features: Sequence[Feature], starts: Integers
) -> Floats:
    costs = np.ones(starts[-1])
    for table, start in zip(tables, starts):
        feature = features[table.columns[0]]
        if len(table.columns) == 1 and feature.has_declared_cuts:
            costs[start : start + len(feature.cuts)] = DECLARED_CUT_COST
        elif len(table.columns) == 1 and feature.kind == "numeric" and len(feature.cuts) > 8:
            digits = significant_digits(feature.cuts)
            if feature.calendar is not None:  # The end of a month is a round day. No hour is.
                is_day = feature.calendar.part is TIME_OF_YEAR
                digits = np.where(is_day & np.isin(feature.cuts, MONTH_ENDS), 1.0, 3.0)
            costs[start : start + len(digits)] += DIGIT_PRICE * np.clip(
                digits - digits.mean(), -2, 2
            )
    return costs
