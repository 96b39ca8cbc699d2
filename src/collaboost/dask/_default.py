"""The default estimators on a cluster: each block of rows has its own booster of 16 members."""

from typing import Any

import numpy as np

from collaboost._checks import draw_seed
from collaboost._compute.jit import Array
from collaboost._compute.threads import ONE_THREAD
from collaboost._engine.gentle.ensemble import ProgressCallback
from collaboost._engine.newton.booster import NewtonBooster
from collaboost._estimators.default_base import DefaultEstimator
from collaboost._features.target import number_groups
from collaboost._training.newton import stages
from collaboost._training.newton.boosters import (
    BinnedRows,
    DatasetInfo,
    count_outputs,
    make_booster,
    out_of_bag_scores,
    read_validation,
)
from collaboost._training.newton.out_of_bag import MOST_ROWS, OutOfBagScores
from collaboost.dask._binned import Binned, PartitionedDataset, joined
from collaboost.dask._cluster import Cluster, Future, Sized, fork

CHANGING = (NewtonBooster.begin, NewtonBooster.train, NewtonBooster.rewind)
# For each row: its target, weights, number and bags; and its scores, before and during a task.
ROW_BYTES, SCORE_BYTES = 70, 2 * 64


def _deal(part: Binned, n_blocks: int, seed: int) -> list[Binned]:
    """Rows go to blocks by a hash, so a block is a fair sample however the table is sorted."""
    from pandas.util import hash_array

    keys = part.numbers.astype(np.uint64) if part.groups is None else part.groups
    blocks = (hash_array(keys + np.uint64(seed)) % np.uint64(n_blocks)).astype(np.intp)
    order = np.argsort(blocks, kind="stable")
    return [
        part.take(rows)
        for rows in np.split(order, np.cumsum(np.bincount(blocks, minlength=n_blocks))[:-1])
    ]


def _sized(booster: NewtonBooster) -> Sized[NewtonBooster]:
    matrix = booster.state.matrix if hasattr(booster, "state") else booster.matrix
    scores = sum(chunk.nbytes for chunk in booster.loss.scores.values())
    return Sized(booster, scores + matrix.codes.nbytes + 16 * matrix.n_rows)


def _start(
    block: Binned, held_out: BinnedRows | None, info: DatasetInfo, seed: int
) -> Sized[NewtonBooster]:
    if len(block.numbers) == 0:
        raise ValueError("A block of rows is empty. Raise block_rows.")
    groups = None if block.groups is None else number_groups(block.groups)
    return _sized(make_booster(block.rows, held_out, groups, info, seed))


def _change(
    state: Sized[NewtonBooster], method: Any, arguments: tuple[Any, ...]
) -> tuple[Sized[NewtonBooster], Any]:
    booster = state.value
    matrices = (
        [booster.matrix, booster.state.matrix] if hasattr(booster, "state") else [booster.matrix]
    )
    # The scores are copied once, as they are aligned.
    booster = fork(booster, [*matrices, *booster.loss.scores.values()])
    result = method(booster, *arguments, ONE_THREAD)
    return _sized(booster), result


def _ask(state: Sized[NewtonBooster], method: Any, arguments: tuple[Any, ...]) -> Any:
    return method(state.value, *arguments, ONE_THREAD)


def _pair_counts(state: Sized[NewtonBooster], block: Binned) -> Array:
    return state.value.counts(block.rows.weights, ONE_THREAD)


def _votes(
    state: Sized[NewtonBooster], block: Binned, info: DatasetInfo, most: int
) -> OutOfBagScores:
    return out_of_bag_scores(state.value, block.rows, info.scaling).sample(most)


def _check_room(
    cluster: Cluster, estimator: DefaultEstimator, data: PartitionedDataset, rows: int
) -> None:
    wanted = estimator.interactions
    if isinstance(wanted, str):
        n_pairs = stages.most_pairs(len(data.features))
    else:
        n_pairs = int(wanted) if isinstance(wanted, int | np.integer) else len(wanted)
    per_row = (
        ROW_BYTES + 2 * data.code_bytes + SCORE_BYTES * count_outputs(data.classes) + 2 * n_pairs
    )
    cluster.require_room(rows * per_row, f"A block of {rows:,} rows", "Lower block_rows.")


def fit_default(
    cluster: Cluster,
    estimator: DefaultEstimator,
    data: PartitionedDataset,
    block_rows: int,
    validation: Any,
    report: ProgressCallback,
) -> None:
    n_blocks, seed = -(-data.n_rows // block_rows), draw_seed(estimator.random_state)
    dealt = [cluster.submit(_deal, part, n_blocks, seed) for part in data.parts]
    _check_room(cluster, estimator, data, data.n_rows // n_blocks)
    blocks = [
        cluster.submit(joined, *(cluster.item(d, index) for d in dealt))
        for index in range(n_blocks)
    ]
    del dealt
    data.parts.clear()  # The blocks have all the rows now.
    known = data.features, data.by_name, data.classes, data.tally.class_totals, data.counts
    (info,) = cluster.gather([cluster.submit(_settle, estimator, known, blocks[0], data.n_rows)])
    params = estimator._params(info, data.n_rows // n_blocks, validation is not None)
    held_out = None if validation is None else read_validation(validation, info, ONE_THREAD)
    boosters: list[Future] = [
        cluster.submit(_start, block, held_out, info, seed + (index << 32))
        for index, block in enumerate(blocks)
    ]

    def call(method: Any, *arguments: Any) -> list[Any]:
        if method not in CHANGING:
            return cluster.gather(
                [cluster.submit(_ask, booster, method, arguments) for booster in boosters]
            )
        changed = [cluster.submit(_change, booster, method, arguments) for booster in boosters]
        boosters[:] = [cluster.item(each, 0) for each in changed]
        return cluster.gather([cluster.item(each, 1) for each in changed])

    outcome, pair_counts = stages.train(call, params, report), np.empty(0)
    if outcome.pairs:
        pair_counts = np.sum(
            cluster.gather([cluster.submit(_pair_counts, *each) for each in zip(boosters, blocks)]),
            axis=0,
        )
    most = -(-MOST_ROWS // n_blocks)
    out_of_bag = cluster.gather(
        [cluster.submit(_votes, *each, info, most) for each in zip(boosters, blocks)]
    )
    estimator._finish(
        info,
        outcome,
        pair_counts,
        OutOfBagScores(*map(np.concatenate, zip(*out_of_bag))),
        validation,
    )
    estimator.model_.info["block_rows"] = block_rows


def _settle(
    estimator: DefaultEstimator, known: tuple[Any, ...], block: Binned, n_rows: int
) -> DatasetInfo:
    features, by_name, classes, class_totals, counts = known
    return estimator._settle(features, by_name, classes, class_totals, counts, block.rows, n_rows)
