"""`Term`: one lookup table of an additive model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from collaboost._arrays import Floats, read_only
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis
from collaboost._model.confidence import USUAL_LEVEL, Confidence


@dataclass(frozen=True, eq=False)
class Term:
    """A table over one or two axes, which cannot be changed.

    `values` has a dimension for each axis, then one for the model's outputs. The rest are
    diagnostics, and may be absent.
    """

    axes: tuple[Axis, ...]
    values: Floats
    counts: Floats | None = None  # the training weight in each cell
    disagreement: Floats | None = None  # the standard deviation of the members' values
    event_rates: Floats | None = None  # in each cell, the share of the second of two classes
    confidence: Confidence | None = None

    def __post_init__(self) -> None:
        freeze_tables(self)

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(axis.feature for axis in self.axes)

    @property
    def importance(self) -> float:
        return mean_absolute(self.values, self.counts)

    @property
    def mean(self) -> Floats:
        """By output, over the training rows. Training centres a term, but an edit does not."""
        if self.counts is None:
            return np.zeros(self.values.shape[-1])
        by_cell = self.values.reshape(self.counts.size, -1)
        return np.asarray(self.counts.ravel() @ by_cell / self.counts.sum())

    @cached_property
    def cell_intervals(self) -> tuple[Floats, Floats] | None:
        """The ends of the 95% confidence intervals of `values`."""
        return self.confidence and self.confidence.by_cell.ends(self.values, USUAL_LEVEL)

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


def without_unused_calendar(
    features: Sequence[Feature], *models: Sequence[Term]
) -> tuple[tuple[Feature, ...], list[list[Term]]]:
    """The columns and the calendar features that have a term, and the terms renumbered to match."""
    used = {index for terms in models for term in terms for index in term.features}
    kept = [i for i, feature in enumerate(features) if feature.calendar is None or i in used]
    number_of = {index: number for number, index in enumerate(kept)}

    def renumbered(term: Term) -> Term:
        if all(number_of[index] == index for index in term.features):
            return term
        return replace(
            term, axes=tuple(replace(a, feature=number_of[a.feature]) for a in term.axes)
        )

    return tuple(features[i] for i in kept), [list(map(renumbered, terms)) for terms in models]
