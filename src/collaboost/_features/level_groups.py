"""The caller's own groups of levels, each of which is one cell."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Booleans, Integers
from collaboost._features.feature import OTHER, Feature, LevelGroups
from collaboost._features.rare_levels import spellings
from collaboost._features.table import level_text
from collaboost._messages import listed, quoted, suggestion
from collaboost._warnings import warn

Groups: TypeAlias = Iterable[Iterable[str | int]]
GroupsByColumn: TypeAlias = Mapping[str, Groups] | Mapping[int, Groups] | Mapping[str | int, Groups]


def read_groups(given: Sequence[object], name: str) -> LevelGroups:
    lists = [group for group in given if isinstance(group, Iterable) and not isinstance(group, str)]
    groups = tuple(tuple(dict.fromkeys(map(level_text, group))) for group in lists)
    if len(groups) < len(given) or not all(groups):
        raise ValueError(
            f"level_groups[{quoted(name)}] must be lists of levels, such as [['a', 'b'], ['c']]; "
            f"got {given!r}."
        )
    for level, count in Counter(level for group in groups for level in group).items():
        if count > 1:
            raise ValueError(f"level_groups puts {quoted(level)} of {quoted(name)} in two groups.")
    return groups


def with_groups(feature: Feature, groups: LevelGroups) -> Feature:
    """`feature` has every level of training. One that it lacks may be in next year's rows, or in
    another fold, so it is an error only if it looks like a slip."""
    name, known = quoted(feature.name), set(feature.levels)
    grouped = [level for group in groups for level in group]
    absent, ungrouped = [each for each in grouped if each not in known], known - set(grouped)
    for level in absent:
        is_slip = any(spellings(level) & spellings(other) for other in ungrouped)
        if is_slip or level == OTHER or len(absent) == len(grouped):
            raise ValueError(
                f"level_groups names {quoted(level)}, which is no level of {name}."
                + suggestion(level, ungrouped)
            )
    if absent:
        warn(
            f"No training row of {name} has {listed(list(map(quoted, absent)))}, which "
            "level_groups names. Check the spelling. Such rows will be scored with their group, "
            "if that has any training rows."
        )
    groups = tuple(group for group in groups if not known.isdisjoint(group))
    levels = list(feature.levels)
    for group in groups:  # Beside one of its group, in case the levels have an order.
        place = max(levels.index(level) for level in group if level in known) + 1
        levels[place:place] = [level for level in group if level not in known]
    return replace(feature, levels=tuple(levels), level_groups=groups)


def is_grouped(feature: Feature) -> Booleans:
    """By level."""
    grouped = {level for group in feature.level_groups for level in group}
    return np.array([level in grouped for level in feature.levels])


def group_leaders(feature: Feature) -> Integers:
    """For each cell up to the missing one, the first cell of its group, or else itself."""
    leaders = np.arange(feature.missing_cell + 1)
    cell_of = {level: cell for cell, level in enumerate(feature.levels)}
    for group in feature.level_groups:
        cells = [cell_of[level] for level in group]
        leaders[cells] = min(cells)
    return leaders
