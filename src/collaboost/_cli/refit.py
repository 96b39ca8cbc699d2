"""`collaboost refit`."""

from typing import Annotated

from collaboost._cli.options import (
    Data,
    Model,
    ModelOutput,
    NamedColumns,
    check_output,
    names_columns,
    option,
    reads_files,
)
from collaboost.io._options import ReadOptions


@reads_files
@names_columns
def refit(
    model_file: Model,
    data: Data,
    *,
    output: ModelOutput,
    min_cell_size: Annotated[
        float | None,
        option(None, "The fewest rows that can move a cell. Default: as in training.", metavar="N"),
    ] = None,
    named: NamedColumns,
    reading: ReadOptions,
) -> None:
    """Keep a model's terms and cells, and fit their values to new rows."""
    check_output(output, model_file, data)
    from collaboost._cli.scoring_data import open_labelled
    from collaboost._model.model import load

    old = load(model_file)
    with open_labelled(data, reading, old, named) as rows:
        model = old.refit(rows.X, rows.y, min_cell_size=min_cell_size, **rows.options)
    model.save(output)
    print(model)
    print(f"Saved the model to {output}")
