"""From binned rows to the engine's booster, and from the booster to out-of-bag scores."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from collaboost._collaboration.peer_review import PeerReview
from collaboost._compute.jit import Array
from collaboost._compute.threads import ThreadPool
from collaboost._engine.binned_matrix import BinnedMatrix
from collaboost._engine.newton.bags import ALL_MEMBERS, draw_bags
from collaboost._engine.newton.booster import BaggedRows, NewtonBooster
from collaboost._engine.random_numbers import spawn_seeds
from collaboost._features.feature import Feature
from collaboost._features.target import (
    as_outputs,
    check_offset,
    check_target,
    check_weights,
    scaled_to_mean_one,
)
from collaboost._features.validation import encode, match_columns
from collaboost._losses.scaling import Scaling
from collaboost._training.newton.out_of_bag import OutOfBagScores
from collaboost._training.training_set import bin_table

LEAST_SHARE_OUT_OF_BAG = 0.95


class BinnedRows(NamedTuple):
    """Binned rows. `target` holds class indices or numbers, and `weights` is the caller's."""

    matrix: BinnedMatrix
    target: Array
    weights: Array
    offset: Array | None

    def training_weights(self, class_weights: Array | None) -> Array:
        if class_weights is None:
            return self.weights
        return scaled_to_mean_one(self.weights * class_weights[self.target])


class DatasetInfo(NamedTuple):
    """What a fit knows of its training set, wherever the rows are."""

    features: tuple[Feature, ...]
    by_name: bool
    classes: Array | None
    class_weights: Array | None
    counts: list[Array]
    scaling: Scaling
    n_rows: int
    uses_offset: bool
    exchanges: bool


def count_outputs(classes: Array | None) -> int:
    return 1 if classes is None or len(classes) == 2 else len(classes)


def make_booster(
    rows: BinnedRows,
    held_out: BinnedRows | None,
    groups: Array | None,
    info: DatasetInfo,
    seed: int,
    bags: Array | None = None,
) -> NewtonBooster:
    bag_seed, step_seed, aside_seed = spawn_seeds(seed, 3)
    n_rows, parts = len(rows.target), [rows] if held_out is None else [rows, held_out]
    labels = None if info.classes is None else rows.target
    in_bag = draw_bags(n_rows, labels, groups, bag_seed) if bags is None else bags
    if labels is not None and bags is None:
        scored = np.bincount(labels[in_bag != ALL_MEMBERS])
        # OutOfBagScores that lack much of the truth would stop training at the wrong place.
        if np.count_nonzero(scored) < 2 or scored.sum() < LEAST_SHARE_OUT_OF_BAG * n_rows:
            in_bag[:] = ALL_MEMBERS
    if info.exchanges and held_out is None:  # One fold is set aside, to judge when to stop.
        in_bag[draw_bags(n_rows, labels, groups, aside_seed) & 1 == 0] = 0
    matrix = rows.matrix
    if held_out is not None:
        in_bag = np.append(in_bag, np.zeros(len(held_out.target), np.uint16))
        matrix = replace(matrix, codes=np.hstack([matrix.codes, held_out.matrix.codes]))
    scaled = [info.scaling.to_engine(part.target, part.offset) for part in parts]
    target, start = map(np.concatenate, zip(*scaled))
    weights = np.concatenate([part.training_weights(info.class_weights) for part in parts])
    sample = BaggedRows(matrix, target, weights, start, in_bag, n_rows)
    exchange = PeerReview(groups) if info.exchanges else None
    return NewtonBooster(sample, replace(info.scaling.objective), step_seed, exchange)


def out_of_bag_scores(booster: NewtonBooster, rows: BinnedRows, scaling: Scaling) -> OutOfBagScores:
    scores, shifts = booster.out_of_bag_scores()
    learnt = (scores - shifts - scaling.to_engine(rows.target, rows.offset)[1]) * scaling.scale
    start = scaling.intercept + shifts * scaling.scale + (0 if rows.offset is None else rows.offset)
    return OutOfBagScores(start, learnt, rows.target, rows.weights)


def read_validation(validation: Any, info: DatasetInfo, threads: ThreadPool) -> BinnedRows:
    if not isinstance(validation, tuple | list) or not 2 <= len(validation) <= 4:
        raise ValueError("validation must be (X, y), with sample_weight and offset after if any.")
    X, y, weights, offset = (*validation, None, None)[:4]
    table = match_columns(X, info.features, info.by_name, "the validation set")
    n_rows = len(table.values)
    if n_rows == 0:
        raise ValueError("The validation set has no rows.")
    if (offset is not None) != info.uses_offset:
        raise ValueError("Give an offset for both the training and the validation set, or neither.")
    weights = np.ones(n_rows) if weights is None else check_weights(weights, n_rows)
    # The engine has no cell for a value that training never saw, so such rows do not judge.
    values, familiar = encode(table, info.features), np.ones(n_rows, bool)
    for column, feature in zip(values.T, info.features):
        if feature.kind == "categorical":
            familiar &= ~(column > feature.missing_cell)
        if feature.kind != "ignored" and not feature.has_missing:
            familiar &= ~np.isnan(column)
    weights = weights * familiar if (weights * familiar).any() else weights
    return BinnedRows(
        bin_table(table, info.features, info.n_rows, threads),
        as_outputs(check_target(y, n_rows), info.classes),
        scaled_to_mean_one(weights),
        None if offset is None else check_offset(offset, (n_rows, count_outputs(info.classes))),
    )
