"""A block's booster, and its out-of-bag scores."""

from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats, Integers, Values
from collaboost._boosting.bags import draw_bags
from collaboost._boosting.booster import NewtonBooster
from collaboost._boosting.peer_review import PeerReview
from collaboost._boosting.random_numbers import spawn_seeds
from collaboost._boosting.row_scores import RowScores
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows
from collaboost._losses.base import HeldOutScores
from collaboost._training.blocks import Block, OutOfBag, at_most, numbered_groups, training_weights


class BlockBooster(NewtonBooster):
    """A booster that also keeps its rows as the caller gave them."""

    def __init__(
        self, block: Block, threads: ThreadPool, validation: BinnedRows | None, exchanges: bool
    ) -> None:
        rows, loss = block.rows, block.loss
        self.rows, self.loss, self.scaling = rows, loss, block.scaling
        _, step_seed, aside_seed = spawn_seeds(block.seed, 3)  # The first drew the bags.
        in_bag, matrix, parts, exchange = block.in_bag.copy(), rows.matrix, [rows], None
        if exchanges:
            exchange = PeerReview(groups := numbered_groups(rows))
            if validation is None:  # One fold is set aside, to decide the stop.
                in_bag[draw_bags(loss.strata(rows.target), groups, aside_seed) & 1 == 0] = 0
        if validation is not None:
            in_bag = np.append(in_bag, np.zeros(len(validation), np.uint16))
            matrix = replace(matrix, codes=np.hstack([matrix.codes, validation.matrix.codes]))
            parts.append(validation)
        targets, starts = zip(
            *(loss.scaled_target_and_start(self.scaling, p.target, p.offset) for p in parts)
        )
        weights = np.concatenate([training_weights(p, loss, block.class_weights) for p in parts])
        weight_noise = 1.0  # Counts and exposures are amounts of observation.
        if rows.counts is None and rows.exposures is None:
            # Penalties and least sizes are then in effective rows.
            weights = weights * (rows.weights.sum() / (rows.weights @ rows.weights))
            own = weights[: len(rows)]
            weight_noise = float(own @ own / own.sum())
        super().__init__(
            matrix,
            RowScores(loss, np.concatenate(targets), weights, in_bag, np.concatenate(starts)),
            n_training=len(rows),
            weight_noise=weight_noise,
            seed=step_seed,
            exchange=exchange,
        )

    def _large_arrays(self) -> list[Values]:
        return [*super()._large_arrays(), self.rows.matrix.codes, *self.rows.vectors().values()]

    def pair_counts(self, threads: ThreadPool) -> Floats:
        return self.counts(threads, self.rows.weights)

    def _scored(self, most: int | None) -> Integers:
        return at_most(np.flatnonzero(self.out_of_bag[: self.n_training]), most)

    def n_out_of_bag(self, threads: ThreadPool) -> Integers:
        """By class."""
        strata = self.loss.strata(self.rows.target)
        return np.bincount(strata[self._scored(None)], minlength=len(self.loss.labels))

    def held_out_rows(self, threads: ThreadPool, most: int | None) -> BinnedRows:
        """Those of `held_out_scores`."""
        return self.rows.take(self._scored(most))

    def held_out_scores(self, threads: ThreadPool, most: int | None) -> OutOfBag:
        """Of the rows that are out of a bag, or of `most` of them."""
        rows, scaling, (scores, shifts) = self.rows, self.scaling, self.out_of_bag_scores()
        first = self.loss.scaled_target_and_start(scaling, rows.target, rows.offset)[1]
        offset = 0.0 if rows.offset is None else rows.offset
        found = HeldOutScores(
            start=scaling.intercept + shifts * scaling.scale + offset,
            learnt=(scores - shifts - first) * scaling.scale,
            target=rows.target,
            weights=rows.weights,
        )
        return OutOfBag(rows.numbers, found).take(self._scored(most))
