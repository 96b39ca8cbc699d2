"""From a block of binned rows to its booster, and from that to out-of-bag scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers, Values
from collaboost._boosting.bags import ALL_MEMBERS, draw_bags
from collaboost._boosting.booster import BaggedRows, NewtonBooster
from collaboost._boosting.peer_review import PeerReview
from collaboost._boosting.random_numbers import spawn_seeds
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows, RowBlock
from collaboost._features.feature import Feature
from collaboost._features.target import number_groups, scaled_to_mean_one
from collaboost._losses.base import HeldOutScores, Loss, Scaling
from collaboost._model.axes import KnotAxis, Position
from collaboost._model.terms import Term
from collaboost._training.observations import Observations

LEAST_SHARE_OUT_OF_BAG = 0.95
# For each row: its target, weights, number, bags and fold; and its scores, before and in a step.
ROW_BYTES, SCORE_BYTES = 130, 2 * 64


@dataclass(frozen=True, kw_only=True)
class BoosterSetup:
    """What the boosters of all blocks share."""

    loss: Loss
    scaling: Scaling
    class_weights: Floats | None = None
    validation: BinnedRows | None = None
    given_bags: Bitmasks | None = None  # by the caller's row number
    peer_review: bool = False
    has_exposure: bool
    min_cell_size: float | None
    seed: int

    def seeds(self, block: int) -> list[int]:
        """For its bags, its steps, and any rows that are set aside."""
        return list(spawn_seeds(self.seed + (block << 32), 3))


def training_weights(rows: BinnedRows, loss: Loss, class_weights: Floats | None) -> Floats:
    if class_weights is None:
        return rows.weights
    return by_class(rows.weights, class_weights[loss.strata(rows.target)])


def by_class(weights: Floats, factors: Floats) -> Floats:
    """With the same total."""
    return scaled_to_mean_one(weights * factors) * float(weights.mean())


def first_block_scaling(
    found: Observations, threads: ThreadPool, loss: Loss, class_weights: Floats | None
) -> Scaling | None:
    """A block is a fair sample, so the first speaks for all."""
    rows = found.block.rows
    if found.block.number > 0:
        return None
    return loss.scaling(rows.target, training_weights(rows, loss, class_weights), rows.offset)


def with_bags(found: Observations, threads: ThreadPool, setup: BoosterSetup) -> Observations:
    return found._replace(block=found.block._replace(bags=bags_of(found.block, setup)))


def bags_of(block: RowBlock, setup: BoosterSetup) -> Bitmasks:
    """By row, the members that hold it, unless the caller has chosen them."""
    if block.bags is not None:
        return block.bags.copy()
    rows, loss = block.rows, setup.loss
    strata = loss.strata(rows.target)
    groups = None if rows.groups is None else number_groups(rows.groups)
    in_bag = draw_bags(strata, groups, setup.seeds(block.number)[0])
    scored = np.bincount(strata[in_bag != ALL_MEMBERS])
    # Out-of-bag rows that lack much of the truth would stop training at the wrong place.
    lacks_a_class = np.count_nonzero(scored) < min(2, len(loss.labels))
    if lacks_a_class or scored.sum() < LEAST_SHARE_OUT_OF_BAG * len(strata):
        in_bag[:] = ALL_MEMBERS
    return in_bag


class BlockBooster(NewtonBooster):
    """A booster that also keeps its rows as the caller gave them."""

    def __init__(self, found: Observations, threads: ThreadPool, setup: BoosterSetup) -> None:
        block = found.block
        rows, loss, validation = (
            replace(block.rows, fingerprints=None),
            setup.loss,
            setup.validation,
        )
        self.rows, self.loss, self.scaling = rows, loss, setup.scaling
        _, step_seed, aside_seed = setup.seeds(block.number)
        strata = loss.strata(rows.target)
        groups = None if rows.groups is None else number_groups(rows.groups)
        self.are_counts = rows.counts is not None or setup.has_exposure
        given = setup.given_bags
        in_bag = bags_of(block, setup) if given is None else given[rows.numbers]
        if setup.peer_review and validation is None:  # One fold is set aside, to decide the stop.
            in_bag[draw_bags(strata, groups, aside_seed) & 1 == 0] = 0
        matrix, parts = rows.matrix, [rows]
        if validation is not None:
            in_bag = np.append(in_bag, np.zeros(len(validation), np.uint16))
            matrix = replace(matrix, codes=np.hstack([matrix.codes, validation.matrix.codes]))
            parts.append(validation)
        targets, starts = zip(
            *(loss.scaled_target_and_start(self.scaling, p.target, p.offset) for p in parts)
        )
        weights = np.concatenate([training_weights(p, loss, setup.class_weights) for p in parts])
        if not self.are_counts:  # So that penalties and least sizes are in effective rows.
            weights = weights * (rows.weights.sum() / (rows.weights @ rows.weights))
        bagged = BaggedRows(
            matrix=matrix,
            target=np.concatenate(targets),
            weights=weights,
            start=np.concatenate(starts),
            in_bag=in_bag,
            n_training=len(rows),
            are_counts=self.are_counts,
        )
        super().__init__(bagged, loss, step_seed, PeerReview(groups) if setup.peer_review else None)

    def _large_arrays(self) -> list[Values]:
        rows = self.rows
        return [
            *super()._large_arrays(),
            rows.matrix.codes,
            rows.target,
            rows.weights,
            rows.numbers,
            *([] if rows.values is None else [rows.values]),
        ]

    def pair_counts(self, threads: ThreadPool) -> Floats:
        return self.counts(threads, self.rows.weights)

    def n_out_of_bag(self, threads: ThreadPool) -> Integers:
        """By class."""
        is_scored = self.out_of_bag[: self.n_training] != 0
        strata = self.loss.strata(self.rows.target)
        return np.bincount(strata[is_scored], minlength=len(self.loss.labels))

    def final_scores(
        self, terms: Sequence[Term], features: Sequence[Feature], intercept: Floats
    ) -> Floats:
        """Those of the finished model, on the training rows."""
        rows = self.rows
        scores = sum_of_terms(rows, terms, features, intercept)
        return scores if rows.offset is None else scores + rows.offset

    def totals(
        self,
        threads: ThreadPool,
        terms: Sequence[Term],
        features: Sequence[Feature],
        intercept: Floats,
    ) -> tuple[float, float]:
        """Of the training rows' targets, and of the finished model's predictions."""
        predicted = self.loss.predict(self.final_scores(terms, features, intercept))
        return float(self.rows.weights @ self.rows.target), float(self.rows.weights @ predicted)

    def training_scores(
        self,
        threads: ThreadPool,
        most: int | None,
        terms: Sequence[Term],
        features: Sequence[Feature],
        intercept: Floats,
    ) -> tuple[Integers, HeldOutScores]:
        """As `held_out_scores`, by the finished model."""
        rows, scores = self.rows, self.final_scores(terms, features, intercept)
        chosen = at_most(np.arange(len(rows)), most)
        found = HeldOutScores(np.zeros_like(scores), scores, rows.target, rows.weights)
        return rows.numbers[chosen], found.take(chosen)

    def held_out_rows(self, threads: ThreadPool, most: int | None) -> BinnedRows:
        """Those of `held_out_scores`."""
        return self.rows.take(at_most(np.flatnonzero(self.out_of_bag[: self.n_training]), most))

    def held_out_scores(
        self, threads: ThreadPool, most: int | None
    ) -> tuple[Integers, HeldOutScores]:
        """The numbers and the scores of the rows that are out of a bag, or of `most` of them."""
        rows, scaling, (scores, shifts) = self.rows, self.scaling, self.out_of_bag_scores()
        first = self.loss.scaled_target_and_start(scaling, rows.target, rows.offset)[1]
        offset = 0.0 if rows.offset is None else rows.offset
        found = HeldOutScores(
            start=scaling.intercept + shifts * scaling.scale + offset,
            learnt=(scores - shifts - first) * scaling.scale,
            target=rows.target,
            weights=rows.weights,
        )
        chosen = at_most(np.flatnonzero(~np.isnan(scores[:, 0])), most)
        return rows.numbers[chosen], found.take(chosen)


def at_most(rows: Integers, most: int | None) -> Integers:
    if most is None or len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def sum_of_terms(
    rows: BinnedRows, terms: Sequence[Term], features: Sequence[Feature], intercept: Floats
) -> Floats:
    scores = np.tile(intercept, (len(rows), 1))
    for term in terms:
        scores += term.at(positions_in(term, rows, features))
    return scores


def positions_in(term: Term, rows: BinnedRows, features: Sequence[Feature]) -> list[Position]:
    """Bands and levels follow from the bins, which is quicker."""
    assert rows.values is not None
    return [
        axis.locate(features[index], rows.values[:, index])
        if isinstance(axis, KnotAxis)
        else Position(axis.cell_numbers(features[index]).take(rows.matrix.codes[index]), None)
        for index, axis in zip(term.features, term.axes)
    ]
