"""From a trained model to the small one that is returned, and the curve of what size costs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature
from collaboost._messages import counted
from collaboost._model.terms import Term
from collaboost._training.newton.member_tables import MemberTable
from collaboost._training.newton.stages import Outcome
from collaboost._training.simplify.out_of_bag import MemberFit, OutOfBag
from collaboost._training.simplify.problem import Candidate, Limits, Problem
from collaboost._training.simplify.search import ever_smaller, within_limits, within_tolerance
from collaboost._training.simplify.terms import coarse_term

# The small model may diverge from the full one by this share of the held-out loss, but by no more
# than this share of what the full model gains over a constant.
LOSS_SHARE, GAIN_SHARE = 0.0015, 0.02
# A loss below this share of a constant's counts as that much, or separable data would keep all.
LEAST_LOSS = 0.03
# Chance seldom gives a held-out gain of this log-likelihood, plus the log of the columns tried.
CHANCE_EVIDENCE = 2.0
CELLS_PER_NAMED_PAIR = 4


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


def tolerance_for(problem: Problem, outcome: Outcome, n_effective: float, n_columns: int) -> float:
    """The divergence from the full model that is not worth any cells."""
    last, loss, whole = outcome.stages[-1], problem.loss, problem.constant.divergence
    if np.isnan(last.loss):  # No row was held out.
        return LOSS_SHARE * whole
    level = max(loss.noise_level(last.loss, last.dispersion), LEAST_LOSS * whole)
    fall = max(0.0, outcome.curves.losses[0] - last.loss)
    evidence = loss.evidence(n_effective * fall, max(last.dispersion, 1e-12))
    # A gain that chance could give is mostly noise, and so are the terms behind it.
    doubt = np.exp(min(CHANCE_EVIDENCE + np.log(n_columns), n_effective / 20) - evidence)
    return float(max(min(LOSS_SHARE * level, GAIN_SHARE * whole), doubt * whole))


def simplify(
    problem: Problem,
    tables: Sequence[MemberTable],
    features: Sequence[Feature],
    tolerance: float,
    size: SizeOptions,
    scale: float,
) -> SmallModel:
    tolerance = max(tolerance, 1e-12)
    if not size.simplify:  # Only the limits make it smaller.
        tolerance = min(tolerance, LOSS_SHARE * problem.constant.divergence) / 20
    path = within_tolerance(problem, tolerance)
    chosen = largest = path[-1]
    if problem.constant.divergence <= tolerance and not problem.layout.least_leaves.any():
        chosen = problem.constant
    if not size.limits.allow(chosen.n_cells, len(chosen.terms)):
        chosen = within_limits(problem, chosen, size.limits)
    out_of_bag = OutOfBag(problem)
    others = [path[0], largest, *ever_smaller(problem, largest), problem.constant]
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
