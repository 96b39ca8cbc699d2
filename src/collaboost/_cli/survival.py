"""`collaboost proportional-hazards` and `nomogram`."""

from pathlib import Path
from typing import Annotated

import collaboost
from collaboost._cli.option_groups import option
from collaboost._cli.options import AsCsv, Data, Model, NamedColumns, Positive, Reading
from collaboost._cli.output import check_picture, picture_to, write_table
from collaboost._cli.tables import Plot


def proportional_hazards(
    model_file: Model,
    data: Data,
    *,
    as_csv: AsCsv = False,
    plot: Plot = None,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Test whether a survival model's hazard ratios hold at all times."""
    from collaboost._cli.scoring_data import open_labelled
    from collaboost._model.validation.proportional_hazards import (
        HOW_TO_READ,
        HazardCheck,
        hazard_table,
    )

    check_picture(plot, data, model_file)
    model = collaboost.load(model_file)
    with open_labelled(data, reading, model, named) as rows:
        check = HazardCheck(rows.scored_by(model))
    if as_csv:
        write_table(check.table())
    else:
        print(f"{hazard_table(check.table()).text()}\n{HOW_TO_READ}")
    if plot:
        from collaboost.report._proportional_hazards import draw_check

        with picture_to(plot) as figure:
            draw_check(model, check, figure)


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
