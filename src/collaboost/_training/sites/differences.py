"""The rows that subtracting one column's sums from another's would single out.

If 101 people ever smoked and 100 of them still do, the difference of the two sums is one person's
outcome. Such rows join one thick group, and each has the group's mean in every sum. The group
depends on no request, or the difference between two replies would give them away again.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._training.sites.runs import FEW_RUNS
from collaboost._training.sites.thickness import Thickness

COMMON = 3  # times the usual size of a column's runs
MOST_HIDDEN = 0.2  # of the rows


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
    """Of two columns that nearly repeat each other, it is the later that may have to go."""
    parts = np.array([column.parts[column.runs] for column in columns])
    parted = np.flatnonzero(parts.any(axis=1))
    firsts = np.cumsum([0, *parts[parted].max(axis=1) + 1])
    parts = parts[parted] + firsts[:-1, None]
    with_earlier: list[list[tuple[int, Integers]]] = [[] for _ in columns]
    for index, column in enumerate(columns if len(parted) else ()):
        for place, rows in _differences(column, parts, firsts, rule):
            earlier, later = sorted((index, int(parted[place])))
            with_earlier[later].append((earlier, rows))
    found, differing = Hidden(np.empty(0, int), []), np.empty(0, int)
    for index, differences in enumerate(with_earlier):
        if added := [rows for other, rows in differences if other not in found.columns]:
            more = np.union1d(differing, np.concatenate(added))
            group = _thick_group(more, parts[~np.isin(parted, found.columns)], rule)
            if len(group) <= max(MOST_HIDDEN * parts.shape[1], rule.least):
                found, differing = found._replace(rows=group), more
            else:
                found.columns.append(index)
    return found


def _thick_group(rows: Integers, parts: Integers, rule: Thickness) -> Integers:
    """With rows of the largest parts added, since those tell least."""
    sizes = np.bincount(parts.ravel())
    spare = np.argsort(-sizes[parts].min(axis=0), kind="stable")
    while True:
        others, n_telling = spare[~np.isin(spare, rows)], int(rule.telling[rows].sum())
        left = np.bincount(parts[:, others].ravel(), minlength=len(sizes))[parts[:, others]]
        # With the group's mean known, a part's last row or two would stand alone.
        added = others[(left < rule.least_telling).any(axis=0)]
        if not len(added) and 0 < n_telling < rule.least_telling:
            added = others[rule.telling[others]][: rule.least_telling - n_telling]
        if not len(added):
            added = others[: max(0, rule.least - len(rows))]
        if not len(added):
            return rows
        rows = np.append(rows, added)


def _differences(
    column: RowRuns, parts: Integers, firsts: Integers, rule: Thickness
) -> Iterator[tuple[int, Integers]]:
    """The few rows that keep one of the column's sets from being a union of another's parts, with
    that one's place. `parts` are columns × rows, and each column's numbers start at a first.

    Several rows on both sides give only a contrast. Small sets have those by chance.
    """
    sets, shape = column.sets, (int(column.runs.max()) + 1, int(firsts[-1]))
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
        np.add.reduceat(each, firsts[:-1], axis=2)
        for each in (outside * is_mostly_in, inside * ~is_mostly_in)
    )
    both = lacking + extra
    is_plain = (np.minimum(lacking[0], extra[0]) == 0) | (both[0] < rule.least_telling)
    for number, place in np.argwhere(~rule.is_thick(both) & (both[0] > 0) & is_plain).tolist():
        rows = sets[number][column.runs] != is_mostly_in[number][parts[place]]
        yield place, np.flatnonzero(rows & rule.telling if rows.sum() >= rule.least else rows)
