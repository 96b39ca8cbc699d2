"""`collaboost report` and `nomogram`, which draw a model."""

from pathlib import Path
from typing import Annotated

import typer

import collaboost
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    Bootstraps,
    By,
    Horizon,
    Model,
    NamedColumns,
    Positive,
    Reading,
    Threshold,
)
from collaboost._cli.output import check_output, check_picture, picture_to, say
from collaboost._messages import rows_numbered


def report(
    model_file: Model,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="Rows to measure, sum and explain.")
    ] = None,
    *,
    output: Annotated[Path, option(None, "The HTML file.", "--output", "-o", metavar="FILE")],
    row: Annotated[
        list[int] | None,
        option(None, "Explain this row, by its spreadsheet number. Repeatable.", metavar="N"),
    ] = None,
    max_terms: Annotated[int, option(None, "How many terms to draw.", min=0, metavar="N")] = 60,
    threshold: Threshold = None,
    positive: Positive = None,
    horizon: Horizon = None,
    by: By = None,
    n_bootstraps: Bootstraps = None,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Write one HTML page that explains a model, and works offline."""
    check_output(output, data, model_file)
    if (row or by) and data is None:
        raise ValueError(f"{'--row' if row else '--by'} needs DATA.")
    from collaboost._cli.scoring_data import find_label, read_for_model
    from collaboost._model.validation.evaluation import Wanted
    from collaboost.report._page import NewRows, write_page

    model, measured, explained = collaboost.load(model_file), None, None
    if data is not None:
        rows = read_for_model(data, reading, model, named, needs_target=bool(by), by=by)
        numbers = rows.row_numbers.to_list()
        for number in set(row or ()) - set(numbers):
            raise ValueError(
                f"Row {number} is not among the rows in use, {numbers[0]} to {numbers[-1]}."
            )
        chosen = [numbers.index(number) for number in row] if row else None
        explained = NewRows(rows.X, None, rows.sampling, rows.offset, chosen, numbers)
        if rows.labelled is not None and rows.labelled.any():
            rows = rows.labelled_rows()
            measured = NewRows(
                rows.X,
                rows.y,
                rows.sampling,
                rows.offset,
                None,
                by=rows.subgroups,
                by_name=by or "",
            )
    label = find_label(model, positive)
    wanted = Wanted(threshold, label, "auto" if n_bootstraps is None else n_bootstraps, horizon)
    with rows_numbered(rows.row_numbers if data is not None else ()):
        write_page(model, output, measured, explained, max_terms, wanted)
    say(f"Wrote the report to {output}")


def nomogram(
    model_file: Model,
    *,
    output: Annotated[Path, option(None, "A PNG, SVG or PDF.", "--output", "-o", metavar="FILE")],
    horizon: Annotated[
        list[float] | None, option(None, "For survival: the risk's time. Repeatable.", metavar="T")
    ] = None,
    positive: Positive = None,
) -> None:
    """Draw scales from which a risk can be read by hand."""
    from collaboost._cli.scoring_data import find_label
    from collaboost.report import plot_nomogram

    check_picture(output, model_file)
    model = collaboost.load(model_file)
    label = find_label(model, positive)
    with picture_to(output) as figure:
        plot_nomogram(model, horizon=horizon, positive=label, figure=figure)
