"""Which functions each site is asked to sum, within the number of parameters that it allows.

A site has a fixed list of functions for each column, and a request takes the first few. The
room goes to those along which the model's terms are expected to vary most.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._solver.basis import curve_blocks
from collaboost._solver.posterior import USUAL_VARIANCES, SmoothTerm
from collaboost._solver.tables import Column, Table, shape_of
from collaboost._training.sites.parameters import Pair, Parameters
from collaboost._training.sites.runs import FEW_RUNS, SiteColumn

# These bound a message's size. Later requests share out no more functions of curves than the first.
FIRST_OF_CURVE, MOST_OF_CURVE, MOST_OF_LEVELS = 10, 30, 60
MOST_OF_CURVES, MOST_OF_PAIRS, MOST_DETAIL = 240, 120, 1500
FINER_SHARE = 0.5  # of the variance of a term's finest functions, for those that it lacks


class Directions(NamedTuple):
    """A column's orthonormal functions at one site, with those that may matter most first."""

    functions: Floats  # runs × functions
    variances: Floats  # under the solver's usual prior
    n_first: int  # that are asked for before anything is known
    is_ordered: bool


def _prior_root(column: Column) -> Floats:
    """Bins × functions."""
    blocks = [b.functions * np.sqrt(USUAL_VARIANCES[b.kind]) for b in curve_blocks(column)]
    return np.hstack([np.zeros((column.n_cells, 1)), *blocks])[column.places]


