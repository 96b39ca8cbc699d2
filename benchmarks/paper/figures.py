"""The tables of docs/findings.md."""

import numpy as np
from scipy.stats import wilcoxon

from benchmarks.common.formats import markdown
from benchmarks.common.results import read


def stability():
    tables, rows = read("stability")["tables"].values(), []
    for method, control in (
        ("W-CLB", "W control"),
        ("W guarded", "W control"),
        ("S-CLB", "S control"),
    ):
        cells = []
        for kind in "hypothesis", "pointwise", "classification":
            on, off = (
                np.array([t["stabilities"][m][kind] for t in tables]) for m in (method, control)
            )
            ratio = np.median(on[off > 0] / off[off > 0])
            p = wilcoxon((on - off)[on != off]).pvalue  # With ties, an older SciPy approximates.
            cells.append(f"{ratio:.2f}, {(on < off).sum()} of {len(on)}, p = {p:.2f}")
        rows.append((method, *cells))
    return markdown(["Method", "Hypothesis", "Pointwise", "Classification"], rows)


def theorems():
    claims = "theorem_s8", "corollary_s1", "theorem_s8_as_weighted", "corollary_s1_as_weighted"
    rows = [
        (
            name,
            f"10^{t['bounds']['S6']:.0f}",
            f"{10 ** t['bounds']['S9']:.2f}",
            t["theorem_s8"]["cases"],
            *(f"{t['theorem_s8'][c]:.0%}" for c in claims),
        )
        for name, t in read("stability")["tables"].items()
    ]
    return markdown(
        [
            "Table",
            "Bound S6",
            "Bound S9",
            "Cases",
            "S8 holds",
            "Corollary S1",
            "S8, as weighted",
            "S1, as weighted",
        ],
        rows,
    )


def median_of(ratios):
    return f"{np.median(list(ratios)):.3f}"


def exchange_pooling():
    ratios = np.array(list(read("exchange-pooling")["ratios"].values()))
    return (
        f"Of {len(ratios)} tables that were not tuned on, pooling has the lower log loss on "
        f"{(ratios > 1).sum()}. Peer review's is higher by a median of {np.median(ratios) - 1:.1%}."
    )


def exchange_choice():
    ratios = read("exchange-choice")["ratios"]
    rows = [
        (rule, *(median_of(by[rule].values()) for by in ratios.values()))
        for rule in ratios["clean"]
    ]
    return markdown(["Rule", *ratios], rows)


def exchange_confirmation():
    rows = [
        (
            t["setting"],
            t["rule"],
            median_of(t["ratios"].values()),
            f"{sum(r < 1 for r in t['ratios'].values())} of {len(t['ratios'])}",
            f"{t['holm']:.3f}",
            "yes" if t["confirmed"] else "no",
        )
        for t in read("exchange-confirmation")["tests"]
        if t["chosen"]
    ]
    return markdown(["Setting", "Rule", "Median ratio", "Lower on", "Holm's p", "Confirmed"], rows)


def exchange_option():
    rows = [
        (setting, median_of(t["peer_review"]["loss"] / t["defaults"]["loss"] for t in by.values()))
        for setting, by in read("exchange-confirmation")["option"].items()
    ]
    return markdown(["Labels", "Median log loss over that of the defaults"], rows)


def wrong_labels():
    found, rows = read("wrong-labels"), []
    for part in "tuning", "held out":
        for flipped, losses in next(iter(found[part].values())).items():
            runs = [table[flipped] for table in found[part].values()]
            for loss in list(losses)[1:]:
                errors, aucs = (
                    np.array([run[loss][key] - run["logistic"][key] for run in runs])
                    for key in ("error", "auc")
                )
                lower, p = (
                    f"{(errors < 0).sum()} of {len(errors)}",
                    f"{wilcoxon(errors, method='approx').pvalue:.2f}",
                )
                changes = f"{100 * errors.mean():+.2f}", lower, p, f"{aucs.mean():+.4f}"
                rows.append((part, f"{float(flipped):.0%}", loss, *changes))
    names = "Change in error, in points", "Lower on", "Wilcoxon's p", "Change in AUC"
    return markdown(["Tables", "Flipped", "Loss", *names], rows)
