"""The layers of the query: inputs, scores, and predictions."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from collaboost._arrays import Values
from collaboost._features.calendar import column_of
from collaboost._features.target import check_offset
from collaboost._losses.classification import TIE
from collaboost._losses.links import Link
from collaboost._messages import quoted
from collaboost._model.core import ModelCore
from collaboost._model.export.sql.aliases import Aliases
from collaboost._model.export.sql.columns import read_column, read_exposure, read_offset, read_part
from collaboost._model.export.sql.dialect import Dialect
from collaboost._model.export.sql.slopes import SlopeWriter
from collaboost._model.export.sql.sqlite import SQLite
from collaboost._model.export.sql.terms import TermWriter
from collaboost._model.export.sql.typed_dialects import DuckDB, PostgreSQL
from collaboost._warnings import warn

DIALECTS = {dialect.name: dialect for dialect in (SQLite(), PostgreSQL(), DuckDB())}
# Lists are split into nested groups of this size: SQLite allows an expression 1,000 levels.
GROUP = 50
# PostgreSQL raises an error where exp underflows.
LOWEST_EXPONENT = -700


def to_sql(
    model: ModelCore,
    table: tuple[str | None, str],
    dialect: str,
    keep: Sequence[str],
    offset: str | float | None,
    coverage: float | None,
    own_columns: "Callable[[str, Query], dict[str, str]] | None" = None,
) -> str:
    """`own_columns` gives the outputs from the SQL of the score, in place of the predictions."""
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}; got {dialect!r}.")
    if isinstance(keep, str):
        raise TypeError("keep takes a list of column names, not one string.")
    if model.uses_offset and offset is None:
        raise ValueError(
            "The model was trained with an offset: name the column that holds it, or give 0."
        )
    if isinstance(offset, str) and len(model.intercept) > 1:
        raise ValueError("One offset column cannot serve three or more classes.")
    query = Query(model, DIALECTS[dialect], keep, coverage)
    if own_columns is not None:
        query.own_columns = own_columns(query.scores[0], query)
        query.names = list(query.own_columns)
    if clash := set(keep) & set(query.names):
        raise ValueError(f"A kept column cannot be named {quoted(clash.pop())}, as an output is.")
    return query.select(table, keep, offset)


def _refuse_clashes(names: Iterable[str], dialect: Dialect) -> None:
    first_with: dict[str, str] = {}
    for name in names:
        if (other := first_with.setdefault(dialect.name_key(name), name)) != name:
            raise ValueError(
                f"In {dialect.name}, the columns {quoted(other)} and {quoted(name)} would have "
                "the same name. Rename one, and train again."
            )


def _output_names(names: list[str], dialect: Dialect) -> list[str]:
    """Names that the database could not tell apart get their class's number."""
    counts = Counter(map(dialect.name_key, names))
    if max(counts.values()) > 1:
        warn(
            f"Some labels look alike to {dialect.name}, so their columns' names have a number too."
        )
    return [
        name if counts[dialect.name_key(name)] == 1 else name.replace("_", f"_{number}_", 1)
        for number, name in enumerate(names)
    ]


