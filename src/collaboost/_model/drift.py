"""How far new rows are from the training rows, as a population stability index (PSI)."""

from dataclasses import replace

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Integers
from collaboost._features.bins import cells_of, far_range, make_binner
from collaboost._features.calendar import column_of
from collaboost._features.validation import Input
from collaboost._model.axes import Position
from collaboost._model.core import ModelCore
from collaboost._model.distributions import N_BANDS, Distributions, band_ends, column_distribution
from collaboost._model.terms import Term

SCORE = "(score)"
# Levels under this share of the training rows are pooled, with the unseen ones.
RARE_SHARE = 0.01
SCHEMA = {"feature": pl.String, "psi": pl.Float64, "score_shift": pl.Float64, "kind": pl.String}
# Those of `kind` that should stand still. New rows always have later dates.
WATCHED = "score", "column"
# By custom, a PSI above this is a large change. Chance gives about 9 over the number of rows.
LARGE_PSI, LEAST_ROWS = 0.25, 100


def stability_index(expected: Floats, found: Floats, n_expected: int, n_found: int) -> float:
    """From the weights in some bands. An empty one counts as half a row, or as less if that would
    put it above the other side."""
    before, after = expected / expected.sum(), found / found.sum()
    before = np.where(before > 0, before, np.minimum(0.5 / n_expected, after))
    after = np.where(after > 0, after, np.minimum(0.5 / n_found, before))
    before, after = before[before > 0], after[before > 0]
    return float((after - before) @ np.log(after / before))


class _NewRows:
    def __init__(self, model: ModelCore, rows: Input, weights: Floats) -> None:
        self.model, self.rows, self.weights = model, rows, weights
        self.stored = model.diagnostics.get("distributions", Distributions(columns=[], scores=[]))

    def index(self, expected: Floats, bands: Integers) -> float:
        return self._compare(
            expected, np.bincount(bands, self.weights, len(expected)).astype(float)
        )

    def _compare(self, expected: Floats, found: Floats) -> float:
        n_expected = max(self.model.info.get("rows", 0), round(expected.sum()), 1)
        return stability_index(expected, found, n_expected, len(self.weights))

    def column_index(self, column: int) -> float | None:
        feature, counts = self.model.features[column], self._counts(column)
        known = self.stored["columns"][column] if self.stored["columns"] else None
        if known is None and counts is not None:  # An older file knows the columns in its terms.
            known = column_distribution(feature, counts)
        if known is None:
            return None
        banded = replace(feature, cuts=np.array(known["cuts"], float), counts=None)
        (cells,), _ = cells_of(self.rows.values[:, [column]], make_binner([banded]))
        expected = np.append(known["weights"], 0.0)
        if feature.kind != "categorical":
            # The outer bands of a few whole numbers would hide a new code, or another unit.
            is_few = len(known["cuts"]) < N_BANDS - 1 and feature.has_whole_numbers
            low, high = feature.range if is_few and feature.range else far_range(feature)
            values = self.rows.values[:, column]
            cells[(cells <= len(banded.cuts)) & ((values < low) | (values > high))] = (
                len(expected) - 1
            )
            return self.index(expected, cells)
        is_rare = expected < RARE_SHARE * expected.sum()
        is_rare[feature.missing_cell] = False
        band_of = np.where(is_rare, len(expected) - 1, np.arange(len(expected)))
        return self.index(np.bincount(band_of, expected).astype(float), band_of[cells])

    def _counts(self, column: int) -> Floats | None:
        """By the column's cells, up to the missing one."""
        feature = self.model.features[column]
        for term in self.model.terms:
            if term.features == (column,) and term.counts is not None and not term.is_sloped:
                is_as_fine = term.axes[0].missing == feature.missing_cell
                cells = term.axes[0].cell_numbers(feature)[:-1]
                return term.counts[cells] if is_as_fine else feature.counts
        return None

    def score_index(self) -> float | None:
        scores = self.model._scorer.scores(self.rows, None, None)
        indices = (
            self.index(np.array(known["weights"], float), np.searchsorted(known["cuts"], own))
            for known, own in zip(self.stored["scores"], scores.T)
        )
        return max(indices, default=None)

    def term_index(self, term: Term, positions: tuple[Position, ...]) -> float | None:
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


def drift_table(model: ModelCore, rows: Input, weights: Floats) -> pl.DataFrame:
    new, features = _NewRows(model, rows, weights), model.all_features
    total, own_shifts, others = np.zeros(len(model.intercept)), dict[int, float](), []
    for term, at in zip(model.terms, model._scorer.positions(rows, None)):
        total += (shift := new.shift(term, at))
        if len(term.axes) == 1 and term.features[0] < len(model.features):
            own_shifts[term.features[0]] = own_shifts.get(term.features[0], 0) + _largest(shift)
        else:
            is_dated = any(features[column_of(i, features)].kind == "date" for i in term.features)
            kind = "date" if is_dated else "pair"
            others.append((term.name(features), new.term_index(term, at), _largest(shift), kind))
    columns = [
        (
            f.name,
            new.column_index(i),
            own_shifts.get(i, 0.0),
            "date" if f.kind == "date" else "column",
        )
        for i, f in enumerate(model.features)
        if f.kind != "ignored" and f.name != model.exposure
    ]
    score = SCORE, new.score_index(), _largest(total), "score"
    return pl.DataFrame([*columns, *others, score], schema=SCHEMA, orient="row")


def drifted(table: pl.DataFrame, max_psi: float) -> list[str]:
    is_over = table["kind"].is_in(WATCHED) & (table["psi"] > max_psi)
    return table.filter(is_over)["feature"].to_list()


def _largest(by_output: Floats) -> float:
    """A shift that all classes share changes no probability."""
    by_output = by_output - by_output.mean() * (len(by_output) > 1)
    return float(by_output[np.abs(by_output).argmax()])
