"""A file's columns, matched to those that a model knows."""

from collections.abc import Collection, Iterable, Iterator
from statistics import median

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Values
from collaboost._cli.training_data import checked, find_column, has_label, values_by_role
from collaboost._features.feature import Feature
from collaboost._features.table import level_text
from collaboost._features.validation import require_columns
from collaboost._messages import listed, quoted
from collaboost._model.core import ModelCore, loss_of
from collaboost.io._column_parser import Expected
from collaboost.io._layout import Batch
from collaboost.io._read import Reader
from collaboost.io._stray_rows import refuse_second_header


class Matched:
    """Turns a file's batches into frames with the model's names and types."""

    def __init__(
        self, reader: Reader, model: ModelCore, roles: dict[str, str], kept: Collection[str] = ()
    ) -> None:
        """`roles` and `kept` name the file's columns that have another use."""
        self.reader, self.model, self.roles = reader, model, roles
        self.others, self.is_first_batch = {*roles.values(), *kept}, True
        features, by_name = model.features, model.match_by_name
        used = [feature for feature in features if feature.kind != "ignored"]
        found = {feature.name: reader.names.find(feature.name) for feature in used}
        spare = [name for name in reader.source.names if name not in self.others]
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

    def everything(self) -> Batch:
        numeric = {name for name, expected in self.expected.items() if expected.kind == "numeric"}
        return self.reader.everything(numeric - self.others)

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
        unwanted = {*self.others, *(find_column(names, name) for name in skipped)}
        columns = {own: X[own] for n, own in self.names.items() if own in used or n not in unwanted}
        spelling = {names.find(name): name for name in self.order}
        rest = [name for name in self.reader.source.names if name not in {*unwanted, *self.names}]
        for column in self.reader.parser.convert(batch, dict.fromkeys(rest)):
            columns[spelling.get(column.name, column.name)] = column
        return pl.DataFrame(columns)

    def column(self, batch: Batch, name: str, expected: Expected) -> pl.Series:
        return self.reader.parser.convert(batch, {name: expected})[name]

    def numbers(self, batch: Batch, role: str) -> Floats | None:
        if role not in self.roles:
            return None
        return checked(role, self.column(batch, self.roles[role], Expected("numeric")), batch.rows)

    def target(self, batch: Batch) -> tuple[Values, pl.Series]:
        """The labels as the model spells them, and which rows have one."""
        name, labels = self.roles["target"], loss_of(self.model).labels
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
        if survival := {r: own for r, own in self.roles.items() if r in ("event", "entry")}:
            table = self.reader.parser.convert(batch, dict.fromkeys(survival.values()))
            table = pl.DataFrame({name: column, **table.filter(labelled).to_dict()})
            return values_by_role(table, {"target": name, **survival}, rows)[0], labelled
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


def offset_role(reader: Reader, model: ModelCore, given: str | None) -> dict[str, str]:
    if name := given or model.info.get("offset_column"):
        return {"offset": find_column(reader.names, name)}
    if model.uses_offset:
        raise ValueError("The model was trained with an offset: name its column with --offset.")
    return {}
