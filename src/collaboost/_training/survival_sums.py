"""One block's rows of a survival model, as the solver's sums need them."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._boosting.bags import N_FOLDS
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import DatasetInfo
from collaboost._losses.risk_sets import RiskSets
from collaboost._training.block_sums import BlockSums, Derivatives
from collaboost._training.boosters import BoosterSetup
from collaboost._training.observations import Observations
from collaboost._training.survival_booster import with_observations

LARGE_SCORE = 15  # of a log hazard


class SurvivalSums(BlockSums):
    """Each block has a baseline of its own, as a stratum would."""

    def __init__(
        self, found: Observations, threads: ThreadPool, setup: BoosterSetup, info: DatasetInfo
    ) -> None:
        super().__init__(with_observations(found), threads, setup, info)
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

    def deviance(self, scores: Floats) -> float:
        return self.risk_sets[None].rescaled_deviance(scores[:, 0], self.null_likelihood)
