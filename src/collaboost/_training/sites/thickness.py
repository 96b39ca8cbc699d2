"""When a set of a site's rows is large enough for a sum over it to be sent."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers

FEWEST_OF_AN_OUTCOME, ROWS_PER_PARAMETER = 3, 3  # as in DataSHIELD


class Thickness(NamedTuple):
    """A sum of errors over rows that all have one outcome, but for a single claim, is that claim.
    So a set needs `least` rows, and either none or a few of the `telling` ones."""

    least: int
    telling: Booleans  # by row

    @property
    def least_telling(self) -> int:
        return min(self.least, FEWEST_OF_AN_OUTCOME)

    def counts(self, sets: Integers, n_sets: int) -> Floats:
        """(rows, telling rows) × sets, from each row's set."""
        return np.array(
            [np.bincount(s, minlength=n_sets) for s in (sets, sets[self.telling])], float
        )

    def is_thick(self, counts: Floats) -> Booleans:
        rows, telling = counts
        return np.asarray((rows >= self.least) & ((telling == 0) | (telling >= self.least_telling)))

    def has_thin(self, counts: Floats) -> bool:
        return bool((~self.is_thick(counts) & (counts[0] > 0)).any())
