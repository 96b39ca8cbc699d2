"""`Block`: some observations under one loss, as their booster and their sums both see them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers
from collaboost._boosting.bags import ALL_MEMBERS, draw_bags
from collaboost._boosting.random_numbers import spawn_seeds
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows, RowBlock
from collaboost._features.feature import Feature
from collaboost._features.target import number_groups, scaled_to_mean_one
from collaboost._losses.base import HeldOutScores, Loss, Scaling
from collaboost._losses.cox import CoxLoss
from collaboost._losses.risk_sets import with_sizes
from collaboost._model.axes import Position
from collaboost._model.terms import Term
from collaboost._solver.sums import N_FOLDS
from collaboost._training.positions import position_on

LEAST_SHARE_OUT_OF_BAG = 0.95


class Block(NamedTuple):
    rows: BinnedRows
    features: Sequence[Feature]
    loss: Loss
    scaling: Scaling
    class_weights: Floats | None
    in_bag: Bitmasks  # by row, the members that hold it
    folds: Integers  # by row, the solver's fold that holds it out, or -1
    seed: int
    merged: tuple[Integers, Integers]  # as in `RowBlock`

    def positions_in(self, term: Term) -> list[Position]:
        return [position_on(axis, self.features[axis.feature], self.rows) for axis in term.axes]

    def sum_of_terms(self, terms: Sequence[Term], intercept: Floats) -> Floats:
        scores = np.tile(intercept, (len(self.rows), 1))
        for term in terms:
            scores += term.at(self.positions_in(term))
        return scores


def bag_rows(
    block: RowBlock,
    threads: ThreadPool,
    features: Sequence[Feature],
    loss: Loss,
    scaling: Scaling,
    *,
    seed: int,
    class_weights: Floats | None = None,
    given_bags: Bitmasks | None = None,  # by the caller's row number
) -> Block:
    rows, seed = replace(block.rows, fingerprints=None), seed + (block.number << 32)
    if isinstance(loss, CoxLoss):
        rows = replace(rows, target=with_sizes(rows.target, rows.counts, rows.groups))
    drawn = _drawn_bags(rows, loss, seed) if block.bags is None else block.bags
    folds = np.full(len(rows), -1, np.int8)
    for member in range(N_FOLDS):  # Of the first members, at most one leaves a row out.
        folds[drawn >> member & 1 == 0] = member
    return Block(
        rows=rows,
        features=features,
        loss=loss,
        scaling=scaling,
        class_weights=class_weights,
        in_bag=drawn if given_bags is None else given_bags[rows.numbers],
        folds=folds,
        seed=seed,
        merged=block.merged,
    )


def _drawn_bags(rows: BinnedRows, loss: Loss, seed: int) -> Bitmasks:
    strata = loss.strata(rows.target)
    in_bag = draw_bags(strata, numbered_groups(rows), spawn_seeds(seed, 1)[0])
    scored = np.bincount(strata[in_bag != ALL_MEMBERS])
    # Out-of-bag rows that lack much of the truth would stop training at the wrong place.
    lacks_a_class = np.count_nonzero(scored) < min(2, len(loss.labels))
    if lacks_a_class or scored.sum() < LEAST_SHARE_OUT_OF_BAG * len(strata):
        in_bag[:] = ALL_MEMBERS
    return in_bag


def numbered_groups(rows: BinnedRows) -> Integers | None:
    return None if rows.groups is None else number_groups(rows.groups)


def training_weights(
    rows: BinnedRows | HeldOutScores, loss: Loss, class_weights: Floats | None
) -> Floats:
    """They have the total of the rows' own."""
    if class_weights is None:
        return rows.weights
    weights = rows.weights * class_weights[loss.strata(rows.target)]
    return scaled_to_mean_one(weights) * float(rows.weights.mean())


def at_most(rows: Integers, most: int | None) -> Integers:
    if most is None or len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def joined(parts: Sequence[HeldOutScores]) -> HeldOutScores:
    return HeldOutScores(*map(np.concatenate, zip(*parts)))


class OutOfBag(NamedTuple):
    numbers: Integers  # the caller's, of the rows that have a score
    held_out: HeldOutScores

    @classmethod
    def of_blocks(cls, parts: Sequence["OutOfBag"]) -> "OutOfBag":
        numbers, scores = zip(*parts)
        return cls(np.concatenate(numbers), joined(scores))

    def take(self, rows: Integers) -> "OutOfBag":
        return OutOfBag(self.numbers[rows], self.held_out.take(rows))

    def shifted(self, shift: Floats) -> "OutOfBag":
        return self._replace(held_out=self.held_out._replace(start=self.held_out.start + shift))
