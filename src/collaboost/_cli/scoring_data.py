"""A file of new rows for a model, with the roles that its columns had in training."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self, TypedDict

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Integers, Values
from collaboost._cli.matching import Matched, offset_role
from collaboost._cli.options import NamedColumns
from collaboost._cli.output import say
from collaboost._cli.reading_notes import known_columns, open_as_in_training
from collaboost._cli.training_data import checked, find_column, point_out_unlabelled
from collaboost._features.table import level_text
from collaboost._losses.base import Label
from collaboost._losses.cox import CoxLoss
from collaboost._messages import quoted, rows_numbered
from collaboost._model.core import ModelCore, loss_of, read_input
from collaboost._model.labelled_rows import Labelled, Sampling, labelled
from collaboost._model.validation.held_out import is_training_set
from collaboost.io._column_parser import Expected
from collaboost.io._layout import Batch
from collaboost.io._options import ReadOptions
from collaboost.io._read import Reader
from collaboost.io._spelling import Spellings


class RowOptions(TypedDict):
    sample_weight: Floats | None
    counts: Floats | None
    groups: Values | None
    offset: Floats | None


@dataclass(frozen=True, kw_only=True)
class ScoringData:
    X: pl.DataFrame
    row_numbers: pl.Series  # as a spreadsheet shows them
    weights: Floats | None
    counts: Floats | None
    offset: Floats | None
    groups: Values | None = None
    subgroups: Values | None = None
    by_feature: str | None = None  # the model's name for the column of `subgroups`
    y: Values | None = None
    labelled: pl.Series | None = None  # `y` has the labels of these rows alone

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.weights, self.counts, self.groups)

    @property
    def options(self) -> RowOptions:
        """As a model's methods take them."""
        return RowOptions(
            sample_weight=self.weights, counts=self.counts, groups=self.groups, offset=self.offset
        )

    def take(self, kept: Integers) -> Self:
        names = "X", "row_numbers", "weights", "counts", "offset", "groups", "subgroups"
        per_row = {name: getattr(self, name) for name in names}
        return replace(self, **{n: own[kept] for n, own in per_row.items() if own is not None})

    def labelled_rows(self) -> "LabelledData":
        assert self.labelled is not None
        point_out_unlabelled(self.labelled.name, self.labelled, self.row_numbers)
        rows = replace(self.take(np.flatnonzero(self.labelled)), labelled=None)
        return LabelledData(**vars(rows))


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
    with rows_numbered(rows.row_numbers):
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
    stored = model.info.get("target")
    if needs_target and not (named.target or stored):
        raise ValueError("The model does not record its target's name: give --target.")
    with open_as_in_training(path, reading, model) as reader:
        has_stored = needs_target or (stored and reader.names.find(stored))
        target = named.target or (stored if has_stored else None)
        roles = _outcome_roles(reader, model, named, target) if target else {}
        weights, lacking = _weight_roles(reader, model, named)
        by = by and find_column(reader.names, by)
        matched = Matched(reader, model, roles | weights | offset_role(reader, model, named.offset))
        batch = matched.everything()
        if lacking and target:
            _check_unweighted(matched, batch, lacking, by)
        X = matched.features(batch) if all_but is None else matched.all_columns(batch, all_but)
        rows = _with_numbers(X, matched, batch)
        if named.no_group and rows.counts is None:
            rows = replace(rows, counts=np.ones(len(X)))  # as Python is told that rows are separate
        if by:
            column = reader.parser.convert(batch, {by: matched.expected.get(by)})[by]
            subgroups = np.array(column.to_list(), object)
            rows = replace(rows, subgroups=subgroups, by_feature=matched.names.get(by))
        if not target:
            return rows
        y, is_labelled = matched.target(batch)
        if "group" in roles:
            groups = matched.column(batch, roles["group"], Expected("categorical"))
            checked("group", groups.filter(is_labelled), batch.rows.filter(is_labelled))
            rows = replace(rows, groups=groups.to_numpy())
        return replace(rows, y=y, labelled=is_labelled)


