"""`collaboost scorecard`."""

from enum import StrEnum
from typing import Annotated

import typer

from collaboost._cli.export import Dialect, Schema, SqlDialect, Table, for_export
from collaboost._cli.messages import results_to
from collaboost._cli.options import (
    Keep,
    Model,
    Output,
    Positive,
    Strict,
    check_output,
    option,
    reads_files,
)
from collaboost.io._options import ReadOptions


class Format(StrEnum):
    text = "text"
    csv = "csv"
    risks = "risks"
    sql = "sql"


@reads_files
def scorecard(
    model_file: Model,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="Write these rows' points, as CSV.")
    ] = None,
    *,
    points: Annotated[float, option(None, "The total at --odds.", metavar="N")] = 600,
    odds: Annotated[float, option(None, "The odds against the event.", metavar="N")] = 20,
    pdo: Annotated[float, option(None, "The points that double the odds.", metavar="N")] = 20,
    positive: Positive = None,
    to: Annotated[
        Format, option(None, "The card as text, CSV or SQL, or a CSV of each total's risk.")
    ] = Format.text,
    output: Output = None,
    keep: Keep = None,
    strict: Strict = False,
    dialect: SqlDialect = Dialect.sqlite,
    table: Table = "data",
    schema: Schema = None,
    reading: ReadOptions,
) -> None:
    """Turn a model of two classes into whole points."""
    from collaboost._cli.predictions import points_of_file
    from collaboost._cli.scoring_data import find_label
    from collaboost._model.export.spreadsheet import write_csv
    from collaboost._model.model import load

    if data is not None and to != Format.text:
        raise ValueError("Give DATA for its rows' points, or --to for the card, and not both.")
    if output:
        check_output(output, data, model_file, is_text=True)
    model = load(model_file)
    model = for_export(model) if to == Format.sql else model
    card = model.to_scorecard(points, odds, pdo, positive=find_label(model, positive))
    with results_to(output) as stream:
        if data is not None:
            for number, batch in enumerate(points_of_file(data, reading, card, keep or [], strict)):
                write_csv(batch, stream, header=number == 0)
        elif to == Format.text:
            stream.write(f"{card}\n".encode())
        elif to == Format.sql:
            query = card.to_sql(table, dialect=dialect.value, schema=schema, keep=keep or ())
            stream.write(f"{query}\n".encode())
        else:
            write_csv(card.to_frame() if to == Format.csv else card.risk_table(), stream)
