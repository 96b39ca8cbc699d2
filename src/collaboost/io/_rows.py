"""Rows of strict CSV, which is all that polars promises to read.

It is UTF-8, each row ends in a newline, and a quote is around a whole cell or doubled within one.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

NEWLINE, QUOTE, SPACE = b'\n" '


def _in_quotes(data: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.bitwise_xor.accumulate((data == QUOTE).view(np.uint8)).view(bool)


def has_strict_quotes(content: bytes, separator: str) -> bool:
    data = np.frombuffer(content, np.uint8)
    is_quote, in_quotes = data == QUOTE, _in_quotes(data)
    is_bare = ~(in_quotes | is_quote | (data == ord(separator)) | (data == NEWLINE))
    is_stray = (is_bare[:-1] & is_quote[1:]) | (is_quote[:-1] & is_bare[1:])
    return not (is_stray.any() or in_quotes[-1])


class Rows:
    """polars pads a short row silently, so these know how many cells each has."""

    def __init__(self, content: bytes, separator: str, first: int = 1) -> None:
        self.content, self.separator = content, separator
        self.data = data = np.frombuffer(content, np.uint8)
        ends_row = data == NEWLINE
        self.ends_cell = ends_row | (data == ord(separator))
        if QUOTE in content:
            is_outside = ~_in_quotes(data)
            ends_row &= is_outside
            self.ends_cell &= is_outside
        starts = np.append(0, np.flatnonzero(ends_row) + 1)
        self.lengths, self.numbers = np.diff(starts), np.arange(first, first + len(starts) - 1)
        kind = np.min_scalar_type(self.lengths.max(initial=0))  # The smallest adds up fastest.
        self.widths = np.add.reduceat(self.ends_cell.view(np.uint8), starts[:-1], dtype=kind)

    def where(self, is_kept: NDArray[np.bool_]) -> "Rows":
        if is_kept.all():
            return self
        kept = Rows(self.data[is_kept.repeat(self.lengths)].tobytes(), self.separator)
        kept.numbers = self.numbers[is_kept]
        return kept

    def listed(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's number and cells. With a line for each cell, any widths fit in one column."""
        lines = np.where(self.ends_cell, NEWLINE, self.data)
        table = Table([Rows(lines.tobytes(), self.separator)], self.separator, 1)
        cells = table.parsed([pl.String]).to_series().fill_null("")
        is_spaced = pl.Series(lines[np.roll(self.ends_cell, 1)] == SPACE)
        cells = cells.str.strip_chars_start(" ").zip_with(is_spaced, cells)
        widths = self.widths.tolist()
        for number, width, end in zip(self.numbers.tolist(), widths, accumulate(widths)):
            yield number, cells.slice(end - width, width).to_list()


class Table:
    """Rows under a header of our own, since polars judges width and compression by the start."""

    def __init__(self, blocks: Sequence[Rows], separator: str, width: int) -> None:
        header = separator.join(f'"{place}"' for place in range(width)).encode() + b"\n"
        content = b"".join([header, *(rows.content for rows in blocks)])
        self.read = partial(pl.read_csv, content, separator=separator)
        self.numbers = np.concatenate([rows.numbers for rows in blocks])

    def parsed(self, types: Iterable[type[pl.DataType]]) -> pl.DataFrame:
        """The columns are named by their places, since polars takes some names for patterns."""
        schema = {str(place): kind for place, kind in enumerate(types)}
        return self.read(schema=schema, truncate_ragged_lines=True)
