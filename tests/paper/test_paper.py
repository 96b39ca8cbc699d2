"""The paper's learners against outside references, and what they expose."""

import warnings

import cv2
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split
from support import additive, applicants, real_table, tie_heavy

from collaboost import (
    CollaboostWarning,
    GentleBoostClassifier,
    SCLBClassifier,
    SubbaggedGentleBoostClassifier,
    WCLBClassifier,
)


@pytest.mark.parametrize("name", ["diabetes", "heart", "ionosphere", "liver", "australian"])
def test_gentle_boost_agrees_with_opencv(name):
    X, y = real_table(name)
    X, y = X.to_numpy(np.float32), (y == np.unique(y)[1]).astype(np.int32)
    peer = cv2.ml.Boost_create()
    peer.setBoostType(cv2.ml.BOOST_GENTLE)
    peer.setWeakCount(50)
    peer.setMaxDepth(1)
    peer.setWeightTrimRate(0)
    peer.setCVFolds(0)
    peer.setMinSampleCount(1)
    peer.setRegressionAccuracy(0)
    peer.setUseSurrogates(False)
    peer.train(X, cv2.ml.ROW_SAMPLE, y)
    expected = peer.predict(X, flags=cv2.ml.DTrees_PREDICT_SUM | cv2.ml.StatModel_RAW_OUTPUT)[1]
    found = GentleBoostClassifier(n_rounds=50).fit(X, y).decision_function(X) / 2
    np.testing.assert_allclose(found, expected[:, 0], rtol=0, atol=1e-5)


def test_one_round_on_lung_cancer_is_as_published():
    X, y = real_table("lung_cancer")
    train = (X.pop("split") == "train").to_numpy()
    clf = GentleBoostClassifier(n_rounds=1).fit(X[train], y[train])
    assert ((clf.predict(X[~train]) != y[~train]).sum(), (~train).sum()) == (27, 149)


def test_the_guard_prevents_the_collapse_on_vote():
    X, y = real_table("vote")
    X = X.apply(lambda column: column.map({"n": 0, "y": 1}).fillna(-1))
    errors = []
    for seed in range(10):
        X_fit, X_test, y_fit, y_test = train_test_split(X, y, test_size=88, random_state=seed)
        bagging = {"n_rounds": 100, "n_members": 10, "subsample": 0.4, "random_state": seed}
        exchange = {"collaboration_rate": 0.25, "n_exchanges": 5, **bagging}
        plain = SubbaggedGentleBoostClassifier(**bagging).fit(X_fit, y_fit)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            guarded = WCLBClassifier(**exchange).fit(X_fit, y_fit)
        with pytest.warns(CollaboostWarning, match="lose a class"):
            unguarded = WCLBClassifier(max_drift=None, **exchange).fit(X_fit, y_fit)
        errors.append([1 - clf.score(X_test, y_test) for clf in (plain, guarded, unguarded)])
    plain, guarded, unguarded = np.mean(errors, axis=0)
    assert abs(guarded - plain) < 0.01
    assert unguarded > plain + 0.08


@pytest.mark.parametrize("seed", range(25))
def test_subsets_are_stratified_and_unique(seed):
    X, y = tie_heavy(seed)
    share = np.random.default_rng(seed).uniform(0.01, 1)
    clf = SubbaggedGentleBoostClassifier(n_rounds=1, subsample=share, random_state=seed).fit(X, y)
    quotas = np.maximum(1, np.floor(share * np.bincount(y) + 0.5))
    for subset in clf.subsets_:
        assert len(set(subset)) == len(subset)
        assert np.bincount(y[subset]).tolist() == quotas.tolist()


@pytest.mark.filterwarnings("ignore:No column helps")
def test_every_row_is_as_likely_in_every_slot():
    X, y = np.zeros((10, 1)), np.arange(10) < 4
    clf = SubbaggedGentleBoostClassifier(n_rounds=1, n_members=4000, random_state=0).fit(X, y)
    for slot in np.array(clf.subsets_).T:
        assert np.abs(np.bincount(slot) / 4000 - 0.1).max() < 0.02


