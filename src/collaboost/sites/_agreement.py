"""From the sites' descriptions to the features, classes and scale that they will share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers, Values
from collaboost._datasets.dataset import DataSpec
from collaboost._features.declared import with_declared
from collaboost._features.exposure import without_bins
from collaboost._features.feature import OTHER, Feature, RareLevels
from collaboost._features.target import check_classes
from collaboost._losses.base import Loss, Scaling
from collaboost._messages import quoted
from collaboost._training.sites.quantiles import (
    MOST_COMMON,
    Quantiles,
    are_amounts,
    shared_bins,
    with_tails,
)
from collaboost._training.sites.runs import EMPTY, RunSizes, SiteColumn, shared_out
from collaboost._warnings import warn
from collaboost.sites._differences import check_classes_agree, check_columns, check_target_units
from collaboost.sites._messages import ColumnDescription, Description, Runs

SITE_COLUMN = "site"


class SharedColumn(NamedTuple):
    feature: Feature
    quantiles: dict[str, Quantiles]  # by site
    centres: Floats = np.empty(0)  # by bin of numbers
    spreads: Floats = np.empty(0)


class Agreement(NamedTuple):
    columns: list[SharedColumn]
    exposure: str | None
    loss: Loss
    scaling: Scaling

    @property
    def features(self) -> list[Feature]:
        return [column.feature for column in self.columns]


def agree(described: Mapping[str, Description], spec: DataSpec, site_intercepts: bool) -> Agreement:
    by_name: dict[str, dict[str, ColumnDescription]] = {}
    for site, own in described.items():
        for column in own["columns"]:
            by_name.setdefault(column["name"], {})[site] = column
    check_columns(by_name, described, site_intercepts or spec.read_target is not None)
    check_target_units(described)
    n_rows = sum(own["rows"] for own in described.values())
    most_bins = spec.binning(n_rows, 0).max_bins or n_rows
    columns = [_shared(name, own, described, most_bins) for name, own in by_name.items()]
    features, exposure = without_bins([column.feature for column in columns], spec.options.exposure)
    texts = [
        index
        for index, own in enumerate(by_name.values())
        if any("levels" in column for column in own.values())
    ]
    features = with_declared(features, spec.options, exposure, texts)
    columns = list(map(_with_feature, columns, features))
    if (site_intercepts or spec.options.strata is not None) and SITE_COLUMN in by_name:
        option = "site_intercepts" if site_intercepts else "strata"
        raise ValueError(f"{option} adds the column {quoted(SITE_COLUMN)}. Drop yours.")
    if site_intercepts:
        levels = tuple(sorted(described))
        columns.append(SharedColumn(Feature(SITE_COLUMN, "categorical", levels=levels), {}))
    loss = spec.make_loss(_classes(described) if spec.has_classes else np.empty(0))
    return Agreement(columns, exposure, loss, _scaling(described, loss))


def _shared(
    name: str, own: Mapping[str, ColumnDescription], described: Mapping[str, Description], most: int
) -> SharedColumn:
    held = [column for column in own.values() if column["kind"] != "ignored"]
    kinds = {column["kind"] for column in held}
    if levels := sorted({level for column in held for level in column.get("levels", ())}):
        if not any(column["has_rare_levels"] for column in held):
            return SharedColumn(Feature(name, "categorical", levels=tuple(levels)), {})
        named = (*(level for level in levels if level != OTHER), OTHER)
        return SharedColumn(Feature(name, "categorical", levels=named, rare=RareLevels(1, 1)), {})
    known = {
        site: Quantiles(np.array(c["quantiles"]), np.array(c["shares"]), np.array(c["common"]))
        for site, c in own.items()
        if c.get("quantiles")
    }
    is_skewed = "date" not in kinds and are_amounts(known.values())
    known = {site: with_tails(each, "date" in kinds, is_skewed) for site, each in known.items()}
    if not known:
        if "categorical" in kinds:
            warn(f"No site has enough rows of any level of {quoted(name)}, so it is left out.")
        return SharedColumn(Feature(name, "ignored", has_missing=True), {})
    are_whole = all(column.get("has_whole_numbers", True) for column in held)
    rows = np.array([described[site]["rows"] for site in known], float)
    bins = shared_bins(list(known.values()), rows, most, "date" in kinds, are_whole)
    ends = float(bins.centres[0]), float(bins.centres[-1])
    kind = kinds.pop() if len(kinds) == 1 else "numeric"
    feature = Feature(
        name,
        kind,
        bins.cuts,
        range=ends,
        unit=held[0]["unit"],
        has_whole_numbers=are_whole and kind == "numeric",
    )
    widths = np.diff(np.concatenate([ends[:1], bins.cuts, ends[1:]]))
    return SharedColumn(feature, known, bins.centres, ~bins.is_one_value * widths / np.sqrt(12))


def _with_feature(column: SharedColumn, feature: Feature) -> SharedColumn:
    """Declared cuts replace the bins, and the exposure has none."""
    if feature.range is None:
        size = int(feature.kind == "numeric")
        return SharedColumn(feature, {}, np.zeros(size), np.zeros(size))
    if not feature.has_declared_cuts:
        return column._replace(feature=feature)
    cuts, (low, high) = feature.cuts, feature.range
    edges = np.concatenate([[min(low, cuts[0])], cuts, [max(high, cuts[-1])]])
    centres = edges[:-1] / 2 + edges[1:] / 2
    return SharedColumn(feature, column.quantiles, centres, np.diff(edges) / np.sqrt(12))


def _classes(described: Mapping[str, Description]) -> Values:
    check_classes_agree({site: own["classes"] for site, own in described.items()})
    labels = sorted({label for own in described.values() for label in own["classes"]})
    if len(labels) < 2:
        raise ValueError("Fewer than two classes have enough rows at any site to be named.")
    classes = np.array(labels, object if isinstance(labels[0], str) else None)
    check_classes(classes)
    return classes


def _scaling(described: Mapping[str, Description], loss: Loss) -> Scaling:
    """From a few stand-in rows that have about the sites' shares of classes, or their moments."""
    sites = list(described.values())
    if loss.labels:
        totals = np.zeros(len(loss.labels))
        for own in sites:
            named = list(map(loss.labels.index, own["classes"]))
            totals[named] += own["rows"] * np.array(own["class_shares"])
        return loss.scaling(np.arange(len(totals)), totals, None)
    if not loss.has_intercept:
        if not any(own["has_enough_events"] for own in sites):
            raise ValueError("No site has enough events for a baseline of survival.")
        return Scaling(start=np.zeros(1))
    means, spreads = np.transpose([[own["mean"], np.sqrt(own["variance"])] for own in sites])
    weights = np.tile([own["weight"] for own in sites], 2)
    return loss.scaling(np.append(means - spreads, means + spreads), weights, None)


