"""Finding the table among a file's rows: its header, and the rows under it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice, repeat, takewhile
from typing import NamedTuple

import numpy as np
import polars as pl

from collaboost._messages import counted, quoted
from collaboost.io._options import MAX_CELL_LENGTH, MAX_COLUMNS, Note, ReadOptions
from collaboost.io._spelling import Spellings, tidy

ROWS_TO_JUDGE = 50
NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?\s*")
CELLS_PER_BATCH = 1 << 20

Numbered = tuple[int, list[str]]


class Records:
    """A file's rows, which are read once, and numbered as a spreadsheet shows them."""

    separator: str | None = None  # of a text file

    def __init__(self, cells: Iterator[list[str]], merged_across: Mapping[int, str] = {}) -> None:
        """`merged_across` has, by a workbook's row, an area such as B2:D2."""
        self.cells, self.merged_across, self.n_read = cells, merged_across, 0

    def __iter__(self) -> Iterator[Numbered]:
        for cells in self.cells:
            check_width(len(cells))
            self.n_read += 1
            yield self.n_read, cells

    def take(self, n_rows: int, width: int) -> list[Numbered] | pl.DataFrame:
        """The next rows. They may come as a frame if all are tidy, and have `width` cells."""
        return list(islice(self, n_rows))


class Batch(NamedTuple):
    """Some rows, with their numbers as a spreadsheet would show them."""

    cells: pl.DataFrame
    rows: pl.Series


