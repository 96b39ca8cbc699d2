"""The docs' figures of size, and the README's headline."""

import numpy as np

from benchmarks.common.formats import markdown, span, standing, worst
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


def costs(names, setting):
    found = read("size")["tables"]
    return {name: found[name][setting]["loss"] / found[name]["full"]["loss"] for name in names}


def sizes():
    names, larger = two_class("tuning", "held out"), list(read("large-peers")["losses"])
    lines = [(label, setting, names) for setting, label in SETTINGS.items()]
    lines.append(("default, held-out tables", "default", two_class("held out")))
    lines.append(("default, larger tables", "default", larger))
    rows = [
        (
            label,
            *(f"{median(names, setting, key):,.0f}" for key in ("cells", "terms")),
            f"{np.median(list(costs(names, setting).values())):.3f}",
            "–" if setting == "full" else worst(costs(names, setting)),
        )
        for label, setting, names in lines
    ]
    return markdown(["Setting", "Cells", "Terms", "Loss over the full model's", "Worst"], rows)


def slope_rows():
    found, regression = read("slope-peers")["tables"], read("slope-peers")["ours"]
    ours = {name: each["default"] for name, each in read("size")["tables"].items()} | regression
    groups = {"two classes": two_class("tuning", "held out"), "regression": regression}
    for group, names in groups.items():
        for peer, label in ("aplr", "APLR"), ("bam", "mgcv"):
            theirs = {n: found[n][peer] for n in names if found.get(n, {}).get(peer)}
            ratios = {n: ours[n]["loss"] / each["loss"] for n, each in theirs.items()}
            both = np.median([(ours[n]["cells"], each["size"]) for n, each in theirs.items()], 0)
            yield f"{label}, {group}", ratios, *(f"{size:,.0f}" for size in both)


def card_rows():
    found, peers = read("size")["tables"], read("card-peers")["losses"]
    for label, cells in ("optbinning", "20"), ("optbinning", "40"), ("FasterRisk", "20"):
        ratios = {
            name: found[name][cells]["loss_on_peers_rows"] / each[f"{label.lower()}_{cells}"]
            for name, each in peers.items()
        }
        yield label, ratios, f"≤{cells}", f"≤{cells}"


def small_peers():
    rows = [
        (peer, standing(ratios), worst(ratios), *both)
        for peer, ratios, *both in (*slope_rows(), *card_rows())
    ]
    return markdown(["Peer", "Ratio", "Worst", "Our cells", "Its size"], rows)


def headline_sizes():
    """On the tables where EBM was run."""
    ebm, scores = read("ebm-sizes")["tables"], read("accuracy")["scores"]
    found, rows = read("size")["tables"], []
    held_out = [name for name in two_class("held out") if name in ebm]

    def against_ebm(setting, names):
        ratios = np.array([found[n][setting]["loss"] / scores[n]["ebm"]["loss"] for n in names])
        return f"{np.median(ratios):.3f}, lower on {(ratios < 1).sum()} of {len(names)}"

    for setting, label in SETTINGS.items():
        size = (f"{median(ebm, setting, key):,.0f}" for key in ("cells", "terms"))
        rows.append(
            (f"Ours, {label}", *size, against_ebm(setting, ebm), against_ebm(setting, held_out))
        )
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
