"""Writing tables down a sheet. Text is never taken for a formula, a number or a link."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import floor, isfinite, log10
from typing import IO, NamedTuple, TypeAlias

from collaboost._messages import printable, quoted
from collaboost._model.text import tables

try:
    from xlsxwriter import Workbook
    from xlsxwriter.utility import xl_range_abs
except ImportError:
    raise ImportError("Workbooks need xlsxwriter: install collaboost's 'excel' extra.") from None

TEXT, GENERAL, WHOLE, PERCENT, RISK = "@", "General", "#,##0", "0.0%", "0.00%"
WEIGHT, POINTS, FOUR_DECIMALS = "+0.000;-0.000;0.000", "+0;-0;0", "#,##0.0000"
# By the spelling of a table's column, the number format that is like it.
FORMATS_LIKE: dict[tables.Spelling | None, str] = {
    None: TEXT,
    str: "0",
    tables.whole_text: WHOLE,
    tables.share_text: PERCENT,
    tables.rough_share_text: PERCENT,
    tables.risk_text: RISK,
}
NOTE_WIDTH, NARROWEST, WIDEST, MARGIN = 115, 8, 56, 4  # in characters
A4 = 9
LOOKS: dict[str, dict[str, object]] = {
    "title": {"bold": True, "font_size": 15, "font_color": "#2166AC"},
    "section": {"bold": True, "font_size": 12},
    "note": {"font_color": "#555555"},
    "heading": {"bold": True, "font_color": "#FFFFFF", "bg_color": "#2166AC"},
    "line": {},
    "first line": {"top": 1, "top_color": "#BBBBBB"},
    "result": {"bold": True, "bg_color": "#DEEBF7"},
    "input": {
        "bg_color": "#FFF8DC",
        "border": 1,
        "border_color": "#BBBBBB",
        "align": "center",
        "indent": 0,
    },
}


def decimals_for(values: Iterable[float | None], n_digits: int = 4) -> str:
    """A number format with so many digits of the largest, and three decimals if it is small."""
    largest = max((abs(each) for each in values if each and isfinite(each)), default=1)
    count = n_digits - 1 - floor(log10(largest))
    count = max(count, 3) if largest < 100 else count
    return "0.000E+00" if count > 10 else f"{WHOLE}.{'0' * count}".rstrip(".")


class Formula(NamedTuple):
    """Users' text must not be a part of `text`, which refers to the cell that holds it."""

    text: str
    value: float | str  # for readers that do not calculate


Value: TypeAlias = str | float | Formula | None


class Styled(NamedTuple):
    """A cell that differs from the others in its column."""

    value: Value
    number_format: str
    look: str = "line"


class Area(NamedTuple):
    """Some cells of a sheet."""

    sheet: str
    top: int
    left: int
    n_rows: int
    n_columns: int

    def __str__(self) -> str:
        bottom, right = self.top + self.n_rows - 1, self.left + self.n_columns - 1
        return f"{self.sheet}!{xl_range_abs(self.top, self.left, bottom, right)}"

    def rows(self, start: int, count: int = 1) -> "Area":
        return self._replace(top=self.top + start, n_rows=count)

    def columns(self, start: int, count: int = 1) -> "Area":
        return self._replace(left=self.left + start, n_columns=count)


class Book:
    def __init__(self, stream: IO[bytes]) -> None:
        self.workbook = Workbook(stream, {"in_memory": True})
        self.sheets: list[Sheet] = []
        self._formats: dict[tuple[str, str, bool], object] = {}

    def sheet(self, name: str, title: str, notes: Iterable[str] = ()) -> "Sheet":
        self.sheets.append(sheet := Sheet(self, name, title))
        sheet.say(title, "title")
        sheet.worksheet.set_row(0, 26)
        for note in notes:
            sheet.say(note)
        return sheet

    def format(self, look: str, number_format: str, in_table: bool) -> object:
        if (key := (look, number_format, in_table)) not in self._formats:
            is_text = number_format == TEXT
            layout = {"align": "left" if is_text else "right", "valign": "top"}
            layout_of_table = {"text_wrap": True, "indent": 1} if in_table and is_text else {}
            # Editing a formula in a cell that is formatted as text would turn it into text.
            shown = GENERAL if is_text and look != "input" else number_format
            properties = {"num_format": shown, **layout, **layout_of_table, **LOOKS[look]}
            self._formats[key] = self.workbook.add_format(properties)
        return self._formats[key]

    def close(self) -> None:
        for sheet in self.sheets:
            if sum(sheet.widths.values()) + MARGIN * len(sheet.widths) > NOTE_WIDTH:
                sheet.worksheet.set_landscape()
            for column, width in sheet.widths.items():
                sheet.worksheet.set_column(column, column, min(width, sheet.widest) + MARGIN)
        self.workbook.close()


