"""A file's columns by their roles in training."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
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
from collaboost.io._read import open_table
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


@dataclass(frozen=True)
class Columns:
    """What the user says of a training file's columns."""

    roles: Roles
    ignore: Collection[str] = ()
    categorical: Collection[str] = ()
    task: str | None = None  # None leaves it to the target's values.

    def as_in_file(self, names: Spellings) -> "Columns":
        roles = {role: find_column(names, name) for role, name in self.roles.named().items()}
        for (first, name), (second, other) in combinations(roles.items(), 2):
            if name == other:
                raise ValueError(f"One column cannot be both --{first} and --{second}.")
        for role, name in roles.items():
            if re.fullmatch(r"\*|\^.*\$", name, re.DOTALL):  # polars takes it for a pattern.
                raise ValueError(f"The column of --{role} cannot be named {quoted(name)}.")
        ignore = {find_column(names, name) for name in self.ignore}
        for name in ignore & {*roles.values()}:
            raise ValueError(f"Column {quoted(name)} has a role, and cannot be ignored too.")
        categorical = [find_column(names, name) for name in self.categorical]
        return Columns(Roles(**roles), ignore, categorical, self.task)

    def forced_types(self) -> dict[str, Expected]:
        roles, forced = self.roles, dict.fromkeys(self.categorical, Expected("categorical"))
        quantity = roles.target if self.task == "regression" else None
        numeric = roles.weight, roles.counts, roles.offset, roles.entry, quantity
        forced |= {name: Expected("numeric") for name in numeric if name}
        return forced | ({roles.group: Expected("categorical")} if roles.group else {})

    def is_regression(self, target: pl.Series) -> bool:
        if self.task:
            return self.task == "regression"
        is_numeric = target.dtype.is_numeric() and self.roles.target not in self.categorical
        if not is_numeric or target.n_unique() <= 2:
            return False
        return target.n_unique() > MOST_NUMBERED_CLASSES or not (target % 1 == 0).all()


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


def read_training_data(
    path: str, reading: ReadOptions, columns: Columns, elsewhere: Collection[str] = ()
) -> TrainingData:
    """Options may name columns that this file lacks, if they are `elsewhere`, at other sites."""
    expected = [*columns.roles.named().values(), *columns.ignore, *columns.categorical, *elsewhere]
    with open_table(path, reading, expected, say) as reader:
        others = Spellings(elsewhere, reading.fold_case)
        ignore, categorical = (
            [name for name in names if reader.names.find(name) or not others.find(name)]
            for names in (columns.ignore, columns.categorical)
        )
        columns = replace(columns, ignore=ignore, categorical=categorical).as_in_file(reader.names)
        roles, forced = columns.roles, columns.forced_types()
        as_text = {name for name, expected in forced.items() if expected.kind != "numeric"}
        batch = reader.everything(set(reader.source.names) - as_text)
        written = batch.cells[roles.target]
        if written.dtype == pl.String and written.str.contains("(?i)^(true|false)$").any():
            forced.setdefault(roles.target, Expected("categorical"))  # Labels keep their spelling.
        table = reader.typed(batch, forced, columns.ignore)
    labelled = has_label(table[roles.target])
    point_out_unlabelled(roles.target, labelled, batch.rows)
    table, rows = table.filter(labelled), batch.rows.filter(labelled)
    X = table.drop(roles.named().values())
    if not X.columns:
        raise ValueError("There is no column to learn from, beside the target. Check --separator.")
    is_regression = columns.is_regression(table[roles.target])
    y, extras = values_by_role(table, roles.named(), rows)
    return TrainingData(
        X=X,
        y=y if is_regression else as_labels(y),
        roles=roles,
        extras=extras,
        is_regression=is_regression,
        labelled=labelled.to_numpy(),
        row_numbers=rows,
        reading_notes=reading_notes_of(reader.parser, set(table.columns) - {roles.group}),
    )


def values_by_role(
    table: pl.DataFrame, roles: dict[str, str], rows: pl.Series
) -> tuple[Values, dict[str, Values]]:
    """The target, which includes any events and entries, and the other roles' values."""
    values = {role: checked(role, table[name], rows) for role, name in roles.items()}
    y = values.pop("target")
    if "event" in values:
        with rows_numbered(rows):
            y = records_of(y, values.pop("event"), values.pop("entry", None))
    return y, values


def checked(role: str, column: pl.Series, rows: pl.Series) -> Values:
    def refuse(is_wrong: pl.Series, what: str) -> None:
        for row in rows.filter(is_wrong):
            raise ValueError(f"Row {row}, column {quoted(column.name)} is {what}.")

    refuse(column.is_null(), "empty, and needs a value")
    if column.dtype.is_float():
        refuse(column.is_infinite(), "infinite")
    if column.dtype.is_temporal():
        raise ValueError(f"Column {quoted(column.name)} holds dates. Use --categorical for labels.")
    values = column.to_numpy()
    if role == "weight":
        refuse(pl.Series(values < 0), "a negative weight")
    if role == "counts":
        what = "no count of observations. For how much each row matters, use --weight"
        refuse(pl.Series((values < 0) | (values % 1 != 0)), what)
    return values


def has_label(target: pl.Series) -> pl.Series:
    return (target.fill_nan(None) if target.dtype.is_float() else target).is_not_null()


def point_out_unlabelled(target: str, labelled: pl.Series, rows: pl.Series) -> None:
    if not labelled.any():
        raise ValueError(f"No row has a value in {quoted(target)}.")
    if len(left_out := rows.filter(~labelled)):
        say(
            f"Left out {counted(len(left_out), 'row')} with no label in {quoted(target)}: "
            f"{listed(left_out.cast(pl.String).to_list())}."
        )


def as_labels(y: Values) -> Values:
    whole = y.dtype.kind == "f" and (np.abs(y) < 2**53).all() and (y % 1 == 0).all()
    return y.astype(np.int64) if whole else y
