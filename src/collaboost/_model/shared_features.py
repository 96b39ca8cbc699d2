"""One list of features for two models, which may know other columns, levels and codes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar import calendar_feature
from collaboost._features.feature import Feature
from collaboost._messages import quoted
from collaboost._model.core import ModelCore
from collaboost._model.distributions import Distribution


def shared_features(first: ModelCore, second: ModelCore) -> list[Feature]:
    """The first model's columns, the second's other ones, and then the parts of dates."""
    models = first, second
    names = [[feature.name for feature in model.features] for model in models]
    if not (first.match_by_name and second.match_by_name) and names[0] != names[1]:
        raise ValueError(
            "A model was trained without column names, so both need the same columns in the same "
            "order. Train them on dataframes."
        )
    found: dict[str, Feature] = {}
    for feature in (*first.features, *second.features):
        found[feature.name] = _joined(found.get(feature.name, feature), feature)
    for model, part in ((each, own) for each in models for own in each.calendar_features):
        assert part.calendar is not None
        date = found[model.features[part.calendar.date].name]
        source = part.calendar._replace(date=[*found].index(date.name))
        known = found.get(part.name)
        if known is not None and known.calendar is None:
            raise ValueError(f"{quoted(part.name)} is both a column and a part of a date.")
        found[part.name] = calendar_feature(source, date, part.levels + (known or part).levels)
    return list(found.values())


def _joined(first: Feature, second: Feature) -> Feature:
    if first is second or not second.is_needed:
        return first
    if not first.is_needed:
        return second
    kinds = {first.kind, second.kind}
    if first.unit != second.unit or (len(kinds) > 1 and kinds != {"numeric", "boolean"}):
        raise ValueError(
            f"Column {quoted(first.name)} is {first.unit or first.kind} in one model, and "
            f"{second.unit or second.kind} in the other. Train both with it read alike."
        )
    ends = (*(first.range or ()), *(second.range or ()))
    levels = tuple(dict.fromkeys(first.levels + second.levels))
    return replace(
        first,
        kind=first.kind if len(kinds) == 1 else "numeric",
        levels=levels,
        range=(min(ends), max(ends)) if ends else None,
        has_missing=first.has_missing or second.has_missing,
        is_ordered=first.is_ordered and levels == first.levels,
        has_whole_numbers=first.has_whole_numbers and second.has_whole_numbers,
        is_float32=first.is_float32 or second.is_float32,
        special=tuple(sorted({*first.special, *second.special})),
        rare=first.rare or second.rare,
        counts=None,
    )


def recoded(values: Floats, source: Feature, target: Feature) -> Floats:
    """Values that were encoded for one feature, as another of the same column encodes them."""
    if source.kind != "categorical":
        return values
    code_of = {"": np.nan} | {level: code for code, level in enumerate(target.levels)}
    unseen = target.missing_cell + 1
    codes = [*(code_of.get(level, unseen) for level in source.levels), np.nan, unseen]
    return np.take(
        np.array(codes, float), np.nan_to_num(values, nan=len(source.levels)).astype(int)
    )


def column_distributions(model: ModelCore, columns: Sequence[Feature]) -> list[Distribution | None]:
    """The model's training rows, over the shared columns for which it can tell."""
    stored = model.diagnostics.get("distributions")
    found: list[Distribution | None] = [None] * len(columns)
    for index, (old, known) in enumerate(zip(model.features, stored["columns"] if stored else ())):
        new = columns[index]
        if known is None or (old.kind, old.special) != (new.kind, new.special):
            continue
        if new.kind == "categorical":
            codes = recoded(np.arange(len(known["weights"]), dtype=float), old, new)
            cells = np.nan_to_num(codes, nan=new.missing_cell).astype(int)
            weights = np.bincount(cells, known["weights"], new.n_cells)
            known = {"cuts": [], "weights": weights[: new.n_cells - (not new.rare)].tolist()}
        found[index] = known if any(known["weights"]) else None
    return found
