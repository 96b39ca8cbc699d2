"""The commands that print a table of a model's figures, on labelled rows."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import collaboost
from collaboost._cli.edit import Bases, by_column
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    AsCsv,
    Bootstraps,
    Data,
    Horizon,
    Ignore,
    Model,
    NamedColumns,
    Output,
    Positive,
    Reading,
)
from collaboost._cli.output import check_output, check_picture, picture_to, write_table
from collaboost._messages import plot_text, printable, quoted

if TYPE_CHECKING:
    from collaboost._cli.scoring_data import ScoringData
    from collaboost._model.core import ModelCore
    from collaboost._model.validation.comparison import OtherThreshold, Rival

Plot = Annotated[Path | None, option(None, "Also draw it, as PNG, SVG or PDF.", metavar="FILE")]


def characteristics(
    model_file: Model,
    data: Data,
    *,
    positive: Positive = None,
    ignore: Ignore = None,
    as_csv: AsCsv = False,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Show every column's bands, weights of evidence and information value."""
    from collaboost._cli.scoring_data import find_label, open_labelled
    from collaboost._model.text.band_text import characteristic_table, information_table

    model = collaboost.load(model_file)
    label = find_label(model, positive)
    with open_labelled(data, reading, model, named, all_but=ignore or ()) as rows:
        table = model.characteristics(rows.X, rows.y, **rows.sampling._asdict(), positive=label)
    if as_csv:
        write_table(table)
    else:
        parts = information_table(table), characteristic_table(table)
        print("\n\n".join(part.text() for part in parts))


def actual_vs_expected(
    model_file: Model,
    data: Data,
    *,
    by: Annotated[str, option(None, "Any column of the file.", metavar="COLUMN")],
    positive: Positive = None,
    as_csv: AsCsv = False,
    plot: Plot = None,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Set actual against expected totals, by the levels or bands of a column."""
    from collaboost._cli.scoring_data import find_label, open_labelled
    from collaboost._model.text.band_text import actual_vs_expected_table
    from collaboost._model.validation.actual_vs_expected import actual_vs_expected

    check_picture(plot, data, model_file)
    model = collaboost.load(model_file)
    with open_labelled(data, reading, model, named, by=by) as rows:
        assert rows.subgroups is not None
        column, label = rows.by_feature or rows.subgroups, find_label(model, positive)
        table = actual_vs_expected(rows.scored_by(model), column, label)
    if as_csv:
        write_table(table)
    else:
        if "event" in table:
            print(f"An event is {printable(table['event'][0])}.")
        print(actual_vs_expected_table(table, by).text())
    if plot:
        from collaboost.report import plot_actual_vs_expected

        with picture_to(plot, "constrained") as figure:
            plot_actual_vs_expected(model, table, ax=figure.add_subplot()).set_xlabel(plot_text(by))


class Part(StrEnum):
    quality = "quality"
    terms = "terms"
    cells = "cells"
    double_lift = "double-lift"
    swap_sets = "swap-sets"


def compare_models(
    model_file: Model,
    data: Data,
    *,
    other: Annotated[Path | None, option(None, "The other model.", metavar="MODEL")] = None,
    other_column: Annotated[
        str | None, option(None, "Or a current score's or tariff's predictions.", metavar="COLUMN")
    ] = None,
    threshold: Annotated[
        float | None, option(None, "For swap sets, refuse rows above this risk.", metavar="P")
    ] = None,
    other_threshold: Annotated[
        str | None, option(None, "The other's cut-off, or match to accept as many.", metavar="N")
    ] = None,
    positive: Positive = None,
    horizon: Horizon = None,
    n_bootstraps: Bootstraps = None,
    csv: Annotated[Part | None, option(None, "Print only this table, as CSV.")] = None,
    plot: Annotated[
        Path | None, option(None, "Draw the double lift, as PNG, SVG or PDF.", metavar="FILE")
    ] = None,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Compare a saved model with another, or with a current score or tariff."""
    from collaboost._cli.scoring_data import find_label, open_labelled, warn_of_training_rows
    from collaboost._model.validation.comparison import compare
    from collaboost._model.validation.evaluation import Wanted

    if (other is None) == (other_column is None):
        raise ValueError("Give either --other MODEL or --other-column COLUMN.")
    if other and data == "-":
        raise ValueError("Each model reads DATA in its own way, so it cannot be standard input.")
    check_picture(plot, data, model_file, other)
    model, cut_off = collaboost.load(model_file), _cut_off(other_threshold)
    its_model = other and collaboost.load(other)
    if named.offset and its_model and not (model.uses_offset or its_model.uses_offset):
        raise ValueError("Neither model was trained with an offset, so leave --offset out.")
    own = replace(named, offset=None) if its_model and not model.uses_offset else named
    label = find_label(model, positive)
    wanted = Wanted(threshold, label, "auto" if n_bootstraps is None else n_bootstraps, horizon)
    with open_labelled(data, reading, model, own, by=other_column) as rows:
        warn_of_training_rows(model, rows, "this model's")
        rival = _read_other(its_model, data, reading, named, rows) if its_model else rows.subgroups
        assert rival is not None
        comparison = compare(rows.scored_by(model), rival, wanted, cut_off)
    if csv is None:
        print(comparison)
    elif (table := comparison if csv == Part.quality else getattr(comparison, csv.name)) is None:
        raise ValueError(f"This comparison has no table of {csv}. Run it without --csv.")
    else:
        write_table(table)
    if plot:
        from collaboost.report import plot_double_lift

        with picture_to(plot, "constrained") as figure:
            plot_double_lift(model, comparison, ax=figure.add_subplot())


def _read_other(
    model: "ModelCore", data: str, reading: Reading, named: NamedColumns, rows: "ScoringData"
) -> "Rival":
    """The same rows, read as that model's training file was."""
    from collaboost._cli.scoring_data import read_features, warn_of_training_rows
    from collaboost._model.validation.comparison import Rival

    own = NamedColumns(no_weight=True, offset=named.offset)
    its = read_features(data, reading, model, own, with_offset=model.uses_offset)
    kept = its.row_numbers.is_in(rows.row_numbers.implode()).arg_true().to_numpy()
    if len(kept) < len(rows.X):
        raise ValueError("The two models do not take the same rows of DATA. Try --keep-totals.")
    its = its.take(kept)
    warn_of_training_rows(model, its, "the other's")
    return Rival(model, its.X, its.offset)


def _cut_off(text: str | None) -> "OtherThreshold":
    try:
        return None if text is None else "match" if text == "match" else float(text)
    except ValueError:
        raise ValueError(
            f"--other-threshold takes a number or match; got {quoted(text)}."
        ) from None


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
