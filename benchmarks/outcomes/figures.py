"""The docs' tables of prices, claims and survival."""

import numpy as np

from benchmarks.common.formats import markdown
from benchmarks.common.results import read


def figure(value):
    return (
        f"{value:#.5g}"
        if value < 1e4
        else f"{value:,.0f}"
        if value < 1e6
        else f"{value / 1e6:,.0f} M"
    )


def errors(folder, **peer_names):
    found, peers, rows = read("outcomes")[folder], read("outcome-peers")["errors"], []
    for place, (name, ours) in enumerate(found.items()):
        values = [ours["full"]["error"], *(peers[name].get(peer) for peer in peer_names)]
        least = min(filter(None, values))
        cells = [
            "–" if v is None else f"**{figure(v)}**" if v == least else figure(v) for v in values
        ]
        small = figure(ours["default"]["error"]), f"{ours['default']['cells']:,.0f}"
        rows.append((name + " †" * (place < len(found) // 2), *cells, *small))
    return markdown(["Table", "Ours", *peer_names.values(), "Our default", "Its cells"], rows)


def regression_errors():
    return errors("regression", ebm="EBM", lightgbm="LightGBM", catboost="CatBoost")


def counts_errors():
    return errors("counts", ebm="EBM", lightgbm="LightGBM", glum="glum")


def survival_errors():
    return errors("survival", lifelines="lifelines", xgboost="XGBoost")


def outcome_gaps():
    found, ours = read("outcome-gaps"), read("outcomes")["regression"]
    ratios = [
        ours[name]["full"]["error"] / error for name, error in found["catboost_pairs"].items()
    ]
    claims = ", ".join(
        f"{each['difference']:+.2%} ± {each['standard_error']:.2%}"
        for each in found["claims"].values()
    )
    return (
        "- **Trees win by their depth.** At a depth of 2, CatBoost has only pairs, as we do. "
        f"Our error is then the lower on {sum(ratio < 1 for ratio in ratios)} of the {len(ratios)} "
        f"tables, and at worst {max(ratios) - 1:.1%} above it.\n"
        "- **On claims, we and EBM cannot be told apart.** In the table's order, our deviance less "
        f"EBM's is {claims}, with standard errors over the test rows."
    )


def interval_quality():
    rows = []
    for key, label in ("full", "`simplify=False`"), ("default", "default"):
        found = [each[key] for each in read("outcomes")["regression"].values()]
        shares, ratios = ([each[m] for each in found] for m in ("coverage", "score_ratio"))
        rows.append((label, f"{min(shares):.1%} to {max(shares):.1%}", f"{np.median(ratios):.2f}"))
    return markdown(["Setting", "Coverage", "Median score"], rows)
