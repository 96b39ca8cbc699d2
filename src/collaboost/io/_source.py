"""Opening a file of any supported format as batches of rows."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias, cast

from collaboost._messages import quoted
from collaboost.io._layout import Batch, Layout
from collaboost.io._options import Note, ReadOptions
from collaboost.io._parquet import (
    PARQUET,
    ParquetFile,
    ParquetPart,
    parquet_batches,
    parquet_files,
    shared_schema,
)
from collaboost.io._text import text_records
from collaboost.io._workbook import workbook_records

GZIP, ZIP, OLD_WORKBOOK = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Place: TypeAlias = str | os.PathLike[str] | ParquetPart


class Source(NamedTuple):
    names: list[str]
    batches: Iterator[Batch]
    separator: str | None = None  # of a text file
    unnamed: Collection[str] = ()
    typed: bool = False  # whether the file itself says what each column is
    layout: Layout | None = None  # of a text file or a workbook

    def refuse_repeated(self, used: Iterable[str]) -> None:
        layout = self.layout
        for name in used:
            if layout and (n_columns := layout.times_named[name]) > 1:
                raise ValueError(
                    f"Row {layout.header_row} names {n_columns} columns {quoted(name)}. Rename "
                    "them or, if that row is not the header, give --header-row."
                )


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
        return _parquet([path.file], options, path)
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
        file = ParquetFile(Path(path) if on_disk else io.BytesIO(stream.read()))
        return _parquet([file], options)
    if start.startswith(OLD_WORKBOOK):
        raise ValueError(f"{path} is an old or encrypted workbook. Save it as xlsx or CSV.")
    if start.startswith(ZIP):
        records = workbook_records(stream.read(), options, note)
    else:
        records = text_records(stream, options, stack)
    layout = Layout(records.blocks, options, expected, note)
    for row, area in sorted(records.merged_across.items()):
        if row >= layout.header_row and row not in options.skip_rows:
            raise ValueError(
                f"Row {row} has one cell merged across several columns, at {area}. Unmerge it, "
                f"leave the row out with --skip-row {row}, or give the right --header-row."
            )
    names = list(layout.times_named)  # One column stands for all that share its name.
    return Source(names, layout.batches(), records.separator, layout.unnamed, layout=layout)


def _parquet(
    files: Sequence[ParquetFile], options: ReadOptions, part: ParquetPart | None = None
) -> Source:
    schema = shared_schema(files)
    return Source(list(schema), parquet_batches(files, schema, options.skip_rows, part), typed=True)
