"""A file's columns, matched to those that a model knows."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Values
from collaboost._cli.messages import say
from collaboost._cli.training_data import complete, find_column, has_label, labelled_rows, target_of
from collaboost._features.feature import Feature
from collaboost._features.table import level_text
from collaboost._features.validation import require_columns
from collaboost._losses.base import Label
from collaboost._losses.cox import CoxLoss
from collaboost._messages import listed, quoted
from collaboost._model.core import ModelCore
from collaboost._model.diagnostics import ModelInfo
from collaboost.io._column_parser import Expected
from collaboost.io._layout import Batch
from collaboost.io._options import ReadOptions
from collaboost.io._read import Reader, open_table
from collaboost.io._spelling import Spellings


class Matched:
    """Turns a file's batches into frames with the model's names and types."""

    def __init__(
        self,
        reader: Reader,
        model: ModelCore,
        offset: str | None,
        others: Collection[str] = (),
    ) -> None:
        """`others` are the file's columns that have another role."""
        self.reader, self.offset = reader, offset and find_column(reader.names, offset)
        self.others = others
        features, by_name = model.features, model.match_by_name
        used = [feature for feature in features if feature.kind != "ignored"]
        found = {feature.name: reader.names.find(feature.name) for feature in used}
        spare = [name for name in reader.source.names if name not in (*others, self.offset)]
        if not by_name and None in found.values() and len(spare) == len(features):
            reader.note("The model was trained without column names: matching them by position.")
            found = {f.name: name for f, name in zip(features, spare) if f.kind != "ignored"}
        elif respelled := [
            f"{quoted(b)} for {quoted(a)}" for a, b in found.items() if b and a != b
        ]:
            reader.note(f"Taking column {listed(respelled)}.")
        self.names = {in_file: name for name, in_file in found.items() if in_file}
        unmatched = [name for name in spare if name not in self.names]
        require_columns(list(found), [*self.names.values(), *unmatched])
        self.expected = {str(found[f.name]): _expectation(f, model.info) for f in used}
        self.order = [feature.name for feature in features]

    def everything(self) -> Batch:
        numeric = {name for name, expected in self.expected.items() if expected.kind == "numeric"}
        return self.reader.everything(numeric - set(self.others))

    def features(self, batch: Batch) -> pl.DataFrame:
        table = self.reader.parser.convert(batch, self.expected)
        columns = {self.names[column.name]: column for column in table}
        blank = pl.Series(np.full(len(batch.rows), np.nan))
        return pl.DataFrame({name: columns.get(name, blank) for name in self.order})

    def column(self, batch: Batch, name: str, expected: Expected) -> pl.Series:
        return self.reader.parser.convert(batch, {name: expected})[name]

    def numbers(self, batch: Batch, name: str | None) -> Floats | None:
        if name is None:
            return None
        return complete(self.column(batch, name, Expected("numeric")), batch.rows)

    def target(self, batch: Batch, name: str, labels: list[Label]) -> tuple[Values, pl.Series]:
        """The labels as the model spells them, and which rows have one."""
        # Labels that are numbers were read as numbers in training, however they were spelled.
        is_numeric = all(type(label) in (int, float) for label in labels)
        index_of = {(float if is_numeric else level_text)(c): i for i, c in enumerate(labels)}
        expected = (
            Expected("numeric") if is_numeric else Expected("categorical", list(map(str, index_of)))
        )
        column = self.column(batch, name, expected)
        column = column.cast(pl.Float64) if is_numeric else column
        labelled = has_label(column)
        column, rows = column.filter(labelled), batch.rows.filter(labelled)
        if not labels:
            return column.to_numpy(), labelled
        indices = column.replace_strict(index_of, default=None, return_dtype=pl.Int64)
        for place in indices.is_null().arg_true():
            raise ValueError(
                f"Row {rows[place]}, column {quoted(name)}: {quoted(column[place])} is not one of "
                f"the model's classes, which are {listed(list(map(quoted, labels)))}."
            )
        return np.array(labels, object)[indices.to_numpy()], labelled


def _expectation(feature: Feature, info: ModelInfo) -> Expected:
    assert feature.kind != "ignored"
    unit = info.get("units", {}).get(feature.name)
    order = info.get("date_orders", {}).get(feature.name)
    return Expected(
        "time" if feature.unit == "time of day" else feature.kind,
        feature.levels or None,
        unit,
        order,
    )


