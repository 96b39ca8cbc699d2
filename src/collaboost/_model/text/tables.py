"""`Table`: columns of words and figures, for a terminal, a notebook, the report or a workbook."""

import textwrap
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from collaboost._messages import aligned, printable, shortened
from collaboost._number_text import written

if TYPE_CHECKING:
    import polars as pl

# A pair is an interval. Among figures, text stands for itself.
Value: TypeAlias = str | float | tuple[float, float] | None
Spelling: TypeAlias = Callable[[float], str]
INTERVAL = "95% interval"
CELL_WIDTH = 64


def number_text(value: float, n_digits: int = 4) -> str:
    is_whole = 10 ** (n_digits - 1) <= abs(value) < 1e15
    return whole_text(value) if is_whole else written(value, n_digits, padded=True)


def short_text(value: float) -> str:
    return number_text(value, 3)


def whole_text(value: float) -> str:
    return f"{value:,.0f}"


def share_text(share: float) -> str:
    return f"{share:.1%}"


def rough_share_text(share: float) -> str:
    return f"{share:.0%}"


def risk_text(risk: float) -> str:
    return f"{risk:.2%}"


def spelled(value: Value, spell: Spelling) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(spell, value))
    return "" if value is None else value if isinstance(value, str) else spell(value)


class Column(NamedTuple):
    heading: str
    values: Collection[Value]
    spell: Spelling | None = None  # A column of words has none.


def intervals_in(frame: "pl.DataFrame") -> list[Value]:
    return [None if None in ends else ends for ends in frame.select("low", "high").rows()]


def if_filled(column: Column) -> list[Column]:
    """The column, or none if it is empty."""
    return [column] if any(value not in (None, "") for value in column.values) else []


@dataclass(frozen=True)
class Table:
    """If it `is_grouped`, its first column names runs of lines, and its second names each line."""

    columns: Sequence[Column]
    is_grouped: bool = False
    longest_name: int = 40  # of a run, in a terminal

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def rows(self) -> list[list[str]]:
        """As text, with the headings first. A run's name is only in its first line."""
        texts = [
            [heading, *(spelled(value, spell or str) for value in values)]
            for heading, values, spell in self.columns
        ]
        if self.is_grouped:
            names = texts[0]
            names[2:] = [name * (name != last) for name, last in zip(names[2:], names[1:])]
        return [list(row) for row in zip(*texts)]

    def text(self, indent: str = "") -> str:
        """For a terminal. Words are set to the left, and figures to the right."""
        rows = [list(map(printable, row)) for row in self.rows()]
        if self.is_grouped:
            rows = [part for row in rows for part in self._wrapped(*row)]
        sides = [">" if column.spell else "<" for column in self.columns]
        widths = [max(map(len, texts)) for texts in zip(*rows)]
        return aligned([list(map("{:{}{}}".format, row, sides, widths)) for row in rows], indent)

    def _wrapped(self, name: str, cell: str, *figures: str) -> list[list[str]]:
        first, *more = textwrap.wrap(cell, CELL_WIDTH) or [""]
        rest = (["", f"  {part}", *[""] * len(figures)] for part in more)
        return [[shortened(name, self.longest_name), first, *figures], *rest]

    def html(self, notes: Sequence[str]) -> str:
        """For a notebook, under some paragraphs. Users' text is not taken for mathematics."""
        sides = ["right" if column.spell else "left" for column in self.columns]

        def line(tag: str, row: Sequence[str]) -> str:
            cells = zip(sides, map(escape, row))
            parts = (f'<{tag} style="text-align: {side}">{text}</{tag}>' for side, text in cells)
            return f"<tr>{''.join(parts)}</tr>\n"

        paragraphs = "".join(f"<p>{escape(note)}</p>\n" for note in notes)
        headings, *rows = self.rows()
        head, body = line("th", headings), "".join(line("td", row) for row in rows)
        table = f"<table>\n<thead>{head}</thead>\n<tbody>{body}</tbody>\n</table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{paragraphs}{table}\n</div>'
