"""Does collaboration make the ensemble more stable? And how often does Theorem S8 hold?

Each of the paper's tables but lung_cancer is split five times. On each split, a method and its
control face the same ten replaced rows, with the same subsets, at Table S2's settings.
"""

import numpy as np
import polars as pl

from benchmarks.common import tables
from benchmarks.common.results import add
from collaboost import (
    GentleBoostClassifier,
    SCLBClassifier,
    WCLBClassifier,
    study,
)
from collaboost.study._datasets import load_datasets
from collaboost.study._protocol import split
from collaboost.study._published import PUBLISHED

N_SPLITS, N_TRIALS = 5, 10
KINDS = ["hypothesis", "pointwise", "classification"]


def stabilities(name, X, y):
    w, s = PUBLISHED[name].wclb_options, PUBLISHED[name].sclb_options
    methods = {
        "W control": WCLBClassifier(**{**w, "n_exchanges": 0}),
        "W-CLB": WCLBClassifier(max_drift=None, **w),
        "W guarded": WCLBClassifier(**w),
        "S control": SCLBClassifier(**{**s, "n_exchanges": 0}),
        "S-CLB": SCLBClassifier(**s),
    }
    found = {}
    for method, classifier in methods.items():
        trials = []
        for seed in range(N_SPLITS):
            train, test = split(name, y, seed)
            data = X[train], y[train], X[test], y[test]
            options = {"change": "replace", "n_trials": N_TRIALS, "random_state": seed}
            trials.append(study.stability(classifier.set_params(n_jobs=1), *data, **options).trials)
        found[method] = pl.concat(trials).select(KINDS).mean().row(0, named=True)
    return found


def bounds(name, X, y):
    """Both bounds, as common logarithms, with stabilities measured on one member's rows."""
    train, test = split(name, y, 0)
    w, s = PUBLISHED[name].wclb_options, PUBLISHED[name].sclb_options
    found = {}
    for theorem, classifier in ("S6", WCLBClassifier(**w)), ("S9", SCLBClassifier(**s)):
        fitted = classifier.set_params(random_state=0).fit(X[train], y[train])
        own, rounds = train[fitted.subsets_[0]], 1 if theorem == "S6" else fitted.n_rounds
        base = GentleBoostClassifier(n_rounds=rounds)

        def loss(margins, gamma=rounds):
            return study.margin_loss(margins, gamma=gamma)

        beta = study.stability(base, X[own], y[own], X[test], y[test], loss=loss).pointwise.mean
        shared = {
            "empirical_loss": loss(study.margins(fitted, X[train], y[train])).mean(),
            "n_rows": len(train),
            "subsample": fitted.subsample,
        }
        if theorem == "S6":
            weakness = 1 - base.fit(X[train], y[train]).score(X[train], y[train])
            more = {"weak_stability": beta, "weakness": weakness, "n_rounds": fitted.n_rounds}
            found[theorem] = study.bound_s6(**shared, **more).log10
        else:
            found[theorem] = study.bound_s9(**shared, stability=beta).log10
    return found


def theorem_s8(name, X, y):
    options = {"max_drift": None, **PUBLISHED[name].wclb_options}
    classifiers = [WCLBClassifier(random_state=seed, **options) for seed in range(N_SPLITS)]
    cases = pl.concat([study.check_theorem_s8(each, X, y) for each in classifiers])
    return {"cases": len(cases), **cases.drop("round", "member").mean().row(0, named=True)}


def main(*names):
    names = names or [name for name in PUBLISHED if name != "lung_cancer"]
    for name, (X, y) in load_datasets(tables.DATA / "paper", names, print).items():
        parts = stabilities, bounds, theorem_s8
        found = {part.__name__: part(name, X, np.asarray(y)) for part in parts}
        add("stability", "tables", name, found)
