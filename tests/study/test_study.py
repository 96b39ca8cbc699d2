"""The study tools, against cases that can be worked by hand."""

from math import log, sqrt

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from support import additive, applicants, real_path, real_table, run

from collaboost import GentleBoostClassifier, SubbaggedGentleBoostClassifier, WCLBClassifier, study
from collaboost.study import _compare, _costs, _datasets
from collaboost.study._published import PUBLISHED
from collaboost.study._statistics import estimate

QUICK = {"n_rounds": 10, "n_members": 3, "n_folds": 3, "n_repeats": 1}


def test_the_corrected_interval():
    # The variance is 1, so the squared error is 1/3 + 1/2, and t is 4.303 on 2 degrees.
    found = estimate([1, 2, 3], test_to_train=0.5)
    assert (found.mean, found.standard_error) == pytest.approx((2, sqrt(5 / 6)))
    assert found.high == pytest.approx(2 + 4.302653 * sqrt(5 / 6))


def test_on_and_off_share_their_folds_and_subsets():
    found = study.compare(*applicants(200)[:2], n_exchanges=0, **QUICK)
    losses = {
        name: found.folds.filter(method=name)["log_loss"].to_list()
        for name in ("Subbagged", "W-CLB", "S-CLB")
    }
    assert losses["Subbagged"] == losses["W-CLB"] == losses["S-CLB"]
    assert not found.differences.filter(pl.col("method") != "Collaboost")["mean"].to_numpy().any()
    assert "did not measurably help" in found.conclusion


@pytest.mark.parametrize(
    ("w", "s", "words"),
    [
        (-0.05, 0, "helped on this table: W-CLB lowered the error by 5.00"),
        (0, 0.05, "hurt"),
        (-0.05, 0.05, "mixed"),
    ],
)
def test_the_conclusion_follows_the_intervals(w, s, words):
    gaps = pl.DataFrame(
        {"method": ["W-CLB", "S-CLB"], "measure": "error", "mean": [float(w), float(s)]}
    )
    assert words in _compare.conclude(
        gaps.with_columns(low=pl.col("mean") - 0.01, high=pl.col("mean") + 0.01)
    )


