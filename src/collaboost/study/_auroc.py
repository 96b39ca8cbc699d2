"""The experiment of the paper's Figure 2, on any table."""

import warnings
from math import comb

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import _safe_indexing

from collaboost._arrays import Floats, Values
from collaboost._estimators.paper import SCLBClassifier, WCLBClassifier
from collaboost._features.table import TableLike
from collaboost._messages import plot_text
from collaboost._paper.wclb import count_passes
from collaboost._warnings import CollaboostWarning
from collaboost.study._statistics import estimate

N_FOLDS = 10


def plot_auroc_curves(
    X: TableLike,
    y: ArrayLike,
    *,
    wclb: WCLBClassifier | None = None,
    sclb: SCLBClassifier | None = None,
    title: str = "",
    random_state: int = 0,
) -> Figure:
    """Draw 10-fold AUROC by rounds for W-CLB and by members for S-CLB, beside their controls.

    The band is a 95% interval, corrected for overlapping folds. The numbers on the curve are
    the successful collaborations so far, as a mean over folds. By default W-CLB runs for 30
    rounds at p_c = 0.1, and S-CLB has 10 members, as in the paper's figure.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> small = SCLBClassifier(n_rounds=3, n_members=3)
    >>> len(plot_auroc_curves(*load_breast_cancer(return_X_y=True), sclb=small).axes)
    2
    """
    wclb = wclb or WCLBClassifier(n_rounds=30, n_members=10, max_drift=None)
    sclb = sclb or SCLBClassifier(n_rounds=30, n_members=10)
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = ("W-CLB", wclb, "round"), ("S-CLB", sclb, "member")
    for ax, (name, classifier, by) in zip(figure.subplots(1, 2, sharey=True), panels):
        with warnings.catch_warnings(action="ignore", category=CollaboostWarning):
            areas, counts = _cross_validate(classifier, X, np.asarray(y), by, random_state)
            control = clone(classifier).set_params(n_exchanges=0)
            without = _cross_validate(control, X, np.asarray(y), by, random_state)[0]
        steps = np.arange(1, areas.shape[1] + 1)
        mean, _, low, high = np.array([estimate(a, 1 / (N_FOLDS - 1)) for a in areas.T]).T
        ax.plot(steps, areas.T, color="#cccccc", lw=0.6)
        ax.fill_between(steps, low, high, color="#2166ac", alpha=0.15, lw=0)
        ax.plot(
            steps,
            mean,
            color="#2166ac",
            label=f"{name}: {mean[-1]:.4f} ({low[-1]:.4f} to {high[-1]:.4f})",
        )
        ax.plot(
            steps,
            without.mean(axis=0),
            "--",
            color="#b2182b",
            label=f"no collaboration: {without[:, -1].mean():.4f}",
        )
        changes = np.flatnonzero(np.diff(counts, prepend=0))
        for at in changes[:: 1 + len(changes) // 10]:
            balloon = {"boxstyle": "round", "fc": "white", "ec": "#2166ac"}
            ax.annotate(
                f"{counts[at]:.3g}",
                (steps[at], mean[at]),
                (0, 14),
                textcoords="offset points",
                ha="center",
                fontsize=7,
                bbox=balloon,
            )
        ax.set(xlabel=f"{by.capitalize()}s")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(loc="lower right", fontsize=8)
    figure.axes[0].set_ylabel("AUROC on held-out folds")
    figure.suptitle(plot_text(title, 80), fontsize=10)
    return figure


def _cross_validate(
    classifier: BaseEstimator, X: TableLike, y: Values, by: str, seed: int
) -> tuple[Floats, Floats]:
    """Folds × stages of AUROC, and the mean number of collaborations up to each stage."""
    areas, counts = [], []
    for fold, (train, test) in enumerate(
        StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed).split(y, y)
    ):
        fitted = (
            clone(classifier)
            .set_params(random_state=seed + fold)
            .fit(_safe_indexing(X, train), y[train])
        )
        stages = fitted.staged_decision_function(_safe_indexing(X, test), by=by)
        areas.append([roc_auc_score(y[test] == fitted.classes_[1], scores) for scores in stages])
        log, steps = fitted.exchanges_, range(1, len(areas[-1]) + 1)
        if by == "round":
            counts.append([count_passes(log[log["step"] <= t], fitted.n_members) for t in steps])
        else:
            counts.append([(log["step"] <= comb(j, 2)).sum() // 2 for j in steps])
    return np.array(areas), np.mean(counts, axis=0)
