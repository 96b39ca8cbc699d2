"""The changes in a model's values that fit new rows best.

They minimise the loss plus a prior about no change. It has long tails, as Student's t has, since
each change gets a variance of its own by MacKay's update. So a change that the rows show clearly is
taken almost whole, and one that may be noise is shrunk.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from collaboost._arrays import Floats
from collaboost._losses.base import HeldOutScores, Loss, ScoredRows
from collaboost._losses.cox import CoxLoss
from collaboost._losses.risk_sets import RiskSets
from collaboost._losses.row_derivatives import row_derivatives
from collaboost._solver.inverses import Inverses
from collaboost._solver.newton import Prior, descend
from collaboost._solver.posterior import INTERCEPT_VARIANCE
from collaboost._solver.sums import times_counted

# Of a change on the engine's scale, over the square root of the number of a term's lines.
USUAL_VARIANCE, TAIL_FREEDOM = 0.1, 4
MOST_UPDATES, TOLERANCE = 15, 1e-3  # the second as a log-likelihood
CHUNK_VALUES, LARGEST_LOG_HAZARD = 1 << 15, 30


@dataclass
class _RowSums:
    """On the engine's scale, as functions of the changes."""

    loss: Loss
    design: sparse.csr_array  # rows × lines
    basis: sparse.csr_array  # lines × changes
    start: Floats
    target: Floats
    weights: Floats
    risk_sets: RiskSets | None

    def scores(self, changes: Floats) -> Floats:
        return np.asarray(self.start + self.design @ (self.basis @ changes))

    def adapt(self, changes: Floats) -> float:
        """It returns the dispersion."""
        if self.loss.has_known_dispersion:
            return 1.0
        scores = self.scores(changes)
        deviance = float(np.average(self.loss.deviance(scores, self.target), weights=self.weights))
        rows = ScoredRows(scores[:, 0], self.target, self.weights)
        self.loss, dispersion = self.loss.adapted(deviance, rows)
        return max(dispersion, 1e-9)

    def _derivatives(self, changes: Floats) -> Floats:
        scores, target = self.scores(changes), self.target
        if self.risk_sets is not None:
            scores = scores.clip(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD)
            target = self.risk_sets.signed_hazards(scores[:, 0])
        n_chunks = 1 + scores.size // CHUNK_VALUES
        chunks = (np.array_split(each, n_chunks) for each in (scores, target, self.weights))
        return np.hstack([np.array(row_derivatives(self.loss, *c), float) for c in zip(*chunks)])

    def descent(self, prior: Prior, changes: Floats) -> Floats:
        gradient = self.basis.T @ (self.design.T @ self._derivatives(changes)[0])
        return np.asarray(gradient + prior.pull(changes))

    def gram(self, changes: Floats) -> Floats:
        by_line = (
            self.design.T @ (self.design * h[:, None]) for h in self._derivatives(changes)[1].T
        )
        return np.array([(self.basis.T @ each @ self.basis).toarray() for each in by_line])


def fit_changes(
    loss: Loss, rows: HeldOutScores, designs: Sequence[sparse.csr_array], bases: Sequence[Floats]
) -> list[Floats]:
    """The intercept's, and then each term's, as lines × outputs.

    A term has a design of rows × lines, and a basis of lines × the changes that it can make.
    """
    scaling = loss.scaling(rows.target, rows.weights, rows.scores)
    target, start = loss.scaled_target_and_start(scaling, rows.target, rows.scores)
    bases = [np.ones((1, 1)), *bases]
    sums = _RowSums(
        loss=loss,
        design=sparse.hstack([sparse.csr_array(np.ones((len(start), 1))), *designs], "csr"),
        basis=sparse.csr_array(sparse.block_diag(bases)),
        start=start,
        target=target,
        weights=rows.weights,
        risk_sets=RiskSets(rows.target, rows.weights) if isinstance(loss, CoxLoss) else None,
    )
    owners = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])
    changes: Floats = np.zeros((len(owners), loss.n_outputs))
    variances: Floats = np.ones(len(owners))
    for update in range(MOST_UPDATES):
        variances[0], dispersion = INTERCEPT_VARIANCE, sums.adapt(changes)
        prior, matrices = Prior(np.zeros_like(changes), dispersion / variances), sums.gram(changes)
        inverses, descent = Inverses(matrices, prior.penalties), partial(sums.descent, prior)
        changes, gain = descend(
            descent, inverses.times, changes, descent(changes), TOLERANCE * dispersion
        )
        if update and gain < TOLERANCE * dispersion:
            break
        # Where one row tells a score closely, changes are expected to be small too.
        noise = min(1.0, dispersion * rows.weights.sum() / matrices[:, 0, 0].mean())
        usual = USUAL_VARIANCE * noise / np.sqrt(np.bincount(owners))[owners]
        freedom = (1 - inverses.diagonals * prior.penalties[:, None]).clip(0)
        freedom = freedom.sum(axis=1) / times_counted(loss.n_outputs)
        variances = (np.square(changes).sum(axis=1) + TAIL_FREEDOM * usual) / (
            freedom + TAIL_FREEDOM
        )
    found = [scaling.scale * basis @ changes[owners == n] for n, basis in enumerate(bases)]
    return [found[0] + scaling.intercept, *found[1:]]
