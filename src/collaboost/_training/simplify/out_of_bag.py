"""Out-of-bag scores of a coarse model, which no member trained.

A member's version of it has the same cells, with values fitted to that member's own full model.
That flatters it, since the cuts were placed with every row in view. Adding all that the cells
leave of each member's difference from the mean errs the other way. Between the two, the share
that is added makes the loss rise from the full model's by the divergence, which is what a
calibrated full model expects. With many rows the two ends meet, and the share does not matter.
"""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._engine.coarse.members import fit_members
from collaboost._engine.coarse.sums import TINY
from collaboost._engine.newton.row_scores import pool_members
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._training.simplify.problem import LONGEST_STEP, Candidate, Problem

SHARES = np.linspace(0, 1, 4)


class MemberFit(NamedTuple):
    """How each member's version of a candidate differs from it."""

    shifts: Floats  # outputs × members
    by_leaf: Floats  # outputs × cells × members, in the first cells of each term
    share: float
    loss: float  # NaN where no row is out of any bag


class OutOfBag:
    def __init__(self, problem: Problem) -> None:
        sample = problem.sample
        self.problem, self.rows = problem, np.flatnonzero(sample.out_of_bag)
        self.target, self.weights = sample.target[self.rows], sample.weights[self.rows]
        self.whole = pool_members(problem.deviations, sample.out_of_bag)[self.rows]
        self.full_loss = self._loss(problem.full.scores.T[self.rows] + self.whole)

    def _loss(self, scores: Floats) -> float:
        losses = self.problem.loss.deviance(scores, self.target)
        return float(losses @ self.weights / self.weights.sum()) if len(losses) else np.nan

    def fit(self, candidate: Candidate) -> MemberFit:
        problem, starts = self.problem, self.problem.layout.starts
        # One Newton step from the candidate, toward each member's full model.
        weights = candidate.derivatives[..., 1].astype(np.float32)
        ratios = np.minimum(problem.full_hessian / (weights + TINY), LONGEST_STEP)
        wanted = problem.deviations * ratios.astype(np.float32)[..., None]
        shifts = np.einsum("or,orm->om", weights, wanted) / (weights.sum(axis=1)[:, None] + TINY)
        left, by_leaf = (
            wanted - shifts[:, None],
            np.zeros((len(weights), starts[-1], N_MEMBERS), np.float32),
        )
        fit_members(
            problem.codes,
            starts,
            candidate.tables,
            candidate.terms[::-1].copy(),
            weights,
            left,
            by_leaf,
        )
        fitted = pool_members(wanted - left, problem.sample.out_of_bag)[self.rows]

        scores = candidate.scores.T[self.rows] + fitted
        shares = SHARES if len(self.rows) and len(candidate.terms) else SHARES[:1]
        losses = [self._loss(scores + share * (self.whole - fitted)) for share in shares]
        expected = problem.loss.loss_after(self.full_loss, candidate.divergence)
        share = (
            float(np.interp(expected, np.maximum.accumulate(losses), shares))
            if expected > losses[0] and max(losses) > losses[0]
            else 0.0
        )
        return MemberFit(shifts, by_leaf, share, self._loss(scores + share * (self.whole - fitted)))
