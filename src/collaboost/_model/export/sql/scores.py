"""The layers that all queries share: from a table's columns to scores and reasons."""

from collections import Counter
from collections.abc import Iterable, Sequence

from collaboost._features.calendar import column_of
from collaboost._features.target import check_offset
from collaboost._messages import quoted
from collaboost._model.core import ModelCore
from collaboost._model.export.sql.columns import (
    read_column,
    read_exposure,
    read_offset,
    read_part,
    require_level,
)
from collaboost._model.export.sql.dialect import Dialect, sum_of
from collaboost._model.export.sql.layers import Layers
from collaboost._model.export.sql.reasons import ranked_reasons
from collaboost._model.export.sql.sqlite import SQLite
from collaboost._model.export.sql.terms import TermWriter
from collaboost._model.export.sql.typed_dialects import DuckDB, PostgreSQL
from collaboost._model.reasons import Ranking
from collaboost._warnings import warn

DIALECTS = {dialect.name: dialect for dialect in (SQLite(), PostgreSQL(), DuckDB())}


class ScoreQuery:
    """Its layers end in the columns `scores`, and in `exposure` and `spread` if there are any.

    A query `with_spread` is for prediction intervals. `strata` names a column that no row may lack.
    """

    def __init__(
        self,
        model: ModelCore,
        table: tuple[str | None, str],
        dialect: str,
        keep: Sequence[str],
        ranking: Ranking | None,
        *,
        offset: str | float | None = None,
        with_spread: bool = False,
        strata: str | None = None,
    ) -> None:
        if dialect not in DIALECTS:
            raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}; got {dialect!r}.")
        if isinstance(keep, str):
            raise TypeError("keep takes a list of column names, not one string.")
        self.model, self.dialect = model, DIALECTS[dialect]
        self.layers = layers = Layers(self.dialect, *table)
        spread_terms = model._intervals.terms if with_spread else ()
        all_terms, features = [*model.terms, *spread_terms], model.all_features
        used = sorted({index for term in all_terms for index in term.features})
        self.inputs = {index: layers.alias(features[index].name) for index in used}
        self.kept = [(name, layers.alias(f"kept {name}")) for name in keep]
        names = [f"score of {label}" for label in model._loss.output_labels] or ["score"]
        self.scores = list(map(layers.alias, names))
        self.exposure, self.spread = layers.alias("exposure"), layers.alias("spread")
        self.reasons: list[tuple[str, str]] = []  # each one's name and alias
        shifts = self._read_table(offset, strata)

        n_cases = sum(term.values.size for term in all_terms)
        writer = TermWriter(features, self.inputs, layers, n_cases)
        terms, columns = list(map(writer.outputs, model.terms)), [own for _, own in self.kept]
        if with_spread:
            first = self.dialect.number(model._intervals.intercept[0])
            spread = sum_of([first, *(writer.outputs(term)[0] for term in spread_terms)])
            columns.append(f"EXP({spread}) AS {self.spread}")
        if writer.prepared:
            layers.select(["*", *writer.prepared])
        columns += self._sum_terms(terms, shifts, ranking if terms else None)
        layers.select(columns + [self.exposure] * (model.exposure is not None))

    def _read_table(self, offset: str | float | None, strata: str | None) -> list[str]:
        """The first layer. It gives the aliases of what every score adds to its terms."""
        model, dialect, layers = self.model, self.dialect, self.layers
        read = [model.all_features[column_of(i, model.all_features)].name for i in self.inputs]
        _refuse_clashes([*read, *filter(None, [model.exposure, strata])], dialect)
        columns = [f"{layers.column(name)} AS {alias}" for name, alias in self.kept]
        columns += [f"{self._feature(index)} AS {alias}" for index, alias in self.inputs.items()]
        shifts = []
        if offset is not None:
            shifts.append(layers.alias("offset"))
            columns.append(f"{self._offset(offset)} AS {shifts[0]}")
        if strata is not None:
            feature = next(feature for feature in model.features if feature.name == strata)
            shifts.append(layers.alias(f"check of {strata}"))
            check = require_level(feature, layers.column(strata), dialect)
            columns.append(f"{check} AS {shifts[-1]}")
        if model.exposure is not None:
            amount = read_exposure(layers.column(model.exposure), model.exposure, dialect)
            columns.append(f"{amount} AS {self.exposure}")
        layers.select(columns or ["1 AS one"])
        return shifts

    def _feature(self, index: int) -> str:
        features = self.model.all_features
        column, source = features[column_of(index, features)], features[index].calendar
        value = read_column(column, self.layers.column(column.name), self.dialect)
        return value if source is None else read_part(source.part, value, self.dialect)

    def _offset(self, given: str | float) -> str:
        if isinstance(given, str):
            return read_offset(self.layers.column(given), given, self.dialect)
        return self.dialect.number(check_offset([given], (1, 1)).item())

    def _sum_terms(
        self, terms: list[list[str]], shifts: list[str], ranking: Ranking | None
    ) -> list[str]:
        """The columns of the scores, and of any reasons. `terms` has each term's outputs."""
        model, layers, reasons = self.model, self.layers, dict[str, str]()
        if ranking is not None:  # The scores and the reasons both read the terms.
            named = [(f"term {n}", sql) for n, own in zip(model.term_names, terms) for sql in own]
            aliases = iter(layers.add(named))
            terms = [[next(aliases) for _ in own] for own in terms]
        by_output = zip(map(self.dialect.number, model.intercept), *terms)
        sums = [sum_of([*parts, *shifts]) for parts in by_output]
        if ranking is not None:
            reasons = ranked_reasons(model, ranking, layers, terms, sums)
            self.reasons = [(name, layers.alias(name)) for name in ranking.columns(model)]
        columns = [f"{total} AS {alias}" for total, alias in zip(sums, self.scores)]
        return columns + [f"{reasons[name]} AS {alias}" for name, alias in self.reasons]

    def wrap(self, columns: list[str]) -> None:
        """A layer of these, which carries the kept columns and the reasons along."""
        self.layers.select([alias for _, alias in self.kept + self.reasons] + columns)

    def finish(self, names: list[str], outputs: Iterable[str]) -> str:
        """The whole query, with these outputs between the kept columns and the reasons."""
        if clash := dict(self.kept).keys() & {*names, *dict(self.reasons)}:
            raise ValueError(
                f"A kept column cannot be named {quoted(clash.pop())}, as an output is."
            )
        columns = [*self.kept, *zip(_told_apart(names, self.dialect), outputs), *self.reasons]
        self.layers.select([f"{sql} AS {self.dialect.identifier(name)}" for name, sql in columns])
        return str(self.layers)


def _refuse_clashes(names: Iterable[str], dialect: Dialect) -> None:
    first_with: dict[str, str] = {}
    for name in names:
        if (other := first_with.setdefault(dialect.name_key(name), name)) != name:
            raise ValueError(
                f"In {dialect.name}, the columns {quoted(other)} and {quoted(name)} would have "
                "the same name. Rename one, and train again."
            )


def _told_apart(names: list[str], dialect: Dialect) -> list[str]:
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
