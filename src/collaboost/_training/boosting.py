"""The boosting rounds: how long their steps are, and when they stop. Curves come first.

The constants were chosen on the tuning tables that docs/benchmarks.md lists.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._boosting.bags import ALL_MEMBERS
from collaboost._boosting.booster import Evaluation, NewtonBooster, Stage
from collaboost._boosting.curve_steps import StepParams
from collaboost._boosting.pairs import Pairs
from collaboost._boosting.shape_search import MOST_STEPS, TableLayout
from collaboost._features.calendar import column_of
from collaboost._progress import ProgressCallback
from collaboost._training.named_terms import NO_PAIRS
from collaboost._training.seasonality import seasonal_columns
from collaboost._training.training import Training

ROUNDS_PER_CHECK = 10
# Training waits this many rounds of one step for a gain, or this share of the rounds so far.
PATIENCE, PATIENCE_SHARE = 100, 0.25
# A gain is this share of the loss. Past a long run it must be more, or separable data never ends.
TOLERANCE, LONG_RUN = 1e-4, 400
# Out of bag, a row is scored by 4 members. All 16 have less variance, and gain from training
# longer.
OVERSHOOT = 1.15
ROUNDS_WITHOUT_EVALUATION = 100
# The rate is the lowest up to so many rows, and then grows with their square root.
LOWEST_RATE, HIGHEST_RATE, ROWS_AT_LOWEST_RATE = 0.1, 0.4, 50_000
ROWS_PER_STEP = 500
# Boosting that only proposes terms takes longer steps, and stops at a coarser tolerance.
PROPOSING_RATE, FASTEST_RATE, PROPOSING_TOLERANCE = 3.0, 0.6, 2e-3
# With many rows, that rises to a share of what has been gained, so a faint or slow start is not
# cut short. With fewer, rounds are cheap, and the solver's prior needs the loss that they reach.
MANY_ROWS, GAINED_SHARE, COARSEST_TOLERANCE = 5000, 0.05, 2e-2
MOST_DRAWN, DRAWS_OF_EACH_COLUMN = 256, 2
DATE_RESTARTS = 2


class StageResult(NamedTuple):
    """One stage's outcome."""

    tables: Floats  # outputs × cells × the members of all boosters
    rounds: list[int]
    losses: list[float]
    kept: int
    loss: float
    finished: bool  # False if `max_rounds` cut it short
    exchanges: Counter[int]  # rows, by round


class Outcome(NamedTuple):
    curves: StageResult
    in_use: Booleans  # the features that may have a curve
    screened: Integers = NO_PAIRS  # the likeliest pairs, as pairs × 2
    allowed: Integers = np.empty(0, int)  # the members that may use each
    pairs: Pairs | None = None
    pair_tables: StageResult | None = None

    @property
    def n_rounds(self) -> int:
        return sum(stage.kept for stage in self.stages)

    @property
    def stages(self) -> list[StageResult]:
        return [self.curves] if self.pair_tables is None else [self.curves, self.pair_tables]


class Stopping(NamedTuple):
    patience: float  # in rounds without a gain
    tolerance: float
    only_proposes: bool = False
    least_rounds: int = 0
    null_loss: float | None = None  # a constant's, if the stage does not start from one


def step_params(training: Training, only_proposes: bool, l2: float = 1.0) -> StepParams:
    """More rows leave less noise to guard against, and make a pass over them dearer."""
    n_in_all = training.block_size * len(training.blocks)  # Their mean smooths bolder steps.
    rate = LOWEST_RATE * np.sqrt(n_in_all / ROWS_AT_LOWEST_RATE)
    rate = float(np.clip(rate, LOWEST_RATE, HIGHEST_RATE))
    if only_proposes:
        rate = min(PROPOSING_RATE * rate, FASTEST_RATE)
    given = training.options.learning_rate
    return StepParams(
        l2=l2,
        noise=1.0,
        max_leaf_value=training.loss.max_leaf_value,
        learning_rate=rate if isinstance(given, str) else float(given),
        n_steps=int(np.clip(np.sqrt(training.block_size / ROWS_PER_STEP), 1, MOST_STEPS)),
    )


def stopping_of(stage: Stage, only_proposes: bool) -> Stopping:
    if not only_proposes:
        return Stopping(PATIENCE / np.sqrt(stage.params.n_steps), TOLERANCE)
    n_rounds = DRAWS_OF_EACH_COLUMN * np.count_nonzero(stage.tables.allowed) / MOST_DRAWN
    return Stopping(max(ROUNDS_PER_CHECK, n_rounds), PROPOSING_TOLERANCE, only_proposes=True)


