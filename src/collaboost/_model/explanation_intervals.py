"""Looking up the confidence intervals of rows' contributions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.bins import cells_of, make_binner
from collaboost._features.feature import Feature
from collaboost._features.validation import Input
from collaboost._model.axes import Axis, IntervalAxis
from collaboost._model.confidence import Confidence
from collaboost._model.core import ModelCore


def confidence_of(model: ModelCore) -> list[Confidence]:
    found = [term.confidence for term in model._terms if term.confidence is not None]
    if len(found) < len(model._terms):
        raise ValueError(
            "The model has no confidence intervals. Train it with confidence_intervals=True, or "
            "--confidence-intervals. An edit clears them."
        )
    return found


def contribution_ends(
    model: ModelCore, rows: Input, level: float, strict: bool | None
) -> tuple[Floats, Floats]:
    """Each is rows × terms × outputs."""
    confidences, effects = confidence_of(model), model._contributions(rows, strict)
    low, high = np.empty_like(effects), np.empty_like(effects)
    for index, confidence in enumerate(confidences):
        cells = tuple(_cells_along(axis, model.features, rows) for axis in confidence.axes)
        low[:, index], high[:, index] = confidence.pointwise.at(cells).ends(
            effects[:, index], level
        )
    return low, high


def _cells_along(axis: Axis, features: Sequence[Feature], rows: Input) -> Integers:
    """The axis may have cuts that the model's feature lacks."""
    feature = features[axis.feature]
    if isinstance(axis, IntervalAxis):
        feature = replace(feature, cuts=axis.cuts, counts=None)
    cells, _ = cells_of(rows.values[:, [axis.feature]], make_binner([feature]))
    return np.asarray(axis.cell_numbers(feature)[cells[0]])
