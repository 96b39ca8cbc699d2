"""The engine works in float32 on targets of about unit size. This maps to that scale and back."""

from dataclasses import dataclass

import numpy as np

from collaboost._compute.jit import Array
from collaboost._losses.links import Link
from collaboost._losses.objectives import Huber, LogLoss, Objective, Poisson


@dataclass(frozen=True)
class Scaling:
    """The model's score is `shift + scale × the engine's`, and starts at `base` in the engine's."""

    objective: Objective
    link: Link
    base: Array
    shift: float = 0.0
    scale: float = 1.0
    loss_unit: float = 1.0

    def to_engine(self, target: Array, offset: Array | None) -> tuple[Array, Array]:
        """The target, and the rows × outputs scores to start from."""
        if self.link == "log" and (target < 0).any():
            raise ValueError("The Poisson loss needs a target that is never negative.")
        start = np.broadcast_to(self.base, (len(target), len(self.base)))
        if self.link == "identity":
            plain = target if offset is None else target - offset[:, 0]
            return np.clip((plain - self.shift) / self.scale, -1e15, 1e15), start
        return target / self.loss_unit, start if offset is None else start + offset

    @property
    def intercept(self) -> Array:
        return self.shift + self.scale * self.base


def for_classes(n_classes: int, labels: Array, weights: Array, offset: Array | None) -> Scaling:
    totals = np.bincount(labels, weights, n_classes)
    logs = np.log(np.where(totals > 0, totals, 0.5))  # A cluster's block may lack a rare class.
    base = logs[1:] - logs[0] if n_classes == 2 else logs - logs.mean()
    if offset is not None:  # A first guess, which the members refine.
        base -= np.average(offset, axis=0, weights=weights)
    return Scaling(LogLoss(len(base)), "logit" if n_classes == 2 else "softmax", base)


def for_quantity(loss: str, target: Array, weights: Array, offset: Array | None) -> Scaling:
    shifts = np.zeros(len(target)) if offset is None else offset[:, 0]
    if loss == "poisson":
        mean, top = float(np.average(target, weights=weights)), shifts.max()
        if mean <= 0:
            raise ValueError("The Poisson loss needs a target that is never negative, nor all 0.")
        base = -top - np.log(np.average(np.exp(shifts - top), weights=weights))
        return Scaling(Poisson(), "log", np.array([base]), float(np.log(mean)), loss_unit=mean)
    plain = target - shifts
    centre = float(np.median(plain) if loss == "huber" else np.average(plain, weights=weights))
    distances = np.abs(plain - centre)
    if loss == "huber":
        spread = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        return Scaling(Huber(), "identity", np.zeros(1), centre, spread, spread)
    largest = float(distances.max()) or 1.0
    spread = largest * float(np.average((distances / largest) ** 2, weights=weights)) ** 0.5 or 1.0
    return Scaling(Objective(), "identity", np.zeros(1), centre, spread, min(spread, 1e150) ** 2)
