"""The solver's fit, within a number of round trips: first the curves, and then the pairs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._losses.base import Loss
from collaboost._solver.cells import Limits, plan_cells
from collaboost._solver.posterior import Posterior
from collaboost._solver.smooth import Candidates, Growth
from collaboost._solver.sparse import SparseModel, fit_sparse, fit_values
from collaboost._solver.tables import Column
from collaboost._training.candidates import MOST_COLUMNS, Columns
from collaboost._training.sites import screening
from collaboost._training.sites.planning import Outlook, Planner, outlook_of
from collaboost._training.sites.quadratic import MOST_DAMPING
from collaboost._training.sites.runs import SiteColumn
from collaboost._training.sites.sums import NEAR, Fetch, SiteSums

# The round trips for sums by the end of each stage. With three of other kinds, there are 40.
CURVES_TRIPS, PAIRS_TRIPS, REFINED_TRIPS, MOST_TRIPS = 10, 18, 26, 37
SETTLED = 0.1  # the last move, as a log-likelihood
DIVERGED = 1.01  # times the deviance of the first constant
MOST_PAIRED, PAIR_CELLS = 10, 16
# An untried pair is expected to have this share of its curves' variance.
PAIR_SHARE = 0.1
# A function is not asked for if its variance is under this share of a row's noise. That is the
# same however many rows there are, so messages do not grow with them.
LEAST_SIGNAL = 3e-5


class Solution(NamedTuple):
    sums: SiteSums
    smooth: Posterior
    sparse: SparseModel
    is_settled: bool
    planners: list[Planner]


def solve(
    *,
    loss: Loss,
    columns: Columns,
    by_site: Sequence[Sequence[SiteColumn]],
    most_parameters: Sequence[int],
    stratum: int | None,
    interactions: int | Integers | None,
    limits: Limits,
    fetch: Fetch,
) -> Solution:
    curves = _curves(columns, stratum, len(by_site))
    planners = [
        Planner.of(curves, own, most, loss.n_outputs) for own, most in zip(by_site, most_parameters)
    ]
    sums = SiteSums(loss, fetch, [planner.first_with_detail() for planner in planners])
    jumps = {c: screening.jumps(c, sums.sites, sums.first, columns.least) for c in curves}
    strengths = screening.strengths(sums.sites, sums.first)
    planners = [planner.with_steps(jumps) for planner in planners]
    sums.ask_for([planner.first for planner in planners])

    sums.most_trips = CURVES_TRIPS
    curves.sort(key=lambda column: (not column.is_stratum, -strengths[column.index]))
    candidates = Candidates(
        columns=curves[:MOST_COLUMNS],
        pairs=[],
        pairs_are_required=isinstance(interactions, np.ndarray),
        n_columns=len(curves[:MOST_COLUMNS]),
        n_pairs=0,
        least_observations=columns.least,
        clarity=1.0,
    )
    growth = Growth(sums, candidates)
    growth.settle()
    smooth, untried = growth.posterior, _pairs(columns, interactions, growth.posterior, strengths)

    def grow_again(pairs: list[Outlook], most_trips: int) -> None:
        outlooks, sums.most_trips = [*map(outlook_of, smooth.terms), *pairs], most_trips
        least = LEAST_SIGNAL * smooth.dispersion * smooth.noise.n_rows / sums.model.hessians.mean()
        if sums.ask_for([planner.plan(outlooks, least) for planner in planners]) or pairs:
            growth.offer([each.table for each in pairs], len(untried))
            growth.settle()

    grow_again(untried, PAIRS_TRIPS)
    # The room that went to trying pairs now goes to the terms that were kept.
    was_full = any(site.size >= planner.most for site, planner in zip(sums.sites, planners))
    if was_full or any(len(term.table) == 2 for term in smooth.terms):
        grow_again([], REFINED_TRIPS)
    growth.drop_weak_curves()

    sums.hand_over(smooth)
    plan = plan_cells(smooth, columns.least, limits, is_small=True)
    sums.most_trips, sums.may_lose = MOST_TRIPS, True
    return Solution(sums, smooth, *_settled(sums, fit_sparse(smooth, plan)), planners)


def _curves(columns: Columns, stratum: int | None, n_sites: int) -> list[Column]:
    found = [
        columns.of_curve(index, np.zeros(sums.shape[1]))
        for index, sums in columns.bin_sums.items()
        if index != stratum
    ]
    if stratum is not None:  # However small a site is, it keeps its level.
        levels = np.arange(n_sites + 1)
        found.append(replace(replace(columns, least=0).column(stratum, levels), is_stratum=True))
    return found


def _pairs(
    columns: Columns, interactions: int | Integers | None, smooth: Posterior, strengths: Floats
) -> list[Outlook]:
    """Those that were named, or else those of the columns that matter most, alone and together."""
    sizes = {}
    for term in smooth.terms:
        (column,) = term.table
        if not (column.sign or column.is_stratum):
            shares = column.weights / column.weights.sum()
            sizes[column.index] = (shares @ (term.values - shares @ term.values) ** 2).sum()
    variances: dict[tuple[int, ...], float] = {}
    if isinstance(interactions, np.ndarray):
        variances = dict.fromkeys(map(tuple, interactions.tolist()), 1.0)
    elif interactions != 0:
        by_strength = sum(sizes.values()) * strengths / strengths.sum()
        merits = {index: float(size * by_strength[index]) ** 0.25 for index, size in sizes.items()}
        paired = sorted(merits, key=lambda index: -merits[index])[:MOST_PAIRED]
        for down, across in combinations(sorted(paired), 2):
            variances[down, across] = PAIR_SHARE * merits[down] * merits[across]
    sides = {
        index: columns.of_pair(index, columns.bin_sums[index][0], PAIR_CELLS)
        for index in {index for pair in variances for index in pair}
    }
    return [Outlook(tuple(map(sides.__getitem__, pair)), own) for pair, own in variances.items()]


def _settled(sums: SiteSums, sparse: SparseModel) -> tuple[SparseModel, bool]:
    """The sites' gradients are exact, so errors of curvature fade with each fetch."""
    model, posterior = sums.model, sparse.posterior
    for _ in range(MOST_TRIPS - sums.n_trips):
        if sums.distance(sparse.posterior.scores) <= SETTLED:
            break
        sums.fetch(sparse.posterior.scores)
        sparse = fit_values(sparse.posterior, sparse.terms)
    distance, sums.most_trips = sums.distance(sparse.posterior.scores), 0
    is_settled = distance < NEAR and not model.damping
    if distance > NEAR:  # No site has seen these scores, so it goes back to the last that they did.
        model.damping = MOST_DAMPING
        sparse = fit_values(sparse.posterior, sparse.terms)
    model.damping = 0
    if model.noise.deviance > DIVERGED * (posterior.first_noise or model.noise).deviance:
        raise ValueError(
            "The fit did not converge: it suits the sites' rows less than a constant does. Try "
            "site_intercepts, interactions=0 or fewer columns."
        )
    return sparse, is_settled
