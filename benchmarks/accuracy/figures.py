"""The docs' figures of accuracy."""

import numpy as np

from benchmarks.common.formats import markdown, standing, worst
from benchmarks.common.results import read

PEERS = {"ebm": "EBM", "lightgbm": "LightGBM", "catboost": "CatBoost"}
OURS = {"collaboost": "default", "collaboost_full": "full"}


def losses_by_group():
    found, sizes = read("accuracy"), read("size")["tables"]
    losses = {
        name: {model: scores["loss"] for model, scores in models.items()}
        for name, models in found["scores"].items()
    }
    groups = {part: {n: losses[n] for n in names} for part, names in found["parts"].items()}
    groups["larger"] = {
        name: peers | {model: sizes[name][setting]["loss"] for model, setting in OURS.items()}
        for name, peers in read("large-peers")["losses"].items()
    }
    return groups


def ratios(losses, ours, *peers):
    """To the best of those peers that finished."""
    theirs = {name: [each[p] for p in peers if p in each] for name, each in losses.items()}
    return {name: losses[name][ours] / min(each) for name, each in theirs.items() if each}


def accuracy():
    groups = losses_by_group()
    lines = [(group.capitalize(), losses, "collaboost") for group, losses in groups.items()]
    lines.insert(2, ("Held out, full model", groups["held out"], "collaboost_full"))
    rows = [
        (
            label,
            *(standing(ratios(losses, ours, peer)) for peer in PEERS),
            worst(ratios(losses, ours, *PEERS)),
        )
        for label, losses, ours in lines
    ]
    return markdown(["Tables", *PEERS.values(), "Worst, to the best peer"], rows)


def calibration():
    models = {"collaboost": "our default", **PEERS}
    found = [
        scores
        for scores in read("accuracy")["scores"].values()
        if scores.keys() >= models.keys() and "slope" in scores["ebm"]
    ]
    cells = (
        f"{name} {np.mean([each[model]['auc'] for each in found]):.3f} and "
        f"{np.median([each[model]['slope'] for each in found]):.2f}"
        for model, name in models.items()
    )
    return f"Mean AUC and median calibration slope: {'; '.join(cells)}."