@pytest.mark.parametrize("seed", range(25))
class TestTrueStatements:
    def test_equation_6_leaves_are_the_least_squares_solution(self, seed):
        X, y = tie_heavy(seed, mixed=False)
        stump = GentleBoostClassifier(n_rounds=1).fit(X, y).stumps_[0][0]
        design = np.c_[X.iloc[:, stump.feature] > stump.threshold, np.ones(len(y))]
        (a, b), _, rank, _ = np.linalg.lstsq(design, 2.0 * y - 1)
        assert rank == 2
        assert (stump.left, stump.right) == pytest.approx((b, a + b))

    def test_theorem_s7_exponential_loss_never_rises(self, seed):
        X, y = tie_heavy(seed)
        clf = GentleBoostClassifier(n_rounds=80).fit(X, y)
        stages = np.array(list(clf.staged_decision_function(X))) / 2
        losses = np.exp(-(2 * y - 1) * stages).mean(axis=1)
        assert (np.diff(losses, prepend=1) <= 1e-12).all()
        np.testing.assert_allclose(clf.losses_[:, 0], losses, rtol=1e-9)

    def test_equation_24_an_exchange_never_raises_the_stump_error(self, seed):
        X, y = tie_heavy(seed)
        last = 1 + seed % 5
        options = {"n_rounds": last, "n_members": 5, "random_state": seed}
        plain = SubbaggedGentleBoostClassifier(**options).fit(X, y)
        clf = WCLBClassifier(collaboration_rate=1 / last, n_exchanges=3, **options).fit(X, y)
        for after, before in zip(clf.stumps_, plain.stumps_, strict=True):
            assert after[-1].error <= before[-1].error + 1e-9

    def test_theorem_s10_sclb_never_raises_the_mean_loss(self, seed):
        X, y = tie_heavy(seed)
        clf = SCLBClassifier(n_rounds=4, n_members=5, n_exchanges=2, random_state=seed).fit(X, y)
        assert (np.diff(clf.pair_losses_) <= 1e-9).all()
        losses = np.clip(1 - (2 * y - 1)[:, None] * clf.member_scores(X) / 4, 0, 1)
        own = [losses[subset, member].mean() for member, subset in enumerate(clf.subsets_)]
        assert clf.pair_losses_[-1] == pytest.approx(np.mean(own))

    @pytest.mark.parametrize("kind", [WCLBClassifier, SCLBClassifier])
    def test_the_log_replays_to_subsets_of_the_same_size_without_repeats(self, seed, kind):
        X, y = tie_heavy(seed)
        options = {"n_rounds": 20, "n_members": 4, "random_state": seed}
        subsets = SubbaggedGentleBoostClassifier(**options).fit(X, y).subsets_
        clf = kind(n_exchanges=2, **options).fit(X, y)
        for _, member, _, slot, row_out, row_in in clf.exchanges_.tolist():
            assert subsets[member][slot] == row_out
            subsets[member][slot] = row_in
        for replayed, subset in zip(subsets, clf.subsets_, strict=True):
            assert replayed.tolist() == subset.tolist()
            assert len(set(subset)) == len(subset)


@pytest.mark.parametrize("kind", [WCLBClassifier, SCLBClassifier])
def test_the_model_is_the_sum_of_the_stumps_on_new_rows_too(kind):
    X, y, _ = applicants(300)
    clf = kind(n_rounds=40, n_members=3, random_state=0).fit(X, y)
    new = applicants(200, seed=1)[0]
    new.loc[:20, "purpose"], new.loc[10:30, "amount"] = "boat", np.nan
    with pytest.warns(CollaboostWarning):
        scores = clf.decision_function(new)
        by_round = list(clf.staged_decision_function(new))
        by_member = list(clf.staged_decision_function(new, by="member"))
        members = clf.member_scores(new)
    assert (len(by_round), len(by_member)) == (40, 3)
    for other in by_round[-1], by_member[-1], 2 * members.mean(axis=1):
        np.testing.assert_allclose(other, scores, rtol=0, atol=1e-12)


def test_a_stage_is_the_model_of_that_many_rounds():
    X, y = additive(200)
    stages = list(WCLBClassifier(n_rounds=30, random_state=0).fit(X, y).staged_decision_function(X))
    shorter = WCLBClassifier(n_rounds=20, random_state=0).fit(X, y)
    np.testing.assert_allclose(stages[19], shorter.decision_function(X), atol=1e-12)


def test_the_size_of_the_model_does_not_grow_with_the_stumps():
    X, y = additive(300)
    model = GentleBoostClassifier(n_rounds=3000).fit(X.round(), y).model_
    assert sum(term.values.size for term in model.terms) < 70


def test_a_tied_score_predicts_the_first_class():
    X, y = [[0.0], [0.0], [1.0], [1.0], [1.0], [2.0]], ["a", "b", "b", "b", "b", "b"]
    clf = GentleBoostClassifier(n_rounds=1).fit(X, y)
    assert clf.decision_function([[0.0]]).tolist() == [0]
    assert clf.predict([[0.0]]).tolist() == ["a"]


