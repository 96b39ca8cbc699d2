"""A model's tables as a dataframe, and words for their cells."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from collaboost._compute.jit import Array
from collaboost._features.feature import MISSING, UNSEEN, Feature, value_text
from collaboost._model.terms import Term

if TYPE_CHECKING:
    from collaboost._model.model import AdditiveModel


def interval_text(feature: Feature, lower: float | None, upper: float | None) -> str:
    if feature.kind == "boolean" and (lower is None) != (upper is None):
        return "false" if lower is None else "true"
    low, high = (None if end is None else value_text(feature, end) for end in (lower, upper))
    if low is None:
        return "any" if high is None else f"up to {high}"
    return f"above {low}" if high is None else f"above {low}, up to {high}"


def describe_axis(feature: Feature, axis: Array) -> list[tuple[str, float | None, float | None]]:
    """For each position along a term's axis: its text, and the ends of its interval."""
    described: list[tuple[str, float | None, float | None]] = []
    if feature.kind == "categorical":
        groups: list[list[str]] = [[] for _ in range(axis[-2])]
        for level, position in zip(feature.levels, axis):
            groups[position].append(level)
        described = [(" | ".join(levels), None, None) for levels in groups]
    else:
        cuts = feature.cuts[np.flatnonzero(np.diff(axis[:-2]))].tolist()
        for lower, upper in zip([None, *cuts], [*cuts, None]):
            described.append((interval_text(feature, lower, upper), lower, upper))
    return [*described, (MISSING, None, None), (UNSEEN, None, None)]


AXIS_COLUMNS = {"feature": pl.String, "cell": pl.String, "lower": pl.Float64, "upper": pl.Float64}
SCHEMA: dict[str, Any] = {
    "term": pl.String,
    **AXIS_COLUMNS,
    **{f"{name}_2": kind for name, kind in AXIS_COLUMNS.items()},
    "class": pl.String,
    "value": pl.Float64,
    "disagreement": pl.Float64,
    "weight": pl.Float64,
}


def term_tables(model: "AdditiveModel") -> pl.DataFrame:
    outputs = [None] if model.classes is None else list(map(str, model.classes.tolist()))
    outputs = outputs[-len(model.intercept) :]
    rows: list[tuple[Any, ...]] = [
        ("(intercept)", *[None] * 8, output, value, None, None)
        for output, value in zip(outputs, model.intercept.tolist())
    ]
    for name, term in zip(model.term_names, model.terms):
        rows += [
            (name, *cells, outputs[output], *numbers)
            for cells, output, numbers in _cells(model, term)
        ]
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def _cells(
    model: "AdditiveModel", term: Term
) -> list[tuple[tuple[Any, ...], int, tuple[Any, ...]]]:
    features = [model.features[index] for index in term.features]
    axes = list(map(describe_axis, features, term.axes))
    found = []
    for index in np.ndindex(term.values.shape):
        places = [(f.name, *axis[i]) for f, axis, i in zip(features, axes, index)]
        if any(
            f.kind != "categorical" and i == len(a) - 1 for f, a, i in zip(features, axes, index)
        ):
            continue  # A number is never unseen.
        cells = (*places[0], *(places[1] if len(places) == 2 else [None] * 4))
        spread = None if term.disagreement is None else term.disagreement[index].item()
        weight = None if term.counts is None else term.counts[index[:-1]].item()
        found.append((cells, index[-1], (term.values[index].item(), spread, weight)))
    return found
