"""Options whose values hold for every column, or for one that they name, as "age=0" does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from collaboost._messages import quoted, suggestion
from collaboost.io._options import Note
from collaboost.io._spelling import Spellings


def as_items(values: Collection[str] | Mapping[str, Collection[str]]) -> list[str]:
    """As they are written on the command line."""
    own = values.values() if isinstance(values, Mapping) else [values]
    if any(isinstance(each, str) for each in own):
        raise TypeError("missing and not_missing take lists, not one string.")
    if isinstance(values, Mapping):
        return [f"{name}={value}" for name in values for value in values[name]]
    return list(map(str, values))


class ByColumn:
    def __init__(self, flag: str, items: Iterable[str], names: Spellings, note: Note) -> None:
        self.values: dict[str | None, list[str]] = defaultdict(list)
        for item in items:
            # A name or a value may hold an equals sign too, so each one is tried.
            splits = [(item[:i], item[i + 1 :]) for i, c in enumerate(item) if i and c == "="]
            if found := [(names.find(a), b.strip()) for a, b in splits if names.find(a)]:
                self.values[found[0][0]].append(found[0][1])
                continue
            if splits:
                problem = f"{flag} {quoted(item)} names no column"
                if hint := suggestion(splits[0][0], names.known):
                    raise ValueError(f"{problem}.{hint}")
                note(f"{problem}, so all of it is taken as one value.")
            self.values[None].append(item)

    def of(self, name: str) -> list[str]:
        """The column's own come last."""
        return [*self.values.get(None, ()), *self.values.get(name, ())]

    def last_of(self, name: str) -> str | None:
        return next(reversed(self.of(name)), None)
