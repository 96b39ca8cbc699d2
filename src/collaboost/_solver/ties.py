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
        first, lines = own[0, 0], (box.sum(axis=1), box.sum(axis=0))
        whole = lines[0].sum(axis=0)
        most_gain = (whole[-2] - (unsplit := fit(whole))) / 2  # with each point by itself
        if own.size > 1 and whole[-1] >= 2 * least and most_gain > price:
            # The cuts between rows come first, and then those between columns.
            before = np.concatenate([each[:-1].cumsum(axis=0) for each in lines])
            after = np.concatenate([each[:0:-1].cumsum(axis=0)[::-1] for each in lines])
            gains = (fit(before) + fit(after) - unsplit) / 2
            gains[np.minimum(before[:, -1], after[:, -1]) < least] = -np.inf
            if np.isfinite(gains[best := int(gains.argmax())]):
                along = int(best >= len(box) - 1)
                place = best + 1 - along * (len(box) - 1)
                sides = ((slice(None),) * along + (each,) for each in np.s_[:place, place:])
                worth = gains[best] - price + sum(split(box[at], own[at]) for at in sides)
                if worth > 0:
                    return float(worth)
        own[...] = first
        return 0.0

    split(sums, leaves)
    return np.unique(leaves, return_inverse=True)[1].reshape(leaves.shape)
