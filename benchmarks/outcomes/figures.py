"""The docs' figures of prices, claims and survival."""

import numpy as np

from benchmarks.common.formats import markdown, span, standing, worst
from benchmarks.common.results import read

PEERS = {
    "regression": ["EBM", "LightGBM", "CatBoost", "CatBoost, depth 2"],
    "counts": ["EBM", "LightGBM", "glum"],
    "survival": ["lifelines", "XGBoost"],
}
LABELS = {"regression": "Regression", "counts": "Claims", "survival": "Survival"}


def outcomes():
    theirs, rows = read("outcome-peers")["errors"], []
    for name, error in read("outcome-gaps")["catboost_pairs"].items():
        theirs[name]["catboost, depth 2"] = error
    for folder, peers in PEERS.items():
        found = read("outcomes")[folder]
        for peer in peers:
            default, full = (
                {n: ours[setting]["error"] / theirs[n][peer.lower()] for n, ours in found.items()}
                for setting in ("default", "full")
            )
            rows.append((LABELS[folder], peer, standing(full), standing(default), worst(default)))
    return markdown(["Tables", "Peer", "Full", "Default", "Default's worst"], rows)


def outcome_sizes():
    found = read("outcomes")
    cells = (
        f"{np.median([each['default']['cells'] for each in found[folder].values()]):.0f} "
        f"for {label.lower()}"
        for folder, label in LABELS.items()
    )
    amounts = [each["default"] for each in found["regression"].values()]
    return (
        f"The default's median cells are {', '.join(cells)}. Its 90% prediction intervals hold "
        f"{span((each['coverage'] for each in amounts), '.1%', '')} of new amounts. Their median "
        f"interval score is {np.median([each['score_ratio'] for each in amounts]):.2f} of that of "
        "one width for all rows."
    )
