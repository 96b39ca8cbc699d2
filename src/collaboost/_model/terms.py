"""`Term`: one lookup table of an additive model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from collaboost._arrays import Floats, read_only
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis


@dataclass(frozen=True, eq=False)
class Term:
    """A table over one or two axes, which cannot be changed.

    `values` has a dimension for each axis, then one for the model's outputs. `counts` (training
    weight in each cell) and `disagreement` (the standard deviation of the members' values) are
    diagnostics, and may be absent.
    """

    axes: tuple[Axis, ...]
    values: Floats
    counts: Floats | None = None
    disagreement: Floats | None = None

    def __post_init__(self) -> None:
        freeze_tables(self)

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(axis.feature for axis in self.axes)

    @property
    def importance(self) -> float:
        return mean_absolute(self.values, self.counts)

    @cached_property
    def n_cells(self) -> int:
        """The distinct values that training rows fall in. Without counts, those other than 0."""
        filled = self.values.any(axis=-1) if self.counts is None else self.counts > 0
        values = self.values[filled]
        return len(np.unique(values) if values.shape[1] == 1 else np.unique(values, axis=0))

    def name(self, features: Sequence[Feature]) -> str:
        return " & ".join(features[index].name for index in self.features)


def freeze_tables(term: object) -> None:
    for name, table in vars(term).items():
        if isinstance(table, np.ndarray):
            object.__setattr__(term, name, read_only(table))


def mean_absolute(values: Floats, counts: Floats | None) -> float:
    """Over the training rows, or over cells if those are unknown."""
    return float(np.average(np.abs(values).mean(axis=-1), weights=counts))


def padded(table: Floats, sizes: Sequence[int]) -> Floats:
    """The table with zeros after its cells, up to `sizes` along its first dimensions."""
    larger = np.zeros([*sizes, *table.shape[len(sizes) :]])
    larger[tuple(map(slice, table.shape))] = table
    return larger
