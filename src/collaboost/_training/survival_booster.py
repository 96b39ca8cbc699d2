"""The booster of Cox's loss, whose rows are tied together by their risk sets."""

from dataclasses import replace

import numpy as np

from collaboost._boosting.bags import ALL_MEMBERS
from collaboost._boosting.booster import Evaluation
from collaboost._compute.threads import ThreadPool
from collaboost._losses.risk_sets import RiskSets, with_sizes
from collaboost._training.boosters import BlockBooster, BoosterSetup
from collaboost._training.observations import Observations


def with_observations(found: Observations) -> Observations:
    rows = found.block.rows
    target = with_sizes(rows.target, rows.counts, rows.groups)
    return found._replace(block=found.block._replace(rows=replace(rows, target=target)))


class SurvivalBooster(BlockBooster):
    """Each block has a baseline of its own, as a stratum would."""

    def __init__(self, found: Observations, threads: ThreadPool, setup: BoosterSetup) -> None:
        super().__init__(with_observations(found), threads, setup)
        rows, validation = self.rows, setup.validation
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
