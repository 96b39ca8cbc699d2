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


def over_ebm(names, setting):
    found, scores = read("size")["tables"], read("accuracy")["scores"]
    finished = (name for name in names if "ebm" in scores[name])
    return {name: found[name][setting]["loss"] / scores[name]["ebm"]["loss"] for name in finished}


def sizes():
    names = two_class("tuning", "held out")
    rows = [
        (
            label,
            f"{median(names, setting, 'cells'):,.0f}",
            f"{np.median(list(costs(names, setting).values())):.3f}",
            "–" if setting == "full" else worst(costs(names, setting)),
            standing(over_ebm(names, setting)),
        )
        for setting, label in SETTINGS.items()
    ]
    return markdown(["Setting", "Cells", "Loss over the full model's", "Worst", "EBM"], rows)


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


def headline():
    ebm = read("ebm-sizes")["tables"]
    ratios = over_ebm(two_class("held out"), "default")
    lags = map(over_lightgbm, read("waiting")["fitting_small"].values())
    return (
        f"On {len(ratios)} public tables that we did not tune on, our median log loss is "
        f"{np.median(list(ratios.values())):.3f} times that of EBM, the Explainable Boosting "
        f"Machine. Our median model there has {median(ratios, 'default', 'cells'):.0f} cells, and "
        f"EBM's has {np.median([ebm[name]['cells'] for name in ratios]):,.0f}. On eight tables, "
        f"EBM takes {span(map(lead, timed('defaults')), '.0f')} our time to fit, but **LightGBM is "
        f"faster**: we take {span(lags)} its time. [Benchmarks](docs/benchmarks.md) has the method."
    )