def as_in_training(reading: ReadOptions, model: ModelCore) -> ReadOptions:
    """With the spellings of a missing value that `train` was told of."""
    return replace(
        reading,
        missing=[*reading.missing, *model.info.get("missing", ())],
        not_missing=[*reading.not_missing, *model.info.get("not_missing", ())],
    )


def offset_column(model: ModelCore, given: str | None) -> str | None:
    name = given or model.info.get("offset_column")
    if model.uses_offset and name is None:
        raise ValueError("The model was trained with an offset: name its column with --offset.")
    return name


@dataclass
class ScoringData:
    X: pl.DataFrame
    y: Values | None
    weights: Floats | None
    offset: Floats | None
    rows: pl.Series
    labelled: pl.Series | None  # `y` has the labels of these rows alone
    subgroups: Values | None = None

    def labelled_rows(self) -> "ScoringData":
        assert self.labelled is not None
        kept = labelled_rows(self.labelled.set(~self.labelled, None), self.rows)
        weights, offset = (
            a if a is None else a[kept.to_numpy()] for a in (self.weights, self.offset)
        )
        subgroups = None if self.subgroups is None else self.subgroups[kept.to_numpy()]
        return ScoringData(
            self.X.filter(kept), self.y, weights, offset, self.rows.filter(kept), None, subgroups
        )


def read_for_model(
    path: str,
    reading: ReadOptions,
    model: ModelCore,
    target: str | None,
    weight: str | None,
    offset: str | None,
    event: str | None = None,
    *,
    needs_target: bool,
    by: str | None = None,
) -> ScoringData:
    """A whole file. The target is optional only if it is neither named nor needed."""
    stored = model.info.get("target")
    if needs_target and not (target or stored):
        raise ValueError("The model does not record its target's name: give --target.")
    reading = as_in_training(reading, model)
    with open_table(path, reading, [feature.name for feature in model.features], say) as reader:
        if target or (stored and (needs_target or reader.names.find(stored))):
            target = find_column(reader.names, str(target or stored))
        weight = weight and find_column(reader.names, weight)
        event = target and (event or model.info.get("event"))
        if target and not event and isinstance(model._loss, CoxLoss):
            raise ValueError("The model does not record the name of its events: give --event.")
        event = event and find_column(reader.names, event)
        by = by and find_column(reader.names, by)
        others = [name for name in (target, weight, event) if name]
        matched = Matched(reader, model, offset_column(model, offset), others)
        batch = matched.everything()
        y, labelled = matched.target(batch, target, model._loss.labels) if target else (None, None)
        if event and y is not None and labelled is not None:
            events = reader.typed(batch, {}, set(reader.source.names) - {event})[event]
            rows = batch.rows.filter(labelled)
            y = target_of({"target": y, "event": complete(events.filter(labelled), rows)}, rows)
        weights, offsets = matched.numbers(batch, weight), matched.numbers(batch, matched.offset)
        subgroups = None
        if by:
            column = reader.parser.convert(batch, {by: matched.expected.get(by)})[by]
            subgroups = np.array(column.to_list(), object)
        X = matched.features(batch)
        return ScoringData(X, y, weights, offsets, batch.rows, labelled, subgroups)


def read_features(
    path: str, reading: ReadOptions, model: ModelCore, weight: str | None
) -> ScoringData:
    """A whole file, without its target or any offset."""
    reading = as_in_training(reading, model)
    with open_table(path, reading, [feature.name for feature in model.features], say) as reader:
        weight = weight and find_column(reader.names, weight)
        matched = Matched(reader, model, None, [weight or ""])
        batch = matched.everything()
        weights = matched.numbers(batch, weight)
        return ScoringData(matched.features(batch), None, weights, None, batch.rows, None)


def label_spelled(text: str, labels: list[Label], fold_case: bool) -> Label | None:
    label_of = {level_text(label): label for label in labels}
    found = Spellings(label_of, fold_case).find(text)
    return None if found is None else label_of[found]


def find_label(model: ModelCore, text: str | None) -> Label | None:
    """The class that was typed. One that the model lacks stays as it is, to be refused."""
    label = label_spelled(text, model._loss.labels, fold_case=True) if text else None
    return text if label is None else label