def _is_mostly_missing(
    feature: Feature, runs: Integers, rows: Floats, named: Integers, least: int
) -> bool:
    """Whether missing values share a run with thin levels, which could not fill it."""
    if feature.kind != "categorical" or runs[-1] == EMPTY:
        return False
    is_member = runs == runs[-1]
    if is_member[named].any() or (feature.pools_levels and is_member[-2]):
        return False
    return bool(1 < is_member.sum() <= rows[runs[-1]] / least)


def site_columns(
    column: SharedColumn, replies: Mapping[str, Runs], described: Mapping[str, Description]
) -> list[SiteColumn]:
    feature, centres, found = column.feature, column.centres, []
    edges = feature.cuts if feature.has_declared_cuts else centres[:-1] / 2 + centres[1:] / 2
    for site, reply in replies.items():
        runs, rows = np.array(reply["run_of_bin"]), np.array(reply["rows"], float)
        own = [each for each in described[site]["columns"] if each["name"] == feature.name]
        guess, most = np.zeros(len(runs)), np.full(len(runs), described[site]["min_cell_size"] / 2)
        named = np.flatnonzero(np.isin(feature.levels, own[0].get("levels", []) if own else []))
        is_alone = np.bincount(runs[named], minlength=len(rows))[runs[named]] == 1
        guess[named], most[named] = is_alone * rows[runs[named]], np.inf
        if _is_mostly_missing(feature, runs, rows, named, described[site]["min_cell_size"]):
            guess[-1], most[-1] = rows[runs[-1]], np.inf
        if site in column.quantiles:
            below = np.concatenate([[0], column.quantiles[site].share_below(edges), [1]])
            guess[: len(centres)], most[: len(centres)] = np.diff(below) * rows.sum(), np.inf
            common = column.quantiles[site].common
            if not column.spreads.any() and len(common) < MOST_COMMON:  # The others are thin.
                thin = np.flatnonzero(~np.isin(centres, common))
                guess[thin], most[thin] = 0, described[site]["min_cell_size"] / 2
        found.append(RunSizes(runs, rows, np.array(reply.get("weights", rows)), guess, most))
    return shared_out(found)


def without_unused_pool(
    column: SharedColumn, replies: dict[str, Runs]
) -> tuple[SharedColumn, dict[str, Runs]]:
    """A level that is rare at one site may have been named by another."""
    feature = column.feature
    if not feature.pools_levels or any(own["run_of_bin"][-2] != EMPTY for own in replies.values()):
        return column, replies
    shorter = {site: own.copy() for site, own in replies.items()}
    for own in shorter.values():
        own["run_of_bin"] = own["run_of_bin"][:-2] + own["run_of_bin"][-1:]
    return SharedColumn(replace(feature, levels=feature.levels[:-1], rare=None), {}), shorter
