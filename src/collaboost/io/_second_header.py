"""Noticing more header rows over columns of text, as survey tools write them."""

import numpy as np
import polars as pl

from collaboost._messages import quoted

MOST_HEADER_ROWS, ROWS_TO_JUDGE = 3, 10_000
# A first row is refused if a row of data would be so odd with a chance below this.
LEVEL = 0.01


def refuse_second_header(table: pl.DataFrame, rows: pl.Series) -> None:
    """Such a row has no numbers, and words of its own where the other rows repeat a few levels."""
    table = table.head(ROWS_TO_JUDGE)
    if len(table) <= MOST_HEADER_ROWS or any(
        c.dtype != pl.String and c[0] is not None for c in table
    ):
        return
    levels = [c for c in table if c.dtype == pl.String and 2 * c.n_unique() <= c.count()]
    if not levels:
        return
    is_lone = np.array([(c.is_unique() & c.is_not_null()).to_numpy() for c in levels])
    n_lone = is_lone.sum(axis=0)
    # One odd word makes a header only in a row that has no usual ones.
    least = 1 if table.width > 1 and sum(c[0] is not None for c in levels) == 1 else 2
    least = max(least, n_lone[MOST_HEADER_ROWS:].max() + 1)
    n_headers = int(np.argmax(n_lone < least))
    if not n_headers:
        return
    from scipy.special import gammainc

    if gammainc(n_lone[0], n_lone[n_headers - 1 :].mean()) < LEVEL:  # Poisson's upper tail
        column, numbers = levels[is_lone[:, 0].argmax()], rows.head(n_headers)
        raise ValueError(
            f"Row {rows[0]} looks like a second header: column {quoted(column.name)} says "
            f"{quoted(column[0])} there, and nowhere else. Leave it out with "
            f"{' '.join(f'--skip-row {n}' for n in numbers)}, take its names with --header-row "
            f"{rows[0]}, or keep it with --keep-totals."
        )
