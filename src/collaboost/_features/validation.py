"""The one validator: matches new data to a model's features, and says what is unusual in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.bins import usual_range
from collaboost._features.feature import DATE_TYPE, MISSING, Feature, describe_values, value_text
from collaboost._features.table import (
    Table,
    TableLike,
    as_frame,
    column_names,
    level_text,
    read_array,
    read_frame,
)
from collaboost._messages import counted, listed, quoted, suggestion
from collaboost._warnings import warn

MOST_FINDINGS = 10


class Input(NamedTuple):
    """Rows ready to score. Plain numbers need no `table`, which keeps the text of levels."""

    values: Floats
    table: Table | None

    def texts(self, feature: Feature, index: int, rows: Booleans) -> list[str]:
        """One feature's values in some rows, in words."""
        if feature.kind == "categorical" and self.table is not None:
            codes, levels = _as_levels(self.table, index, rows)
            return [MISSING if code < 0 else levels[code] for code in codes.tolist()]
        return [value_text(feature, value) for value in self.values[rows, index].tolist()]


def match_columns(X: TableLike, features: Sequence[Feature], by_name: bool, owner: str) -> Table:
    """`X` with one column for each feature: by name if both have names, else by position."""
    frame = as_frame(X)
    names = None if frame is None else column_names(frame)
    if frame is not None and names is not None and by_name:
        place_of = {name: place for place, name in enumerate(names)}
        used = [i for i, feature in enumerate(features) if feature.kind != "ignored"]
        require_columns([features[i].name for i in used], names)
        table = read_frame(frame[:, [place_of[features[i].name] for i in used]])
        return table if len(used) == len(features) else _spread(table, used, len(frame), features)
    table = read_array(X) if frame is None else read_frame(frame)
    if table.values.shape[1] != len(features):
        raise ValueError(
            f"X has {table.values.shape[1]} features, but {owner} is expecting "
            f"{len(features)} features as input."
        )
    return table


def require_columns(wanted: Sequence[str], present: Sequence[str]) -> None:
    known = set(present)
    if absent := [name for name in wanted if name not in known]:
        raise ValueError(
            f"The data lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listed(list(map(quoted, absent)))}.{suggestion(absent[0], known - set(wanted))}"
        )


def _spread(table: Table, used: list[int], n_rows: int, features: Sequence[Feature]) -> Table:
    """Put empty columns where the model has ignored ones."""
    values = np.full((n_rows, len(features)), np.nan, order="F")
    if used:
        values[:, used] = table.values
    kind_of = dict(zip(used, table.kinds))
    kinds = [kind_of.get(index, "numeric") for index in range(len(features))]
    return Table(values, kinds, {used[index]: levels for index, levels in table.levels.items()})


def encode(table: Table, features: Sequence[Feature]) -> Floats:
    """The table's values with each level as its cell number in the feature."""
    values = table.values
    for index, (feature, kind) in enumerate(zip(features, table.kinds)):
        if feature.kind == "ignored" or (kind == feature.kind and kind != "categorical"):
            continue
        if {kind, feature.kind} == {"numeric", "boolean"}:
            continue
        if kind == "categorical" and tuple(table.levels[index]) == feature.levels:
            continue
        if values is table.values:
            values = values.astype(np.float64)  # A copy: the caller's array must not change.
        codes, texts = _as_levels(table, index)
        values[:, index] = np.append(_translate(texts, kind, feature), np.nan)[codes]
    return values


def _as_levels(
    table: Table, index: int, rows: Booleans | slice = slice(None)
) -> tuple[Integers, list[str]]:
    """Any column as text: each row's index among the distinct values, or -1, and those values."""
    column = table.values[rows, index]
    present = ~np.isnan(column)
    distinct, inverse = np.unique(column[present], return_inverse=True)
    codes = np.full(len(column), -1)
    codes[present] = inverse
    if index in table.levels:
        return codes, [table.levels[index][int(code)] for code in distinct]
    if table.kinds[index] == "boolean":
        return codes, [str(bool(value)) for value in distinct]
    return codes, list(map(level_text, distinct.tolist()))


def _translate(texts: list[str], kind: str, feature: Feature) -> list[float]:
    if feature.kind == "categorical":
        cell_of = {level: cell for cell, level in enumerate(feature.levels)}
        return [cell_of.get(text, feature.missing_cell + 1) for text in texts]
    if texts and kind != "categorical":
        raise ValueError(
            f"Column {quoted(feature.name)} was {feature.kind} in training, and is {kind} here."
        )
    return [_parse(text, feature) for text in texts]


def _parse(text: str, feature: Feature) -> float:
    try:
        if feature.kind != "date":
            return float(text)
        moment = np.array(text, DATE_TYPE)
        return np.nan if np.isnat(moment) else float(moment.view(np.int64))
    except ValueError:
        raise ValueError(
            f"Column {quoted(feature.name)} was {feature.kind} in training, "
            f"and holds the text {quoted(text)} here."
        ) from None


@dataclass
class UnusualValues:
    """Counts of values unlike any in training, which can be added up over batches."""

    features: Sequence[Feature]
    n_missing: Counter[int] = field(default_factory=Counter)
    far_out: Counter[int] = field(default_factory=Counter)
    unseen: dict[int, Counter[str]] = field(default_factory=dict)

    def add(self, rows: Input) -> Self:
        low, high = np.array(list(map(usual_range, self.features))).T
        outside = (rows.values < low) | (rows.values > high)
        n_outside, n_missing = (
            outside.sum(axis=0).tolist(),
            np.isnan(rows.values).sum(axis=0).tolist(),
        )
        for index, feature in enumerate(self.features):
            if n_missing[index] and not feature.has_missing and feature.kind != "ignored":
                self.n_missing[index] += n_missing[index]
            if n_outside[index] and feature.kind == "categorical":
                levels = rows.texts(feature, index, outside[:, index])
                self.unseen.setdefault(index, Counter()).update(levels)
            elif n_outside[index]:
                self.far_out[index] += n_outside[index]
        return self

    def merge(self, other: "UnusualValues") -> None:
        self.n_missing += other.n_missing
        self.far_out += other.far_out
        for index, levels in other.unseen.items():
            self.unseen.setdefault(index, Counter()).update(levels)

    def _findings(self) -> list[tuple[str, str]]:
        """What was found, and how it is scored."""
        found = []
        for index, counts in self.unseen.items():
            levels = [f"{quoted(level)} ({counted(n, 'row')})" for level, n in counts.most_common()]
            found.append((index, f"levels not seen in training: {listed(levels)}", "average"))
        for index, count in self.n_missing.items():
            found.append(
                (index, f"{counted(count, 'missing value')}; training had none", "average")
            )
        for index, count in self.far_out.items():
            ends = describe_values(self.features[index])
            what = f"{counted(count, 'value')} far outside the training range, {ends}"
            found.append((index, what, "value at the edge"))
        return [
            (f"Column {quoted(self.features[index].name)} has {what}.", score)
            for index, what, score in found
        ]

    def report(self, strict: bool) -> None:
        findings = self._findings()
        lines = [
            what if strict else f"{what} Such rows get the term's {score}."
            for what, score in findings[:MOST_FINDINGS]
        ]
        if len(findings) > MOST_FINDINGS:
            lines.append(f"There are {len(findings) - MOST_FINDINGS:,} more such findings.")
        if strict and lines:
            raise ValueError(" ".join(["Strict mode refuses this data.", *lines]))
        for line in lines:
            warn(line)
