"""CSV in which users' text stays text when a spreadsheet opens it."""

from typing import IO

import polars as pl

FORMULA_START = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def defused(text: pl.Series) -> pl.Series:
    """An apostrophe before whatever would run as a formula. A number such as -1 is left alone."""
    name, text = text.name, text.alias("text")  # polars takes a name such as "*" for a pattern.
    risky = (text.str.contains(FORMULA_START) & ~text.str.contains(PLAIN_NUMBER)).fill_null(False)
    return (("'" + text).zip_with(risky, text) if risky.any() else text).alias(name)


def write_csv(frame: pl.DataFrame, stream: IO[bytes], *, header: bool = True) -> None:
    textual = (pl.String, pl.Categorical, pl.Enum)
    columns = [defused(c.cast(pl.String)) if c.dtype in textual else c for c in frame]
    if header:
        names = defused(pl.Series(frame.columns, dtype=pl.String)).to_list()
        stream.write(pl.DataFrame([names], orient="row").write_csv(include_header=False).encode())
    stream.write(pl.DataFrame(columns).write_csv(include_header=False).encode())