def joined(batches: Iterable[Batch]) -> Batch:
    cells, rows = zip(*batches)
    return Batch(pl.concat(cells), pl.concat(rows))


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def tidied(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars().replace("", None)
    is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
    return cells if is_ascii else cells.str.normalize("NFC")  # That is slow.


class Layout:
    def __init__(
        self, records: Records, options: ReadOptions, expected: Collection[str], note: Note
    ) -> None:
        """`expected` has names that the header should hold, which help to find it."""
        self.records, self.note = records, note
        self.skipped, self.has_started, self.n_empty = set(options.skip_rows), False, 0
        from_header = (row for row in records if row[0] >= (options.header_row or 1))
        head = list(islice(self._in_use(from_header), ROWS_TO_JUDGE))
        if not head:
            where = f" from row {options.header_row} on" if options.header_row else ""
            raise ValueError(f"The file is empty{where}.")
        at = 0 if options.header_row else _find_header([cells for _, cells in head], expected)
        number, header = head[at]
        if at:
            note(
                f"Row {number} is the header, and the rows above are left out. "
                "--header-row sets it."
            )
        if all(map(NUMBER.fullmatch, header)):
            note(f"Row {number} is taken as the header, though it holds only numbers.")
        self.header, self.first_rows = header, head[at + 1 :]
        # A program that copies a table can leave its byte order mark in the first name.
        names = [tidy(cell.removeprefix("\ufeff")) or tidy(cell) for cell in header]
        self.n_named = max(index for index, name in enumerate(names) if name) + 1
        self.all_names = [name or f"column {index + 1}" for index, name in enumerate(names)]
        self.unnamed = {self.all_names[index] for index, name in enumerate(names) if not name}
        # One column stands for all that share its name, which are refused only if they are used.
        self.names = list(dict.fromkeys(self.all_names))
        self.repeated = {name: n for name, n in Counter(self.all_names).items() if n > 1}
        self.header_row = number
        for row, area in sorted(records.merged_across.items()):
            if row >= number and row not in self.skipped:
                raise ValueError(
                    f"Row {row} has one cell merged across several columns, at {area}. Unmerge "
                    f"it, leave the row out with --skip-row {row}, or give the right --header-row."
                )

    def _in_use(self, rows: Iterable[Numbered]) -> Iterator[Numbered]:
        for number, cells in rows:
            if number in self.skipped:
                continue
            if any(map(str.strip, cells)):
                self.has_started = True
                yield number, cells
            else:
                self.n_empty += self.has_started

    def batches(self) -> Iterator[Batch]:
        width = len(self.all_names)
        n_rows = max(1, CELLS_PER_BATCH // width)
        runs = takewhile(len, (self.records.take(n_rows, width) for _ in repeat(None)))
        later = map(self._from_run, runs)
        # What a batch's cells settle holds for the next, so the first must not be a small one.
        first = joined([self._from_rows(self.first_rows), *islice(later, 1)])
        yield from (batch for batch in chain([first], later) if len(batch.rows))
        if self.n_empty:
            self.note(f"Left out {counted(self.n_empty, 'empty row')}.")

    def _from_run(self, run: list[Numbered] | pl.DataFrame) -> Batch:
        if isinstance(run, list):
            return self._from_rows(self._in_use(run))
        numbers = range(self.records.n_read - len(run) + 1, self.records.n_read + 1)
        may_repeat_header = self.header[self.n_named - 1] in run.to_series(self.n_named - 1)
        # The rare rows that are left out or refused are dealt with one by one.
        if may_repeat_header or any(n in numbers for n in self.skipped) or _has_empty_row(run):
            return self._from_run(list(zip(numbers, map(list, run.fill_null("").rows()))))
        return Batch(pl.DataFrame(dict(zip(self.all_names, run))), pl.Series(numbers))

    def _from_rows(self, rows: Iterable[Numbered]) -> Batch:
        width, numbers, flat = len(self.all_names), list[int](), list[str]()
        for number, cells in rows:
            if cells == self.header and width > 1 and not NUMBER.fullmatch(cells[-1]):
                raise ValueError(
                    f"Row {number} repeats the header. Leave it out with --skip-row {number}."
                )
            numbers.append(number)
            flat += cells if len(cells) == width else self._fitted(number, cells)
        # One series of all cells is tidied in one call, however wide the table.
        everything = tidied(pl.Series(flat, dtype=pl.String))
        for place in (everything.str.len_chars() > MAX_CELL_LENGTH).arg_true():
            raise ValueError(
                f"Row {numbers[place // width]} has a cell past the limit of "
                f"{MAX_CELL_LENGTH:,} characters."
            )
        by_column = everything.gather(np.arange(len(flat)).reshape(-1, width).T.ravel())
        n = len(numbers)
        columns = {name: by_column.slice(i * n, n) for i, name in enumerate(self.all_names)}
        return Batch(pl.DataFrame(columns), pl.Series(numbers, dtype=pl.Int64))

    def _fitted(self, number: int, cells: list[str]) -> list[str]:
        width = len(self.all_names)
        if len(cells) < self.n_named or any(map(str.strip, cells[width:])):
            raise ValueError(
                f"Row {number} has {counted(len(cells), 'cell')}, starting with "
                f"{quoted(cells[0])}, "
                f"and the header has {self.n_named}. Mend the row, leave it out with "
                f"--skip-row {number}, or give the right --separator or --header-row."
            )
        return (cells + [""] * width)[:width]


def _has_empty_row(cells: pl.DataFrame) -> bool:
    if not all(column.has_nulls() for column in cells):
        return False
    return bool(cells.select(pl.all_horizontal(pl.all().is_null()).any()).item())


def _find_header(rows: list[list[str]], expected: Collection[str]) -> int:
    """Titles and notes above a table fill fewer cells than its header."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    wanted = Spellings(expected, fold_case=True)

    def matches(index: int) -> int:
        cells, others = rows[index], rows[:index] + rows[index + 1 :]
        named = [at for at, cell in enumerate(cells) if wanted.find(cell)]
        if index <= first_full:
            return len(named)
        # Further down, a word that stands among numbers, or comes again in its column, is a value.
        if filled[index] <= filled[first_full] and any(map(NUMBER.fullmatch, cells)):
            return 0
        return sum(all(row[at : at + 1] != [cells[at]] for row in others) for at in named)

    # A header may lack names, as over the row labels that pandas writes.
    enough = max(min(max(filled), 2), max(filled) - 1)
    first_full = next(
        index
        for index, (cells, count) in enumerate(zip(rows, filled))
        if count >= enough or (count >= 2 and len(cells) == max(filled) and all(cells[-count:]))
    )
    found = {index: matches(index) for index in range(len(rows) if expected else 0)}
    best = max(found, key=lambda index: (found[index], filled[index]), default=first_full)
    return best if found.get(best) else first_full
