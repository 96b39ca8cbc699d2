"""`collaboost drift`."""

from typing import Annotated

import typer

import collaboost
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    AsCsv,
    Data,
    Model,
    NamedColumns,
    NoWeight,
    Reading,
    StoredCounts,
    StoredWeight,
)
from collaboost._cli.output import say, write_table
from collaboost._messages import aligned, counted, listed, quoted, rows_numbered, shortened
from collaboost._number_text import written

DRIFTED = 3  # 1 and 2 are the statuses of failures.
NOT_JUDGED = {"unused": "has no term", "date": "is a date"}


def drift(
    model_file: Model,
    data: Data,
    *,
    max_psi: Annotated[
        float,
        option(
            None, "Exit with 3 for a change above this and beyond chance.", min=0, metavar="PSI"
        ),
    ] = 0.25,
    weight: StoredWeight = None,
    counts: StoredCounts = None,
    no_weight: NoWeight = False,
    as_csv: AsCsv = False,
    reading: Reading,
) -> None:
    """Measure how far new rows, which need no labels, are from the training rows."""
    from collaboost._cli.scoring_data import read_features
    from collaboost._model.validation.drift import drifted

    if max_psi != max_psi:
        raise ValueError("--max-psi must be a number.")
    model = collaboost.load(model_file)
    named = NamedColumns(weight=weight, counts=counts, no_weight=no_weight)
    rows = read_features(data, reading, model, named)
    with rows_numbered(rows.row_numbers):
        table = model.drift(rows.X, sample_weight=rows.weights, counts=rows.counts)
    if table["psi"].is_null().all():
        raise ValueError("The model does not record its training rows' spread. Train it again.")
    moved = drifted(table, max_psi)
    if as_csv:
        write_table(table)
    else:
        lines = [
            (
                shortened(line["feature"], 40),
                "" if line["psi"] is None else f"{line['psi']:.3f}",
                written(line["score_shift"], 3, signed=True),
                "drifted" if line["feature"] in moved else NOT_JUDGED.get(line["kind"], ""),
            )
            for line in table.sort("psi", descending=True, nulls_last=True).rows(named=True)
        ]
        print(f"Drift in {counted(round(rows.sampling.counts_of(len(rows.X)).sum()), 'row')}:")
        print(aligned([("", "PSI", "Shift in the mean score", ""), *lines], n_left=1))
    if table["psi"][-1] is None:
        # Recalibrating a card would undo its whole points.
        advice = "" if "scorecard" in model.info else " Recalibrating it adds them."
        say(f"Warning: the model does not record its training scores.{advice}")
    if moved:
        names = listed(list(map(quoted, moved)), 12)
        say(f"PSI is above {max_psi:g} for {names}, and beyond chance.")
        raise typer.Exit(DRIFTED)
