"""How the training rows were spread over each column and over the score, for measuring drift."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.feature import Feature
from collaboost._features.level_groups import group_leaders
from collaboost._metrics.coarse_quality import spaced

N_BANDS = 10
# Sums of groups' shares and of knots' shares are not exact.
NEARLY = 1 - 1e-9


class Distribution(TypedDict):
    """The weight in each interval or level, and then for a column in its other cells: special
    values, missing values, and rare levels if it has any."""

    cuts: list[float]
    weights: list[float]


class Distributions(TypedDict):
    columns: list[Distribution | None]
    scores: list[Distribution]  # by output, without any offset. It is empty if they are unknown.


def band_ends(weights: Floats) -> Integers:
    """Which of some ordered cells end a tenth of the weight. Up to ten cells are a band each."""
    filled = np.flatnonzero(weights)
    if len(filled) <= N_BANDS:
        return filled[:-1]
    shares = np.cumsum(weights) / weights.sum()
    ends = np.searchsorted(shares, np.arange(1, N_BANDS) / N_BANDS - 1e-9)
    return np.unique(np.minimum(ends, filled[-2]))


def _by_band(weights: Floats, ends: Integers) -> list[float]:
    return list(np.add.reduceat(weights, np.append(0, ends + 1)).round(6).tolist())


def column_distribution(feature: Feature, counts: Floats) -> Distribution | None:
    """`counts` are by the feature's cells, up to the missing one."""
    if feature.kind == "ignored":
        return None
    if feature.kind == "categorical":
        return {"cuts": [], "weights": counts.round(6).tolist()}
    intervals, others = np.split(counts, [len(feature.cuts) + 1])
    ends = band_ends(intervals)
    ends = ends[np.isfinite(feature.cuts[ends])]
    weights = _by_band(intervals, ends) + others.round(6).tolist()
    return {"cuts": feature.cuts[ends].tolist(), "weights": weights}


def score_distributions(scores: Floats, weights: Floats) -> list[Distribution]:
    """A cut is between two scores, so rounding cannot move rows across it."""
    found: list[Distribution] = []
    for own in scores.T:
        order = np.argsort(own)
        ordered = own[order]
        is_first = np.append(True, np.diff(ordered) > 1e-9 * np.abs(ordered).max())
        firsts = np.flatnonzero(is_first)
        totals = np.add.reduceat(weights[order].astype(float), firsts)
        ends = band_ends(totals)
        cuts = (ordered[firsts[ends + 1] - 1] + ordered[firsts[ends + 1]]) / 2
        found.append({"cuts": cuts.tolist(), "weights": _by_band(totals, ends)})
    return found


def distributions_of(
    features: Sequence[Feature], counts: Sequence[Floats], scores: list[Distribution]
) -> Distributions:
    columns = [(f, own) for f, own in zip(features, counts) if f.calendar is None]
    return {"columns": [column_distribution(*each) for each in columns], "scores": scores}


def check_distributions(found: Distributions, features: Sequence[Feature], n_outputs: int) -> None:
    """Whether what a file held fits the model."""
    if len(found["columns"]) != len(features) or len(found["scores"]) not in (0, n_outputs):
        raise ValueError("the distributions do not match the model")
    sized = [(each, 1) for each in found["scores"]]
    for feature, each in zip(features, found["columns"]):
        if each is not None and feature.kind != "ignored":
            sized.append((each, feature.missing_cell + 1 + bool(feature.rare) - len(feature.cuts)))
    for each, n_more in sized:
        cuts, weights = np.array(each["cuts"]), np.array(each["weights"])
        if len(weights) != len(cuts) + n_more:
            raise ValueError("a distribution has the wrong size")
        if (np.diff(cuts) < 0).any() or weights.min() < 0 or not weights.any():
            raise ValueError("a distribution is wrong")


def to_largest(weights: Floats, sizes: Floats) -> Floats:
    """With the weight of thin cells in the largest one."""
    hosts = np.where(sizes < 1, sizes.argmax(), np.arange(len(sizes)))
    return np.bincount(hosts, weights, len(sizes)).astype(float)


def to_largest_level(feature: Feature, weights: Floats, sizes: Floats) -> Floats:
    """A thin level is counted within its own group, if the caller gave it one."""
    weights, sizes, leaders = weights.copy(), sizes.copy(), group_leaders(feature)
    for leader in np.flatnonzero(np.bincount(leaders) > 1):
        own = np.flatnonzero(leaders == leader)
        weights[own], sizes[own] = (to_largest(each[own], sizes[own]) for each in (weights, sizes))
    return to_largest(weights, sizes)


def wide_bands(known: Distribution, sizes: Floats) -> Distribution:
    cuts = np.array(known["cuts"])
    is_kept = cuts_between(sizes[: len(cuts) + 1])
    starts = np.flatnonzero(np.concatenate([[True], is_kept, np.ones(len(sizes) - len(cuts) - 1)]))
    weights = to_largest(*(np.add.reduceat(each, starts) for each in (known["weights"], sizes)))
    return {"cuts": cuts[is_kept].tolist(), "weights": weights.round(6).tolist()}


def wide_score_bands(known: Distribution, least_share: float) -> Distribution:
    return wide_bands(known, np.divide(known["weights"], least_share * sum(known["weights"])))


def cuts_between(sizes: Floats, least: float = 1) -> Booleans:
    """Which of the cuts between some bands to keep, so that each has a size of at least `least`."""
    return spaced(np.append(0, np.cumsum(sizes)), least)[1:-1]
