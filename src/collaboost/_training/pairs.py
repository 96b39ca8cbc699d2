"""Which pairs of columns are worth a table, how fine those are, and their boosting."""

from collections.abc import Callable
from math import comb
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._boosting.bags import ALL_MEMBERS, MEMBER_BITS
from collaboost._boosting.booster import NewtonBooster, Stage
from collaboost._boosting.pairs import SCREENING_CELLS, Pairs, coarse_axis
from collaboost._boosting.shape_search import TableLayout
from collaboost._features.calendar_parts import TIME_OF_YEAR
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._progress import ProgressCallback
from collaboost._training.boosting import (
    ROUNDS_PER_CHECK,
    Outcome,
    StageResult,
    after,
    all_tables,
    mean_loss,
    step_params,
    stopping_of,
    strengths,
    train_stage,
)
from collaboost._training.training import Training

# From gains, as candidates × members: the chosen ones, best first, and who may use each.
SelectTopK: TypeAlias = Callable[[Floats, int], tuple[Integers, Booleans]]

PAIRS_PER_COLUMN, MOST_PAIRS, MOST_SCREENED = 4, 200, 300
# Pairs × rows in one screening, and cells × outputs in all pairs' tables.
SCREENING_WORK, SCREENING_ROWS, MOST_PAIR_VALUES = 150_000_000, 30_000, 600_000
FINE_PAIR_CELLS = 64  # Only where there are few pairs may a side have more.
PAIRS_DRAWN = 5
# Pairs must lower the loss by this share, and the faintest, up to this share in all, are dropped.
PAIR_GAIN, WEAK_SHARE = 0.002, 0.003


def most_pairs(n_columns: int) -> int:
    return min(PAIRS_PER_COLUMN * n_columns, MOST_PAIRS, comb(n_columns, 2))


def pair_cells(training: Training) -> int:
    """The most along each side of a table."""
    n_rows, n_pairs, loss = training.block_size, training.named.n_pairs, training.loss
    n_pairs = most_pairs(len(training.features)) if n_pairs is None else n_pairs
    return min(
        loss.pair_resolution * (16 if n_rows < 1000 else 24 if n_rows < 5000 else 32),
        max(FINE_PAIR_CELLS, int(np.sqrt(MOST_PAIR_VALUES / max(n_pairs, 1)))),
        max(6, int(np.sqrt(MOST_PAIR_VALUES / 20 / loss.n_outputs))),
    )


def _n_affordable(training: Training, free: Integers) -> int:
    if (n_outputs := training.loss.n_outputs) == 1:
        return most_pairs(len(free))
    side = np.minimum(training.n_cells[free], pair_cells(training) + 1).mean()
    return min(most_pairs(len(free)), max(1, int(MOST_PAIR_VALUES / n_outputs / side**2)))


def _coarse_pairs(training: Training, columns: Integers, size: int) -> Pairs:
    counts, is_unordered, n_special = (
        training.info.counts,
        training.is_unordered,
        training.n_special,
    )
    used = np.unique(columns).tolist()
    axes = {c: coarse_axis(counts[c], is_unordered[c], n_special[c], size) for c in used}
    return Pairs(columns, axes)


