"""The paper's operation counts (Figures S1 and S2), beside measured times."""

import time
import warnings
from math import comb

from matplotlib.figure import Figure
from sklearn.base import BaseEstimator

from collaboost._estimators.paper import GentleBoostClassifier, WCLBClassifier
from collaboost._warnings import CollaboostWarning
from collaboost.study._datasets import Dataset
from collaboost.study._paper_tables import markdown
from collaboost.study._published import PUBLISHED, WCLB_ROUNDS

SHARES, MEMBERS, REPEATS = (0.1, 0.3, 0.5, 0.7, 0.9), (5, 10, 20), 3


def operations(classifier: BaseEstimator, data: Dataset) -> float:
    """The supplement's worst cases, which assume a stump search that is quadratic in rows."""
    n_rows, n_columns = data.X.shape
    if isinstance(classifier, GentleBoostClassifier):
        return float(n_columns**2 * n_rows**2 * classifier.n_rounds)
    s, t, n = classifier.n_members, classifier.n_rounds, classifier.n_exchanges
    size = classifier.subsample * n_rows
    member = n_columns**2 * size**2 * t
    if isinstance(classifier, WCLBClassifier):
        return float(
            s * member + classifier.collaboration_rate * t * (s**2 * size * n + n_columns**2 * n**2)
        )
    return float(s * member + comb(s, 2) * (comb(2 * n, n) - 1 + 2 * member))


def seconds(classifier: BaseEstimator, data: Dataset) -> float:
    times = []
    with warnings.catch_warnings(action="ignore", category=CollaboostWarning):
        for _ in range(REPEATS):
            started = time.perf_counter()
            classifier.set_params(n_jobs=1).fit(*data)
            times.append(time.perf_counter() - started)
    return min(times)


def speed_claim(datasets: dict[str, Dataset]) -> str:
    rows = []
    for name, data in datasets.items():
        gentle = GentleBoostClassifier(n_rounds=WCLB_ROUNDS)
        wclb = WCLBClassifier(max_drift=None, random_state=0, **PUBLISHED[name].wclb_options)
        counted = operations(gentle, data) / operations(wclb, data)
        rows.append((name, f"{counted:.2f}", f"{seconds(gentle, data) / seconds(wclb, data):.2f}"))
    return f"""
## Is W-CLB up to five times faster than Gentle Boost?

Gentle Boost's cost over W-CLB's, at Table S2's settings and T = {WCLB_ROUNDS} for both.
Above 1, W-CLB is the faster. Times are the least of {REPEATS} fits on one thread.

{markdown(["Table", "By the paper's operation counts", "Measured"], rows)}
"""


def cost_figure(kind: type, name: str, data: Dataset) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    counted, measured = figure.subplots(1, 2)
    gentle = GentleBoostClassifier(n_rounds=20)
    panels = (
        (counted, operations, "Operations, by the paper's formula"),
        (measured, seconds, "Seconds"),
    )
    for ax, cost, unit in panels:
        for n_members in MEMBERS:
            options = {"n_rounds": gentle.n_rounds, "n_members": n_members, "random_state": 0}
            ax.plot(
                SHARES,
                [cost(kind(subsample=share, **options), data) for share in SHARES],
                "o-",
                label=f"S = {n_members}",
            )
        ax.axhline(cost(gentle, data), color="black", ls="--", label="Gentle Boost")
        ax.set(xlabel="η", ylabel=unit, yscale="log")
    counted.legend(fontsize=8)
    figure.suptitle(f"{kind.__name__} on {name}, T = {gentle.n_rounds}", fontsize=10)
    return figure
