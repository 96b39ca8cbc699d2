"""Finding the table among a file's rows: its header, and the rows under it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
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


class Records(NamedTuple):
    rows: Iterator[list[str]]
    separator: str | None  # None for a workbook
    merged_across: Mapping[int, str] = {}  # by row, an area such as B2:D2


class Previews(NamedTuple):
    """What the fast reader found out, which saves passes over a long column."""

    head: pl.DataFrame  # the first rows, as text
    texts: dict[str, pl.Series]  # by text column, every value that occurs


class Batch(NamedTuple):
    """Some rows, with their numbers as a spreadsheet would show them."""

    cells: pl.DataFrame
    rows: pl.Series
    previews: Previews | None = None  # With these, some of the `cells` may be numbers already.


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def tidied(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.normalize("NFC").replace("", None)


class Layout:
    def __init__(
        self,
        records: Iterator[list[str]],
        options: ReadOptions,
        expected: Collection[str],
        note: Note,
    ) -> None:
        """`expected` has names that the header should hold, which help to find it."""
        self.note = note
        rows = self._rows_in_use(records, options)
        head = list(islice(rows, ROWS_TO_JUDGE))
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
        self.header = header
        self.rows = chain(head[at + 1 :], rows)
        # A program that copies a table can leave its byte order mark in the first name.
        names = [tidy(cell.removeprefix("\ufeff")) or tidy(cell) for cell in header]
        self.n_named = max(index for index, name in enumerate(names) if name) + 1
        self.all_names = [name or f"column {index + 1}" for index, name in enumerate(names)]
        self.unnamed = {self.all_names[index] for index, name in enumerate(names) if not name}
        # One column stands for all that share its name, which are refused only if they are used.
        self.names = list(dict.fromkeys(self.all_names))
        self.repeated = {name: n for name, n in Counter(self.all_names).items() if n > 1}
        self.header_row = number

    def _rows_in_use(
        self, records: Iterator[list[str]], options: ReadOptions
    ) -> Iterator[Numbered]:
        skipped, first, n_empty = set(options.skip_rows), options.header_row or 1, 0
        started = False
        for number, cells in enumerate(records, 1):
            check_width(len(cells))
            if number < first or number in skipped:
                continue
            if any(map(str.strip, cells)):
                started = True
                yield number, cells
            else:
                n_empty += started
        if n_empty:
            self.note(f"Left out {counted(n_empty, 'empty row')}.")

    def batches(self) -> Iterator[Batch]:
        width = len(self.all_names)
        while True:
            numbers: list[int] = []
            flat: list[str] = []
            for number, cells in islice(self.rows, max(1, CELLS_PER_BATCH // width)):
                if cells == self.header and width > 1 and not NUMBER.fullmatch(cells[-1]):
                    raise ValueError(
                        f"Row {number} repeats the header. Leave it out with --skip-row {number}."
                    )
                numbers.append(number)
                flat += cells if len(cells) == width else self._fitted(number, cells)
            if not numbers:
                return
            # One series of all cells is tidied in one call, however wide the table.
            everything = tidied(pl.Series(flat, dtype=pl.String))
            too_long = (everything.str.len_chars() > MAX_CELL_LENGTH).arg_true()
            if len(too_long):
                raise ValueError(
                    f"Row {numbers[too_long[0] // width]} has a cell past the limit of "
                    f"{MAX_CELL_LENGTH:,} characters."
                )
            by_column = everything.gather(np.arange(len(flat)).reshape(-1, width).T.ravel())
            n = len(numbers)
            columns = {name: by_column.slice(i * n, n) for i, name in enumerate(self.all_names)}
            yield Batch(pl.DataFrame(columns), pl.Series(numbers))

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
