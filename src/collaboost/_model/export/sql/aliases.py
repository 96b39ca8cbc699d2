"""The names of a query's inner columns, which say what they hold."""

from itertools import chain, count

from collaboost._model.export.sql.dialect import Dialect

# SQLite renames an inner column that is called true or false.
RESERVED = "", "true", "false", "source", "inner_query"


class Aliases:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._taken = dialect, set(RESERVED)

    def new(self, name: str) -> str:
        """Quoted. Any number that sets it apart comes first, since long names are cut short."""
        key = self._dialect.name_key
        choices = chain([name], (f"({number}) {name}" for number in count(2)))
        free = next(each for each in choices if key(each) not in self._taken)
        self._taken.add(key(free))
        return self._dialect.identifier(free)
