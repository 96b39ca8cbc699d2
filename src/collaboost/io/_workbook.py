"""Workbooks as rows of text cells, with the values that they show."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal, TypeAlias
from xml.etree import ElementTree

import polars as pl

from collaboost._clock import SECONDS_IN_A_DAY
from collaboost._messages import counted, listed, quoted, suggestion
from collaboost.io._layout import Records
from collaboost.io._options import MAX_WORKBOOK_BYTES, Note, ReadOptions
from collaboost.io._rows import Rows

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

FORMULA = rb"<f\b[^<>]*(?:/>|>[^<]*</f>)\s*"
ERROR_CELL = re.compile(rb'( t="e"[^<>]*>\s*(?:' + FORMULA + rb")?<v>)[^<]*")
# A formula whose result is empty text has the type "str".
FORMULA_CELL = re.compile(rb'<c\b(?![^<>]* t="str")[^<>]*>\s*' + FORMULA + rb"(?:<v>([^<]*))?")
NUMBER_CELL = re.compile(
    rb'<c\b(?![^<>]* t="[^n])([^<>/]*)>\s*(?:' + FORMULA + rb")?<v>([-+.\deE]+)</v>"
)
STYLE = re.compile(rb' s="(\d+)"')
MERGED = re.compile(rb'<mergeCell ref="(([A-Z]+)(\d+):([A-Z]+)(\d+))"')
DAMAGE = zipfile.BadZipFile, zlib.error, RuntimeError, LookupError, ElementTree.ParseError

# What writes a number as its cell shows it.
Show: TypeAlias = Callable[[float], str]

# ECMA-376, section 18.8.30. A file gives these by their numbers alone.
BUILT_IN = {
    **dict.fromkeys([9, 10], "0%"),
    **dict.fromkeys([14, 15, 16, 17, 22, *range(27, 37), *range(50, 59)], "d-mmm-yy"),
    **dict.fromkeys([18, 20, 32], "h:mm"),
    **dict.fromkeys([19, 21, 33], "h:mm:ss"),
    **dict.fromkeys([45, 47], "mm:ss"),
    46: "[h]:mm:ss",
}
# Quoted or escaped text, padding, and colours or conditions. [h] counts hours past 24.
LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm|a/p')


def workbook_records(content: bytes, options: ReadOptions, note: Note) -> Records:
    try:
        import fastexcel
    except ImportError:
        raise ImportError("Workbooks need fastexcel: install collaboost's 'excel' extra.") from None
    try:
        members = _unpacked(content)
        paths, hidden = _sheets(members)
        formats = cell_formats(members.get("xl/styles.xml", b"<none/>"))
        names = _candidates(list(paths), hidden, options.sheet)
        sheets = {name: _without_prefix(members[paths[name]]) for name in names}
        for name, sheet in sheets.items():
            members[paths[name]] = _as_shown(sheet, formats, options.decimal == "comma")
        book = fastexcel.read_excel(_packed(members))
        loaded = (_load(book, name, "string") for name in names)
        text = max(loaded, key=lambda sheet: sheet.height * sheet.width)
        pairs = zip(text.to_polars(), _load(book, text.name, "float").to_polars())
    except (*DAMAGE, fastexcel.FastExcelError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The file is damaged, or is not an xlsx workbook: {reason}.") from None
    if options.sheet is None and len(paths) > 1:
        which = f"largest of {len(names)} visible sheets" if names[1:] else "only visible sheet"
        note(f"Reading {quoted(text.name)}, the {which}. --sheet picks another.")
    _point_out_formulas(sheets[text.name], note)
    columns = {
        column.absolute_index: _all_digits(*pair).fill_null("").to_list()
        for column, pair in zip(text.selected_columns, pairs)
    }
    merged_across = _fill_merged(columns, sheets[text.name])
    cells = pl.DataFrame({str(index): own for index, own in columns.items()})
    written = cells.write_csv(include_header=False, quote_style="always") if columns else ""
    return Records(iter([Rows(written.encode(), ",")]), None, merged_across)


def _unpacked(content: bytes) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) <= MAX_WORKBOOK_BYTES:
                return {name: archive.read(name) for name in archive.namelist()}
    except (ValueError, EOFError) as error:
        raise zipfile.BadZipFile(str(error) or "it is cut short") from None
    raise ValueError(
        f"The workbook unpacks to more than the limit of {MAX_WORKBOOK_BYTES >> 30} GiB."
    )


def _packed(members: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def _sheets(members: dict[str, bytes]) -> tuple[dict[str, str], set[str]]:
    """The member that holds each sheet of cells, and which sheets are hidden."""
    targets = {
        link.get("Id"): str(PurePosixPath("/xl", link.attrib["Target"])).lstrip("/")
        for link in ElementTree.fromstring(members["xl/_rels/workbook.xml.rels"])
        if link.attrib["Type"].endswith("/worksheet")
    }
    paths, hidden = {}, set()
    for sheet in ElementTree.fromstring(members["xl/workbook.xml"]).iterfind("{*}sheets/{*}sheet"):
        for key, link in sheet.attrib.items():
            if key.endswith("}id") and link in targets:
                paths[sheet.attrib["name"]] = targets[link]
        if sheet.get("state", "visible") != "visible":
            hidden.add(sheet.attrib["name"])
    return paths, hidden


def _candidates(names: list[str], hidden: set[str], wanted: str | None) -> list[str]:
    known = listed(list(map(quoted, names)))
    if wanted is not None and wanted not in names:
        raise ValueError(
            f"There is no sheet {quoted(wanted)}, only {known}.{suggestion(wanted, names)}"
        )
    if found := [wanted] if wanted else [name for name in names if name not in hidden]:
        return found
    raise ValueError(f"No sheet of cells is visible. Name one with --sheet: {known}.")


def _without_prefix(sheet: bytes) -> bytes:
    """Some programs write <x:c> for <c>."""
    if found := re.search(rb"<(\w+:)worksheet\b", sheet[:1000]):
        return sheet.replace(b"<" + found[1], b"<").replace(b"</" + found[1], b"</")
    return sheet


def _as_shown(sheet: bytes, formats: list[Show | None], with_commas: bool) -> bytes:
    """The reader knows no number formats, so cells that need one become text. Every error
    becomes #N/A, since it fails on newer ones, such as #SPILL!."""

    def as_text(cell: re.Match[bytes]) -> bytes:
        style = STYLE.search(cell[1])
        show = formats[int(style[1])] if style and int(style[1]) < len(formats) else all_digits
        if show is None or (show is all_digits and not with_commas):
            return cell[0]
        text = show(float(cell[2]))
        if with_commas and ":" not in text:
            text = text.replace(".", ",")
        return b'<c%s t="str"><v>%s</v>' % (cell[1].replace(b' t="n"', b""), text.encode())

    if with_commas or set(formats) - {None, all_digits}:
        sheet = NUMBER_CELL.sub(as_text, sheet)
    return ERROR_CELL.sub(rb"\1#N/A", sheet)


