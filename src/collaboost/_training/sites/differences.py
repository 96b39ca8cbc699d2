"""The rows that subtracting some columns' sums from others' would single out.

If 101 people ever smoked and 100 of them still do, the difference of the two sums is one person's
outcome. Such rows join one thick group, and each has the group's mean in every sum. The group
depends on no request, or the difference between two replies would give them away again.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._training.sites.leverage import singled_out
from collaboost._training.sites.runs import FEW_RUNS
from collaboost._training.sites.thickness import ROWS_PER_PARAMETER, Thickness

COMMON = 3  # times the usual size of a column's runs
MOST_HIDDEN = 0.2  # of the rows
MOST_SETS = 2000  # that are checked together, which takes the cube of their number


class RowRuns(NamedTuple):
    """Of one column."""

    runs: Integers  # by row
    n_ordered: int  # the first runs, which hold ordinary numbers

    @property
    def parts(self) -> Integers:
        """By run. Smooth functions do not tell many runs of numbers apart, but for a common one."""
        sizes = np.bincount(self.runs)
        parts = np.arange(len(sizes))
        if self.n_ordered > FEW_RUNS:
            own = sizes[: self.n_ordered]
            parts[: self.n_ordered][own < COMMON * np.median(own)] = -1
        return np.unique(parts, return_inverse=True)[1]

    @property
    def parts_by_row(self) -> Integers:
        return self.parts[self.runs]

    @property
    def sets(self) -> Booleans:
        """Sets × runs, that functions may pick out: each part, and each side of a step."""
        parts, numbers = self.parts, np.arange(self.runs.max() + 1)
        below = numbers <= np.arange(self.n_ordered - 1)[:, None]
        above = ~below & (numbers < self.n_ordered)
        return np.vstack([parts == np.unique(parts)[:, None], below, above])


class Hidden(NamedTuple):
    rows: Integers  # the group, which is empty or thick
    columns: list[int]  # that would make it too large, and so must have a single run


def hidden_of(columns: Sequence[RowRuns], rule: Thickness) -> Hidden:
    """Of columns that nearly repeat each other, it is the last that may have to go."""
    differences = list(_thin_differences(columns, rule))
    most = max(MOST_HIDDEN * len(rule.telling), rule.least)

    def group_of(indices: list[int]) -> Integers | None:
        """None if it would be too large."""
        own = [columns[index] for index in indices]
        parts, sets = _numbered([column.parts_by_row for column in own]), _checked_sets(own)
        differing = [rows for pair, rows in differences if pair <= set(indices)]
        group = np.unique(np.concatenate([np.empty(0, int), *differing]))
        while len(group := _thick_group(group, parts, rule)) <= most:
            # The group's sum may be known, so its rows hide no other.
            others = np.setdiff1d(np.arange(len(rule.telling)), group)
            if not len(more := singled_out(sets[:, others], rule.least)):
                return group
            group = np.append(group, others[more])
        return None

    kept, joined = [i for i, column in enumerate(columns) if column.runs.any()], list[int]()
    while kept:
        if (group := group_of(kept)) is not None:
            return Hidden(group, joined)
        n_fitting = bisect_left(range(1, len(kept)), True, key=lambda n: group_of(kept[:n]) is None)
        joined.append(kept.pop(n_fitting))
    return Hidden(np.empty(0, int), joined)


def _numbered(by_column: Sequence[Integers]) -> Integers:
    """Columns × rows. Each column's numbers follow those of the one before."""
    firsts = np.cumsum([0, *(own.max() + 1 for own in by_column)])
    return np.asarray(np.array(by_column) + firsts[:-1, None])


def _checked_sets(columns: Sequence[RowRuns]) -> Integers:
    """Each column's parts, and then its runs, as far as a request has room for them. The fewest
    come first, as they do when a coordinator asks for the sums of runs."""
    offers = []
    for index, column in enumerate(columns):
        n_parts, n_runs = column.parts.max(), column.runs.max()
        offers += [(False, n_parts, n_parts, index), (True, n_runs, n_runs - n_parts, index)]
    room, chosen = min(len(columns[0].runs) // ROWS_PER_PARAMETER, MOST_SETS), dict[int, Integers]()
    for are_runs, _, cost, index in sorted(offers):
        if cost <= room and (index in chosen or not are_runs):
            chosen[index] = columns[index].runs if are_runs else columns[index].parts_by_row
            room -= cost
    constant = np.zeros_like(columns[0].runs)
    return _numbered([constant, *(own for own in chosen.values() if own.any())])


def _thin_differences(
    columns: Sequence[RowRuns], rule: Thickness
) -> Iterator[tuple[set[int], Integers]]:
    """Two columns, and some rows in which they differ."""
    parted = [index for index, column in enumerate(columns) if column.parts.any()]
    if parted:
        parts = _numbered([columns[index].parts_by_row for index in parted])
        for index, column in enumerate(columns):
            for place, rows in _differences(column, parts, rule):
                yield {index, parted[place]}, rows


def _thick_group(rows: Integers, parts: Integers, rule: Thickness) -> Integers:
    """With rows of the largest parts added, since those tell least."""
    sizes = np.bincount(parts.ravel())
    spare = np.argsort(-sizes[parts].min(axis=0), kind="stable")
    while len(rows):
        others, n_telling = spare[~np.isin(spare, rows)], int(rule.telling[rows].sum())
        left = np.bincount(parts[:, others].ravel(), minlength=len(sizes))[parts[:, others]]
        # With the group's mean known, a part's last row or two would stand alone.
        added = others[(left < rule.least_telling).any(axis=0)]
        if not len(added) and 0 < n_telling < rule.least_telling:
            added = others[rule.telling[others]][: rule.least_telling - n_telling]
        if not len(added):
            added = others[: max(0, rule.least - len(rows))]
        if not len(added):
            break
        rows = np.append(rows, added)
    return rows


def _differences(
    column: RowRuns, parts: Integers, rule: Thickness
) -> Iterator[tuple[int, Integers]]:
    """The few rows that keep one of the column's sets from being a union of another's parts, with
    that one's place. `parts` are columns × rows.

    Several rows on both sides give only a contrast. Small sets have those by chance.
    """
    sets, shape = column.sets, (int(column.runs.max()) + 1, int(parts.max()) + 1)
    corners = column.runs * shape[1] + parts
    tables = np.array(
        [
            np.bincount(own.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
            for own in (corners, corners[:, rule.telling])
        ],
        float,
    )
    inside: Floats = sets @ tables
    outside = tables.sum(axis=1, keepdims=True) - inside
    is_mostly_in = inside[0] > outside[0]
    lacking, extra = (
        np.add.reduceat(each, parts.min(axis=1), axis=2)
        for each in (outside * is_mostly_in, inside * ~is_mostly_in)
    )
    both = lacking + extra
    is_plain = (np.minimum(lacking[0], extra[0]) == 0) | (both[0] < rule.least_telling)
    for number, place in np.argwhere(~rule.is_thick(both) & (both[0] > 0) & is_plain).tolist():
        rows = sets[number][column.runs] != is_mostly_in[number][parts[place]]
        yield place, np.flatnonzero(rows & rule.telling if rows.sum() >= rule.least else rows)
