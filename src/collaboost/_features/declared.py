"""What the caller declares about columns: special values, cuts, groups of levels, and the cell that
missing values join."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TypeAlias, TypeVar

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.bins import cells_of, make_binner
from collaboost._features.exposure import column_index
from collaboost._features.feature import Feature, LevelGroups, holds_special, value_text
from collaboost._features.inference import default_names
from collaboost._features.level_groups import GroupsByColumn, read_groups
from collaboost._features.table import Table, level_text, read_table
from collaboost._features.validation import encode
from collaboost._messages import listed, quoted, suggestion
from collaboost._parameters import with_parameters
from collaboost._warnings import warn

MOST_SPECIAL_VALUES, MOST_CUTS = 30, 1000
NUMBER_TYPES = int, float, np.integer, np.floating

Value: TypeAlias = float | str | date
Listed: TypeAlias = Iterable[Value]
ByColumn: TypeAlias = Mapping[str, Listed] | Mapping[int, Listed] | Mapping[str | int, Listed]
MissingAs: TypeAlias = Mapping[str, Value] | Mapping[int, Value] | Mapping[str | int, Value]
Item = TypeVar("Item")


@with_parameters
class Declared:
    """The estimators inherit these as parameters."""

    special_values: ByColumn | None = None
    cuts: ByColumn | None = None
    level_groups: GroupsByColumn | None = None
    missing_as: MissingAs | None = None


def _by_index(
    option: str,
    given: Mapping[str, Iterable[Item]]
    | Mapping[int, Iterable[Item]]
    | Mapping[str | int, Iterable[Item]]
    | None,
    names: Sequence[str],
) -> dict[int, list[Item]]:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"{option} must map columns to lists of values; got {given!r}.")
    found: dict[int, list[Item]] = {}
    for column, values in (given or {}).items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise ValueError(f"{option}[{quoted(column)}] must be a list; got {values!r}.")
        found.setdefault(column_index(option, column, names), []).extend(values)
    return found


def _special_values(declared: Declared, names: Sequence[str]) -> dict[int, tuple[float, ...]]:
    found = {}
    for index, values in _by_index("special_values", declared.special_values, names).items():
        codes = [float(value) for value in values if isinstance(value, NUMBER_TYPES)]
        if len(values) > MOST_SPECIAL_VALUES or np.isfinite(codes).sum() < len(values):
            raise ValueError(
                f"The special values of {quoted(names[index])} must be up to "
                f"{MOST_SPECIAL_VALUES} finite numbers. Missing values have a cell already."
            )
        found[index] = tuple(sorted({code + 0.0 for code in codes}))
    return {index: codes for index, codes in found.items() if codes}


def special_codes(declared: Declared) -> list[tuple[str | int, list[float]]]:
    """As plain data, before the columns' names are known."""
    given = declared.special_values
    columns: list[str | int] = list(given) if isinstance(given, Mapping) else []
    found = _special_values(declared, list(map(str, columns)))
    plain = [column if isinstance(column, str) else int(column) for column in columns]
    return [(plain[index], list(codes)) for index, codes in found.items()]


def groups_by_column(declared: Declared, names: Sequence[str]) -> dict[int, LevelGroups]:
    given = _by_index("level_groups", declared.level_groups, names)
    return {index: read_groups(groups, names[index]) for index, groups in given.items()}


def without_special_values(table: Table, declared: Declared) -> Table:
    """They are made missing, so that they move neither a column's range nor its cuts."""
    special = _special_values(declared, table.names or default_names(len(table.kinds)))
    if not special:
        return table
    values = table.values.copy(order="K")
    for index, codes in special.items():
        for code in codes if table.kinds[index] == "numeric" else ():
            values[holds_special(values[:, index], code), index] = np.nan
    return replace(table, values=values)


