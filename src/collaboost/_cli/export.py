"""`collaboost export`."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import collaboost
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    CodesFile,
    Coverage,
    EventThreshold,
    Keep,
    Model,
    NamedColumns,
    Output,
    Positive,
    Reading,
    ReasonDirection,
    Reasons,
)
from collaboost._cli.output import check_output, results_to, say, write_table, write_text

if TYPE_CHECKING:
    from collaboost._model.model import AdditiveModel


class Format(StrEnum):
    sql = "sql"
    onnx = "onnx"
    csv = "csv"
    excel = "excel"


class Dialect(StrEnum):
    sqlite = "sqlite"
    postgresql = "postgresql"
    duckdb = "duckdb"


SqlDialect = Annotated[Dialect, option("SQL", "The database.")]
Table = Annotated[str, option("SQL", "The table or view to score.", metavar="NAME")]
Horizon = Annotated[
    float | None, option(None, "For survival: a card of the risk by this time.", metavar="T")
]
Schema = Annotated[str | None, option("SQL", "The table's schema.", metavar="NAME")]


def write_excel(
    to_excel: Callable[..., None],
    model: "AdditiveModel",
    output: Path,
    data: str | None,
    reading: Reading,
    named: NamedColumns,
) -> None:
    """`to_excel` is the method of the model, or of its card."""
    from collaboost._cli.scoring_data import open_labelled

    if data is None:
        to_excel(output)
    else:
        with open_labelled(data, reading, model, named, all_but=()) as rows:
            offset = {} if rows.offset is None else {"offset": rows.offset}
            to_excel(output, rows.X, rows.y, **rows.sampling._asdict(), **offset)
    say(f"Wrote {output}")


def export(
    model_file: Model,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="Labelled rows, for a workbook.")
    ] = None,
    *,
    to: Annotated[Format, option(None, "A SELECT, an ONNX graph, the term tables, or a workbook.")],
    output: Output = None,
    dialect: SqlDialect = Dialect.sqlite,
    table: Table = "data",
    schema: Schema = None,
    keep: Keep = None,
    coverage: Coverage = None,
    threshold: EventThreshold = None,
    reasons: Reasons = 0,
    direction: ReasonDirection = None,
    reason_codes: CodesFile = None,
    positive: Positive = None,
    horizon: Horizon = None,
    missing_text: Annotated[
        str, option(None, "In ONNX, the text that stands for a missing level.", metavar="TEXT")
    ] = "",
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Write a model as SQL, as ONNX, as a CSV of its tables, or as a workbook."""
    from collaboost._cli.predictions import read_codes
    from collaboost._cli.reading_notes import for_export
    from collaboost._cli.scoring_data import find_label

    check_output(output, model_file, data, reason_codes)
    if output is None and to in (Format.onnx, Format.excel):
        raise ValueError(
            f"{'ONNX' if to == Format.onnx else 'A workbook'} is binary: name a file with -o."
        )
    if to != Format.excel and (data is not None or horizon is not None):
        raise ValueError("DATA and --horizon are for excel.")
    if coverage is not None and to in (Format.csv, Format.excel):
        raise ValueError("--coverage is for sql and onnx.")
    if to != Format.sql and (threshold is not None or reasons or direction or reason_codes):
        raise ValueError("--threshold and the options for reasons are for sql.")
    model = collaboost.load(model_file)
    if to != Format.csv:
        model = for_export(model, to == Format.onnx)
    label = find_label(model, positive)
    if output and to == Format.excel:
        to_excel = partial(model.to_excel, positive=label, horizon=horizon)
        write_excel(to_excel, model, output, data, reading, named)
    elif to == Format.sql:
        query = model.to_sql(
            table,
            dialect=dialect.value,
            schema=schema,
            keep=keep or (),
            offset=named.offset,
            coverage=coverage,
            threshold=threshold,
            reasons=reasons,
            direction=direction.value if direction else None,
            reason_codes=read_codes(reason_codes, reasons),
            positive=label,
        )
        write_text(query, output)
    elif to == Format.onnx:
        graph = model.to_onnx(coverage=coverage, missing_text=missing_text)
        with results_to(output) as stream:
            stream.write(graph.SerializeToString())
    else:
        write_table(model.to_frame(), output)