def screen_pairs(training: Training, outcome: Outcome) -> Outcome:
    """With the likeliest pairs, by the residuals of the curves."""
    named, free = training.named, np.flatnonzero(outcome.in_use & ~training.is_alone)
    if len(named.pairs):
        return outcome._replace(
            screened=named.pairs, allowed=np.full(len(named.pairs), ALL_MEMBERS)
        )
    wanted = named.n_pairs
    if wanted == 0 or len(free) < 2 or (wanted is None and np.isnan(outcome.curves.loss)):
        return outcome

    choose = select_top_k_per_member if wanted is None else select_top_k
    columns, may_use = _columns_to_screen(training, outcome.curves, free, choose)
    ends = np.transpose(np.triu_indices(len(columns), 1))
    for index in columns:  # A date fixes its time of year, so they have no interaction.
        if (source := training.features[index].calendar) and source.part is TIME_OF_YEAR:
            ends = ends[(columns[ends] != (source.date, index)).any(axis=1)]
    if len(candidates := columns[ends]) == 0:
        return outcome
    n_rows = min(SCREENING_ROWS, SCREENING_WORK // len(candidates))
    coarse = _coarse_pairs(training, candidates, SCREENING_CELLS)
    gains = sum(training.boosters.query(NewtonBooster.interaction_gain, coarse, n_rows))
    gains = np.where(may_use[ends].all(axis=1), gains, -np.inf)
    top, may_use_top = choose(gains, wanted or _n_affordable(training, free))
    return outcome._replace(screened=candidates[top], allowed=may_use_top @ MEMBER_BITS.astype(int))


def _columns_to_screen(
    training: Training, curves: StageResult, free: Integers, choose: SelectTopK
) -> tuple[Integers, Booleans]:
    """The columns with the strongest curves, in order, and the members that may pair each."""
    if len(free) <= MOST_SCREENED:
        return free, np.ones((len(free), N_MEMBERS), bool)
    by_member = curves.tables.reshape(*curves.tables.shape[:2], -1, N_MEMBERS).mean(axis=2)
    counts, n_cells = np.concatenate(training.info.counts), training.n_cells
    by_column = [strengths(by_member[..., [m]], counts, n_cells)[free] for m in range(N_MEMBERS)]
    top, may_use = choose(np.transpose(by_column), MOST_SCREENED)
    order = np.argsort(top)
    return free[top[order]], may_use[order]


def _best_first(gains: Floats) -> Integers:
    return np.argsort(-gains.mean(axis=1), kind="stable")


def select_top_k(gains: Floats, most: int) -> tuple[Integers, Booleans]:
    """The best on average, for everyone."""
    top = _best_first(gains)[:most]
    return top, np.ones(gains[top].shape, bool)


def select_top_k_per_member(gains: Floats, most: int) -> tuple[Integers, Booleans]:
    """Each member's own best, as many each as keeps them to `most` in all. −∞ rules one out.

    A common choice has seen each member's out-of-bag rows. Among thousands of candidates, some
    fit those rows by chance, and the out-of-bag loss would then speak for them.
    """
    ranks = np.argsort(np.argsort(-gains, axis=0, kind="stable"), axis=0)
    ranks[np.isneginf(gains)] = len(gains)
    best_rank = ranks.min(axis=1)
    n_each = np.sort(best_rank)[most] if most < len(gains) else len(gains)
    order = _best_first(gains)
    top = order[best_rank[order] < n_each]
    return top, ranks[top] < n_each


def train_pairs(training: Training, outcome: Outcome, report: ProgressCallback) -> Outcome:
    curves, columns = outcome.curves, outcome.screened
    if len(columns) == 0:
        return outcome
    pairs = _coarse_pairs(training, columns, pair_cells(training))
    layout = TableLayout(
        shapes=pairs.shapes,
        categorical=training.is_unordered[columns],
        n_special=training.n_special[columns],
        signs=np.zeros(len(columns), int),
        allowed=outcome.allowed,
    )
    params = step_params(training, only_proposes=False, l2=float(training.loss.pair_resolution))
    stage, asked_for = Stage(layout, pairs, PAIRS_DRAWN, params), training.named.n_pairs is not None
    stopping = stopping_of(stage, only_proposes=False)._replace(
        least_rounds=ROUNDS_PER_CHECK * asked_for, null_loss=curves.losses[0]
    )
    trained = train_stage(training, stage, stopping, after(curves.rounds[-1], report))
    if not asked_for:
        trained = _without_weak_pairs(training, trained, pairs)
    if asked_for or trained.loss < curves.loss * (1 - PAIR_GAIN):
        return outcome._replace(pairs=pairs, pair_tables=trained)
    training.boosters.update(NewtonBooster.rewind, False, np.ones(len(columns), bool))
    return outcome


def _without_weak_pairs(training: Training, trained: StageResult, pairs: Pairs) -> StageResult:
    counts = np.sum(training.boosters.query(NewtonBooster.counts), axis=0)
    by_pair = strengths(trained.tables, counts, pairs.shapes.prod(axis=1))
    order, dropped = np.argsort(by_pair, kind="stable"), np.zeros(len(by_pair), bool)
    dropped[order] = np.cumsum(by_pair[order]) <= WEAK_SHARE * by_pair.sum()
    loss = mean_loss(training.boosters.update(NewtonBooster.rewind, False, dropped))
    return trained._replace(tables=all_tables(training), loss=loss)
