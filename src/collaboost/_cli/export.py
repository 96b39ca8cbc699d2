"""`collaboost export`."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from math import isfinite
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


def for_export(model: "AdditiveModel") -> "AdditiveModel":
    """With the codes that training was told are missing, so that an export reads them likewise."""
    import polars as pl

    from collaboost._features.feature import spellings_of
    from collaboost.io._by_column import ByColumn
    from collaboost.io._missing import NUMBER_DIGEST, TEXT_DIGEST
    from collaboost.io._spelling import Spellings

    names = Spellings([feature.name for feature in model.features], fold_case=False)
    missing = ByColumn("--missing", model.info.get("missing", ()), names, lambda note: None)
    features, uncleaned = [], list(model.info.get("respelled", ()))
    for feature in model.features:
        spellings = missing.of(feature.name)
        shown = [each for each in spellings if not each.startswith((TEXT_DIGEST, NUMBER_DIGEST))]
        numbers = pl.Series(shown, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        codes: Sequence[float | str] = shown
        if feature.kind != "categorical":  # Text in such a column makes a query fail.
            is_plain = feature.kind in ("numeric", "boolean")
            codes = [each for n in numbers if is_plain and isfinite(n) for each in spellings_of(n)]
        features.append(replace(feature, missing_codes=tuple(codes)))
        uncleaned += [feature.name] * (len(shown) < len(spellings) and not feature.is_unused)
    if uncleaned:
        say(
            "Warning: the export takes values exactly as they come, but training respelled or "
            f"blanked some in {listed(list(map(quoted, uncleaned)))}. Clean them likewise first."
        )
    return replace(model, features=tuple(features))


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
        model = for_export(model)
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
