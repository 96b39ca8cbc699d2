"""Opening a file of any supported format as batches of rows."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias, cast

import polars as pl

from collaboost._warnings import warn
from collaboost.io._layout import CELLS_PER_BATCH, Batch, Layout, check_width
from collaboost.io._options import Note, ReadOptions
from collaboost.io._records import text_records, workbook_records

GZIP, ZIP, PARQUET, OLD_WORKBOOK = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


ROWS_PER_PART = 250_000


@dataclass(frozen=True)
class ParquetPart:
    """A run of one file's rows, for one task of a cluster."""

    path: Path
    first: int
    length: int


Place: TypeAlias = str | os.PathLike[str] | ParquetPart


class Source(NamedTuple):
    names: list[str]
    batches: Iterator[Batch]
    separator: str | None = None  # of a text file
    unnamed: Collection[str] = ()
    typed: bool = False  # whether the file itself says what each column is


@contextmanager
def open_source(
    path: Place, options: ReadOptions, expected: Collection[str], note: Note
) -> Iterator[Source]:
    """`path` is a file, a folder of Parquet files, or "-" for standard input."""
    with ExitStack() as stack:
        try:
            yield _open(path, options, expected, note, stack)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}.") from None


def _open(
    path: Place,
    options: ReadOptions,
    expected: Collection[str],
    note: Note,
    stack: ExitStack,
) -> Source:
    if isinstance(path, ParquetPart):
        return _parquet([path.path], options, path.first, path.length)
    if Path(path).is_dir():
        return _parquet(parquet_files(path), options)
    raw = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
    stream: io.BufferedReader | gzip.GzipFile
    stream = (
        raw if isinstance(raw, io.BufferedReader) else io.BufferedReader(cast(io.RawIOBase, raw))
    )
    if zipped := stream.peek(4).startswith(GZIP):
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    start = stream.peek(4)
    if start.startswith(PARQUET):
        on_disk = not zipped and path != "-" and Path(path).is_file()
        return _parquet([Path(path)] if on_disk else io.BytesIO(stream.read()), options)
    if start.startswith(OLD_WORKBOOK):
        raise ValueError(f"{path} is an old or encrypted workbook. Save it as xlsx or CSV.")
    if start.startswith(ZIP):
        records = workbook_records(stream.read(), options, note)
    else:
        records = text_records(stream, options, stack)
    layout = Layout(records.rows, options, expected, note)
    return Source(layout.names, layout.batches(), records.separator, layout.unnamed)


def parquet_files(path: str | os.PathLike[str]) -> list[Path]:
    if not Path(path).is_dir():
        return [Path(path)]
    files = sorted(file for file in Path(path).rglob("*") if file.suffix.lower() == ".parquet")
    if not files:
        raise ValueError(f"{path} is a folder with no .parquet files.")
    if any("=" in part for file in files for part in file.relative_to(path).parent.parts):
        warn(f"In {path}, folder names such as region=north are not read as columns.")
    return [file for file in files if file.is_file()]


@contextmanager
def _parquet_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The Parquet data is damaged or inconsistent: {reason}.") from None


def parquet_parts(path: str | os.PathLike[str]) -> list[ParquetPart]:
    parts = []
    for file in parquet_files(path):
        with _parquet_errors():
            n_rows = pl.scan_parquet(file, glob=False).select(pl.len()).collect().item()
        firsts = range(0, n_rows, ROWS_PER_PART)
        parts += [ParquetPart(file.resolve(), i, min(ROWS_PER_PART, n_rows - i)) for i in firsts]
    if not parts:
        raise ValueError(f"{path} has no rows.")
    return parts


def _parquet(
    files: list[Path] | io.BytesIO, options: ReadOptions, first: int = 0, length: int | None = None
) -> Source:
    with _parquet_errors():
        table = pl.scan_parquet(files, glob=False).slice(first, length)
        names = table.collect_schema().names()
    check_width(len(names))
    # pandas stores its row labels under such a name.
    names = [name for name in names if not name.startswith("__index_level_")]
    if not names:
        raise ValueError("The Parquet data has no columns.")

    def batches() -> Iterator[Batch]:
        start, size = 0, max(1, 8 * CELLS_PER_BATCH // len(names))
        while True:
            with _parquet_errors():
                cells = table.slice(start, size).collect()
            if cells.is_empty():
                return
            rows = pl.int_range(len(cells), eager=True) + (first + start + 1)
            kept = ~rows.is_in(list(options.skip_rows))
            yield Batch(
                pl.DataFrame([cells[name] for name in names]).filter(kept), rows.filter(kept)
            )
            start += size

    return Source(names, batches(), typed=True)
