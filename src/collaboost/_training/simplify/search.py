"""Choosing the price of a cell: for a tolerated divergence, or for a limit on the size."""

from collections.abc import Iterator

import numpy as np

from collaboost._arrays import Integers
from collaboost._training.simplify.problem import UNLIMITED, Candidate, Limits, Problem

# The first price would let about this many cells for each term use up the tolerance.
FIRST_CELLS_PER_TERM, FEWEST_FIRST_CELLS = 30, 1000
# The tolerance is multiplied by these at these numbers of cells: a few more cells are cheap in a
# small model, and a large one is hard to read.
LENIENCY_CELLS, LENIENCY = (6, 36, 90, 120, 190), (0.1, 0.6, 0.6, 1.0, 2.5)
UNREADABLE = 1000
MOST_RESTARTS, MOST_PASSES = 2, 80
# To swap cells, a model at its limit grows at these shares of its price, and is cut down again.
SWAP_PRICES = 0.7, 0.4
DROP = 1e100  # No term is worth this price.


def _curves_and_pairs_in_use(problem: Problem, candidate: Candidate) -> Integers:
    """The weakest first, so that what a dropped term held can move to the others."""
    order = np.argsort(candidate.tables.gains, kind="stable")
    return order[(candidate.tables.n_leaves[order] > 0) | ~problem.is_pair[order]]


def _step(
    problem: Problem, start: Candidate, price: float, limits: Limits = UNLIMITED
) -> Candidate:
    return problem.refit(start, price, _curves_and_pairs_in_use(problem, start), limits)


def within_tolerance(problem: Problem, tolerance: float) -> list[Candidate]:
    """Ever smaller models, of which the last is the smallest within `tolerance`."""

    def used(candidate: Candidate) -> float:
        """As a share of what is tolerated."""
        leniency = float(np.interp(candidate.n_cells, LENIENCY_CELLS, LENIENCY))
        return candidate.divergence / tolerance / leniency

    n_cells = max(FEWEST_FIRST_CELLS, FIRST_CELLS_PER_TERM * len(problem.is_pair))
    for restart in range(MOST_RESTARTS + 1):
        path = [_step(problem, problem.full, tolerance / n_cells / 8**restart)]
        if used(path[0]) > 1:
            path = [_step(problem, path[0], path[0].price)]
        if used(path[0]) <= 1:
            break
    while len(path) < MOST_PASSES and not _is_least(problem, last := path[-1]):
        # The divergence grows about as the price to the power 2/3.
        growth = min(max(max(used(last), 1e-3) ** -0.75, 1.3), 4)
        smaller = _step(problem, last, last.price * growth)
        if used(smaller) > 1:  # The others may yet take up what was dropped.
            smaller = problem.refit(smaller, smaller.price, smaller.terms)
        if used(smaller) > 1:
            break
        if smaller.n_cells <= UNREADABLE:  # No larger one can be chosen now, and each holds rows.
            del path[1:]
        path.append(smaller)
    # Nobody will read a model this large, and it diverges more on new rows than on the sample.
    allowed = min(1.0, UNREADABLE / max(path[-1].n_cells, 1))
    while len(path) > 1 and used(path[-1]) > allowed:
        path.pop()
    return path


def _is_least(problem: Problem, candidate: Candidate) -> bool:
    return bool((candidate.tables.n_leaves <= problem.layout.least_leaves).all())


def ever_smaller(problem: Problem, start: Candidate) -> Iterator[Candidate]:
    """Models of about half the size each, for the curve of sizes."""
    n_cells, last = start.n_cells, start
    for _ in range(MOST_PASSES):
        if _is_least(problem, last) or last.n_cells < 8:
            break
        last = problem.refit(last, last.price * 2.5, last.terms)
        if last.n_cells <= 0.6 * n_cells:
            yield (last := problem.refit(last, last.price, last.terms))
            n_cells = last.n_cells


def within_limits(problem: Problem, start: Candidate, limits: Limits) -> Candidate:
    """The better of `start` cut down and of a model built up from nothing.

    Cutting down keeps terms that work together, and building up finds the one column that can
    stand for many. Neither goes below the price of `start`, whose cells are all that are wanted.
    """
    both = _cut_down(problem, start, limits), _build_up(problem, start.price, limits)
    filled = (_fill(problem, each, start.price, limits) for each in both)
    best = min(filled, key=lambda candidate: candidate.divergence)
    for share in SWAP_PRICES:
        strongest = np.argsort(-best.tables.gains, kind="stable")
        larger = problem.refit(best, max(share * best.price, start.price), strongest)
        swapped = _fill(problem, _cut_down(problem, larger, limits), start.price, limits)
        best = min(best, swapped, key=lambda candidate: candidate.divergence)
    return best


def _cut_down(problem: Problem, found: Candidate, limits: Limits) -> Candidate:
    while found.n_cells > limits.max_cells:
        growth = 2.0 if found.n_cells > 2 * limits.max_cells else 1.25
        found = _step(problem, found, found.price * growth)
    while (excess := len(found.terms) - limits.max_terms) > 0:
        optional = found.terms[problem.layout.least_leaves[found.terms] == 0]
        fewer = problem.refit(found, DROP, optional[: 1 + excess // 4])
        found = problem.refit(fewer, found.price, fewer.terms, limits)
    return found


def _build_up(problem: Problem, least_price: float, limits: Limits) -> Candidate:
    price = max(problem.constant.divergence / 2, least_price)
    found = problem.refit(
        problem.constant,
        price,
        np.flatnonzero(problem.layout.least_leaves),
        Limits(max_terms=limits.max_terms),
    )
    found = _cut_down(problem, found, limits)
    while (
        found.n_cells < limits.max_cells - 1
        and len(found.terms) < limits.max_terms
        and price >= least_price
    ):
        found = problem.refit(found, price, np.argsort(-found.tables.gains, kind="stable"), limits)
        price /= 1.4
    return found


def _fill(problem: Problem, found: Candidate, least_price: float, limits: Limits) -> Candidate:
    """Spend the cells that are left, and let the values settle."""
    while found.n_cells < limits.max_cells and found.price > least_price:
        fall = 1.2 if 2 * found.n_cells > limits.max_cells > found.n_cells + 1 else 2.0
        strongest = np.argsort(-found.tables.gains, kind="stable")
        found = problem.refit(found, max(found.price / fall, least_price), strongest, limits)
    price = max(found.price / 2, least_price)
    for _ in range(2):
        found = _step(problem, found, price, limits)
    return found
