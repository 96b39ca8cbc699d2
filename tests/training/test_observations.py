"""Copies of rows, weights that are counts, and weights that are far too heavy."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from support import additive, real_table

from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostWarning


def classifier(**options):
    return CollaboostClassifier(random_state=0, **options)


@pytest.mark.parametrize("name", ["diabetes", "german_credit", "saheart"])
@pytest.mark.parametrize("copies", ["twice", "thrice", "rare class", "at random"])
def test_copies_give_about_the_model_of_the_original_rows(name, copies):
    X, y = real_table(name)
    y, rng = (y == pd.Series(y).value_counts().idxmin()) * 1, np.random.default_rng(0)
    train, test = np.split(rng.permutation(len(y)), [len(y) * 2 // 3])
    times = {
        "twice": 2,
        "thrice": 3,
        "rare class": 1 + 2 * y[train],
        "at random": rng.integers(1, 4, len(train)),
    }[copies]
    rows = rng.permutation(train.repeat(times))
    plain = classifier().fit(X.iloc[train], y[train])
    with pytest.warns(CollaboostWarning, match=f"{len(rows) - len(train):,} of the .* are copies"):
        copied = classifier().fit(X.iloc[rows], y[rows])
    aucs = [roc_auc_score(y[test], m.decision_function(X.iloc[test])) for m in (plain, copied)]
    assert aucs[1] > aucs[0] - 0.015
    assert copied.oob_metrics_["auc"] < plain.oob_metrics_["auc"] + 0.04
    assert not np.isnan(copied.oob_decision_function_).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_columns", [3, 6, 10])
def test_rows_that_repeat_by_nature_are_left_alone(n_columns):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (3000, n_columns))
    truth = expit(X[:, :3] @ [1.0, -1.5, 0.7])
    fitted = classifier().fit(X, rng.random(3000) < truth)
    assert np.abs(fitted.predict_proba(X)[:, 1] - truth).mean() < 0.025
    assert fitted.model_.diagnostics["out_of_bag"]["rows"] == 3000


def test_a_table_of_counts_gives_its_rates():
    defaults = np.array([500, 820, 1180, 1500])
    X, y = pd.DataFrame({"band": [1, 2, 3, 4] * 2}), [1] * 4 + [0] * 4
    fitted = classifier().fit(X, y, sample_weight=[*defaults, *(2000 - defaults)])
    np.testing.assert_allclose(fitted.predict_proba(X[:4])[:, 1], defaults / 2000, atol=0.005)
    assert fitted.model_.info["weights"] == "counts"
    assert fitted.model_.diagnostics["out_of_bag"]["rows"] == 8000


@pytest.mark.parametrize("n_columns", [2, 3])
def test_a_summed_table_gives_the_model_of_its_rows(n_columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 4, (20_000, n_columns))).add_prefix("x")
    y = rng.random(len(X)) < expit(0.5 * X["x0"] - 0.4 * X["x1"])
    summed = X.assign(y=y).value_counts().reset_index()
    small = classifier().fit(summed[X.columns], summed["y"], sample_weight=summed["count"])
    difference = small.predict_proba(X) - classifier().fit(X, y).predict_proba(X)
    assert np.abs(difference).mean() < 0.01


@pytest.mark.parametrize("weight", [1 / 500, 1.0, 7.0])
def test_equal_weights_are_no_weights(weight):
    X, y = additive(500)
    weighted = classifier().fit(X, y, sample_weight=np.full(500, weight))
    expected = classifier().fit(X, y).decision_function(X)
    np.testing.assert_array_equal(weighted.decision_function(X), expected)


@pytest.mark.filterwarnings("error")
def test_whole_weights_on_rows_that_are_all_different_are_not_counts():
    X, y = additive(1000)
    weights = np.random.default_rng(0).integers(1, 30, 1000)
    assert "weights" not in classifier().fit(X, y, sample_weight=weights).model_.info


def test_one_heavy_row_does_not_decide_the_model():
    (X, y), (X_new, y_new) = additive(5000), additive(20_000, seed=1)
    with pytest.warns(CollaboostWarning, match="weight of row 17 is so large"):
        heavy = classifier().fit(X, y, sample_weight=np.where(np.arange(5000) == 17, 10_000, 1))
    losses = [log_loss(y_new, m.predict_proba(X_new)) for m in (heavy, classifier().fit(X, y))]
    assert losses[0] < 1.01 * losses[1]


def test_copies_in_regression():
    X, y = real_table("concrete", 900)
    with warnings.catch_warnings(action="ignore", category=CollaboostWarning):
        scores = [
            CollaboostRegressor(random_state=0).fit(X.iloc[rows], y[rows]).oob_metrics_["rmse"]
            for rows in (np.arange(900), np.arange(900).repeat(3))
        ]
    assert scores[1] == pytest.approx(scores[0], rel=0.1)
