"""Copies of rows, weights that are counts, heavy weights, and rows in time order."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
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


@pytest.mark.filterwarnings("ignore:No column helps")
def test_a_few_matches_among_many_rows_are_chance():
    rng = np.random.default_rng(0)
    table = rng.integers(0, [30, 30, 20, 20, 2], (4000, 5))
    assert pd.DataFrame(table).duplicated().any()
    fitted = classifier(interactions=0).fit(table[:, :4], table[:, 4])
    assert fitted.model_.diagnostics["out_of_bag"]["rows"] == 4000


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


@pytest.mark.parametrize("kind", [CollaboostClassifier, CollaboostRegressor])
def test_one_heavy_row_chooses_no_term(kind):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(1000, 4)), rng.integers(0, 2, 1000)
        with pytest.warns(CollaboostWarning, match="constant.* worth 4 equal rows.* as counts"):
            kind(random_state=0).fit(X, y, sample_weight=np.r_[1000, np.ones(999)])


@pytest.mark.filterwarnings("ignore:No column helps")
@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize("loss", ["log", "squared", "poisson"])
def test_weighted_totals_are_kept_when_a_few_rows_hold_most_of_them(loss, simplify):
    X, y = additive(500)
    shares = np.ones(500)
    shares[np.flatnonzero(y == 0)[:3]] = 10_000
    shares /= shares.sum()
    fitted = classifier() if loss == "log" else CollaboostRegressor(loss=loss, random_state=0)
    fitted.set_params(simplify=simplify).fit(X, y, sample_weight=shares)
    predicted = fitted.predict_proba(X)[:, 1] if loss == "log" else fitted.predict(X)
    assert shares @ predicted == pytest.approx(shares @ y, rel=0.01)


@pytest.mark.filterwarnings("ignore:No column helps")
@pytest.mark.parametrize("n_columns", [1, 2])
@pytest.mark.parametrize("sample", ["regions", "survey"])
def test_whole_weights_do_not_turn_noise_into_a_fit(sample, n_columns):
    scores = []
    for seed in range(6):
        rng, n = np.random.default_rng(seed), 50 if sample == "regions" else 120
        weights = rng.lognormal(12, 1, n) // 1 if n == 50 else rng.integers(500, 3000, n)
        X, y = rng.normal(size=(n, n_columns)), rng.normal(size=n)
        scores.append(CollaboostRegressor(random_state=0).fit(X, y, weights).oob_score_)
    assert max(scores) < 0.1


def test_counts_stand_for_the_rows_written_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": np.tile([0, 1, 2, 3], 3)})
    y, counts = X["dose"] + np.repeat([-1, 0, 1], 4), rng.integers(200, 400, 12)
    fitted = CollaboostRegressor(random_state=0).fit(X, y, counts=counts)
    line = np.polyval(np.polyfit(X["dose"], y, 1, w=np.sqrt(counts)), X["dose"])
    np.testing.assert_allclose(fitted.predict(X), line, atol=0.02)
    assert fitted.model_.diagnostics["out_of_bag"]["rows"] == counts.sum()
    grouped = fitted.fit(X, y, counts=counts, groups=np.arange(12) % 6).model_
    assert grouped.diagnostics["out_of_bag"]["rows"] == counts.sum()


@pytest.mark.parametrize("wrong", [0.5, -1, np.nan])
def test_counts_are_whole_numbers(wrong):
    with pytest.raises(ValueError, match="counts must be whole numbers"):
        classifier().fit(*additive(50), counts=np.r_[wrong, np.ones(49)])


@pytest.mark.filterwarnings("ignore:No column helps", "ignore:.* are copies")
@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize(("share", "times"), [(0.25, 5), (0.05, 5), (0.02, 20), (0.5, 2)])
def test_copies_of_some_rows_do_not_make_random_labels_predictable(share, times, simplify):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 6)), rng.integers(0, 2, 1000)
    rows = rng.permutation(np.arange(1000).repeat(np.where(rng.random(1000) < share, times, 1)))
    assert classifier(simplify=simplify).fit(X[rows], y[rows]).oob_metrics_["auc"] < 0.57


@pytest.mark.filterwarnings("ignore:No column helps", "ignore:.* looks like an id")
@pytest.mark.parametrize("copies", ["all 25 times", "a quarter", "a class"])
def test_copies_are_found_in_small_tables_and_among_discrete_columns(copies):
    rng, n = np.random.default_rng(0), 100 if copies == "all 25 times" else 800
    X = pd.DataFrame(rng.integers(0, [60, 2, 8, 4], (n, 4))).add_prefix("x")
    y = rng.random(n) < (0.05 if copies == "a class" else 0.5)
    times = {"a quarter": 1 + 4 * (np.arange(n) < n / 4), "a class": 1 + y * rng.poisson(18, n)}
    rows = np.arange(n).repeat(times.get(copies, 25))
    with pytest.warns(CollaboostWarning, match="are copies"):
        fitted = classifier().fit(X.iloc[rows], y[rows])
    assert fitted.oob_metrics_["auc"] < 0.6
    assert fitted.model_.n_cells < 5


@pytest.mark.filterwarnings("ignore:No column helps")
@pytest.mark.parametrize("ids", ["in order", "random", "a few collide", "numbers and times"])
def test_copies_are_found_whatever_ids_they_carry(ids):
    rng, rows = np.random.default_rng(0), np.arange(600).repeat([5] * 150 + [1] * 450)
    X, y = pd.DataFrame(rng.normal(size=(600, 5))[rows]).add_prefix("x"), rng.integers(0, 2, 600)
    keys = {"random": rng.random(1200), "a few collide": rng.integers(0, 30_000, 1200)}
    X["id"] = keys.get(ids, np.arange(1200))
    if ids == "numbers and times":
        X["loaded"] = pd.date_range("2024-01-01", periods=1200, freq="s")
    with pytest.warns(CollaboostWarning, match="600 of the 1,200 rows are copies"):
        fitted = classifier().fit(X, y[rows])
    assert fitted.oob_metrics_["auc"] < 0.57
    assert fitted.model_.n_cells < 5


def test_a_measurement_that_never_repeats_is_still_learnt_beside_a_regions_columns():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=3000), rng.normal(size=(60, 3))[rng.integers(0, 60, 3000)]]
    fitted = classifier().fit(X, rng.random(3000) < expit(2 * X[:, 0]))
    assert "warnings" not in fitted.model_.diagnostics
    assert fitted.feature_importances_[0] > 0.95


@pytest.mark.filterwarnings("ignore:No column helps")
def test_the_visits_of_one_patient_are_evidence_once():
    n_terms = 0
    for seed in range(6):
        rng, patients = np.random.default_rng(seed), np.arange(100).repeat(10)
        X = np.c_[patients, rng.normal(size=(100, 2))[patients], rng.normal(size=1000)]
        fitted = classifier().fit(X, rng.integers(0, 2, 100)[patients], groups=patients)
        n_terms += len(fitted.model_.terms)
    assert n_terms <= 1


def test_a_summed_tariff_of_many_areas_gives_each_its_rate():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": np.arange(60).astype(str), "years": rng.uniform(5e3, 2e4, 60)})
    claims = rng.poisson(0.1 * rng.lognormal(0, 0.4, 60) * X["years"])
    fitted = CollaboostRegressor(loss="poisson", exposure="years").fit(X, claims)
    np.testing.assert_allclose(fitted.predict(X), claims, rtol=0.06)


def test_copies_do_not_make_the_end_of_a_range_a_shared_value():
    rng = np.random.default_rng(0)
    X = np.c_[np.append(5709, rng.integers(1000, 5000, 499)), rng.normal(size=(500, 3))]
    y, rows = X[:, 1] > 0, np.arange(500).repeat(np.where(np.arange(500) < 30, 19, 1))
    with pytest.warns(CollaboostWarning, match="are copies"):
        assert classifier().fit(X[rows], y[rows]).model_.features[0].range[1] > 5709


def test_drift_takes_counts():
    X = pd.DataFrame({"band": np.arange(1000) % 4})
    model = (
        CollaboostRegressor().fit(X, X["band"] + np.random.default_rng(0).normal(size=1000)).model_
    )
    counts = [700, 100, 100, 100]
    summed, whole = (
        model.drift(X[:4], counts=counts),
        model.drift(X.iloc[np.repeat(range(4), counts)]),
    )
    np.testing.assert_allclose(summed["psi", "chance"], whole["psi", "chance"])


@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_rows_of_one_region_are_no_copies(rate):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 4))[rng.integers(0, 100, 6000)]
    fitted = classifier().fit(X, rng.random(6000) < rate * 2 * expit(2 * X[:, 0]))
    assert fitted.model_.diagnostics["out_of_bag"]["rows"] > 5800


def test_a_cell_rests_on_enough_groups():
    rng = np.random.default_rng(0)
    patients = np.arange(60).repeat(20)
    X = np.c_[patients < 3, patients % 2, rng.normal(size=1200)]
    y = 5 * X[:, 0] + X[:, 1] + rng.normal(0, 0.3, 1200)
    importances = CollaboostRegressor().fit(X, y, groups=patients).feature_importances_
    assert importances[0] == 0 < importances[1]


def test_a_rare_flag_in_a_few_large_groups_keeps_its_cell():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(3000) < 0.02, rng.normal(size=3000)]
    fitted = CollaboostRegressor().fit(
        X, X @ [3, 1] + rng.normal(size=3000), groups=np.arange(3000) % 8
    )
    assert np.diff(fitted.predict([[0, 0], [1, 0]])) == pytest.approx(3, abs=0.5)


def test_rows_in_time_order_are_held_out_in_runs():
    rng = np.random.default_rng(0)
    X = lfilter([1], [1, -0.995], rng.normal(size=(3000, 5)), axis=0)
    y = np.repeat(np.arange(30) % 2, 100)  # No column has anything to do with it.
    with pytest.warns(CollaboostWarning, match="from long runs of rows"):
        assert classifier(interactions=0).fit(X, y).oob_metrics_["auc"] < 0.6
    with pytest.warns(CollaboostWarning, match="no out-of-bag figures"):
        assert classifier(simplify=False, interactions=0).fit(X, y).oob_metrics_ == {}


@pytest.mark.filterwarnings("ignore:Neighbouring rows", "ignore:.*outside the training range")
def test_runs_are_held_out_under_the_loss_as_the_fit_adapted_it():
    """These counts are overdispersed, so the fit tempers the weights of the largest."""
    rng = np.random.default_rng(0)
    X = lfilter([1], [1, -0.98], rng.normal(size=(1500, 3)), axis=0) / 5
    noise = lfilter([1], [1, -0.8], rng.standard_t(3, 1500)) / 8
    y = rng.poisson(np.exp(3 + 1.5 * X[:, 0] + noise))
    estimator = CollaboostRegressor(loss="poisson", interactions=0, random_state=0)
    refitted = np.log(cross_val_predict(estimator, X, y, cv=4))
    assert np.abs(estimator.fit(X, y).oob_decision_function_ - refitted).mean() < 0.13


@pytest.mark.filterwarnings("ignore:.* are copies")
def test_a_few_copies_with_ids_do_not_hide_the_order_of_time():
    rng, rows = np.random.default_rng(0), np.arange(3000).repeat(1 + (np.arange(3000) % 99 == 0))
    X = np.c_[rng.random(len(rows)), lfilter([1], [1, -0.995], rng.normal(size=(5, 3000))).T[rows]]
    with pytest.warns(CollaboostWarning, match="from long runs of rows"):
        classifier(interactions=0).fit(X, rows // 100 % 2)


@pytest.mark.parametrize("by", ["class", "column", "everything"])
def test_sorted_rows_are_no_time_series(by):
    X, y = additive(1000)
    X = X[:, :3] > 0 if by == "everything" else X
    order = np.lexsort({"class": [y], "column": [X[:, 0]], "everything": [y, *X.T]}[by])
    assert "warnings" not in classifier().fit(X[order], y[order]).model_.diagnostics


@pytest.mark.filterwarnings("ignore:.* are copies", "ignore:Neighbouring rows")
def test_copies_in_regression():
    X, y = real_table("concrete", 900)
    scores = [
        CollaboostRegressor(random_state=0).fit(X.iloc[rows], y[rows]).oob_metrics_["rmse"]
        for rows in (np.arange(900), np.arange(900).repeat(3))
    ]
    assert scores[1] == pytest.approx(scores[0], rel=0.1)
