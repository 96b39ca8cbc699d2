"""Deciding what each column of text holds, and reading its cells as that."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NoReturn, TypeAlias

import polars as pl

from collaboost._messages import LONGEST_QUOTE, listed, quoted
from collaboost.io._dates import (
    LATEST_YEAR,
    LOOKS_LIKE_A_DATE,
    ORIGINS,
    SHORT_YEAR,
    are_recent_days,
    are_spans_of_years,
    is_named_as_dates,
    read_dates,
    read_times,
    with_dates_written,
)
from collaboost.io._layout import CELLS_PER_BATCH, ROWS_FOR_CODES, Batch, tidied
from collaboost.io._missing import (
    ALL_MISSING_WORDS,
    MISSING_WORDS,
    MISSING_WORDS_OR_LEVELS,
    without_spellings,
)
from collaboost.io._numbers import (
    SCALED,
    Readings,
    are_amounts,
    check_unit,
    from_fractions,
    percent_style,
    read_numbers,
)
from collaboost.io._options import ByColumn, DateOrder, Decimal, Note, ReadOptions
from collaboost.io._parquet import TEXT_TYPES
from collaboost.io._source import Source
from collaboost.io._spelling import Spellings

CELLS_TO_JUDGE = 2000
# polars takes a name such as "^a$" for a pattern, so a column has this in front while it is read.
NAME_PREFIX = "column:"

CellKind: TypeAlias = Literal["numeric", "boolean", "date", "time", "categorical"]


@dataclass(frozen=True)
class Expected:
    """What a column must be. Text may have known levels, which other spellings are matched to."""

    kind: CellKind
    levels: Collection[str] | None = None
    # As in training:
    unit: str | None = None  # empty for plain numbers
    date_order: DateOrder | None = None
    typical_size: float | None = None


class ColumnParser:
    """Reads batches in turn. What one settles, such as the decimal mark, holds for the next."""

    def __init__(
        self, source: Source, options: ReadOptions, expected: Collection[str], note: Note
    ) -> None:
        """An option may name one of the `expected` columns, even if the file lacks it."""
        self.source, self.options, self._note = source, options, note
        self.said: set[str] = set()
        in_file = Spellings(source.names, options.fold_case)
        absent = [name for name in expected if not in_file.find(name)]
        names = Spellings([*source.names, *absent], options.fold_case)
        self.missing = ByColumn("--missing", options.missing, names, note)
        self.not_missing = ByColumn("--not-missing", options.not_missing, names, note)
        self.latest_years = ByColumn("--latest-year", options.latest_year, names, note)
        self.percent = ByColumn("--percent", options.percent, names, note)
        self.serial_dates = ByColumn("--serial-dates", options.serial_dates, names, note)
        self.percent_styles: dict[str, str] = {}
        self.marks: dict[str, Decimal] = {}
        self.date_orders: dict[str, DateOrder] = {}
        self.units: dict[str, str] = {}
        self.respelled: set[str] = set()  # the text columns in which levels were changed
        self.rows = pl.Series(dtype=pl.Int64)
        self.texts: Mapping[str, pl.Series] = {}

    def note(self, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            self._note(message)

    def convert(self, batch: Batch, expected: Mapping[str, Expected | None]) -> pl.DataFrame:
        """The columns that `expected` names. Where it holds None, the cells decide."""
        self.source.refuse_repeated(expected)
        self.rows, self.texts = batch.rows, batch.texts
        columns: dict[str, pl.Series] = {}
        text: dict[str, pl.Series] = {}
        kinds = {name: wanted and wanted.kind for name, wanted in expected.items()}
        for name in expected:
            cells = batch.cells[name].alias(NAME_PREFIX + name)
            system = self.serial_dates.last_of(name) or "no"
            if (
                system in ORIGINS
                and kinds[name] in (None, "date")
                and not cells.dtype.is_temporal()
            ):
                cells = self._without_declared(name, writable(cells))
                text[name], kinds[name] = with_dates_written(cells, system), "date"
                continue
            if not self.source.typed and cells.dtype == pl.Float64:
                columns[name] = cells.fill_nan(None) if cells.is_nan().any() else cells
                continue
            if self.source.typed:
                if cells.dtype not in TEXT_TYPES and kinds[name] != "categorical":
                    is_decimal = cells.dtype.is_decimal()  # Its digits give the nearest float.
                    columns[name] = cells.cast(pl.String).cast(pl.Float64) if is_decimal else cells
                    continue
                cells, kinds[name] = (
                    tidied(writable(cells).cast(pl.String)),
                    kinds[name] or "categorical",
                )
            text[name] = self._without_declared(name, cells)
        may_be_plain = (n for n in text if kinds[n] in (None, "numeric") and not self._has_words(n))
        columns |= _plain_numbers([text[name] for name in may_be_plain])
        plain = {name: text.pop(name) for name in columns if name in text}
        heads = {**batch.heads, **plain}
        guessed = (name for name in expected if kinds[name] is None and name in columns)
        self._point_out_codes({name: heads[name] for name in guessed if name in heads})
        written_numbers: dict[str, tuple[pl.Series, Readings]] = {}
        for name, cells in text.items():
            kind, wanted = kinds[name], expected[name]
            if kind != "categorical":
                present = self._without_missing(cells, ALL_MISSING_WORDS)
                kind = kind or _guess_kind(present)
            if kind != "categorical" and (words := self._words_read_as_missing(cells, present)):
                self.note(f"Column {quoted(name)}: read {listed(words)} as missing.")
            if kind == "numeric":
                written_numbers[name] = (
                    present,
                    read_numbers(present, bool(wanted and wanted.unit == SCALED)),
                )
            elif kind == "date":
                columns[name] = self._dates(present, wanted.date_order if wanted else None)
            elif kind == "time":
                columns[name] = self._require_all_read(
                    present, read_times(present), "a time of day"
                )
            elif kind == "boolean":
                columns[name] = self._booleans(present)
            else:
                columns[name] = self._levels(cells, wanted.levels if wanted else None)
                if isinstance(stored := batch.cells[name].dtype, pl.Enum) and not (
                    wanted and wanted.levels
                ):
                    order = tidied(stored.categories).drop_nulls().unique(maintain_order=True)
                    columns[name] = columns[name].cast(pl.Enum(order))
        columns |= self._numbers(written_numbers, plain)
        for name, wanted in expected.items():
            if columns[name].dtype.is_numeric():
                columns[name] = self._without_declared(name, columns[name])
                if wanted is None and not self.source.typed:
                    self._point_out_serial_dates(name, columns[name])
                if wanted and wanted.unit is not None and columns[name].count():
                    columns[name] = self._in_trained_unit(name, columns[name], wanted)
        return pl.DataFrame({name: columns[name] for name in expected})

    def _without_declared(self, name: str, cells: pl.Series) -> pl.Series:
        spellings = self.missing.of(name)
        return without_spellings(cells, spellings) if spellings else cells

    def _in_trained_unit(self, name: str, values: pl.Series, wanted: Expected) -> pl.Series:
        trained, found = wanted.unit or "", self.units.get(name, "")
        if {trained, found} == {"%", ""}:
            if name not in self.percent_styles:
                self.percent_styles[name] = self.percent.last_of(name) or percent_style(
                    name, values, found == "%", wanted.typical_size
                )
            if self.percent_styles[name] == "fraction":
                self.note(f"Column {quoted(name)} is converted, since 12% stands for 0.12.")
                return from_fractions(values, found == "%")
        check_unit(name, trained, found, self.note)
        return values

    def _point_out_codes(self, columns: Mapping[str, pl.Series]) -> None:
        """Leading zeros and very long numbers are lost in a float. The first rows tell."""
        names, heads = list(columns), [cells.head(ROWS_FOR_CODES) for cells in columns.values()]
        for place in pl.concat(heads).str.contains(r"^0\d+$|^\d{16,}$").arg_true() if heads else ():
            name = quoted(names[place // len(heads[0])])
            self.note(f"Column {name} is read as numbers. If it holds codes, use --categorical.")

    def _point_out_serial_dates(self, name: str, numbers: pl.Series) -> None:
        if self.serial_dates.of(name) or name in self.units:
            return
        doubt = (
            f"Column {quoted(name)} may hold dates as a spreadsheet numbers them. If so, say "
            f"--serial-dates {name + '=1900'!r}, or =1904 for that date system."
        )
        if is_named_as_dates(name, numbers):
            raise ValueError(f"{doubt} If they are plain numbers, say =no.")
        if are_recent_days(numbers):
            self.note(f"{doubt} It is read as numbers.")

    def _words_read_as_missing(self, cells: pl.Series, present: pl.Series) -> list[str]:
        if present.null_count() == cells.null_count():
            return []
        words = cells.filter(present.is_null()).drop_nulls().unique().sort()
        return [quoted(word) for word in words if word.lower() in MISSING_WORDS_OR_LEVELS]

    def _texts_of(self, cells: pl.Series) -> pl.Series:
        """At least every value in the column, and few others."""
        known = None if self.options.missing else self.texts.get(_name(cells))
        return (cells.unique() if known is None else known).drop_nulls()

    def _has_words(self, name: str) -> bool:
        """Whether that is known already."""
        known = None if self.options.missing else self.texts.get(name)
        return known is not None and known.cast(pl.Float64, strict=False).count() < known.count()

    def _without_missing(self, cells: pl.Series, words: list[str]) -> pl.Series:
        texts = self._texts_of(cells)
        found = set(texts.filter(texts.str.to_lowercase().is_in(words))) - set(
            self.not_missing.of(_name(cells))
        )
        return cells.set(cells.is_in(list(found)).fill_null(False), None) if found else cells

    def _refuse(self, cells: pl.Series, faulty: pl.Series, what: str) -> NoReturn:
        places = faulty.arg_true()
        row, text, name = self.rows[places[0]], cells[places[0]], quoted(_name(cells))
        others = f" (one of {len(places):,} such cells)" if len(places) > 1 else ""
        kind, spelling = "is no data", f"{_name(cells)}={text[:LONGEST_QUOTE]}"
        if places.to_list() == [0]:
            kind = f"is a row of units, --header-row {row} if it is the header"
        raise ValueError(
            f"Row {row}, column {name}: {quoted(text)} is not {what}{others}. Mend it; or use "
            f"--missing {spelling!r} if it marks a missing value, --skip-row {row} if the row "
            f"{kind}, or in training --categorical {name} or --ignore {name}."
        )

    def _require_all_read(self, cells: pl.Series, values: pl.Series, what: str) -> pl.Series:
        if values.null_count() > cells.null_count():
            self._refuse(cells, values.is_null() & cells.is_not_null(), what)
        return values

    def _numbers(
        self, written: dict[str, tuple[pl.Series, Readings]], plain: dict[str, pl.Series]
    ) -> dict[str, pl.Series]:
        """A column's decimal mark comes from its own cells or, failing that, from the file's."""
        self._find_marks(written)
        seen = {self.options.decimal, *self.marks.values()}
        if self.source.separator == ";" or "comma" in seen or self.options.had_decimal_commas:
            # Here 1.234 may be a whole number, and 1.5 shows that it is not.
            for name, cells in (
                plain.items() if self.source.separator or self.options.decimal else ()
            ):
                if cells.str.contains(".", literal=True).any():
                    cells = self._without_missing(cells, MISSING_WORDS)
                    written[name] = cells, read_numbers(cells)
            self._find_marks(written)
        in_file = set(self.marks.values())
        columns = {}
        for name, (cells, readings) in written.items():
            mark = self.options.decimal or self.marks.get(name)
            differs = (readings.point != readings.comma).fill_null(False)
            if self.options.decimal:
                self._refuse_other_mark(cells, readings)
            elif not self.source.separator and not cells.str.contains(",", literal=True).any():
                mark = "point"  # A workbook's number cells come so, whatever its text cells have.
            elif mark is None and differs.any():
                mark = self._mark_from_file(cells, differs, in_file, plain)
                if mark == "comma" or cells.str.contains(",", literal=True).any():
                    self.note(
                        f"Column {quoted(name)} is read with a decimal {mark}, as others are."
                    )
            values = readings.comma if mark == "comma" else readings.point
            what = "a number" + (" with a decimal comma" if mark == "comma" else "")
            columns[name] = self._require_all_read(cells, values, what)
            if unit := readings.unit:
                self.units[name] = unit
                how = "with 2K as 2,000" if unit == SCALED else f"without {quoted(unit)}"
                self.note(f"Column {quoted(name)} is read as numbers, {how}.")
        return columns

    def _refuse_other_mark(self, cells: pl.Series, readings: Readings) -> None:
        given = self.options.decimal
        own, others = (readings.comma, readings.point) if given == "comma" else readings[:2]
        for place in (own.is_null() & others.is_not_null()).arg_true():
            other = "point" if given == "comma" else "comma"
            raise ValueError(
                f"Row {self.rows[place]}, column {quoted(_name(cells))}: {quoted(cells[place])} is "
                f"not a number under --decimal {given}, which was given here or in training. If "
                f"this file has decimal {other}s, say --decimal {other}."
            )

    def _find_marks(self, written: dict[str, tuple[pl.Series, Readings]]) -> None:
        for name, (_, readings) in written.items():
            lead = readings.comma.null_count() - readings.point.null_count()
            if lead:
                self.marks.setdefault(name, "point" if lead > 0 else "comma")

    def _mark_from_file(
        self,
        cells: pl.Series,
        differs: pl.Series,
        in_file: set[Decimal],
        plain: dict[str, pl.Series],
    ) -> Decimal:
        separator, had_commas = self.source.separator, self.options.had_decimal_commas
        if had_commas:
            if in_file == {"comma"} or (not in_file and separator == ";"):
                return "comma"
        elif not in_file and separator != ";":
            has_points = (c.str.contains(".", literal=True).any() for c in plain.values())
            if not cells.str.contains(",", literal=True).any() or any(has_points):
                return "point"
        # Between commas, a cell such as "1,2" may be a list, and is no evidence for other columns.
        elif in_file == {"point"} or (in_file == {"comma"} and separator != ","):
            return next(iter(in_file))
        place = differs.arg_true()[0]
        raise ValueError(
            f"Row {self.rows[place]}, column {quoted(_name(cells))}: in {quoted(cells[place])} the "
            "mark could be for decimals or for thousands. Say --decimal point or --decimal comma."
        )

    def _dates(self, cells: pl.Series, in_training: DateOrder | None) -> pl.Series:
        latest_year = self.latest_years.last_of(_name(cells))
        day_first, month_first = read_dates(cells, int(latest_year or LATEST_YEAR))
        if lead := month_first.null_count() - day_first.null_count():
            self.date_orders.setdefault(_name(cells), "day-first" if lead > 0 else "month-first")
        if self.options.date_order:
            self.date_orders[_name(cells)] = self.options.date_order
        order, name = self.date_orders.get(_name(cells)), quoted(_name(cells))
        differs = (day_first != month_first).fill_null(False)
        if order is None and differs.any():
            is_dotted = cells.filter(differs).str.contains(r"^\d+\.").all()
            if order := in_training or ("day-first" if is_dotted else None):
                self.note(f"Column {name} is read {order}. --date-order changes that.")
        dates = month_first if order == "month-first" else day_first
        what = f"a {order} date" if order else "a date"
        if cells.filter(dates.is_null()).str.contains(r"^\d{5}([.,]\d+)?$").any():
            what += f", unless you say --serial-dates {_name(cells) + '=1900'!r}"
        self._require_all_read(cells, dates, what)
        if order is None and differs.any():
            place = differs.arg_true()[0]
            raise ValueError(
                f"Row {self.rows[place]}, column {name}: {quoted(cells[place])} could "
                "have the day or the month first. Say --date-order day-first or month-first."
            )
        if latest_year is None:
            self._check_short_years(cells, dates)
        return dates

    def _check_short_years(self, cells: pl.Series, dates: pl.Series) -> None:
        name, now = _name(cells), datetime.now()
        is_short = cells.str.contains(SHORT_YEAR)
        for place in (is_short & (dates.dt.date() > now.date())).arg_true():
            year = dates[place].year
            raise ValueError(
                f"Row {self.rows[place]}, column {quoted(name)}: {quoted(cells[place])} could be "
                f"in {year - 100} or in {year}, which is to come. Name the last year that the "
                f"column can hold, as in --latest-year {f'{name}={min(now.year, year - 1)}'!r}."
            )
        if is_short.any():
            self.note(f"Column {quoted(name)} has two-digit years, taken as 1969 or later.")

    def _booleans(self, cells: pl.Series) -> pl.Series:
        truth = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
        values = cells.str.to_lowercase().replace_strict(
            truth, default=None, return_dtype=pl.Boolean
        )
        return self._require_all_read(cells, values, "true or false")

    def _may_change(self, levels: pl.Series, words: list[str]) -> bool:
        """Whether a level may be a missing value, or another's spelling."""
        lowered = levels.str.to_lowercase()
        if lowered.is_in(words).any():
            return True
        is_plain = not levels.str.contains(r"[^ -~]").any() and lowered.n_unique() == len(levels)
        return self.options.fold_case and not is_plain

    def _levels(self, cells: pl.Series, known: Collection[str] | None) -> pl.Series:
        words = MISSING_WORDS if known is None else ALL_MISSING_WORDS
        if known is None and not self._may_change(self._texts_of(cells), words):
            return cells
        found = (
            cells.drop_nulls()
            .rename("level")
            .value_counts()
            .sort(["count", "level"], descending=True)
        )
        # Without known levels, the commonest spelling stands for the others.
        spellings = Spellings(found["level"] if known is None else known, self.options.fold_case)
        changes: dict[str, str | None] = {}
        real_levels = self.not_missing.of(_name(cells))
        for level in found["level"]:
            if known is None:
                match: str | None = spellings.by_key[spellings.key(level)][0]
            else:
                match = spellings.find(level) or spellings.find(level.removesuffix(".0"))
            is_missing_value = level.lower() in words and level not in real_levels
            if is_missing_value and (known is None or match is None):
                changes[level] = None
            elif match not in (None, level):
                changes[level] = match
        if changes:
            self.respelled.add(_name(cells))
            pairs = [
                f"{quoted(a)} as {'missing' if b is None else quoted(b)}"
                for a, b in changes.items()
            ]
            self.note(f"Column {quoted(_name(cells))}: read {listed(pairs)}.")
        return cells.replace(changes) if changes else cells


