"""How far new rows are from the training rows, as a population stability index (PSI)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers
from collaboost._features.bins import cells_of, far_range, make_binner
from collaboost._features.calendar import column_of
from collaboost._features.feature import Feature
from collaboost._features.level_groups import group_leaders
from collaboost._features.rare_levels import USUAL_CELL_SIZE, least_observations
from collaboost._features.target import check_counts
from collaboost._features.validation import Input
from collaboost._model.axes import Position
from collaboost._model.core import ModelCore, distribution_of, row_weights_of
from collaboost._model.distributions import N_BANDS, band_ends, column_distribution
from collaboost._model.terms import Term

SCORE = "(score)"
SCHEMA = {
    "feature": pl.String,
    "psi": pl.Float64,
    "score_shift": pl.Float64,
    "kind": pl.String,
    "chance": pl.Float64,
}
# Those of `kind` that should stand still. New rows always have later dates.
WATCHED = "score", "column"
# By custom, a PSI above this is a large change. Chance gives about 9 over the number of rows.
LARGE_PSI, LEAST_ROWS = 0.25, 100
# How often rows from the training population pass `chance`, in any one of a table's lines.
FALSE_ALARMS = 0.002
# Levels are run together until a band expects this many rows.
ROWS_IN_BAND = 50
# Levels with fewer training rows stand for those that training happened to miss.
FEW_ROWS = 3


class Stability(NamedTuple):
    psi: float
    chance: float  # the most that sampling alone is likely to give


def stability_index(expected: Floats, found: Floats, n_expected: int, n_found: int) -> float:
    """From the weights in some bands. An empty one counts as half a row, or as less if that would
    put it above the other side."""
    before, after = expected / expected.sum(), found / found.sum()
    before = np.where(before > 0, before, np.minimum(0.5 / n_expected, after))
    after = np.where(after > 0, after, np.minimum(0.5 / n_found, before))
    before, after = before[before > 0], after[before > 0]
    return float((after - before) @ np.log(after / before))


class _NewRows:
    def __init__(self, model: ModelCore, rows: Input, weights: Floats, counts: Floats) -> None:
        self.model, self.rows, self.weights = model, rows, weights * counts
        self.n_rows = self.weights.sum() ** 2 / (self.weights @ weights)  # Kish's effective number
        self.n_given = round(counts.sum())

    def index(self, expected: Floats, bands: Integers) -> Stability:
        found = np.bincount(bands, self.weights, len(expected))
        return self._compare(expected, found.astype(float))

    def _n_training_rows(self, expected: Floats) -> int:
        return max(self.model.info.get("rows", 0), round(expected.sum()), 1)

    def _thin_share(self, expected: Floats) -> float:
        """A cell just under a given `min_cell_size` may be just over it by chance."""
        size = self.model.info.get("options", {}).get("min_cell_size")
        n_rows = self._n_training_rows(expected)
        if not isinstance(size, int | float):
            return USUAL_CELL_SIZE / n_rows
        return 1.5 * least_observations(size, n_rows) / n_rows

    def _noise(self, expected: Floats) -> float:
        """With no change, the PSI is about this times a chi-squared variable."""
        return float(1 / self.n_rows + 1 / self._n_training_rows(expected))

    def _compare(self, expected: Floats, found: Floats) -> Stability:
        from scipy.special import chdtri

        psi = stability_index(expected, found, self._n_training_rows(expected), self.n_given)
        freedom = max(int(np.count_nonzero(expected + found)) - 1, 1)
        level = FALSE_ALARMS / (len(self.model.terms) + 1)
        return Stability(psi, self._noise(expected) * float(chdtri(freedom, level)))

    def column_index(self, column: int) -> Stability | None:
        feature, counts = self.model.features[column], self._counts(column)
        if feature.is_unused and np.isnan(self.rows.values[:, column]).all():
            return None
        known = distribution_of(self.model, column)
        if known is None and counts is not None:  # An older file knows the columns in its terms.
            known = column_distribution(feature, counts)
        if known is None:
            return None
        cuts = np.array(known["cuts"], float)
        banded = replace(feature, cuts=cuts, counts=None, is_unused=False)
        (cells,), _ = cells_of(self.rows.values[:, [column]], make_binner([banded]))
        expected = np.append(known["weights"], [] if feature.rare else [0.0])
        codes = [code in feature.rare_special for code in feature.special]
        was_seen = [*codes, feature.has_missing, feature.rare is not None]
        is_ordinary = cells <= len(cuts)
        leaders = np.append(group_leaders(banded), len(expected) - 1)
        is_level = np.full(len(expected) - len(was_seen), feature.kind == "categorical")
        cells = leaders[cells]  # The caller's own group may hide a thin level.
        expected = np.bincount(leaders, expected).astype(float)
        for cell in np.flatnonzero(np.append(is_level, was_seen) & (expected == 0)):
            # Training counted a thin cell's rows in the largest. So are these, if they are as few.
            if np.mean(cells == cell) < self._thin_share(expected):
                cells[cells == cell] = leaders[np.argmax(known["weights"])]
        if feature.kind != "categorical":
            # The outer bands of a few whole numbers would hide a new code, or another unit.
            is_few = len(known["cuts"]) < N_BANDS - 1 and feature.has_whole_numbers
            low, high = feature.range if is_few and feature.range else far_range(banded)
            values = self.rows.values[:, column]
            cells[is_ordinary & ((values < low) | (values > high))] = len(expected) - 1
            return self.index(expected, cells)
        band_of = self._level_bands(column, expected)
        return self.index(np.bincount(band_of, expected).astype(float), band_of[cells])

    def _level_bands(self, column: int, expected: Floats) -> Integers:
        """Small levels share a band with those of like effect, and never with unseen ones."""
        bands, weights = np.arange(len(expected)), expected[:-2]
        effects = np.zeros(len(weights))
        for term in self.model.terms:
            if term.features == (column,):
                cells = term.axes[0].cell_numbers(self.model.features[column])
                effects = term.values[cells[:-2], 0]
        shares = weights / expected.sum()
        sizes = shares / (ROWS_IN_BAND * self._noise(expected))
        is_rare = shares * self._n_training_rows(expected) < FEW_ROWS
        bands[:-2][is_rare] = bands[-1]
        small = np.flatnonzero((sizes < 1) & ~is_rare)
        small = small[np.argsort(effects[small], kind="stable")]
        bands[small] = small[(np.cumsum(sizes[small]) - sizes[small]).astype(np.intp)]
        return bands

    def _counts(self, column: int) -> Floats | None:
        """By the column's cells, up to the missing one."""
        feature = self.model.features[column]
        for term in self.model.terms:
            if term.features == (column,) and term.counts is not None and not term.is_sloped:
                is_as_fine = term.axes[0].missing == feature.missing_cell
                cells = term.axes[0].cell_numbers(feature)[:-1]
                return term.counts[cells] if is_as_fine else feature.counts
        return None

    def score_index(self) -> Stability | None:
        stored = self.model.diagnostics.get("distributions")
        scores = self.model._scorer.scores(self.rows, None, None)
        indices = (
            self.index(np.array(known["weights"], float), np.searchsorted(known["cuts"], own))
            for known, own in zip(stored["scores"] if stored else (), scores.T)
        )
        return max(indices, default=None)

    def term_index(self, term: Term, positions: tuple[Position, ...]) -> Stability | None:
        """Over bands of the term's own value."""
        if term.counts is None:
            return None
        ranks = np.unique(term.values[..., 0], return_inverse=True)[1].reshape(term.counts.shape)
        ends = band_ends(np.bincount(ranks.ravel(), term.counts.ravel()).astype(float))
        bands = np.searchsorted(ends, ranks)
        expected = np.bincount(bands.ravel(), term.counts.ravel()).astype(float)
        found = np.bincount(bands.ravel(), term.sum_weights(positions, self.weights).ravel())
        return self._compare(expected, found.astype(float))

    def shift(self, term: Term, positions: tuple[Position, ...]) -> Floats:
        return np.asarray(np.average(term.at(positions), 0, self.weights) - term.mean)


