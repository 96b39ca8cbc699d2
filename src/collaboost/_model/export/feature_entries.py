"""The features in a model file. A date's entry lists the parts of it that terms use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._features.calendar import calendar_feature, input_columns
from collaboost._features.calendar_parts import PARTS, WEEKDAY, DatePart, PartName
from collaboost._features.feature import DATE_UNIT, Feature, Kind, RareLevels, Unit
from collaboost._messages import quoted
from collaboost._model.export.json_values import (
    Json,
    as_object,
    indices,
    list_of,
    numbers,
    require,
    rising,
    spell,
    typed,
)


def write_features(features: Sequence[Feature], cuts_of_terms: Mapping[int, Floats]) -> list[Json]:
    entries = [write_feature(f, cuts_of_terms.get(i, ())) for i, f in enumerate(features)]
    parts: dict[int, list[Json]] = {}
    for feature, entry in zip(features, entries):
        if (source := feature.calendar) is not None:
            own: Json = {key: entry[key] for key in ("levels", "cuts") if key in entry}
            parts.setdefault(source.date, []).append({"part": source.name, **own})
    for date, listed in parts.items():
        entries[date]["parts"] = listed
    return entries[: len(input_columns(features))]


def write_feature(feature: Feature, cuts_of_terms: ArrayLike = ()) -> Json:
    entry: Json = {"name": feature.name, "type": feature.kind, "has_missing": feature.has_missing}
    if feature.kind == "categorical":
        entry["levels"] = list(feature.levels)
    elif feature.kind != "ignored":
        entry["range"] = feature.range and spell(feature.range)
        if not np.array_equal(feature.cuts, cuts_of_terms):
            entry["cuts"] = spell(feature.cuts)
    optional = {
        "unit": DATE_UNIT if feature.kind == "date" else feature.unit,
        "ordered": feature.is_ordered,
        "whole_numbers": feature.has_whole_numbers,
        "float32": feature.is_float32,
        "special": list(feature.special),
        "rare_special": list(feature.rare_special),
        "level_groups": list(map(list, feature.level_groups)),
        "rare": feature.rare and feature.rare._asdict(),
    }
    return entry | {key: value for key, value in optional.items() if value}


def read_features(entries: list[Json]) -> list[Feature]:
    """The input columns, and then the calendar features."""
    features = list(map(read_feature, entries))
    for date, entry in enumerate(entries):
        parts = list_of(entry.get("parts", []), dict, "the parts of a date")
        features += [_read_part(part, date, features[date]) for part in parts]
    require(0 < len(features) == len({f.name for f in features}), "features are absent or repeat")
    return features


def _read_part(entry: Json, index: int, date: Feature) -> Feature:
    name, of = typed(entry["part"], str, "a part of a date"), f"of feature {quoted(date.name)}"
    require(date.kind == "date" and name in PARTS, f"the part {quoted(name)} {of} is unknown")
    source = DatePart(index, cast(PartName, name))
    if source.part is WEEKDAY:
        levels = list_of(entry["levels"], str, f"the weekdays {of}")
        feature = calendar_feature(source, date, levels)
        require(bool(levels) and levels == list(feature.levels), f"the weekdays {of} are wrong")
        return feature
    feature = calendar_feature(source, date, ())
    return replace(feature, cuts=read_cuts(entry.get("cuts", []), feature, f"the cuts {of}"))


def find_feature(axis: Json, features: Sequence[Feature]) -> int:
    """The index of the feature that an axis's entry names."""
    (index,) = indices([axis["feature"]], len(features), "a term's features")
    require(features[index].calendar is None, "a term names a feature that the model lacks")
    if "part" not in axis:
        return index
    found = [place for place, f in enumerate(features) if f.calendar == (index, axis["part"])]
    require(bool(found), f"a term names a part that feature {quoted(features[index].name)} lacks")
    return found[0]


