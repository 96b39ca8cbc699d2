"""A site's rows, read for a study and binned by its plan. Nothing here is sent."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Booleans, Floats, Integers, Values
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import RowBlock, bin_training_rows
from collaboost._datasets.training_set import TrainingSet, read_rows
from collaboost._features.feature import Feature, RareLevels
from collaboost._features.inference import default_names
from collaboost._features.survival_target import survival_records
from collaboost._features.table import Table, TableLike
from collaboost._features.target import as_quantity, distinct_values, indices_among
from collaboost._losses.base import Scaling
from collaboost._losses.registry import find_loss
from collaboost._training.block_sums import BlockSums
from collaboost._training.blocks import bag_rows
from collaboost._training.sites import corners
from collaboost._training.sites.differences import RowRuns, hidden_of
from collaboost._training.sites.runs import runs_of
from collaboost._training.sites.thickness import FEWEST_OF_AN_OUTCOME, Thickness
from collaboost._training.survival import SurvivalSums
from collaboost.sites._messages import Binning, Functions, Plan, ScoreTable, Study, unpacked

LARGEST_LOG = 30

ByTable: TypeAlias = dict[tuple[int, ...], corners.Functions]


def names_of(table: Table) -> tuple[str, ...]:
    return table.names or default_names(len(table.kinds))


def outcome_kinds(target: Values, study: Study) -> Integers:
    """By row: its class, or whether it had the event, or whether its amount is not 0."""
    if study["outcome"] == "classes":
        return indices_among(target, distinct_values(target, "Unknown label type: y"))
    is_event = target["event"] if study["outcome"] == "survival" else as_quantity(target) != 0
    return np.asarray(is_event, np.intp)


def _is_rare(kinds: Integers, least: int) -> Booleans:
    """By row, whether only one or two have its outcome."""
    return np.asarray(np.bincount(kinds)[kinds] < min(least, FEWEST_OF_AN_OUTCOME))


def study_rows(X: TableLike, y: ArrayLike, study: Study, least: int) -> tuple[TrainingSet, bool]:
    """With whether any were left out: a site's only claim would show even in its total."""
    target = survival_records(y) if study["outcome"] == "survival" else y
    data = read_rows(X, target, None, study["exposure"])
    kinds = outcome_kinds(data.target, study)
    is_rare = _is_rare(kinds, least) & (kinds > 0) & (study["outcome"] == "amounts")
    return (data.take(np.flatnonzero(~is_rare)), True) if is_rare.any() else (data, False)


def _feature(binning: Binning) -> Feature:
    return Feature(
        binning["name"],
        binning["kind"],
        cuts=np.sort(np.array(binning["cuts"], float)),
        levels=tuple(binning["levels"]),
        unit=binning["unit"],
        special=tuple(binning["special"]),
        rare=RareLevels(1, 1) if binning["pools_levels"] else None,
    )


def _in_order(table: Table, features: list[Feature], site_level: str | None, least: int) -> Table:
    """A column that the site lacks, or has too few values of, is missing."""
    places = {name: place for place, name in enumerate(names_of(table))}
    values = np.full((len(table.values), len(features)), np.nan, order="F")
    kinds, levels = [feature.kind for feature in features], dict[int, list[str]]()
    for index, feature in enumerate(features):
        place, kinds[index] = places.get(feature.name), "numeric"
        if place is not None and np.count_nonzero(~np.isnan(table.values[:, place])) >= least:
            values[:, index], kinds[index] = table.values[:, place], table.kinds[place]
            levels |= {index: table.levels[place]} if place in table.levels else {}
    if site_level is not None:
        values[:, -1], kinds[-1], levels[len(features) - 1] = 0, "categorical", [site_level]
    return Table(values, kinds, levels)


def _telling(kinds: Integers, study: Study, least: int) -> Booleans:
    """The rows whose outcome only one or two have here, and any with an amount other than 0."""
    is_rare = _is_rare(kinds, least)
    if study["outcome"] == "classes":
        return is_rare
    return np.asarray((kinds > 0) & (is_rare | (study["outcome"] == "amounts")))


def _row_runs(feature: Feature, runs: Integers, codes: Integers) -> RowRuns:
    n_ordered = 0 if feature.kind == "categorical" else runs[: len(feature.cuts) + 1].max() + 1
    return RowRuns(runs[codes], int(n_ordered))


class PlannedRows:
    def __init__(self, data: TrainingSet, plan: Plan, least: int) -> None:
        self.plan, self.least, self.threads = plan, least, ThreadPool(1)
        kinds = outcome_kinds(data.target, plan["study"])
        self.outcome_counts = np.bincount(kinds)
        features = list(map(_feature, plan["features"]))
        classes = None if plan["classes"] is None else np.array(plan["classes"], object)
        self.loss = find_loss(plan["link"], classes, plan["loss"])
        self.scaling = Scaling(start=np.array(plan["start"]), **plan["scaling"])
        data = replace(data, table=_in_order(data.table, features, plan["site_level"], least))
        rows = bin_training_rows(data, features, self.loss, data.n_rows, self.threads, None, True)
        rows = replace(rows, weights=rows.weights / plan["weight_unit"])
        self.codes = rows.matrix.codes.astype(np.intp)
        self.thickness = Thickness(least, _telling(kinds, plan["study"], least))
        self.runs = [runs_of(f, own, self.thickness) for f, own in zip(features, self.codes)]
        by_row = list(map(_row_runs, features, self.runs, self.codes))
        self._hidden, joined = hidden_of(by_row, self.thickness)
        for column in joined:
            self.runs[column] = self.runs[column].clip(max=0)
        block = bag_rows(RowBlock(rows, 0), self.threads, features, self.loss, self.scaling, seed=0)
        sums = BlockSums if self.loss.has_intercept else SurvivalSums
        self.block = sums(block, self.threads, least)
        self._asked: Functions | None = None

    def blurred(self, by_row: Floats) -> Floats:
        """With one mean for the rows that a difference of sums could single out."""
        found = np.array(by_row, np.float64)
        if len(self._hidden):
            found[self._hidden] = found[self._hidden].mean(axis=0)
        return found

    def functions(self, asked: Functions) -> ByTable:
        """Most requests ask for the same ones as the last."""
        if asked != self._asked:
            n_rows = self.codes.shape[1]
            found: ByTable = {
                (): corners.Functions(np.ones((n_rows, 1)), np.zeros(n_rows, np.intp))
            }
            sides = {c: (unpacked(own), self.runs[c][self.codes[c]]) for c, own in asked["curves"]}
            found |= {(column,): corners.of_runs(*side) for column, side in sides.items()}
            for down, across, products in asked["pairs"]:
                pair = sides[down], sides[across]
                found[down, across] = corners.of_pair(pair, np.array(products), self.thickness)
            self._asked, self._functions = asked, found
        return self._functions

    def scores(self, tables: list[ScoreTable]) -> Floats:
        """Rows × outputs, on the engine's scale."""
        found = np.array(self.block.start, np.float64)
        for table in tables:
            columns = zip(table["columns"], table["cell_of_bin"])
            cells = tuple(np.array(own)[self.codes[column]] for column, own in columns)
            found += unpacked(table["values"])[cells]
        is_bounded = self.loss.link_name == "log"  # A step that overshoots must not overflow.
        return found.clip(-LARGEST_LOG, LARGEST_LOG) if is_bounded else found
