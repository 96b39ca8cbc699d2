"""Tables as rows of text, which `aligned` sets for a terminal and `html_table` for a notebook."""

import textwrap
from collections.abc import Sequence
from html import escape

from collaboost._messages import printable
from collaboost._number_text import written

Rows = list[list[str]]
CELL_WIDTH = 64


def number_text(value: float, n_digits: int = 4) -> str:
    is_whole = 10 ** (n_digits - 1) <= abs(value) < 1e15
    return f"{value:,.0f}" if is_whole else written(value, n_digits, padded=True)


def fixed_text(value: float | None, style: str = ".3f") -> str:
    return "" if value is None else f"{value:{style}}"


def share_text(share: float | None) -> str:
    return fixed_text(share, ".1%")


def wrapped_rows(name: str, cell: str, figures: list[str]) -> Rows:
    first, *more = textwrap.wrap(printable(cell), CELL_WIDTH) or [""]
    return [[name, first, *figures], *(["", f"  {part}", *[""] * len(figures)] for part in more)]


def html_table(notes: Sequence[str], rows: Sequence[Sequence[str]], n_left: int) -> str:
    """Paragraphs, and then rows of which the first is the heading.

    As in `aligned`, the first `n_left` columns are words and the others are figures.
    Users' text is escaped, and is not taken for mathematics.
    """

    def line(tag: str, cells: Sequence[str]) -> str:
        sides = ("left" if column < n_left else "right" for column in range(len(cells)))
        parts = (
            f'<{tag} style="text-align: {s}">{escape(c)}</{tag}>' for s, c in zip(sides, cells)
        )
        return f"<tr>{''.join(parts)}</tr>\n"

    paragraphs = "".join(f"<p>{escape(note)}</p>\n" for note in notes)
    head, body = line("th", rows[0]), "".join(line("td", row) for row in rows[1:])
    table = f"<table>\n<thead>{head}</thead>\n<tbody>{body}</tbody>\n</table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{paragraphs}{table}\n</div>'
