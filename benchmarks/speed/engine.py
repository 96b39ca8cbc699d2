"""The paper's learners against their peers in other jobs, and on a million rows.

NAME is one of `PARTS`.
"""

from functools import partial

import cv2
import lightgbm as lgb
import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.ensemble import AdaBoostClassifier

from benchmarks.common.tables import generate
from benchmarks.common.timing import seconds
from benchmarks.speed.paper_learners import REAL_TABLES, against_boosters, as_numbers, row, store
from benchmarks.speed.stump_peers import STUMPS
from collaboost import GentleBoostClassifier, WCLBClassifier

MILLION = 1_000_000


def datasets(n_rows=MILLION, most_real=None):
    yield "generated", *generate(n_rows)
    for name in REAL_TABLES:
        yield name, *as_numbers(name, most_real)


def ensemble():
    """The job `paper_learners` has the real tables."""
    classifier = WCLBClassifier(random_state=0)
    yield from against_boosters("16 members", "generated", *generate(MILLION), classifier)


def other_shapes():
    X, y = generate(MILLION)
    shapes = {
        "3 members": {"n_members": 3},
        "17 members": {"n_members": 17},
        "subsample 0.1": {"subsample": 0.1},
    }
    for job, options in shapes.items():
        yield from against_boosters(
            job, "generated", X, y, WCLBClassifier(random_state=0, **options)
        )


def lone_member():
    for data, X, y in datasets():
        yield from against_boosters("one member", data, X, y, GentleBoostClassifier(n_rounds=500))


def opencv(X, y, n_rounds):
    peer = cv2.ml.Boost_create()
    settings = {
        "BoostType": cv2.ml.BOOST_GENTLE,
        "WeakCount": n_rounds,
        "MaxDepth": 1,
        "CVFolds": 0,
        "WeightTrimRate": 0,
    }
    for name, value in {**settings, "MinSampleCount": 1, "RegressionAccuracy": 0}.items():
        getattr(peer, f"set{name}")(value)
    peer.train(X, cv2.ml.ROW_SAMPLE, y.astype(np.int32))


def exact():
    """Both peers use one thread, whatever they are offered."""
    for data, X, y in datasets(20_000, 20_000):
        theirs = {
            "OpenCV": seconds(partial(opencv, X, y, 50)),
            "AdaBoost": seconds(partial(AdaBoostClassifier(n_estimators=50).fit, X, y)),
        }
        peer = min(theirs, key=theirs.get)
        for n_threads in 1, 2:
            ours = seconds(
                partial(GentleBoostClassifier(n_rounds=50, n_jobs=n_threads).fit, X, y), 3
            )
            yield row("exact", data, n_threads, ours, peer, theirs[peer])


def collaboration():
    for data, X, y in datasets():
        for n_threads in 1, 2:
            fits = [
                WCLBClassifier(collaboration_rate=rate, n_jobs=n_threads, random_state=0).fit
                for rate in (0.1, 0)
            ]
            repeats = 2 if data == "generated" else 7
            on, off = np.min(
                [[seconds(partial(fit, X, y)) for fit in fits] for _ in range(repeats)], axis=0
            )
            yield row("collaboration", data, n_threads, on, "ours without it", off)


def scoring():
    for data, X, y in datasets():
        some = np.random.default_rng(0).permutation(len(y))[:25_000]
        X_fit, y_fit, X = X[some], y[some], np.resize(X, (MILLION, X.shape[1])).astype(np.float64)
        model = WCLBClassifier(random_state=0).fit(X_fit, y_fit).model_
        ebm = ExplainableBoostingClassifier(
            interactions=0, outer_bags=1, max_rounds=30, max_bins=256, n_jobs=1
        )
        ebm.fit(X_fit, y_fit)
        booster = lgb.train({**STUMPS, "learning_rate": 0.1}, lgb.Dataset(X_fit, y_fit), 1600)
        for job, rows, repeats, n_threads in (
            ("a million rows", X, 3, 1),
            ("a million rows", X, 3, 2),
            ("one row", X[:1], 500, 1),
        ):
            # LightGBM is far the slower on many rows, so it is timed on a tenth of them.
            part = rows[: max(1, len(rows) // 10)]
            theirs = {
                "EBM": seconds(partial(ebm.predict_proba, rows), repeats),
                "LightGBM": seconds(
                    partial(booster.predict, part, num_threads=n_threads), 1 + repeats // 10
                )
                * len(rows)
                / len(part),
            }
            peer = min(theirs, key=theirs.get)
            ours = seconds(partial(model.predict_proba, rows, n_jobs=n_threads), repeats)
            yield row(f"scoring {job}", data, n_threads, ours, peer, theirs[peer])


PARTS = {
    part.__name__: part
    for part in (ensemble, other_shapes, lone_member, exact, collaboration, scoring)
}


def main(*names):
    for name in names or PARTS:
        store(name, PARTS[name]())
