"""The log loss, for two classes and for more."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from collaboost._arrays import Floats, Integers, Target, Values
from collaboost._features.target import indices_among
from collaboost._losses.base import Calibration, HeldOutScores, Label, Loss, LossFields, Scaling
from collaboost._messages import listed, quoted

# Stumps that cancel leave rounding error behind, which must not decide a class.
TIE = 1e-12
# The slope has a normal prior about 1 with this precision, so few rows leave it alone.
SLOPE_PRECISION, SLOPES = 50.0, (0.5, 2.0)
CALIBRATION_STEPS = 5


@dataclass(frozen=True, eq=False)
class LogLoss(Loss):
    """A target holds each row's index in `classes`."""

    classes: Values
    title = "Log loss"
    score_metric = "accuracy"
    has_known_dispersion = True

    @property
    def labels(self) -> list[Label]:
        return list(self.classes.tolist())

    def model_fields(self) -> LossFields:
        return {"link": self.link_name, "classes": self.classes, "loss": None}

    def encode(self, y: Values) -> Target:
        try:
            return indices_among(y, self.classes)
        except KeyError as error:
            known = listed(list(map(quoted, self.labels)))
            raise ValueError(
                f"The label {error} is not among the model's classes: {known}."
            ) from None

    def strata(self, target: Target) -> Integers:
        return target.astype(np.int16, copy=False)

    @abstractmethod
    def _base_scores(self, log_totals: Floats) -> Floats: ...

    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        totals = np.bincount(self.strata(target), weights, len(self.classes))
        # A cluster's block may lack a rare class.
        start = self._base_scores(np.log(np.where(totals > 0, totals, 0.5)))
        if offset is not None:  # A first guess, which the members refine.
            start -= np.average(offset, axis=0, weights=weights)
        return Scaling(start=start)

    def calibrate(self, held_out: HeldOutScores) -> Calibration:
        """Stopping early leaves scores too timid. Newton's method finds the slope to mend that."""
        # A class with no scored row would be calibrated out of existence.
        if len(np.unique(held_out.target)) < len(self.classes):
            return super().calibrate(held_out)
        prior = np.append(SLOPE_PRECISION, np.ones(self.n_outputs))
        return self.fit_calibration(held_out, prior, SLOPES, CALIBRATION_STEPS)

    def fit_calibration(
        self, held_out: HeldOutScores, prior: Floats, slopes: tuple[float, float], n_steps: int
    ) -> Calibration:
        """`prior` has the precisions of the slope about 1, and of the shifts about 0."""
        n_outputs, learnt = self.n_outputs, held_out.learnt
        found = Calibration(1.0, np.zeros(n_outputs))
        weights = held_out.weights[:, None]
        truth = held_out.target[:, None] == np.arange(len(self.classes))[-n_outputs:]
        for _ in range(n_steps):
            chances = self.probabilities(found.apply(held_out).scores)[:, -n_outputs:]
            errors, weighted = weights * (truth - chances), weights * chances
            by_slope = weighted * (learnt - (chances * learnt).sum(axis=1, keepdims=True))
            hessian = np.diag(prior + np.append((by_slope * learnt).sum(), weighted.sum(axis=0)))
            hessian[0, 1:] = hessian[1:, 0] = by_slope.sum(axis=0)
            hessian[1:, 1:] -= np.einsum("ij,ik->jk", weighted, chances)
            negative_gradient = np.append((errors * learnt).sum(), errors.sum(axis=0))
            negative_gradient -= prior * np.append(found.slope - 1, found.shift)
            step = np.linalg.solve(hessian, negative_gradient)
            step /= max(1.0, np.abs(step).max())
            slope = float(np.clip(found.slope + step[0], *slopes))
            found = Calibration(slope, found.shift + step[1:])
            if np.abs(step).max() < 1e-10:
                break
        return found

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return deviance / dispersion

    @abstractmethod
    def likeliest(self, scores: Floats) -> Integers:
        """The index of each row's class."""

    def predict(self, scores: Floats) -> Values:
        return self.classes[self.likeliest(scores)]
