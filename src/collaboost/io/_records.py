"""Text files and workbooks as rows of text cells."""

import codecs
import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import TYPE_CHECKING, Literal, NamedTuple

import polars as pl

from collaboost._messages import counted, listed, quoted, suggestion
from collaboost.io._options import (
    MAX_CELL_LENGTH,
    MAX_LINE_LENGTH,
    MAX_WORKBOOK_BYTES,
    Note,
    ReadOptions,
)

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

SEPARATORS = ",;\t|"
LINES_TO_JUDGE = 50


class Records(NamedTuple):
    rows: Iterator[list[str]]
    separator: str | None  # None for a workbook


def text_records(
    stream: io.BufferedReader | gzip.GzipFile, options: ReadOptions, stack: ExitStack
) -> Records:
    encoding = "utf-8-sig" if codecs.lookup(options.encoding).name == "utf-8" else options.encoding
    lines = _lines(stack.enter_context(io.TextIOWrapper(stream, encoding)), options.encoding)
    head = list(islice(lines, LINES_TO_JUDGE))
    separator = {"tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):
        head[0], separator = "\n", separator or declared[1]
    separator = separator or max(SEPARATORS, key=lambda mark: _regularity(head, mark))
    return Records(_split(chain(head, lines), separator), separator)


def _lines(text: io.TextIOWrapper, encoding: str) -> Iterator[str]:
    try:
        while line := text.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise ValueError(f"A line is past the limit of {MAX_LINE_LENGTH:,} characters.")
            yield line
    except UnicodeError:
        raise ValueError(
            f"The file is not {encoding.upper()} text. Name its encoding with --encoding, "
            "such as cp1252 or utf-16."
        ) from None


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many lines split alike. A comma loses ties, since it is often within cells too."""
    outside_quotes = re.sub(r'"[^"]*"', "", "".join(lines)).split("\n")
    widths = Counter(line.count(separator) for line in outside_quotes if separator in line)
    return max(widths.values(), default=0), (separator == ",") != bool(widths)


def _split(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    # Not strict, which would refuse a space after a closing quote.
    rows = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
    number = 0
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


def workbook_records(content: bytes, options: ReadOptions, note: Note) -> Records:
    try:
        import fastexcel
    except ImportError:
        raise ImportError("Workbooks need fastexcel: install collaboost's 'excel' extra.") from None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise ValueError(
                    "The workbook unpacks to more than the limit of "
                    f"{MAX_WORKBOOK_BYTES >> 30} GiB."
                )
            sheets = (n for n in archive.namelist() if n.startswith("xl/worksheets/"))
            if n_errors := sum(archive.read(name).count(b' t="e"') for name in sheets):
                note(
                    f"The workbook has {counted(n_errors, 'error cell')}, such as #N/A, "
                    "read as missing."
                )
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(book, options.sheet, note)
        text, numbers = (_load(book, sheet, kind).to_polars() for kind in ("string", "float"))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, fastexcel.FastExcelError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The file is damaged, or is not an xlsx workbook: {reason}.") from None
    columns = [_all_digits(*pair).fill_null("").to_list() for pair in zip(text, numbers)]
    return Records(map(list, zip(*columns)), None)


def _load(book: "ExcelReader", sheet: str, kind: Literal["string", "float"]) -> "ExcelSheet":
    # Skipping no rows keeps the empty ones at the top, so rows keep their numbers.
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)


def _all_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, a number cell comes rounded to nine decimals."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text)


def _choose_sheet(book: "ExcelReader", wanted: str | None, note: Note) -> str:
    names: list[str] = book.sheet_names
    if wanted is not None and wanted not in names:
        raise ValueError(
            f"There is no sheet {quoted(wanted)}, only {listed(list(map(quoted, names)))}."
            + suggestion(wanted, names)
        )
    if wanted is not None or len(names) == 1:
        return wanted or names[0]
    sheets = (_load(book, name, "string") for name in names)
    largest: str = max(sheets, key=lambda sheet: sheet.height * sheet.width).name
    note(f"Reading {quoted(largest)}, the largest of {len(names)} sheets. --sheet picks another.")
    return largest