@pytest.mark.parametrize("data", [additive(90), load_iris(return_X_y=True)])
def test_tuning_sees_only_training_folds(data, monkeypatch):
    monkeypatch.setattr(_compare, "CANDIDATES", 1)
    sizes, fit = [], _compare.RandomizedSearchCV.fit
    monkeypatch.setattr(
        _compare.RandomizedSearchCV,
        "fit",
        lambda self, X, y: sizes.append(len(y)) or fit(self, X, y),
    )
    found = study.compare(*data, tune=True, n_folds=2, n_repeats=1)
    assert sizes == [len(data[1]) // 2] * 8
    assert "collaboration_rate" in found.folds.filter(method="W-CLB")["settings"][0]


def test_stability_of_the_class_prior():
    # f = 2p − 1 goes from 0 to ∓1/3. The row taken out keeps a loss of 1.
    found = study.stability(DummyClassifier(), [[0]] * 4, [0, 0, 1, 1], [[0]], [1])
    assert found.classification.mean == pytest.approx(1 / 3) and found.pointwise.mean == 0
    assert sorted(found.trials["hypothesis"]) == pytest.approx([0, 0, 1 / 3, 1 / 3])
    assert found.hypothesis.standard_error == pytest.approx(sqrt(1 / 27 / 4))


def test_stability_of_the_nearest_neighbour():
    # Labels alternate, so any row is got wrong once it is replaced by a distant one.
    X, y = np.arange(6.0)[:, None], np.arange(6) % 2
    found = study.stability(
        KNeighborsClassifier(1), X, y, [[99.0], [98.0]], [1, 1], change="replace"
    )
    assert (found.pointwise.mean, found.classification.mean) == (1, 2)


@pytest.mark.parametrize("change", ["remove", "replace"])
@pytest.mark.filterwarnings("ignore:No column helps")
def test_a_row_in_no_subset_changes_nothing(change):
    X, y, _ = applicants(80)
    clf = SubbaggedGentleBoostClassifier(n_members=2, subsample=0.3, n_rounds=5, random_state=1)
    trials = study.stability(clf, X[:60], y[:60], X[60:], y[60:], change=change).trials
    in_use = np.isin(trials["row"], clf.fit(X[:60], y[:60]).subsets_)
    assert (trials["classification"].to_numpy()[~in_use] < 1e-9).all()
    assert (trials["classification"].to_numpy()[in_use] > 1e-9).all()


def test_the_bounds_by_hand():
    root = sqrt(log(20) / 200)
    s9 = study.bound_s9(empirical_loss=0.1, stability=0.001, n_rows=100, subsample=0.5)
    assert s9.value == pytest.approx(0.1 + 0.002 + 1.4 * root) and not s9.vacuous
    settings = {
        "empirical_loss": 0.1,
        "weak_stability": 0.04,
        "weakness": 1,
        "n_rows": 100,
        "subsample": 0.5,
    }
    beta = 2 / 50 * (4 * 5 / 0.5 + 32 * 25 / 0.125)
    s6 = study.bound_s6(n_rounds=2, **settings)
    assert s6.value == pytest.approx(0.1 + beta + (200 * beta + 1) * root) and s6.vacuous
    assert s6.confidence == pytest.approx(0.95 - np.exp(-50 / 8))
    huge = study.bound_s6(n_rounds=100, **settings)
    assert huge.value == np.inf and 3000 < huge.log10 < 3300 and "vacuous" in str(huge)


def losses(X, y, at, labels, n_rounds, loss):
    clf = GentleBoostClassifier(n_rounds=n_rounds).fit(np.array(X, float)[:, None], y)
    found = study.margins(clf, np.array(at, float)[:, None], labels)
    return found, loss(found)


def test_the_counterexample_to_proposition_s3():
    """A larger margin does not make a row's loss change less."""
    x, y, changes = [1, 2, 3, 4, 5], [1, 1, -1, 1, -1], {}
    for row in 1, 4:
        row_itself = [x[row]], [y[row]], 1, study.exponential_loss
        margin, before = losses(x, y, *row_itself)
        others = [np.r_[np.delete(values, row), new] for values, new in ((x, 0.5), (y, 1))]
        changes[round(margin.item(), 6)] = abs(losses(*others, *row_itself)[1] - before).item()
    assert changes[0.333333] < changes[1.0]


def test_the_counterexample_to_proposition_s4():
    """More rounds do not make a row's loss change less."""

    def change(n_rounds):
        first_row = [1], [1], n_rounds, lambda margins: study.margin_loss(margins, gamma=n_rounds)
        before = losses([1, 2, 3, 4], [1, 1, 1, -1], *first_row)[1]
        return abs(losses([4.5, 2, 3, 4], [1, 1, 1, -1], *first_row)[1] - before).item()

    assert change(1) == 0 and change(2) > 0.01


def test_theorem_s8_is_judged_on_the_new_subset():
    X, y = additive(100)
    options = {"n_members": 6, "n_exchanges": 3, "random_state": 0}
    found = study.check_theorem_s8(WCLBClassifier(**options), X, y, rounds=[4])
    seed, by_hand = np.random.RandomState(0).randint(2**31 - 1), []
    for rate in 0.25, 0:
        clf = WCLBClassifier(
            n_rounds=5, collaboration_rate=rate, **{**options, "random_state": seed}
        ).fit(X, y)
        each = np.exp((1 - 2 * y)[:, None] * clf.member_scores(X))
        by_hand.append(np.array([each[rows, j].mean() for j, rows in enumerate(clf.subsets_)]))
    assert found["theorem_s8"].to_list() == (by_hand[0] <= by_hand[1])[found["member"]].tolist()
    assert len(found) > 0


def test_operation_counts():
    data = _datasets.Dataset(np.zeros((10, 3)), np.zeros(10))
    assert _costs.operations(GentleBoostClassifier(n_rounds=2), data) == 1800
    wclb = WCLBClassifier(n_rounds=2, n_members=4, collaboration_rate=0.5)
    assert _costs.operations(wclb, data) == 9 * 25 * 2 * 4 + (16 * 5 + 9)


def test_published_errors_are_whole_rows_of_the_test_sets():
    for paper in PUBLISHED.values():
        rows = np.array(paper.errors) * paper.n_test / 100
        np.testing.assert_allclose(rows, rows.round(), atol=2e-3)


def test_reproduce_writes_tables_and_figures(tmp_path):
    run(
        "reproduce",
        "--data",
        real_path("heart").parent,
        "--out",
        tmp_path,
        "--table",
        "heart",
        "--n-splits",
        3,
        "--n-jobs",
        1,
    )
    splits = pl.read_csv(tmp_path / "splits.csv")
    assert len(splits) == 3 * 7 and (splits["least"] <= splits["fixed"]).all()
    assert "| heart | W-CLB | 11.1 |" in (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_downloads_are_checked_and_the_rest_are_named(monkeypatch):
    X, y = real_table("heart")
    monkeypatch.setattr(_datasets, "fetch_openml", lambda **_: (X.to_numpy(), y))
    notes = []
    assert list(_datasets.load_datasets(None, ["heart", "liver"], notes.append)) == ["heart"]
    assert "Liver Disorders in the UCI" in notes[0]
    with pytest.raises(ValueError, match=r"diabetes should be \(768, 8\)"):
        _datasets.load_datasets(None, ["diabetes"], notes.append)
