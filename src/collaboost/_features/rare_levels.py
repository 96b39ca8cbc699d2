"""Which levels a model may name, and how it tells a misspelt level from a rare one."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import OTHER, Feature, RareLevels
from collaboost._features.table import Table

USUAL_CELL_SIZE, SMALL_TABLE_SHARE = 10, 0.1
# The paper's learners keep every level, unless so many are rare, or occur once.
MANY_RARE, MANY_SINGLE = 50, 20
# How often a batch from the training population may seem to have new levels.
FALSE_ALARMS = 1e-4
# Shorter words that differ in one letter are usually different words.
LONG_WORD = re.compile(r"[^\W\d_]{5,}")


def least_observations(option: float | None, n_observations: float) -> float:
    """From `min_cell_size`, which is None for "auto"."""
    if option is None:
        return min(USUAL_CELL_SIZE, SMALL_TABLE_SHARE * n_observations)
    return option * n_observations if option < 1 else option


class Observed(NamedTuple):
    """What each row stands for."""

    observations: Floats | None = None
    groups: Integers | None = None

    def totals(self, n_rows: int) -> "Totals":
        observations = n_rows if self.observations is None else float(self.observations.sum())
        return Totals(
            n_rows, observations, 0 if self.groups is None else len(np.unique(self.groups))
        )


class Totals(NamedTuple):
    rows: int = 0
    observations: float = 0
    groups: int = 0


@dataclass(frozen=True)
class LevelCounts:
    rows: Counter[str]
    observations: Counter[str]
    groups: Counter[str]  # empty if the rows have no groups

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        return LevelCounts(*(own + vars(other)[name] for name, own in vars(self).items()))


NO_LEVELS = LevelCounts(Counter(), Counter(), Counter())


def groups_by_code(codes: Integers, groups: Integers, n_codes: int) -> Integers:
    """How many groups have each code. The groups are numbered from 0."""
    return np.bincount(
        np.unique(groups.astype(np.int64) * n_codes + codes) % n_codes, None, n_codes
    )


def count_levels(table: Table, column: int, observed: Observed) -> LevelCounts:
    levels = table.levels[column]
    codes = np.nan_to_num(table.values[:, column], nan=len(levels)).astype(np.intp)

    def by_level(counts: Floats | Integers) -> Counter[str]:
        return Counter({level: count for level, count in zip(levels, counts.tolist()) if count})

    rows = observations = by_level(np.bincount(codes))
    if observed.observations is not None:
        observations = by_level(np.bincount(codes, observed.observations))
    if observed.groups is None:
        return LevelCounts(rows, observations, Counter())
    groups = groups_by_code(codes, observed.groups, len(levels) + 1)
    return LevelCounts(rows, observations, by_level(groups))


class Naming(NamedTuple):
    """How many observations must share a value before a model may store it."""

    totals: Totals
    min_cell_size: float | None
    as_in_paper: bool

    @property
    def least(self) -> float:
        return least_observations(self.min_cell_size, self.totals.observations)

    @property
    def least_groups(self) -> float:
        return self.totals.groups and least_observations(self.min_cell_size, self.totals.groups)

    def rare(self, counts: LevelCounts) -> set[str]:
        """A share sets the size of cells. A level in one needs only the usual number for a name."""
        usual = self._replace(min_cell_size=None) if (self.min_cell_size or 1) < 1 else self
        least, found = min(self.least, usual.least), counts.observations
        least_groups = min(self.least_groups, usual.least_groups)
        rare = {v for v, n in found.items() if n < least or counts.groups[v] < least_groups}
        is_like_id = len(rare) > MANY_RARE or sum(found[v] <= 1 for v in rare) > MANY_SINGLE
        return rare if is_like_id or not self.as_in_paper else set()

    def summary(self, rows: Collection[float]) -> RareLevels:
        """From the rows of each unnamed level. It is rounded up, and gives no small count."""
        shares = (max(n, self.least) / self.totals.rows for n in (sum(rows), max(rows)))
        return RareLevels(*(min(1.0, float(f"{1.05 * share:.2g}")) for share in shares))

    def pooled(self, feature: Feature, counts: LevelCounts) -> Feature:
        """For training, with one last level in place of the rare ones. Ordered levels keep their
        places, so that a monotone constraint can hold them, and those that the caller has grouped
        keep their names."""
        rare = self.rare(counts).difference(*feature.level_groups)
        if not rare or (feature.is_ordered and not self.as_in_paper):
            return feature
        rare |= {OTHER} & counts.rows.keys()
        named = [level for level in feature.levels if level not in rare]
        if not named:
            return Feature(feature.name, "ignored", has_missing=feature.has_missing)
        summary = self.summary([counts.rows[level] for level in rare])
        return replace(feature, levels=(*named, OTHER), rare=summary)


def unexpected_levels(feature: Feature, unnamed: Counter[str], n_rows: int) -> Counter[str]:
    """Those of a batch's unnamed levels that cannot be among the rare ones of training: they are
    too common, one by one or together, or they are nearly spelled as a named level."""
    from scipy.special import bdtrc

    if (rare := feature.rare) is None:
        return unnamed
    # A share is itself an estimate, and new rows bring rare levels of their own.
    if (
        bdtrc(unnamed.total() - 1, n_rows, min(1, 2 * rare.share, (1 + rare.share) / 2))
        < FALSE_ALARMS
    ):
        return unnamed
    chances = bdtrc(np.array(list(unnamed.values())) - 1, n_rows, min(1, 2 * rare.largest))
    named = {spelling for level in feature.levels for spelling in spellings(level)}
    return Counter(
        {
            level: count
            for (level, count), chance in zip(unnamed.items(), chances.tolist())
            if chance < FALSE_ALARMS * rare.largest or not named.isdisjoint(spellings(level))
        }
    )


def spellings(level: str) -> set[str]:
    """Two levels share one if they differ only in capitals, in spaces, or in one slip in a word."""
    text = level.casefold()
    places = (place for word in LONG_WORD.finditer(text) for place in range(*word.span()))
    return {"".join(each.split()) for each in (text, *(text[:i] + text[i + 1 :] for i in places))}
