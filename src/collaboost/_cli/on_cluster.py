"""`train` and `predict` with --scheduler, on Parquet files that the workers can read."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import polars as pl
from distributed import Future

from collaboost._cli.estimator_options import EstimatorOptions
from collaboost._cli.fitting import resolve_columns, resolve_labels, with_roles
from collaboost._cli.output import say
from collaboost._cli.predictions import Request, predict_file
from collaboost._cli.reading_notes import reading_notes_of
from collaboost._cli.training_data import (
    Roles,
    as_labels,
    check_weights,
    complete,
    has_label,
    looks_like_quantity,
    plan_columns,
    target_of,
)
from collaboost._features.unusual_values import UnusualValues
from collaboost._losses.base import Label
from collaboost._messages import counted, quoted
from collaboost._model.model import AdditiveModel
from collaboost.dask._cluster import connected
from collaboost.dask._fit import BLOCK_ROWS, check_arguments, fit_partitions
from collaboost.dask._partitions import Partition
from collaboost.io._column_parser import Expected
from collaboost.io._options import ReadOptions
from collaboost.io._parquet import ParquetPart, distinct_in_column, parquet_parts
from collaboost.io._read import open_table

PARTS_IN_FLIGHT = 16

_Predicted: TypeAlias = tuple[list[pl.DataFrame], UnusualValues, list[str]]


@dataclass(frozen=True)
class _Plan:
    reading: ReadOptions
    roles: Roles
    forced: dict[str, Expected]
    ignored: set[str]
    is_regression: bool

    def read(self, part: ParquetPart) -> Partition:
        with open_table(part, self.reading, (), lambda _: None) as reader:
            batch = reader.everything()
            table = reader.typed(batch, self.forced, self.ignored)
        labelled = has_label(table[self.roles.target])
        table, rows = table.filter(labelled), batch.rows.filter(labelled)
        found = {role: complete(table[name], rows) for role, name in self.roles.named().items()}
        y = target_of(found, rows)
        check_weights(found, self.roles, rows)
        y = y if self.is_regression else as_labels(y)
        extras = (found.get(role) for role in ("weight", "group", "offset", "counts"))
        return Partition(table.drop(self.roles.named().values()), y, *extras)


def train(
    scheduler: str,
    data: str,
    reading: ReadOptions,
    roles: Roles,
    ignore: Collection[str],
    categorical: Collection[str],
    task: str | None,
    positive: str | None,
    choice: EstimatorOptions,
    seed: int,
    block_rows: int | None,
) -> AdditiveModel:
    from dask import delayed

    parts = parquet_parts(data)
    with open_table(parts[0], reading, (), say) as reader:
        roles, forced, ignored = plan_columns(reader, roles, ignore, categorical, task)
        columns = [n for n in reader.source.names if n not in (*ignored, *roles.named().values())]
    with connected(scheduler) as cluster:
        some = distinct_in_column({part.file for part in parts}, roles.target, 1000)
        is_regression = (
            task == "regression"
            if task
            else roles.target not in forced and looks_like_quantity(some)
        )
        estimator = choice.make(is_regression, seed, 1, bool(roles.event)).set_params(verbose=True)
        check_arguments(estimator, counts=roles.counts, groups=roles.group, offset=roles.offset)
        resolve_columns(estimator, columns, reading.fold_case)
        # Each partition would pick its own spelling of a level, so case is kept.
        plan = _Plan(replace(reading, fold_case=False), roles, forced, ignored, is_regression)

        task_name = "survival" if roles.event else "regression"

        def on_labels(labels: list[Label]) -> None:
            say(
                f"Target {quoted(roles.target)}: "
                f"{f'{len(labels)} classes' if labels else task_name}."
            )
            resolve_labels(estimator, labels, positive, reading.fold_case)

        reads = [delayed(plan.read)(delayed(part, traverse=False)) for part in parts]
        fit_partitions(
            cluster,
            estimator,
            reads,
            block_rows or BLOCK_ROWS,
            bool(roles.weight),
            roles.target,
            on_labels,
        )
    if unused := sum(part.length for part in parts) - estimator.model_.info["rows"]:
        say(f"Left out {counted(unused, 'row')} with no label or a weight of zero.")
    notes = reading_notes_of(reader.parser, set(reader.source.names) - ignored - {roles.group})
    return with_roles(estimator, roles, notes)


def _predict_part(part: ParquetPart, request: Request) -> _Predicted:
    unusual, notes = UnusualValues(request.model.all_features), list[str]()
    return list(predict_file(part, request, unusual, notes.append)), unusual, notes


def predict(
    scheduler: str, data: str | Path, request: Request, unusual: UnusualValues
) -> Iterator[pl.DataFrame]:
    """As `predict_file`, with a few parts under way at a time, and results in the rows' order."""
    waiting, said = deque(parquet_parts(data)), set[str]()
    with connected(scheduler) as cluster:
        shared, running = cluster.submit(replace, request), deque[Future]()
        while waiting or running:
            while waiting and len(running) < PARTS_IN_FLIGHT:
                running.append(cluster.submit(_predict_part, waiting.popleft(), shared))
            done: list[_Predicted] = cluster.gather([running.popleft()])
            frames, found, notes = done[0]
            unusual.merge(found)
            for note in (note for note in notes if note not in said):
                said.add(note)
                say(note)
            yield from frames
