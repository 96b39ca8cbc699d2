"""Text files as rows of text cells."""

import codecs
import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from typing import NamedTuple

from collaboost.io._options import (
    MAX_CELL_LENGTH,
    MAX_LINE_LENGTH,
    ReadOptions,
)

SEPARATORS = ",;\t|"
LINES_TO_JUDGE = 50
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class Records(NamedTuple):
    rows: Iterator[list[str]]
    separator: str | None  # None for a workbook
    merged_across: Mapping[int, str] = {}  # by row, an area such as B2:D2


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
