"""A model as one SELECT statement."""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Floats, Values
from collaboost._features.feature import Feature, as_dates
from collaboost._losses.base import Label
from collaboost._losses.classification import TIE
from collaboost._losses.links import Link
from collaboost._messages import quoted
from collaboost._model.axes import Axis, IntervalAxis, LevelAxis
from collaboost._model.core import ModelCore

DIALECTS = ("sqlite", "postgresql", "duckdb")
# Lists are split into nested groups of this size: SQLite allows an expression 1,000 levels.
GROUP = 50
# PostgreSQL raises an error where exp underflows.
LOWEST_EXPONENT = -700


def to_sql(
    model: ModelCore,
    table: tuple[str | None, str],
    dialect: str,
    keep: Sequence[str],
    offset: str | None,
) -> str:
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}; got {dialect!r}.")
    if isinstance(keep, str):
        raise TypeError("keep takes a list of column names, not one string.")
    if model.uses_offset and offset is None:
        raise ValueError("The model was trained with an offset: name the column that holds it.")
    if offset is not None and len(model.intercept) > 1:
        raise ValueError("One offset column cannot serve three or more classes.")
    if clash := set(keep) & set(model._loss.column_names):
        raise ValueError(f"A kept column cannot be named {quoted(clash.pop())}, as an output is.")
    return _Writer(model, dialect, len(keep)).select(table, keep, offset)


