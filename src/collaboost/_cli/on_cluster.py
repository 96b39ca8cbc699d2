"""`train` and `predict` with --scheduler, on Parquet files that the workers can read."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from dask import delayed
from distributed import Future

from collaboost._cli.estimator_options import EstimatorOptions
from collaboost._cli.fitting import KEYWORDS, resolve_columns, resolve_labels, with_roles
from collaboost._cli.output import say
from collaboost._cli.predictions import Job, Scored
from collaboost._cli.reading_notes import reading_notes_of
from collaboost._cli.training_data import Columns, as_labels, has_label, values_by_role
from collaboost._losses.base import Label
from collaboost._messages import counted, quoted
from collaboost._model.model import AdditiveModel
from collaboost.dask._cluster import connected
from collaboost.dask._fit import BLOCK_ROWS, check_arguments, fit_partitions
from collaboost.dask._partitions import Partition
from collaboost.io._options import ReadOptions
from collaboost.io._parquet import ParquetPart, distinct_in_column, parquet_parts
from collaboost.io._read import open_table

PARTS_IN_FLIGHT = 16

_Predicted: TypeAlias = tuple[list[Scored], list[str]]


def _read_part(
    part: ParquetPart, reading: ReadOptions, columns: Columns, is_regression: bool
) -> Partition:
    with open_table(part, reading, (), lambda _: None) as reader:
        batch = reader.everything()
        table = reader.typed(batch, columns.forced_types(), columns.ignore)
    roles, labelled = columns.roles.named(), has_label(table[columns.roles.target])
    table, rows = table.filter(labelled), batch.rows.filter(labelled)
    y, extras = values_by_role(table, roles, rows)
    arguments = {KEYWORDS[role]: values for role, values in extras.items()}
    return Partition(table.drop(roles.values()), y if is_regression else as_labels(y), **arguments)


def train(
    scheduler: str,
    data: str,
    reading: ReadOptions,
    columns: Columns,
    positive: str | None,
    choice: EstimatorOptions,
    seed: int,
    block_rows: int | None,
) -> AdditiveModel:
    parts = parquet_parts(data)
    with open_table(parts[0], reading, (), say) as reader:
        columns = columns.as_in_file(reader.names)
    roles, used = columns.roles, [n for n in reader.source.names if n not in columns.ignore]
    with connected(scheduler) as cluster:
        some = distinct_in_column({part.file for part in parts}, roles.target, 1000)
        is_regression = columns.is_regression(some)
        estimator = choice.make(is_regression, seed, 1, bool(roles.event)).set_params(verbose=True)
        check_arguments(estimator, counts=roles.counts, groups=roles.group, offset=roles.offset)
        features = [name for name in used if name not in roles.named().values()]
        resolve_columns(estimator, features, reading.fold_case)

        def on_labels(labels: list[Label]) -> None:
            task = "survival" if roles.event else "regression"
            say(f"Target {quoted(roles.target)}: {f'{len(labels)} classes' if labels else task}.")
            resolve_labels(estimator, labels, positive, reading.fold_case)

        # Each partition would pick its own spelling of a level, so case is kept.
        read = partial(
            _read_part,
            reading=replace(reading, fold_case=False),
            columns=columns,
            is_regression=is_regression,
        )
        reads = [delayed(read)(delayed(part, traverse=False)) for part in parts]
        size = block_rows or BLOCK_ROWS
        fit_partitions(cluster, estimator, reads, size, bool(roles.weight), roles.target, on_labels)
    if unused := sum(part.length for part in parts) - estimator.model_.info["rows"]:
        say(f"Left out {counted(unused, 'row')} with no label or a weight of zero.")
    return with_roles(estimator, roles, reading_notes_of(reader.parser, set(used) - {roles.group}))


def _predict_part(part: ParquetPart, job: Job) -> _Predicted:
    notes: list[str] = []
    return list(job.results_of_file(part, notes.append)), notes


def results_of_file(scheduler: str, data: str, job: Job) -> Iterator[Scored]:
    """With a few parts under way at a time, and results in the rows' order."""
    waiting, said = deque(parquet_parts(data)), set[str]()
    with connected(scheduler) as cluster:
        shared, running = cluster.submit(replace, job), deque[Future]()
        while waiting or running:
            while waiting and len(running) < PARTS_IN_FLIGHT:
                running.append(cluster.submit(_predict_part, waiting.popleft(), shared))
            done: list[_Predicted] = cluster.gather([running.popleft()])
            batches, notes = done[0]
            for note in (note for note in notes if note not in said):
                said.add(note)
                say(note)
            yield from batches