def drift_table(
    model: ModelCore,
    rows: Input,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
) -> pl.DataFrame:
    weights = row_weights_of(model, rows, sample_weight)
    times = np.ones(len(weights)) if counts is None else check_counts(counts, len(weights))
    new, features = _NewRows(model, rows, weights, times), model.all_features
    total, own_shifts, others = np.zeros(len(model.intercept)), dict[int, float](), []
    for term, at in zip(model.terms, model._scorer.positions(rows, None)):
        by_output = new.shift(term, at)
        total, shift = total + by_output, _largest(by_output, model)
        if len(term.axes) == 1 and (column := term.features[0]) < len(model.features):
            own_shifts[column] = own_shifts.get(column, 0) + shift
        else:
            is_dated = any(features[column_of(i, features)].kind == "date" for i in term.features)
            kind = "date" if is_dated else "pair"
            others.append((term.name(features), new.term_index(term, at), shift, kind))
    columns = [
        (f.name, new.column_index(i), own_shifts.get(i, 0.0), _kind_of(f))
        for i, f in enumerate(model.features)
        if f.kind != "ignored" and f.name != model.exposure
    ]
    score = SCORE, new.score_index(), _largest(total, model), "score"
    lines = [
        (name, found and found.psi, shift, kind, found and found.chance)
        for name, found, shift, kind in (*columns, *others, score)
    ]
    return pl.DataFrame(lines, schema=SCHEMA, orient="row")


def _kind_of(column: Feature) -> str:
    return "date" if column.kind == "date" else "unused" if column.is_unused else "column"


def drifted(table: pl.DataFrame, max_psi: float) -> list[str]:
    """What the model reads and has changed by more than `max_psi`, and by more than chance."""
    is_over = pl.col("psi") > pl.col("chance").clip(lower_bound=max_psi)
    return table.filter(pl.col("kind").is_in(WATCHED) & is_over)["feature"].to_list()


def _largest(by_output: Floats, model: ModelCore) -> float:
    """A shift that all classes share changes no probability."""
    by_output = by_output - by_output.mean() * (len(model._loss.labels) > 2)
    return float(by_output[np.abs(by_output).argmax()])