def _directions(column: Column, prior_root: Floats, own: SiteColumn) -> Directions:
    by_run, roots = own.by_run(prior_root), np.sqrt(own.shares)[:, None]
    if column.is_ordered:
        left, sizes, _ = np.linalg.svd(roots * (by_run - own.shares @ by_run), full_matrices=False)
    else:
        # Each sets one level against the smaller ones, so the first make no thin corner in a pair.
        order = np.argsort(-own.shares, kind="stable")[:-1]
        left = np.linalg.qr(roots * np.c_[np.ones(own.n_runs), np.eye(own.n_runs)[:, order]])[0]
        left = left[:, 1:]
        sizes = np.minimum.accumulate(np.linalg.norm(left.T @ (roots * by_run), axis=1))
    first = most = MOST_OF_LEVELS
    if column.is_ordered and not column.has_named_cuts and own.n_runs > FEW_RUNS:
        # With nearly a function for each run, every pair of runs would be a corner to round.
        n_others = int(np.count_nonzero(own.rows[column.places >= column.n_values]))
        first, most = (min(n, own.n_runs // 2) + n_others for n in (FIRST_OF_CURVE, MOST_OF_CURVE))
    size = min(most, int((sizes > 1e-4).sum()))
    functions = (left[:, :size] / roots).round(6)
    return Directions(functions, sizes[:size] ** 2, min(first, size), column.is_ordered)


class Outlook(NamedTuple):
    """What is expected of a table's term."""

    table: Table
    scale: float  # of the variances of functions of which nothing has been learnt
    root: Floats | None = None  # cells × functions, of the covariance that has been learnt


def outlook_of(term: SmoothTerm) -> Outlook:
    scale = FINER_SHARE * float(np.exp(term.log_variances[term.finest]))
    if len(term.table) == 1:
        scale /= USUAL_VARIANCES[term.kinds[term.finest]]
    return Outlook(term.table, scale, term.basis * np.sqrt(term.variances))


def _with_steps(known: Directions, steps: Floats, shares: Floats) -> Directions:
    """They follow the first few functions, and the rest are made orthogonal to them."""
    places, roots = [known.n_first] * steps.shape[1], np.sqrt(shares)[:, None]
    variances = np.insert(known.variances, places, known.variances[known.n_first - 1])
    found, is_new = roots, []
    for each in (roots * np.insert(known.functions, places, steps, axis=1)).T:
        rest = each - found @ (found.T @ each)
        is_new.append((size := float(np.linalg.norm(rest))) > 1e-3)
        found = np.column_stack([found, rest / size]) if is_new[-1] else found
    n_first = sum(is_new[: known.n_first + len(places)])
    return Directions((found[:, 1:] / roots).round(6), variances[is_new], n_first, True)


@dataclass(frozen=True)
class Planner:
    """For one site."""

    columns: Sequence[SiteColumn]
    directions: Mapping[int, Directions]
    most: int  # functions, with the constant
    n_outputs: int
    whole_variance: float  # of the usual prior's curves, if the site could sum them bin by bin

    @classmethod
    def of(
        cls, curves: Sequence[Column], own: Sequence[SiteColumn], most: int, n_outputs: int
    ) -> "Planner":
        found, whole = dict[int, Directions](), 0.0
        for column in curves:
            shares, root = own[column.index].bin_shares, _prior_root(column)
            whole += float((shares @ root**2 - (shares @ root) ** 2).sum())
            if len((directions := _directions(column, root, own[column.index])).variances):
                found[column.index] = directions
        return cls(own, found, max(1, most // max(1, n_outputs - 1)), n_outputs, whole)

    def _within(self, most: int) -> int:
        """With several outputs, there is a matrix for each."""
        return min(self.most - 1, int(most / np.sqrt(self.n_outputs)))

    def _curves(self, sizes: Mapping[int, int]) -> dict[int, Floats]:
        return {i: d.functions[:, : sizes[i]] for i, d in self.directions.items() if sizes.get(i)}

    @cached_property
    def first(self) -> Parameters:
        """Every column gets a function before any gets a second."""
        offers = [
            (number > 0, -variance, index)
            for index, each in self.directions.items()
            for number, variance in enumerate(each.variances[: each.n_first].tolist())
        ]
        sizes = Counter(index for *_, index in sorted(offers)[: self._within(MOST_OF_CURVES)])
        return Parameters(self.columns, self._curves(sizes))

    def first_with_detail(self) -> Parameters:
        """With a sum for each run of the columns that there is room for, to show their jumps."""
        first, detailed = self.first, []
        spare = min(self.most - first.size, MOST_DETAIL // self.n_outputs)
        ordered = (index for index, each in self.directions.items() if each.is_ordered)
        for index in sorted(ordered, key=lambda index: self.columns[index].n_runs):
            if 0 < (cost := first.cost_of_detail(index)) <= spare:
                detailed.append(index)
                spare -= cost
        return replace(first, detailed=detailed)

    def with_steps(self, jumps: Mapping[Column, Integers]) -> "Planner":
        """A step after each of some cells, at the nearest end of a run."""
        directions = dict(self.directions)
        for column, cells in jumps.items():
            if len(cells) and (index := column.index) in directions:
                own = self.columns[index]
                steps = own.by_run(1.0 * (column.places[:, None] <= cells)).round()
                directions[index] = _with_steps(directions[index], steps, own.shares)
        return replace(self, directions=directions)

    def _variances(self, outlook: Outlook, whole: Parameters) -> Floats:
        """Along each of a curve's functions, or each product of a pair's."""
        table, usual = outlook.table, np.full((), outlook.scale)
        learnt = np.zeros(shape_of(table)) if outlook.root is None else outlook.root
        learnt = learnt.reshape(*shape_of(table), -1)
        for along, column in enumerate(table):
            loadings = whole.projection(column).matrix[1:]
            learnt = np.moveaxis(np.tensordot(loadings, learnt, (1, along)), 0, along)
            own = self.directions[column.index].variances
            usual = np.multiply.outer(usual, own / own[0] if len(table) == 2 else own)
        return np.asarray(np.square(learnt).sum(axis=-1) + usual)

    def plan(self, outlooks: Iterable[Outlook], least_variance: float) -> Parameters:
        """A product brings its two functions with it, and a function those before it."""
        whole = Parameters(self.columns, {i: d.functions for i, d in self.directions.items()})
        offers = []
        for outlook in outlooks:
            key = tuple(column.index for column in outlook.table)
            if all(index in self.directions for index in key):
                variances = self._variances(outlook, whole)
                variances.flat[0] += 2 * least_variance  # With no sum, a term could only be lost.
                for numbers in np.argwhere(variances >= least_variance).tolist():
                    offers.append((-variances[tuple(numbers)], key, numbers))
        sizes, products = Counter[int](), dict[Pair, list[list[int]]]()
        rooms = np.array([self.first.size - 1, self._within(MOST_OF_PAIRS), self.most - 1])
        for _, key, numbers in sorted(offers):
            added = {index: max(0, n + 1 - sizes[index]) for index, n in zip(key, numbers)}
            of_curves, of_pairs = sum(added.values()), len(key) - 1
            if ((left := rooms - [of_curves, of_pairs, of_curves + of_pairs]) >= 0).all():
                rooms = left
                sizes.update(added)
                if of_pairs:
                    products.setdefault((key[0], key[1]), []).append(numbers)
        in_order = {pair: np.array(own) for pair, own in products.items()}
        return Parameters(self.columns, self._curves(sizes), in_order)

    @property
    def information(self) -> float:
        """The share of the whole variance that the first sums follow."""
        asked = self.first.curves
        kept = sum(self.directions[i].variances[: own.shape[1]].sum() for i, own in asked.items())
        return min(1.0, float(kept) / self.whole_variance) if self.whole_variance else 1.0
