"""From a block of binned rows to its booster, and from that to out-of-bag scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers, Values
from collaboost._collaboration.peer_review import PeerReview
from collaboost._compute.threads import ThreadPool
from collaboost._engine.newton.bags import ALL_MEMBERS, as_halves, draw_bags
from collaboost._engine.newton.booster import BaggedRows, NewtonBooster
from collaboost._engine.newton.row_scores import CHUNK_ROWS, pool_members
from collaboost._engine.random_numbers import spawn_seeds
from collaboost._features.feature import Feature
from collaboost._features.target import number_groups, scaled_to_mean_one
from collaboost._losses.base import HeldOutScores, Loss, Scaling
from collaboost._model.terms import Term
from collaboost._training.dataset import BinnedRows
from collaboost._training.newton.member_tables import (
    MemberTable,
    end_to_end,
    member_scores,
    term_codes,
)
from collaboost._training.newton.observations import Observations

LEAST_SHARE_OUT_OF_BAG = 0.95
# For each row: its target, weights, number and bags; and its scores, before and during a step.
ROW_BYTES, SCORE_BYTES = 70, 2 * 64


@dataclass(frozen=True, kw_only=True)
class BoosterSetup:
    """What the boosters of all blocks share."""

    loss: Loss
    scaling: Scaling
    class_weights: Floats | None
    validation: BinnedRows | None
    given_bags: Bitmasks | None  # by the caller's row number
    peer_review: bool
    has_exposure: bool
    seed: int
    on_halves: bool = False  # whether each member holds half the rows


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


def _random_bags(strata: Integers, groups: Integers | None, seed: int, loss: Loss) -> Bitmasks:
    in_bag = draw_bags(strata, groups, seed)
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
        bag_seed, step_seed, aside_seed = spawn_seeds(setup.seed + (block.number << 32), 3)
        strata = loss.strata(rows.target)
        groups = None if rows.groups is None else number_groups(rows.groups)
        self.are_counts = block.counted_bags is not None or setup.has_exposure
        if block.counted_bags is not None:
            in_bag = block.counted_bags.copy()
        elif setup.given_bags is None:
            in_bag = _random_bags(strata, groups, bag_seed, loss)
        else:
            in_bag = setup.given_bags[rows.numbers]
        if setup.on_halves:
            in_bag = as_halves(in_bag)
        if setup.peer_review and validation is None:  # One fold is set aside, to decide the stop.
            in_bag[draw_bags(strata, groups, aside_seed) & 1 == 0] = 0
        matrix, parts = rows.matrix, [rows]
        if validation is not None:
            in_bag = np.append(in_bag, np.zeros(len(validation), np.uint16))
            matrix = replace(matrix, codes=np.hstack([matrix.codes, validation.matrix.codes]))
            parts.append(validation)
        targets, starts = zip(*(loss.to_engine(self.scaling, p.target, p.offset) for p in parts))
        bagged = BaggedRows(
            matrix=matrix,
            target=np.concatenate(targets),
            weights=np.concatenate([training_weights(p, loss, setup.class_weights) for p in parts]),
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
        ]

    def pair_counts(self, threads: ThreadPool) -> Floats:
        return self.counts(threads, self.rows.weights)

    def n_effective(self, threads: ThreadPool) -> float:
        """How many rows of equal weight would tell as much as those that decide when to stop."""
        if self.are_counts:
            return self.eval_total
        squares = float(np.square(self.eval_weights, dtype=np.float64).sum())
        return self.eval_total**2 / squares if squares else 0.0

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
        first = self.loss.to_engine(scaling, rows.target, rows.offset)[1]
        offset = 0.0 if rows.offset is None else rows.offset
        found = HeldOutScores(
            start=scaling.intercept + shifts * scaling.scale + offset,
            learnt=(scores - shifts - first) * scaling.scale,
            target=rows.target,
            weights=rows.weights,
        )
        chosen = at_most(np.flatnonzero(~np.isnan(scores[:, 0])), most)
        return rows.numbers[chosen], found.take(chosen)

    def held_out_scores_of(
        self, threads: ThreadPool, most: int | None, tables: list[MemberTable], intercepts: Floats
    ) -> tuple[Integers, HeldOutScores]:
        """As `held_out_scores`, if the members had these tables on the engine's scale."""
        chosen = at_most(np.flatnonzero(self.out_of_bag[: self.n_training]), most)
        rows, scaling = self.rows, self.scaling
        starts, values = end_to_end(tables, self.loss.n_outputs)

        def score(some: Integers) -> Floats:
            codes = term_codes(tables, rows.matrix.codes.take(some, axis=1))
            return pool_members(
                member_scores(codes, starts, values, intercepts), self.out_of_bag[some]
            )

        chunks = np.array_split(chosen, 1 + len(chosen) // CHUNK_ROWS)
        learnt = np.concatenate(threads.map(score, chunks, len(chosen) * len(tables))).astype(float)
        start = scaling.intercept + (
            np.zeros_like(learnt) if rows.offset is None else rows.offset[chosen]
        )
        found = HeldOutScores(
            start, learnt * scaling.scale, rows.target[chosen], rows.weights[chosen]
        )
        return rows.numbers[chosen], found


def at_most(rows: Integers, most: int | None) -> Integers:
    if most is None or len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def cells_in(term: Term, rows: BinnedRows, features: Sequence[Feature]) -> tuple[Integers, ...]:
    return tuple(
        axis.cell_numbers(features[axis.feature]).take(rows.matrix.codes[axis.feature])
        for axis in term.axes
    )


def sum_of_terms(
    rows: BinnedRows, terms: Sequence[Term], features: Sequence[Feature], intercept: Floats
) -> Floats:
    scores = np.tile(intercept, (len(rows), 1))
    for term in terms:
        scores += term.values[cells_in(term, rows, features)]
    return scores
