"""`collaboost edit` and `refit`, which make a new model from a saved one."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import collaboost
from collaboost._cli.estimator_options import cell_size
from collaboost._cli.option_groups import option
from collaboost._cli.options import Data, Model, ModelOutput, NamedColumns, Positive, Reading
from collaboost._cli.output import check_output, say
from collaboost._messages import quoted, rows_numbered
from collaboost.io._spelling import Spellings

if TYPE_CHECKING:
    from collaboost._model.model import AdditiveModel

RECALIBRATING = "Recalibrating"
Bases = Annotated[
    list[str] | None,
    option(None, "A base level. Default: the largest. Repeatable.", metavar="COLUMN=LEVEL"),
]


def edit(
    model_file: Model,
    *,
    output: Annotated[Path, option(None, "The new model.", "--output", "-o", metavar="FILE")],
    multiply: Annotated[
        Path | None, option(None, "Multiply by it, as by a severity model.", metavar="MODEL")
    ] = None,
    import_table: Annotated[
        str | None, option(None, "A changed copy of `export --to csv`.", metavar="FILE")
    ] = None,
    set_cells: Annotated[
        list[str] | None,
        option(None, "x1.2 is a factor. Repeatable.", metavar='"TERM: CELL = VALUE"'),
    ] = None,
    drop_terms: Annotated[
        list[str] | None, option(None, "Take a term out. Repeatable.", metavar="TERM")
    ] = None,
    increasing: Annotated[
        list[str] | None, option(None, "Make its curve only rise. Repeatable.", metavar="TERM")
    ] = None,
    decreasing: Annotated[
        list[str] | None, option(None, "Make its curve only fall. Repeatable.", metavar="TERM")
    ] = None,
    recalibrate: Annotated[
        str | None, option(RECALIBRATING, "Fit a slope and an intercept to it.", metavar="DATA")
    ] = None,
    keep_slope: Annotated[
        bool, option(RECALIBRATING, "Leave the terms as they are.", "--keep-slope")
    ] = False,
    base_rate: Annotated[
        float | None, option(RECALIBRATING, "The share of events in use.", metavar="SHARE")
    ] = None,
    rebase: Annotated[
        bool, option(None, "State effects against base levels, last of all.", "--rebase")
    ] = False,
    bases: Bases = None,
    positive: Positive = None,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Change a model, and save the result. Edits are made in the order of the options here."""
    from collaboost._cli.scoring_data import find_label, read_for_model
    from collaboost._model.edits import edited_table

    check_output(output, model_file, import_table, recalibrate, multiply)
    lists = set_cells, drop_terms, increasing, decreasing, bases
    if not any([multiply, import_table, recalibrate, base_rate is not None, rebase, *lists]):
        raise ValueError("Name an edit. `collaboost edit --help` lists them.")
    if not recalibrate and (keep_slope or named != NamedColumns()):
        raise ValueError("--keep-slope and the options that name columns need --recalibrate.")
    if both := set(increasing or ()) & set(decreasing or ()):
        raise ValueError(f"The term {quoted(both.pop())} cannot both rise and fall.")
    model = original = collaboost.load(model_file)
    if multiply:
        model = model.multiply(collaboost.load(multiply))
    if import_table:
        model = edited_table.import_table(model, import_table, reading, say)
    for text in set_cells or ():
        model = _set_cell(model, text)
    model = model.drop_terms([_term(model, name) for name in drop_terms or ()])
    for names, direction in (increasing, 1), (decreasing, -1):
        for name in names or ():
            model = model.make_monotone(_term(model, name), direction)
    label = find_label(model, positive)
    if recalibrate:
        rows = read_for_model(recalibrate, reading, model, named, needs_target=base_rate is None)
        rows = rows if rows.y is None else rows.labelled_rows()
        with rows_numbered(rows.row_numbers):
            model = model.recalibrate(
                rows.X,
                rows.y,
                base_rate=base_rate,
                positive=label,
                keep_slope=keep_slope,
                **rows.options,
            )
    elif base_rate is not None:
        model = model.recalibrate(base_rate=base_rate, positive=label)
    if rebase or bases:
        model = model.rebase(by_column(model, "--bases", bases))
    model.save(output)
    for record in model.info.get("edits", [])[len(original.info.get("edits", ())) :]:
        say(record)
    say(f"Saved the {'unchanged ' * (model is original)}model to {output}")


def _term(model: "AdditiveModel", name: str) -> str:
    return Spellings(model.term_names, fold_case=True).find(name) or name


def by_column(model: "AdditiveModel", flag: str, texts: list[str] | None) -> dict[str, str]:
    """From COLUMN=VALUE."""
    features, found = {feature.name: feature for feature in model.all_features}, dict[str, str]()
    names = Spellings(features, fold_case=True)
    for text in texts or ():
        if not (sides := names.split(text, "=")):
            raise ValueError(f"{flag} takes a column and a value, as age=40; got {quoted(text)}.")
        typed, value = sides
        if (name := names.find(typed) or typed) in found:
            raise ValueError(f"{flag} names {quoted(name)} twice.")
        levels = features[name].levels if name in features else ()
        found[name] = Spellings(levels, fold_case=True).find(value) or value
    return found


def _set_cell(model: "AdditiveModel", text: str) -> "AdditiveModel":
    from collaboost._model.core import loss_of

    place, _, written = text.rpartition("=")
    written = written.strip().replace("−", "-")
    try:
        values = list(map(float, written.lstrip("x×").split("/")))
    except ValueError:
        values = []
    if not (values and (sides := Spellings(model.term_names, fold_case=True).split(place, ":"))):
        raise ValueError(
            f'--set-cells takes a term, a cell and a value, as "age: up to 25 = 0.4"; got '
            f"{quoted(text)}."
        )
    term, cell = _term(model, sides[0]), sides[1]
    if written.startswith(("x", "×")):
        return model.set_cells(term, factors={cell: values})
    if loss_of(model).factor_name:  # A bare number could be a factor or its logarithm.
        raise ValueError(f"The model's terms are factors, so write the value as x{written}.")
    return model.set_cells(term, {cell: values})


def refit(
    model_file: Model,
    data: Data,
    *,
    output: ModelOutput,
    min_cell_size: Annotated[
        str | None,
        option(
            None,
            "The fewest rows that can move a cell, or a share such as 5%. Default: as in training.",
            metavar="N",
        ),
    ] = None,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Keep a model's terms and cells, and fit their values to new rows."""
    check_output(output, model_file, data)
    size = None if min_cell_size is None else cell_size("--min-cell-size", min_cell_size)
    import numpy as np

    from collaboost._cli.reading_notes import role_names
    from collaboost._cli.scoring_data import open_labelled
    from collaboost._cli.training_data import Roles

    old = collaboost.load(model_file)
    with open_labelled(data, reading, old, named) as rows:
        options = rows.options
        if named.no_weight:  # as Python is told that every row counts once
            options["sample_weight"] = np.ones(len(rows.X))
        model = old.refit(rows.X, rows.y, min_cell_size=size, **options)
    roles = {role.name: getattr(named, role.name) for role in fields(Roles)}
    model.info.update(role_names({role: name for role, name in roles.items() if name}))
    model.save(output)
    print(model)
    print(f"Saved the model to {output}")
