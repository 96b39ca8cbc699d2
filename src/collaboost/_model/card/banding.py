"""Cutting a sloped term of one output into a few bands, for a points card."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, Position
from collaboost._model.card.band_cuts import offered_cuts
from collaboost._model.core import ModelCore, fine_bands_of
from collaboost._model.fine_bands import along_axis
from collaboost._model.terms import Term, margin

# A line of the card must lower the mean squared error of the log-odds by this much.
LINE_PRICE = 0.002
# A cut costs this share more for each digit that it has beyond the roundest one.
DIGIT_PRICE = 0.25
LEAST_SHARE = 0.05  # of the rows in a band, unless jumps and the column's ends make it thinner
MOST_BANDS = {1: 10, 2: 4}  # along an axis, besides those that jumps make, by the term's axes


class Banded(NamedTuple):
    term: Term
    fine: Term  # the sloped term in narrow bands, each of which lies in one of `term`'s


class Error(NamedTuple):
    """Of a term that stands in for another. The first two are over the training rows."""

    mean: float
    variance: float
    lowest: float
    highest: float


def cut_into_bands(term: Term, model: ModelCore) -> Banded:
    """A band has the mean of the slope over its rows, so a monotone term stays monotone."""
    if not term.is_sloped:
        return Banded(term, term)
    sloped = {along: axis for along, axis in enumerate(term.axes) if isinstance(axis, KnotAxis)}
    offered = offered_cuts(term, model)
    fine = fine_bands_of(model, term, {i: np.array(list(cuts)) for i, cuts in offered.items()})
    assert fine.counts is not None
    axes, values, counts = list(term.axes), fine.values, fine.counts
    for along, axis in sloped.items():
        cuts = _choose_cuts(fine, along, offered[axis.feature], axis.jumps)
        axes[along] = bands = IntervalAxis(axis.feature, cuts, axis.special)
        members = _owners(bands, fine.axes[along]) == np.arange(bands.n_cells)[:, None]
        # The same weights serve every row of a pair, which keeps their order.
        means = members * (_shares(fine, along) + 1e-200)
        means /= means.sum(axis=1, keepdims=True)
        values = along_axis(means, values, along).take(_leaders(term, along, bands), along)
        counts = along_axis(members.astype(np.float64), counts, along)
    # Estimates deserve no fractions. Rounding the running total keeps the sum.
    whole = np.diff(np.floor(counts.cumsum() + 0.5), prepend=0).reshape(counts.shape)
    is_counted = term.counts is not None and whole.any()
    return Banded(Term(tuple(axes), values, whole if is_counted else None), fine)


def _cuts_of(axis: Axis) -> Floats:
    assert isinstance(axis, IntervalAxis)
    return axis.cuts


def _shares(term: Term, along: int) -> Floats:
    """The share of the training rows in each cell of one axis."""
    assert term.counts is not None
    return np.asarray(margin(term.counts, along) / term.counts.sum())


def _owners(axis: Axis, finer: Axis) -> Integers:
    """For each cell of the finer axis, the one that holds it."""
    if axis is finer:
        return np.arange(axis.n_cells)
    bands = np.searchsorted(_cuts_of(axis), _cuts_of(finer))
    return np.append(bands, np.arange(axis.n_values - 1, axis.n_cells))


def _leaders(term: Term, along: int, bands: IntervalAxis) -> Integers:
    """The cell whose value each takes. One that shared a knot's line shares that knot's band."""
    axis, values = term.axes[along], term.values.swapaxes(0, along)
    leaders = np.arange(bands.n_cells)
    assert isinstance(axis, KnotAxis)
    band_of = np.searchsorted(bands.cuts, axis.knots) + axis.follows_jump
    for cell in range(axis.n_values, axis.n_cells):
        same = [knot for knot in range(axis.n_values) if (values[knot] == values[cell]).all()]
        # A thin cell has no count of its own. One that training never saw has no effect either.
        if (
            same
            and term.counts is not None
            and (term.counts.take(cell, along).any() or values[cell].any())
        ):
            leaders[cell - axis.n_values + bands.n_values] = band_of[same[0]]
    return leaders


def _choose_cuts(fine: Term, along: int, steps: dict[float, float], jumps: Floats) -> Floats:
    """Every jump, and the offered cuts that give the least squared error plus their prices."""
    n_bands, is_pair = fine.axes[along].n_values, len(fine.axes) == 2
    weights = _shares(fine, along)[:n_bands]
    table = np.moveaxis(fine.values[..., 0], along, 0)[:n_bands].reshape(n_bands, -1)
    table = table * np.sqrt(_shares(fine, 1 - along) if is_pair else 1)

    # Place 0 is the column's start, the last is its end, and each other is a cut.
    cuts = np.union1d(list(steps), jumps)
    stops = np.concatenate([[0], np.searchsorted(_cuts_of(fine.axes[along]), cuts) + 1, [n_bands]])
    by_band = np.column_stack([weights, weights[:, None] * table])
    running = np.vstack([np.zeros(by_band.shape[1]), by_band.cumsum(axis=0)])
    running = running[stops.clip(0, n_bands)]
    between = running[None] - running[:, None]
    shares = between[..., 0]
    gains = (between[..., 1:] ** 2).sum(axis=-1) / shares.clip(1e-12)

    is_fixed = np.concatenate([[True], np.isin(cuts, jumps), [True]])
    n_fixed = np.cumsum(is_fixed)
    skips_a_jump = (n_fixed - is_fixed)[None] > n_fixed[:, None]
    is_thin = (shares < LEAST_SHARE * weights.sum()) | (shares <= 0)
    gains[skips_a_jump | (is_thin & ~np.outer(is_fixed, is_fixed))] = -np.inf

    sizes = np.log10([steps.get(cut, 1.0) for cut in cuts.tolist()])
    costs = np.concatenate([[0], 1 + DIGIT_PRICE * (sizes.max(initial=-np.inf) - sizes), [0]])
    price = LINE_PRICE * (MOST_BANDS[2] / 2 if is_pair else 1)  # A pair's cut adds several lines.
    most_bands = MOST_BANDS[len(fine.axes)] + len(jumps)
    while len(chosen := _best_path(gains - price * costs)) >= most_bands:
        price *= 1.5
    return cuts[np.array(chosen, np.intp) - 1]


def _best_path(gains: Floats) -> list[int]:
    """The places between the first and the last, such that the steps gain most in all."""
    best, before = np.zeros(len(gains)), np.zeros(len(gains), np.intp)
    for place in range(1, len(gains)):
        totals = best[:place] + gains[:place, place]
        best[place], before[place] = totals.max(), totals.argmax()
    path = [int(before[-1])]
    while path[-1]:
        path.append(int(before[path[-1]]))
    return path[-2::-1]


def error_of(stand_in: Term, term: Term, fine: Term, features: tuple[Feature, ...]) -> Error:
    """`stand_in` has the axes that `cut_into_bands` gave for `term`, and `fine` came with them."""
    errors = stand_in.values[np.ix_(*map(_owners, stand_in.axes, fine.axes))] - fine.values
    mean = Term(fine.axes, errors, fine.counts).mean[0]
    variance = Term(fine.axes, (errors - mean) ** 2, fine.counts).mean[0]
    # Between knots and cuts the error is straight, so its extremes are next to them.
    sloped, banded = [], []
    for along, (axis, bands) in enumerate(zip(term.axes, stand_in.axes)):
        shape = (-1, *[1] * (len(term.axes) - 1 - along))
        if isinstance(axis, KnotAxis):
            ends = np.append(axis.knots, _cuts_of(bands))
            beside = (np.nextafter(ends, side) for side in (-np.inf, np.inf))
            probes = np.concatenate([ends, *beside, axis.special, [np.nan]]).reshape(shape)
            sloped.append(axis.locate(features[axis.feature], probes))
            banded.append(bands.locate(features[axis.feature], probes))
        else:
            sloped.append(Position(np.arange(axis.n_cells).reshape(shape), None))
            banded.append(sloped[-1])
    anywhere = stand_in.at(banded) - term.at(sloped)
    return Error(float(mean), float(variance), float(anywhere.min()), float(anywhere.max()))
