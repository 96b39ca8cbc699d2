"""A model as one SELECT statement."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from collaboost._compute.jit import Array
from collaboost._features.feature import Feature, as_dates
from collaboost._losses.links import TIE, output_names
from collaboost._messages import quoted
from collaboost._model.terms import Term

if TYPE_CHECKING:
    from collaboost._model.model import AdditiveModel

DIALECTS = ("sqlite", "postgresql", "duckdb")
# Lists are split into nested groups of this size: SQLite allows an expression 1,000 levels.
GROUP = 50
# PostgreSQL raises an error where exp underflows.
LOWEST_EXPONENT = -700


def to_sql(
    model: "AdditiveModel",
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
    if clash := set(keep) & set(output_names(model.classes)):
        raise ValueError(f"A kept column cannot be named {quoted(clash.pop())}, as an output is.")
    return _Writer(model, dialect).select(table, keep, offset)


class _Writer:
    def __init__(self, model: "AdditiveModel", dialect: str) -> None:
        self.model, self.dialect = model, dialect
        self.used = sorted({feature for term in model.terms for feature in term.features})

    def select(self, table: tuple[str | None, str], keep: Sequence[str], offset: str | None) -> str:
        """Inner queries use names of ours alone, so no name of the user's can clash."""
        model = self.model
        kept = [f"k{index}" for index in range(len(keep))]
        inputs = [f"{self.column(name)} AS {alias}" for name, alias in zip(keep, kept)]
        inputs += [f"{self.value(model.features[f])} AS x{f}" for f in self.used]
        if offset is not None:
            inputs.append(f"CAST({self.column(offset)} AS DOUBLE PRECISION) AS shift")
        source = ".".join(self.name(part) for part in table if part is not None)
        query = self.layer(inputs or ["1 AS one"], f"{source} AS source")
        scores = [f"s{output}" for output in range(len(model.intercept))]
        sums = [self.score(output, offset is not None) for output in range(len(scores))]
        query = self.over(query, kept + [f"{total} AS {name}" for total, name in zip(sums, scores)])
        if model.link == "softmax":
            top = self.greatest(scores)
            query = self.over(query, [*kept, *scores, f"{top} AS top_score"])
            odds = [f"{self.exp(f'{score} - top_score')} AS {score}" for score in scores]
            query = self.over(query, kept + odds)
        outputs = zip(kept + self.outputs(scores), [*keep, *output_names(model.classes)])
        return self.over(query, [f"{value} AS {self.name(name)}" for value, name in outputs])

    def layer(self, columns: list[str], source: str) -> str:
        return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"

    def over(self, query: str, columns: list[str]) -> str:
        # Without a fence, the planner copies an inner expression to each place that names it.
        fence = {"sqlite": " LIMIT -1 OFFSET 0", "postgresql": " OFFSET 0", "duckdb": ""}
        return self.layer(columns, f"({query}{fence[self.dialect]}) AS inner_query")

    def outputs(self, scores: list[str]) -> list[str]:
        model = self.model
        if model.classes is None:
            return ["EXP(s0)" if model.link == "log" else "s0"]
        labels = list(map(self.label, model.classes.tolist()))
        if model.link == "softmax":
            choices = " ".join(f"WHEN {s} = 1 THEN {label}" for s, label in zip(scores, labels))
            return [f"CASE {choices} END", *(f"{s} / {_sum(scores)}" for s in scores)]
        odds = self.exp("-ABS(s0)")
        return [
            f"CASE WHEN s0 > {self.number(TIE)} THEN {labels[1]} ELSE {labels[0]} END",
            f"CASE WHEN s0 > 0 THEN {odds} ELSE 1 END / (1 + {odds})",
            f"CASE WHEN s0 > 0 THEN 1 ELSE {odds} END / (1 + {odds})",
        ]

    def greatest(self, values: list[str]) -> str:
        if len(values) > GROUP:
            values = [self.greatest(values[i : i + GROUP]) for i in range(0, len(values), GROUP)]
        function = "MAX" if self.dialect == "sqlite" else "GREATEST"
        return values[0] if len(values) == 1 else f"{function}({', '.join(values)})"

    def exp(self, exponent: str) -> str:
        return f"EXP({self.greatest([exponent, str(LOWEST_EXPONENT)])})"

    def score(self, output: int, with_offset: bool) -> str:
        parts = [self.number(self.model.intercept[output])]
        parts += [self.table(term, 0, term.values[..., output]) for term in self.model.terms]
        return _sum(parts + ["shift"] * with_offset)

    def table(self, term: Term, axis: int, values: Array) -> str:
        if values.ndim == 0:
            return self.number(values)
        index = term.features[axis]
        feature, x = self.model.features[index], f"x{index}"
        by_position = [self.table(term, axis + 1, part) for part in values]
        results = [by_position[position] for position in term.axes[axis]]
        *present, missing, unseen = results
        if feature.kind == "categorical":
            levels: dict[str, list[str]] = {}
            for level, result in zip(feature.levels, present):
                levels.setdefault(result, []).append(self.text(level))
            cases = [f"WHEN {x} IN ({', '.join(v)}) THEN {result}" for result, v in levels.items()]
            return f"CASE WHEN {x} IS NULL THEN {missing} {' '.join(cases)} ELSE {unseen} END"
        changes = [i for i in range(len(feature.cuts)) if present[i] != present[i + 1]]
        tests = [f"{x} <= {self.cut(feature, feature.cuts[i])}" for i in changes]
        search = _search(tests, [present[i] for i in changes] + present[-1:])
        return f"CASE WHEN {x} IS NULL THEN {missing} ELSE {search} END"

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

    def number(self, value: Any) -> str:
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

    def label(self, label: Any) -> str:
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
