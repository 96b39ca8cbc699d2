"""The boosting rounds: curves until the held-out loss stalls, then pairs likewise.

The constants were chosen on the tuning tables that docs/benchmarks.md lists.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple, TypeAlias

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._boosting.bags import ALL_MEMBERS, MEMBER_BITS
from collaboost._boosting.booster import Evaluation, NewtonBooster, Stage
from collaboost._boosting.curve_steps import SEARCHED_SHARE, StepParams
from collaboost._boosting.pairs import SCREENING_CELLS, Pairs, coarse_axis
from collaboost._boosting.shape_search import MOST_STEPS, TableLayout
from collaboost._compute.executor import Executor
from collaboost._features.calendar_parts import TIME_OF_YEAR
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._progress import ProgressCallback
from collaboost._training.boosters import BlockBooster
from collaboost._training.seasonality import CalendarColumn, with_patterns

Boosters: TypeAlias = Executor[BlockBooster]
# From gains, as candidates × members: the chosen ones, best first, and who may use each.
SelectTopK: TypeAlias = Callable[[Floats, int], tuple[Integers, Booleans]]

ROUNDS_PER_CHECK = 10
# Training waits this many rounds of one step for a gain, or this share of the rounds so far.
PATIENCE, PATIENCE_SHARE = 100, 0.25
# A gain is this share of the loss. Past a long run it must be more, or separable data never ends.
TOLERANCE, LONG_RUN = 1e-4, 400
# Out of bag, a row is scored by 4 members. All 16 have less variance, and gain from training
# longer.
OVERSHOOT = 1.15
ROUNDS_WITHOUT_EVALUATION = 100
ROWS_PER_STEP = 500
DATE_RESTARTS = 2
# Boosting that only proposes terms takes longer steps, and stops at a coarser tolerance.
PROPOSING_RATE, FASTEST_RATE, PROPOSING_TOLERANCE = 3.0, 0.6, 2e-3
DRAWS_OF_EACH_COLUMN = 2

MOST_DRAWN, PAIRS_DRAWN = 256, 5
PAIRS_PER_COLUMN, MOST_PAIRS, MOST_SCREENED = 4, 200, 300
# Pairs × rows in one screening, and cells × outputs in all pairs' tables.
SCREENING_WORK, SCREENING_ROWS, MOST_PAIR_VALUES = 150_000_000, 30_000, 600_000
FINE_PAIR_CELLS = 64  # Only where there are few pairs may a side have more.
CURVE_L2, PAIR_L2 = 1.0, 2.0
# Pairs must lower the loss by this share, and the faintest, up to this share in all, are dropped.
PAIR_GAIN, WEAK_SHARE = 0.002, 0.003


@dataclass(frozen=True, kw_only=True)
class BoostingParams:
    counts: list[Floats]  # training weight in each cell, by column
    categorical: Booleans
    n_special: Integers
    signs: Integers
    is_alone: Booleans  # whether a column has a constraint that a second term would undo
    interactions: int | Integers | None  # a number, pairs × 2, or None to decide
    is_input: Booleans  # False for a calendar feature
    calendar: list[CalendarColumn]
    n_rows: int  # in one booster
    n_blocks: int
    learning_rate: float | None
    max_rounds: int
    max_leaf_value: float
    has_holdout: bool  # whether the rows that decide when to stop are held by no member
    pair_resolution: int
    least_loss_share: float
    n_outputs: int
    only_proposes: bool = False

    @property
    def pair_cells(self) -> int:
        cells = 16 if self.n_rows < 1000 else 24 if self.n_rows < 5000 else 32
        wanted = most_pairs(len(self.counts)) if self.interactions is None else self.interactions
        n_pairs = len(wanted) if isinstance(wanted, np.ndarray) else wanted
        return min(
            self.pair_resolution * cells,
            max(FINE_PAIR_CELLS, int(np.sqrt(MOST_PAIR_VALUES / max(n_pairs, 1)))),
            max(6, int(np.sqrt(MOST_PAIR_VALUES / 20 / self.n_outputs))),
        )

    def most_pairs(self, free: Integers) -> int:
        sides = np.minimum([len(self.counts[column]) for column in free], self.pair_cells + 1)
        affordable = (
            MOST_PAIR_VALUES / self.n_outputs / np.mean(sides) ** 2
            if self.n_outputs > 1
            else MOST_PAIRS
        )
        return min(most_pairs(len(free)), max(1, int(affordable)))

    def pairs(self, columns: Integers, size: int) -> Pairs:
        axes = {
            c: coarse_axis(self.counts[c], self.categorical[c], self.n_special[c], size)
            for c in np.unique(columns).tolist()
        }
        return Pairs(columns, axes)

    def steps(self, l2: float) -> StepParams:
        """More rows leave less noise to guard against, and make a pass over them dearer."""
        n_steps = int(np.clip(np.sqrt(self.n_rows / ROWS_PER_STEP), 1, MOST_STEPS))
        n_in_all = self.n_rows * self.n_blocks  # The mean of the blocks smooths bolder steps.
        usual = float(np.clip(0.1 * np.sqrt(n_in_all / 50_000), 0.1, 0.4))
        usual = min(PROPOSING_RATE * usual, FASTEST_RATE) if self.only_proposes else usual
        rate = self.learning_rate or usual
        return StepParams(l2, 1.0, self.max_leaf_value, rate, n_steps, 1.0, SEARCHED_SHARE)


class StageResult(NamedTuple):
    """One stage's outcome."""

    tables: Floats  # outputs × cells × the members of all boosters
    rounds: list[int]
    losses: list[float]
    kept: int
    loss: float
    dispersion: float
    finished: bool  # False if `max_rounds` cut it short
    exchanges: Counter[int]  # rows, by round


