"""The layers of the query: inputs, scores, and predictions."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from collaboost._arrays import Values
from collaboost._features.calendar import column_of
from collaboost._features.target import check_offset
from collaboost._losses.base import Label
from collaboost._losses.binomial import binomial_loss
from collaboost._losses.classification import TIE
from collaboost._losses.links import Link
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._messages import quoted
from collaboost._model.core import ModelCore
from collaboost._model.event import event_index
from collaboost._model.export.outputs import prediction_columns, write_outputs
from collaboost._model.export.sql.aliases import Aliases
from collaboost._model.export.sql.columns import read_column, read_exposure, read_offset, read_part
from collaboost._model.export.sql.dialect import Dialect
from collaboost._model.export.sql.slopes import SlopeWriter
from collaboost._model.export.sql.sqlite import SQLite
from collaboost._model.export.sql.terms import TermWriter
from collaboost._model.export.sql.typed_dialects import DuckDB, PostgreSQL
from collaboost._model.reasons import Ranking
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
    *,
    threshold: float | None = None,
    positive: Label | None = None,
    ranking: Ranking | None = None,
    strata: str | None = None,
) -> str:
    """`own_columns` gives the outputs from the SQL of the score, in place of the predictions.
    `strata` names a column that no row may lack."""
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
    query = Query(model, DIALECTS[dialect], keep, coverage, threshold, positive, ranking, strata)
    if own_columns is not None:
        query.own_columns = own_columns(query.scores[0], query)
        query.names = list(query.own_columns)
    if clash := set(keep) & {*query.names, *query.reason_names}:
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
        self,
        model: ModelCore,
        dialect: Dialect,
        keep: Sequence[str],
        coverage: float | None,
        threshold: float | None,
        positive: Label | None,
        ranking: Ranking | None,
        strata: str | None,
    ) -> None:
        self.model, self.dialect, self.strata = model, dialect, strata
        cut_off, self.event = TIE, 1
        if threshold is not None:
            self.event = event_index(model, positive, "A threshold")
            cut_off = binomial_loss(model._loss, "A threshold").score_at(threshold)
        self.cut_off = float(np.clip(cut_off, -1e300, 1e300))
        self.ranking = ranking if model.terms else None
        self.reason_names = [] if self.ranking is None else self.ranking.columns(model)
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
        self.reasons = list(map(aliases.new, self.reason_names))
        self.steps: list[str] = []
        self.own_columns: dict[str, str] = {}
        self.names = [*prediction_columns(model._loss), *(["low", "high"] if self.ends else [])]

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
        terms, scores = list(map(writer.outputs, model.terms)), []
        if self.ends:
            first = dialect.number(model._intervals.intercept[0])
            spread = _sum([first, *(writer.outputs(term)[0] for term in self.spread_terms)])
            scores.append(f"EXP({spread}) AS {self.spread}")
        if writer.prepared:
            self.query = _select(["*", *writer.prepared], dialect.all_rows(self.query))
        if self.ranking is not None:
            self.aliases.new(table[1])  # A step of that name would hide the table.
            terms = self.named_terms(terms)
        by_output = zip(map(dialect.number, model.intercept), *terms)
        sums = [_sum([*parts, *shift]) for parts in by_output]
        scores += [f"{total} AS {name}" for total, name in zip(sums, self.scores)]
        if self.ranking is not None:
            found = self.ranked_reasons(self.ranking, terms, sums)
            scores += [f"{found[n]} AS {own}" for n, own in zip(self.reason_names, self.reasons)]
        carried = [*self.kept, *scores, *[self.exposure] * (exposure is not None)]
        self.query = _select(carried, dialect.all_rows(self.query))
        outputs = self.kept + (list(self.own_columns.values()) or write_outputs(model._loss, self))
        outputs += [self.interval_end(outputs[-1], multiple) for multiple in self.ends]
        outputs += self.reasons
        own_names = _output_names(self.names, dialect)
        names = map(dialect.identifier, [*keep, *own_names, *self.reason_names])
        columns = [f"{value} AS {name}" for value, name in zip(outputs, names)]
        steps = "WITH " + ",\n".join(self.steps) + "\n" if self.steps else ""
        return steps + _select(columns, dialect.all_rows(self.query))

    def add(self, columns: Iterable[tuple[str, str]]) -> list[str]:
        """A layer with more columns, each from a name and its SQL. It gives their aliases."""
        added = {self.aliases.new(name): value for name, value in columns}
        named = [f"{value} AS {alias}" for alias, value in added.items()]
        # SQLite cannot parse a query that is nested a dozen deep, so these are named steps.
        step = self.aliases.new(f"step {len(self.steps) + 1}")
        self.steps.append(f"{step} AS ({self.query}{self.dialect.fence})")
        self.query = _select(["*", *named], step)
        return list(added)

    def named_terms(self, terms: list[list[str]]) -> list[list[str]]:
        """The score and the reasons both read them."""
        names = (f"term {name}" for name in self.model.term_names)
        aliases = iter(self.add((name, sql) for name, own in zip(names, terms) for sql in own))
        return [[next(aliases) for _ in own] for own in terms]

    def ranked_reasons(
        self, ranking: Ranking, terms: list[list[str]], scores: list[str]
    ) -> dict[str, str]:
        """Each reason gets a whole number of its own, and a layer finds each next largest."""
        effects, text = self.effects(ranking, terms, scores), self.dialect.text
        push = {"up": "{}", "down": "-{}", None: "ABS({})"}[ranking.direction].format
        half, step = map(self.dialect.exact, (ranking.step / 2, ranking.step))
        n_names = len(ranking.names)
        keys = self.add(
            (f"order of {name}", f"FLOOR(({push(own)} + {half}) / ({step})) * {n_names} - {index}")
            for index, (name, own) in enumerate(zip(ranking.names, effects))
        )
        floor = (ranking.least_steps - 1) * n_names  # A reason's number is above it.
        wording = (ranking.wording.get(name) for name in ranking.names)
        results = {
            "": list(map(text, ranking.names)),
            "_effect": effects,
            "_factor": list(map(self.exp, effects)),
            "_text": ["NULL" if each is None else text(each) for each in wording],
        }
        found, left = {}, keys
        for rank in range(1, ranking.n_ranks + 1):
            (top,) = self.add([(f"order of reason {rank}", self.greatest(left))])
            left = [f"CASE WHEN {key} < {top} THEN {key} ELSE {floor} END" for key in keys]
            for ending, own in results.items():
                cases = " ".join(f"WHEN {key} THEN {each}" for key, each in zip(keys, own))
                choice = f"CASE WHEN {top} > {floor} THEN CASE {top} {cases} END END"
                found[f"reason_{rank}{ending}"] = choice
        return found

    def effects(self, ranking: Ranking, terms: list[list[str]], scores: list[str]) -> list[str]:
        """Of each reason, on the output that decides the prediction."""
        means, number, loss = self.model._term_means, self.dialect.number, self.model._loss

        def effect(own: list[int], output: int) -> str:
            total = _sum([terms[index][output] for index in own])
            return f"{ranking.sign} * ({total} - ({number(means[own, output].sum())}))"

        def deciding_effect(own: list[int]) -> str:
            cases = "".join(f"WHEN {test} THEN {effect(own, k)} " for k, test in enumerate(tests))
            return f"CASE {cases}END" if tests else effect(own, 0)

        if len(scores) > 1:
            scores = self.add(("sum of terms", each) for each in scores)
        if isinstance(loss, QuantilesLoss):
            tests = [f"{rank} = {loss.middle + 1}" for rank in _ranks(scores)]
        elif len(scores) > 1:
            (top,) = self.add([("top class score", self.greatest(scores))])
            tests = [f"{score} = {top}" for score in scores]
        else:
            tests = []
        found = map(deciding_effect, ranking.terms)
        return self.add((f"effect of {name}", own) for name, own in zip(ranking.names, found))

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
        if column.name == self.strata:
            message = f"Every row needs a value in {quoted(column.name)}"
            failure = self.dialect.fail(message, self.column(column.name))
            value = f"CASE WHEN {value} IS NULL THEN CAST({failure} AS TEXT) ELSE {value} END"
        return value if source is None else read_part(source.part, value, self.dialect)

    def column(self, name: str) -> str:
        # SQLite takes an unknown name for a string, unless it is qualified.
        return f"source.{self.dialect.identifier(name)}"

    def wrap(self, columns: list[str]) -> None:
        self.query = _select(self.kept + self.reasons + columns, self.dialect.all_rows(self.query))

    def quantity(self, link: Link) -> list[str]:
        mean = link.inverse(self.scores[0], "EXP({})".format)
        return [mean if self.model.exposure is None else f"{self.exposure} * {mean}"]

    def quantiles(self, link: Link, count: int) -> list[str]:
        """In rising order."""
        ranks = [self.aliases.new(f"rank {n + 1}") for n in range(count)]
        self.wrap([*self.scores, *map("{} AS {}".format, _ranks(self.scores), ranks)])
        cases = (
            " ".join(
                f"WHEN {rank} = {n + 1} THEN {score}" for rank, score in zip(ranks, self.scores)
            )
            for n in range(count)
        )
        return [link.inverse(f"CASE {each} END", "EXP({})".format) for each in cases]

    def two_classes(self, classes: Values) -> list[str]:
        other, event = map(self.dialect.label, classes[[1 - self.event, self.event]].tolist())
        (score,), cut_off = self.scores, self.dialect.number(self.cut_off)
        odds, toward = self.exp(f"-ABS({score})"), score if self.event else f"-{score}"
        return [
            f"CASE WHEN {toward} > {cut_off} THEN {event} ELSE {other} END",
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


def _ranks(scores: list[str]) -> list[str]:
    """From 1. Of two equal scores, the first has the lower rank."""
    test = "CASE WHEN {} {} {} THEN 1 ELSE 0 END".format
    return [
        _sum([test(other, "<=" if n <= own else "<", score) for n, other in enumerate(scores)])
        for own, score in enumerate(scores)
    ]


def _sum(parts: list[str]) -> str:
    if len(parts) > GROUP:
        return _sum([_sum(parts[i : i + GROUP]) for i in range(0, len(parts), GROUP)])
    return "(" + "\n    + ".join(parts) + ")"
