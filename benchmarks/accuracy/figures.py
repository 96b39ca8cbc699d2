"""The docs' tables of accuracy."""

import numpy as np

from benchmarks.common.formats import lower_on, markdown
from benchmarks.common.results import read

BEST = "ebm", "lightgbm", "catboost"
MATCHES = [
    ("full, main effects", "collaboost_main_effects", "EBM, main effects", ["ebm_main_effects"]),
    ("full", "collaboost_full", "EBM, defaults", ["ebm"]),
    ("full", "collaboost_full", "the best of EBM, LightGBM and CatBoost", BEST),
    ("defaults", "collaboost", "EBM, defaults", ["ebm"]),
    ("defaults", "collaboost", "the best of EBM, LightGBM and CatBoost", BEST),
    ("defaults", "collaboost", "LightGBM", ["lightgbm"]),
    ("defaults", "collaboost", "CatBoost", ["catboost"]),
    ("full, main effects", "collaboost_main_effects", "spline logistic regression", ["splines"]),
]
MODELS = {
    "collaboost": "Ours",
    "collaboost_full": "Ours, full",
    "collaboost_main_effects": "Ours, full, main effects",
    "ebm": "EBM",
    "ebm_main_effects": "EBM, main effects",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "splines": "Splines",
}


def scores_in(*parts):
    accuracy = read("accuracy")
    return {name: accuracy["scores"][name] for part in parts for name in accuracy["parts"][part]}


def standing(ours, peers, *parts):
    tables = [t for t in scores_in(*parts).values() if all(peer in t for peer in peers)]
    ratios = np.array([t[ours]["loss"] / min(t[p]["loss"] for p in peers) for t in tables])
    return lower_on(ratios)


def accuracy():
    groups = ["tuning", "held out"], ["tuning"], ["held out"]
    rows = [(a, b, *(standing(ours, peers, *g) for g in groups)) for a, ours, b, peers in MATCHES]
    return markdown(["Ours", "Against", "All", "Tuning tables", "Held-out tables"], rows)


def auc_and_slope():
    tables = [t for t in scores_in("tuning", "held out").values() if t.keys() >= MODELS.keys()]
    rows = []
    for key, name in MODELS.items():
        aucs, slopes = (np.array([t[key][measure] for t in tables]) for measure in ("auc", "slope"))
        rows.append(
            (
                name,
                f"{aucs.mean():.4f}",
                f"{np.median(slopes):.2f}",
                f"{np.median(abs(slopes - 1)):.3f}",
            )
        )
    return markdown(
        ["Model", "Mean AUC", "Median calibration slope", "Median distance from 1"], rows
    )


def losses():
    rows = []
    for part in "tuning", "held out", "other":
        for name, found in scores_in(part).items():
            least = min(each["loss"] for each in found.values())
            cells = [f"{found[key]['loss']:#.4g}" if key in found else "–" for key in MODELS]
            rows.append((name, part, *(f"**{c}**" if c == f"{least:#.4g}" else c for c in cells)))
    return markdown(["Table", "Part", *MODELS.values()], rows)


def large():
    found, rows = read("size")["tables"], []
    for name, peers in read("large-peers")["losses"].items():
        full, default = found[name]["full"], found[name]["default"]
        losses = [
            full["loss"],
            *(peers[peer] for peer in ("lightgbm", "catboost", "lightgbm_pairs")),
        ]
        least = min(losses)
        cells = [f"**{v:.4f}**" if v == least else f"{v:.4f}" for v in losses]
        rise = f"{default['loss'] / full['loss'] - 1:+.1%}".replace("-", "−")
        rows.append((name, *cells, f"{default['cells']:,.0f}", rise))
    ours = ["Cells of our default", "Its cost"]
    peer_names = ["LightGBM", "CatBoost", "LightGBM, depth 2"]
    return markdown(["Table", "`simplify=False`", *peer_names, *ours], rows)
