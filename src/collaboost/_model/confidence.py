"""Confidence intervals of a term's effects. docs/validation.md says what they mean."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._checks import check_between
from collaboost._model.axes import Axis, Position
from collaboost._model.interpolation import interpolate

USUAL_LEVEL = 0.95  # of tables and plots


class Estimate(NamedTuple):
    """Effects from a fit with little smoothing, and their standard errors."""

    values: Floats
    errors: Floats  # infinite for a value that training never saw

    def at(self, positions: Sequence[Position]) -> "Estimate":
        is_unknown = np.isinf(self.errors)
        errors = interpolate(np.where(is_unknown, 0, self.errors), positions)
        errors[interpolate(is_unknown.astype(np.float64), positions) > 0] = np.inf
        return Estimate(interpolate(self.values, positions), errors)


class Confidence(NamedTuple):
    """Its intervals are stretched to hold the model's own `effects`."""

    axes: tuple[Axis, ...]  # over the term's features, with bands or knots of their own
    pointwise: Estimate  # over those axes
    by_cell: Estimate  # of the effect at a knot, or of its mean over the rows that share a value
    # Of the errors, for Student's t. Older pickles lack it: theirs come from 16 members.
    degrees_of_freedom: float = 15.0

    def cell_ends(self, effects: Floats, level: float) -> tuple[Floats, Floats]:
        return self._ends(self.by_cell, effects, level)

    def ends_at(
        self, positions: Sequence[Position], effects: Floats, level: float
    ) -> tuple[Floats, Floats]:
        """For rows at these positions along `axes`."""
        return self._ends(self.pointwise.at(positions), effects, level)

    def _ends(self, estimate: Estimate, effects: Floats, level: float) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        check_between("level", level, 0, 1)
        reach = float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)) * estimate.errors
        low, high = estimate.values - reach, estimate.values + reach
        return np.minimum(low, effects), np.maximum(high, effects)