class Outcome(NamedTuple):
    intercepts: Floats  # outputs × members, to add to the first scores
    curves: StageResult
    in_use: Booleans  # the features that may have a curve
    screened: Integers  # the likeliest pairs, as pairs × 2
    allowed: Integers  # the members that may use each
    pairs: Pairs | None = None
    pair_tables: StageResult | None = None

    @property
    def n_rounds(self) -> int:
        return sum(stage.kept for stage in self.stages)

    @property
    def stages(self) -> list[StageResult]:
        return [self.curves] if self.pair_tables is None else [self.curves, self.pair_tables]


def train_curves(boosters: Boosters, params: BoostingParams, report: ProgressCallback) -> Outcome:
    varies = np.array([np.count_nonzero(counts) > 1 for counts in params.counts])
    in_use = varies & params.is_input
    curves = _train_stage(boosters, _curve_stage(params, in_use), params, 0, report)
    if calendar := with_patterns(boosters, params.calendar):
        in_use[[each.column for each in calendar]] = True
        curves = _add_calendar(boosters, params, curves, in_use, calendar, report)
    intercepts = np.mean(boosters.query(NewtonBooster.intercepts), axis=0)
    chosen, allowed = _choose_pairs(
        boosters, params, curves, np.flatnonzero(in_use & ~params.is_alone)
    )
    return Outcome(intercepts, curves, in_use, chosen, allowed)


def train_pairs(
    boosters: Boosters, params: BoostingParams, outcome: Outcome, report: ProgressCallback
) -> Outcome:
    curves, chosen, allowed = outcome.curves, outcome.screened, outcome.allowed
    if len(chosen) == 0:
        return outcome
    pairs = params.pairs(chosen, params.pair_cells)
    stage, asked_for = _pair_stage(params, pairs, allowed), params.interactions is not None
    report_pairs = _after(curves.rounds[-1], report)
    pair_tables = _train_stage(
        boosters, stage, params, ROUNDS_PER_CHECK * asked_for, report_pairs, curves.losses[0]
    )
    if asked_for:
        return outcome._replace(pairs=pairs, pair_tables=pair_tables)
    pair_tables = _drop_weak_pairs(boosters, pair_tables, pairs)
    if pair_tables.loss < curves.loss * (1 - PAIR_GAIN):
        return outcome._replace(pairs=pairs, pair_tables=pair_tables)
    boosters.update(NewtonBooster.rewind, False, np.ones(len(chosen), bool))
    return outcome


