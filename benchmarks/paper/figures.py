"""The figures of docs/findings.md."""

import numpy as np
from scipy.stats import wilcoxon

from benchmarks.common.formats import signed, span
from benchmarks.common.results import read

CONTROLS = {"W-CLB": "W control", "S-CLB": "S control"}


def stability():
    tables = list(read("stability")["tables"].values())

    def change(kind):
        for method, control in CONTROLS.items():
            on, off = (
                np.array([t["stabilities"][m][kind] for t in tables]) for m in (method, control)
            )
            ratio = np.median(on[off > 0] / off[off > 0])
            p = wilcoxon((on - off)[on != off]).pvalue  # With ties, an older SciPy approximates.
            yield f"{ratio:.2f} for {method} (p = {p:.2f})"

    def holds(claim):
        return span((t["theorem_s8"][claim] for t in tables), ".0%", "")

    return (
        "Collaboration multiplies the change in held-out loss by a median of "
        f"{' and '.join(change('hypothesis'))}, by Wilcoxon's test. For the replaced row's own "
        f"loss, the figures are {' and '.join(change('pointwise'))}.\n\n"
        f"At the measured stabilities, bound S6 is vacuous on {vacuous(tables, 'S6')} tables, and "
        f"S9 on {vacuous(tables, 'S9')}. Theorem S8 holds in {holds('theorem_s8')} of cases by "
        f"table, or {holds('theorem_s8_as_weighted')} for the loss that boosting tracks. "
        f"Corollary S1 holds in {holds('corollary_s1')}, or {holds('corollary_s1_as_weighted')}."
    )


def vacuous(tables, bound):
    return sum(table["bounds"][bound] > 0 for table in tables)  # They are logarithms.


def exchange():
    found = read("exchange-confirmation")
    tests = {(each["rule"], each["setting"]): each for each in found["tests"]}
    test = tests["peer_review", "skewed shards"]
    over_pooled = np.median(list(read("exchange-pooling")["ratios"].values()))
    over_defaults = np.median(
        [
            t["peer_review"]["loss"] / t["defaults"]["loss"]
            for t in found["option"]["clean"].values()
        ]
    )
    return (
        f"Its median log loss there is {np.median(list(test['ratios'].values())):.3f} of the "
        f"control's (Holm's p = {test['holm']:.3f}), but {over_pooled:.3f} of that of pooling the "
        f"shards. With the usual bags and clean labels, it is {over_defaults:.3f} of the default's."
    )


def wrong_labels():
    tables, results = read("wrong-labels")["held out"].values(), []
    for flipped, (_, loss) in next(iter(tables)).items():
        changes = [t[flipped][loss]["error"] - t[flipped]["logistic"]["error"] for t in tables]
        results.append(
            f"{signed(100 * np.mean(changes), '.2f')} points with {float(flipped):.0%} flipped "
            f"(Wilcoxon's p = {wilcoxon(changes, method='approx').pvalue:.2f})"
        )
    return f"On the held-out tables, the {loss} loss changes the error by {' and '.join(results)}."
