"""Newton's method, for a concave function of a few coefficients that is given by its derivatives.

It fits what checks a finished model: a calibration slope, or a GLM or a Cox model of its cells.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats

MOST_STEPS = 100
# Over the function's scale: the gain at which to stop, and a ridge for where the hessian is 0.
PRECISION = 1e-12
# The rows say nothing along a direction with less than this share of the largest information.
LEAST_INFORMATION = 1e-9
# A coefficient moves by at most this, or by as far as it has come. From a rare outcome a step
# could otherwise go so far that the derivatives vanish.
LARGEST_STEP = 2.0
# A step may go past the highest point, until the slope is this share of the first one.
OVERSHOOT = 0.6


class Derivatives(NamedTuple):
    gradient: Floats
    information: Floats  # the negative hessian, or its expectation


class Maximum(NamedTuple):
    coefficients: Floats
    is_settled: bool


def maximise(derivatives: Callable[[Floats], Derivatives], size: int, scale: float) -> Maximum:
    """From `size` zeros. `scale` is the information of a column of ones, or about that."""
    point: Floats = np.zeros(size)
    here = derivatives(point)
    for _ in range(MOST_STEPS):
        for step in _ever_shorter_steps(here, PRECISION * scale):
            if (promise := here.gradient @ step) <= PRECISION * scale:
                return Maximum(point + step, is_settled=True)
            if (np.abs(step) <= np.abs(point).clip(LARGEST_STEP)).all():
                there = derivatives(point + step)
                if there.gradient @ step >= -OVERSHOOT * promise:
                    break
        else:
            break
        point, here = point + step, there
    return Maximum(point, is_settled=False)


def _ever_shorter_steps(here: Derivatives, ridge: float) -> Iterator[Floats]:
    """Newton's first. Levenberg's damping then holds back the directions that few rows bear on,
    so that the others still settle."""
    sizes, directions = np.linalg.eigh(here.information)
    sizes = sizes.clip(0) + ridge
    is_known = sizes > LEAST_INFORMATION * sizes[-1]
    sizes, directions = sizes[is_known], directions[:, is_known]
    for n_doublings in range(MOST_STEPS):
        damping = sizes[0] * (2.0**n_doublings - 1)
        yield directions @ (here.gradient @ directions / (sizes + damping))
