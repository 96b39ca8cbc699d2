"""A term of bands in SQL: a CASE that can be read where it is small, or else a lookup."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar_parts import TIME_OF_YEAR
from collaboost._features.feature import Feature, spellings_of, value_text
from collaboost._model.axes import Axis, IntervalAxis, LevelAxis
from collaboost._model.export.sql.dialect import Dialect
from collaboost._model.terms import Term

# Nested CASEs repeat the second axis for each cell of the first.
MOST_PAIR_CASES = 60


class TermWriter:
    def __init__(
        self, features: Sequence[Feature], columns: dict[int, str], dialect: Dialect, n_cases: int
    ) -> None:
        """`columns` has the alias of each feature in use. `n_cases` is the number of cells that
        CASEs would take for the whole model."""
        self.features, self.columns, self.dialect = features, columns, dialect
        self.prefers_lookups = n_cases > dialect.most_cases

    def term(self, term: Term, output: int) -> str:
        axes, values = term.axes, term.values[..., output]
        if len(axes) == 1 and self.prefers_lookups:
            return self.dialect.pick(values.tolist(), self.index(axes[0]))
        if len(axes) == 1 or (values.size <= MOST_PAIR_CASES and not self.prefers_lookups):
            return self._cases(axes, values)
        distinct, inverse = np.unique(values, return_inverse=True)
        (down, across), grid = axes, inverse.reshape(len(values), values.shape[1])
        if self.prefers_lookups:
            index = f"{values.shape[1]} * {self.index(down)} + {self.index(across)}"
            return self.dialect.pick(
                distinct.tolist(), self.dialect.pick(grid.ravel().tolist(), index)
            )
        pick = partial(
            self.dialect.pick_in_grid, row=partial(self.choice, down), column=self.index(across)
        )
        if 2 * len(distinct) > values.size:
            return pick(values.tolist())
        return self.dialect.pick(distinct.tolist(), pick(grid.astype(object).tolist()))

    def _cases(self, axes: Sequence[Axis], values: Floats) -> str:
        if not axes:
            return self.dialect.number(float(values))
        return self.choice(axes[0], [self._cases(axes[1:], part) for part in values])

    def index(self, axis: Axis) -> str:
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
        return self.choice(axis, list(map(str, range(axis.n_cells))))

    def choice(self, axis: Axis, results: list[str]) -> str:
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
