"""Noticing a number, such as −200 or 9999, that stands for a missing value."""

import numpy as np

from collaboost._arrays import Floats

LEAST_ROWS, LEAST_SHARE = 5, 0.005
# The gap between a code and the other values is this many times their usual spacing.
LEAST_SPACINGS = 8


def likely_codes(values: Floats) -> dict[float, int]:
    """The least or the greatest value, with its rows, if it is common and far from the rest."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 4:
        return {}
    found, least = {}, max(LEAST_ROWS, LEAST_SHARE * counts.sum())
    for end, next_in, rest in (0, 1, slice(1, None)), (-1, -2, slice(-1)):
        if counts[end] < least:
            continue
        low, high = np.quantile(distinct[rest], [0.25, 0.75])
        gap, spacing = abs(distinct[end] - distinct[next_in]), np.median(np.diff(distinct[rest]))
        is_only_negative = distinct[end] < 0 <= distinct[next_in] and len(distinct) > 10
        if is_only_negative or gap > max(high - low, LEAST_SPACINGS * spacing):
            found[float(distinct[end])] = int(counts[end])
    return found
