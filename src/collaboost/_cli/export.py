"""`collaboost export`."""

import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from collaboost._cli.messages import say
from collaboost._cli.options import Model, check_output, option
from collaboost._cli.predict import Coverage, Offset
from collaboost._files import replacing
from collaboost._messages import listed, quoted


class Format(StrEnum):
    sql = "sql"
    onnx = "onnx"
    csv = "csv"


class Dialect(StrEnum):
    sqlite = "sqlite"
    postgresql = "postgresql"
    duckdb = "duckdb"


def export(
    model_file: Model,
    *,
    to: Annotated[Format, option(None, "A SELECT, an ONNX graph, or the term tables.")],
    output: Annotated[
        Path | None, option(None, "Default: standard output.", "--output", "-o", metavar="FILE")
    ] = None,
    dialect: Annotated[Dialect, option("SQL", "The database.")] = Dialect.sqlite,
    table: Annotated[str, option("SQL", "The table or view to score.", metavar="NAME")] = "data",
    schema: Annotated[str | None, option("SQL", "The table's schema.", metavar="NAME")] = None,
    keep: Annotated[
        list[str] | None, option("SQL", "Carry a column through. Repeatable.", metavar="COLUMN")
    ] = None,
    offset: Offset = None,
    coverage: Coverage = None,
) -> None:
    """Write a model as SQL, as ONNX, or as a CSV of its tables."""
    from collaboost._model.export.spreadsheet import write_csv
    from collaboost._model.model import load

    if output:
        check_output(output, model_file)
    elif to == Format.onnx:
        raise ValueError("ONNX is binary: name a file with -o.")
    if coverage is not None and to == Format.csv:
        raise ValueError("--coverage is for sql and onnx.")
    model = load(model_file)
    cleaned = [*model.info.get("respelled", ()), *model.info.get("missing", ())]
    if cleaned and to != Format.csv:
        say(
            "Warning: the export takes values exactly as they come, but training cleaned these "
            f"columns or spellings: {listed(list(map(quoted, cleaned)))}. Clean them "
            "likewise first."
        )
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as stream:
        if to == Format.sql:
            query = model.to_sql(
                table,
                dialect=dialect.value,
                schema=schema,
                keep=keep or (),
                offset=offset,
                coverage=coverage,
            )
            stream.write(f"{query}\n".encode())
        elif to == Format.onnx:
            stream.write(model.to_onnx(coverage=coverage).SerializeToString())
        else:
            write_csv(model.to_frame(), stream)
        stream.flush()
    if output:
        say(f"Wrote {output}")
