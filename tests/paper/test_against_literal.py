"""The four learners against the slow, literal reading of the method."""

import numpy as np
import pandas as pd
import pytest
from literal import Literal
from support import real_table, tie_heavy

from collaboost import (
    GentleBoostClassifier,
    SCLBClassifier,
    SubbaggedGentleBoostClassifier,
    WCLBClassifier,
)
from collaboost._paper import stump_search

REAL = [("heart", 70), ("vote", 90), ("mammographic", 120), ("horse_colic", 50), ("liver", 60)]
CASES = [*REAL, *(("ties", seed) for seed in range(40))]


def literal_for(X, y, weights=None):
    rows = [[None if pd.isna(x) else x for x in row] for row in X.to_numpy(object).tolist()]
    return Literal(rows, np.where(y == np.unique(y)[1], 1, -1).tolist(), weights)


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0]}-{case[1]}")
def case(request):
    name, number = request.param
    X, y = tie_heavy(number, mixed=number % 4 > 0) if name == "ties" else real_table(name, number)
    rng = np.random.default_rng(number)
    weights = rng.integers(1, 4, len(y)) * 0.7 if number % 3 == 0 else None
    subsets = [rng.permutation(len(y))[: rng.integers(4, len(y) * 0.7)] for _ in range(4)]
    return X, y, weights, subsets, literal_for(X, y, weights), rng


def assert_same(clf, literal, members, X, tolerance=1e-9):
    expected = literal.decision(members)
    np.testing.assert_allclose(clf.decision_function(X), expected, rtol=0, atol=tolerance)
    for stumps, member in zip(clf.stumps_, members, strict=True):
        found = [(stump.feature, stump.threshold) for stump in stumps]
        assert found == [(stump.feature, stump.threshold) for stump in member.stumps]
    if len(members) > 1:
        assert [subset.tolist() for subset in clf.subsets_] == [m.rows for m in members]


def test_gentle_boost(case):
    X, y, weights, _, literal, _ = case
    n_rounds = 60 if len(y) < 30 else 12
    clf = GentleBoostClassifier(n_rounds=n_rounds).fit(X, y, weights)
    assert_same(clf, literal, [literal.boost(range(len(y)), n_rounds)], X)


def test_subbagged(case):
    X, y, weights, subsets, literal, _ = case
    clf = SubbaggedGentleBoostClassifier(n_rounds=10).fit(X, y, weights, subsets=subsets)
    assert_same(clf, literal, [literal.boost(rows, 10) for rows in subsets], X)


@pytest.mark.parametrize("max_drift", [None, 0.1])
@pytest.mark.filterwarnings("ignore:Exchanges made these members lose a class")
def test_wclb(case, max_drift):
    X, y, weights, subsets, literal, rng = case
    options = {
        "n_rounds": 30 if len(y) < 30 else 10,
        "collaboration_rate": rng.choice([1, 0.5, 0.4]),
        "n_exchanges": rng.integers(1, 5),
        "max_drift": max_drift,
    }
    clf = WCLBClassifier(**options).fit(X, y, weights, subsets=subsets)
    assert_same(clf, literal, literal.wclb(subsets, **options), X)
    assert clf.exchanges_.tolist() == literal.swaps
    assert clf.n_collaborations_ == literal.successes


@pytest.mark.parametrize("loss_on", ["subset", "all"])
@pytest.mark.filterwarnings("ignore:Exchanges made these members lose a class")
def test_sclb(case, loss_on):
    X, y, weights, subsets, literal, rng = case
    n_exchanges = rng.integers(1, 4) if len(y) < 30 else 2
    options = {"n_rounds": 3, "n_exchanges": n_exchanges, "loss_on": loss_on}
    clf = SCLBClassifier(**options).fit(X, y, weights, subsets=subsets[:3])
    assert_same(clf, literal, literal.sclb(subsets[:3], **options), X)
    assert clf.n_collaborations_ == literal.successes
    stages = list(clf.staged_decision_function(X, by="member"))
    np.testing.assert_allclose(stages, list(map(literal.decision, literal.stages)), atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_more_members_than_lanes_and_many_panels(seed, monkeypatch):
    monkeypatch.setattr(stump_search, "CHUNK_SIZE", 4)
    X, y = tie_heavy(seed)
    rng = np.random.default_rng(seed)
    subsets = [rng.permutation(len(y))[:6] for _ in range(17 + seed)]
    options = {"n_rounds": 30, "collaboration_rate": 0.5, "n_exchanges": 2, "max_drift": 0.1}
    literal = literal_for(X, y)
    clf = WCLBClassifier(**options).fit(X, y, subsets=subsets)
    assert_same(clf, literal, literal.wclb(subsets, **options), X)


def test_light_leaves_are_summed_directly_and_floored():
    X, y = pd.DataFrame({"x": [0.0, 0.0, 1.0]}), np.array([1, 0, 1])
    literal = literal_for(X, y)
    clf = GentleBoostClassifier(n_rounds=800).fit(X, y)
    assert_same(clf, literal, [literal.boost(range(3), 800)], X)


def upper_edges(X, features):
    edges = [np.append(f.cuts, f.range[1]) for f in features]
    return pd.DataFrame({n: e[np.searchsorted(e, X[n])] for n, e in zip(X, edges)})


@pytest.mark.parametrize(("n_rows", "tolerance"), [(300, 1e-9), (20_500, 1e-4)])
def test_binned_path_is_the_method_on_upper_edges(n_rows, tolerance):
    """Above 20,000 rows it sums in float32."""
    X, y = real_table("credit_default", n_rows)
    X = X.iloc[:, [0, 4, 5]].astype(float)
    rng = np.random.default_rng(0)
    subsets = [rng.permutation(n_rows)[: n_rows // 5] for _ in range(3)]
    options = {"n_rounds": 8, "collaboration_rate": 0.5, "n_exchanges": 2, "max_drift": None}
    clf = WCLBClassifier(max_bins=6, **options).fit(X, y, subsets=subsets)
    assert clf.model_.info["thresholds"] == "binned"
    literal = literal_for(upper_edges(X, clf._record.features), y)
    assert_same(clf, literal, literal.wclb(subsets, **options), X, tolerance)
    assert len(literal.swaps) > 0
