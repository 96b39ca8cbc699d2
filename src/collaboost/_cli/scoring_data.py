"""A file's columns, matched to those that a model knows."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import TypedDict

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Values
from collaboost._cli.options import NamedColumns
from collaboost._cli.output import say
from collaboost._cli.reading_notes import as_in_training, known_columns
from collaboost._cli.row_weights import WeightColumns, check_unweighted, weight_columns
from collaboost._cli.training_data import (
    Roles,
    check_weights,
    complete,
    find_column,
    has_label,
    labelled_rows,
    target_of,
)
from collaboost._features.feature import Feature
from collaboost._features.table import level_text
from collaboost._features.validation import require_columns
from collaboost._losses.base import Label
from collaboost._losses.cox import CoxLoss
from collaboost._messages import listed, quoted, rows_numbered
from collaboost._model.core import ModelCore, loss_of, read_input
from collaboost._model.labelled_rows import Labelled, Sampling, labelled
from collaboost._model.validation.held_out import is_training_set
from collaboost.io._column_parser import Expected
from collaboost.io._layout import Batch
from collaboost.io._options import ReadOptions
from collaboost.io._read import Reader, open_table
from collaboost.io._spelling import Spellings
from collaboost.io._stray_rows import refuse_second_header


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
        self.model, self.others, self.is_first_batch = model, others, True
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
        require_columns(
            [f.name for f in features if f.is_needed], [*self.names.values(), *unmatched]
        )
        present = {own: f for f in used if (own := found[f.name])}
        self.expected = dict(zip(present, _expectations(model, present.values())))
        self.order = [feature.name for feature in features]

    def features(self, batch: Batch) -> pl.DataFrame:
        table = self.reader.parser.convert(batch, self.expected)
        seeks_header = self.is_first_batch and self.reader.seeks_totals and table.width
        if seeks_header and None not in table.row(0):  # A sparse new row is scored, with warnings.
            refuse_second_header(table, batch.rows)
        self.is_first_batch = False
        columns = {self.names[column.name]: column for column in table}
        blank = pl.Series(np.full(len(batch.rows), np.nan))
        return pl.DataFrame({name: columns.get(name, blank) for name in self.order})

    def all_columns(self, batch: Batch, skipped: Collection[str]) -> pl.DataFrame:
        """A model without names of columns can take only its own."""
        X, names = self.features(batch), self.reader.names
        if not self.model.match_by_name:
            return X
        used = [f.name for f in self.model.features if f.is_needed]
        unwanted = {*self.others, self.offset, *(find_column(names, name) for name in skipped)}
        columns = {own: X[own] for n, own in self.names.items() if own in used or n not in unwanted}
        spelling = {names.find(name): name for name in self.order}
        rest = [name for name in self.reader.source.names if name not in {*unwanted, *self.names}]
        for column in self.reader.parser.convert(batch, dict.fromkeys(rest)):
            columns[spelling.get(column.name, column.name)] = column
        return pl.DataFrame(columns)

    def column(self, batch: Batch, name: str, expected: Expected) -> pl.Series:
        return self.reader.parser.convert(batch, {name: expected})[name]

    def numbers(self, batch: Batch, name: str | None) -> Floats | None:
        if name is None:
            return None
        return complete(self.column(batch, name, Expected("numeric")), batch.rows)

    def weights(self, batch: Batch, columns: WeightColumns) -> tuple[Floats | None, Floats | None]:
        """The weights, and the counts."""
        weights, counts = (self.numbers(batch, name) for name in (columns.weight, columns.counts))
        by_role = {"weight": weights, "counts": counts}
        check_weights(
            {r: v for r, v in by_role.items() if v is not None},
            Roles("", columns.weight, counts=columns.counts),
            batch.rows,
        )
        return weights, counts

    def target(self, batch: Batch, name: str, labels: list[Label]) -> tuple[Values, pl.Series]:
        """The labels as the model spells them, and which rows have one."""
        # Labels that are numbers were read as numbers in training, however they were spelled.
        is_numeric = all(type(label) in (int, float) for label in labels)
        index_of = {(float if is_numeric else level_text)(c): i for i, c in enumerate(labels)}
        unit = self.model.info.get("units", {}).get(self.model.info.get("target", ""), "")
        expected = (
            Expected("numeric", unit=None if labels else unit)
            if is_numeric
            else Expected("categorical", list(map(str, index_of)))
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


def _expectations(model: ModelCore, features: Iterable[Feature]) -> Iterator[Expected]:
    stored = model.diagnostics.get("distributions")
    spreads = dict(zip(model.features, stored["columns"] if stored else ()))
    units, orders = model.info.get("units", {}), model.info.get("date_orders", {})
    for feature in features:
        assert feature.kind != "ignored"
        spread = spreads.get(feature)
        sizes = [abs(each) for each in (spread["cuts"] if spread else feature.range or ()) if each]
        yield Expected(
            kind="time" if feature.unit == "time of day" else feature.kind,
            levels=feature.levels or None,
            unit=units.get(feature.name, ""),
            date_order=orders.get(feature.name),
            typical_size=median(sizes) if sizes else None,
        )


def offset_column(model: ModelCore, given: str | None) -> str | None:
    name = given or model.info.get("offset_column")
    if model.uses_offset and name is None:
        raise ValueError("The model was trained with an offset: name its column with --offset.")
    return name


class RowOptions(TypedDict):
    sample_weight: Floats | None
    counts: Floats | None
    groups: Values | None
    offset: Floats | None


@dataclass
class ScoringData:
    X: pl.DataFrame
    y: Values | None
    weights: Floats | None
    offset: Floats | None
    rows: pl.Series
    labelled: pl.Series | None  # `y` has the labels of these rows alone
    subgroups: Values | None = None
    counts: Floats | None = None
    groups: Values | None = None
    by_feature: str | None = None  # the model's name for the column of `subgroups`

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.weights, self.counts, self.groups)

    @property
    def options(self) -> RowOptions:
        """As a model's methods take them."""
        return RowOptions(
            sample_weight=self.weights, counts=self.counts, groups=self.groups, offset=self.offset
        )

    def labelled_rows(self) -> "LabelledData":
        assert self.y is not None and self.labelled is not None
        kept = np.flatnonzero(labelled_rows(self.labelled.set(~self.labelled, None), self.rows))
        weights, offset, subgroups, counts, groups = (
            each if each is None else each[kept]
            for each in (self.weights, self.offset, self.subgroups, self.counts, self.groups)
        )
        X, rows = self.X[kept], self.rows[kept]
        return LabelledData(
            X, self.y, weights, offset, rows, None, subgroups, counts, groups, self.by_feature
        )


