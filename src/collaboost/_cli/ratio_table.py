"""`collaboost ratio-table`."""

from typing import Annotated

import typer

import collaboost
from collaboost._cli.edit import Bases, by_column
from collaboost._cli.option_groups import option
from collaboost._cli.options import Model, NamedColumns, Output, Positive, Reading
from collaboost._cli.output import check_output, write_table
from collaboost._messages import quoted


def ratio_table(
    model_file: Model,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Labelled rows, for counts and intervals."),
    ] = None,
    *,
    bases: Bases = None,
    steps: Annotated[
        list[str] | None,
        option(None, "State a slope for this step. Repeatable.", metavar="COLUMN=STEP"),
    ] = None,
    level: Annotated[float, option(None, "The intervals' confidence.", metavar="SHARE")] = 0.95,
    positive: Positive = None,
    output: Output = None,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Print rating factors, odds ratios or hazard ratios against base levels. -o writes CSV."""
    from collaboost._cli.scoring_data import find_label, open_labelled
    from collaboost._model.ratios import ratio_table as ratios
    from collaboost._model.text.ratio_text import ratio_text

    check_output(output, model_file, data, is_text=True)
    if data is None and named != NamedColumns():
        raise ValueError("The options that name columns need DATA.")
    model, rows = collaboost.load(model_file), None
    sizes = {name: _step(text) for name, text in by_column(model, "--steps", steps).items()}
    if data is not None:
        with open_labelled(data, reading, model, named) as read:
            rows = read.scored_by(model)
    given, label = by_column(model, "--bases", bases), find_label(model, positive)
    table = ratios.ratio_table(model, rows, given, sizes, level, label)
    if output is None:
        print(ratio_text(model, table, level, label))
    else:
        write_table(table, output)


def _step(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"--steps takes a number for each column; got {quoted(text)}.") from None