def test_weights_stay_finite_for_100_000_rounds():
    X = np.arange(20.0)[:, None]
    y = X[:, 0] > 9
    y[3] = True
    clf = GentleBoostClassifier(n_rounds=100_000).fit(X, y)
    assert np.isfinite(clf.decision_function(X)).all()
    assert (clf.predict(X) == y).all()


def test_float32_weights_survive_underflow():
    X = np.arange(21_000.0)[:, None] // 100
    y = (X[:, 0] > 50) & (X[:, 0] < 120)
    clf = WCLBClassifier(n_rounds=1500, n_members=4, random_state=0).fit(X, y)
    assert (clf.predict(X) == y).all()
    assert all(len(np.unique(subset)) == len(subset) for subset in clf.subsets_)


@pytest.mark.parametrize("kind", [SubbaggedGentleBoostClassifier, WCLBClassifier, SCLBClassifier])
@pytest.mark.parametrize("seed", range(3))
def test_every_member_holds_both_classes_with_two_positives(kind, seed):
    X, y = additive(200, seed=seed)[0], np.arange(200) < 2
    clf = kind(n_members=20, random_state=seed).fit(X, y)
    assert all(0 < y[subset].sum() < len(subset) for subset in clf.subsets_)


def test_rows_that_a_member_ever_held_are_not_out_of_its_bag():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 20)), rng.integers(0, 2, 400)
    clf = WCLBClassifier(collaboration_rate=0.5, n_exchanges=3, random_state=0).fit(X, y)
    outside = np.ones((400, 16), bool)
    outside[clf.exchanges_["row_out"], clf.exchanges_["member"]] = False
    for member, subset in enumerate(clf.subsets_):
        outside[subset, member] = False
    voted = outside.any(axis=1)
    right = ((clf.member_scores(X) * outside).sum(axis=1) > 0) == y
    metrics = clf.model_.diagnostics["out_of_bag"]["metrics"]
    assert metrics["accuracy"] == pytest.approx(right[voted].mean())
    usual = WCLBClassifier(random_state=0).fit(X, y).model_.diagnostics["out_of_bag"]["metrics"]
    assert abs(usual["auc"] - 0.5) < 0.1
    # Exchanges take in rows that a member gets right, so many of them bias the rest downward.
    assert metrics["auc"] < usual["auc"]


@pytest.mark.parametrize(("n_rows", "recorded"), [(20_000, "exact"), (20_001, "binned")])
def test_the_model_records_whether_it_is_exact(n_rows, recorded):
    X, y = additive(n_rows, 3)
    assert GentleBoostClassifier(n_rounds=1).fit(X, y).model_.info["thresholds"] == recorded
    exact = GentleBoostClassifier(n_rounds=1, max_bins=None).fit(X, y)
    assert exact.model_.info["thresholds"] == "exact"


def test_rows_of_zero_weight_leave_supplied_subsets():
    X, y = additive(30)
    weights = np.arange(30) % 3
    clf = SubbaggedGentleBoostClassifier().fit(X, y, weights, subsets=[[5, 3, 1, 0, 2]])
    assert clf.subsets_[0].tolist() == [5, 1, 2]


@pytest.mark.parametrize(
    ("subsets", "message"),
    [
        ([], "empty"),
        ([[]], "one or more"),
        ([[0, 0]], "twice"),
        ([[0, 30]], "outside"),
        ([[-1]], "outside"),
        ([[0.5]], "row numbers"),
    ],
)
def test_bad_subsets_are_refused(subsets, message):
    with pytest.raises(ValueError, match=message):
        WCLBClassifier().fit(*additive(30), subsets=subsets)


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (GentleBoostClassifier, "n_rounds", 0),
        (GentleBoostClassifier, "max_bins", 1),
        (GentleBoostClassifier, "n_jobs", 0),
        (WCLBClassifier, "subsample", 0),
        (WCLBClassifier, "subsample", np.nan),
        (WCLBClassifier, "n_members", 2.5),
        (WCLBClassifier, "collaboration_rate", 2),
        (WCLBClassifier, "max_drift", -1),
        (SCLBClassifier, "loss_on", "test"),
        (SCLBClassifier, "n_exchanges", 10),
    ],
)
def test_bad_options_are_named(kind, option, value):
    with pytest.raises(ValueError, match=option):
        kind(**{option: value}).fit(*additive(30))


def test_stumps_name_their_levels():
    X = pd.DataFrame({"colour": ["red", "red", "blue", None, "green"]})
    stump = GentleBoostClassifier(n_rounds=1).fit(X, [1, 1, 0, 1, 0]).stumps_[0][0]
    assert (stump.left_levels, stump.right_levels) == (("blue", "green"), ("red",))
    assert (stump.missing, stump.left, stump.right) == ("right", -1, 1)
