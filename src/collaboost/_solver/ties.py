"""Which points of a grid share a value, so that none rests on too few observations."""

import numpy as np

from collaboost._arrays import Floats, Integers


def rectangles(
    values: Floats, weights: Floats, observations: Floats, least: float, price: float
) -> Integers:
    """A number for each point of a grid of two axes, whose `values` have outputs too.

    The grid is split for as long as both sides have `least` observations. Splits are undone from
    the last, where they gain less than their price.
    """
    n_outputs = values.shape[-1]
    sums = np.dstack(
        [weights * values, weights + 1e-300, (weights * values**2).sum(axis=2), observations]
    )
    leaves = np.arange(observations.size).reshape(observations.shape)

    def fit(totals: Floats) -> Floats:
        return np.asarray((totals[..., :n_outputs] ** 2 / totals[..., n_outputs:-2]).sum(axis=-1))

    def split(box: Floats, own: Integers) -> float:
        """Its worth, after the price. Each leaf is numbered by its first point."""
        first, best, choice = own[0, 0], -np.inf, None
        whole = box.sum(axis=(0, 1))
        most_gain = (whole[-2] - fit(whole)) / 2  # with each point by itself
        can_split = whole[-1] >= 2 * least and most_gain > price
        for along in (along for along in (0, 1) if can_split and box.shape[along] > 1):
            lines = box.sum(axis=1 - along)
            before, after = lines[:-1].cumsum(axis=0), lines[:0:-1].cumsum(axis=0)[::-1]
            gains = (fit(before) + fit(after) - fit(whole)) / 2
            gains[np.minimum(before[:, -1], after[:, -1]) < least] = -np.inf
            if gains.max() > best:
                best, choice = gains.max(), (along, int(gains.argmax()) + 1)
        if choice is not None:
            along, place = choice
            sides = ((slice(None),) * along + (each,) for each in np.s_[:place, place:])
            if (worth := best - price + sum(split(box[at], own[at]) for at in sides)) > 0:
                return float(worth)
        own[...] = first
        return 0.0

    split(sums, leaves)
    return np.unique(leaves, return_inverse=True)[1].reshape(leaves.shape)