class LabelledData(ScoringData):
    y: Values

    def scored_by(self, model: ModelCore) -> Labelled:
        return labelled(model, self.X, self.y, self.sampling, self.offset)


@contextmanager
def open_labelled(
    path: str,
    reading: ReadOptions,
    model: ModelCore,
    named: NamedColumns,
    *,
    by: str | None = None,
    all_but: Collection[str] | None = None,
) -> Iterator[LabelledData]:
    """A file's rows that have a target. Within this, messages number them as the file does."""
    found = read_for_model(path, reading, model, named, needs_target=True, by=by, all_but=all_but)
    rows = found.labelled_rows()
    with rows_numbered(rows.rows):
        yield rows


def read_for_model(
    path: str,
    reading: ReadOptions,
    model: ModelCore,
    named: NamedColumns,
    *,
    needs_target: bool,
    by: str | None = None,
    all_but: Collection[str] | None = None,
) -> ScoringData:
    """A whole file. The target is optional only if it is neither named nor needed.

    With `all_but`, X holds every other column of the file that has no role.
    """
    target, stored = named.target, model.info.get("target")
    if needs_target and not (target or stored):
        raise ValueError("The model does not record its target's name: give --target.")
    with open_table(path, as_in_training(reading, model), known_columns(model), say) as reader:
        if target or (stored and (needs_target or reader.names.find(stored))):
            target = find_column(reader.names, str(target or stored))
        survival = _survival_columns(reader, model, named) if target else {}
        weighing = weight_columns(reader, model, named)
        by = by and find_column(reader.names, by)
        group = _group_column(reader, model, named) if target else None
        roles = target, weighing.weight, weighing.counts, group, *survival.values()
        others = list(filter(None, roles))
        matched = Matched(reader, model, offset_column(model, named.offset), others)
        batch = reader.everything()
        if weighing.lacking and target:
            check_unweighted(
                reader,
                batch,
                model,
                weighing.lacking,
                [*others, *matched.names, by or "", matched.offset or ""],
            )
        X = matched.features(batch) if all_but is None else matched.all_columns(batch, all_but)
        y, labelled = (
            matched.target(batch, target, loss_of(model).labels) if target else (None, None)
        )
        if survival and y is not None and labelled is not None:
            table = reader.parser.convert(batch, dict.fromkeys(survival.values())).filter(labelled)
            rows = batch.rows.filter(labelled)
            by_role = {role: complete(table[name], rows) for role, name in survival.items()}
            y = target_of({"target": y, **by_role}, rows)
        weights, counts = matched.weights(batch, weighing)
        subgroups = None
        if by:
            column = reader.parser.convert(batch, {by: matched.expected.get(by)})[by]
            subgroups = np.array(column.to_list(), object)
        offsets = matched.numbers(batch, matched.offset)
        if named.no_group and counts is None:
            counts = np.ones(len(X))  # as Python is told that rows are separate
        groups = None
        if group and labelled is not None:
            column = matched.column(batch, group, Expected("categorical"))
            complete(column.filter(labelled), batch.rows.filter(labelled))
            groups = column.to_numpy()
        return ScoringData(
            X,
            y,
            weights,
            offsets,
            batch.rows,
            labelled,
            subgroups,
            counts,
            groups,
            matched.names.get(by or ""),
        )


