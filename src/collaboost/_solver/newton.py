"""Minimising the loss plus a ridge penalty over a basis.

The objective is `loss(scores) + Σ penalty · (coefficient − prior mean)² / 2`. Its gradient is
always exact. The Gram matrix only guides the steps, so it may be old, sampled or blind to links
between classes.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from collaboost._arrays import Floats
from collaboost._solver.sums import Scores, Sums
from collaboost._solver.tables import Layout, Table

# From a negative gradient to about Newton's step.
Solve: TypeAlias = Callable[[Floats], Floats]

MOST_STEPS, MOST_HALVINGS = 25, 30
# A step may go past the lowest point, until the slope is this share of the first one.
OVERSHOOT = 0.6


class Design:
    """Tables, each with a basis of cells × functions."""

    def __init__(self, tables: Sequence[Table], bases: Sequence[Floats]) -> None:
        self.tables, self.layout, self.bases = tables, Layout(tables), bases
        self.starts = np.cumsum([0, *(basis.shape[1] for basis in bases)])

    @cached_property
    def slices(self) -> list[slice]:
        return list(map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist()))

    def scores(self, coefficients: Floats) -> Scores:
        values = [basis @ coefficients[own] for basis, own in zip(self.bases, self.slices)]
        return Scores(self.layout, np.concatenate(values))

    def gradient(self, sums: Sums, coefficients: Floats, fold: int | None = None) -> Floats:
        """The loss's negative gradient, as functions × outputs."""
        return self.by_function(sums.gradient(self.scores(coefficients), fold))

    def by_function(self, by_cell: Floats) -> Floats:
        by_table = zip(self.bases, self.layout.split(by_cell))
        return np.concatenate([basis.T @ own for basis, own in by_table])


class Prior(NamedTuple):
    means: Floats  # functions × outputs
    penalties: Floats  # by function

    def pull(self, coefficients: Floats) -> Floats:
        """The penalty's negative gradient."""
        return self.penalties[:, None] * (self.means - coefficients)


class Minimum(NamedTuple):
    coefficients: Floats
    gain: float  # about how far the objective fell


def minimise(
    sums: Sums,
    design: Design,
    prior: Prior,
    solve: Solve,
    start: Floats,
    tolerance: float,
    fold: int | None = None,
    gradient: Floats | None = None,
) -> Minimum:
    """`gradient` is the loss's at the start, if that is known."""

    def descent(point: Floats) -> Floats:
        return design.gradient(sums, point, fold) + prior.pull(point)

    slope = descent(start) if gradient is None else gradient + prior.pull(start)
    return descend(descent, solve, start, slope, tolerance)


def descend(
    descent: Callable[[Floats], Floats],
    solve: Solve,
    start: Floats,
    slope: Floats,
    tolerance: float,
) -> Minimum:
    """L-BFGS, until a step promises to gain less than `tolerance`.

    `descent` gives the objective's negative gradient, which is `slope` at the start.
    """
    point, gain = start, 0.0
    history: list[tuple[Floats, Floats]] = []
    for _ in range(MOST_STEPS):
        step = _direction(slope, solve, history)
        promise = float(np.vdot(slope, step))
        if promise / 2 <= tolerance and history:
            break
        for _ in range(MOST_HALVINGS):
            after = descent(point + step)
            rest = float(np.vdot(after, step))
            if rest >= -OVERSHOOT * promise:
                break
            share = (
                float(np.clip(promise / (promise - rest), 0.1, 0.5)) if np.isfinite(rest) else 0.1
            )
            step, promise = share * step, share * promise
        else:
            break
        point, gain = point + step, gain + (promise + rest) / 2
        if promise / 2 <= tolerance and not history:
            break
        if promise - rest > 1e-3 * promise:
            history.append((step, slope - after))
        slope = after
    return Minimum(point, gain)


def _direction(slope: Floats, solve: Solve, history: list[tuple[Floats, Floats]]) -> Floats:
    shares = []
    for step, change in reversed(history):
        shares.append(np.vdot(step, slope) / np.vdot(step, change))
        slope = slope - shares[-1] * change
    direction = solve(slope)
    for (step, change), share in zip(history, reversed(shares)):
        direction = direction + (share - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction
