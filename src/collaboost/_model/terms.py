"""`Term`: one table of an additive model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from collaboost._arrays import Floats, Integers, freeze_arrays
from collaboost._features.calendar import column_of
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, Position
from collaboost._model.confidence import USUAL_LEVEL, Confidence
from collaboost._model.interpolation import interpolate, sum_into_cells


@dataclass(frozen=True, eq=False)
class Term:
    """A table over one or two axes, which cannot be changed.

    `values` has a dimension for each axis, then one for the model's outputs. The rest are
    diagnostics, and may be absent. Along a `KnotAxis`, a row lies between two cells, and counts
    in each by how near it is.
    """

    axes: tuple[Axis, ...]
    values: Floats
    counts: Floats | None = None  # the training weight in each cell
    disagreement: Floats | None = None  # the standard deviation of the members' values
    event_rates: Floats | None = None  # in each cell, the share of the second of two classes
    confidence: Confidence | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        freeze_arrays(self)

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(axis.feature for axis in self.axes)

    @property
    def is_sloped(self) -> bool:
        return any(isinstance(axis, KnotAxis) for axis in self.axes)

    @property
    def counts_or_ones(self) -> Floats:
        return np.ones(self.values.shape[:-1]) if self.counts is None else self.counts

    def locate(self, features: Sequence[Feature], values: Floats) -> tuple[Position, ...]:
        """Along each axis, from the rows × features matrix of encoded values."""
        return tuple(a.locate(features[a.feature], values[:, a.feature]) for a in self.axes)

    def at(self, positions: Sequence[Position]) -> Floats:
        """Rows × outputs."""
        return interpolate(self.values, positions)

    def evaluate(self, features: Sequence[Feature], values: Floats) -> Floats:
        """Rows × outputs, from the rows × features matrix of encoded values."""
        return self.at(self.locate(features, values))

    def sum_weights(self, positions: Sequence[Position], weights: Floats) -> Floats:
        """The rows' weight in each cell, laid out as `counts` is."""
        return sum_into_cells(positions, weights, self.values.shape[:-1])

    def joined(self, axes: Sequence[Axis], cells: Sequence[Integers]) -> "Term":
        """Over coarser `axes`, where `cells` has each old cell's new one. Figures are averaged."""
        assert self.counts is not None
        places, shape = np.ix_(*cells), [axis.n_cells for axis in axes]

        def summed(table: Floats) -> Floats:
            sums = np.zeros([*shape, *table.shape[len(shape) :]])
            np.add.at(sums, places, table)
            return sums

        counts = summed(self.counts)
        # Where no row fell, the old cells count alike. A lone cell keeps its every bit.
        weights = np.where(counts[places] > 0, self.counts, 1.0)
        shares = (weights / summed(weights)[places])[..., None]
        spread, rates, means = self.disagreement, self.event_rates, summed(shares * self.values)
        # Rounding must not take a mean past its parts, or a monotone curve would turn.
        lowest, highest = np.full(means.shape, np.inf), np.full(means.shape, -np.inf)
        np.minimum.at(lowest, places, self.values)
        np.maximum.at(highest, places, self.values)
        return Term(
            axes=tuple(axes),
            values=np.where(lowest <= highest, means.clip(lowest, highest), means),
            counts=counts,
            disagreement=None if spread is None else summed(shares * spread).round(6),
            event_rates=None if rates is None else summed(shares[..., 0] * rates).round(8),
        )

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
        return self.confidence and self.confidence.cell_ends(self.values, USUAL_LEVEL)

    @cached_property
    def n_cells(self) -> int:
        """The distinct values that training rows fall in. Without counts, those other than 0.

        Every knot of a sloped curve counts, even if another has its value.
        """
        filled = self.values.any(axis=-1) if self.counts is None else self.counts > 0
        if len(self.axes) > 1 or not self.is_sloped:
            return _n_distinct(self.values[filled])
        at_knots = self.values[: self.axes[0].n_values]
        n_others = _n_distinct(np.vstack([at_knots, self.values[filled]])) - _n_distinct(at_knots)
        return len(at_knots) + n_others

    def name(self, features: Sequence[Feature]) -> str:
        return " & ".join(features[index].name for index in self.features)


def _n_distinct(rows: Floats) -> int:
    return len(np.unique(rows) if rows.shape[1] == 1 else np.unique(rows, axis=0))


def mean_absolute(banded: Term) -> float:
    """Over the training rows, or over cells if those are unknown. Knots would overstate it."""
    return float(np.average(np.abs(banded.values).mean(axis=-1), weights=banded.counts))


def cuts_in_use(terms: Iterable[Term]) -> dict[int, Floats]:
    """By feature, the cuts of all its terms' bands. One that has only knots has no cuts."""
    found: dict[int, Floats] = {}
    for axis in (axis for term in terms for axis in term.axes):
        known = found.get(axis.feature)
        if isinstance(axis, IntervalAxis):
            found[axis.feature] = axis.cuts if known is None else np.union1d(known, axis.cuts)
        elif isinstance(axis, KnotAxis) and known is None:
            found[axis.feature] = np.empty(0)
    return found


def margin(counts: Floats, along: int) -> Floats:
    """The sum in each cell along one of a table's dimensions."""
    by_cell = np.moveaxis(counts, along, 0)
    return np.asarray(by_cell.reshape(len(by_cell), -1).sum(axis=1))


def padded(table: Floats, sizes: Sequence[int]) -> Floats:
    """The table with zeros after its cells, up to `sizes` along its first dimensions."""
    larger = np.zeros([*sizes, *table.shape[len(sizes) :]])
    larger[tuple(map(slice, table.shape))] = table
    return larger


def with_unused_marked(
    features: Sequence[Feature], terms: Iterable[Term], exposure: str | None = None
) -> tuple[Feature, ...]:
    """The exposure is in use. A numeric column with no range and no special values is one too."""
    used = {column_of(index, features) for term in terms for index in term.features}

    def is_unused(index: int, feature: Feature) -> bool:
        has_no_bins = feature.kind == "numeric" and feature.range is None and not feature.special
        is_exposure = has_no_bins or feature.name == exposure
        return index not in used and feature.calendar is None and not is_exposure

    return tuple(replace(f, is_unused=is_unused(index, f)) for index, f in enumerate(features))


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