class _Writer:
    def __init__(self, model: ModelCore, dialect: str, n_kept: int) -> None:
        self.model, self.dialect = model, dialect
        self.used = sorted({feature for term in model._terms for feature in term.features})
        self.scores = [f"s{output}" for output in range(len(model.intercept))]
        self.kept = [f"k{index}" for index in range(n_kept)]

    def select(self, table: tuple[str | None, str], keep: Sequence[str], offset: str | None) -> str:
        """Inner queries use names of ours alone, so no name of the user's can clash."""
        model = self.model
        inputs = [f"{self.column(name)} AS {alias}" for name, alias in zip(keep, self.kept)]
        inputs += [f"{self.value(model.features[f])} AS x{f}" for f in self.used]
        if offset is not None:
            inputs.append(f"CAST({self.column(offset)} AS DOUBLE PRECISION) AS shift")
        source = ".".join(self.name(part) for part in table if part is not None)
        self.query = self.layer(inputs or ["1 AS one"], f"{source} AS source")
        sums = [self.score(output, offset is not None) for output in range(len(self.scores))]
        self.wrap([f"{total} AS {name}" for total, name in zip(sums, self.scores)])
        outputs = self.kept + model._loss.write_outputs(self)
        names = [*keep, *model._loss.column_names]
        return self.over([f"{value} AS {self.name(name)}" for value, name in zip(outputs, names)])

    def layer(self, columns: list[str], source: str) -> str:
        return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"

    def over(self, columns: list[str]) -> str:
        # Without a fence, the planner copies an inner expression to each place that names it.
        fence = {"sqlite": " LIMIT -1 OFFSET 0", "postgresql": " OFFSET 0", "duckdb": ""}
        return self.layer(columns, f"({self.query}{fence[self.dialect]}) AS inner_query")

    def wrap(self, columns: list[str]) -> None:
        self.query = self.over(self.kept + columns)

    def quantity(self, link: Link) -> list[str]:
        return [link.inverse("s0", "EXP({})".format)]

    def two_classes(self, classes: Values) -> list[str]:
        first, second = map(self.label, classes.tolist())
        odds = self.exp("-ABS(s0)")
        return [
            f"CASE WHEN s0 > {self.number(TIE)} THEN {second} ELSE {first} END",
            f"CASE WHEN s0 > 0 THEN {odds} ELSE 1 END / (1 + {odds})",
            f"CASE WHEN s0 > 0 THEN 1 ELSE {odds} END / (1 + {odds})",
        ]

    def many_classes(self, classes: Values) -> list[str]:
        scores, labels = self.scores, map(self.label, classes.tolist())
        self.wrap([*scores, f"{self.greatest(scores)} AS top_score"])
        self.wrap([f"{self.exp(f'{score} - top_score')} AS {score}" for score in scores])
        choices = " ".join(f"WHEN {s} = 1 THEN {label}" for s, label in zip(scores, labels))
        return [f"CASE {choices} END", *(f"{s} / {_sum(scores)}" for s in scores)]

    def greatest(self, values: list[str]) -> str:
        if len(values) > GROUP:
            values = [self.greatest(values[i : i + GROUP]) for i in range(0, len(values), GROUP)]
        function = "MAX" if self.dialect == "sqlite" else "GREATEST"
        return values[0] if len(values) == 1 else f"{function}({', '.join(values)})"

    def exp(self, exponent: str) -> str:
        return f"EXP({self.greatest([exponent, str(LOWEST_EXPONENT)])})"

    def score(self, output: int, with_offset: bool) -> str:
        parts = [self.number(self.model.intercept[output])]
        parts += [self.table(term.axes, term.values[..., output]) for term in self.model._terms]
        return _sum(parts + ["shift"] * with_offset)

    def table(self, axes: Sequence[Axis], values: Floats) -> str:
        if not axes:
            return self.number(float(values))
        axis, results = axes[0], [self.table(axes[1:], part) for part in values]
        feature, x = self.model.features[axis.feature], f"x{axis.feature}"
        missing = f"WHEN {x} IS NULL THEN {results[axis.missing]}"
        if isinstance(axis, LevelAxis):
            levels: dict[str, list[str]] = {}
            for group, result in zip(axis.grouped_levels(feature), results):
                levels.setdefault(result, []).extend(map(self.text, group))
            cases = [f"WHEN {x} IN ({', '.join(v)}) THEN {result}" for result, v in levels.items()]
            return f"CASE {missing} {' '.join(cases)} ELSE {results[axis.unseen]} END"
        assert isinstance(axis, IntervalAxis)
        changes = [i for i in range(len(axis.cuts)) if results[i] != results[i + 1]]
        tests = [f"{x} <= {self.cut(feature, axis.cuts[i])}" for i in changes]
        search = _search(tests, [results[i] for i in [*changes, len(axis.cuts)]])
        return f"CASE {missing} ELSE {search} END"

    def value(self, feature: Feature) -> str:
        """A column as the type that its cuts or levels are compared with."""
        column = self.column(feature.name)
        if feature.kind == "categorical":
            return f"CAST({column} AS TEXT)"
        if feature.kind == "boolean":
            return f"CAST({column} AS INTEGER)"
        if feature.kind == "date":
            sqlite = self.dialect == "sqlite"
            return f"REPLACE({column}, 'T', ' ')" if sqlite else f"CAST({column} AS TIMESTAMP)"
        number = f"CAST({column} AS DOUBLE PRECISION)"
        if (
            self.dialect == "sqlite"
        ):  # It has no NaN, but its CSV import leaves a missing value as ''.
            return f"CAST(NULLIF({column}, '') AS REAL)"
        return f"NULLIF({number}, CAST('NaN' AS DOUBLE PRECISION))"

    def cut(self, feature: Feature, cut: float) -> str:
        if feature.kind != "date":
            return self.exact(cut)
        moment = str(as_dates(np.array([cut]))[0]).replace("T", " ")
        return f"'{moment}'" if self.dialect == "sqlite" else f"TIMESTAMP '{moment}'"

    def number(self, value: float) -> str:
        text = repr(float(value))
        if self.dialect == "postgresql":
            return f"'{text}'::float8"
        if np.isinf(value):
            return text.replace("inf", "9e999") if self.dialect == "sqlite" else f"'{text}'::DOUBLE"
        return text if "e" in text else f"{text}e0"  # DuckDB would read 0.1 as a decimal.

    def exact(self, value: float) -> str:
        """SQLite can read a decimal as a neighbouring double. Integers and halving are exact."""
        if self.dialect != "sqlite" or np.isinf(value):
            return self.number(value)
        whole, divisor = float(value).as_integer_ratio()
        twos = (whole & -whole).bit_length() - 1 if abs(whole) >= 2**53 else 0
        sign, power = ("*", twos) if twos else ("/", divisor.bit_length() - 1)
        steps = [f" {sign} {2 ** min(62, left)}" for left in range(power, 0, -62)]
        return f"CAST({whole >> twos} AS REAL){''.join(steps)}"

    def label(self, label: Label) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.number(label) if isinstance(label, float) else str(label).upper()

    def text(self, text: str) -> str:
        _refuse_nul(text)
        escaped = text.replace("'", "''")
        if self.dialect == "postgresql" and "\\" in text:  # Safe under any server setting.
            return "E'" + escaped.replace("\\", "\\\\") + "'"
        return f"'{escaped}'"

    def name(self, name: str) -> str:
        _refuse_nul(name)
        return '"' + name.replace('"', '""') + '"'

    def column(self, name: str) -> str:
        # SQLite takes an unknown name for a string, unless it is qualified.
        return f"source.{self.name(name)}"


def _refuse_nul(text: str) -> None:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {quoted(text)}.")


def _sum(parts: list[str]) -> str:
    if len(parts) > GROUP:
        return _sum([_sum(parts[i : i + GROUP]) for i in range(0, len(parts), GROUP)])
    return "(" + "\n    + ".join(parts) + ")"


def _search(tests: list[str], results: list[str]) -> str:
    """The result of the first test that holds, or the last. Eight ways keep the nesting shallow."""
    if not tests:
        return results[0]
    size = -(-len(results) // 8)
    *firsts, last = range(0, len(results), size)
    cases = [
        f"WHEN {tests[i + size - 1]} THEN {_search(tests[i : i + size - 1], results[i : i + size])}"
        for i in firsts
    ]
    return f"CASE {' '.join(cases)} ELSE {_search(tests[last:], results[last:])} END"
