"""`collaboost export`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from collaboost._cli.messages import results_to, say
from collaboost._cli.options import Keep, Model, Offset, Output, check_output, option
from collaboost._cli.predict import Coverage
from collaboost._messages import listed, quoted

if TYPE_CHECKING:
    from collaboost._model.model import AdditiveModel


class Format(StrEnum):
    sql = "sql"
    onnx = "onnx"
    csv = "csv"


class Dialect(StrEnum):
    sqlite = "sqlite"
    postgresql = "postgresql"
    duckdb = "duckdb"


SqlDialect = Annotated[Dialect, option("SQL", "The database.")]
Table = Annotated[str, option("SQL", "The table or view to score.", metavar="NAME")]
Schema = Annotated[str | None, option("SQL", "The table's schema.", metavar="NAME")]


def warn_of_cleaning(model: "AdditiveModel") -> None:
    from collaboost.io._missing import NUMBER_DIGEST, TEXT_DIGEST

    spellings = [
        "one that the file does not show" if TEXT_DIGEST in s or NUMBER_DIGEST in s else quoted(s)
        for s in model.info.get("missing", ())
    ]
    if cleaned := [*map(quoted, model.info.get("respelled", ())), *spellings]:
        say(
            "Warning: the export takes values exactly as they come, but training cleaned these "
            f"columns or spellings: {listed(cleaned)}. Clean them likewise first."
        )


def export(
    model_file: Model,
    *,
    to: Annotated[Format, option(None, "A SELECT, an ONNX graph, or the term tables.")],
    output: Output = None,
    dialect: SqlDialect = Dialect.sqlite,
    table: Table = "data",
    schema: Schema = None,
    keep: Keep = None,
    offset: Offset = None,
    coverage: Coverage = None,
    missing_text: Annotated[
        str, option(None, "In ONNX, the text that stands for a missing level.", metavar="TEXT")
    ] = "",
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
    if to != Format.csv:
        warn_of_cleaning(model)
    with results_to(output) as stream:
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
            graph = model.to_onnx(coverage=coverage, missing_text=missing_text)
            stream.write(graph.SerializeToString())
        else:
            write_csv(model.to_frame(), stream)
