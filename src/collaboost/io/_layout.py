"""Finding the table among a file's rows: its header, and the rows under it."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate, chain, groupby, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from collaboost._messages import counted, quoted
from collaboost.io._options import MAX_CELL_LENGTH, MAX_COLUMNS, Note, ReadOptions
from collaboost.io._rows import Rows, Table
from collaboost.io._spelling import Spellings, tidy

ROWS_TO_JUDGE, ROWS_FOR_CODES = 50, 100
NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?\s*")
CELLS_PER_BATCH, BLOCKS_PER_PART = 1 << 20, 32


class Records(NamedTuple):
    blocks: Iterator[Rows]
    separator: str | None  # None for a workbook
    merged_across: Mapping[int, str] = {}  # by row, an area such as B2:D2


class Batch(NamedTuple):
    """Some rows, with their numbers as a spreadsheet would show them."""

    cells: pl.DataFrame
    rows: pl.Series
    texts: Mapping[str, pl.Series] = {}  # by text column, every value that occurs, if known
    heads: Mapping[str, pl.Series] = {}  # by column that starts with numbers, its first cells


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def too_long(row: int) -> ValueError:
    return ValueError(
        f"Row {row} has a cell past the limit of {MAX_CELL_LENGTH:,} characters, "
        "or opens a quote that is never closed."
    )


def tidied(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.normalize("NFC").replace("", None)


class Layout:
    def __init__(
        self, blocks: Iterator[Rows], options: ReadOptions, expected: Collection[str], note: Note
    ) -> None:
        """`expected` has names that the header should hold, which help to find it."""
        self.note, blocks = note, _in_use(blocks, options)
        seen: list[Rows] = []
        head: list[tuple[int, list[str]]] = []
        while len(head) < ROWS_TO_JUDGE + ROWS_FOR_CODES and (rows := next(blocks, None)):
            seen.append(rows)
            filled = (row for row in rows.listed() if _has_text(row[1]))
            head += islice(filled, ROWS_TO_JUDGE + ROWS_FOR_CODES)
        if not head:
            where = f" from row {options.header_row} on" if options.header_row else ""
            raise ValueError(f"The file is empty{where}.")
        first_rows = [cells for _, cells in head]
        at = 0 if options.header_row else _find_header(first_rows[:ROWS_TO_JUDGE], expected)
        number, header = head[at]
        if at:
            note(
                f"Row {number} is the header, and the rows above are left out. "
                "--header-row sets it."
            )
        if all(map(NUMBER.fullmatch, header)):
            note(f"Row {number} is taken as the header, though it holds only numbers.")
        self.blocks, self.separator = chain(seen, blocks), seen[0].separator
        self.header, self.first_rows = header, first_rows[at + 1 :][:ROWS_FOR_CODES]
        self.n_empty = len(set(range(head[0][0], number)) - set(options.skip_rows)) - at
        # A program that copies a table can leave its byte order mark in the first name.
        names = [tidy(cell.removeprefix("\ufeff")) or tidy(cell) for cell in header]
        self.n_named = max(index for index, name in enumerate(names) if name) + 1
        self.all_names = [name or f"column {index + 1}" for index, name in enumerate(names)]
        self.unnamed = {self.all_names[index] for index, name in enumerate(names) if not name}
        self.times_named = Counter(self.all_names)
        self.header_row = number

    def batches(self, may_be_numbers: Collection[str] = (), whole: bool = False) -> Iterator[Batch]:
        """Of `may_be_numbers`, plain numbers come as floats, which is much faster."""
        size = sys.maxsize if whole else max(1, CELLS_PER_BATCH // len(self.header))
        heads = self._heads_of_numbers(may_be_numbers) if may_be_numbers else {}
        for _, group in groupby(self._body(size), itemgetter(0)):
            cells, texts, rows = self._cells((rows for _, rows in group), heads)
            if all(column.has_nulls() for column in cells):
                is_empty = cells.select(pl.all_horizontal(pl.all().is_null())).to_series()
                cells, rows = cells.filter(~is_empty), rows.filter(~is_empty)
                self.n_empty += int(is_empty.sum())
            self._refuse_repeated_header(cells, rows)
            if len(rows):
                named = {self.all_names[int(own.name)]: own for own in texts}
                yield Batch(pl.DataFrame(dict(zip(self.all_names, cells))), rows, named, heads)
        if self.n_empty:
            self.note(f"Left out {counted(self.n_empty, 'empty row')}.")

    def _body(self, batch_size: int) -> Iterator[tuple[int, Rows]]:
        """The rows under the header, with the index of their batch."""
        width, n_before = len(self.header), 0
        for block in self.blocks:
            rows = block.where(block.numbers > self.header_row)
            is_ragged = (rows.widths < self.n_named) | (rows.widths > width)
            for number, cells in rows.where(is_ragged).listed() if is_ragged.any() else ():
                if _has_text(cells[width:] if len(cells) > width else cells):
                    raise ValueError(
                        f"Row {number} has {counted(len(cells), 'cell')}, starting with "
                        f"{quoted(cells[0])}, "
                        f"and the header has {self.n_named}. Mend the row, leave it out with "
                        f"--skip-row {number}, or give the right --separator or --header-row."
                    )
            start, n_before = n_before, n_before + len(rows.numbers)
            indices = np.arange(start, n_before) // batch_size
            for index in range(start // batch_size, (n_before - 1) // batch_size + 1):
                yield index, rows.where(indices == index)

    def _heads_of_numbers(self, names: Collection[str]) -> dict[str, pl.Series]:
        """The first cells of those columns that start with plain numbers."""
        width, n_rows = len(self.header), len(self.first_rows)
        columns = zip(*((cells + [""] * width)[:width] for cells in self.first_rows))
        cells = pl.Series(list(chain(*columns)), dtype=pl.String).str.strip_chars()
        is_word = cells.cast(pl.Float64, strict=False).is_null() & (cells != "")
        n_words = is_word.to_numpy().reshape(width, n_rows).sum(axis=1)
        return {
            name: cells.slice(place * n_rows, n_rows)
            for place, name in enumerate(self.all_names)
            if name in names and not n_words[place]
        }

    def _cells(
        self, blocks: Iterator[Rows], numeric: Collection[str]
    ) -> tuple[pl.DataFrame, list[pl.Series], pl.Series]:
        """With each text column's distinct values, and the rows' numbers."""
        types = [pl.Float64 if name in numeric else pl.String for name in self.all_names]
        parts, parsed = [], []
        with ThreadPoolExecutor(1) as pool:  # polars parses one part while the next is read.
            while some := list(islice(blocks, BLOCKS_PER_PART)):
                parts.append(Table(some, self.separator, len(types)))
                parsed.append(pool.submit(parts[-1].parsed, types))
        rows = pl.Series(np.concatenate([part.numbers for part in parts]))
        with suppress(pl.exceptions.ComputeError):  # A later cell is no plain number.
            cells, texts = _tidy(pl.concat(each.result() for each in parsed))
            if not (numeric and any(map(_may_have_decimal_commas, texts))):
                return cells, texts, rows
        return *_tidy(pl.concat(part.parsed([pl.String] * len(types)) for part in parts)), rows

    def _refuse_repeated_header(self, cells: pl.DataFrame, rows: pl.Series) -> None:
        if cells.width == 1 or NUMBER.fullmatch(self.header[-1]):
            return
        is_same = rows.is_not_null()
        for column, name in zip(cells, map(tidy, self.header)):
            value = pl.Series([name]).cast(column.dtype, strict=False)
            is_same &= column == value if name else column.is_null()
            if not is_same.any():
                return
        row = rows.filter(is_same)[0]
        raise ValueError(f"Row {row} repeats the header. Leave it out with --skip-row {row}.")


def _has_text(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _in_use(blocks: Iterator[Rows], options: ReadOptions) -> Iterator[Rows]:
    skipped = list(options.skip_rows)
    for rows in blocks:
        check_width(int(rows.widths.max(initial=0)))
        has_long_row = rows.lengths.max(initial=0) > MAX_CELL_LENGTH  # in bytes
        if has_long_row and np.diff(rows.ends_cell.nonzero(), prepend=0).max() > MAX_CELL_LENGTH:
            for number, cells in rows.listed():
                if max(map(len, cells)) > MAX_CELL_LENGTH:
                    raise too_long(number)
        rows = rows.where(rows.numbers >= (options.header_row or 1))
        yield rows.where(~np.isin(rows.numbers, skipped)) if skipped else rows


def _tidy(cells: pl.DataFrame) -> tuple[pl.DataFrame, list[pl.Series]]:
    """And each text column's distinct values, which tell cheaply whether it needs tidying."""
    lists = cells.select(pl.col(pl.String).unique().implode())
    distinct = [own[0].alias(own.name) for own in lists]
    texts = _tidied_together(distinct)
    untidy = [cells[old.name] for old, new in zip(distinct, texts) if not old.equals(new)]
    return cells.with_columns(_tidied_together(untidy)), texts


def _tidied_together(columns: list[pl.Series]) -> list[pl.Series]:
    """In one call, however wide the table."""
    flat = tidied(pl.concat([pl.Series(dtype=pl.String), *columns], rechunk=True))
    starts = accumulate(map(len, columns), initial=0)
    return [flat.slice(start, len(own)).alias(own.name) for own, start in zip(columns, starts)]


def _may_have_decimal_commas(texts: pl.Series) -> bool:
    """If so, 1.234 in another column may be a whole number."""
    return texts.str.contains("[,，﹐︐]").any() and texts.str.contains(r"\d").any()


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
