"""A trained ensemble of stumps: folded into a model, or laid open for study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from collaboost._arrays import Bitmasks, Booleans, Floats, Integers, Records
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import load, mask_of, splat, total, where
from collaboost._features.feature import Feature
from collaboost._features.table import TableLike
from collaboost._losses.derivatives import MEMBERS, N_MEMBERS
from collaboost._model.export.feature_entries import read_feature, write_feature
from collaboost._model.export.schema import Json
from collaboost._model.folding import main_term
from collaboost._model.scoring import Scorer
from collaboost._model.terms import Term, with_unused_marked
from collaboost._paper.stumps import (
    ABSENT,
    LEFT,
    RIGHT,
    UNSEEN,
    Stumps,
    join,
    score,
    summed_outputs,
)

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


PlainRecord: TypeAlias = tuple[list[Json], bool, list[Floats], list[list[tuple[Records, Integers]]]]


class Folded(NamedTuple):
    features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    intercept: Floats
    # By column: each training cell's row in the cells × members table, and that table.
    member_tables: dict[int, tuple[Integers, Floats]]
    member_constants: Floats

    def mean_scores(self, codes: Integers, is_asked: Booleans) -> Floats:
        """On the scale of 2F, for training rows. `is_asked` is members × rows."""
        totals = np.einsum("mr,m->r", is_asked, self.member_constants)
        if tables := [table[new_cell] for new_cell, table in self.member_tables.values()]:
            columns, starts = np.array([*self.member_tables]), np.cumsum([0, *map(len, tables)])
            by_member = np.concatenate(tables)
            for first in range(0, len(is_asked), N_MEMBERS):
                some, lanes = is_asked[first : first + N_MEMBERS], np.zeros((starts[-1], N_MEMBERS))
                lanes[:, : len(some)] = by_member[:, first : first + len(some)]
                bits = np.einsum("mr,m->r", some, 1 << np.arange(len(some), dtype=np.uint16))
                _add_asked(codes, columns, starts, lanes, bits, totals)
        return np.asarray(totals / is_asked.sum(axis=0, dtype=np.int32))


@kernel
def _add_asked(
    codes: Integers,
    columns: Integers,
    starts: Integers,
    tables: Floats,
    asked: Bitmasks,
    totals: Floats,
) -> None:
    for row in range(len(totals)):
        by_member = splat(0.0, MEMBERS)
        for k in range(len(columns)):
            by_member = by_member + load(tables, starts[k] + codes[columns[k], row], MEMBERS)
        totals[row] += total(where(mask_of(asked[row], MEMBERS), by_member, 0.0))


@dataclass(frozen=True)
class StumpRecord:
    features: tuple[Feature, ...]  # with all the cuts that training could choose from
    by_name: bool
    counts: list[Floats]  # training weight in each cell, by column
    stumps: list[Stumps]  # by member
    snapshots: list[list[Stumps]]

    def to_plain(self) -> PlainRecord:
        """For an estimator's pickle, which must name no class of ours."""
        stages = [[(s.records, s.sides) for s in stage] for stage in (self.stumps, *self.snapshots)]
        return list(map(write_feature, self.features)), self.by_name, self.counts, stages

    @classmethod
    def from_plain(cls, plain: PlainRecord) -> Self:
        features, by_name, counts, stages = plain
        stumps, *snapshots = ([Stumps(*arrays) for arrays in stage] for stage in stages)
        return cls(tuple(map(read_feature, features)), by_name, counts, stumps, snapshots)

    def fold(self) -> Folded:
        everyone, n_members = join(self.stumps), len(self.stumps)
        members = np.repeat(np.arange(n_members), len(self.stumps[0].records))
        columns = everyone.records["column"]
        constant = np.where(columns < 0, everyone.records["outputs"][:, LEFT], 0)
        constants = 2 * np.bincount(members, constant).astype(float)  # F is half the log-odds.
        features = [replace(feature, cuts=feature.cuts[:0]) for feature in self.features]
        terms, tables, intercept = [], {}, np.array([constants.mean()])
        for column in np.unique(columns[columns >= 0]).tolist():
            own = columns == column
            features[column], new_cell, sums = stump_tables(
                self.features[column], everyone.at(own), members[own], n_members
            )
            tables[column] = new_cell, np.ascontiguousarray(2 * sums)
            counts = np.bincount(new_cell, self.counts[column]).astype(float)
            term, average = main_term(column, features[column], 2 * sums[:, None], counts)
            terms.append(term)
            intercept += average
        return Folded(
            with_unused_marked(features, terms), tuple(terms), intercept, tables, constants
        )

    def describe(self, stumps: Stumps) -> list[Stump]:
        return list(map(self._describe_one, *stumps))

    def _describe_one(self, record: np.void, sides: Integers) -> Stump:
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

    def cells(self, X: TableLike, owner: str) -> Integers:
        scorer = Scorer(self.features, (), np.zeros(1), self.by_name)
        cells = scorer.cells(scorer.read(X, owner), strict=False)
        missing = np.array([[-1 if f.has_missing else f.missing_cell] for f in self.features])
        cells[cells == missing] += 1  # A first missing value is unseen.
        cells[[feature.kind == "ignored" for feature in self.features]] = 0
        return cells

    def _ready_for(self, stumps: Stumps, cells: Integers) -> Stumps:
        """A copy in which unseen values get each stump's training average, as in the model."""
        stumps = stumps.at(slice(None))
        columns, outputs = stumps.records["column"], stumps.records["outputs"]
        outputs[:, UNSEEN] = outputs[:, LEFT]
        for column in np.unique(columns[columns >= 0]):
            counts, own = self.counts[column], np.flatnonzero(columns == column).tolist()
            if cells[column].max(initial=0) >= len(counts):
                every_cell = np.arange(len(counts), dtype=np.uint32)[None]
                for index in own:
                    one = stumps.at([index])
                    one.records["column"] = 0
                    outputs[index, UNSEEN] = np.average(score(one, every_cell), weights=counts)
        return stumps

    def member_scores(self, members: Sequence[Stumps], cells: Integers) -> Floats:
        """F, as members × rows."""
        return np.array([score(self._ready_for(stumps, cells), cells) for stumps in members])

    def by_round(self, cells: Integers) -> Iterator[Floats]:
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

    def by_member(self, cells: Integers) -> Iterator[Floats]:
        if self.snapshots:
            yield from (
                2 * self.member_scores(stage, cells).mean(axis=0) for stage in self.snapshots
            )
            return
        total = np.zeros(cells.shape[1])
        for count, stumps in enumerate(self.stumps, 1):
            total += self.member_scores([stumps], cells)[0]
            yield total * (2 / count)


def stump_tables(
    feature: Feature, stumps: Stumps, members: Integers, n_members: int
) -> tuple[Feature, Integers, Floats]:
    """Sum the stumps on one feature, keeping only the cuts that they use.

    Returns the new feature, the new cell of each old one, and cells × members sums.
    """
    last = feature.missing_cell
    if feature.kind == "categorical":
        ends = np.arange(last + 1)
    else:
        ends = np.union1d(stumps.records["threshold"], [last - 1, last])
        feature = replace(feature, cuts=feature.cuts[ends[:-2]])
    stumps.records["column"] = 0
    sums = summed_outputs(stumps, ends[None].astype(np.uint32), members, n_members)
    return feature, np.searchsorted(ends, np.arange(last + 1)), sums.T