def with_declared(
    features: Sequence[Feature], declared: Declared, exposure: str | None, texts: Collection[int]
) -> tuple[Feature, ...]:
    """`texts` are the columns that hold text."""
    names, found = [feature.name for feature in features], list(features)
    for index, codes in _special_values(declared, names).items():
        if found[index].kind == "ignored" and index not in texts:  # It has only its codes.
            found[index] = replace(found[index], kind="numeric")
        _require_kind("special_values", found[index], ("numeric",), exposure)
        found[index] = replace(found[index], special=codes)
    for index, values in _by_index("cuts", declared.cuts, names).items():
        _require_kind("cuts", found[index], ("numeric", "date"), exposure)
        cuts = _read_cuts(values, found[index])
        found[index] = replace(found[index], cuts=cuts, has_declared_cuts=True)
    for index in groups_by_column(declared, names):
        _require_kind("level_groups", found[index], ("categorical",), exposure)
    if declared.missing_as is not None and not isinstance(declared.missing_as, Mapping):
        raise ValueError(f"missing_as must map columns to values; got {declared.missing_as!r}.")
    for column, value in (declared.missing_as or {}).items():
        index = column_index("missing_as", column, names)
        kinds = "numeric", "date", "boolean", "categorical"
        _require_kind("missing_as", found[index], kinds, exposure)
        found[index] = replace(found[index], missing_host=_cell_of(value, found[index]))
    return tuple(found)


def _cell_of(value: Value, feature: Feature) -> int:
    name = quoted(feature.name)
    if feature.kind == "categorical":
        if (level := level_text(value)) not in feature.levels:
            hint = suggestion(level, feature.levels)
            rare = ", or is under min_cell_size" * bool(feature.rare)
            raise ValueError(
                f"missing_as names {quoted(level)}, which is no level of {name}{rare}.{hint}"
            )
        return feature.levels.index(level)
    try:
        encoded = encode(read_table(np.array([[value]], object)), [feature])
        cell = int(cells_of(encoded, make_binner([feature]))[0].item())
    except (ValueError, TypeError):
        cell = feature.missing_cell
    if cell == feature.missing_cell:
        raise ValueError(f"missing_as[{name}] must be one {feature.kind} value; got {value!r}.")
    return cell


def _require_kind(
    option: str, feature: Feature, kinds: Sequence[str], exposure: str | None
) -> None:
    if feature.kind not in kinds or feature.name == exposure:
        reasons = {"ignored": "is an id, or has no values", "date": "holds dates"}
        reason = reasons.get(feature.kind, f"is {feature.kind}")
        reason = "is the exposure" if feature.name == exposure else reason
        hint = " Make it categorical." * (option == "level_groups" and reason == "is numeric")
        raise ValueError(f"{option} names {quoted(feature.name)}, which {reason}.{hint}")


def _read_cuts(values: list[Value], feature: Feature) -> Floats:
    """They are read as values of the column would be."""
    what = f"The cuts of {quoted(feature.name)}"
    if not 0 < len(values) <= MOST_CUTS:
        raise ValueError(f"{what} must be 1 to {MOST_CUTS:,} values.")
    try:
        cuts = encode(read_table(np.array([values], object).T), [feature])[:, 0].astype(np.float64)
    except (ValueError, TypeError):
        wanted = "dates, such as '2024-01-31'" if feature.kind == "date" else "numbers"
        raise ValueError(f"{what} must be {wanted}; got {values!r}.") from None
    if np.isnan(cuts).any() or (cuts[1:] <= cuts[:-1]).any():
        raise ValueError(f"{what} must rise; got {values!r}.")
    cuts = cuts[np.isfinite(cuts)] + 0.0
    # As a float32, 0.3 is a little more, and still belongs below a cut at 0.3.
    return np.unique(np.maximum(cuts, cuts.astype(np.float32)) if feature.is_float32 else cuts)


def as_counted(features: Sequence[Feature], counts: Sequence[Floats]) -> tuple[Feature, ...]:
    """The features once their cells are counted. It warns of declared cells that are empty."""
    found = list(features)
    for index, (feature, own) in enumerate(zip(features, counts)):
        name, n_intervals = quoted(feature.name), len(feature.cuts) + 1
        if feature.special:
            found[index] = replace(feature, has_missing=bool(own[-1]))
            absent = [
                f"{code:.15g}" for code, n in zip(feature.special, own[n_intervals:]) if not n
            ]
            if absent:
                warn(
                    f"No training row of {name} has the special value {listed(absent)}. Rows that "
                    "do will get the term's average."
                )
        if feature.missing_host is not None:  # So that new rows get no warning.
            found[index] = replace(feature, has_missing=True)
        if feature.has_declared_cuts and not own[:n_intervals].all():
            cut = feature.cuts[min(int(own[:n_intervals].argmin()), n_intervals - 2)]
            warn(
                f"No training row of {name} falls in a band beside the cut at "
                f"{value_text(feature, cut)}, so that band's effect comes from its neighbours."
            )
    return tuple(found)
