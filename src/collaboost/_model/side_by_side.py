"""The terms and the cells of two models, next to each other."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import polars as pl

from collaboost._arrays import Floats
from collaboost._features.table import TableLike
from collaboost._features.validation import Input
from collaboost._model.column_bands import cut_column, least_rows, read_column
from collaboost._model.core import ModelCore
from collaboost._model.evaluation import Labelled
from collaboost._model.export.text import lines_of, wording_of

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
    models: tuple[ModelCore, ModelCore], X: TableLike, given: tuple[Input, Input], rows: Labelled
) -> pl.DataFrame | None:
    """None unless both have one score, on one scale.

    Where they cut a column differently, each band of it has their mean effects on its rows.
    """
    model, other = models
    if model.link != other.link or max(len(each.intercept) for each in models) > 1:
        return None
    signs = 1, 1 if model._loss.labels == other._loss.labels else -1
    terms = [dict(zip(each.term_names, each.terms)) for each in models]

    def printed(side: int, name: str) -> dict[str, float]:
        lines = lines_of(terms[side][name], models[side]) if name in terms[side] else []
        return {line.cell: signs[side] * line.values[0] for line in lines}

    def effects(side: int, name: str) -> Floats:
        values = terms[side][name].evaluate(models[side].all_features, given[side].values)
        return np.asarray(signs[side] * values[rows.numbers, 0])

    def lines_of_term(name: str) -> Iterator[Line]:
        own, its = printed(0, name), printed(1, name)
        if own and its and own.keys() != its.keys() and name in (f.name for f in model.features):
            column = read_column(model, X, given[0], name)
            bands = cut_column(column, rows, least_rows(model, rows), LEAST_SHARE)
            sums = (bands.sum(rows.weights * effects(side, name)) for side in (0, 1))
            own, its = (dict(zip(bands.names, each / bands.sum(rows.weights))) for each in sums)
        return ((name, cell, own.get(cell), its.get(cell)) for cell in own | its)

    lines: list[Line] = []
    if model._loss.has_intercept:
        own, its = model.intercept[0], signs[1] * other.intercept[0]
        lines.append((wording_of(model).intercept_name, None, own, its))
    lines += [line for name in _sizes(model) | _sizes(other) for line in lines_of_term(name)]
    return pl.DataFrame(lines, CELLS, orient="row")
