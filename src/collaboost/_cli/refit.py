"""`collaboost refit`."""

from dataclasses import fields
from typing import Annotated

import collaboost
from collaboost._cli.estimator_options import cell_size
from collaboost._cli.option_groups import option
from collaboost._cli.options import Data, Model, ModelOutput, NamedColumns, Reading
from collaboost._cli.output import check_output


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