class Sheet:
    """`row` and `left` are where the next thing goes."""

    def __init__(self, book: Book, name: str, title: str) -> None:
        self.book, self.name, self.title, self.row, self.left = book, name, title, 0, 0
        self.widths: dict[int, int] = defaultdict(int)
        self.widest = WIDEST
        self.worksheet = book.workbook.add_worksheet(name)
        self.worksheet.hide_gridlines(2)
        self.worksheet.set_paper(A4)
        self.worksheet.fit_to_pages(1, 0)
        self.worksheet.set_footer("&L&A&RPage &P of &N")

    def say(self, text: str, look: str = "note") -> None:
        self.row += look == "section"
        for line in textwrap.wrap(printable(text), NOTE_WIDTH):
            self._write(self.left, line, self.book.format(look, TEXT, False))
            self.row += 1

    def show(
        self, table: tables.Table, other_format: str = GENERAL, *, is_main: bool = False
    ) -> None:
        """With its figures as numbers, so an interval takes two columns.

        `other_format` is for the figures whose spelling has no number format like it.
        """
        columns, values = [], list[Iterable[Value]]()
        for heading, own, spell in table.columns:
            style = FORMATS_LIKE.get(spell, other_format)
            ends = [each if isinstance(each, tuple) else (each, None) for each in own]
            values.append([low for low, _ in ends])
            if heading == tables.INTERVAL:
                columns += [("95% low", style), ("95% high", style)]
                values.append([high for _, high in ends])
            else:
                columns.append((heading, style))
        self.table(columns, zip(*values), is_main=is_main, is_ruled=table.is_grouped)

    def table(
        self,
        columns: Sequence[tuple[str, str]],
        rows: Iterable[Sequence[Value | Styled]],
        *,
        is_main: bool = False,
        is_ruled: bool = True,
    ) -> Area:
        """Each column has a heading and a number format. The area is that under the headings.

        A main table keeps its headings in view, and is ruled where its first column changes.
        """
        self.add([Styled(heading, style, "heading") for heading, style in columns])
        if is_main:
            self.worksheet.set_row(self.row - 2, 27)  # A gap, with no empty row to read back.
            self.worksheet.repeat_rows(self.row - 1)
            self.worksheet.freeze_panes(self.row, 0)
        top, before = self.row, None
        for row in rows:
            look = "first line" if is_main and is_ruled and row[0] != before else "line"
            cells = zip(row, columns)
            self.add([c if isinstance(c, Styled) else Styled(c, f, look) for c, (_, f) in cells])
            before = row[0]
        return Area(self.name, top, self.left, self.row - top, len(columns))

    def add(self, cells: Sequence[Styled]) -> Area:
        """One more row."""
        for column, (value, number_format, look) in enumerate(cells, self.left):
            self._write(column, value, self.book.format(look, number_format, True))
            shown = value.value if isinstance(value, Formula) else value
            text = shown if isinstance(shown, str) else f"{shown or 0:,.3f}"
            self.widths[column] = max(self.widths[column], len(text), NARROWEST * bool(shown))
        self.row += 1
        return Area(self.name, self.row - 1, self.left, 1, len(cells))

    def _write(self, column: int, value: Value, style: object) -> None:
        sheet, at = self.worksheet, (self.row, column)
        if isinstance(value, Formula):
            outcome = sheet.write_formula(*at, f"={value.text}", style, value.value)
        elif isinstance(value, str) and value.startswith("<r>"):  # It would be copied in as XML.
            outcome = sheet.write_rich_string(*at, value[0], value[1], value[2:], style)
        elif isinstance(value, str) and value:
            outcome = sheet.write_string(*at, value, style)
        elif value is None or isinstance(value, str) or not isfinite(value):
            outcome = sheet.write_blank(*at, None, style)
        else:
            outcome = sheet.write_number(*at, value, style)
        if outcome == -1:
            raise ValueError(
                f"The model is too large for the sheet {quoted(self.name)}. Train a smaller one."
            )
