"""Where things go: results to standard output or a file, and messages to standard error."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from collaboost._files import file_behind, replacing
from collaboost._messages import printable

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

PICTURE_TYPES = ".png", ".svg", ".pdf"


def harmless(text: str) -> str:
    """Lines that may hold users' text, which must not act on a terminal."""
    return "\n".join(map(printable, text.split("\n")))


def say(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


@contextmanager
def stream_to(output: Path | None) -> Iterator[BinaryIO]:
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as stream:
        yield stream
        stream.flush()


@contextmanager
def results_to(output: Path | None) -> Iterator[BinaryIO]:
    with stream_to(output) as stream:
        yield stream
    if output:
        say(f"Wrote {output}")


def write_text(text: str, output: Path | None) -> None:
    with results_to(output) as stream:
        stream.write(f"{text}\n".encode())


def write_table(table: "pl.DataFrame", output: Path | None = None) -> None:
    from collaboost._model.export.spreadsheet import write_csv

    with results_to(output) as stream:
        write_csv(table, stream)


@contextmanager
def picture_to(path: Path, layout: Literal["constrained"] | None = None) -> Iterator["Figure"]:
    from matplotlib.figure import Figure

    from collaboost.report._style import SIZE

    yield (figure := Figure(SIZE, dpi=200, layout=layout))
    with results_to(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())


def check_picture(path: Path | None, *inputs: str | Path | None) -> None:
    if path and path.suffix.lower() not in PICTURE_TYPES:
        raise ValueError(f"A picture's name must end in {', '.join(PICTURE_TYPES)}.")
    check_output(path, *inputs)


def check_output(output: Path | None, *inputs: str | Path | None, is_text: bool = False) -> None:
    """Fail before the work, not after it, and never write over an input."""
    if output is None:
        return
    if output.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(output))
    if not output.resolve().parent.is_dir():
        raise ValueError(f"The folder of {output} does not exist.")
    if is_text and output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz"):
        raise ValueError(f"This writes CSV or text, which {output.name} would not be taken for.")
    if output.is_file() and any(_holds(path, output) for path in filter(None, inputs)):
        raise ValueError(f"{output} is an input, and would be overwritten. Choose another name.")


def _holds(source: str | Path, file: Path) -> bool:
    if source == "-":
        status = file_behind(sys.stdin.buffer)
        return status is not None and os.path.samestat(status, file.stat())
    if Path(source).is_dir():
        from collaboost.io._parquet import is_parquet

        return file.resolve().is_relative_to(Path(source).resolve()) and is_parquet(file)
    return Path(source).exists() and file.samefile(source)
