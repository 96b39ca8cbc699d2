"""`Sums`: all that the solver can learn of the rows.

Each figure is a sum over rows, so those of blocks, machines or sites add up. Gradients are
negative ones, as in boosting, and hessians are by output: no sum links two classes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from collaboost._arrays import Floats
from collaboost._solver.grids import Grid
from collaboost._solver.tables import Column, Layout, Table

N_FOLDS = 4  # of the rows, for held-out figures. They are those of the members' bags.
NEARBY_CELLS = 9


def times_counted(n_outputs: int) -> int:
    """How often sums by output count what a row tells. Its doubt is mostly between two classes,
    whose hessians each have all of it. Freedom and log determinants are divided by this."""
    return min(n_outputs, 2)


class Scores(NamedTuple):
    """A model, which adds to any offset."""

    layout: Layout
    values: Floats  # cells × outputs


class CellSums(NamedTuple):
    gradient: Floats  # cells × outputs
    hessian: Floats  # likewise
    squares: Floats  # by cell, the variance of its gradients, summed over the outputs

    def steadiness(self, column: Column, dispersion: float) -> Floats:
        """By cell of a curve: 1, or less where the rows nearby are noisier than `dispersion`."""
        found, own = np.ones(column.n_cells), slice(column.n_values)
        if column.is_ordered:
            near = np.ones(min(NEARBY_CELLS, column.n_values))
            # Only the spread within cells is noise: their means may be what is yet to be fitted.
            counts = column.observations[own].clip(1)
            within = self.squares[own] - np.square(self.gradient[own]).sum(axis=1) / counts
            hessians = np.convolve(self.hessian[own].sum(axis=1) * (1 - 1 / counts), near, "same")
            squares = np.convolve(within.clip(0) * (counts > 1), near, "same")
            found[own] = (dispersion * hessians + 1e-100) / (squares + 1e-100)
        return found.clip(0, 1)


class Noise(NamedTuple):
    """Sums over all rows and outputs, from which the dispersion follows."""

    hessian: float
    squares: float  # of each observation's gradient
    expected_squares: float  # if the loss is a true likelihood, or 0 if it says nothing of that
    n_rows: float
    deviance: float


class Gram(NamedTuple):
    matrices: Floats  # outputs × functions × functions, weighted by the hessians
    squares: Floats  # by function: of each observation's or group's gradient along it
    noise: Noise
    gradient: Floats  # as `Sums.gradient`, over all rows


class Counts(NamedTuple):
    """Each has a dimension for each of some grids."""

    observations: Floats
    weights: Floats
    events: Floats  # the weight of the second of two classes


class Sums(Protocol):
    @property
    def n_outputs(self) -> int: ...

    @property
    def has_known_dispersion(self) -> bool:
        """Whether the noise follows from the scores, as that of a class does."""

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        """What a change of so much in the deviance is worth."""

    def gradient(self, scores: Scores, fold: int | None) -> Floats:
        """By the cells of the scores' own tables, over all rows or those outside one fold."""

    def by_cell(self, scores: Scores, tables: Sequence[Table]) -> list[CellSums]: ...

    def gram(self, scores: Scores, bases: Sequence[Floats]) -> Gram:
        """Each table of the scores has a basis, of cells × functions.

        A loss that has a scale of its own, such as Huber's, takes it from these scores.
        """

    def counts(self, terms: Sequence[Sequence[Grid]]) -> list[Counts]:
        """From the rows' own values. A row between two knots is shared between them."""
