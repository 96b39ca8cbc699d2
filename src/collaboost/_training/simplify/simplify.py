"""From a trained model to the small one that is returned, and the curve of what size costs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.executor import Executor
from collaboost._features.feature import Feature
from collaboost._messages import counted
from collaboost._model.terms import Term
from collaboost._training.newton.boosters import BlockBooster, BoosterSetup
from collaboost._training.newton.member_tables import MemberTable
from collaboost._training.newton.stages import BoostingParams, Outcome, StageResult
from collaboost._training.simplify.chance_terms import without_chance_terms
from collaboost._training.simplify.out_of_bag import MemberFit, OutOfBag
from collaboost._training.simplify.problem import UNLIMITED, Candidate, Limits, Problem
from collaboost._training.simplify.sample import join_samples, sample_block, with_mixed_rows
from collaboost._training.simplify.search import ever_smaller, within_limits, within_tolerance
from collaboost._training.simplify.terms import coarse_term

# The small model may diverge from the full one by this share of the held-out loss, but by no more
# than this share of what the full model gains over a constant.
LOSS_SHARE, GAIN_SHARE = 0.0015, 0.02
# Chance seldom gives a held-out gain of this log-likelihood, plus the log of the columns tried.
CHANCE_EVIDENCE = 2.0
CELLS_PER_NAMED_PAIR = 4


@dataclass(frozen=True, kw_only=True)
class Trained:
    """The full model, on the engine's scale."""

    tables: list[MemberTable]
    intercepts: Floats
    outcome: Outcome
    params: BoostingParams


class SizeOptions(NamedTuple):
    simplify: bool
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class SmallModel:
    """Scores and tables are on the engine's scale, and terms on the model's."""

    terms: list[Term]
    intercept: Floats  # to add to the first scores
    tables: list[MemberTable]  # each member's version of the terms, with `intercepts`
    intercepts: Floats
    losses_by_size: dict[int, float]


def check_limits(limits: Limits, n_named_pairs: int) -> None:
    n_cells = CELLS_PER_NAMED_PAIR * n_named_pairs
    named = f"the {counted(n_named_pairs, 'pair')} that interactions names"
    if limits.max_terms < n_named_pairs:
        raise ValueError(f"max_terms={limits.max_terms} cannot hold {named}.")
    if limits.max_cells < n_cells:
        raise ValueError(
            f"max_cells={limits.max_cells} cannot hold {named}: that takes {n_cells} cells."
        )


def needs_simplifying(tables: list[MemberTable], size: SizeOptions) -> bool:
    if size.simplify or size.limits == UNLIMITED:
        return size.simplify and bool(tables)
    n_filled = sum(int(np.count_nonzero(table.counts)) for table in tables)
    return not size.limits.allow(n_filled, len(tables))


def _tolerance(problem: Problem, last: StageResult, doubt: float) -> float:
    """The divergence from the full model that is not worth any cells."""
    whole = problem.constant.divergence
    if np.isnan(last.loss):  # No row was held out.
        return LOSS_SHARE * whole
    least = problem.loss.least_loss_share / 10 * whole  # Or separable data would keep every cell.
    level = max(problem.loss.noise_level(last.loss, last.dispersion), least)
    return max(min(LOSS_SHARE * level, GAIN_SHARE * whole), doubt * whole)


def simplify(
    boosters: Executor[BlockBooster],
    trained: Trained,
    features: Sequence[Feature],
    setup: BoosterSetup,
    size: SizeOptions,
) -> SmallModel:
    loss, params, outcome, tables = setup.loss, trained.params, trained.outcome, trained.tables
    last, n_effective = outcome.stages[-1], sum(boosters.query(BlockBooster.n_effective))

    def evidence_of(fall_in_loss: float) -> float:
        return loss.evidence(n_effective * fall_in_loss, max(last.dispersion, 1e-12))

    # Pairs that were named stay. So does a number of them, unless a limit says otherwise.
    is_named = isinstance(params.interactions, np.ndarray)
    pairs_stay = is_named or (params.interactions is not None and size.limits == UNLIMITED)
    sample = join_samples(boosters.query(sample_block, len(boosters)))
    tables = without_chance_terms(tables, trained.intercepts, sample, loss, evidence_of, pairs_stay)
    sample = with_mixed_rows(
        sample, outcome.n_rounds, size.limits.max_cells, params, loss, setup.seed
    )
    problem = Problem(
        tables,
        trained.intercepts,
        sample,
        loss,
        features,
        params,
        CELLS_PER_NAMED_PAIR * pairs_stay,
    )
    # A gain that chance could give is mostly noise, and so are the terms behind it.
    by_chance = min(CHANCE_EVIDENCE + np.log(len(features)), n_effective / 20)
    doubt = float(np.exp(by_chance - evidence_of(max(0.0, outcome.curves.losses[0] - last.loss))))
    tolerance = _tolerance(problem, last, doubt)
    if not size.simplify:  # Only the limits make it smaller.
        tolerance = min(tolerance, LOSS_SHARE * problem.constant.divergence) / 2000
    return _smallest(
        problem, tables, features, max(tolerance, 1e-12), size.limits, setup.scaling.scale
    )


def _smallest(
    problem: Problem,
    tables: Sequence[MemberTable],
    features: Sequence[Feature],
    tolerance: float,
    limits: Limits,
    scale: float,
) -> SmallModel:
    path = within_tolerance(problem, tolerance)
    chosen = largest = path[-1]
    if problem.constant.divergence <= tolerance and not problem.layout.least_leaves.any():
        chosen = problem.constant
    if not limits.allow(chosen.n_cells, len(chosen.terms)):
        chosen = within_limits(problem, chosen, limits)
    out_of_bag = OutOfBag(problem)
    others = chain([path[0], largest], ever_smaller(problem, largest), [problem.constant])
    losses = {each.n_cells: out_of_bag.fit(each).loss for each in others if each is not chosen}
    members = out_of_bag.fit(chosen)
    terms, intercept = _as_terms(problem, tables, features, chosen, members, scale)
    losses[n_full_cells(tables)] = out_of_bag.full_loss
    losses[sum(term.n_cells for term in terms)] = members.loss
    own_shifts = problem.intercepts - problem.intercepts.mean(axis=1, keepdims=True)
    shifts = members.share * own_shifts + (1 - members.share) * members.shifts
    return SmallModel(
        terms=terms,
        intercept=intercept,
        tables=list(_member_versions(problem, tables, chosen, members)),
        intercepts=chosen.tables.intercept[:, None] + shifts,
        losses_by_size=dict(sorted(losses.items())),
    )


def n_full_cells(tables: Sequence[MemberTable]) -> int:
    firsts = (table.values[..., 0, :].sum(axis=-1)[table.counts > 0] for table in tables)
    return sum(len(np.unique(values)) for values in firsts)


def _as_terms(
    problem: Problem,
    tables: Sequence[MemberTable],
    features: Sequence[Feature],
    chosen: Candidate,
    members: MemberFit,
    scale: float,
) -> tuple[list[Term], Floats]:
    terms, intercept = [], chosen.tables.intercept
    for index in np.flatnonzero(chosen.tables.n_leaves).tolist():
        table, (first, stop) = tables[index], problem.layout.starts[index : index + 2]
        leaves, values = chosen.tables.leaves[first:stop], chosen.tables.values[first:stop]
        by_leaf = members.by_leaf[:, first : first + chosen.tables.n_leaves[index]]
        shares = np.bincount(leaves, table.counts.ravel(), by_leaf.shape[1]) / table.counts.sum()
        spread = (by_leaf - (shares @ by_leaf)[:, None]).std(axis=2).T
        term, average = coarse_term(table, leaves, values * scale, spread[leaves] * scale, features)
        terms.append(term)
        intercept = intercept + average / scale
    return terms, intercept


def _member_versions(
    problem: Problem, tables: Sequence[MemberTable], chosen: Candidate, members: MemberFit
) -> Iterator[MemberTable]:
    for table, (first, stop), n_leaves in zip(
        tables, pairwise(problem.layout.starts), chosen.tables.n_leaves
    ):
        if n_leaves or members.share:
            cells, by_leaf = slice(first, stop), members.by_leaf[:, first:stop].transpose(1, 0, 2)
            whole = problem.by_member[cells] - problem.full.tables.values[cells, :, None]
            own = members.share * whole + (1 - members.share) * by_leaf[chosen.tables.leaves[cells]]
            yield table._replace(values=chosen.tables.values[cells, :, None] + own)
