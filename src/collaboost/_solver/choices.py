"""The grids that one term could be written on, and what each would lose."""

from functools import reduce

import numpy as np

from collaboost._arrays import Floats
from collaboost._solver.basis import Kind
from collaboost._solver.grids import Grid, Options, monotone, named_bands, options_along, strips
from collaboost._solver.posterior import SmoothTerm
from collaboost._solver.sums import CellSums
from collaboost._solver.tables import shape_of

MOST_PLAIN_CELLS, MOST_PLAIN_CURVES = 6, 4
# As log-likelihoods: the least gain of a strong curve, what chance gains by choosing where to put
# a cut or a knot, and how much worse than the smooth curve a plain shape may fit.
STRONG_CURVE, PLACING, PLAIN_MARGIN = 45, 3.0, 4.0
# A turn's cost, as a log-likelihood. In a curve that keeps turning, one more is no surprise.
TURN, CHARGED_TURNS = 0.8, 2
ROWS_PER_POINT = 1.5  # the observations of a pair's mean point, in least cell sizes
LAST_RESORT = 1e6


class Choices:
    """A term's grids, with the cells that each takes and the log-likelihood that it loses."""

    def __init__(
        self, term: SmoothTerm, sums: CellSums, least: float, price: float, tries_plain: bool
    ) -> None:
        shape, column = (*shape_of(term.table), -1), term.table[0]
        self.term, self.least = term, least
        self.weights = (sums.hessian / term.dispersion).reshape(shape)
        self.values = monotone(column, term.values, sums.hessian[:, 0]).reshape(shape)
        self._steady_weights = self.weights
        if len(shape) == 2:
            self._steady_weights = self.weights * sums.steadiness(column, term.dispersion)[:, None]
        self.options = [self._options(along, price) for along in range(len(term.table))]
        for along, own in enumerate(term.table):
            if own.means is not None and not own.has_named_cuts and tries_plain:
                self._keep_plain(along, sums, price)
        if len(shape) == 2 and column.means is not None and not column.has_named_cuts:
            self._charge_for_turns()
        counts = [np.arange(len(each.errors)) + each.n_others for each in self.options]
        self.cells = reduce(np.multiply.outer, counts)
        self.errors = reduce(np.add.outer, [each.errors for each in self.options])
        narrowest = reduce(np.minimum.outer, counts)
        self.joinings: list[list[int]] = [[]]
        if len(term.table) == 1:
            if column.is_required and np.isfinite(self.errors[2:]).any():
                self.errors[:2] = np.inf  # One value, beside a missing one, is no effect.
            self._allow_joining(price)
            narrowest = self.cells
        else:  # On a finer grid, so many points would be tied that slopes could not help.
            most = max(9, column.observations.sum() / (ROWS_PER_POINT * least))
            self.errors[self.cells > most] += LAST_RESORT
        # A term that was asked for stays, even if the rows allow it only one cell.
        self.errors[narrowest < 2] += LAST_RESORT if term.is_required else np.inf

    def _options(self, along: int, price: float) -> Options:
        term, column = self.term, self.term.table[along]
        values, weights = (
            each.swapaxes(0, along)[: column.n_values]
            for each in (self.values, self._steady_weights)
        )
        freedom, least = term.freedom.sum() / values.shape[-1], self.least
        most = 5 + 2 * (freedom + len(term.jumps))
        if len(term.table) == 2:
            values, weights = strips(values, weights, term.table[1 - along])
            most = 4 + 2.5 * np.sqrt(freedom)
        if column.keeps_cells and len(term.table) == 1:
            return named_bands(column, least)
        if column.knots is None:  # Bands need more, the steeper the term.
            most = 2 * most + 1.5 * np.cbrt((weights * values**2).sum() / price)
        return options_along(
            column, values, weights, most=int(most), least=least, price=price, jumps=term.jumps
        )

    def _keep_plain(self, along: int, sums: CellSums, price: float) -> None:
        """A strong term ripples beside a jump or a kink. If a few cells fit the rows themselves
        about as well, by Akaike's measure, it gets no more than those.

        A pair is tested against a few levels only, as a curve for each.
        """
        term, options, column = self.term, self.options[along], self.term.table[along]

        def by_cell(table: Floats) -> Floats:
            ordinary = table.reshape(self.values.shape).swapaxes(0, along)[: column.n_values]
            return ordinary.reshape(column.n_values, -1)

        weights, n_outputs = by_cell(self._steady_weights), self.values.shape[-1]
        n_curves = int(np.count_nonzero(weights.any(axis=0)))
        is_strong = (self.weights * self.values**2).sum() / 2 >= STRONG_CURVE * n_outputs
        if not is_strong or n_curves > MOST_PLAIN_CURVES * n_outputs:
            return
        residuals = by_cell(sums.gradient / (sums.hessian + 1e-3 * sums.hessian.mean() + 1e-300))
        plain = options_along(
            column,
            by_cell(term.values) + residuals,
            weights,
            most=min(MOST_PLAIN_CELLS, len(options.errors) - 1),
            least=self.least,
            price=price,
            jumps=term.jumps,
            slope_charge=PLACING,
        )
        freedom = term.freedom[np.not_equal(term.kinds, Kind.LEVELS)].sum()
        smooth_error = (weights * residuals**2).sum() / 2 + freedom
        n_added = np.arange(len(plain.errors)) - 1
        errors = plain.errors + n_added * (n_curves + 1)
        errors[: 1 if options.n_others else 2] = np.inf
        best = int((errors + PLACING * n_added).argmin())
        if errors[best] > smooth_error + PLAIN_MARGIN:
            return
        options.errors[best + 1 :] = np.inf
        if not column.sign:
            options.errors[best], options.is_sloped[best] = 0, plain.is_sloped[best]
            options.groups[best] = plain.groups[best]
            options.knots[best, :best] = plain.knots[best, :best]

    def _charge_for_turns(self) -> None:
        """A curve may rise and then fall. Each further turn needs evidence of its own."""
        (options,), weights, values = self.options, self.weights[:, 0], self.values[:, 0]
        if self.values.shape[1] > 1:
            return
        for n_values in 4 + np.flatnonzero(np.isfinite(options.errors[4:])):
            if options.is_sloped[n_values]:
                heights = values[options.knots[n_values, :n_values]]
            else:
                groups, own = options.groups[n_values], slice(options.column.n_values)
                totals = np.bincount(groups, weights[own] * values[own])
                heights = totals / (np.bincount(groups, weights[own]) + 1e-300)
            n_turns = np.count_nonzero(np.diff(np.diff(heights) > 0))
            options.errors[n_values] += TURN * np.clip(n_turns - 1, 0, CHARGED_TURNS)

    def _allow_joining(self, price: float) -> None:
        """Missing values may take the value of another cell. So may codes, but only under a limit.

        `joinings` has those that do, counted from the end, for each new column of the choices.
        """
        (column,), (options,) = self.term.table, self.options
        last = -1 if column.missing_host is None else -2
        every = range(last, column.n_values - column.n_cells - 1, -1)
        others = [c for c in every if column.observations[c] >= (self.least if c == -1 else 1e-9)]
        others = [] if column.is_required else others  # They would blur the cell that they joined.
        costs = np.full((len(self.errors), len(others)), np.inf)
        for n_values in np.flatnonzero(np.isfinite(self.errors))[:12] if others else ():
            shares = options.grid(n_values).shares()[:, :n_values]
            weights, own = shares.T @ self.weights + 1e-300, self.weights[others, None]
            gaps = shares.T @ (self.weights * self.values) / weights - self.values[others, None]
            by_cell = (own * weights / (own + weights) * gaps**2).sum(axis=2) / 2
            costs[n_values] = by_cell.min(axis=1)
        costs += 2 * price * np.less(others, -1)
        self.joinings = [others[:count] for count in range(len(others) + 1)]
        self.errors = np.column_stack([self.errors, costs]).cumsum(axis=1)
        self.cells = self.cells[:, None] - np.arange(len(self.joinings))

    @property
    def is_possible(self) -> bool:
        return bool(np.isfinite(self.errors).any())

    @property
    def fewest_cells(self) -> int:
        return int(self.cells[np.isfinite(self.errors)].min())

    def best(self, price: float) -> tuple[int, ...]:
        place = np.unravel_index((self.errors + price * self.cells).argmin(), self.cells.shape)
        return tuple(map(int, place))

    def grids(self, price: float) -> list[Grid]:
        return [options.grid(n) for options, n in zip(self.options, self.best(price))]

    def joined(self, price: float) -> list[int]:
        """For a curve."""
        return self.joinings[self.best(price)[1]]
