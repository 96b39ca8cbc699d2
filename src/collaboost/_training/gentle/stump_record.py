"""A trained ensemble of stumps: folded into a model, or laid open for study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from collaboost._compute.jit import Array
from collaboost._engine.gentle.stumps import (
    ABSENT,
    LEFT,
    RIGHT,
    UNSEEN,
    Stumps,
    join,
    score,
    summed_outputs,
)
from collaboost._features.feature import Feature
from collaboost._model.scoring import Scorer
from collaboost._model.terms import Term
from collaboost._training.folding import main_term, stump_tables

SIDE_NAMES = ("left", "right", "absent")
VALUES_PER_CHUNK = 1 << 22


class Stump(NamedTuple):
    """One stump on F's scale. ``x > threshold`` goes right, as do the ``right_levels``.

    ``missing`` is the side for missing values. A missing value or a level that the member's subset
    lacked is "absent", and gets ``mean``. A constant stump has no ``feature``, and a categorical
    one no ``threshold``. ``error`` is the weighted squared error on the subset after any exchange.
    """

    feature: int | None
    threshold: float | None
    left: float
    right: float
    mean: float
    missing: str
    left_levels: tuple[str, ...]
    right_levels: tuple[str, ...]
    error: float


class Folded(NamedTuple):
    features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    intercept: Array
    # By column: each training cell's row in the cells × members table, and that table.
    member_tables: dict[int, tuple[Array, Array]]
    member_constants: Array

    def member_scores(self, codes: Array) -> Array:
        """Rows × members on the scale of 2F, for training rows."""
        scores = np.tile(self.member_constants, (codes.shape[1], 1))
        for column, (new_cell, table) in self.member_tables.items():
            scores += table.take(new_cell[codes[column]], axis=0)
        return scores


@dataclass(frozen=True)
class StumpRecord:
    features: tuple[Feature, ...]  # with all the cuts that training could choose from
    by_name: bool
    counts: list[Array]  # training weight in each cell, by column
    stumps: list[Stumps]  # by member
    snapshots: list[list[Stumps]]

    def fold(self) -> Folded:
        everyone, n_members = join(self.stumps), len(self.stumps)
        members = np.repeat(np.arange(n_members), len(self.stumps[0].records))
        columns = everyone.records["column"]
        constant = np.where(columns < 0, everyone.records["outputs"][:, LEFT], 0)
        constants = 2 * np.bincount(members, constant)  # F is half the log-odds.
        features = [replace(feature, cuts=feature.cuts[:0]) for feature in self.features]
        terms, tables, intercept = [], {}, np.array([constants.mean()])
        for column in np.unique(columns[columns >= 0]).tolist():
            own = columns == column
            features[column], new_cell, sums = stump_tables(
                self.features[column], everyone.at(own), members[own], n_members
            )
            tables[column] = new_cell, np.ascontiguousarray(2 * sums)
            counts = np.bincount(new_cell, self.counts[column])
            term, average = main_term(column, 2 * sums[:, None], counts)
            terms.append(term)
            intercept += average
        return Folded(tuple(features), tuple(terms), intercept, tables, constants)

    def describe(self, stumps: Stumps) -> list[Stump]:
        return list(map(self._describe_one, *stumps))

    def _describe_one(self, record: Any, sides: Array) -> Stump:
        left, right, mean = record["outputs"][: ABSENT + 1].tolist()
        stump = Stump(None, None, left, right, mean, "left", (), (), float(record["error"]))
        if record["column"] < 0:
            return stump
        feature = self.features[record["column"]]
        stump = stump._replace(feature=int(record["column"]))
        if feature.kind != "categorical":
            threshold = np.append(feature.cuts, np.inf)[record["threshold"]].item()
            return stump._replace(threshold=threshold, missing=SIDE_NAMES[record["missing_side"]])
        return stump._replace(
            missing=SIDE_NAMES[sides[feature.missing_cell]],
            left_levels=tuple(name for name, side in zip(feature.levels, sides) if side == LEFT),
            right_levels=tuple(name for name, side in zip(feature.levels, sides) if side == RIGHT),
        )

    def cells(self, X: Any, owner: str) -> Array:
        scorer = Scorer(self.features, (), np.zeros(1), self.by_name)
        cells = scorer.cells(scorer.read(X, owner), strict=False)
        missing = np.array([[-1 if f.has_missing else f.missing_cell] for f in self.features])
        cells[cells == missing] += 1  # A first missing value is unseen.
        cells[[feature.kind == "ignored" for feature in self.features]] = 0
        return cells

    def _ready_for(self, stumps: Stumps, cells: Array) -> Stumps:
        """A copy in which unseen values get each stump's training average, as in the model."""
        stumps = stumps.at(slice(None))
        columns, outputs = stumps.records["column"], stumps.records["outputs"]
        outputs[:, UNSEEN] = outputs[:, LEFT]
        for column in np.unique(columns[columns >= 0]):
            counts, own = self.counts[column], np.flatnonzero(columns == column)
            if cells[column].max(initial=0) >= len(counts):
                every_cell = np.arange(len(counts), dtype=np.uint32)[None]
                for index in own:
                    one = stumps.at([index])
                    one.records["column"] = 0
                    outputs[index, UNSEEN] = np.average(score(one, every_cell), weights=counts)
        return stumps

    def member_scores(self, members: Sequence[Stumps], cells: Array) -> Array:
        """F, as members × rows."""
        return np.array([score(self._ready_for(stumps, cells), cells) for stumps in members])

    def by_round(self, cells: Array) -> Iterator[Array]:
        n_members, n_rounds = len(self.stumps), len(self.stumps[0].records)
        everyone = self._ready_for(join(self.stumps), cells)
        rounds = np.tile(np.arange(n_rounds), n_members)
        total, chunk = np.zeros(cells.shape[1]), max(1, VALUES_PER_CHUNK // max(1, cells.shape[1]))
        for first in range(0, n_rounds, chunk):
            own = (rounds >= first) & (rounds < first + chunk)
            size = min(chunk, n_rounds - first)
            for outputs in summed_outputs(everyone.at(own), cells, rounds[own] - first, size):
                total += outputs
                yield total * (2 / n_members)

    def by_member(self, cells: Array) -> Iterator[Array]:
        if self.snapshots:
            yield from (
                2 * self.member_scores(stage, cells).mean(axis=0) for stage in self.snapshots
            )
            return
        total = np.zeros(cells.shape[1])
        for count, stumps in enumerate(self.stumps, 1):
            total += self.member_scores([stumps], cells)[0]
            yield total * (2 / count)
