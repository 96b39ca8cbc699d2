"""The features in a model file. A date's entry lists the parts of it that terms use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._features.calendar import calendar_feature, input_columns
from collaboost._features.calendar_parts import WEEKDAY, DatePart
from collaboost._features.feature import DATE_UNIT, Feature, RareLevels, Unit
from collaboost._messages import quoted
from collaboost._model.export.schema import (
    FeatureEntry,
    Json,
    PartEntry,
    Spelled,
    require,
    rising,
    spell,
    table,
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


def read_features(entries: list[FeatureEntry]) -> list[Feature]:
    """The input columns, and then the calendar features."""
    features = list(map(_read_feature, entries))
    for date, entry in enumerate(entries):
        features += [_read_part(part, date, features[date]) for part in entry.parts]
    require(len(features) == len({f.name for f in features}), "features repeat")
    return features


def read_feature(stored: Json) -> Feature:
    return _read_feature(msgspec.convert(stored, FeatureEntry))


def _read_feature(entry: FeatureEntry) -> Feature:
    feature = Feature(entry.name, entry.type, has_missing=entry.has_missing)
    kind, of = feature.kind, f"of feature {quoted(entry.name)}"
    units = {"date": (DATE_UNIT,), "numeric": (None, *get_args(Unit))}.get(kind, (None,))
    require(entry.unit in units, f"the unit {of} is wrong")
    if kind == "ignored":
        return feature
    if kind == "categorical":
        levels, groups, rare = set(entry.levels), entry.level_groups, None
        require(0 < len(levels) == len(entry.levels), f"the levels {of} are absent or repeat")
        require(all(map(levels.issuperset, groups)), f"the level groups {of} are wrong")
        if entry.rare:
            shares = table([entry.rare.share, entry.rare.largest], f"the rare shares {of}", (2,))
            require(((shares > 0) & (shares <= 1)).all(), f"the rare shares {of} are wrong")
            rare = RareLevels(*shares.tolist())
        return replace(
            feature, levels=entry.levels, is_ordered=entry.ordered, rare=rare, level_groups=groups
        )
    ends = read_cuts(entry.range or (), feature, f"the range {of}").tolist()
    require(ends or kind == "numeric", f"the range {of} is absent")
    special = rising(entry.special, f"the special values {of}").tolist()
    are_codes = np.isfinite(special).all() and len(set(special)) == len(special)
    require(are_codes and (kind == "numeric" or not special), f"the special values {of} are wrong")
    return replace(
        feature,
        cuts=read_cuts(entry.cuts, feature, f"the cuts {of}"),
        special=tuple(special),
        rare_special=tuple(rising(entry.rare_special, f"the rare codes {of}").tolist()),
        range=tuple(ends) or None,
        unit=None if entry.unit == "us" else entry.unit,
        is_float32=entry.float32,
        has_whole_numbers=entry.whole_numbers,
    )


def _read_part(entry: PartEntry, index: int, date: Feature) -> Feature:
    source, of = DatePart(index, entry.part), f"of feature {quoted(date.name)}"
    require(date.kind == "date", f"there is a part {of}, which is no date")
    if source.part is WEEKDAY:
        feature = calendar_feature(source, date, entry.levels)
        require(entry.levels and entry.levels == feature.levels, f"the weekdays {of} are wrong")
        return feature
    feature = calendar_feature(source, date, ())
    return replace(feature, cuts=read_cuts(entry.cuts, feature, f"the cuts {of}"))


def read_cuts(spelled: Spelled, feature: Feature, what: str) -> Floats:
    cuts = rising(spelled, what)
    require(feature.kind != "date" or (np.abs(cuts) < 2**62).all(), f"{what} are no dates")
    if feature.calendar is not None:
        part = feature.calendar.part
        is_whole = np.isin(cuts, np.arange(part.first, part.last)).all()
        require(is_whole, f"{what} are no values of its {part.name}")
    return cuts
