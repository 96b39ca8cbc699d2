"""Tables for a notebook. Users' text is escaped, and is not taken for mathematics."""

from collections.abc import Sequence
from html import escape


def html_table(notes: Sequence[str], rows: Sequence[Sequence[str]], n_left: int) -> str:
    """Paragraphs, and then rows of which the first is the heading.

    As in `aligned`, the first `n_left` columns are words and the others are figures.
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
