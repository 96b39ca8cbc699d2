"""What a refitted model records of how the new rows are spread."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.bins import cells_of, make_binner
from collaboost._features.cell_sizes import CellSizes
from collaboost._features.cuts import Binning, ColumnSample
from collaboost._features.feature import Feature, holds_special, unseen_special
from collaboost._features.inference import NumberColumn, describe_numbers
from collaboost._features.rare_levels import Naming, Totals
from collaboost._features.validation import Input
from collaboost._model.axes import IntervalAxis
from collaboost._model.distributions import (
    NEARLY,
    Distribution,
    column_distribution,
    score_distributions,
    to_largest,
    to_largest_level,
    wide_bands,
    wide_score_bands,
)

BINNING = Binning(255, as_in_paper=False)


class NewColumns:
    def __init__(self, rows: Input, weights: Floats, cell_sizes: CellSizes) -> None:
        self.rows, self.weights, self.cell_sizes = rows, weights, cell_sizes
        n_groups = 0 if cell_sizes.groups is None else int(cell_sizes.groups.max()) + 1
        totals = Totals(len(weights), float(cell_sizes.observations.sum()), n_groups)
        self.naming = Naming(totals, cell_sizes.least / totals.observations, as_in_paper=False)

    def _sizes(self, cells: Integers, n_cells: int) -> Floats:
        """In multiples of the least."""
        sums = np.bincount(cells, self.cell_sizes.by_row(cells), n_cells)
        return np.asarray(sums / (self.cell_sizes.least * NEARLY))

    def sizes_along(self, features: Sequence[Feature], axis: IntervalAxis) -> Floats:
        cells = axis.locate(features[axis.feature], self.rows.values[:, axis.feature]).cells
        return self._sizes(cells, axis.n_cells)

    def score_distributions(self, scores: Floats) -> list[Distribution]:
        share = NEARLY * self.cell_sizes.least / self.cell_sizes.by_row().sum()
        return [wide_score_bands(each, share) for each in score_distributions(scores, self.weights)]

    def _sums(self, index: int, feature: Feature) -> tuple[Floats, Floats]:
        """The weight and the size of each cell. That of unnamed levels only if training had any."""
        cells = cells_of(self.rows.values[:, [index]], make_binner([feature]))[0][0].astype(np.intp)
        own = slice(feature.missing_cell + 1 + bool(feature.rare))
        weights = np.bincount(cells, self.weights, feature.n_cells).astype(float)
        sizes = self._sizes(cells, feature.n_cells)
        if not feature.rare and sizes[-1] < 1:  # What was left out could be worked out.
            weights[sizes.argmax()] += weights[-1]
        return weights[own], sizes[own]

    def renewed(self, index: int, feature: Feature) -> tuple[Feature, Distribution | None]:
        """With its distribution, unless the rows lack the column."""
        column = self.rows.values[:, index]
        if feature.kind == "ignored" or (feature.is_unused and np.isnan(column).all()):
            return replace(feature, counts=None), None
        weights, sizes = self._sums(index, feature)
        if feature.kind == "categorical":
            return self._with_levels(index, feature, to_largest_level(feature, weights, sizes))
        counts, first = to_largest(weights, sizes), len(feature.cuts) + 1
        # A code keeps a value of its own, or keeps the average, however many new rows have it.
        is_unseen = np.isin(feature.special, unseen_special(feature))
        counts[first:-1][is_unseen] = 0
        rare = np.array(feature.special)[(counts[first:-1] == 0) & ~is_unseen]
        feature = replace(
            feature, counts=_if_counted(feature, counts), rare_special=tuple(rare.tolist())
        )
        if feature.calendar is not None:
            return feature, None
        feature, binned = self._with_range(column, feature)
        weights, sizes = self._sums(index, binned)
        known = column_distribution(binned, weights)
        assert known is not None
        bands = IntervalAxis(index, np.array(known["cuts"]), feature.special).cell_numbers(binned)
        return feature, wide_bands(known, np.bincount(bands[:-1], sizes).astype(float))

    def _with_levels(
        self, index: int, feature: Feature, weights: Floats
    ) -> tuple[Feature, Distribution | None]:
        feature = replace(feature, counts=_if_counted(feature, weights[: feature.missing_cell + 1]))
        is_unnamed = self.rows.values[:, index] > feature.missing_cell
        if feature.rare and is_unnamed.any():
            by_level = Counter(self.rows.texts(feature, index, is_unnamed))
            feature = replace(feature, rare=self.naming.summary(by_level.values()))
        return feature, column_distribution(feature, weights) if weights.any() else None

    def _with_range(self, column: Floats, feature: Feature) -> tuple[Feature, Feature]:
        """With a range that holds the new rows too, and then with bins for those rows."""
        values = column.astype(np.float64)
        for code in feature.special:
            values[holds_special(column, code)] = np.nan
        if feature.range is None or np.isnan(values).all():
            return feature, replace(feature, cuts=np.empty(0))
        extremes = np.array([np.nanmin(values), np.nanmax(values), 0])
        numbers = NumberColumn(feature.name, feature.kind, feature.unit, extremes)
        new = describe_numbers(
            numbers, ColumnSample(values, self.weights, True), BINNING, self.naming
        )
        ends = [*feature.range, *(new.range or ())]
        is_whole = feature.has_whole_numbers and new.has_whole_numbers
        feature = replace(feature, range=(min(ends), max(ends)), has_whole_numbers=is_whole)
        return feature, replace(feature, cuts=new.cuts)


def _if_counted(feature: Feature, counts: Floats) -> Floats | None:
    return counts if feature.counts is not None and counts.any() else None
