"""Stored counts of a column or a score, with none that rests on too few observations.

`sizes` are observations, in multiples of the least that a figure may rest on.
"""

import numpy as np

from collaboost._arrays import Booleans, Floats
from collaboost._features.feature import Feature
from collaboost._features.level_groups import group_leaders
from collaboost._metrics.coarse_quality import spaced
from collaboost._model.distributions import Distribution

# Sums of groups' shares and of knots' shares are not exact.
NEARLY = 1 - 1e-9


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


def cuts_between(sizes: Floats) -> Booleans:
    """Which of the cuts between some bands to keep, so that each band has a size of at least 1."""
    return spaced(np.append(0, np.cumsum(sizes)), 1)[1:-1]
