"""Text files as rows of text cells.

The csv module defines what a file holds. polars would pad a short row, and refuses a stray quote
as in 5'10". So it splits only runs of lines that `_plain_lines` matches, which both split alike.
"""

import codecs
import csv
import gzip
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from statistics import median_high

import polars as pl

from collaboost.io._layout import ROWS_TO_JUDGE, Numbered, Records
from collaboost.io._options import MAX_CELL_LENGTH, MAX_LINE_LENGTH, ReadOptions

SEPARATORS = ",;\t|"
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def decoded(stream: io.BufferedReader | gzip.GzipFile, encoding: str) -> io.TextIOWrapper:
    """A byte that cannot be decoded is let through, to be refused once its row is known."""
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(stream, encoding, errors="surrogateescape")


class TextRecords(Records):
    separator: str

    def __init__(self, text: io.TextIOWrapper, options: ReadOptions) -> None:
        self.text, self.encoding = text, options.encoding
        self.lines = iter(self._read_lines, "")
        head = list(islice(self.lines, ROWS_TO_JUDGE))
        separator = {"tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator)
        if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):
            head[0], separator = "\n", separator or declared[1]
        self.separator = separator or max(SEPARATORS, key=lambda mark: _regularity(head, mark))
        self.line_length = median_high(map(len, head or [""]))
        super().__init__(self._split(chain(head, self.lines)))

    def take(self, n_rows: int, width: int) -> list[Numbered] | pl.DataFrame:
        text = self._read_lines(n_rows * self.line_length)
        if text and (cells := _split_if_plain(text, self.separator, width)) is not None:
            self.n_read += len(cells)
            return cells
        lines = io.StringIO(text).readlines()
        self.cells = self._split(chain(lines, self.lines))  # A quoted cell may run on.
        return super().take(len(lines), width)

    def _read_lines(self, n_characters: int = 0) -> str:
        """So many characters, and the rest of their last line."""
        try:
            start, end = self.text.read(n_characters), self.text.readline(MAX_LINE_LENGTH)
        except UnicodeError:
            raise self._not_text("The file") from None
        if len(end) == MAX_LINE_LENGTH:
            raise ValueError(f"A line is past the limit of {MAX_LINE_LENGTH:,} characters.")
        return start + end

    def _split(self, lines: Iterator[str]) -> Iterator[list[str]]:
        ended = False

        def watched() -> Iterator[str]:
            nonlocal ended
            for line in lines:
                if not line.isascii() and UNDECODED_BYTE.search(line):
                    raise self._not_text(f"Row {self.n_read + 1}")
                yield line
            ended = True

        try:
            # Not strict, which would refuse a space after a closing quote.
            for row in csv.reader(watched(), delimiter=self.separator, skipinitialspace=True):
                if ended:
                    raise ValueError(f"Row {self.n_read + 1} opens a quote that is never closed.")
                yield row
        except csv.Error:
            raise ValueError(
                f"Row {self.n_read + 1} has a cell past the limit of {MAX_CELL_LENGTH:,} "
                "characters, or opens a quote that is never closed."
            ) from None

    def _not_text(self, what: str) -> ValueError:
        return ValueError(
            f"{what} is not {self.encoding.upper()} text. Name the file's encoding with "
            "--encoding, such as cp1252 or utf-16."
        )


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many lines split alike. A comma loses ties, since it is often within cells too."""
    outside_quotes = re.sub(r'"[^"]*"', "", "".join(lines)).split("\n")
    widths = Counter(line.count(separator) for line in outside_quotes if separator in line)
    return max(widths.values(), default=0), (separator == ",") != bool(widths)


def _plain_lines(separator: str) -> str:
    """A pattern: quotes stand only around whole cells, and no cell starts or ends with a space."""

    def trimmed(character: str) -> str:
        edge = character.replace("[^", r"[^\s\x1c-\x1f")  # Python strips these four too.
        return f"({edge}({character}*{edge})?)?"

    bare, in_quotes = trimmed(rf'[^"\n{separator}]'), trimmed(r'([^"\n]|"")')
    return rf'^(({bare}|"{in_quotes}")[\n{separator}])*$'


def _split_if_plain(text: str, separator: str, width: int) -> pl.DataFrame | None:
    """None unless each line has `width` cells, and none of them needs tidying or is too long."""
    if separator not in SEPARATORS or not unicodedata.is_normalized("NFC", text):
        return None
    try:
        content = text.removesuffix("\n").encode() + b"\n"
    except UnicodeEncodeError:  # A byte was not decoded.
        return None
    if not pl.Series([content]).cast(pl.String).str.contains(_plain_lines(separator)).item():
        return None
    # Each line gets one more cell, a space, which shows where its own cells ended.
    header = separator.join(map(str, range(width + 1))) + "\n"
    cells = pl.read_csv(
        header.encode() + content.replace(b"\n", f"{separator} \n".encode()),
        separator=separator,
        infer_schema=False,
        null_values="" if b'"' in content else None,
        truncate_ragged_lines=True,
    )
    is_whole = cells.drop_in_place(str(width)).eq_missing(" ").all()
    lengths = cells.select(pl.max_horizontal(pl.all().str.len_bytes().max()))
    return cells if is_whole and (lengths.item() or 0) <= MAX_CELL_LENGTH else None
