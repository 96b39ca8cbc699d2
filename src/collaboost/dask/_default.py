"""The default estimators on a cluster: each block of rows has its own crew of 16 members."""

from typing import Any

import numpy as np

from collaboost._checks import draw_seed
from collaboost._compute.jit import Array
from collaboost._compute.threads import ALONE
from collaboost._engine.gentle.ensemble import Report
from collaboost._engine.newton.booster import Crew
from collaboost._estimators.default_base import DefaultEstimator
from collaboost._features.target import number_groups
from collaboost._training.newton import stages as schedule
from collaboost._training.newton.boosters import (
    Labelled,
    Setting,
    count_outputs,
    make_crew,
    read_validation,
    read_votes,
)
from collaboost._training.newton.out_of_bag import MOST_ROWS, Votes
from collaboost.dask._binned import Binned, Spread, joined
from collaboost.dask._cluster import Cluster, Future, Sized, fork

CHANGING = (Crew.begin, Crew.train, Crew.rewind)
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


def _sized(crew: Crew) -> Sized[Crew]:
    grid = crew.block.grid if hasattr(crew, "block") else crew.grid
    scores = sum(stripe.nbytes for stripe in crew.loss.scores.values())
    return Sized(crew, scores + grid.codes.nbytes + 16 * grid.n_rows)


def _start(block: Binned, held_out: Labelled | None, setting: Setting, seed: int) -> Sized[Crew]:
    if len(block.numbers) == 0:
        raise ValueError("A block of rows is empty. Raise block_rows.")
    groups = None if block.groups is None else number_groups(block.groups)
    return _sized(make_crew(block.rows, held_out, groups, setting, seed))


def _change(state: Sized[Crew], method: Any, arguments: tuple[Any, ...]) -> tuple[Sized[Crew], Any]:
    crew = state.value
    grids = [crew.grid, crew.block.grid] if hasattr(crew, "block") else [crew.grid]
    # The scores are copied once, as they are aligned.
    crew = fork(crew, [*grids, *crew.loss.scores.values()])
    result = method(crew, *arguments, ALONE)
    return _sized(crew), result


def _ask(state: Sized[Crew], method: Any, arguments: tuple[Any, ...]) -> Any:
    return method(state.value, *arguments, ALONE)


def _pair_counts(state: Sized[Crew], block: Binned) -> Array:
    return state.value.counts(block.rows.weights, ALONE)


def _votes(state: Sized[Crew], block: Binned, setting: Setting, most: int) -> Votes:
    return read_votes(state.value, block.rows, setting.scaling).sample(most)


def _check_room(cluster: Cluster, estimator: DefaultEstimator, data: Spread, rows: int) -> None:
    wanted = estimator.interactions
    if isinstance(wanted, str):
        n_pairs = schedule.most_pairs(len(data.features))
    else:
        n_pairs = int(wanted) if isinstance(wanted, int | np.integer) else len(wanted)
    per_row = (
        ROW_BYTES + 2 * data.code_bytes + SCORE_BYTES * count_outputs(data.classes) + 2 * n_pairs
    )
    cluster.require_room(rows * per_row, f"A block of {rows:,} rows", "Lower block_rows.")


def fit_default(
    cluster: Cluster,
    estimator: DefaultEstimator,
    data: Spread,
    block_rows: int,
    validation: Any,
    report: Report,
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
    (setting,) = cluster.gather([cluster.submit(_settle, estimator, known, blocks[0], data.n_rows)])
    plan = estimator._plan(setting, data.n_rows // n_blocks, validation is not None)
    held_out = None if validation is None else read_validation(validation, setting, ALONE)
    crews: list[Future] = [
        cluster.submit(_start, block, held_out, setting, seed + (index << 32))
        for index, block in enumerate(blocks)
    ]

    def call(method: Any, *arguments: Any) -> list[Any]:
        if method not in CHANGING:
            return cluster.gather([cluster.submit(_ask, crew, method, arguments) for crew in crews])
        changed = [cluster.submit(_change, crew, method, arguments) for crew in crews]
        crews[:] = [cluster.item(each, 0) for each in changed]
        return cluster.gather([cluster.item(each, 1) for each in changed])

    outcome, pair_counts = schedule.train(call, plan, report), np.empty(0)
    if outcome.pairs:
        pair_counts = np.sum(
            cluster.gather([cluster.submit(_pair_counts, *each) for each in zip(crews, blocks)]),
            axis=0,
        )
    most = -(-MOST_ROWS // n_blocks)
    votes = cluster.gather(
        [cluster.submit(_votes, *each, setting, most) for each in zip(crews, blocks)]
    )
    estimator._finish(
        setting, outcome, pair_counts, Votes(*map(np.concatenate, zip(*votes))), validation
    )
    estimator.model_.info["block_rows"] = block_rows


def _settle(
    estimator: DefaultEstimator, known: tuple[Any, ...], block: Binned, n_rows: int
) -> Setting:
    features, by_name, classes, class_totals, counts = known
    return estimator._settle(features, by_name, classes, class_totals, counts, block.rows, n_rows)
