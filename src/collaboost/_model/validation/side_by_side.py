"""The terms and the cells of two models, side by side."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from collaboost._arrays import Floats
from collaboost._features.validation import Input
from collaboost._model.core import ModelCore
from collaboost._model.edits.bases import on_bases_of
from collaboost._model.labelled_rows import Labelled
from collaboost._model.text.model_text import lines_of, wording_of
from collaboost._model.validation.column_bands import cut_column, read_column

Line: TypeAlias = tuple[str, str | None, float | None, float | None]
TERMS = {
    "term": pl.String,
    "cells": pl.Int64,
    "importance": pl.Float64,
    "other_cells": pl.Int64,
    "other_importance": pl.Float64,
}
CELLS = {"term": pl.String, "cell": pl.String, "this": pl.Float64, "other": pl.Float64}
LEAST_SHARE = 0.01  # of the rows, in a band that both models are averaged over


def _sizes(model: ModelCore) -> dict[str, tuple[int, float]]:
    """By term, the most important first."""
    sizes = zip((term.n_cells for term in model.terms), model.importances.tolist())
    return dict(sorted(zip(model.term_names, sizes), key=lambda each: -each[1][1]))


def terms_side_by_side(model: ModelCore, other: ModelCore) -> pl.DataFrame:
    own, its, absent = _sizes(model), _sizes(other), (None, None)
    lines = [(name, *own.get(name, absent), *its.get(name, absent)) for name in own | its]
    return pl.DataFrame(lines, TERMS, orient="row")


def cells_side_by_side(
    rows: Labelled, other: ModelCore, its_input: Input, event: int
) -> pl.DataFrame | None:
    """None unless both are on one scale, and have at most two classes.

    Where they cut a column differently, each band of it has their mean effects on its rows.
    """
    model = on_bases_of(rows.model, rows.model, other)
    other, rows = on_bases_of(other, model, other), replace(rows, model=model)
    models, given = (model, other), (rows.given, its_input)
    if model.link != other.link or len(model._loss.labels) > 2:
        return None
    toward = 2 * event - 1
    signs = toward, toward if model._loss.labels == other._loss.labels else -toward
    terms = [dict(zip(each.term_names, each.terms)) for each in models]

    def printed(side: int, name: str, output: int) -> dict[str, float]:
        lines = lines_of(terms[side][name], models[side]) if name in terms[side] else []
        return {line.cell: signs[side] * line.values[output] + 0.0 for line in lines}

    def effects(side: int, name: str) -> Floats:
        values = terms[side][name].evaluate(models[side].all_features, given[side].values)
        return np.asarray(signs[side] * values[rows.numbers])

    def lines_of_term(name: str, output: int) -> Iterator[Line]:
        own, its = printed(0, name, output), printed(1, name, output)
        if own and its and own.keys() != its.keys() and name in (f.name for f in model.features):
            bands = cut_column(rows, read_column(rows, name), LEAST_SHARE)
            sums = (bands.sum(rows.weights * effects(side, name)[:, output]) for side in (0, 1))
            own, its = (dict(zip(bands.names, each / bands.sum(rows.weights))) for each in sums)
        return ((name, cell, own.get(cell), its.get(cell)) for cell in own | its)

    def table(output: int) -> pl.DataFrame:
        lines = [x for name in _sizes(model) | _sizes(other) for x in lines_of_term(name, output)]
        if model._loss.has_intercept:
            own, its = (sign * each.intercept[output] for sign, each in zip(signs, models))
            lines.insert(0, (wording_of(model).intercept_name, None, own, its))
        return pl.DataFrame(lines, CELLS, orient="row")

    if len(model.intercept) == 1:
        return table(0)
    labels = model._loss.output_labels
    return pl.concat(table(k).with_columns(output=pl.lit(name)) for k, name in enumerate(labels))
