"""`collaboost train`."""

from pathlib import Path
from typing import Annotated

from collaboost._cli.estimator_options import AUTO, EstimatorOptions, estimator_group
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    CLUSTER,
    COLUMNS,
    Categorical,
    ChosenTask,
    Counts,
    Data,
    Entry,
    Event,
    Ignore,
    Jobs,
    ModelOutput,
    Positive,
    Reading,
    Scheduler,
    Seed,
    Target,
    Weight,
)
from collaboost._cli.output import check_output


def train(
    data: Data,
    *,
    target: Target,
    output: ModelOutput,
    task: ChosenTask = None,
    positive: Positive = None,
    seed: Seed = 0,
    n_jobs: Jobs = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    weight: Weight = None,
    counts: Counts = None,
    group: Annotated[
        str | None, option(COLUMNS, "Rows that share its value stay together.", metavar="COLUMN")
    ] = None,
    offset: Annotated[
        str | None, option(COLUMNS, "It is added to each row's score.", metavar="COLUMN")
    ] = None,
    event: Event = None,
    entry: Entry = None,
    validation: Annotated[
        str | None, option(AUTO, "Stop by the loss on this file's rows.", metavar="FILE")
    ] = None,
    subsets: Annotated[
        Path | None, option(None, "JSON lists of each member's rows, from 0.", metavar="FILE")
    ] = None,
    scheduler: Scheduler = None,
    block_rows: Annotated[
        int | None, option(CLUSTER, "Rows in one task. Default: 1,000,000.", metavar="N")
    ] = None,
    choice: Annotated[EstimatorOptions, estimator_group()],
    reading: Reading,
) -> None:
    """Train a model on a table, and save it."""
    check_output(output, data, validation, subsets)
    from collaboost._cli import fitting, summary
    from collaboost._cli.training_data import Columns, Roles, read_training_data

    task = choice.task(task, bool(event))
    roles = Roles(target, weight, group, offset, event, counts, entry)
    columns = Columns(roles, ignore or (), categorical or (), task)
    if scheduler:
        if validation or subsets:
            raise ValueError("--validation and --subsets do not go with --scheduler.")
        from collaboost._cli import on_cluster

        model = on_cluster.train(
            scheduler, data, reading, columns, positive, choice, seed, block_rows
        )
        summary.describe_columns(model, None, columns.ignore)
        model.save(output)
        summary.show(model, None, output)
        return
    if block_rows:
        raise ValueError("--block-rows needs --scheduler.")
    rows = read_training_data(data, reading, columns)
    summary.describe_target(rows)
    estimator = choice.make(rows.is_regression, seed, n_jobs, bool(event))
    model = fitting.fit(estimator, rows, reading, validation, subsets, positive)
    summary.describe_columns(model, rows.X, columns.ignore)
    model.save(output)
    summary.show(model, summary.held_out_quality(estimator, rows, seed), output)
