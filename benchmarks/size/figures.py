"""The docs' tables of sizes, and the README's headline."""

import numpy as np

from benchmarks.common.formats import lower_on, markdown, signed, span
from benchmarks.common.results import read
from benchmarks.speed.figures import lead, over_lightgbm, timed

SETTINGS = {
    "full": "`simplify=False`",
    "default": "default",
    "40": "`max_cells=40`",
    "20": "`max_cells=20`",
}


def two_class(*parts):
    return [name for part in parts for name in read("accuracy")["parts"][part]]


def median(names, setting, key):
    found = read("size")["tables"]
    return np.median([found[name][setting][key] for name in names])


def cost(names, setting):
    found = read("size")["tables"]
    ratios = [found[name][setting]["loss"] / found[name]["full"]["loss"] for name in names]
    return signed(np.median(ratios) - 1)


def sizes():
    groups = [two_class("tuning", "held out"), two_class("tuning"), two_class("held out")]
    rows = [
        (
            label,
            *(f"{median(groups[0], setting, key):,.0f}" for key in ("cells", "terms", "pairs")),
            *(cost(names, setting) for names in groups),
        )
        for setting, label in SETTINGS.items()
    ]
    costs = [f"Cost on all {len(groups[0])}", "On tuning tables", "On held-out tables"]
    return markdown(["Setting", "Cells", "Terms", "Pairs", *costs], rows)


def worst_costs():
    found, rows = read("size")["tables"], []
    for name in two_class("tuning", "held out"):
        loss, full = (found[name][setting]["loss"] for setting in ("default", "full"))
        if loss > 1.06 * full and loss > full + 0.005:
            rows.append(f"{name} ({loss / full - 1:.0%}, {loss - full:.3f})")
    return f"Tables on which the default loses both 6% and 0.005: {', '.join(rows) or 'none'}."


def cards():
    found, peers = read("size")["tables"], read("card-peers")["losses"]

    def standing(setting, *labels):
        ours = np.array([found[name][setting]["loss_on_peers_rows"] for name in peers])
        ratios = ours / [min(each[label] for label in labels) for each in peers.values()]
        return lower_on(ratios)

    both = "optbinning_20", "fasterrisk_20"
    rows = [
        (20, *(standing("20", label) for label in both), standing("20", *both)),
        (40, standing("40", "optbinning_40"), "not run", standing("40", "optbinning_40")),
    ]
    return markdown(["Cells", "optbinning", "FasterRisk", "The better"], rows)


def slope_peers():
    peers, rows = read("slope-peers")["tables"], []
    ours = {name: found["default"] for name, found in read("size")["tables"].items()}
    regression = read("slope-peers")["ours"]
    groups = {"Two classes": two_class("tuning", "held out"), "Regression": list(regression)}
    for group, names in groups.items():
        for peer, label in ("aplr", "APLR"), ("bam", "mgcv"):
            both = [
                ((ours | regression)[n], peers[n][peer])
                for n in names
                if peers.get(n, {}).get(peer)
            ]
            losses = np.array([own["loss"] / other["loss"] for own, other in both])
            sizes = np.median([(own["cells"], other["size"]) for own, other in both], axis=0)
            wins = f"{(losses < 1).sum()} of {len(losses)}"
            rows.append(
                (group, label, f"{np.median(losses):.3f}", wins, *(f"{s:,.0f}" for s in sizes))
            )
    return markdown(
        ["Tables", "Peer", "Loss's ratio", "Ours is lower on", "Our cells", "Its size"], rows
    )


def headline_sizes():
    """On the tables where EBM was run."""
    ebm, scores = read("ebm-sizes")["tables"], read("accuracy")["scores"]
    found, rows = read("size")["tables"], []
    held_out = [name for name in two_class("held out") if name in ebm]

    def standing(setting, names):
        ratios = np.array([found[n][setting]["loss"] / scores[n]["ebm"]["loss"] for n in names])
        return f"{np.median(ratios):.3f}, lower on {(ratios < 1).sum()} of {len(names)}"

    for setting, label in SETTINGS.items():
        size = (f"{median(ebm, setting, key):,.0f}" for key in ("cells", "terms"))
        rows.append((f"Ours, {label}", *size, standing(setting, ebm), standing(setting, held_out)))
    size = (f"{np.median([each[key] for each in ebm.values()]):,.0f}" for key in ("cells", "terms"))
    rows.append(("EBM", *size, "1", "1"))
    return markdown(
        ["Model", "Cells", "Terms", "Our log loss ÷ EBM's", "The same, on tables not tuned on"],
        rows,
    )


def headline():
    leads = {row["data"]: lead(row) for row in timed("defaults")}
    lags = map(over_lightgbm, read("waiting")["fitting_small"].values())
    return (
        f"{headline_sizes()}\n\n"
        f"On eight tables, EBM takes {span(leads.values(), '.0f')} our time to "
        f"fit. The high figures are on small tables. On the largest it is {leads['adult']:.0f}×. "
        "**LightGBM is faster than we are:** on those tables we take "
        f"{span(lags)} its time."
    )
