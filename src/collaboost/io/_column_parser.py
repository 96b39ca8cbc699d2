"""Deciding what each column of text holds, and reading its cells as that."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NoReturn, TypeAlias

import polars as pl

from collaboost._messages import listed, quoted
from collaboost.io._dates import (
    LOOKS_LIKE_A_DATE,
    SHORT_YEAR,
    are_spans_of_years,
    read_dates,
    read_times,
)
from collaboost.io._layout import CELLS_PER_BATCH, Batch, tidied
from collaboost.io._numbers import Readings, read_numbers
from collaboost.io._options import DateOrder, Decimal, Note, ReadOptions
from collaboost.io._parquet import TEXT_TYPES
from collaboost.io._source import Source
from collaboost.io._spelling import Spellings

MISSING_WORDS = ["?", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "nat", "\\n"]
# These could be real levels, so they are missing values only outside text columns.
MISSING_WORDS_OR_LEVELS = ["none", "nil", "missing", "-", "--", "–", "—", "."]
CELLS_TO_JUDGE, ROWS_FOR_CODES = 2000, 100
# polars takes a name such as "^a$" for a pattern, so a column has this in front while it is read.
NAME_PREFIX = "column:"

CellKind: TypeAlias = Literal["numeric", "boolean", "date", "time", "categorical"]


@dataclass(frozen=True)
class Expected:
    """What a column must be. Text may have known levels, which other spellings are matched to."""

    kind: CellKind
    levels: Collection[str] | None = None
    # As in training:
    unit: str | None = None
    date_order: DateOrder | None = None


class ColumnParser:
    """Reads batches in turn. What one settles, such as the decimal mark, holds for the next."""

    def __init__(self, source: Source, options: ReadOptions, note: Note) -> None:
        self.source, self.options, self._note = source, options, note
        self.said: set[str] = set()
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
        self.rows, previews = batch.rows, batch.previews
        self.texts = previews.texts if previews else {}
        columns: dict[str, pl.Series] = {}
        text: dict[str, pl.Series] = {}
        kinds = {name: wanted and wanted.kind for name, wanted in expected.items()}
        for name in expected:
            cells = batch.cells[name].alias(NAME_PREFIX + name)
            if previews and cells.dtype == pl.Float64:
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
            if self.options.missing:
                cells = cells.set(cells.is_in(list(self.options.missing)).fill_null(False), None)
            text[name] = cells
        may_be_plain = (n for n in text if kinds[n] in (None, "numeric") and not self._has_words(n))
        columns |= _plain_numbers([text[name] for name in may_be_plain])
        plain = {name: text.pop(name) for name in columns if name in text}
        guessed = [name for name in expected if kinds[name] is None and name in columns]
        if previews:
            self._point_out_codes(
                [tidied(previews.head[n].alias(NAME_PREFIX + n)) for n in guessed]
            )
        else:
            self._point_out_codes([plain[name] for name in guessed if name in plain])
        written_numbers: dict[str, tuple[pl.Series, Readings]] = {}
        for name, cells in text.items():
            kind, wanted = kinds[name], expected[name]
            if kind != "categorical":
                present = self._without_missing(cells, MISSING_WORDS + MISSING_WORDS_OR_LEVELS)
                kind = kind or _guess_kind(present)
            if kind != "categorical" and (words := self._words_read_as_missing(cells, present)):
                self.note(f"Column {quoted(name)}: read {listed(words)} as missing.")
            if kind == "numeric":
                written_numbers[name] = present, read_numbers(present)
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
        codes = pl.Series(list(self.options.missing), dtype=pl.String).cast(
            pl.Float64, strict=False
        )
        for name, wanted in expected.items():
            if codes.count() and columns[name].dtype.is_numeric():  # -999 is also -999.0.
                is_code = columns[name].cast(pl.Float64).is_in(codes.drop_nulls().to_list())
                columns[name] = columns[name].set(is_code.fill_null(False), None)
            if wanted and wanted.unit and columns[name].count():
                self._compare_units(name, wanted.unit)
        return pl.DataFrame({name: columns[name] for name in expected})

    def _compare_units(self, name: str, trained: str) -> None:
        had = f"Column {quoted(name)} was in {quoted(trained)} in training"
        if name not in self.units:
            self.note(f"{had}. Its plain numbers are taken to be so too.")
        elif self.units[name] != trained:
            raise ValueError(f"{had}, and is in {quoted(self.units[name])} here.")

    def _point_out_codes(self, columns: list[pl.Series]) -> None:
        """Leading zeros and very long numbers are lost in a float. The first rows tell."""
        heads = [cells.head(ROWS_FOR_CODES) for cells in columns]
        for place in pl.concat(heads).str.contains(r"^0\d+$|^\d{16,}$").arg_true() if heads else ():
            name = quoted(_name(heads[place // len(heads[0])]))
            self.note(f"Column {name} is read as numbers. If it holds codes, use --categorical.")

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
            self.options.not_missing
        )
        return cells.set(cells.is_in(list(found)).fill_null(False), None) if found else cells

    def _refuse(self, cells: pl.Series, faulty: pl.Series, what: str) -> NoReturn:
        places = faulty.arg_true()
        row, text, name = self.rows[places[0]], cells[places[0]], quoted(_name(cells))
        others = f" (one of {len(places):,} such cells)" if len(places) > 1 else ""
        kind = "is no data"
        if places.to_list() == [0]:
            kind = f"is a row of units, --header-row {row} if it is the header"
        raise ValueError(
            f"Row {row}, column {name}: {quoted(text)} is not {what}{others}. Mend it; or use "
            f"--missing {quoted(text)} if it marks a missing value, --skip-row {row} if the row "
            f"{kind}, or "
            f"in training --categorical {name} or --ignore {name}."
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
        commas_likely = "comma" in (self.options.decimal, *self.marks.values())
        if self.source.separator == ";" or commas_likely:
            # Here 1.234 may be a whole number, and 1.5 shows that it is not.
            for name, cells in plain.items():
                if self.source.separator and cells.str.contains(".", literal=True).any():
                    cells = self._without_missing(cells, MISSING_WORDS)
                    written[name] = cells, read_numbers(cells)
            self._find_marks(written)
        in_file = set(self.marks.values())
        columns = {}
        for name, (cells, readings) in written.items():
            mark = self.options.decimal or self.marks.get(name)
            differs = (readings.point != readings.comma).fill_null(False)
            if not self.source.separator and not cells.str.contains(",", literal=True).any():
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
            if readings.unit:
                self.units[name] = readings.unit
                self.note(
                    f"Column {quoted(name)} is read as numbers, without {quoted(readings.unit)}."
                )
        return columns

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
        if not in_file and self.source.separator != ";":
            has_points = (c.str.contains(".", literal=True).any() for c in plain.values())
            if not cells.str.contains(",", literal=True).any() or any(has_points):
                return "point"
        # Between commas, a cell such as "1,2" may be a list, and is no evidence for other columns.
        if in_file == {"point"} or (in_file == {"comma"} and self.source.separator != ","):
            return next(iter(in_file))
        place = differs.arg_true()[0]
        raise ValueError(
            f"Row {self.rows[place]}, column {quoted(_name(cells))}: in {quoted(cells[place])} the "
            "mark could be for decimals or for thousands. Say --decimal point or --decimal comma."
        )

    def _dates(self, cells: pl.Series, in_training: DateOrder | None) -> pl.Series:
        day_first, month_first = read_dates(cells)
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
        if cells.str.contains(SHORT_YEAR).any():
            self.note(f"Column {name} has two-digit years, taken as 1969 to 2068.")
        dates = month_first if order == "month-first" else day_first
        self._require_all_read(cells, dates, f"a {order} date" if order else "a date")
        if order is None and differs.any():
            place = differs.arg_true()[0]
            raise ValueError(
                f"Row {self.rows[place]}, column {name}: {quoted(cells[place])} could "
                "have the day or the month first. Say --date-order day-first or month-first."
            )
        return dates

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
        words = MISSING_WORDS if known is None else MISSING_WORDS + MISSING_WORDS_OR_LEVELS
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
        for level in found["level"]:
            if known is None:
                match: str | None = spellings.by_key[spellings.key(level)][0]
            else:
                match = spellings.find(level) or spellings.find(level.removesuffix(".0"))
            is_missing_value = level.lower() in words and level not in self.options.not_missing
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
    return "time" if half < n_clocks == read_times(sample).count() else "categorical"