def _curve_stage(params: BoostingParams, in_use: Booleans) -> Stage:
    n_cells = np.array([[len(counts)] for counts in params.counts])
    tables = TableLayout(
        shapes=n_cells,
        categorical=params.categorical[:, None],
        n_special=params.n_special[:, None],
        signs=params.signs,
        allowed=in_use * ALL_MEMBERS,
    )
    return Stage(
        tables, None, min((int(in_use.sum()) + 1) // 2, MOST_DRAWN), params.steps(CURVE_L2)
    )


def _pair_stage(params: BoostingParams, pairs: Pairs, allowed: Integers) -> Stage:
    tables = TableLayout(
        shapes=pairs.shapes,
        categorical=params.categorical[pairs.columns],
        n_special=params.n_special[pairs.columns],
        signs=np.zeros(len(allowed), int),
        allowed=allowed,
    )
    return Stage(tables, pairs, PAIRS_DRAWN, params.steps(PAIR_L2 * params.pair_resolution))


def _add_calendar(
    boosters: Boosters,
    params: BoostingParams,
    curves: StageResult,
    in_use: Booleans,
    calendar: list[CalendarColumn],
    report: ProgressCallback,
) -> StageResult:
    """Go on with the curves, now with the calendar features.

    A date's own curve can fit a season too, but cannot carry it into next year. So that curve
    starts again from nothing. It still takes a share of the season, and a share of that share when
    it starts once more.
    """
    stage = _curve_stage(params, in_use)._replace(resumes=True)
    is_date = np.isin(np.arange(len(in_use)), [each.source.date for each in calendar])
    for _ in range(DATE_RESTARTS):
        boosters.update(NewtonBooster.rewind, False, is_date)
        n_before, n_checks = curves.kept, curves.rounds.index(curves.kept) + 1
        more = _train_stage(boosters, stage, params, 0, _after(n_before, report), curves.losses[0])
        curves = more._replace(
            rounds=curves.rounds[:n_checks] + [n_before + done for done in more.rounds[1:]],
            losses=curves.losses[:n_checks] + more.losses[1:],
            kept=n_before + more.kept,
            exchanges=curves.exchanges
            + Counter({n_before + r: n for r, n in more.exchanges.items()}),
        )
    return curves


def _after(n_rounds: int, report: ProgressCallback) -> ProgressCallback:
    return lambda done, total: report(n_rounds + done, total)


def most_pairs(n_columns: int) -> int:
    return min(PAIRS_PER_COLUMN * n_columns, MOST_PAIRS, comb(n_columns, 2))


def _mean_loss(results: list[Evaluation]) -> float:
    """NaN where no row is out of any bag."""
    total, weight, _ = np.sum(results, axis=0).tolist()
    return float(total / weight) if weight else np.nan


def _all_tables(boosters: Boosters) -> Floats:
    return np.concatenate(boosters.query(NewtonBooster.tables), axis=2)


def _train_stage(
    boosters: Boosters,
    stage: Stage,
    params: BoostingParams,
    least_rounds: int,
    report: ProgressCallback,
    null_loss: float | None = None,
) -> StageResult:
    rounds, losses = [0], [_mean_loss(boosters.update(NewtonBooster.begin, stage))]
    overshoot = 1.0 if params.has_holdout else OVERSHOOT
    patience = max(2 * ROUNDS_PER_CHECK, PATIENCE / np.sqrt(stage.params.n_steps))
    tolerance = PROPOSING_TOLERANCE if params.only_proposes else TOLERANCE
    if params.only_proposes:
        n_columns = np.count_nonzero(stage.tables.allowed)
        patience = max(ROUNDS_PER_CHECK, DRAWS_OF_EACH_COLUMN * n_columns / MOST_DRAWN)
    best = last_gain = kept = 0  # indices into `rounds`
    least_rounds = ROUNDS_WITHOUT_EVALUATION if np.isnan(losses[0]) else least_rounds
    keep = stalled = not stage.tables.allowed.any()
    while rounds[-1] < params.max_rounds and not stalled:
        n_rounds = min(ROUNDS_PER_CHECK, params.max_rounds - rounds[-1])
        losses.append(_mean_loss(boosters.update(NewtonBooster.train, n_rounds, keep)))
        rounds.append(rounds[-1] + n_rounds)
        now = len(rounds) - 1
        best = now if losses[now] < losses[best] else best
        size = max(losses[last_gain], params.least_loss_share * (null_loss or losses[0]))
        if losses[now] < losses[last_gain] - tolerance * size * max(1, rounds[now] / LONG_RUN) ** 2:
            last_gain = now
        if keep := now <= round(best * overshoot) or rounds[now] <= least_rounds:
            kept = now
        waited = rounds[now] - rounds[last_gain]
        stalled = waited >= max(patience, PATIENCE_SHARE * rounds[last_gain], least_rounds)
        report(rounds[now], 0)
    last = boosters.update(NewtonBooster.rewind, keep, np.zeros(len(stage.tables.allowed), bool))
    return StageResult(
        tables=_all_tables(boosters),
        rounds=rounds,
        losses=losses,
        kept=rounds[kept],
        loss=_mean_loss(last),
        dispersion=sum(each.dispersion for each in last) / len(last),
        finished=stalled or not keep,
        exchanges=sum(map(Counter, boosters.query(NewtonBooster.exchanges)), Counter[int]()),
    )


def _choose_pairs(
    boosters: Boosters, params: BoostingParams, curves: StageResult, free: Integers
) -> tuple[Integers, Integers]:
    """The pairs to train, and the members that may use each."""
    wanted = params.interactions
    if isinstance(wanted, np.ndarray):
        return wanted, np.full(len(wanted), ALL_MEMBERS)
    if wanted == 0 or len(free) < 2 or (wanted is None and np.isnan(curves.loss)):
        return np.empty((0, 2), int), np.empty(0, int)

    count = params.most_pairs(free) if wanted is None else wanted
    choose = select_top_k_per_member if wanted is None else select_top_k
    columns, may_use = _columns_to_screen(params, curves, free, choose)
    ends = np.transpose(np.triu_indices(len(columns), 1))
    for each in params.calendar:  # A date fixes its time of year, so they have no interaction.
        if each.source.part is TIME_OF_YEAR:
            ends = ends[(columns[ends] != (each.source.date, each.column)).any(axis=1)]
    if len(candidates := columns[ends]) == 0:
        return candidates, np.empty(0, int)
    n_rows = min(SCREENING_ROWS, SCREENING_WORK // len(candidates))
    screened = params.pairs(candidates, SCREENING_CELLS)
    interaction_gain = np.where(
        may_use[ends].all(axis=1),
        sum(boosters.query(NewtonBooster.interaction_gain, screened, n_rows)),
        -np.inf,
    )
    top, may_use_top = choose(interaction_gain, count)
    return candidates[top], may_use_top @ MEMBER_BITS.astype(int)


def _columns_to_screen(
    params: BoostingParams, curves: StageResult, free: Integers, choose: SelectTopK
) -> tuple[Integers, Booleans]:
    """The columns with the strongest curves, in order, and the members that may pair each."""
    if len(free) <= MOST_SCREENED:
        return free, np.ones((len(free), N_MEMBERS), bool)
    by_member = curves.tables.reshape(*curves.tables.shape[:2], -1, N_MEMBERS).mean(axis=2)
    counts, n_cells = np.concatenate(params.counts), list(map(len, params.counts))
    by_column = [strengths(by_member[..., [m]], counts, n_cells)[free] for m in range(N_MEMBERS)]
    top, may_use = choose(np.transpose(by_column), MOST_SCREENED)
    order = np.argsort(top)
    return free[top[order]], may_use[order]


def strengths(tables: Floats, counts: Floats, n_cells: Sequence[int] | Integers) -> Floats:
    """The variance of each table over the training rows, times their weight."""
    starts, values = np.cumsum(n_cells) - n_cells, tables.mean(axis=2, dtype=np.float64)
    weight, first, second = (np.add.reduceat(counts * values**k, starts, axis=1) for k in range(3))
    return np.asarray((second - first**2 / weight).sum(axis=0))


def _drop_weak_pairs(boosters: Boosters, pair_tables: StageResult, pairs: Pairs) -> StageResult:
    by_pair = strengths(
        pair_tables.tables,
        np.sum(boosters.query(NewtonBooster.counts), axis=0),
        pairs.shapes.prod(axis=1),
    )
    order, dropped = np.argsort(by_pair, kind="stable"), np.zeros(len(by_pair), bool)
    dropped[order] = np.cumsum(by_pair[order]) <= WEAK_SHARE * by_pair.sum()
    loss = _mean_loss(boosters.update(NewtonBooster.rewind, False, dropped))
    return pair_tables._replace(tables=_all_tables(boosters), loss=loss)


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
