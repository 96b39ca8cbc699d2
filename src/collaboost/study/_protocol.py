"""One split of one of the paper's tables, scored both with and without choosing on the test set."""

import warnings
from collections.abc import Iterator
from math import comb

import numpy as np
from sklearn.model_selection import train_test_split

from collaboost._arrays import Floats, Integers
from collaboost._estimators.paper import (
    GentleBoostClassifier,
    SCLBClassifier,
    SubbaggedGentleBoostClassifier,
    WCLBClassifier,
)
from collaboost._estimators.paper_base import PaperEstimator
from collaboost._paper.stumps import TOL
from collaboost._paper.wclb import count_passes
from collaboost._warnings import CollaboostWarning
from collaboost.study._datasets import Dataset
from collaboost.study._published import PUBLISHED, BaggingOptions

SUBBAGGING, GENTLE = "Subbagging", "Gentle Boost"
W_CONTROL, WCLB, GUARDED, S_CONTROL, SCLB = "W control", "W-CLB", "W guarded", "S control", "S-CLB"
METHODS = (SUBBAGGING, GENTLE, W_CONTROL, WCLB, GUARDED, S_CONTROL, SCLB)

# The baselines' grid. Table S2's own η joins the shares.
SHARES, MOST_MEMBERS, MOST_ROUNDS = (0.1, 0.3, 0.5, 0.7, 0.9), 100, 1000
# The lung table's own split trains on this many rows of each class.
LUNG_ROWS_PER_CLASS = 16


def split(name: str, y: Integers, seed: int) -> tuple[Integers, Integers]:
    rows = np.arange(len(y))
    if name != "lung_cancer":
        train, test = train_test_split(
            rows, test_size=PUBLISHED[name].n_test, stratify=y, random_state=seed
        )
        return train, test
    rng = np.random.default_rng(seed)
    train = np.concatenate([rng.permutation(rows[y == c])[:LUNG_ROWS_PER_CLASS] for c in (0, 1)])
    return train, np.setdiff1d(rows, train)


def run_split(name: str, data: Dataset, seed: int) -> list[dict[str, object]]:
    """A record for each method. `least` is chosen on the test rows, and `fixed` is not."""
    with warnings.catch_warnings(action="ignore", category=CollaboostWarning):
        return [
            {
                "table": name,
                "split": seed,
                "method": method,
                "least": 100 * errors.min(),
                "fixed": 100 * fixed,
                **dict(zip(("collaborations", "in_all"), counts)),
            }
            for method, errors, fixed, counts in _run_methods(name, data, seed)
        ]


def _run_methods(
    name: str, data: Dataset, seed: int
) -> Iterator[tuple[str, Floats, float, tuple[int, ...]]]:
    paper, (train, test) = PUBLISHED[name], split(name, data.y, seed)

    def staged_errors(classifier: PaperEstimator, by: str) -> Floats:
        fitted = classifier.set_params(n_jobs=1).fit(data.X[train], data.y[train])
        stages = np.array(list(fitted.staged_decision_function(data.X[test], by=by)))
        return np.asarray(((stages > TOL) != data.y[test]).mean(axis=1))

    def bagged(options: BaggingOptions) -> SubbaggedGentleBoostClassifier:
        return SubbaggedGentleBoostClassifier(
            n_rounds=options["n_rounds"],
            n_members=options["n_members"],
            subsample=options["subsample"],
            random_state=seed,
        )

    n_members, share = paper.subbagging
    by_share = {
        each: staged_errors(
            bagged({"n_rounds": 1, "n_members": MOST_MEMBERS, "subsample": each}), "member"
        )
        for each in {*SHARES, share}
    }
    yield SUBBAGGING, np.array(list(by_share.values())), by_share[share][n_members - 1], ()
    errors = staged_errors(GentleBoostClassifier(n_rounds=MOST_ROUNDS), "round")
    yield GENTLE, errors, errors[paper.gentle_rounds - 1], ()

    errors = staged_errors(bagged(paper.wclb_options), "round")
    yield W_CONTROL, errors, errors[-1], ()
    for method, drift in (WCLB, None), (GUARDED, 0.1):
        wclb = WCLBClassifier(max_drift=drift, random_state=seed, **paper.wclb_options)
        errors = staged_errors(wclb, "round")
        until = wclb.exchanges_[wclb.exchanges_["step"] <= errors.argmin() + 1]
        yield (
            method,
            errors,
            errors[-1],
            (count_passes(until, wclb.n_members), wclb.n_collaborations_),
        )

    errors = staged_errors(bagged(paper.sclb_options), "member")
    yield S_CONTROL, errors, errors[-1], ()
    sclb = SCLBClassifier(random_state=seed, **paper.sclb_options)
    errors = staged_errors(sclb, "member")
    n_swaps = int((sclb.exchanges_["step"] <= comb(int(errors.argmin()) + 1, 2)).sum()) // 2
    yield SCLB, errors, errors[-1], (n_swaps, sclb.n_collaborations_)
