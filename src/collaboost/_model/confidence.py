"""Confidence intervals of a term's effects. docs/validation.md says what they mean."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._checks import check_between
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, Position, cell_values
from collaboost._model.interpolation import interpolate, sum_into_cells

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


def correlations_of(covariances: Floats) -> Floats:
    """Cells × cells × outputs, from outputs × cells × cells. More digits only swell the file."""
    errors = np.sqrt(np.einsum("oaa->oa", covariances).clip(1e-200))
    found = covariances / errors[:, None] / errors[..., None]
    return np.asarray(found.transpose(1, 2, 0).clip(-1, 1).round(6))


class Confidence(NamedTuple):
    """Its intervals are stretched to hold the model's own `effects`."""

    axes: tuple[Axis, ...]  # over the term's features, with bands or knots of their own
    pointwise: Estimate  # over those axes
    by_cell: Estimate  # of the effect at a knot, or of its mean over the rows that share a value
    # Of the errors, for Student's t. Older pickles lack it: theirs come from 16 members.
    degrees_of_freedom: float = 15.0
    correlations: Floats | None = None  # of `by_cell`: the cells' dimensions twice, then outputs

    def of_sums(self, weights: Floats) -> Estimate:
        """Of each row of `weights`, which weighs the cells. Without correlations, the errors are
        the largest that any could give, which is exact for the difference of a term's two cells."""
        values, errors = (table.reshape(weights.shape[1], -1) for table in self.by_cell)
        is_unknown = np.isinf(errors)
        found = np.abs(weights) @ np.where(is_unknown, 0, errors)
        if self.correlations is not None:
            variances = np.einsum(
                "sa,abo,sb->so", weights, self._covariances, weights, optimize=True
            )
            found = np.sqrt(variances.clip(0))
        return Estimate(weights @ values, np.where((weights != 0) @ is_unknown, np.inf, found))

    @property
    def _covariances(self) -> Floats:
        """Cells × cells × outputs."""
        assert self.correlations is not None
        errors = np.nan_to_num(self.by_cell.errors, posinf=0).reshape(
            -1, self.correlations.shape[-1]
        )
        return np.asarray(self.correlations.reshape(-1, *errors.shape) * errors * errors[:, None])

    def against(
        self, base: Sequence[Position], axes: Sequence[Axis], features: Sequence[Feature]
    ) -> "Confidence":
        """Of each effect less that at `base`, which lies along the term's own `axes`."""
        shape = self.by_cell.values.shape
        weights = sum_into_cells(base, np.ones(1), shape[:-1]).ravel()
        differences = np.eye(len(weights)) - weights
        at_base, by_cell = self.of_sums(weights[None]), self.of_sums(differences)
        errors, correlations = self.pointwise.errors + at_base.errors[0], None
        if self.correlations is not None:
            # A point varies with the base as the cells around it do.
            points = np.ix_(*(cell_values(finer, features[finer.feature]) for finer in self.axes))
            places = [a.locate(features[a.feature], own) for a, own in zip(axes, points)]
            shared = interpolate((weights @ self._covariances).reshape(shape), places)
            errors = np.sqrt(
                (self.pointwise.errors**2 + at_base.errors[0] ** 2 - 2 * shared).clip(0)
            )
            moved = differences @ self._covariances.transpose(2, 0, 1) @ differences.T
            correlations = correlations_of(moved).reshape(self.correlations.shape)
        return self._replace(
            pointwise=Estimate(self.pointwise.values - at_base.values[0], errors),
            by_cell=Estimate(*(table.reshape(shape) for table in by_cell)),
            correlations=correlations,
        )

    def cell_ends(self, effects: Floats, level: float) -> tuple[Floats, Floats]:
        return self._ends(self.by_cell, effects, level)

    def ends_at(
        self, positions: Sequence[Position], effects: Floats, level: float
    ) -> tuple[Floats, Floats]:
        """For rows at these positions along `axes`."""
        return self._ends(self.pointwise.at(positions), effects, level)

    def reach(self, errors: Floats, level: float) -> Floats:
        """Half the width of an interval."""
        from scipy.special import stdtrit

        check_between("level", level, 0, 1)
        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)) * errors

    def _ends(self, estimate: Estimate, effects: Floats, level: float) -> tuple[Floats, Floats]:
        reach = self.reach(estimate.errors, level)
        low, high = estimate.values - reach, estimate.values + reach
        return np.minimum(low, effects), np.maximum(high, effects)
