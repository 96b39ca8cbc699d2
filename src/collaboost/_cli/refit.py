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
from collaboost._messages import rows_numbered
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
    from collaboost._cli.scoring_data import read_for_model
    from collaboost._model.model import load

    old = load(model_file)
    rows = read_for_model(data, reading, old, named, needs_target=True).labelled_rows()
    assert rows.y is not None
    with rows_numbered(rows.rows):
        model = old.refit(
            rows.X,
            rows.y,
            sample_weight=rows.weights,
            counts=rows.counts,
            groups=rows.groups,
            offset=rows.offset,
            min_cell_size=min_cell_size,
        )
    model.save(output)
    print(model)
    print(f"Saved the model to {output}")