def _name(cells: pl.Series) -> str:
    return cells.name.removeprefix(NAME_PREFIX)


def writable(cells: pl.Series) -> pl.Series:
    """The same Parquet column, if its cells can be written as text."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        raise ValueError(
            f"Column {quoted(_name(cells))} holds {cells.dtype} values, which are no text."
        )
    return cells


def _plain_numbers(columns: list[pl.Series]) -> dict[str, pl.Series]:
    """The columns that are numbers as a program writes them, found in one call however many."""
    found = {}
    n_rows = len(columns[0]) if columns else 0
    size = max(1, CELLS_PER_BATCH // max(1, n_rows))
    for group in (columns[i : i + size] for i in range(0, len(columns), size)):
        cells = pl.concat(group, rechunk=True)
        numbers = cells.cast(pl.Float64, strict=False)
        unread = (numbers.is_null() & cells.is_not_null()).to_numpy().reshape(len(group), n_rows)
        numbers = numbers.fill_nan(None)
        for index, (column, has_words) in enumerate(zip(group, unread.sum(axis=1).tolist())):
            if not has_words:
                found[_name(column)] = numbers.slice(index * n_rows, n_rows).alias(column.name)
    return found


def _guess_kind(cells: pl.Series) -> CellKind:
    """What most cells are. The others then have to be explained."""
    sample = cells.drop_nulls()
    sample = sample.gather_every(1 + len(sample) // CELLS_TO_JUDGE)
    half = len(sample) / 2
    if sample.is_empty():
        return "numeric"
    if sample.str.contains(r"\d").sum() <= half:
        is_boolean = all(each.str.contains("(?i)^(true|false)$").all() for each in (sample, cells))
        return "boolean" if is_boolean else "categorical"
    if max(reading.count() for reading in read_numbers(sample)[:2]) > half:
        return "numeric"
    is_date = sample.str.contains(LOOKS_LIKE_A_DATE).sum() > half and (
        max(reading.count() for reading in read_dates(sample)) > half
    )
    if is_date and not are_spans_of_years(sample):
        return "date"
    # Where a cell such as 45:12 is no time of day, the others may be minutes and seconds too.
    n_clocks = sample.str.contains(r"^\d+:\d\d").sum()
    if half < n_clocks == read_times(sample).count():
        return "time"
    return "numeric" if are_amounts(sample) else "categorical"