def read_feature(entry: Json) -> Feature:
    name, kind = typed(entry["name"], str, "a feature's name"), cast(Kind, entry["type"])
    of = f"of feature {quoted(name)}"
    require(kind in get_args(Kind), f"the type {of} is unknown")
    units = {"date": (DATE_UNIT,), "numeric": (None, *get_args(Unit))}.get(kind, (None,))
    require(entry.get("unit") in units, f"the unit {of} is unknown")
    has_missing = typed(entry["has_missing"], bool, f"has_missing {of}")
    if kind == "ignored":
        return Feature(name, kind, has_missing=has_missing)
    if kind == "categorical":
        levels = tuple(list_of(entry["levels"], str, f"the levels {of}"))
        require(0 < len(levels) == len(set(levels)), f"the levels {of} are absent or repeat")
        is_ordered = typed(entry.get("ordered", False), bool, f"the order {of}")
        rare = _read_rare(entry["rare"], f"the rare levels {of}") if "rare" in entry else None
        stored = list_of(entry.get("level_groups", []), list, f"the level groups {of}")
        groups = tuple(tuple(list_of(group, str, f"the level groups {of}")) for group in stored)
        require(
            all(g and set(g) <= set(levels) for g in groups), f"the level groups {of} are wrong"
        )
        return Feature(
            name,
            kind,
            levels=levels,
            has_missing=has_missing,
            is_ordered=is_ordered,
            rare=rare,
            level_groups=groups,
        )
    ends = None
    if entry["range"] is not None or kind != "numeric":
        ends = read_cuts(entry["range"], Feature(name, kind), f"the range {of}").tolist()
        require(len(ends) == 2, f"the range {of} lacks two ends")
    cuts = read_cuts(entry.get("cuts", []), Feature(name, kind), f"the cuts {of}")
    special = rising(entry.get("special", []), f"the special values {of}").tolist()
    are_codes = np.isfinite(special).all() and len(set(special)) == len(special)
    require(are_codes and (kind == "numeric" or not special), f"the special values {of} are wrong")
    return Feature(
        name,
        kind,
        cuts,
        special=tuple(special),
        rare_special=tuple(rising(entry.get("rare_special", []), f"the rare codes {of}").tolist()),
        range=(ends[0], ends[1]) if ends else None,
        has_missing=has_missing,
        unit=None if kind == "date" else cast(Unit | None, entry.get("unit")),
        is_float32=typed(entry.get("float32", False), bool, f"float32 {of}"),
        has_whole_numbers=typed(entry.get("whole_numbers", False), bool, f"whole_numbers {of}"),
    )


def _read_rare(stored: object, what: str) -> RareLevels:
    shares = numbers([as_object(stored, what)[name] for name in RareLevels._fields], what, 1)
    require(((shares > 0) & (shares <= 1)).all(), f"{what} have a wrong share")
    return RareLevels(*shares.tolist())


def read_cuts(spelled: object, feature: Feature, what: str) -> Floats:
    cuts = rising(spelled, what)
    require(feature.kind != "date" or (np.abs(cuts) < 2**62).all(), f"{what} are no dates")
    if feature.calendar is not None:
        part = feature.calendar.part
        is_whole = np.isin(cuts, np.arange(part.first, part.last)).all()
        require(is_whole, f"{what} are no values of its {part.name}")
    return cuts


def read_knots(spelled: object, feature: Feature, what: str) -> Floats:
    require(feature.kind in ("numeric", "date"), f"{what} are of a {feature.kind} column")
    knots = rising(spelled, what)
    require(len(knots) >= 2, f"{what} are fewer than two")
    # In Python's floats, which overflow without a warning.
    require(np.isfinite(knots[-1].item() - knots[0].item()), f"{what} are not finite")
    require((knots[2:] > knots[:-2]).all(), f"{what} have a value three times")
    require(feature.kind != "date" or (np.abs(knots) < 2**62).all(), f"{what} are no dates")
    return knots
