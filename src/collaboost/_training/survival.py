"""The booster and the sums of Cox's loss, whose rows are tied together by their risk sets.

Each block has a baseline of its own, as a stratum would.
"""

import numpy as np

from collaboost._arrays import Floats
from collaboost._boosting.bags import ALL_MEMBERS
from collaboost._boosting.booster import Evaluation
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows
from collaboost._losses.risk_sets import RiskSets
from collaboost._solver.sums import N_FOLDS
from collaboost._training.block_sums import BlockSums, Derivatives
from collaboost._training.blocks import Block
from collaboost._training.boosters import BlockBooster

LARGE_SCORE = 15  # of a log hazard


class SurvivalBooster(BlockBooster):
    def __init__(
        self, block: Block, threads: ThreadPool, validation: BinnedRows | None, exchanges: bool
    ) -> None:
        super().__init__(block, threads, validation, exchanges)
        rows = self.rows
        self.training_sets = RiskSets(rows.target, rows.weights)
        target = rows.target if validation is None else np.vstack([rows.target, validation.target])
        self.eval_rows = np.flatnonzero(self.eval_weights)
        self.eval_sets = RiskSets(target[self.eval_rows], self.eval_weights[self.eval_rows])
        self.null_likelihood = self.eval_sets.log_likelihood(np.zeros(len(self.eval_rows)))

    def _evaluate(self, threads: ThreadPool) -> Evaluation:
        """The baseline follows the out-of-bag scores."""
        found, row_scores = super()._evaluate(threads), self.row_scores
        members = np.where(self.out_of_bag == 0, np.uint16(ALL_MEMBERS), self.out_of_bag)
        scores = np.concatenate([row_scores.pooled(c, members)[:, 0] for c in row_scores.chunks])
        training = slice(self.n_training)
        row_scores.target[training] = self.training_sets.signed_hazards(scores[training])
        deviance = self.eval_sets.rescaled_deviance(scores[self.eval_rows], self.null_likelihood)
        return found._replace(deviance=deviance)


class SurvivalSums(BlockSums):
    def __init__(self, block: Block, threads: ThreadPool, min_cell_size: float | None) -> None:
        super().__init__(block, threads, min_cell_size)
        folds = None, *range(N_FOLDS)
        self.risk_sets = {fold: RiskSets(self.rows.target, self._weights(fold)) for fold in folds}
        self.null_likelihood = self.risk_sets[None].log_likelihood(np.zeros(len(self.rows)))

    def _target(self, scores: Floats, fold: int | None) -> Floats:
        return self.risk_sets[fold].signed_hazards(scores[:, 0])

    def derivatives(self, threads: ThreadPool, scores: Floats, fold: int | None) -> Derivatives:
        """Where a column gives the order of events away, no score is too large. A charge on the
        square of any excess keeps the hazards within what a float32 holds."""
        found = super().derivatives(threads, scores.clip(-2 * LARGE_SCORE, 2 * LARGE_SCORE), fold)
        excess = scores - scores.clip(-LARGE_SCORE, LARGE_SCORE)
        charges = self._weights(fold)[:, None] * (excess != 0)
        return Derivatives(found.gradient - charges * excess, found.hessian + charges)

    def deviance(self, threads: ThreadPool, scores: Floats) -> float:
        return self.risk_sets[None].rescaled_deviance(scores[:, 0], self.null_likelihood)
