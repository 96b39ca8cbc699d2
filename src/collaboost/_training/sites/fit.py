"""The solver's fit, within a number of round trips."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Integers
from collaboost._losses.base import Loss
from collaboost._solver.cells import Limits, plan_cells
from collaboost._solver.posterior import Posterior
from collaboost._solver.smooth import Candidates, fit_smooth
from collaboost._solver.sparse import SparseModel, fit_sparse, fit_values
from collaboost._solver.sums import Scores
from collaboost._solver.tables import Column, Layout
from collaboost._training.candidates import MOST_COLUMNS, Columns
from collaboost._training.sites import screening
from collaboost._training.sites.expansion import Expansion
from collaboost._training.sites.parameters import MOST_OF_PAIR, Pair, Parameters, plan_curves
from collaboost._training.sites.quadratic import MOST_DAMPING
from collaboost._training.sites.runs import SiteColumn
from collaboost._training.sites.sums import NEAR, SiteSums

# With two under a constant and four of other kinds, there are at most 40 round trips.
SMOOTH_FETCHES, FETCHES = 22, 34
SETTLED = 0.1  # the last move, as a log-likelihood
DIVERGED = 1.01  # times the deviance of the first constant
MOST_PAIRED, PAIR_CELLS = 10, 16


class Solution(NamedTuple):
    sums: SiteSums
    smooth: Posterior
    sparse: SparseModel
    is_settled: bool


def solve(
    *,
    loss: Loss,
    columns: Columns,
    by_site: Sequence[Sequence[SiteColumn]],
    most_parameters: Sequence[int],
    stratum: int | None,
    interactions: int | Integers | None,
    limits: Limits,
    fetch: Callable[[Sequence[Parameters], Scores], list[Expansion]],
) -> Solution:
    curves = [
        columns.of_curve(index, np.zeros(sums.shape[1]))
        for index, sums in columns.bin_sums.items()
        if index != stratum
    ]
    if stratum is not None:  # However small a site is, it keeps its level.
        levels = np.arange(len(by_site) + 1)
        curves.append(replace(replace(columns, least=0).column(stratum, levels), is_stratum=True))
    named = interactions.tolist() if isinstance(interactions, np.ndarray) else []
    n_outputs, n_spare = loss.n_outputs, MOST_OF_PAIR * len(named)
    sites = [
        plan_curves(curves, own, max(1, most // max(1, n_outputs - 1)), n_outputs, n_spare)
        for own, most in zip(by_site, most_parameters)
    ]
    constant = Scores(Layout([()]), np.zeros((1, n_outputs)))
    first = fetch(sites, constant)
    strengths = screening.strengths(sites, first)
    jumps = {column: screening.jumps(column, sites, first, columns.least) for column in curves}
    sites = [site.with_steps(jumps) for site in sites]
    curves.sort(key=lambda column: (not column.is_stratum, -strengths[column.index]))
    curves = curves[:MOST_COLUMNS]

    free = [column.index for column in curves if not (column.sign or column.is_stratum)]
    pairs: dict[Pair, float] = {(pair[0], pair[1]): 1.0 for pair in named}
    if not isinstance(interactions, np.ndarray) and interactions != 0:
        for down, across in combinations(sorted(free[:MOST_PAIRED]), 2):
            pairs[down, across] = float(strengths[down] * strengths[across]) ** 0.25
    sites = [site.with_pairs(pairs, n_outputs) for site in sites]
    sides: dict[int, Column] = {
        index: columns.of_pair(index, columns.bin_sums[index][0], PAIR_CELLS)
        for index in {index for pair in pairs for index in pair}
    }
    offered = [pair for pair in pairs if named or any(pair in site.products for site in sites)]
    candidates = Candidates(
        columns=curves,
        pairs=[(sides[down], sides[across]) for down, across in offered],
        pairs_are_required=bool(named),
        n_columns=len(curves),
        n_pairs=comb(min(len(free), MOST_PAIRED), 2),
        least_observations=columns.least,
        clarity=1.0,
    )
    sums = SiteSums(loss, sites, lambda scores: fetch(sites, scores))
    sums.model.n_fetches = SMOOTH_FETCHES
    smooth = fit_smooth(sums, candidates, keeps_weak_curves=False)
    plan = plan_cells(smooth, columns.least, limits, is_small=True)
    sums.model.n_fetches += FETCHES - SMOOTH_FETCHES
    sums.model.accepts_any = True
    sparse = fit_sparse(smooth, plan)
    return Solution(sums, smooth, *_settled(sums, sparse))


def _settled(sums: SiteSums, sparse: SparseModel) -> tuple[SparseModel, bool]:
    """The sites' gradients are exact, so errors of curvature fade with each fetch."""
    model = sums.model
    while (distance := sums.distance(sparse.posterior.scores)) > SETTLED and model.n_fetches > 0:
        n_before = model.n_fetches
        sums.fetch(sparse.posterior.scores)
        model.n_fetches = min(model.n_fetches, n_before - 1)
        sparse = fit_values(sparse.posterior, sparse.terms)
    model.n_fetches, is_settled = 0, distance < NEAR and not model.damping
    if distance > NEAR:  # No site has seen these scores, so it goes back to the last that they did.
        model.damping = MOST_DAMPING
        sparse = fit_values(sparse.posterior, sparse.terms)
    model.damping = 0
    if model.noise.deviance > DIVERGED * sum(each.noise.deviance for each in model.first):
        raise ValueError(
            "The fit did not converge: it suits the sites' rows less than a constant does. Try "
            "site_intercepts, interactions=0 or fewer columns."
        )
    return sparse, is_settled
