"""The docs' figures of prices, claims and survival."""

import numpy as np

from benchmarks.common.formats import markdown, span, standing, worst
from benchmarks.common.results import read

PEERS = {
    "regression": ["EBM", "LightGBM", "CatBoost"],
    "counts": ["EBM", "LightGBM", "glum"],
    "survival": ["lifelines", "XGBoost"],
}
LABELS = {"regression": "Regression", "counts": "Claims", "survival": "Survival"}


def outcomes():
    theirs, rows = read("outcome-peers")["errors"], []
    for folder, peers in PEERS.items():
        ours = {name: each["default"] for name, each in read("outcomes")[folder].items()}
        ratios = {
            peer: {name: each["error"] / theirs[name][peer.lower()] for name, each in ours.items()}
            for peer in peers
        }
        rows.append(
            (
                LABELS[folder],
                f"{np.median([each['cells'] for each in ours.values()]):.0f}",
                ", ".join(f"{peer} {standing(each)}" for peer, each in ratios.items()),
                worst({name: max(each[name] for each in ratios.values()) for name in ours}),
            )
        )
    held = (each["default"]["coverage"] for each in read("outcomes")["regression"].values())
    return (
        markdown(["Tables", "Cells", "Ratios", "Worst"], rows)
        + f"\n\nOur 90% prediction intervals hold {span(held, '.1%', '')} of new amounts."
    )
