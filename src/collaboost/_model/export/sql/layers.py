"""A SELECT that grows in layers, whose inner columns have names that say what they hold."""

from collections.abc import Iterable
from itertools import chain, count

from collaboost._model.export.sql.dialect import Dialect

# SQLite renames an inner column that is called true or false.
RESERVED = "", "true", "false", "source", "inner_query"


class Layers:
    def __init__(self, dialect: Dialect, schema: str | None, table: str) -> None:
        self.dialect, self._table, self._taken = dialect, table, set(RESERVED)
        parts = [table] if schema is None else [schema, table]
        self._source = ".".join(map(dialect.identifier, parts))
        self._outermost, self._steps = "", list[str]()

    def alias(self, name: str) -> str:
        """Quoted. Any number that sets it apart comes first, since long names are cut short."""
        key = self.dialect.name_key
        choices = chain([name], (f"({number}) {name}" for number in count(2)))
        free = next(each for each in choices if key(each) not in self._taken)
        self._taken.add(key(free))
        return self.dialect.identifier(free)

    def column(self, name: str) -> str:
        """Of the table. SQLite takes an unknown name for a string, unless it is qualified."""
        return f"source.{self.dialect.identifier(name)}"

    def select(self, columns: list[str]) -> None:
        """A layer of only these columns. The first reads the table, and any other the last."""
        inner = f"({self._outermost}{self.dialect.fence}) AS inner_query"
        self._outermost = _select(
            columns, inner if self._outermost else f"{self._source} AS source"
        )

    def add(self, columns: Iterable[tuple[str, str]]) -> list[str]:
        """A layer with more columns, each from a name and its SQL. It gives their aliases."""
        self._taken.add(self.dialect.name_key(self._table))  # A step would hide the table.
        added = {self.alias(name): value for name, value in columns}
        named = [f"{value} AS {alias}" for alias, value in added.items()]
        # SQLite cannot parse a query that is nested a dozen deep, so these are named steps.
        step = self.alias(f"step {len(self._steps) + 1}")
        self._steps.append(f"{step} AS ({self._outermost}{self.dialect.fence})")
        self._outermost = _select(["*", *named], step)
        return list(added)

    def __str__(self) -> str:
        steps = "WITH " + ",\n".join(self._steps) + "\n" if self._steps else ""
        return steps + self._outermost


def _select(columns: list[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"
