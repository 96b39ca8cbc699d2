"""Phrases that many messages share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Protocol, SupportsIndex

LONGEST_QUOTE = 60


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, length: int = LONGEST_QUOTE) -> str:
    """The middle goes, since long names often differ only in how they end."""
    head = length // 2
    return text if len(text) <= length else f"{text[:head]}…{text[head + 1 - length :]}"


def quoted(value: object) -> str:
    return repr(shortened(value) if isinstance(value, str) else value)


def listed(phrases: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(phrases) - most:,} more" if len(phrases) > most else ""
    return ", ".join(phrases[:most]) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """' Did you mean …?' for the choice nearest to `name`, or nothing if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {quoted(by_folded[near[0]])}?" if near else ""


def printable(text: str) -> str:
    """Control characters spelled out, so that they cannot act on a terminal or a picture."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def plot_text(text: object, length: int = 30) -> str:
    """Users' text, short enough for a plot. Matplotlib would read $…$ as mathematics."""
    return shortened(printable(str(text)), length).replace("$", r"\$")


def aligned(rows: Sequence[Sequence[object]], indent: str = "  ", n_left: int | None = None) -> str:
    """With `n_left`, the columns after that many are set to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    sides = ["<" if n_left is None or index < n_left else ">" for index in range(len(widths))]
    lines = ("  ".join(map("{:{}{}}".format, row, sides, widths)) for row in cells)
    return "\n".join((indent + line).rstrip() for line in lines)


class RowNumbers(Protocol):
    def __getitem__(self, index: int, /) -> object: ...


_numbering: ContextVar[tuple[RowNumbers | None, str]] = ContextVar("rows", default=(None, ""))


def row_name(index: SupportsIndex) -> str:
    """A row of X, as its user knows it."""
    numbers, suffix = _numbering.get()
    return f"row {int(index) if numbers is None else numbers[int(index)]}{suffix}"


def rows_named(indices: Sequence[int]) -> str:
    return row_name(indices[0]) + f", and {len(indices) - 1:,} more" * (len(indices) > 1)


@contextmanager
def rows_numbered(numbers: RowNumbers, suffix: str = "") -> Iterator[None]:
    """Within this, messages give the rows these numbers, such as those of a spreadsheet."""
    token = _numbering.set((numbers, suffix))
    try:
        yield
    finally:
        _numbering.reset(token)