def _fill_merged(columns: dict[int, list[str]], sheet: bytes) -> dict[int, str]:
    """Each row that a merged cell covers gets its value. The result has, by row, the cells that
    lie across several columns in use."""
    in_use, across = [index for index, cells in columns.items() if any(cells)], {}
    for area, left, top, right, bottom in MERGED.findall(sheet):
        first, last, row = _column_index(left), _column_index(right), int(top)
        cells = columns.get(first, [])
        if 0 < row <= len(cells) and cells[row - 1]:
            end = min(int(bottom), len(cells))
            cells[row:end] = [cells[row - 1]] * (end - row)
            if any(first < index <= last for index in in_use):
                across[row] = area.decode()
    return across


def _column_index(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1


def _point_out_formulas(sheet: bytes, note: Note) -> None:
    """Programs that write workbooks cannot calculate, and store no result or a zero."""
    if n_errors := len(ERROR_CELL.findall(sheet)):
        note(f"The workbook has {counted(n_errors, 'error cell')}, such as #N/A, read as missing.")
    results = FORMULA_CELL.findall(sheet) if b"<f" in sheet else []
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


def cell_formats(styles: bytes) -> list[Show | None]:
    """By style, how a number is written. None is for dates, which the reader understands."""
    root = ElementTree.fromstring(styles)
    codes = BUILT_IN | {
        int(each.attrib["numFmtId"]): each.attrib["formatCode"]
        for each in root.iterfind("{*}numFmts/{*}numFmt")
    }
    numbers = (int(each.get("numFmtId", 0)) for each in root.iterfind("{*}cellXfs/{*}xf"))
    return [_show(codes.get(number, "").lower()) for number in numbers]


def all_digits(value: float) -> str:
    return repr(value).removesuffix(".0")


def _show(code: str) -> Show | None:
    pattern = LITERAL.sub("", code).partition(";")[0].strip()
    if re.search("[dy]", pattern) or ("m" in pattern and not re.search(r"[hs\[]", pattern)):
        return None
    if re.search("[hms]", pattern):
        return partial(_clock, pattern)
    if "%" in pattern:
        return lambda value: f"{100 * value:.15g}%"
    if re.fullmatch("00+", pattern):  # as for postal codes
        return lambda value: all_digits(value).zfill(len(pattern))
    # Each last comma hides three digits. With a K or an M after it, the amount is still the whole.
    commas = re.search(r"[0#](,+)(?![0#,])", pattern)
    if commas and not re.search(r",\W*[kmb]", code):
        return lambda value: f"{value / 1000 ** len(commas[1]):.15g}"
    return all_digits


def _clock(pattern: str, days: float) -> str:
    milliseconds = round(abs(days) * SECONDS_IN_A_DAY * 1000)
    if "[" not in pattern:
        milliseconds %= SECONDS_IN_A_DAY * 1000
    minutes, rest = divmod(milliseconds, 60_000)
    seconds = f":{rest / 1000:06.3f}".removesuffix(".000") if rest or "s" in pattern else ""
    start = f"{minutes // 60}:{minutes % 60:02}" if "h" in pattern else f"{minutes:02}"
    return "-" * (days < 0) + start + seconds
