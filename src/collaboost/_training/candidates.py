"""What boosting proposes to the solver: columns, pairs, and the cells that they are summed in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._boosting.pairs import coarse_axis
from collaboost._features.cell_sizes import is_share
from collaboost._features.feature import Feature
from collaboost._features.level_groups import group_leaders, is_grouped
from collaboost._features.round_numbers import round_knots, significant_digits
from collaboost._solver.cells import UNLIMITED
from collaboost._solver.smooth import Candidates
from collaboost._solver.tables import Column
from collaboost._training.block_sums import LARGEST_VALUE, BlockSums
from collaboost._training.boosting import Outcome, mean_curves, strengths
from collaboost._training.pairs import MOST_SCREENED, pair_cells
from collaboost._training.row_sums import totals
from collaboost._training.training import Training

MOST_COLUMNS = 400
# Each of the commonest levels has an effect of its own. Others are grouped by their boosted ones.
MOST_LEVELS, OTHER_GROUPS = 500, 16
MOST_BINS, MOST_PAIR_CELLS = 400, 72


@dataclass(frozen=True)
class Columns:
    """The solver's view of the features."""

    features: Sequence[Feature]
    signs: Integers
    bin_sums: dict[int, Floats]  # as `BlockSums.bin_sums`
    least: float
    slopes: bool
    pairs_slope: bool = True
    # Whether the outer knots stay among the rows. At the ends of the range they would hold fewer.
    keeps_knots_inside: bool = False

    def _is_unordered(self, index: int) -> bool:
        return self.features[index].kind == "categorical" and not self.signs[index]

    def column(self, index: int, places: Integers, keeps_groups: bool = False) -> Column:
        """`places` may join some bins. Levels with too few observations are joined too."""
        feature, sums, places = self.features[index], self.bin_sums[index], places.astype(np.intp)
        if self._is_unordered(index):
            is_rare = np.bincount(places, sums[1])[places] < self.least
            places = np.where(np.append(is_rare[:-1], False), -1, places)
        is_named = np.zeros(len(places), bool)
        if self._is_unordered(index) and keeps_groups:  # The solver wants these cells first.
            is_named[:-1] = is_grouped(feature) & (places[:-1] >= 0)
        places = np.unique(places - (places.max() + 2) * is_named, return_inverse=True)[1]
        weights, observations, *moments = (np.bincount(places, own).astype(float) for own in sums)
        n_values = len(weights) - 1 - len(feature.special)
        column = Column(
            index=index,
            places=places,
            n_values=n_values,
            weights=weights,
            observations=observations,
            is_ordered=not self._is_unordered(index),
            cut_digits=np.zeros(n_values - 1),
            sign=int(self.signs[index]),
            has_named_cuts=feature.has_declared_cuts,
            n_named_groups=len(np.unique(places[is_named])),
            missing_host=None
            if feature.missing_host is None
            else int(places[feature.missing_host]),
        )
        if feature.kind == "categorical":
            return column
        cuts = feature.cuts[np.flatnonzero(np.diff(places[: len(feature.cuts) + 1]))]
        means, squares = (each[:n_values] / weights[:n_values].clip(1e-300) for each in moments)
        # A knot stays on a value that many rows share.
        spreads = np.sqrt((squares - means**2).clip(0))
        reach = np.where(observations[:n_values] >= self.least, 3 * spreads, np.inf)
        return self._with_values(replace(column, cuts=cuts), feature, means, reach)

    def _with_values(
        self, column: Column, feature: Feature, means: Floats, reach: Floats
    ) -> Column:
        cuts = column.cuts
        assert cuts is not None
        is_plain = feature.kind == "numeric" and not feature.unit and not feature.calendar
        if is_plain:
            column = replace(column, cut_digits=significant_digits(cuts))
        if column.n_values < 3 or feature.range is None:
            return column
        means, ends = means.copy(), np.array(feature.range)
        for end in 0, -1:  # Infinity counts as the cut beside it.
            if not abs(ends[end]) < LARGEST_VALUE:
                means[end] = ends[end] = cuts[end]
        edges = np.concatenate([ends[:1], cuts, ends[1:]])
        is_empty = column.weights[: column.n_values] == 0
        means[is_empty] = (edges[:-1] / 2 + edges[1:] / 2)[is_empty]
        if not (np.abs(means) < LARGEST_VALUE).all() or not (np.diff(means) > 0).all():
            return column
        period = None if feature.calendar is None else feature.calendar.part.period
        column = replace(column, means=means, period=period)
        if not self.slopes or feature.has_declared_cuts or feature.missing_host is not None:
            return column
        ends = means[[0, -1]] if self.keeps_knots_inside else ends
        knots = round_knots(
            means, reach, ends, feature.kind == "date", feature.calendar is not None
        )
        digits = significant_digits(knots) if is_plain else np.zeros(len(knots))
        return replace(column, knots=knots, knot_digits=digits)

    def of_curve(self, index: int, boosted: Floats) -> Column:
        feature, observations = self.features[index], self.bin_sums[index][1]
        places = group_leaders(feature)
        if not self._is_unordered(index):
            if not (feature.has_declared_cuts or feature.level_groups):
                places = coarse_axis(observations, False, len(feature.special), MOST_BINS)
            return self.column(index, places)
        others = np.argsort(-observations[:-1], kind="stable")[MOST_LEVELS:]
        others = others[(observations[others] >= self.least) & ~is_grouped(feature)[others]]
        others = others[np.argsort(boosted[others], kind="stable")]
        for group in np.array_split(others, OTHER_GROUPS):
            places[group] = group.min(initial=len(places))
        return self.column(index, places, keeps_groups=True)

    def of_pair(self, index: int, counts: Floats, size: int) -> Column:
        feature = self.features[index]
        cells = np.unique(group_leaders(feature), return_inverse=True)[1]
        by_cell = np.bincount(cells, counts).astype(float)
        places = coarse_axis(by_cell, self._is_unordered(index), len(feature.special), size)
        column = self.column(index, places[cells])
        return column if self.pairs_slope else replace(column, knots=None, knot_digits=None)


