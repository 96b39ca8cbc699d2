"""A term in SQL: a CASE that can be read where it is small, or else a lookup."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar_parts import TIME_OF_YEAR
from collaboost._features.feature import Feature, spellings_of, value_text
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, LevelAxis
from collaboost._model.export.sql.layers import Layers
from collaboost._model.terms import Term, padded

# Nested CASEs repeat the second axis for each cell of the first.
MOST_PAIR_CASES = 60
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


class TermWriter:
    """`columns` has the alias of each feature in use. `n_cases` is the number of cells that CASEs
    would take for the whole model."""

    def __init__(
        self, features: Sequence[Feature], columns: dict[int, str], layers: Layers, n_cases: int
    ) -> None:
        self.features, self.columns = features, columns
        self.layers, self.dialect = layers, layers.dialect
        self.prefers_lookups = n_cases > self.dialect.most_cases
        self.prepared: list[str] = []  # columns that terms read, which an inner query must compute

    def outputs(self, term: Term) -> list[str]:
        tables = np.moveaxis(term.values, -1, 0)
        if not term.is_sloped:
            return [self._bands(term.axes, table) for table in tables]
        if not isinstance(last := term.axes[-1], KnotAxis):
            return self.outputs(Term(term.axes[::-1], term.values.swapaxes(0, 1)))
        if len(term.axes) == 1:
            # Many outputs would each repeat the search of the knots.
            is_large = len(tables) > 1 and term.values.size > MOST_PAIR_CASES
            if not is_large or len(self.prepared) > MOST_PREPARED:
                return [self._curve(last, _lines_through(last, table)) for table in tables]
            return self._between_corners(None, last, term.values)
        if term.values.size <= MOST_PAIR_CASES and not self.prefers_lookups:
            return [self._cases(term.axes, table) for table in tables]
        return self._between_corners(term.axes[0], last, term.values)

    def _bands(self, axes: Sequence[Axis], values: Floats) -> str:
        if len(axes) == 1 and self.prefers_lookups:
            return self.dialect.pick(values.tolist(), self._index(axes[0]))
        if len(axes) == 1 or (values.size <= MOST_PAIR_CASES and not self.prefers_lookups):
            return self._cases(axes, values)
        distinct, inverse = np.unique(values, return_inverse=True)
        (down, across), grid = axes, inverse.reshape(len(values), values.shape[1])
        if self.prefers_lookups:
            index = f"{values.shape[1]} * {self._index(down)} + {self._index(across)}"
            return self.dialect.pick(
                distinct.tolist(), self.dialect.pick(grid.ravel().tolist(), index)
            )
        pick = partial(
            self.dialect.pick_in_grid, row=partial(self._choice, down), column=self._index(across)
        )
        if 2 * len(distinct) > values.size:
            return pick(values.tolist())
        return self.dialect.pick(distinct.tolist(), pick(grid.astype(object).tolist()))

    def _curve(self, axis: KnotAxis, lines: _Lines) -> str:
        if not self.prefers_lookups:
            return self._line_cases(axis, lines, ())
        index = self._index(axis.bands)
        level, slope, anchor = (self.dialect.pick(each.tolist(), index) for each in lines)
        # This makes a number of infinity, and in PostgreSQL of NULL. Their slope is 0.
        first, last = map(self.dialect.exact, axis.knots[[0, -1]].tolist())
        x = f"LEAST(GREATEST({self.columns[axis.feature]}, {first}), {last})"
        return f"({level} + {slope} * ({x} - {anchor}))"

    def _cases(self, axes: Sequence[Axis], values: Floats) -> str:
        if not axes:
            return self.dialect.number(float(values))
        if isinstance(axis := axes[0], KnotAxis):
            return self._line_cases(axis, _lines_through(axis, values), axes[1:])
        return self._choice(axis, [self._cases(axes[1:], part) for part in values])

    def _line_cases(self, axis: KnotAxis, lines: _Lines, inner: Sequence[Axis]) -> str:
        """In a pair, a line's level and its slope each depend on the `inner` axis."""
        results = []
        for level, slope, anchor in zip(*lines):
            distance = f"({self.columns[axis.feature]} - {self.dialect.exact(float(anchor))})"
            rise = f" + {self._cases(inner, slope)} * {distance}" if slope.any() else ""
            results.append(self._cases(inner, level) + rise)
        for knot in np.flatnonzero(axis.follows_jump):  # No row is between a jump's two knots.
            results[knot] = results[knot - 1]
        return self._choice(axis.bands, results)

    def _between_corners(self, down: Axis | None, across: KnotAxis, values: Floats) -> list[str]:
        """The table is written once. An inner query cuts out the run of it that holds a row's
        corners for every output, and finds how far the row is between them."""
        n_outputs, width = values.shape[-1], across.n_cells + 1
        table = padded(values, [size + 1 for size in values.shape[:-1]]).ravel().tolist()
        row = "" if down is None else f"{width} * {self._cell(down)} + "
        start = f"{n_outputs} * ({row}{self._cell(across)})"
        length = n_outputs * (2 + width * isinstance(down, KnotAxis))
        name = " & ".join(self.features[a.feature].name for a in (down, across) if a)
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
            return f"({self._index(axis)})"
        return f"{self.dialect.greatest}({self._index(axis.bands)} - 1, 0)"

    def _share(self, axis: KnotAxis) -> str:
        zeros = np.zeros(axis.bands.n_cells)
        name = f"share between knots of {self.features[axis.feature].name}"
        return self._prepare(name, self._curve(axis, _lines(axis, zeros, zeros + 1)))

    def _prepare(self, name: str, expression: str) -> str:
        alias = self.layers.alias(name)
        self.prepared.append(f"{expression} AS {alias}")
        return alias

    def _index(self, axis: Axis) -> str:
        """The number of a row's cell."""
        feature, x = self.features[axis.feature], self.columns[axis.feature]
        if isinstance(axis, LevelAxis):
            number = self.dialect.level_number(x, dict(zip(feature.levels, axis.groups.tolist())))
            if number is not None:
                return f"COALESCE({number}, {axis.unseen} - ({x} IS NULL)::int)"
        elif isinstance(axis, IntervalAxis) and len(axis.cuts):
            number = self.dialect.interval_number(x, axis.edges)
            if number is not None:
                if len(axis.edges) > len(axis.cuts):
                    bands = [*axis.bands_of(axis.edges).tolist(), len(axis.cuts)]
                    number = self.dialect.pick(bands, number)
                number = f"COALESCE({number}, {axis.missing})"
                codes = self._special_cases(axis, list(map(str, range(axis.n_cells))))
                return f"CASE {codes}ELSE {number} END" if codes else number
        return self._choice(axis, list(map(str, range(axis.n_cells))))

    def _choice(self, axis: Axis, results: list[str]) -> str:
        """The result for a row's cell."""
        if len(set(results)) == 1:
            return results[0]
        feature, x = self.features[axis.feature], self.columns[axis.feature]
        missing = f"WHEN {x} IS NULL THEN {results[axis.missing]}"
        if isinstance(axis, LevelAxis):
            levels: dict[str, list[str]] = {}
            for group, result in zip(axis.grouped_levels(feature), results):
                levels.setdefault(result, []).extend(map(self.dialect.text, group))
            cases = [f"WHEN {x} IN ({', '.join(v)}) THEN {result}" for result, v in levels.items()]
            return f"CASE {missing} {' '.join(cases)} ELSE {results[axis.unseen]} END"
        assert isinstance(axis, IntervalAxis)
        changes = [i for i in range(len(axis.cuts)) if results[i] != results[i + 1]]
        tests = [self._is_up_to(axis, cut) for cut in changes]
        search = _search(tests, [results[i] for i in [*changes, len(axis.cuts)]])
        return f"CASE {missing} {self._special_cases(axis, results)}{search} END"

    def _special_cases(self, axis: IntervalAxis, results: list[str]) -> str:
        listed = (", ".join(map(self.dialect.exact, spellings_of(code))) for code in axis.special)
        x, cases = self.columns[axis.feature], zip(listed, results[axis.n_values :])
        return "".join(f"WHEN {x} IN ({code}) THEN {result} " for code, result in cases)

    def _is_up_to(self, axis: IntervalAxis, cut: int) -> str:
        x, twin = self.columns[axis.feature], axis.twins[cut].item()
        test = f"{x} <= {self._cut(self.features[axis.feature], axis.cuts[cut])}"
        return test if np.isnan(twin) else f"{test} OR {x} = {self.dialect.exact(twin)}"

    def _cut(self, feature: Feature, cut: float) -> str:
        source = feature.calendar
        is_date = feature.kind == "date" or (source is not None and source.part is TIME_OF_YEAR)
        note = f" /* {value_text(feature, cut)} */" if is_date else ""
        return self.dialect.exact(float(cut)) + note


def _search(tests: list[str], results: list[str]) -> str:
    """The branches of a CASE that gives the result of the first test that holds, or the last.

    Eight ways keep the nesting shallow.
    """

    def nested(first: int, stop: int) -> str:
        own = results[first:stop]
        return own[0] if len(own) == 1 else f"CASE {_search(tests[first : stop - 1], own)} END"

    *firsts, last = range(0, len(results), size := -(-len(results) // 8))
    cases = [f"WHEN {tests[i + size - 1]} THEN {nested(i, i + size)} " for i in firsts]
    return f"{''.join(cases)}ELSE {nested(last, len(results))}"


def _mixed(share: str, start: str, end: str) -> str:
    return f"((1 - {share}) * {start} + {share} * {end})"
