"""CSV in which users' text stays text when a spreadsheet opens it."""

import mmap
import os
from codecs import BOM_UTF8
from typing import IO

import polars as pl

from collaboost._files import file_behind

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
    content = pl.DataFrame(columns).write_csv(include_header=False)
    if header:
        names = defused(pl.Series(frame.columns, dtype=pl.String)).to_list()
        content = pl.DataFrame([names], orient="row").write_csv(include_header=False) + content
    if not content.isascii() and (status := file_behind(stream)):
        _start_with_byte_order_mark(stream, status.st_size + stream.tell() == 0)
    stream.write(content.encode())


def _start_with_byte_order_mark(stream: IO[bytes], is_empty: bool) -> None:
    """Without one, Excel garbles all but ASCII. Other files go without, for programs' sake."""
    if is_empty:
        stream.write(BOM_UTF8)
    elif stream.readable():  # Earlier batches are there, and may have to move along.
        length, _ = stream.tell(), stream.seek(0)
        if stream.read(len(BOM_UTF8)) != BOM_UTF8:
            with mmap.mmap(stream.fileno(), stream.truncate(length + len(BOM_UTF8))) as whole:
                whole.move(len(BOM_UTF8), 0, length)
                whole[: len(BOM_UTF8)] = BOM_UTF8
        stream.seek(0, os.SEEK_END)