def train_stage(
    training: Training, stage: Stage, stopping: Stopping, report: ProgressCallback
) -> StageResult:
    boosters, options = training.boosters, training.options
    rounds, losses = [0], [mean_loss(boosters.update(NewtonBooster.begin, stage))]
    has_holdout = options.validation is not None or options.peer_review  # No member holds those.
    overshoot = 1.0 if has_holdout else OVERSHOOT
    least_rounds = ROUNDS_WITHOUT_EVALUATION if np.isnan(losses[0]) else stopping.least_rounds
    least_loss = training.loss.least_loss_share * (stopping.null_loss or losses[0])
    stops_sooner = (
        stopping.only_proposes and training.block_size * len(training.blocks) >= MANY_ROWS
    )
    best = last_gain = kept = 0  # indices into `rounds`
    keep = stalled = not stage.tables.allowed.any()
    while rounds[-1] < options.max_rounds and not stalled:
        n_rounds = min(ROUNDS_PER_CHECK, options.max_rounds - rounds[-1])
        losses.append(mean_loss(boosters.update(NewtonBooster.train, n_rounds, keep)))
        rounds.append(rounds[-1] + n_rounds)
        now = len(rounds) - 1
        best = now if losses[now] < losses[best] else best
        loss, gained = max(losses[last_gain], least_loss), losses[0] - losses[last_gain]
        least_gain = min(GAINED_SHARE * gained, COARSEST_TOLERANCE * loss) if stops_sooner else 0
        least_gain = max(stopping.tolerance * loss, least_gain)
        if losses[now] < losses[last_gain] - least_gain * max(1, rounds[now] / LONG_RUN) ** 2:
            last_gain = now
        if keep := now <= round(best * overshoot) or rounds[now] <= least_rounds:
            kept = now
        patience = max(stopping.patience, PATIENCE_SHARE * rounds[last_gain], least_rounds)
        stalled = rounds[now] - rounds[last_gain] >= patience
        report(rounds[now], 0)
    last = boosters.update(NewtonBooster.rewind, keep, np.zeros(len(stage.tables.allowed), bool))
    return StageResult(
        tables=all_tables(training),
        rounds=rounds,
        losses=losses,
        kept=rounds[kept],
        loss=mean_loss(last),
        finished=stalled or not keep,
        exchanges=sum(map(Counter, boosters.query(NewtonBooster.exchanges)), Counter[int]()),
    )


def mean_loss(results: list[Evaluation]) -> float:
    """NaN where no row is out of any bag."""
    total, weight = np.sum(results, axis=0).tolist()
    return float(total / weight) if weight else np.nan


def all_tables(training: Training) -> Floats:
    return np.concatenate(training.boosters.query(NewtonBooster.tables), axis=2)


def after(n_rounds: int, report: ProgressCallback) -> ProgressCallback:
    return lambda done, total: report(n_rounds + done, total)


def train_curves(training: Training, only_proposes: bool, report: ProgressCallback) -> Outcome:
    varies = np.array([np.count_nonzero(counts) > 1 for counts in training.info.counts])
    in_use = varies & [feature.calendar is None for feature in training.features]
    stage = _curve_stage(training, in_use, only_proposes)
    curves = train_stage(training, stage, stopping_of(stage, only_proposes), report)
    if not (seasonal := seasonal_columns(training)):
        return Outcome(curves, in_use)

    # A date's own curve can fit a season too, but cannot carry it into next year. So that curve
    # starts again from nothing. It still takes a share of the season, and a share of that share
    # when it starts once more.
    in_use[seasonal] = True
    dates = [column_of(index, training.features) for index in seasonal]
    stage = _curve_stage(training, in_use, only_proposes)._replace(resumes=True)
    stopping = stopping_of(stage, only_proposes)._replace(null_loss=curves.losses[0])
    for _ in range(DATE_RESTARTS):
        training.boosters.update(NewtonBooster.rewind, False, np.isin(range(len(in_use)), dates))
        more = train_stage(training, stage, stopping, after(curves.kept, report))
        curves = _continued(curves, more)
    return Outcome(curves, in_use)


def _curve_stage(training: Training, in_use: Booleans, only_proposes: bool) -> Stage:
    tables = TableLayout(
        shapes=training.n_cells[:, None],
        categorical=training.is_unordered[:, None],
        n_special=training.n_special[:, None],
        signs=training.named.signs,
        allowed=in_use * ALL_MEMBERS,
    )
    n_drawn = min((int(in_use.sum()) + 1) // 2, MOST_DRAWN)
    return Stage(tables, None, n_drawn, step_params(training, only_proposes))


def _continued(first: StageResult, second: StageResult) -> StageResult:
    """The second began from the rounds that the first kept."""
    n_checks = first.rounds.index(first.kept) + 1
    exchanges = Counter({first.kept + done: n for done, n in second.exchanges.items()})
    return second._replace(
        rounds=first.rounds[:n_checks] + [first.kept + done for done in second.rounds[1:]],
        losses=first.losses[:n_checks] + second.losses[1:],
        kept=first.kept + second.kept,
        exchanges=first.exchanges + exchanges,
    )


def mean_curves(training: Training, tables: Floats) -> list[Floats]:
    """By feature, the first output's."""
    return np.split(tables[0].mean(axis=1), np.cumsum(training.n_cells)[:-1])


def strengths(tables: Floats, counts: Floats, n_cells: Integers) -> Floats:
    """The variance of each table over the training rows, times their weight."""
    starts, values = np.cumsum(n_cells) - n_cells, tables.mean(axis=2, dtype=np.float64)
    weight, first, second = (np.add.reduceat(counts * values**k, starts, axis=1) for k in range(3))
    return np.asarray((second - first**2 / weight).sum(axis=0))
