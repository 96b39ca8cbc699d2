"""What a model stores for its prediction intervals."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._model.terms import Term

LEVELS = np.arange(1, 200) / 200
MOST_COVERAGE = 0.99


class Intervals(NamedTuple):
    """The intercept and the terms add up to the log of a row's spread, the size of its error."""

    terms: tuple[Term, ...]
    intercept: Floats
    multiples: Floats  # at `LEVELS`, the quantiles of the held-out errors over their spreads
    floor: float | None  # No end is lower. It is 0 if no training target was negative.
    most_coverage: float = MOST_COVERAGE  # that the number of training rows can vouch for

    def ends(self, coverage: float) -> list[float]:
        """The low and the high one, in spreads from the prediction."""
        if not (isinstance(coverage, Real) and 0 < float(coverage) <= MOST_COVERAGE):
            raise ValueError(
                f"coverage must be above 0 and at most {MOST_COVERAGE}; got {coverage!r}."
            )
        if coverage > self.most_coverage:
            raise ValueError(
                f"The model was trained on too few rows for a coverage of {coverage:g}. The most "
                f"that they allow is {self.most_coverage:g}."
            )
        shares = (1 - coverage) / 2, (1 + coverage) / 2
        return [float(np.interp(share, LEVELS, self.multiples)) for share in shares]
