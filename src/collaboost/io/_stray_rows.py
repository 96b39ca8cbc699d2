"""Noticing rows that are no data: totals, notes under a table, and more header rows."""

import math
import re
from collections.abc import Iterator
from typing import NoReturn

import numpy as np
import polars as pl

from collaboost._messages import quoted
from collaboost.io._layout import Batch

ANYWHERE = r"(?i)^(grand |sub-?)?totals? ?:?$"
LABEL = re.compile(r"((grand |sub-?)?totals?( ?\(.*\))?|sum|average|mean)\s*:?", re.IGNORECASE)
LAST_ROWS, LAST_ROWS_FOR_NOTES = 3, 10
SOURCE = re.compile(r"(sources?|notes?|footnotes?)\s*:|©", re.IGNORECASE)
REMARK = re.compile(r"[^\W\d][\w ]{0,29}: \S|[*†]+ ?\w")
MOST_HEADER_ROWS, ROWS_TO_JUDGE = 3, 10_000
# A first row is refused if a row of data would be so odd with a chance below this.
SIGNIFICANCE = 0.01


def _refuse(row: int, evidence: str, what: str = "a row of totals") -> NoReturn:
    raise ValueError(
        f"Row {row} looks like {what}: {evidence}. Leave it out with --skip-row {row}, "
        "or keep it with --keep-totals."
    )


def refusing_labelled_totals(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches, unless a row starts with a word such as "Total" or "Source:"."""
    batch, earlier = next(batches, None), None
    while batch is not None:
        following, column = next(batches, None), batch.cells.to_series()
        texts = batch.texts.get(column.name, pl.Series([""]))
        if texts.str.contains(ANYWHERE).any():
            found = column.alias("first").str.contains(ANYWHERE).arg_true()
            if len(found) < len(column) / 4:
                evidence = f"column {quoted(column.name)} says {quoted(column[found[0]])}"
                _refuse(batch.rows[found[0]], evidence)
        if following is None:
            _refuse_notes(batch)
            for row, cells in zip(batch.rows.tail(LAST_ROWS), batch.cells.tail(LAST_ROWS).rows()):
                name, first = next(
                    ((n, c) for n, c in zip(batch.cells.columns, cells) if c is not None), ("", "")
                )
                if isinstance(first, str) and LABEL.fullmatch(first):
                    times = sum((b.cells[name] == first).sum() for b in (batch, earlier) if b)
                    if times == 1:  # Otherwise it is a level, as "average" can be.
                        _refuse(row, f"column {quoted(name)} says {quoted(first)}")
        yield batch
        batch, earlier = following, batch


def _refuse_notes(batch: Batch) -> None:
    """A note under a table fills its first cell, and few others."""
    n_rows, width = batch.cells.shape
    first = batch.cells.to_series().alias("first")
    for place in range(max(1, n_rows - LAST_ROWS_FOR_NOTES), n_rows) if width > 1 else ():
        text, *others = batch.cells.row(place)
        n_filled = len(others) - others.count(None)
        if not isinstance(text, str) or n_filled > width // 2:
            continue
        is_apart = batch.rows[place] > batch.rows[place - 1] + 1 and re.search(r"\w\w \w", text)
        pattern = SOURCE if SOURCE.match(text) else REMARK
        is_marked = pattern.match(text) and not any(
            map(pattern.match, first.head(place).drop_nulls())
        )
        if (is_marked and (pattern is SOURCE or not n_filled)) or (is_apart and not n_filled):
            _refuse(batch.rows[place], f"it says {quoted(text)}", "a note under the table")


def refuse_unlabelled_totals(table: pl.DataFrame, rows: pl.Series) -> None:
    """Refuse a last row in which most numbers are the sums of their columns."""
    if len(table) < 6:
        return
    last = {n: v for n, v in table.row(-1, named=True).items() if isinstance(v, float) and v != 0}
    sums = [
        name
        for name, value in last.items()
        if math.isclose(table[name].sum(), 2 * value, rel_tol=1e-6) and (table[name] != 0).sum() > 3
    ]
    if len(sums) > len(last) / 2:
        _refuse(rows[-1], f"its cell in column {quoted(sums[0])} is the sum of those above")


def refuse_second_header(table: pl.DataFrame, rows: pl.Series) -> None:
    """A survey's second header has no numbers, and words of its own among columns of levels."""
    table = table.head(ROWS_TO_JUDGE)
    if len(table) <= MOST_HEADER_ROWS or any(
        c.dtype != pl.String and c[0] is not None for c in table
    ):
        return
    levels = [c for c in table if c.dtype == pl.String and 2 * c.n_unique() <= c.count()]
    if not levels:
        return
    renamed = (c.alias("level") for c in levels)  # polars takes some names for patterns.
    is_lone = np.array([(c.is_unique() & c.is_not_null()).to_numpy() for c in renamed])
    n_lone = is_lone.sum(axis=0)
    # One odd word makes a header only in a row that has no usual ones.
    least = 1 if table.width > 1 and sum(c[0] is not None for c in levels) == 1 else 2
    least = max(least, n_lone[MOST_HEADER_ROWS:].max() + 1)
    n_headers = int(np.argmax(n_lone < least))
    if not n_headers:
        return
    from scipy.special import gammainc

    if gammainc(n_lone[0], n_lone[n_headers - 1 :].mean()) < SIGNIFICANCE:  # Poisson's upper tail
        column, numbers = levels[is_lone[:, 0].argmax()], rows.head(n_headers)
        raise ValueError(
            f"Row {rows[0]} looks like a second header: column {quoted(column.name)} says "
            f"{quoted(column[0])} there, and nowhere else. Leave it out with "
            f"{' '.join(f'--skip-row {n}' for n in numbers)}, take its names with --header-row "
            f"{rows[0]}, or keep it with --keep-totals."
        )
