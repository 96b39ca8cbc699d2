"""`collaboost scorecard`."""

from enum import StrEnum
from typing import Annotated

import typer

import collaboost
from collaboost._cli.export import Dialect, Horizon, Schema, SqlDialect, Table, write_excel
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    CodesFile,
    Keep,
    Model,
    NamedColumns,
    Output,
    Positive,
    Reading,
    Reasons,
    Strict,
)
from collaboost._cli.output import check_output, say, write_table, write_text
from collaboost._messages import quoted
from collaboost.io._spelling import Spellings

SCALE, EDITS = "Scale, by default a saved card's", "Edits"


class Format(StrEnum):
    text = "text"
    csv = "csv"
    risks = "risks"
    sql = "sql"
    excel = "excel"
    model = "model"


def scorecard(
    model_file: Model,
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="[DATA]",
            help="Rows to give points, or labelled ones for a workbook or a saved card's PSI.",
        ),
    ] = None,
    *,
    points: Annotated[
        float | None, option(SCALE, "The total at --odds. Default: 600.", metavar="N")
    ] = None,
    odds: Annotated[
        float | None, option(SCALE, "The odds against the event. Default: 20.", metavar="N")
    ] = None,
    pdo: Annotated[
        float | None, option(SCALE, "The points that double the odds. Default: 20.", metavar="N")
    ] = None,
    horizon: Horizon = None,
    positive: Positive = None,
    import_table: Annotated[
        str | None, option(EDITS, "A changed copy of `--to csv` or `--to excel`.", metavar="FILE")
    ] = None,
    set_cells: Annotated[
        list[str] | None,
        option(EDITS, "Give a line other points. Repeatable.", metavar='"TERM: CELL = POINTS"'),
    ] = None,
    to: Annotated[
        Format, option(None, "How to write the card. risks is a CSV of each total's risk.")
    ] = Format.text,
    cutoff: Annotated[
        float | None, option(None, "Accept rows at this total, and safer ones.", metavar="POINTS")
    ] = None,
    reasons: Reasons = 0,
    reason_codes: CodesFile = None,
    output: Output = None,
    keep: Keep = None,
    strict: Strict = False,
    dialect: SqlDialect = Dialect.sqlite,
    table: Table = "data",
    schema: Schema = None,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Turn a model of two classes, or of survival, into whole points."""
    from collaboost._cli.predictions import Job, read_codes, write_results
    from collaboost._cli.reading_notes import for_export
    from collaboost._cli.scoring_data import find_label, open_labelled
    from collaboost._model.card.scorecard import edited_card, model_of, points_table

    if data is not None and to not in (Format.text, Format.excel, Format.model):
        raise ValueError("Give DATA for its rows' points, or --to for the card, and not both.")
    gives_rows = to == Format.sql or (data is not None and to == Format.text)
    if not gives_rows and (cutoff is not None or reasons):
        raise ValueError("--cutoff and --reasons are for DATA, and for --to sql.")
    check_output(output, data, model_file, import_table, reason_codes, is_text=to != Format.excel)
    if output is None and to in (Format.model, Format.excel):
        raise ValueError(f"--to {to} writes a file: name it with -o.")
    model, codes = collaboost.load(model_file), read_codes(reason_codes, reasons)
    model = for_export(model) if to in (Format.sql, Format.excel) else model
    card = model.to_scorecard(
        points, odds, pdo, positive=find_label(model, positive), horizon=horizon
    )
    lines = (_change(model_of(card).term_names, text) for text in set_cells or ())
    if (changed := edited_card(card, import_table, reading, say, lines)) is not card:
        card = changed
        say(model_of(card).info["edits"][-1])
    if output and to == Format.excel:
        write_excel(card.to_excel, model, output, data, reading, named)
    elif output and to == Format.model:
        if data is None:
            card.save(output)
        else:
            with open_labelled(data, reading, model, named) as rows:
                card.save(output, rows.X, rows.y, **rows.sampling._asdict())
        say(f"Saved the card to {output}")
    elif data is not None:
        job = Job(
            model_of(card),
            reading,
            keep=keep or [],
            offset=None,
            results=lambda rows, _: points_table(card, rows, cutoff, reasons, codes),
        )
        write_results(job.model, job.results_of_file(data), strict, output)
        if output:
            say(f"Wrote {output}")
    elif to == Format.text:
        write_text(str(card), output)
    elif to == Format.sql:
        query = card.to_sql(
            table,
            dialect=dialect.value,
            schema=schema,
            keep=keep or (),
            cutoff=cutoff,
            reasons=reasons,
            reason_codes=codes,
        )
        write_text(query, output)
    else:
        write_table(card.to_frame() if to == Format.csv else card.risk_table(), output)


def _change(terms: list[str], text: str) -> tuple[str, str, float]:
    """The base points have no cell."""
    place, _, written = text.rpartition("=")
    names = Spellings(terms, fold_case=True)
    term, cell = names.split(f"{place}:", ":") or ("", "")
    try:
        points = float(written.replace("−", "-"))
    except ValueError:
        raise ValueError(
            f'--set-cells takes a term, a cell and points, as "age: up to 25 = -12"; got '
            f"{quoted(text)}."
        ) from None
    return names.find(term) or term, cell.removesuffix(":").strip(), points
