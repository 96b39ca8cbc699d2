"""Arguments and options that several commands share."""

import errno
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated

import typer

from collaboost._files import file_behind
from collaboost.io._options import ReadOptions


def option(
    panel: str | None,
    text: str,
    *names: str,
    metavar: str | None = None,
    min: int | None = None,
    max: int | None = None,
) -> object:
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar, min=min, max=max)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A CSV, TSV, gzip, Parquet or xlsx file, or - for standard input."
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, from `train`.")]
Target = Annotated[str, option(None, "The column to predict.", metavar="COLUMN")]
Offset = Annotated[
    str | None, option(None, "The column of offsets. Default: as in training.", metavar="COLUMN")
]
Seed = Annotated[int, option(None, "Seeds all random draws.", min=0, max=2**32 - 1, metavar="N")]
Jobs = Annotated[int | None, option(None, "Threads. Default: all usable cores.", metavar="N")]
Strict = Annotated[
    bool, option(None, "Refuse unseen levels, new missing values and far-out values.", "--strict")
]
Output = Annotated[
    Path | None, option(None, "Default: standard output.", "--output", "-o", metavar="FILE")
]
Keep = Annotated[
    list[str] | None, option(None, "Carry a column through. Repeatable.", metavar="COLUMN")
]
Positive = Annotated[
    str | None, option(None, "The class that is an event. Default: the second.", metavar="LABEL")
]
Threshold = Annotated[
    float | None, option(None, "Flag rows above this probability. Default: 0.5.", metavar="P")
]
Horizon = Annotated[
    float | None, option(None, "For survival: measure the risks by this time.", metavar="T")
]
By = Annotated[str | None, option(None, "Also measure each of its subgroups.", metavar="COLUMN")]
Bootstraps = Annotated[
    int | None, option(None, "Resamples for intervals. Default: up to 1,000.", min=0, metavar="N")
]
CLUSTER = "On a cluster"
Scheduler = Annotated[
    str | None,
    option(CLUSTER, "Run on this Dask cluster. DATA is then a Parquet folder.", metavar="ADDRESS"),
]

COLUMNS = "Columns"
Ignore = Annotated[
    list[str] | None, option(COLUMNS, "Leave a column out. Repeatable.", metavar="COLUMN")
]
Categorical = Annotated[
    list[str] | None, option(COLUMNS, "Read a column as categories. Repeatable.", metavar="COLUMN")
]
Weight = Annotated[str | None, option(COLUMNS, "How much each row matters.", metavar="COLUMN")]
Counts = Annotated[
    str | None, option(COLUMNS, "How many observations each row stands for.", metavar="COLUMN")
]
Event = Annotated[
    str | None,
    option(COLUMNS, "For survival: 1 if it happened at the target's time.", metavar="COLUMN"),
]
Entry = Annotated[
    str | None,
    option(COLUMNS, "For survival: when the row came under observation.", metavar="COLUMN"),
]
ModelOutput = Annotated[
    Path, option(None, "Where the model goes.", "--output", "-o", metavar="FILE")
]


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


ChosenTask = Annotated[Task | None, option(None, "Default: judged from the target.")]


class DateOrder(StrEnum):
    day_first = "day-first"
    month_first = "month-first"


FILE = "Reading the file"