def _side_cells(training: Training, index: int) -> int:
    if not training.options.simplify:  # Its pairs are added to the boosted ones, in the same cells.
        return pair_cells(training)
    # A jump can fall after any of a few values, such as ages.
    is_few = training.n_cells[index] <= MOST_PAIR_CELLS and training.loss.n_outputs == 1
    return MOST_PAIR_CELLS if is_few else min(pair_cells(training), MOST_PAIR_CELLS)


def propose(training: Training, outcome: Outcome) -> Candidates:
    named, counts, pairs, curves = (
        training.named,
        training.info.counts,
        outcome.screened,
        outcome.curves,
    )
    in_use = np.flatnonzero(outcome.in_use)
    by_column = strengths(curves.tables, np.concatenate(counts), training.n_cells)
    chosen = in_use[np.argsort(-by_column[in_use], kind="stable")[:MOST_COLUMNS]].tolist()
    required = [index for index in training.required if outcome.in_use[index]]
    chosen = required + [index for index in chosen if index not in required]
    needed = sorted({*chosen, *pairs.ravel().tolist()})
    bin_sums = dict(zip(needed, totals(training.blocks.query(BlockSums.bin_sums, needed))))
    least, options = training.least_observations, training.options
    columns = Columns(
        features=training.features,
        signs=named.signs,
        bin_sums=bin_sums,
        least=least,
        slopes=options.slopes,
        pairs_slope=options.pairs_slope,
        keeps_knots_inside=is_share(options.cell_size),
    )

    boosted = mean_curves(training, curves.tables)
    sides = {
        index: columns.of_pair(index, counts[index], _side_cells(training, index))
        for index in np.unique(pairs).tolist()
    }
    # Pairs that were named stay. So does a number of them, unless a limit says otherwise.
    are_counted = named.n_pairs is not None and options.limits == UNLIMITED
    return Candidates(
        columns=[
            replace(columns.of_curve(index, boosted[index]), is_required=index in required)
            for index in chosen
        ],
        pairs=[(sides[down], sides[across]) for down, across in pairs.tolist()],
        pairs_are_required=len(named.pairs) > 0 or are_counted,
        n_columns=len(in_use),
        n_pairs=comb(min(len(in_use), MOST_SCREENED), 2),
        least_observations=least,
        clarity=float(np.nan_to_num(curves.losses[0] / max(curves.loss, 1e-30), nan=1)),
    )
