"""How the training rows were spread over each column and over the score, for measuring drift."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature

N_BANDS = 10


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
    sized = [(each, 1) for each in list.copy(found["scores"])]
    for feature, each in zip(features, found["columns"]):
        if each is not None and feature.kind != "ignored":
            sized.append((each, feature.missing_cell + 1 + bool(feature.rare) - len(feature.cuts)))
    for each, n_more in sized:
        cuts, weights = np.array(each["cuts"]), np.array(each["weights"])
        are_numbers = cuts.dtype.kind in "fi" and weights.dtype.kind in "fi" and cuts.ndim == 1
        if not are_numbers or weights.shape != (len(cuts) + n_more,):
            raise ValueError("a distribution has the wrong size")
        if (np.diff(cuts) < 0).any() or weights.min() < 0 or not weights.any():
            raise ValueError("a distribution is wrong")
