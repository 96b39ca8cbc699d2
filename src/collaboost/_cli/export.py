"""`collaboost export`."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import collaboost
from collaboost._cli.option_groups import option
from collaboost._cli.options import Keep, Model, NamedColumns, Output, Positive, Reading
from collaboost._cli.output import (
    check_output,
    results_to,
    say,
)
from collaboost._cli.predict import CodesFile, Coverage, ReasonDirection, Reasons, Threshold
from collaboost._messages import listed, quoted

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


def for_export(model: "AdditiveModel", is_onnx: bool = False) -> "AdditiveModel":
    """With the missing values and the spellings that training knew, so that an export does."""
    from collaboost._features.feature import spellings_of
    from collaboost.io import _missing
    from collaboost.io._options import ByColumn
    from collaboost.io._spelling import Spellings, usual_cases

    names = Spellings([feature.name for feature in model.features], fold_case=False)
    missing = ByColumn("--missing", model.info.get("missing", ()), names, lambda note: None)
    real = ByColumn("--not-missing", model.info.get("not_missing", ()), names, lambda note: None)
    folds = model.info.get("folds_case", False)
    features, uncleaned = [], list(model.info.get("respelled", ()) if is_onnx or not folds else ())
    for feature in model.features:
        shown = _missing.readable(given := missing.of(feature.name))
        uncleaned += [feature.name] * (len(shown) < len(given) and not feature.is_unused)
        if feature.kind == "categorical":
            levels = Spellings(feature.levels, fold_case=True)
            taken = {*levels.by_key, *map(levels.key, real.of(feature.name))}
            words = [word for word in _missing.ALL_MISSING_WORDS if word not in taken]
            found: dict[str, str | None] = {t: None for word in words for t in usual_cases(word)}
            spellings = tuple((found | levels.in_usual_cases()).items()) if folds else ()
            feature = replace(feature, missing_codes=tuple(shown), spellings=spellings)
        elif feature.kind != "date":  # Text in such a column makes a query fail.
            codes = (each for n in _missing.finite_numbers(shown) for each in spellings_of(n))
            feature = replace(feature, missing_codes=tuple(codes))
        features.append(feature)
    if uncleaned:
        columns = listed(list(map(quoted, uncleaned)))
        say(
            f"Warning: training respelled or blanked values in {columns}, and the export may not "
            "know them all. Clean them likewise first."
        )
    return replace(model, features=tuple(features))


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
    threshold: Threshold = None,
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
    from collaboost._cli.scoring_data import find_label
    from collaboost._model.export.spreadsheet import write_csv

    if output:
        check_output(output, model_file, data, reason_codes)
    elif to in (Format.onnx, Format.excel):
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
    if output and to == Format.excel:
        to_excel = partial(model.to_excel, positive=find_label(model, positive), horizon=horizon)
        write_excel(to_excel, model, output, data, reading, named)
        return
    with results_to(output) as stream:
        if to == Format.sql:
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
                positive=find_label(model, positive),
            )
            stream.write(f"{query}\n".encode())
        elif to == Format.onnx:
            graph = model.to_onnx(coverage=coverage, missing_text=missing_text)
            stream.write(graph.SerializeToString())
        else:
            write_csv(model.to_frame(), stream)