def read_features(
    path: str,
    reading: ReadOptions,
    model: ModelCore,
    named: NamedColumns,
    with_offset: bool = False,
) -> ScoringData:
    """A whole file, without its target."""
    with open_as_in_training(path, reading, model) as reader:
        roles, lacking = _weight_roles(reader, model, named)
        if lacking:
            say(f"The file has no column {quoted(lacking)}, so every row counts once.")
        roles |= offset_role(reader, model, named.offset) if with_offset else {}
        matched = Matched(reader, model, roles)
        batch = matched.everything()
        return _with_numbers(matched.features(batch), matched, batch)


def _with_numbers(X: pl.DataFrame, matched: Matched, batch: Batch) -> ScoringData:
    weights, counts, offset = (matched.numbers(batch, r) for r in ("weight", "counts", "offset"))
    return ScoringData(X=X, row_numbers=batch.rows, weights=weights, counts=counts, offset=offset)


def _outcome_roles(
    reader: Reader, model: ModelCore, named: NamedColumns, target: str
) -> dict[str, str]:
    """The target, and the columns that matter only with one."""
    event = named.event or model.info.get("event")
    if not event and isinstance(loss_of(model), CoxLoss):
        raise ValueError("The model does not record the name of its events: give --event.")
    if named.entry and not event:
        raise ValueError("--entry is for a survival model.")
    trained = None if named.no_group else model.info.get("group_column")
    names = {
        "target": target,
        "event": event,
        "entry": named.entry or model.info.get("entry_column"),
        "group": named.group or (trained and reader.names.find(trained)),
    }
    return {role: find_column(reader.names, name) for role, name in names.items() if name}


def _weight_roles(
    reader: Reader, model: ModelCore, named: NamedColumns
) -> tuple[dict[str, str], str | None]:
    """The weights and the counts, and training's column if nothing in this file takes its place."""
    if named.no_weight:
        return {}, None
    given = [name and find_column(reader.names, name) for name in (named.weight, named.counts)]
    if given[0] and given[0] == given[1]:
        raise ValueError("One column cannot be both --weight and --counts.")
    trained = [model.info.get("weight_column"), model.info.get("counts_column")]
    found = [reader.names.find(name) if name else None for name in trained]
    weight, counts = (own or (None if old in given else old) for own, old in zip(given, found))
    were_counts = model.info.get("weights") == "counts" and not trained[1]
    if were_counts and weight == found[0] and not counts:
        weight, counts = None, weight
    lacking = (name for name, old in zip(trained, found) if name and not (old or any(given)))
    roles = {role: name for role, name in (("weight", weight), ("counts", counts)) if name}
    return roles, next(lacking, None)


def _check_unweighted(matched: Matched, batch: Batch, lacking: str, by: str | None) -> None:
    """Rows may come one by one, but weights under another name must not be passed over."""
    had = f"Training weighted its rows by {quoted(lacking)}, which this file lacks"
    in_training = map(matched.reader.names.find, known_columns(matched.model))
    known = {*matched.others, *matched.names, by, *in_training}
    for cells in (column for column in batch.cells if column.name not in known):
        if not cells.dtype.is_nested() and cells.cast(str).str.contains(r"^\d[\d.,]*$").mean() == 1:
            raise ValueError(
                f"{had}. If another column such as {quoted(cells.name)} takes its place, name it "
                "with --weight or --counts. If every row counts once, say --no-weight."
            )
    matched.reader.note(f"{had}, so every row counts once.")


def warn_of_training_rows(model: ModelCore, rows: ScoringData, whose: str = "the") -> None:
    if is_training_set(model, read_input(model, rows.X)):
        say(f"Warning: these are {whose} training rows, whose scores flatter any model.")


def label_spelled(text: str, labels: list[Label], fold_case: bool) -> Label | None:
    label_of = {level_text(label): label for label in labels}
    found = Spellings(label_of, fold_case).find(text)
    return None if found is None else label_of[found]


def find_label(model: ModelCore, text: str | None) -> Label | None:
    """The class that was typed. One that the model lacks stays as it is, to be refused."""
    label = label_spelled(text, loss_of(model).labels, fold_case=True) if text else None
    return text if label is None else label
