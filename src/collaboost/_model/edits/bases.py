"""Base levels, and stating effects against them, which changes no prediction."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.exposure import column_index
from collaboost._features.feature import DATE_TYPE, OTHER, Feature, value_text
from collaboost._features.round_numbers import round_to_calendar
from collaboost._features.table import level_text
from collaboost._messages import listed, quoted, suggestion
from collaboost._model.axes import KnotAxis, cell_values
from collaboost._model.cell_names import CellNames
from collaboost._model.core import Model, ModelCore
from collaboost._model.diagnostics import SiteDiagnostics, StoredBase, with_edit
from collaboost._model.edits.by_hand import MOST_CELLS_RECORDED
from collaboost._model.finer_axes import column_axis, column_spread, curve_of
from collaboost._model.rules import unseen_cells
from collaboost._model.terms import Term

Bases: TypeAlias = Mapping[str, str | float | bool | date]
TYPICAL = 0.4, 0.5, 0.6  # the quantiles of a cell or a slope within which its base lies


def find_column(model: ModelCore, column: str | int) -> int:
    """Among the features that terms read, by its name or its position."""
    names = [feature.name for feature in model.features]
    name = column if isinstance(column, str) else names[column_index("A base", column, names)]
    used = {model.all_features[i].name: i for term in model.terms for i in term.features}
    if name in used:
        return used[name]
    if name in model.term_names:
        raise ValueError(f"{quoted(name)} is a pair. Name each of its columns.")
    raise ValueError(f"No term reads {quoted(name)}.{suggestion(name, used)}")


def base_value(model: ModelCore, index: int, wanted: str | None) -> float:
    """Encoded. `wanted` spells a value or names a cell. None stands for the largest cell, in
    which a whole slope counts as one."""
    feature, curve = model.all_features[index], curve_of(model, index)
    text = wanted or ""
    if wanted is not None and text in feature.levels:
        return float(feature.levels.index(text))
    if (number := _number(text, feature)) is not None:
        return number
    (axis,) = curve.axes
    weights = curve.counts_or_ones.copy()
    if is_sloped := isinstance(axis, KnotAxis) and wanted is None:
        weights[: axis.n_values] = weights[: axis.n_values].sum()
    is_allowed = ~unseen_cells(curve.axes, model.all_features)
    if wanted is not None:
        is_allowed &= CellNames(curve, model.all_features).find(text)
    if not is_allowed.any():
        raise ValueError(f"No training row has {quoted(text)} in {quoted(feature.name)}.")
    cell = int(np.where(is_allowed, weights, -1).argmax())
    if cell >= axis.n_values or (isinstance(axis, KnotAxis) and not is_sloped):
        return float(cell_values(axis, feature)[cell])
    finer = column_axis(model, index)
    values, weights = column_spread(model, finer)
    cells = axis.locate(feature, values).cells
    is_inside = cells < axis.n_values if is_sloped else cells == cell
    if not isinstance(finer, KnotAxis):  # A pair may split the cell.
        cells = finer.locate(feature, values).cells
        is_inside &= cells == np.bincount(cells, weights * is_inside).argmax()
    return _typical(feature, values[is_inside], weights[is_inside])


def _typical(feature: Feature, values: Floats, weights: Floats) -> float:
    """The commonest level, or a round number near the median."""
    if feature.kind == "categorical":
        return float(values[weights.argmax()])
    low, median, high = np.quantile(values, TYPICAL, weights=weights, method="inverted_cdf")
    if feature.kind == "date":
        return float(round_to_calendar(np.array([low]), np.array([high + 1])).item())
    roundest_first = [0.0, *(float(f"{median:.{digits}g}") for digits in range(1, 18))]
    return next((x for x in roundest_first if low <= x <= high and x not in feature.special), low)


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


def base_row(model: ModelCore, bases: Bases) -> Floats:
    """Encoded. A column that `bases` leaves out has the base that the model stores, if any."""
    if not isinstance(bases, Mapping):
        raise ValueError(f"Give base levels by column, as {{'area': 'C'}}; got {bases!r}.")
    named = {find_column(model, name): level_text(wanted) for name, wanted in bases.items()}
    row, stored = np.full(len(model.all_features), np.nan), model.info.get("bases", {})
    for index, feature in _columns_read(model).items():
        kept = _encoded(feature, stored[feature.name]) if feature.name in stored else None
        is_chosen = index in named or kept is None
        row[index] = base_value(model, index, named.get(index)) if is_chosen else kept
    return row


def _columns_read(model: ModelCore) -> dict[int, Feature]:
    indices = {index for term in model.terms for index in term.features}
    return {index: model.all_features[index] for index in sorted(indices)}


def _stored(feature: Feature, value: float) -> StoredBase:
    """A value outlasts the cell that it is in, which a card or a product cuts anew."""
    if np.isnan(value):
        return None
    if feature.kind == "categorical":
        return feature.levels[int(value)] if value < len(feature.levels) else OTHER
    return float(np.nan_to_num(value))


def _encoded(feature: Feature, base: StoredBase) -> float | None:
    """None if the feature has no such value, as may be so of another model's base."""
    if base is None:
        return np.nan if feature.has_missing else None
    if not isinstance(base, str):
        return None if feature.kind == "categorical" else base
    if base in feature.levels:
        return feature.levels.index(base)
    return feature.missing_cell + 1 if feature.rare else None


def rebase(model: Model, bases: Bases) -> Model:
    """All cells of a term move alike, so values that training never saw stay at its average."""
    row, features, read = base_row(model, bases), model.all_features, _columns_read(model)
    terms, shifts = list[Term](), list[Floats]()
    for term in model.terms:
        base = term.locate(features, row[None])
        shifts.append(term.at(base)[0])
        confidence = term.confidence and term.confidence.against(base, term.axes, features)
        terms.append(replace(term, values=term.values - shifts[-1], confidence=confidence))
    diagnostics = model.diagnostics.copy()
    if "sites" in diagnostics:
        diagnostics["sites"] = _shifted(diagnostics["sites"], dict(zip(model.term_names, shifts)))
    stored = {feature.name: _stored(feature, row[index]) for index, feature in read.items()}
    given = [f"{_text(model, i, row[i])} for {quoted(feature.name)}" for i, feature in read.items()]
    record = f"Rebased on {listed(given, MOST_CELLS_RECORDED) or 'no column'}. No prediction "
    record += "changed, and a value that training never saw still gets its term's average."
    return replace(
        model,
        terms=tuple(terms),
        intercept=model.intercept + sum(shifts),
        info=with_edit(model.info, record) | {"bases": stored},
        diagnostics=diagnostics,
    )


def _text(model: ModelCore, index: int, value: float) -> str:
    axis, feature = column_axis(model, index), model.all_features[index]
    if isinstance(axis, KnotAxis):
        return value_text(feature, value)
    return quoted(axis.cells(feature)[axis.locate(feature, np.array([value])).cells[0]].text)


def on_bases_of(model: Model, *sources: ModelCore) -> Model:
    """Rebased as they are, with the earlier one deciding. Unchanged if none of them is rebased."""
    found = [each.info["bases"] for each in reversed(sources) if "bases" in each.info]
    stored = {name: base for each in found for name, base in each.items()}
    return rebase(replace(model, info=model.info | {"bases": stored}), {}) if found else model


def _shifted(found: SiteDiagnostics, shifts: Mapping[str, Floats]) -> SiteDiagnostics:
    sites = [
        site
        | {"effects": {name: (v - shifts[name]).tolist() for name, v in site["effects"].items()}}
        for site in found["sites"]
    ]
    moved = found.copy()
    moved["sites"] = sites
    return moved
