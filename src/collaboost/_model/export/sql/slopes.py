"""A sloped term in SQL: a CASE of straight lines, or if it is large a lookup of corners."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._model.axes import Axis, KnotAxis
from collaboost._model.export.sql.aliases import Aliases
from collaboost._model.export.sql.terms import MOST_PAIR_CASES, TermWriter
from collaboost._model.terms import Term, padded

# A query may have 1,664 columns in PostgreSQL. Curves can do without any, so they stop here.
MOST_PREPARED = 400


class _Lines(NamedTuple):
    """By band of a `KnotAxis`, the term is `level + slope * (x - anchor)`."""

    levels: Floats
    slopes: Floats
    anchors: Floats


def _lines(axis: KnotAxis, starts: Floats, ends: Floats) -> _Lines:
    """From the values at each band's two ends.

    PostgreSQL fails where a product underflows, as one may next to 0. So no line is anchored there.
    """
    _, origins, widths = axis.segments
    is_sloped = widths > 0
    slopes = np.divide((ends - starts).T, widths, out=np.zeros(starts.T.shape), where=is_sloped).T
    from_end = is_sloped & (origins == 0)
    levels = np.where(from_end, ends.T, starts.T).T
    return _Lines(levels, slopes, np.where(from_end, widths, origins))


def _lines_through(axis: KnotAxis, values: Floats) -> _Lines:
    cells, _, widths = axis.segments
    return _lines(axis, values[cells], values[cells + (widths > 0)])


class SlopeWriter:
    """It writes a term of bands as `TermWriter` does.

    `prepared` gathers columns that the terms read, which an inner query must compute.
    """

    def __init__(self, bands: TermWriter, aliases: Aliases) -> None:
        self.bands, self.dialect, self.aliases = bands, bands.dialect, aliases
        self.prepared: list[str] = []

    def outputs(self, term: Term) -> list[str]:
        n_outputs = term.values.shape[-1]
        if not term.is_sloped:
            return [self.bands.term(term, output) for output in range(n_outputs)]
        if not isinstance(last := term.axes[-1], KnotAxis):
            return self.outputs(Term(term.axes[::-1], term.values.swapaxes(0, 1)))
        tables = np.moveaxis(term.values, -1, 0)
        if len(term.axes) == 1:
            # Many outputs would each repeat the search of the knots.
            is_large = n_outputs > 1 and term.values.size > MOST_PAIR_CASES
            if not is_large or len(self.prepared) > MOST_PREPARED:
                return [self._curve(last, _lines_through(last, table)) for table in tables]
        elif term.values.size <= MOST_PAIR_CASES and not self.bands.prefers_lookups:
            return [self._cases(term.axes, table) for table in tables]
        return self._between_corners(
            term.axes[0] if len(term.axes) == 2 else None, last, term.values
        )

    def _curve(self, axis: KnotAxis, lines: _Lines) -> str:
        if not self.bands.prefers_lookups:
            return self._line_cases(axis, lines, ())
        index = self.bands.index(axis.bands)
        level, slope, anchor = (self.dialect.pick(each.tolist(), index) for each in lines)
        # This makes a number of infinity, and in PostgreSQL of NULL. Their slope is 0.
        first, last = map(self.dialect.exact, axis.knots[[0, -1]].tolist())
        x = f"LEAST(GREATEST({self.bands.columns[axis.feature]}, {first}), {last})"
        return f"({level} + {slope} * ({x} - {anchor}))"

    def _cases(self, axes: Sequence[Axis], values: Floats) -> str:
        if not axes:
            return self.dialect.number(float(values))
        if isinstance(axis := axes[0], KnotAxis):
            return self._line_cases(axis, _lines_through(axis, values), axes[1:])
        return self.bands.choice(axis, [self._cases(axes[1:], part) for part in values])

    def _line_cases(self, axis: KnotAxis, lines: _Lines, inner: Sequence[Axis]) -> str:
        """In a pair, a line's level and its slope each depend on the `inner` axis."""
        results = []
        for level, slope, anchor in zip(*lines):
            distance = f"({self.bands.columns[axis.feature]} - {self.dialect.exact(float(anchor))})"
            rise = f" + {self._cases(inner, slope)} * {distance}" if slope.any() else ""
            results.append(self._cases(inner, level) + rise)
        for jump in np.flatnonzero(np.diff(axis.knots) == 0):  # No row is between its two knots.
            results[jump + 1] = results[jump]
        return self.bands.choice(axis.bands, results)

    def _between_corners(self, down: Axis | None, across: KnotAxis, values: Floats) -> list[str]:
        """The table is written once. An inner query cuts out the run of it that holds a row's
        corners for every output, and finds how far the row is between them."""
        n_outputs, width = values.shape[-1], across.n_cells + 1
        table = padded(values, [size + 1 for size in values.shape[:-1]]).ravel().tolist()
        row = "" if down is None else f"{width} * {self._cell(down)} + "
        start = f"{n_outputs} * ({row}{self._cell(across)})"
        length = n_outputs * (2 + width * isinstance(down, KnotAxis))
        name = " & ".join(self.bands.features[a.feature].name for a in (down, across) if a)
        window = self._prepare(f"corners of {name}", self.dialect.window(table, start, length))
        share_across = self._share(across)
        share_down = self._share(down) if isinstance(down, KnotAxis) else None

        def edge(first: int) -> str:
            ends = (self.dialect.in_window(window, at) for at in (first, first + n_outputs))
            return _mixed(share_across, *ends)

        if share_down is None:
            return list(map(edge, range(n_outputs)))
        return [_mixed(share_down, edge(k), edge(k + width * n_outputs)) for k in range(n_outputs)]

    def _cell(self, axis: Axis) -> str:
        if not isinstance(axis, KnotAxis):
            return f"({self.bands.index(axis)})"
        return f"{self.dialect.greatest}({self.bands.index(axis.bands)} - 1, 0)"

    def _share(self, axis: KnotAxis) -> str:
        zeros = np.zeros(axis.bands.n_cells)
        name = f"share between knots of {self.bands.features[axis.feature].name}"
        return self._prepare(name, self._curve(axis, _lines(axis, zeros, zeros + 1)))

    def _prepare(self, name: str, expression: str) -> str:
        alias = self.aliases.new(name)
        self.prepared.append(f"{expression} AS {alias}")
        return alias


def _mixed(share: str, start: str, end: str) -> str:
    return f"((1 - {share}) * {start} + {share} * {end})"
