"""Reading a whole file into a frame."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

import polars as pl

from collaboost._messages import counted, listed, quoted
from collaboost._warnings import warn
from collaboost.io._column_parser import ColumnParser, Expected
from collaboost.io._layout import Batch
from collaboost.io._options import DateOrder, Decimal, Note, ReadOptions, as_items
from collaboost.io._source import Place, Source, open_source
from collaboost.io._spelling import Spellings
from collaboost.io._stray_rows import (
    refuse_second_header,
    refuse_unlabelled_totals,
    refusing_labelled_totals,
)


class Reader:
    """An open file, to be read whole or in batches."""

    def __init__(
        self, source: Source, options: ReadOptions, expected: Collection[str], note: Note
    ) -> None:
        self.source, self.note = source, note
        self.names = Spellings(source.names, options.fold_case)
        self.parser = ColumnParser(source, options, expected, note)
        self.seeks_totals = not (options.keep_totals or source.typed)
        self.batches = self._checked(source.batches)

    def _checked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        return refusing_labelled_totals(batches) if self.seeks_totals else batches

    def everything(self, may_be_numbers: Collection[str] = ()) -> Batch:
        """The caller needs no text of the columns in `may_be_numbers`, if they are numbers."""
        source, options = self.source, self.parser.options
        has_commas = options.decimal == "comma" or options.had_decimal_commas
        if options.missing or has_commas or source.separator == ";":
            may_be_numbers = ()
        whole = source.layout and source.layout.batches(may_be_numbers, whole=True)
        batches = list(self._checked(whole or source.batches))
        if not batches:
            raise ValueError("The table has a header, but no rows.")
        cells, rows, *_ = zip(*batches)
        return batches[0] if len(batches) == 1 else Batch(pl.concat(cells), pl.concat(rows))

    def typed(
        self, batch: Batch, forced: Mapping[str, Expected], ignored: Collection[str]
    ) -> pl.DataFrame:
        """All but the ignored columns, and those with neither a name nor a value."""
        blank = {n for n in self.source.unnamed if batch.cells[n].null_count() == len(batch.rows)}
        if blank:
            self.note(f"Left out {counted(len(blank), 'empty column')} with no name.")
        if nameless := sorted(set(self.source.unnamed) - blank - set(ignored)):
            self.note(f"Named the columns without a header: {listed(list(map(quoted, nameless)))}.")
        left_out = blank | set(ignored)
        expected = {name: forced.get(name) for name in self.source.names if name not in left_out}
        table = self.parser.convert(batch, expected)
        if self.seeks_totals:
            refuse_second_header(table, batch.rows)
            refuse_unlabelled_totals(table, batch.rows)
        return table


@contextmanager
def open_table(
    path: Place, options: ReadOptions, expected: Collection[str], note: Note
) -> Iterator[Reader]:
    with open_source(path, options, expected, note) as source:
        yield Reader(source, options, expected, note)


def read_table(
    path: str | os.PathLike[str],
    *,
    categorical: Collection[str] = (),
    ignore: Collection[str] = (),
    missing: Collection[str] | Mapping[str, Collection[str]] = (),
    not_missing: Collection[str] | Mapping[str, Collection[str]] = (),
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    skip_rows: Collection[int] = (),
    keep_totals: bool = False,
    fold_case: bool = False,
    latest_year: int | Mapping[str, int] | None = None,
    serial_dates: Mapping[str, Literal[1900, 1904, "no"]] | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, gzip, Parquet or xlsx file, as the command line does.

    Numbers come as floats, dates as datetimes and times of day as times. Whatever is dropped or
    changed raises a `CollaboostWarning`. Where the file is ambiguous, a `ValueError` names the
    row, the column and the command-line option that settles it, which is the keyword of the same
    name here.

    Parameters
    ----------
    path : str or path
        A file, a folder of Parquet files, or "-" for standard input.
    categorical, ignore : collection of str
        Columns to keep as text, and columns to leave out.
    missing, not_missing : collection of str, or a mapping from columns to such
        More spellings of a missing value; and usual ones, such as "NA", that are real levels here.
    encoding : str, default="utf-8"
    separator : str, optional
        By default the one of comma, semicolon, tab and bar that splits rows most evenly.
    decimal : {"point", "comma"}, optional
    date_order : {"day-first", "month-first"}, optional
    sheet : str, optional
        By default a workbook's largest visible sheet.
    header_row : int, optional
    skip_rows : collection of int
        Rows count from 1, as in a spreadsheet.
    keep_totals : bool, default=False
        Keep a row that looks like totals, a note or a second header.
    fold_case : bool, default=False
        Merge levels that differ only in letter case, as the command line does.
    latest_year : int, or a mapping from columns to such, optional
        Two-digit years stand for the hundred years that end with this one.
    serial_dates : mapping from columns to 1900, 1904 or "no", optional
        Columns of dates that a spreadsheet saved as numbers, each with its date system.

    Notes
    -----
    Numbers may have thousands marks and one currency or unit, or be written as ``(12)``, ``12-`` or
    ``$537K``. ``12%`` is 12. Dates may be ISO, ``31/01/2024``, ``Jan 31, 2024``, ``31JAN2024``,
    ``2024-01`` and the like. Between dots the day comes first, and two-digit years run from 1969 to
    today. Day numbers such as 45123 stay numbers, but under a name that suggests a date they need
    `serial_dates`. Outside text columns, ``None``, ``missing``, ``-`` and ``.`` are missing too.

    In a Parquet folder, names such as ``region=north`` are columns, and names that start with a dot
    or an underscore are passed over. In a workbook, a cell gives what it shows, with all its
    digits. One that is merged down fills its rows. An error, or a formula with no stored value, is
    missing.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "loans.csv")
    ...     _ = path.write_text("amount;owner\\n1.250,50;yes\\nn/a;no\\n")
    ...     read_table(path).rows()
    [(1250.5, 'yes'), (None, 'no')]
    """
    if isinstance(categorical, str) or isinstance(ignore, str):
        raise TypeError("categorical and ignore take lists, not one string.")
    if isinstance(latest_year, Mapping):
        latest_years = [f"{name}={year}" for name, year in latest_year.items()]
    else:
        latest_years = [] if latest_year is None else [str(latest_year)]
    options = ReadOptions(
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        header_row=header_row,
        skip_rows=skip_rows,
        keep_totals=keep_totals,
        missing=as_items(missing),
        not_missing=as_items(not_missing),
        latest_year=latest_years,
        serial_dates=[f"{name}={system}" for name, system in (serial_dates or {}).items()],
        fold_case=fold_case,
    )
    with open_table(path, options, [*categorical, *ignore], warn) as reader:
        forced = {reader.names.column(name): Expected("categorical") for name in categorical}
        batch = reader.everything(set(reader.source.names) - set(forced))
        return reader.typed(batch, forced, set(map(reader.names.column, ignore)))
