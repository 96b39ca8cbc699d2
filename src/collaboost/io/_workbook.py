"""Workbooks as rows of text cells."""

import io
import re
import zipfile
import zlib
from typing import TYPE_CHECKING, Literal

import polars as pl

from collaboost._messages import counted, listed, quoted, suggestion
from collaboost.io._options import MAX_WORKBOOK_BYTES, Note, ReadOptions
from collaboost.io._records import Records

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

FORMULA = rb"<f\b[^<>]*(?:/>|>[^<]*</f>)\s*"
ERROR_CELL = re.compile(rb'( t="e"[^<>]*>\s*(?:' + FORMULA + rb")?<v>)[^<]*")
# A formula whose result is empty text has the type "str".
FORMULA_CELL = re.compile(rb'<c\b(?![^<>]* t="str")[^<>]*>\s*' + FORMULA + rb"(?:<v>([^<]*))?")


def workbook_records(content: bytes, options: ReadOptions, note: Note) -> Records:
    try:
        import fastexcel
    except ImportError:
        raise ImportError("Workbooks need fastexcel: install collaboost's 'excel' extra.") from None
    try:
        book = fastexcel.read_excel(_checked(content, note))
        sheet = _choose_sheet(book, options.sheet, note)
        text, numbers = (_load(book, sheet, kind).to_polars() for kind in ("string", "float"))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, fastexcel.FastExcelError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The file is damaged, or is not an xlsx workbook: {reason}.") from None
    columns = [_all_digits(*pair).fill_null("").to_list() for pair in zip(text, numbers)]
    return Records(map(list, zip(*columns)), None)


def _checked(content: bytes, note: Note) -> bytes:
    """The workbook with every error as #N/A, since the reader fails on newer ones, as #SPILL!."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"The workbook unpacks to more than the limit of {MAX_WORKBOOK_BYTES >> 30} GiB."
            )
        mended, n_errors, results = {}, 0, list[bytes]()
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            sheet, n_found = ERROR_CELL.subn(rb"\1#N/A", archive.read(name))
            results += FORMULA_CELL.findall(sheet) if b"<f" in sheet else []
            if n_found:
                mended[name], n_errors = sheet, n_errors + n_found
        _point_out_formulas(results, note)
        if not n_errors:
            return content
        note(f"The workbook has {counted(n_errors, 'error cell')}, such as #N/A, read as missing.")
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
            for name in archive.namelist():
                new.writestr(name, mended.get(name) or archive.read(name))
        return copy.getvalue()


def _point_out_formulas(results: list[bytes], note: Note) -> None:
    """Programs that write workbooks cannot calculate, and store no result or a zero."""
    remedy = "Open it in a spreadsheet program and save it, to calculate them."
    if n_empty := results.count(b""):
        formulas = counted(n_empty, "formula")
        note(f"The workbook has {formulas} with no stored value, read as missing. {remedy}")
    elif set(results) == {b"0"}:
        note(f"Every formula in the workbook has 0 as its stored value. {remedy}")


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
