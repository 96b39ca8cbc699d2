"""Arguments and options that several commands share."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from collaboost._cli.option_groups import Flag, group_of_flags, option
from collaboost.io._options import ReadOptions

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
AsCsv = Annotated[bool, option(None, "Print the table as CSV.", "--csv")]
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


def _decimal_mark(flag: str, text: str) -> str:
    return {".": "point", ",": "comma"}.get(text, text)


FILE = "Reading the file"
Texts = list[str]
FILE_FLAGS = {
    "encoding": Flag(FILE, str, "The encoding of a text file.", "NAME", default="utf-8"),
    "separator": Flag(FILE, str, "One character, or tab.", "MARK"),
    "decimal": Flag(FILE, str, "The decimal mark: point or comma.", "MARK", _decimal_mark),
    "percent": Flag(
        FILE, Texts, "In scoring: 12% is a whole 12, or the fraction 0.12.", "[COLUMN=]WORD"
    ),
    "date_order": Flag(FILE, DateOrder, "How to read 01/02/2024."),
    "latest_year": Flag(FILE, Texts, "Where two-digit years end. Repeatable.", "[COLUMN=]YEAR"),
    "serial_dates": Flag(
        FILE, Texts, "Dates as day numbers: 1900, 1904 or no. Repeatable.", "COLUMN=SYSTEM"
    ),
    "sheet": Flag(FILE, str, "A workbook's sheet. Default: the largest visible.", "NAME"),
    "header_row": Flag(FILE, int, "The row of column names, from 1.", "ROW", min=1),
    "skip_row": Flag(FILE, list[int], "Leave a row out. Repeatable.", "ROW"),
    "keep_totals": Flag(
        FILE, bool, "Keep a row that looks like totals, a note or a header.", default=False
    ),
    "missing": Flag(
        FILE, Texts, "Another spelling of a missing value. Repeatable.", "[COLUMN=]TEXT"
    ),
    "not_missing": Flag(FILE, Texts, "A real level, such as NA. Repeatable.", "[COLUMN=]TEXT"),
    "keep_case": Flag(FILE, bool, "Treat YES and yes as different names or levels.", default=False),
}


def _read_options(
    *, skip_row: Collection[int] = (), keep_case: bool = False, **given: object
) -> ReadOptions:
    return ReadOptions(skip_rows=skip_row, fold_case=not keep_case, **given)  # type: ignore[arg-type]


Reading = Annotated[ReadOptions, group_of_flags(FILE_FLAGS, _read_options)]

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


Coverage = Annotated[
    float | None, option(None, "Add intervals that hold this share of targets.", metavar="SHARE")
]
EventThreshold = Annotated[
    float | None, option(None, "Predict the event above this probability.", metavar="P")
]
Reasons = Annotated[int, option(None, "Add each row's top reasons.", min=0, metavar="N")]
CodesFile = Annotated[
    str | None, option(None, "Your reasons: the columns term, code and text.", metavar="FILE")
]


class Direction(StrEnum):
    up = "up"
    down = "down"


ReasonDirection = Annotated[
    Direction | None, option(None, "Only the reasons that push the score this way.")
]


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """What `predict` writes for each row, and how."""

    threshold: EventThreshold = None
    reasons: Reasons = 0
    direction: ReasonDirection = None
    reason_codes: CodesFile = None
    positive: Positive = None
    level: Annotated[
        float | None,
        option(None, "Add each term's effect, with confidence intervals.", metavar="SHARE"),
    ] = None
    time: Annotated[
        list[float] | None, option(None, "Add the chance of surviving it. Repeatable.", metavar="T")
    ] = None
    median_time: Annotated[
        bool, option(None, "Add the median time to the event.", "--median-time")
    ] = False
    coverage: Coverage = None
    offset: Offset = None
    strict: Strict = False
    n_jobs: Jobs = None

    def __post_init__(self) -> None:
        if self.direction and not self.reasons:
            raise ValueError("--direction needs --reasons.")
        if self.positive is not None and not self.reasons and self.threshold is None:
            raise ValueError("--positive needs --reasons or --threshold.")