class Query:
    def __init__(
        self, model: ModelCore, dialect: Dialect, keep: Sequence[str], coverage: float | None
    ) -> None:
        self.model, self.dialect = model, dialect
        self.ends = [] if coverage is None else model._intervals.ends(coverage)
        self.spread_terms = model._intervals.terms if self.ends else ()
        self.all_terms = [*model.terms, *self.spread_terms]
        self.aliases = aliases = Aliases(dialect)
        used = sorted({index for term in self.all_terms for index in term.features})
        self.inputs = {index: aliases.new(model.all_features[index].name) for index in used}
        self.kept = [aliases.new(f"kept {name}") for name in keep]
        scores = [f"score of {label}" for label in model._loss.output_labels] or ["score"]
        self.scores = list(map(aliases.new, scores))
        self.exposure, self.spread = aliases.new("exposure"), aliases.new("spread")
        self.own_columns: dict[str, str] = {}
        self.names = [*model._loss.column_names, *(["low", "high"] if self.ends else [])]

    def select(
        self, table: tuple[str | None, str], keep: Sequence[str], offset: str | float | None
    ) -> str:
        model, dialect = self.model, self.dialect
        read = [model.all_features[column_of(i, model.all_features)].name for i in self.inputs]
        exposure = model.exposure if model._exposure_index is not None else None
        _refuse_clashes([*read, *filter(None, [exposure])], dialect)
        inputs = [f"{self.column(name)} AS {alias}" for name, alias in zip(keep, self.kept)]
        inputs += [f"{self.feature(index)} AS {alias}" for index, alias in self.inputs.items()]
        shift = [] if offset is None else [self.aliases.new("offset")]
        if offset is not None:
            inputs.append(f"{self.offset(offset)} AS {shift[0]}")
        if exposure is not None:
            amount = read_exposure(self.column(exposure), exposure, dialect)
            inputs.append(f"{amount} AS {self.exposure}")
        source = ".".join(dialect.identifier(part) for part in table if part is not None)
        self.query = _select(inputs or ["1 AS one"], f"{source} AS source")
        n_cases = sum(term.values.size for term in self.all_terms)
        bands = TermWriter(model.all_features, self.inputs, dialect, n_cases)
        writer = SlopeWriter(bands, self.aliases)
        by_output = zip(map(dialect.number, model.intercept), *map(writer.outputs, model.terms))
        sums = [_sum([*parts, *shift]) for parts in by_output]
        scores = [f"{total} AS {name}" for total, name in zip(sums, self.scores)]
        if self.ends:
            first = dialect.number(model._intervals.intercept[0])
            spread = _sum([first, *(writer.outputs(term)[0] for term in self.spread_terms)])
            scores.append(f"EXP({spread}) AS {self.spread}")
        if writer.prepared:
            self.query = _select(["*", *writer.prepared], dialect.all_rows(self.query))
        self.wrap([*scores, *[self.exposure] * (exposure is not None)])
        outputs = self.kept + (list(self.own_columns.values()) or model._loss.write_outputs(self))
        outputs += [self.interval_end(outputs[-1], multiple) for multiple in self.ends]
        names = map(dialect.identifier, [*keep, *_output_names(self.names, dialect)])
        columns = [f"{value} AS {name}" for value, name in zip(outputs, names)]
        return _select(columns, dialect.all_rows(self.query))

    def interval_end(self, prediction: str, multiple: float) -> str:
        end = f"{prediction} + {self.spread} * ({self.dialect.number(multiple)})"
        floor = self.model._intervals.floor
        return end if floor is None else self.greatest([end, self.dialect.number(floor)])

    def offset(self, given: str | float) -> str:
        if isinstance(given, str):
            return read_offset(self.column(given), given, self.dialect)
        return self.dialect.number(check_offset([given], (1, 1)).item())

    def feature(self, index: int) -> str:
        features = self.model.all_features
        column, source = features[column_of(index, features)], features[index].calendar
        value = read_column(column, self.column(column.name), self.dialect)
        return value if source is None else read_part(source.part, value, self.dialect)

    def column(self, name: str) -> str:
        # SQLite takes an unknown name for a string, unless it is qualified.
        return f"source.{self.dialect.identifier(name)}"

    def wrap(self, columns: list[str]) -> None:
        self.query = _select(self.kept + columns, self.dialect.all_rows(self.query))

    def quantity(self, link: Link) -> list[str]:
        mean = link.inverse(self.scores[0], "EXP({})".format)
        return [mean if self.model.exposure is None else f"{self.exposure} * {mean}"]

    def two_classes(self, classes: Values) -> list[str]:
        first, second = map(self.dialect.label, classes.tolist())
        (score,) = self.scores
        odds = self.exp(f"-ABS({score})")
        return [
            f"CASE WHEN {score} > {self.dialect.number(TIE)} THEN {second} ELSE {first} END",
            f"CASE WHEN {score} > 0 THEN {odds} ELSE 1 END / (1 + {odds})",
            f"CASE WHEN {score} > 0 THEN 1 ELSE {odds} END / (1 + {odds})",
        ]

    def many_classes(self, classes: Values) -> list[str]:
        scores, labels = self.scores, map(self.dialect.label, classes.tolist())
        top = self.aliases.new("top score")
        odds = [self.aliases.new(f"odds of {label} against the top") for label in classes.tolist()]
        self.wrap([*scores, f"{self.greatest(scores)} AS {top}"])
        self.wrap([f"{self.exp(f'{score} - {top}')} AS {own}" for score, own in zip(scores, odds)])
        choices = " ".join(f"WHEN {own} = 1 THEN {label}" for own, label in zip(odds, labels))
        return [f"CASE {choices} END", *(f"{own} / {_sum(odds)}" for own in odds)]

    def greatest(self, values: list[str]) -> str:
        if len(values) > GROUP:
            values = [self.greatest(values[i : i + GROUP]) for i in range(0, len(values), GROUP)]
        function = self.dialect.greatest
        return values[0] if len(values) == 1 else f"{function}({', '.join(values)})"

    def exp(self, exponent: str) -> str:
        return f"EXP({self.greatest([exponent, str(LOWEST_EXPONENT)])})"


def _select(columns: list[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def _sum(parts: list[str]) -> str:
    if len(parts) > GROUP:
        return _sum([_sum(parts[i : i + GROUP]) for i in range(0, len(parts), GROUP)])
    return "(" + "\n    + ".join(parts) + ")"
