"""Confidence intervals of a term's effects. docs/validation.md says what they mean."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._checks import check_between
from collaboost._model.axes import Axis

# Each error is the spread of 16 members on orthogonal halves of the rows.
DEGREES_OF_FREEDOM = 15
USUAL_LEVEL = 0.95  # of tables and plots


class Estimate(NamedTuple):
    """Effects from a fit with little smoothing, and their standard errors."""

    values: Floats
    errors: Floats  # infinite for a value that training never saw

    def ends(self, effects: Floats, level: float) -> tuple[Floats, Floats]:
        """The intervals are stretched to hold the model's own `effects`."""
        from scipy.special import stdtrit

        check_between("level", level, 0, 1)
        reach = float(stdtrit(DEGREES_OF_FREEDOM, (1 + level) / 2)) * self.errors
        return np.minimum(self.values - reach, effects), np.maximum(self.values + reach, effects)

    def at(self, cells: tuple[Integers, ...]) -> "Estimate":
        return Estimate(self.values[cells], self.errors[cells])


class Confidence(NamedTuple):
    axes: tuple[Axis, ...]  # at least as fine as the term's
    pointwise: Estimate  # over those axes
    by_cell: Estimate  # of the mean effect over the rows that share a value of the term
