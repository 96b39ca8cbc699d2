"""A decimal and the 4-byte float that stands for it, which must fall in the same cell."""

import numpy as np

from collaboost._arrays import Floats

DIGITS = 7  # A 4-byte float does not keep more.


def twins_above(cuts: Floats) -> Floats:
    """For each cut, its other form if that is larger, or else NaN.

    0.3 has 0.30000001192…, and 4.69999980926… has 4.7. Whole numbers have none, since their
    neighbours are values in their own right.
    """
    twins = np.full(len(cuts), np.nan)
    places = np.flatnonzero((cuts != np.floor(cuts)) & (np.abs(cuts) < 10**DIGITS))
    own = cuts[places]
    decimals = np.array([float(f"{cut:.{DIGITS}g}") for cut in own.tolist()])
    singles = own.astype(np.float32)
    are_twins = ((own == singles) | (own == decimals)) & (decimals.astype(np.float32) == singles)
    twins[places[are_twins]] = np.maximum(singles, decimals)[are_twins]
    # A model that has another cut between the two tells them apart.
    following = np.append(cuts, np.inf)[np.searchsorted(cuts, cuts, side="right")]
    return np.where((cuts < twins) & (twins < following), twins, np.nan)