def warn_of_training_rows(model: ModelCore, rows: ScoringData, whose: str = "the") -> None:
    if is_training_set(model, read_input(model, rows.X)):
        say(f"Warning: these are {whose} training rows, whose scores flatter any model.")


def _group_column(reader: Reader, model: ModelCore, named: NamedColumns) -> str | None:
    if named.group:
        return find_column(reader.names, named.group)
    trained = model.info.get("group_column")
    return reader.names.find(trained) if trained and not named.no_group else None


def _survival_columns(reader: Reader, model: ModelCore, named: NamedColumns) -> dict[str, str]:
    event = named.event or model.info.get("event")
    if not event and isinstance(loss_of(model), CoxLoss):
        raise ValueError("The model does not record the name of its events: give --event.")
    if named.entry and not event:
        raise ValueError("--entry is for a survival model.")
    names = {"event": event, "entry": named.entry or model.info.get("entry_column")}
    return {role: find_column(reader.names, name) for role, name in names.items() if name}


def read_features(
    path: str,
    reading: ReadOptions,
    model: ModelCore,
    named: NamedColumns,
    with_offset: bool = False,
) -> ScoringData:
    """A whole file, without its target."""
    with open_table(path, as_in_training(reading, model), known_columns(model), say) as reader:
        weighing = weight_columns(reader, model, named)
        if weighing.lacking:
            say(f"The file has no column {quoted(weighing.lacking)}, so every row counts once.")
        others = [name for name in (weighing.weight, weighing.counts) if name]
        matched = Matched(
            reader, model, offset_column(model, named.offset) if with_offset else None, others
        )
        batch = reader.everything()
        X, (weights, counts) = matched.features(batch), matched.weights(batch, weighing)
        offsets = matched.numbers(batch, matched.offset)
        return ScoringData(X, None, weights, offsets, batch.rows, None, counts=counts)


def label_spelled(text: str, labels: list[Label], fold_case: bool) -> Label | None:
    label_of = {level_text(label): label for label in labels}
    found = Spellings(label_of, fold_case).find(text)
    return None if found is None else label_of[found]


def find_label(model: ModelCore, text: str | None) -> Label | None:
    """The class that was typed. One that the model lacks stays as it is, to be refused."""
    label = label_spelled(text, loss_of(model).labels, fold_case=True) if text else None
    return text if label is None else label
