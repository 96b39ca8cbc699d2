"""A model's tables as a dataframe."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from collaboost._features.feature import Feature
from collaboost._model.core import ModelCore
from collaboost._model.terms import Term

AXIS_COLUMNS = {"feature": pl.String, "cell": pl.String, "lower": pl.Float64, "upper": pl.Float64}
SCHEMA = {
    "term": pl.String,
    **AXIS_COLUMNS,
    **{f"{name}_2": kind for name, kind in AXIS_COLUMNS.items()},
    "class": pl.String,
    "value": pl.Float64,
    "disagreement": pl.Float64,
    "weight": pl.Float64,
    "knot": pl.Float64,
    "knot_2": pl.Float64,
}


NO_AXIS = (None,) * len(AXIS_COLUMNS)


def term_tables(model: ModelCore) -> pl.DataFrame:
    outputs: Sequence[str | None] = list(map(str, model._loss.output_labels)) or [None]
    rows: list[tuple[object, ...]] = [
        ("(intercept)", *NO_AXIS, *NO_AXIS, output, value, None, None, None, None)
        for output, value in zip(outputs, model.intercept.tolist())
    ]
    for term in model.terms:
        rows += _term_rows(term, model.all_features, outputs)
    frame = pl.DataFrame(rows, schema=SCHEMA, orient="row")
    if model._loss.factor_name:
        frame = frame.with_columns(factor=frame["value"].exp())
    ends = [term.cell_intervals for term in model.terms]
    if ends and all(each is not None for each in ends):
        of_intercept = np.full(len(outputs), np.nan)
        for side, name in enumerate(["low", "high"]):
            values = np.concatenate([of_intercept, *(each[side].ravel() for each in ends if each)])
            frame = frame.with_columns(pl.Series(name, values).fill_nan(None))
    frame = frame.select(pl.exclude("knot", "knot_2"), "knot", "knot_2")
    # Later columns come last, so that the earlier ones stay in their places.
    if "factor" in frame and "low" in frame:
        frame = frame.with_columns(pl.col("low", "high").exp().name.prefix("factor_"))
    if (total := model.info.get("total_exposure")) is not None:
        shares = pl.col("weight") / pl.col("weight").sum().over("term", "class")
        frame = frame.with_columns(exposure=total * shares)
    return frame


def _term_rows(
    term: Term, features: Sequence[Feature], outputs: Sequence[str | None]
) -> Iterator[tuple[object, ...]]:
    name = term.name(features)
    cells = [axis.cells(features[axis.feature]) for axis in term.axes]
    axes = [
        [(features[axis.feature].name, cell.text, cell.lower, cell.upper) for cell in own]
        for axis, own in zip(term.axes, cells)
    ]
    for index in np.ndindex(term.values.shape):
        first, second, *_ = *(own[i] for own, i in zip(axes, index)), NO_AXIS
        spread = None if term.disagreement is None else term.disagreement[index].item()
        weight = None if term.counts is None else term.counts[index[:-1]].item()
        knots = [*(own[i].knot for own, i in zip(cells, index)), None][:2]
        output, value = outputs[index[-1]], term.values[index].item()
        yield name, *first, *second, output, value, spread, weight, *knots
