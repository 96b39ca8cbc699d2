"""The weights and counts of new rows, from the columns that gave them in training."""

from typing import NamedTuple

from collaboost._cli.options import NamedColumns
from collaboost._cli.reading_notes import known_columns
from collaboost._cli.training_data import find_column
from collaboost._messages import quoted
from collaboost._model.core import ModelCore
from collaboost.io._layout import Batch
from collaboost.io._read import Reader


class WeightColumns(NamedTuple):
    weight: str | None = None
    counts: str | None = None
    lacking: str | None = None  # training's column, if nothing in this file takes its place


def weight_columns(reader: Reader, model: ModelCore, named: NamedColumns) -> WeightColumns:
    if named.no_weight:
        return WeightColumns()
    given = [name and find_column(reader.names, name) for name in (named.weight, named.counts)]
    if given[0] and given[0] == given[1]:
        raise ValueError("One column cannot be both --weight and --counts.")
    trained = [model.info.get("weight_column"), model.info.get("counts_column")]
    found = [reader.names.find(name) if name else None for name in trained]
    weight, counts = (own or (None if old in given else old) for own, old in zip(given, found))
    were_counts = model.info.get("weights") == "counts" and not trained[1]
    if were_counts and weight == found[0] and not counts:
        weight, counts = None, weight
    lacking = (name for name, old in zip(trained, found) if not (old or any(given)))
    return WeightColumns(weight, counts, next(filter(None, lacking), None))


def check_unweighted(
    reader: Reader, batch: Batch, model: ModelCore, lacking: str, others: list[str]
) -> None:
    """Rows may come one by one, but weights under another name must not be passed over."""
    had = f"Training weighted its rows by {quoted(lacking)}, which this file lacks"
    known = {*others, *map(reader.names.find, known_columns(model))}
    for cells in (column for column in batch.cells if column.name not in known):
        if not cells.dtype.is_nested() and cells.cast(str).str.contains(r"^\d[\d.,]*$").mean() == 1:
            raise ValueError(
                f"{had}. If another column such as {quoted(cells.name)} takes its place, name it "
                "with --weight or --counts. If every row counts once, say --no-weight."
            )
    reader.note(f"{had}, so every row counts once.")
