"""A file's columns by their roles in training."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from collaboost._arrays import Booleans, Values
from collaboost._cli.output import say
from collaboost._cli.reading_notes import reading_notes_of
from collaboost._features.survival_target import records_of
from collaboost._messages import counted, listed, quoted, rows_numbered
from collaboost._model.diagnostics import ModelInfo
from collaboost.io._column_parser import Expected
from collaboost.io._options import ReadOptions
from collaboost.io._read import Reader, open_table
from collaboost.io._spelling import Spellings

# A target of whole numbers with more values than this is a quantity, unless --task says not.
MOST_NUMBERED_CLASSES = 10


@dataclass
class Roles:
    target: str
    weight: str | None = None
    group: str | None = None
    offset: str | None = None
    event: str | None = None
    counts: str | None = None
    entry: str | None = None

    def __post_init__(self) -> None:
        if self.entry and not self.event:
            raise ValueError("--entry is for a survival model, and needs --event.")

    def named(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}

    def resolved(self, names: Spellings) -> "Roles":
        found = {role: find_column(names, name) for role, name in self.named().items()}
        for (first, name), (second, other) in combinations(found.items(), 2):
            if name == other:
                raise ValueError(f"One column cannot be both --{first} and --{second}.")
        for role, name in found.items():
            if re.fullmatch(r"\*|\^.*\$", name, re.DOTALL):  # polars takes it for a pattern.
                raise ValueError(f"The column of --{role} cannot be named {quoted(name)}.")
        return Roles(**found)


@dataclass
class TrainingData:
    X: pl.DataFrame
    y: Values
    roles: Roles
    extras: dict[str, Values]  # by role
    is_regression: bool
    labelled: Booleans  # which of the file's rows these are
    row_numbers: pl.Series  # as a spreadsheet shows them
    reading_notes: ModelInfo  # how the file was read, for the model's info


def find_column(names: Spellings, name: str) -> str:
    found = names.column(name)
    if found != name:
        say(f"Taking column {quoted(found)} for {quoted(name)}.")
    return found


def plan_columns(
    reader: Reader,
    roles: Roles,
    ignore: Collection[str],
    categorical: Collection[str],
    task: str | None,
) -> tuple[Roles, dict[str, Expected], set[str]]:
    """By the file's own names: the roles, the forced types, and the ignored columns."""
    roles = roles.resolved(reader.names)
    ignored = {find_column(reader.names, name) for name in ignore}
    for name in ignored & {*roles.named().values()}:
        raise ValueError(f"Column {quoted(name)} has a role, and cannot be ignored too.")
    forced = {find_column(reader.names, name): Expected("categorical") for name in categorical}
    quantity = roles.target if task == "regression" else None
    numeric = roles.weight, roles.counts, roles.offset, roles.entry, quantity
    forced |= {name: Expected("numeric") for name in numeric if name}
    forced |= {roles.group: Expected("categorical")} if roles.group else {}
    return roles, forced, ignored


def read_training_data(
    path: str,
    reading: ReadOptions,
    roles: Roles,
    ignore: Collection[str],
    categorical: Collection[str],
    task: str | None,
    elsewhere: Collection[str] = (),
) -> TrainingData:
    """Options may name columns that this file lacks, if they are `elsewhere`, at other sites."""
    expected = [*roles.named().values(), *ignore, *categorical, *elsewhere]
    with open_table(path, reading, expected, say) as reader:
        others = Spellings(elsewhere, reading.fold_case)
        ignore, categorical = (
            [name for name in names if reader.names.find(name) or not others.find(name)]
            for names in (ignore, categorical)
        )
        roles, forced, ignored = plan_columns(reader, roles, ignore, categorical, task)
        batch = reader.everything()
        written = batch.cells[roles.target]
        if written.dtype == pl.String and written.str.contains("(?i)^(true|false)$").any():
            forced.setdefault(roles.target, Expected("categorical"))  # Labels keep their spelling.
        table = reader.typed(batch, forced, ignored)
    labelled = labelled_rows(table[roles.target], batch.rows)
    table, rows = table.filter(labelled), batch.rows.filter(labelled)
    X = table.drop(roles.named().values())
    if not X.columns:
        raise ValueError("There is no column to learn from, beside the target. Check --separator.")
    is_regression = task == "regression" if task else looks_like_quantity(table[roles.target])
    extras = {role: complete(table[name], rows) for role, name in roles.named().items()}
    y = target_of(extras, rows)
    check_weights(extras, roles, rows)
    return TrainingData(
        X,
        y if is_regression else as_labels(y),
        roles,
        extras,
        is_regression,
        labelled.to_numpy(),
        rows,
        reading_notes_of(reader.parser, set(table.columns) - {roles.group}),
    )


def target_of(by_role: dict[str, Values], rows: pl.Series) -> Values:
    """It takes the target's columns out of `by_role`."""
    y = by_role.pop("target")
    with rows_numbered(rows):
        if "event" not in by_role:
            return y
        return records_of(y, by_role.pop("event"), by_role.pop("entry", None))


def check_weights(by_role: dict[str, Values], roles: Roles, rows: pl.Series) -> None:
    if roles.weight:
        _refuse_first(by_role["weight"] < 0, roles.weight, rows, "a negative weight")
    if roles.counts:
        counts = by_role["counts"]
        what = "no count of observations. For how much each row matters, use --weight"
        _refuse_first((counts < 0) | (counts % 1 != 0), roles.counts, rows, what)


def _refuse_first(is_wrong: Booleans, name: str, rows: pl.Series, what: str) -> None:
    if is_wrong.any():
        raise ValueError(f"Row {rows[int(is_wrong.argmax())]}, column {quoted(name)} is {what}.")


def has_label(target: pl.Series) -> pl.Series:
    return (target.fill_nan(None) if target.dtype.is_float() else target).is_not_null()


def labelled_rows(target: pl.Series, rows: pl.Series) -> pl.Series:
    labelled = has_label(target)
    if not labelled.any():
        raise ValueError(f"No row has a value in {quoted(target.name)}.")
    if not labelled.all():
        left_out = rows.filter(~labelled)
        say(
            f"Left out {counted(len(left_out), 'row')} with no label in {quoted(target.name)}: "
            f"{listed(left_out.cast(pl.String).to_list())}."
        )
    return labelled


def complete(column: pl.Series, rows: pl.Series) -> Values:
    if column.null_count():
        row = rows[column.is_null().arg_true()[0]]
        raise ValueError(f"Row {row}, column {quoted(column.name)} is empty, and needs a value.")
    for place in column.is_infinite().arg_true() if column.dtype.is_float() else ():
        raise ValueError(f"Row {rows[place]}, column {quoted(column.name)} is infinite.")
    if column.dtype.is_temporal():
        raise ValueError(f"Column {quoted(column.name)} holds dates. Use --categorical for labels.")
    return column.to_numpy()


def looks_like_quantity(target: pl.Series) -> bool:
    if not target.dtype.is_numeric() or target.n_unique() <= 2:
        return False
    return target.n_unique() > MOST_NUMBERED_CLASSES or not (target % 1 == 0).all()


def as_labels(y: Values) -> Values:
    whole = y.dtype.kind == "f" and (np.abs(y) < 2**53).all() and (y % 1 == 0).all()
    return y.astype(np.int64) if whole else y
