"""The ways to write a smooth term in few cells, each with what it loses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._solver.searches import find_bands, find_groups, find_knots
from collaboost._solver.tables import Column

MOST_POINTS, STRIPS = 80, 8
# Among more bins than the first, a slope across no more than the second stands for a jump.
FINE_BINS, JUMP_BINS = 100, 4
# Where they fit as well, bands and round numbers are easier to read. So a slope, and each further
# digit, costs this share of a cell's price.
READING_PRICE = 0.3


class Grid(NamedTuple):
    """Along one column: bands or groups of its ordinary cells, or else knots."""

    column: Column
    groups: Integers | None = None  # for each ordinary cell, a number from 0
    knots: Floats | None = None

    @property
    def n_values(self) -> int:
        if self.knots is not None:
            return len(self.knots)
        assert self.groups is not None
        return int(self.groups.max()) + 1

    @property
    def n_points(self) -> int:
        return self.n_values + self.column.n_cells - self.column.n_values

    def points(self) -> Integers:
        """For bands or groups, the point of each of the column's cells."""
        assert self.groups is not None
        return np.append(self.groups, np.arange(self.n_values, self.n_points))

    def shares(self) -> Floats:
        """The column's cells × the grid's points. Special and missing values have one each."""
        column, n_values = self.column, self.n_values
        found, cells = np.zeros((column.n_cells, self.n_points)), np.arange(column.n_values)
        found[column.n_values :, n_values:] = np.eye(self.n_points - n_values)
        if self.knots is None:
            found[cells, self.groups] = 1
            return found
        assert column.means is not None
        below = (np.searchsorted(self.knots, column.means) - 1).clip(0, n_values - 2)
        rises, widths = column.means - self.knots[below], np.diff(self.knots)[below]
        shares = np.divide(rises, widths, out=1.0 * (rises > 0), where=widths > 0).clip(0, 1)
        found[cells, below], found[cells, below + 1] = 1 - shares, shares
        return found


class Options(NamedTuple):
    """By the number of ordinary points, the best grid's error. It is infinite if there is none."""

    column: Column
    errors: Floats
    groups: Integers
    knots: Integers  # the cells that have them
    is_sloped: Booleans
    jumps: Sequence[int]
    n_others: int  # the special and missing values that will have a cell

    def grid(self, n_values: int) -> Grid:
        column = self.column
        cells, is_fine = self.knots[n_values, :n_values], column.n_values > FINE_BINS
        # A jump that falls inside a bin looks like a slope across it.
        is_one_jump = is_fine and n_values == 2 and self.is_sloped[2] and np.ptp(cells) <= JUMP_BINS
        if not self.is_sloped[n_values] or (is_one_jump and self.groups[2].any()):
            return Grid(column, groups=np.unique(self.groups[n_values], return_inverse=True)[1])
        assert column.knots is not None and column.cuts is not None and column.means is not None
        knots, last = column.knots[cells], -2
        for index in np.flatnonzero(
            (np.diff(cells) == 1) & (is_fine | np.isin(cells[:-1], self.jumps))
        ):
            own = cells[index : index + 2]
            has_values_between = not np.allclose(column.knots[own], column.means[own], 1e-9, 0)
            if index > last + 1 and has_values_between:
                knots[index : index + 2], last = column.cuts[cells[index]], int(index)
        return Grid(column, knots=knots)


def options_along(
    column: Column,
    values: Floats,
    weights: Floats,
    *,
    most: int,
    least: float,
    price: float,
    jumps: Sequence[int] = (),
    slope_charge: float = 0.0,
) -> Options:
    """`values` and `weights` are ordinary cells × outputs. `most` bounds the useful points."""
    n_values, observations = column.n_values, column.observations[: column.n_values]
    most = min(most, MOST_POINTS, n_values) if column.is_ordered else n_values
    # Kernels are compiled again for each other layout or type.
    least = float(least)
    values, weights = np.array(values, order="C"), np.array(weights, order="C")
    errors, sloped_errors = np.full((2, most + 1), np.inf)
    groups, knots = np.zeros((most + 1, n_values), int), np.zeros((most + 1, most), int)
    if not column.is_ordered:
        n_named = column.n_named_groups
        free = slice(n_named, None)
        found = groups[free, free].copy()
        errors[n_named] = 0 if n_named == n_values else np.inf
        find_groups(
            values[free], weights[free], observations[free].copy(), least, errors[free], found
        )
        groups[:, :n_named], groups[free, free] = np.arange(n_named), n_named + found
    else:
        assert column.cut_digits is not None
        charges = READING_PRICE * price * (column.cut_digits - column.cut_digits.min(initial=9))
        least_in_band = 1e-9 if column.has_named_cuts else least
        find_bands(values, weights, observations, charges, least_in_band, errors, groups)
    if column.knots is not None and most > 1:
        assert column.means is not None and column.knot_digits is not None
        x = column.means - column.means[n_values // 2]
        first = np.unique([*jumps, *(cell + 1 for cell in jumps)]).astype(int)[: most - 2]
        others = np.delete(np.arange(n_values), first)
        spread = np.linspace(0, len(others) - 1, most - len(first)).round().astype(int)
        charges = READING_PRICE * price * (column.knot_digits - column.knot_digits.min())
        start = np.union1d(first, others[spread])
        x /= np.abs(x).max()
        find_knots(x, values, weights, observations, charges, least, start, sloped_errors, knots)
    is_sloped = sloped_errors < errors - READING_PRICE * price - slope_charge
    return Options(
        column=column,
        errors=np.asarray(np.where(is_sloped, sloped_errors, errors), float),
        groups=groups,
        knots=knots,
        is_sloped=is_sloped,
        jumps=jumps,
        n_others=_n_others(column, least),
    )


def _n_others(column: Column, least: float) -> int:
    *special, missing = column.observations[column.n_values :]
    return int(np.count_nonzero(special) + (missing >= least and column.missing_host is None))


def named_bands(column: Column, least: float) -> Options:
    """Each that has rows is kept. An empty one joins the band below."""
    bands = (np.cumsum(column.observations[: column.n_values] > 0) - 1).clip(0)
    errors = np.append(np.full(bands[-1] + 1, np.inf), 0.0)
    groups = np.tile(bands, (len(errors), 1))
    return Options(
        column, errors, groups, groups, np.zeros(len(errors), bool), (), _n_others(column, least)
    )


def monotone(column: Column, values: Floats, weights: Floats) -> Floats:
    """The nearest cells × outputs that keep to any constraint of the column."""
    if column.sign:
        own, values = slice(column.n_values), values.copy()
        weights = weights[own] + 1e-9 * weights.max() + 1e-300
        fit = isotonic_regression(values[own, 0], weights=weights, increasing=column.sign > 0)
        values[own, 0] = fit.x
    return values


def strips(values: Floats, weights: Floats, across: Column) -> tuple[Floats, Floats]:
    """A pair's down × across × outputs, as one column's cells × (strips of the other × outputs)."""
    if across.is_ordered and across.n_values > STRIPS:
        firsts = np.arange(STRIPS) * across.n_values // STRIPS
        firsts = np.append(firsts, np.arange(across.n_values, across.n_cells))
        # With the weights of all rows, or an uneven strip would pass for a change along it.
        shares = weights.sum(axis=0) + 1e-300
        values = np.add.reduceat(values * shares, firsts, 1) / np.add.reduceat(shares, firsts)
        weights = np.add.reduceat(weights, firsts, axis=1)
    return values.reshape(len(values), -1), weights.reshape(len(values), -1)
