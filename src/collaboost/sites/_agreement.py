"""From the sites' descriptions to the features, classes and scale that they will share."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Values
from collaboost._features.declared import with_declared
from collaboost._features.exposure import without_bins
from collaboost._features.feature import OTHER, Feature, RareLevels
from collaboost._features.target import check_classes
from collaboost._losses.base import Loss, Scaling
from collaboost._messages import quoted
from collaboost._training.dataset import DataSpec
from collaboost._training.sites.quantiles import Quantiles, shared_bins, with_tails
from collaboost._training.sites.runs import EMPTY, SiteColumn, shared_out
from collaboost._warnings import warn
from collaboost.sites._differences import check_classes_agree, check_columns
from collaboost.sites._messages import ColumnDescription, Description, Runs

SITE_COLUMN = "site"
POOLED_SHARE = 0.1  # in the guess at how a site's rows are spread within its runs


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
    check_columns(by_name, described)
    n_rows = sum(own["rows"] for own in described.values())
    most_bins = spec.binning(n_rows, 0).max_bins or n_rows
    columns = [_shared(name, own, described, most_bins) for name, own in by_name.items()]
    features, exposure = without_bins([column.feature for column in columns], spec.exposure)
    texts = [
        index
        for index, own in enumerate(by_name.values())
        if any("levels" in column for column in own.values())
    ]
    features = with_declared(features, spec.declared, exposure, texts)
    columns = list(map(_with_feature, columns, features))
    if site_intercepts:
        if SITE_COLUMN in by_name:
            raise ValueError(f"site_intercepts adds the column {quoted(SITE_COLUMN)}. Drop yours.")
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
        site: with_tails(
            Quantiles(np.array(c["quantiles"]), np.array(c["shares"]), np.array(c["common"])),
            "date" in kinds,
        )
        for site, c in own.items()
        if c.get("quantiles")
    }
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
        return Scaling(start=np.zeros(1))
    means, spreads = np.transpose([[own["mean"], np.sqrt(own["variance"])] for own in sites])
    weights = np.tile([own["weight"] for own in sites], 2)
    return loss.scaling(np.append(means - spreads, means + spreads), weights, None)


def site_columns(
    column: SharedColumn, replies: Mapping[str, Runs], described: Mapping[str, Description]
) -> list[SiteColumn]:
    """By site. Within a run, numbers follow the site's quantiles. A thin level or code is taken
    to be as common as elsewhere, as far as it can be and still be thin."""
    feature, n_ordered = column.feature, len(column.centres)
    edges = feature.cuts if feature.has_declared_cuts else column.centres[:-1] / 2
    edges = edges if feature.has_declared_cuts else edges + column.centres[1:] / 2
    runs = {site: np.array(own["run_of_bin"]) for site, own in replies.items()}
    rows = {site: np.array(own["rows"], float) for site, own in replies.items()}
    guesses, is_certain = {}, {}
    for site, own in runs.items():
        named = next(
            (c.get("levels", []) for c in described[site]["columns"] if c["name"] == feature.name),
            [],
        )
        is_certain[site] = (np.bincount(own + 1)[own + 1] == 1) & (own != EMPTY)
        is_certain[site][: len(feature.levels)] |= np.isin(feature.levels, named)
        guesses[site] = is_certain[site] * rows[site][own]
        if site in column.quantiles:
            below = np.concatenate([[0], column.quantiles[site].share_below(edges), [1]])
            guesses[site][:n_ordered] = np.diff(below) * rows[site].sum()
    pooled = np.sum(list(guesses.values()), axis=0)
    pooled = (pooled + 1) / (pooled + 1).sum()
    found = []
    for site, own in runs.items():
        usual, least = pooled * rows[site].sum(), described[site]["min_cell_size"]
        guess = np.where(is_certain[site], guesses[site], usual.clip(0, least / 2))
        guess[:n_ordered] = guesses[site][:n_ordered] + POOLED_SHARE * usual[:n_ordered]
        weights = np.array(replies[site].get("weights", rows[site]))
        found.append(shared_out(own, rows[site], weights, guess))
    return found
