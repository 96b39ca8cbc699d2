"""Base levels: the values of columns that effects are stated against."""

from collections.abc import Mapping
from datetime import date
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import DATE_TYPE, Feature
from collaboost._features.table import level_text
from collaboost._messages import quoted, suggestion
from collaboost._model.axes import Axis, cell_values
from collaboost._model.cell_names import CellNames
from collaboost._model.core import ModelCore
from collaboost._model.finer_axes import common_axis, estimated_counts, nearness
from collaboost._model.rules import always_average
from collaboost._model.terms import Term

Bases: TypeAlias = Mapping[str, str | float | bool | date]


def curve_of(model: ModelCore, index: int) -> Term:
    """A feature's own term. If it is only in pairs, an empty one with the first pair's margin."""
    term = min((t for t in model.terms if index in t.features), key=lambda t: len(t.axes))
    if len(term.axes) == 1:
        return term
    along = term.features.index(index)
    counts = None if term.counts is None else term.counts.sum(axis=1 - along)
    return Term((term.axes[along],), np.zeros((term.axes[along].n_cells, 1)), counts)


def find_column(model: ModelCore, name: str) -> int:
    """Among the features that terms read."""
    used = {model.all_features[i].name: i for term in model.terms for i in term.features}
    if name in used:
        return used[name]
    if name in model.term_names:
        raise ValueError(f"{quoted(name)} is a pair. Name each of its columns.")
    raise ValueError(f"No term reads {quoted(name)}.{suggestion(str(name), used)}")


def column_axis(model: ModelCore, index: int) -> Axis:
    """With the cells of all terms that read the feature."""
    axes = [axis for term in model.terms for axis in term.axes if axis.feature == index]
    return axes[0] if len(axes) == 1 else common_axis(axes, model.all_features[index])


def base_value(model: ModelCore, index: int, wanted: str | None) -> float:
    """Encoded. `wanted` spells a value or names a cell. None stands for the largest cell."""
    feature, curve = model.all_features[index], curve_of(model, index)
    text = wanted or ""
    if wanted is not None and text in feature.levels:
        return float(feature.levels.index(text))
    if (number := _number(text, feature)) is not None:
        return number
    weights = np.ones(len(curve.values)) if curve.counts is None else curve.counts
    is_allowed = ~always_average(curve, model.all_features)
    is_allowed &= curve.axes[0].in_training(feature)
    if wanted is not None:
        is_allowed &= CellNames(curve, model.all_features).find(text)
    if not is_allowed.any():
        raise ValueError(f"No training row has {quoted(text)} in {quoted(feature.name)}.")
    cell = int(np.where(is_allowed, weights, -1).argmax())
    # A pair may split that cell.
    finer = column_axis(model, index)
    values = cell_values(finer, feature)
    is_inside = nearness(curve.axes[0], feature, values)[:, cell]
    sizes = estimated_counts(model, curve, [finer])
    return float(values[np.lexsort([sizes, is_inside])[-1]])


def _number(text: str, feature: Feature) -> float | None:
    if feature.kind == "categorical" or not text:
        return None
    try:
        if feature.kind == "date":
            moment = np.array(text, DATE_TYPE)
            return None if np.isnat(moment) else float(moment.view(np.int64))
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def named_bases(model: ModelCore, bases: Bases) -> dict[int, float]:
    if not isinstance(bases, Mapping):
        raise ValueError(f"Give base levels by column, as {{'area': 'C'}}; got {bases!r}.")
    by_index = {find_column(model, name): wanted for name, wanted in bases.items()}
    return {
        index: base_value(model, index, level_text(wanted)) for index, wanted in by_index.items()
    }


def base_row(model: ModelCore, bases: Bases) -> Floats:
    """Encoded. A column that `bases` leaves out has the base that `rebase` was given, if any."""
    row, features = np.full(len(model.all_features), np.nan), model.all_features
    named, stored = named_bases(model, bases), model.info.get("bases", {})
    for index in {index for term in model.terms for index in term.features}:
        earlier = stored.get(features[index].name)
        row[index] = named[index] if index in named else base_value(model, index, earlier)
    return row
