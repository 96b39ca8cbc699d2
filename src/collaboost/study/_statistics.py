"""Means with their uncertainty."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


class Estimate(NamedTuple):
    """A mean, its standard error, and the ends of its 95% interval.

    Examples
    --------
    >>> Estimate(0.5, 0.1, 0.3, 0.7).high
    0.7
    """

    mean: float
    standard_error: float
    low: float
    high: float


def estimate(values: ArrayLike, test_to_train: float = 0.0) -> Estimate:
    """With overlapping training sets, give the ratio of test rows to training rows.

    The variance is then corrected as by Nadeau and Bengio (Machine Learning 52, 2003).
    """
    sample = np.asarray(values, float)
    mean = float(sample.mean())
    if len(sample) < 2:
        return Estimate(mean, np.nan, np.nan, np.nan)
    error = float(np.sqrt(sample.var(ddof=1) * (1 / len(sample) + test_to_train)))
    reach = float(stats.t.ppf(0.975, len(sample) - 1)) * error
    return Estimate(mean, error, mean - reach, mean + reach)
