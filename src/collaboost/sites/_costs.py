"""Saying what the sites' limits kept out of a fit, which would otherwise pass for no effect."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from collaboost._arrays import Integers
from collaboost._features.feature import Feature, value_text
from collaboost._messages import listed, quoted
from collaboost._model.folding import CONSTANT_WARNING
from collaboost._training.sites.fit import Solution
from collaboost._training.sites.runs import EMPTY, SiteColumn
from collaboost._warnings import warn
from collaboost.sites._agreement import SITE_COLUMN, Agreement, SharedColumn
from collaboost.sites._messages import Description

MOSTLY = 0.5  # of a site's information


def _names(names: Iterable[str]) -> str:
    return listed(list(map(quoted, names)))


def warn_of_costs(
    solution: Solution,
    described: Mapping[str, Description],
    agreed: Agreement,
    pairs: int | Integers | None,
) -> None:
    sites = [planner.first for planner in solution.planners]
    if not solution.sparse.terms:
        warn(CONSTANT_WARNING)
    if not solution.is_settled:
        warn("The fit was still moving at its last round trip. Check its held-out figures.")
    if names := [name for name, own in described.items() if own["has_left_out_amounts"]]:
        warn(
            f"Only one or two targets are not 0 at {_names(names)}. Any sum would give them away, "
            "so those rows are left out, and the predicted total is too low by as much."
        )
    if names := [
        name for name, site in zip(described, solution.planners) if site.information < MOSTLY
    ]:
        warn(
            f"There are too few rows, or too few of an outcome, at {_names(names)}. Within the "
            "limits, the sums keep less than half of what those rows could tell."
        )
    if names := [
        column.feature.name
        for index, column in enumerate(agreed.columns)
        if _has_only_middles(column) and any(index in site.curves for site in sites)
    ]:
        warn(
            f"Each site has so few values of {_names(names)} that it gave only their middle. "
            "So any effect is cut short on both sides, unless you give cuts."
        )
    untested = []
    in_model = {grid.column.index for term in solution.sparse.terms for grid in term.grids}
    for index, feature in enumerate(agreed.features):
        is_site = feature.name == SITE_COLUMN and feature.levels == tuple(described)
        if feature.kind == "ignored" or feature.name == agreed.exposure or is_site:
            continue
        if any(index in site.curves for site in sites):
            untested += _never_apart(feature, [site.columns[index] for site in sites])
        elif index in in_model:
            warn(
                f"No site's sums tell the values of {quoted(feature.name)} apart, so its effect "
                "comes only from differences between the sites, which may have other causes."
            )
        else:
            untested.append(quoted(feature.name))
    for down, across in pairs.tolist() if isinstance(pairs, np.ndarray) else ():
        if not solution.sums.has_sums_for((down, across)):
            names = [agreed.features[index].name for index in (down, across)]
            untested.append(f"the pair {quoted(' & '.join(names))}")
    if untested:
        warn(
            f"No site could give sums for {listed(untested)}. The values are constant or too rare "
            "at each site, or there are too many columns for its rows. So any effect is unknown."
        )


def _has_only_middles(column: SharedColumn) -> bool:
    """Its bins then span the sites' medians, and not their rows."""
    is_lone = [np.ptp(own.values) == 0 and not len(own.common) for own in column.quantiles.values()]
    return bool(is_lone) and all(is_lone) and not column.feature.has_declared_cuts


def _never_apart(feature: Feature, by_site: Sequence[SiteColumn]) -> list[str]:
    """Missing values, codes and declared cuts that are lost in a larger run at every site."""
    runs, name = np.array([own.runs for own in by_site]), quoted(feature.name)
    fills = [own.weights > own.weights.sum() * own.shares[own.runs] / 2 for own in by_site]
    is_hidden = (runs != EMPTY).any(axis=0) & ~np.any(fills, axis=0)
    found = [f"the missing values of {name}"] * bool(is_hidden[-1])
    for code, hidden in zip(feature.special, is_hidden[len(feature.cuts) + 1 :]):
        found += [f"the code {value_text(feature, code)} of {name}"] * bool(hidden)
    is_cut = np.count_nonzero(np.diff(runs, axis=1), axis=0)
    for cut, is_seen in zip(feature.cuts if feature.has_declared_cuts else (), is_cut):
        found += [f"the cut of {name} at {value_text(feature, cut)}"] * (not is_seen)
    return found
