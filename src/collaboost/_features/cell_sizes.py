"""How many observations a cell has, as `min_cell_size` counts them."""

from numbers import Real

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.rare_levels import least_observations


def checked_cell_size(option: object) -> float | None:
    """From `min_cell_size`. None stands for "auto"."""
    if isinstance(option, str) and option == "auto":
        return None
    if isinstance(option, Real) and not isinstance(option, bool):
        size = float(option)
        if 0 < size <= 0.5 or (size >= 1 and size % 1 == 0):
            return size
    raise ValueError(
        "min_cell_size must be 'auto', a whole number of observations, or a share of them "
        f"up to 0.5; got {option!r}."
    )


def is_share(min_cell_size: float | None) -> bool:
    return min_cell_size is not None and min_cell_size < 1


class CellSizes:
    """A cell needs enough rows, and enough groups too. A share must also hold of the weight,
    which is what a model prints."""

    def __init__(
        self,
        observations: Floats,
        weights: Floats,
        groups: Integers | None,
        min_cell_size: float | None,
        floors: tuple[float, float] = (0, 0),
    ) -> None:
        """`floors` are the fewest observations and groups, whatever `min_cell_size` gives."""
        self.observations, self.groups, total = observations, groups, float(observations.sum())
        self.least = max(least_observations(min_cell_size, total), floors[0])
        self.least_groups = floors[1]
        if groups is not None:
            n_groups = int(groups.max()) + 1
            self.least_groups = max(least_observations(min_cell_size, n_groups), floors[1])
            self.most_in_group = self.least / self.least_groups
        self.weights = None
        if is_share(min_cell_size):
            scaled = weights * (total / weights.sum())
            self.weights = None if np.allclose(scaled, observations) else scaled

    def by_row(self, *cells: Integers) -> Floats:
        """Given its cell along each axis. A group's rows in one cell count as a few."""
        found = self.observations
        if self.groups is not None:
            alike = _numbered(self.groups, *cells)
            found = found / (np.bincount(alike, found) / self.most_in_group).clip(1)[alike]
        if self.weights is not None and cells:
            alike = _numbered(*cells)
            shares = np.bincount(alike, self.weights) / np.bincount(alike, found).clip(1e-300)
            found = found * shares.clip(0, 1)[alike]
        return found


def _numbered(first: Integers, *others: Integers) -> Integers:
    """For each row, a number that those with the same codes share."""
    keys = first.astype(np.int64)
    for own in others:
        keys = keys * (int(own.max()) + 1) + own.astype(np.int64)
    return np.unique(keys, return_inverse=True)[1]
