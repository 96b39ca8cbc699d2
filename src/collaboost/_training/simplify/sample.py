"""The rows on which a small model is fitted to the full one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Bitmasks, Booleans, Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._compute.threads import ThreadPool
from collaboost._engine.newton.bags import ALL_MEMBERS
from collaboost._engine.random_numbers import uniform
from collaboost._losses.base import Loss
from collaboost._training.newton.boosters import BlockBooster
from collaboost._training.newton.stages import BoostingParams

MOST_ROWS, MOST_SCORES, FEWEST_ROWS = 40_000, 300_000, 5_000
# With too few rows, a small model could match the full one on them and nowhere else. A model
# that trained for longer has more detail, so each so many rounds ask for the table's rows
# again, and some more.
ENOUGH_ROWS, ROUNDS_PER_MULTIPLE, MORE_ROWS = (1500, 30_000), 400, 3000
# New rows differ a little from real ones, so a card gets no more than it needs.
ROWS_PER_CELL = 200
# A new row moves between these shares of the way to another. If all moved closer, the sample
# would have less spread than the table.
LEAST_SHARE, MOST_SHARE = -0.3, 0.5


class RowSample(NamedTuple):
    """On the engine's scale."""

    codes: Integers  # columns × rows
    start: Floats  # rows × outputs: the first scores, with any offset
    weights: Floats
    target: Floats
    out_of_bag: Bitmasks

    def take(self, rows: Integers) -> "RowSample":
        return RowSample(
            self.codes.take(rows, axis=1),
            self.start[rows],
            self.weights[rows],
            self.target[rows],
            self.out_of_bag[rows],
        )


def join_samples(parts: Sequence[RowSample]) -> RowSample:
    codes, *vectors = zip(*parts)
    return RowSample(np.hstack(codes), *map(np.concatenate, vectors))


def sample_block(booster: BlockBooster, threads: ThreadPool, n_blocks: int) -> RowSample:
    """All rows of a small block, and some of a large one."""
    rows, loss, row_scores = booster.rows, booster.loss, booster.row_scores
    n_rows, start = len(rows), loss.to_engine(booster.scaling, rows.target, rows.offset)[1]
    target, weights = (v[:n_rows].astype(float) for v in (row_scores.target, row_scores.weights))
    sample = RowSample(rows.matrix.codes, start, weights, target, booster.out_of_bag[:n_rows])
    most = _most_rows(loss) / n_blocks
    if n_rows <= most:
        return sample
    everyone = np.full(len(row_scores.target), ALL_MEMBERS, np.uint16)
    scores = np.concatenate([row_scores.pooled(chunk, everyone) for chunk in row_scores.chunks])
    return _thinned(sample, scores[:n_rows].astype(np.float64), loss, most)


def _thinned(sample: RowSample, scores: Floats, loss: Loss, most: float) -> RowSample:
    """About `most` rows, weighted to stand for all.

    A row is the likelier to be drawn if a change in its score matters, and if its prediction is
    far from the first one, so that a rare value with a large effect is not lost.
    """
    soft_target = loss.soft_target(scores)
    at_full, at_first = (loss.divergence(each, soft_target) for each in (scores, sample.start))
    hessian, distance = at_full.hessian.sum(axis=1), np.abs(at_first.losses - at_full.losses)
    merit = 0.1 + hessian / (hessian.mean() or 1) + 0.2 * distance / (distance.mean() or 1)
    merit *= sample.weights
    chances = np.minimum(1, merit * most / merit.sum()) + 1e-300
    chosen = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    return sample._replace(weights=sample.weights / chances).take(chosen)


def with_mixed_rows(
    sample: RowSample, n_rounds: int, max_cells: int, params: BoostingParams, loss: Loss, seed: int
) -> RowSample:
    """Add rows that each lie near a real row, on the line to another. They have no target."""
    n_rows, rng = len(sample.weights), np.random.default_rng(seed)
    for_detail = (n_rows + MORE_ROWS) * n_rounds / ROUNDS_PER_MULTIPLE
    wanted = int(np.clip(min(for_detail, float(ROWS_PER_CELL) * max_cells), *ENOUGH_ROWS))
    if (n_new := min(wanted, _most_rows(loss)) - n_rows) <= 0:
        return sample
    new = sample.take(np.resize(rng.permutation(n_rows), n_new))
    others = rng.choice(n_rows, n_new, p=sample.weights / sample.weights.sum())
    n_ordered = np.array(list(map(len, params.counts))) - 1 - params.n_special
    extents = rng.random(n_new)
    _mix(new.codes, sample.codes.take(others, axis=1), extents, n_ordered, params.categorical, seed)
    return join_samples([sample, new._replace(out_of_bag=np.zeros(n_new, np.uint16))])


def _most_rows(loss: Loss) -> int:
    return int(np.clip(MOST_SCORES // loss.n_outputs, FEWEST_ROWS, MOST_ROWS))


@kernel
def _mix(
    codes: Integers,
    others: Integers,
    extents: Floats,
    n_ordered: Integers,
    categorical: Booleans,
    seed: int,
) -> None:
    for column in range(len(codes)):
        for row in range(len(extents)):
            own, other = np.int64(codes[column, row]), np.int64(others[column, row])
            draw = uniform(seed, column * len(extents) + row)
            if categorical[column] or max(own, other) >= n_ordered[column]:
                codes[column, row] = other if draw < MOST_SHARE * extents[row] else own
            else:
                share = LEAST_SHARE + (MOST_SHARE - LEAST_SHARE) * extents[row]
                moved = int(own + share * (other - own) + draw)
                codes[column, row] = min(max(moved, 0), n_ordered[column] - 1)
