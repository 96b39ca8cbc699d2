"""Text files as rows of text cells.

The csv module defines what a file holds. polars is twenty times as fast, but it pads short rows,
and refuses a stray quote as in 5'10" or a space beside a quoted cell. So `read_regular` takes only
files with one whole row on each line, and leaves any doubt to `text_records`.
"""

import codecs
import csv
import gzip
import io
import mmap
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from collaboost.io._layout import Batch, Previews, Records, tidied
from collaboost.io._options import MAX_CELL_LENGTH, MAX_LINE_LENGTH, ReadOptions
from collaboost.io._stray_rows import may_have_totals

SEPARATORS = ",;\t|"
LINES_TO_JUDGE = 50
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")

NEWLINE, RETURN, QUOTE = b'\n\r"'
BOM = b"\xef\xbb\xbf"
ROWS_FOR_TYPES = 100
BYTES_PER_PASS = 1 << 18  # They stay in the cache.


def text_records(
    stream: io.BufferedReader | gzip.GzipFile, options: ReadOptions, stack: ExitStack
) -> Records:
    encoding = "utf-8-sig" if codecs.lookup(options.encoding).name == "utf-8" else options.encoding
    # A byte that cannot be decoded is let through, to be refused once its row is known.
    text = stack.enter_context(io.TextIOWrapper(stream, encoding, errors="surrogateescape"))
    lines = _lines(text, options.encoding)
    head = list(islice(lines, LINES_TO_JUDGE))
    separator = {"tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):
        head[0], separator = "\n", separator or declared[1]
    separator = separator or max(SEPARATORS, key=lambda mark: _regularity(head, mark))
    return Records(_split(chain(head, lines), separator, options.encoding), separator)


def _lines(text: io.TextIOWrapper, encoding: str) -> Iterator[str]:
    try:
        while line := text.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise ValueError(f"A line is past the limit of {MAX_LINE_LENGTH:,} characters.")
            yield line
    except UnicodeError:
        raise _not_text("The file", encoding) from None


def _not_text(what: str, encoding: str) -> ValueError:
    return ValueError(
        f"{what} is not {encoding.upper()} text. Name the file's encoding with --encoding, "
        "such as cp1252 or utf-16."
    )


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many lines split alike. A comma loses ties, since it is often within cells too."""
    outside_quotes = re.sub(r'"[^"]*"', "", "".join(lines)).split("\n")
    widths = Counter(line.count(separator) for line in outside_quotes if separator in line)
    return max(widths.values(), default=0), (separator == ",") != bool(widths)


def _split(lines: Iterator[str], separator: str, encoding: str) -> Iterator[list[str]]:
    ended, number = False, 0

    def watched() -> Iterator[str]:
        nonlocal ended
        for line in lines:
            if not line.isascii() and UNDECODED_BYTE.search(line):
                raise _not_text(f"Row {number + 1}", encoding)
            yield line
        ended = True

    # Not strict, which would refuse a space after a closing quote.
    rows = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
    try:
        for number, row in enumerate(rows, 1):
            if ended:
                raise ValueError(f"Row {number} opens a quote that is never closed.")
            yield row
    except csv.Error:
        raise ValueError(
            f"Row {number + 1} has a cell past the limit of {MAX_CELL_LENGTH:,} characters, "
            "or opens a quote that is never closed."
        ) from None


class _Text:
    def __init__(self, source: Path | bytes, separator: str) -> None:
        self.source, self.separator = source, separator
        self.content: bytes | mmap.mmap
        if isinstance(source, Path):
            with source.open("rb") as stream:
                self.content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        else:
            self.content = source
        self.data = np.frombuffer(self.content, np.uint8, offset=3 * (self.content[:3] == BOM))
        self.has_quotes = self.content.find(b'"') >= 0

    def _pieces(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        for start in range(0, len(self.data), BYTES_PER_PASS):
            yield start, self.data[start : start + BYTES_PER_PASS]

    def _places(self, byte: int) -> NDArray[np.intp]:
        return np.concatenate([at + np.flatnonzero(own == byte) for at, own in self._pieces()])

    def count_lines_and_separators(self) -> tuple[int, int]:
        marks = NEWLINE, ord(self.separator)
        counts = [[np.count_nonzero(own == mark) for mark in marks] for _, own in self._pieces()]
        n_newlines, n_separators = np.sum(counts, axis=0).tolist()
        return n_newlines + int(self.data[-1] != NEWLINE), n_separators

    def has_regular_lines(self) -> bool:
        """Not if one is very long or ends oddly, or if a quote is not around a whole cell."""
        size = MAX_CELL_LENGTH // 2
        starts = range(0, len(self.content) - size, size)
        if any(self.content.find(b"\n", start, start + size) < 0 for start in starts):
            return False
        if self.content.find(b"\n" + BOM, 0, 2 * MAX_CELL_LENGTH) >= 0:  # polars would drop it.
            return False
        if self.data[-1] == ord(self.separator):  # polars drops it, which could hide a short row.
            return False
        has_returns = self.content.find(b"\r") >= 0
        if not (has_returns or self.has_quotes):
            return True
        ends = self._places(NEWLINE)
        if has_returns and not np.array_equal(self._places(RETURN) + 1, ends):
            return False
        quotes, is_edge = self._places(QUOTE), np.zeros(256, bool)
        is_edge[[ord(self.separator), NEWLINE, RETURN, QUOTE]] = True  # An inner quote is doubled.
        beside = self.data.take(np.append(quotes[::2] - 1, quotes[1::2] + 1), mode="clip")
        is_open = np.searchsorted(quotes, np.append(ends, len(self.data))) % 2
        return bool(is_edge[beside].all() and not is_open.any())

    def parsed(self, types: Sequence[type[pl.DataType]], n_rows: int = 0) -> pl.DataFrame | None:
        """The columns are named by their places, since polars takes some names for patterns."""
        end = 0
        for _ in range(n_rows + 1):
            end = self.content.find(b"\n", end) + 1 or len(self.content)
        try:
            return pl.read_csv(
                self.content[:end] if n_rows else self.source,
                separator=self.separator,
                schema={str(place): kind for place, kind in enumerate(types)},
                has_header=False,
                skip_lines=1,
                glob=False,
            )
        except pl.exceptions.PolarsError:
            return None


def read_regular(
    source: Path | bytes, separator: str, names: Sequence[str], may_be_numbers: Collection[str]
) -> Batch | None:
    """The header is the first line. Of `may_be_numbers`, plain numbers come as floats."""
    text, as_text = _Text(source, separator), [pl.String] * len(names)
    if len(names) < 2 or not text.has_regular_lines():
        return None
    if (head := text.parsed(as_text, ROWS_FOR_TYPES)) is None or head.is_empty():
        return None
    n_unread = head.cast(pl.Float64, strict=False).null_count().row(0)
    types = [
        pl.Float64 if name in may_be_numbers and unread == empty else pl.String
        for name, unread, empty in zip(names, n_unread, head.null_count().row(0))
    ]
    cells = text.parsed(types) if pl.Float64 in types else None
    distinct = {} if cells is None else _distinct_texts(cells)
    if cells is None or any(map(_may_have_decimal_commas, distinct.values())):
        if (cells := text.parsed(as_text)) is None:
            return None
        distinct = _distinct_texts(cells)
    if not _has_whole_rows(text, cells, names, distinct):
        return None
    tidy = {place: tidied(own) for place, own in distinct.items()}
    cells = cells.with_columns(tidied(cells[p]) for p in tidy if not tidy[p].equals(distinct[p]))
    by_name = {names[int(place)]: own for place, own in tidy.items()}
    may_repeat_header = any(name in own for name, own in by_name.items())
    if may_repeat_header or _has_empty_rows(cells) or may_have_totals(cells, tidy.get("0")):
        return None
    cells.columns = head.columns = list(names)
    return Batch(cells, pl.int_range(2, len(cells) + 2, eager=True), Previews(head, by_name))


def _distinct_texts(cells: pl.DataFrame) -> dict[str, pl.Series]:
    found = cells.select(pl.col(pl.String).unique().implode())
    return {column.name: column[0] for column in found}


def _may_have_decimal_commas(texts: pl.Series) -> bool:
    """If so, 1.234 in another column may be a whole number."""
    return texts.str.contains("[,，﹐︐]").any() and texts.str.contains(r"\d").any()


def _has_whole_rows(
    text: _Text, cells: pl.DataFrame, names: Sequence[str], distinct: dict[str, pl.Series]
) -> bool:
    n_lines, n_separators = text.count_lines_and_separators()
    n_separators -= "".join(names).count(text.separator)
    for place, own in distinct.items() if text.has_quotes else ():
        if own.str.contains(text.separator, literal=True).any():
            n_separators -= int(cells[place].str.count_matches(text.separator, literal=True).sum())
    return len(cells) == n_lines - 1 and n_separators == n_lines * (len(names) - 1)


def _has_empty_rows(cells: pl.DataFrame) -> bool:
    if not all(column.has_nulls() for column in cells):
        return False
    return bool(cells.select(pl.all_horizontal(pl.all().is_null()).any()).item())