def _read_options(
    *,
    encoding: Annotated[
        str, option(FILE, "The encoding of a text file.", metavar="NAME")
    ] = "utf-8",
    separator: Annotated[str | None, option(FILE, "One character, or tab.", metavar="MARK")] = None,
    decimal: Annotated[
        str | None, option(FILE, "The decimal mark: point or comma.", metavar="MARK")
    ] = None,
    percent: Annotated[
        list[str] | None,
        option(
            FILE, "In scoring: 12% is a whole 12, or the fraction 0.12.", metavar="[COLUMN=]WORD"
        ),
    ] = None,
    date_order: Annotated[DateOrder | None, option(FILE, "How to read 01/02/2024.")] = None,
    latest_year: Annotated[
        list[str] | None,
        option(FILE, "Where two-digit years end. Repeatable.", metavar="[COLUMN=]YEAR"),
    ] = None,
    serial_dates: Annotated[
        list[str] | None,
        option(
            FILE, "Dates as day numbers: 1900, 1904 or no. Repeatable.", metavar="COLUMN=SYSTEM"
        ),
    ] = None,
    sheet: Annotated[
        str | None,
        option(FILE, "A workbook's sheet. Default: the largest visible.", metavar="NAME"),
    ] = None,
    header_row: Annotated[
        int | None, option(FILE, "The row of column names, from 1.", min=1, metavar="ROW")
    ] = None,
    skip_row: Annotated[
        list[int] | None, option(FILE, "Leave a row out. Repeatable.", metavar="ROW")
    ] = None,
    keep_totals: Annotated[
        bool,
        option(FILE, "Keep a row that looks like totals, a note or a header.", "--keep-totals"),
    ] = False,
    missing: Annotated[
        list[str] | None,
        option(FILE, "Another spelling of a missing value. Repeatable.", metavar="[COLUMN=]TEXT"),
    ] = None,
    not_missing: Annotated[
        list[str] | None,
        option(FILE, "A real level, such as NA. Repeatable.", metavar="[COLUMN=]TEXT"),
    ] = None,
    keep_case: Annotated[
        bool, option(FILE, "Treat YES and yes as different names or levels.", "--keep-case")
    ] = False,
) -> ReadOptions:
    return ReadOptions(
        encoding=encoding,
        separator=separator,
        decimal={".": "point", ",": "comma"}.get(decimal or "", decimal),  # type: ignore[arg-type]
        date_order=date_order,  # type: ignore[arg-type]
        sheet=sheet,
        header_row=header_row,
        skip_rows=skip_row or (),
        keep_totals=keep_totals,
        missing=missing or (),
        not_missing=not_missing or (),
        fold_case=not keep_case,
        latest_year=latest_year or (),
        percent=percent or (),
        serial_dates=serial_dates or (),
    )


Command = Callable[..., None]


def with_options(
    name: str, gather: Callable[..., object], offered: Sequence[inspect.Parameter] = ()
) -> Callable[[Command], Command]:
    """Give a command the options of `gather`, whose result it takes as its parameter `name`.

    They are its parameters, unless others are `offered`.
    """
    added = {each.name: each for each in offered} or inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**given: object) -> None:
            gathered = gather(**{key: given.pop(key) for key in added})
            command(**given, **{name: gathered})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [*own, *added.values()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


reads_files = with_options("reading", _read_options)

AS_IN_TRAINING = "Columns, by default as in training"
StoredWeight = Annotated[
    str | None, option(AS_IN_TRAINING, "How much each row matters.", metavar="COLUMN")
]
StoredCounts = Annotated[
    str | None, option(AS_IN_TRAINING, "How many observations each row is.", metavar="COLUMN")
]
NoWeight = Annotated[bool, option(AS_IN_TRAINING, "Count every row once.", "--no-weight")]


@dataclass(frozen=True, kw_only=True)
class NamedColumns:
    """Those of a file of new rows. Where none is named, training's is looked for."""

    target: Annotated[str | None, option(AS_IN_TRAINING, "The true values.", metavar="COLUMN")] = (
        None
    )
    weight: StoredWeight = None
    counts: StoredCounts = None
    no_weight: NoWeight = False
    group: Annotated[
        str | None, option(AS_IN_TRAINING, "Which rows belong together.", metavar="COLUMN")
    ] = None
    no_group: Annotated[bool, option(AS_IN_TRAINING, "Take rows as separate.", "--no-group")] = (
        False
    )
    offset: Annotated[str | None, option(AS_IN_TRAINING, "The offsets.", metavar="COLUMN")] = None
    event: Annotated[str | None, option(AS_IN_TRAINING, "The events.", metavar="COLUMN")] = None
    entry: Annotated[
        str | None, option(AS_IN_TRAINING, "The times of entry.", metavar="COLUMN")
    ] = None

    def __post_init__(self) -> None:
        if self.no_weight and (self.weight or self.counts):
            raise ValueError("--no-weight does not go with --weight or --counts.")
        if self.no_group and self.group:
            raise ValueError("--no-group does not go with --group.")


names_columns = with_options("named", NamedColumns)


def check_output(output: Path, *inputs: str | Path | None, is_text: bool = False) -> None:
    """Fail before the work, not after it, and never write over an input."""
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
