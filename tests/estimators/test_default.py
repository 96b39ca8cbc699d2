"""`CollaboostClassifier` and `CollaboostRegressor`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from support import additive, applicants, real_table

from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostWarning
from collaboost._boosting.bags import draw_bags


def classifier(**options):
    return CollaboostClassifier(random_state=0, **options)


def regressor(**options):
    return CollaboostRegressor(random_state=0, **options)


def pair_names(estimator):
    return [name for name in estimator.model_.term_names if " & " in name]


def test_it_comes_near_the_true_probabilities():
    (X, y, _), (X_new, y_new, logit) = applicants(8000), applicants(8000, seed=1)
    for table in X, X_new:  # Few enough ages for a pair's table to cut at the true one.
        table["age"] = 3 * np.sign(table["age"] - 45) + (table["age"] - 45) // 3
    clf = classifier().fit(X, y)
    loss = log_loss(y_new, clf.predict_proba(X_new))
    assert loss < 1.03 * log_loss(y_new == "bad", expit(logit))
    assert clf.oob_metrics_["log_loss"] == pytest.approx(loss, rel=0.06)


@pytest.mark.filterwarnings("ignore:.*levels not seen", "ignore:.*outside the training range")
@pytest.mark.parametrize("name", ["adult", "credit_default"])
def test_the_calibration_slope_is_near_one(name):
    X, y = real_table(name, 16_000)
    scores = classifier().fit(X[:4000], y[:4000]).decision_function(X[4000:])
    slope = LogisticRegression(C=1e6).fit(scores[:, None], y[4000:]).coef_.item()
    assert slope == pytest.approx(1, abs=0.08)


def test_auto_finds_a_pure_interaction_and_leaves_an_additive_table_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 12))
    clf = classifier().fit(X, (X[:, 3] > 0) ^ (X[:, 7] > 0) ^ (rng.random(4000) < 0.1))
    assert clf.model_.term_names[clf.model_.importances.argmax()] == "x3 & x7"
    assert clf.oob_score_ > 0.85
    assert pair_names(classifier().fit(*additive(20_000))) == []


@pytest.mark.parametrize(("n_rows", "n_columns"), [(2000, 40), (500, 500)])
def test_pairs_that_fit_by_chance_neither_harm_nor_flatter_a_wide_model(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 4000, n_columns))
    y = rng.random(len(X)) < expit(X[:, 0] - X[:, 1] + np.abs(X[:, 2]) - 1)
    fits = [classifier(interactions=n).fit(X[:n_rows], y[:n_rows]) for n in ("auto", 0)]
    auto, plain = (log_loss(y[n_rows:], fit.predict_proba(X[n_rows:])) for fit in fits)
    assert auto < 1.005 * plain
    assert fits[0].oob_metrics_["log_loss"] > 0.995 * fits[1].oob_metrics_["log_loss"]


@pytest.mark.parametrize("interactions", ["auto", 1])
def test_a_true_pair_is_found_among_more_columns_than_are_screened(interactions):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 400))
    y = rng.random(1500) < expit(X[:, 140] - X[:, 270] + 2 * X[:, 140] * X[:, 270])
    model = classifier(interactions=interactions).fit(X, y).model_
    assert "x140 & x270" in np.array(model.term_names)[np.argsort(-model.importances)[:3]]


def test_main_effects_are_moved_out_of_pairs(monkeypatch):
    """It is exact until thin cells are joined."""
    monkeypatch.setattr(
        "collaboost._training.full_model.with_thin_cells_joined", lambda terms, *_: terms
    )
    X, y, _ = applicants(3000)
    pairs = [("age", "owner"), ("income", "purpose")]
    model = classifier(simplify=False, interactions=pairs).fit(X, y).model_
    assert model.term_names[-2:] == ["age & owner", "income & purpose"]
    for term in model.terms[-2:]:
        weighted = term.values[..., 0] * term.counts
        assert np.abs(term.values).max() > 0.01
        for axis in 0, 1:
            np.testing.assert_allclose(weighted.sum(axis=axis), 0, atol=1e-6)
    np.testing.assert_allclose(model.explain(X).mean(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_number_of_pairs_is_what_is_fitted(count):
    assert len(pair_names(classifier(interactions=count).fit(*additive(500)))) == count


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("make", [classifier, regressor])
def test_a_monotone_curve_is_monotone_and_missing_is_free(make, sign):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=3000), "other": rng.normal(size=3000)})
    logit = sign * (X["dose"] + 1.5 * np.sin(4 * X["dose"])) + X["dose"] * X["other"]
    gaps = rng.random(3000) < 0.3
    X.loc[gaps, "dose"], logit[gaps] = np.nan, -sign * 4
    fitted = make(monotone={"dose": sign}).fit(X, rng.random(3000) < expit(logit))
    line = pd.DataFrame({"dose": [*np.linspace(-4, 4, 2000), np.nan], "other": 1.0})
    *curve, missing = sign * fitted.model_.decision_function(line)
    assert (np.diff(curve) >= 0).all()
    assert curve[-1] > curve[1000] > missing


def test_multiclass_probabilities():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 4))
    truth = softmax(np.c_[2 * X[:, 0], X[:, 1] ** 2, -X[:, 2]], axis=1)
    y = np.array(["a", "b", "c"])[(rng.random((12_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)]
    clf = classifier().fit(X[:6000], y[:6000])
    assert log_loss(y[6000:], clf.predict_proba(X[6000:])) < 1.02 * log_loss(y[6000:], truth[6000:])
    assert clf.model_.explain(X[:5]).shape == (5, len(clf.model_.terms), 3)


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_regression_works_at_any_scale_and_shift(scale):
    X = additive(3000)[0]
    y = X[:, 0] + np.sin(2 * X[:, 1]) + np.random.default_rng(0).normal(size=3000) * 0.3
    assert 0.29 < regressor().fit(X, (1e6 + y) * scale).oob_metrics_["rmse"] / scale < 0.33


@pytest.mark.filterwarnings("ignore:A few targets", "ignore:No column helps")
@pytest.mark.filterwarnings("ignore:A few targets")
def test_huber_resists_wild_targets():
    X = additive(3000)[0]
    y = X[:, 0] + np.random.default_rng(0).normal(size=3000) * 0.2
    y[::20] += 1e4
    y[7] = 1e30
    assert np.abs(regressor(loss="huber").fit(X, y).predict(X) - X[:, 0]).mean() < 0.08
    assert np.abs(regressor().fit(X, y).predict(X) - X[:, 0]).mean() > 10


def test_poisson_with_an_exposure_recovers_the_rate():
    rng = np.random.default_rng(0)
    X, exposure = rng.uniform(-1, 1, (20_000, 2)), rng.uniform(0.1, 10, 20_000)
    exposure *= np.exp(X[:, 1])  # A model that ignored it would find an effect here.
    y = rng.poisson(exposure * np.exp(X[:, 0] - 1))
    fitted = regressor(loss="poisson").fit(X, y, offset=np.log(exposure))
    assert np.abs(np.log(fitted.predict(X, offset=np.zeros(20_000))) - (X[:, 0] - 1)).mean() < 0.03
    assert fitted.predict(X, offset=np.log(exposure)).sum() == pytest.approx(y.sum(), rel=0.01)
    with pytest.raises(ValueError, match="trained with an offset"):
        fitted.predict(X)
    with pytest.raises(ValueError, match="never negative"):
        regressor(loss="poisson").fit(X, y - 1)


@pytest.mark.parametrize("make", [classifier, regressor])
def test_an_offset_is_not_learnt_again(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 2))
    noisy = 2 * X[:, 0] + X[:, 1] + rng.logistic(size=10_000)
    model = make().fit(X, noisy if make is regressor else noisy > 0, offset=2 * X[:, 0]).model_
    learnt = model.decision_function(X, offset=np.zeros(10_000))
    assert np.abs(learnt - X[:, 1]).mean() < 0.12


@pytest.mark.filterwarnings("ignore:No column helps")
def test_class_weights_are_sample_weights_by_class():
    X, y = additive(2000)
    by_class = classifier(simplify=False, class_weight={1: 4}).fit(X, y).decision_function(X)
    by_row = classifier(simplify=False).fit(X, y, np.where(y, 4, 1)).decision_function(X)
    assert np.abs(by_class - by_row).mean() < 0.05
    assert np.mean(by_class - classifier().fit(X, y).decision_function(X)) == pytest.approx(
        np.log(4), abs=0.2
    )
    balanced = classifier(class_weight="balanced").fit(X[:, 4:], X[:, 0] > 1.3)
    assert balanced.predict_proba(X[:, 4:]).mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.04)


@pytest.mark.parametrize("seed", range(10))
def test_bags_hold_each_row_twelve_times_and_every_class(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.r_[0, 1, 1, rng.integers(2, 4, 197)])
    in_bag = draw_bags(labels, None, seed)
    assert np.bitwise_count(in_bag).tolist() == np.where(labels == 0, 16, 12).tolist()
    for member in range(16):
        assert set(labels[in_bag >> member & 1 == 1]) == {0, 1, 2, 3}


@pytest.mark.filterwarnings("ignore:No column helps")
@pytest.mark.parametrize("exchange", [None, "peer_review"])
def test_no_patient_is_both_in_and_out_of_a_bag(exchange, boosters):
    rng = np.random.default_rng(0)
    patients = rng.permutation(np.repeat(np.arange(300), 5))
    X, y = rng.normal(size=(300, 8))[patients], rng.integers(0, 2, 300)[patients]
    X += rng.normal(0, 1e-3, X.shape)  # Exact copies would be found without the groups.
    clf = classifier(exchange=exchange).fit(X, y, groups=[f"p{n}" for n in patients])
    assert pd.Series(boosters[0].row_scores.in_bag).groupby(patients).nunique().max() == 1
    assert bool(boosters[0].n_exchanged) == bool(exchange)
    assert clf.oob_metrics_["auc"] < 0.65
    assert classifier().fit(X, y).oob_metrics_["auc"] > 0.9


@pytest.mark.filterwarnings("ignore:No column helps")
def test_random_labels_leave_out_of_bag_auc_near_a_half():
    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y = rng.integers(0, 2, 1000)
        clf = classifier().fit(rng.normal(size=(1000, 20)), y)
        assert clf.oob_metrics_["auc"] == pytest.approx(
            roc_auc_score(y, clf.oob_decision_function_)
        )
        found.append(clf.oob_metrics_["auc"])
    assert np.mean(found) == pytest.approx(0.5, abs=0.04)


def test_the_validation_set_decides_when_to_stop():
    X, y = additive(3000)
    agreeing = classifier().fit(X[:2000], y[:2000], validation=(X[2000:], y[2000:]))
    contrary = classifier().fit(X[:2000], y[:2000], validation=(X[2000:], 1 - y[2000:]))
    assert contrary.n_rounds_ == 0 < agreeing.n_rounds_
    recorded = agreeing.model_.diagnostics["validation"]["metrics"]["log_loss"]
    assert recorded == pytest.approx(log_loss(y[2000:], agreeing.predict_proba(X[2000:])))


@pytest.mark.filterwarnings("ignore:.*levels not seen", "ignore:.*is read as .* categories")
def test_thousands_of_levels_are_used_if_they_matter_and_do_no_harm_if_not():
    rng = np.random.default_rng(0)
    shop, effect = rng.integers(0, 3000, 60_000), rng.normal(size=3000)
    X = pd.DataFrame({"shop": shop.astype(str), "noise": rng.integers(0, 5000, 60_000).astype(str)})
    X["x"] = rng.normal(size=60_000)
    y = rng.random(60_000) < expit(effect[shop] + X["x"])

    def loss(*columns):
        fitted = classifier().fit(X[list(columns)][:45_000], y[:45_000])
        return log_loss(y[45_000:], fitted.predict_proba(X[45_000:]))

    assert loss("x", "shop", "noise") < 1.005 * loss("x", "shop") < 0.95 * loss("x")


def test_a_rare_class_that_one_flag_marks():
    X = additive(50_000, 3)[0]
    X[:, 0] = np.arange(50_000) < 25
    chances = classifier().fit(X, X[:, 0] > 0).predict_proba(X)[:, 1]
    assert chances[:25].min() > 0.8 and chances[25:].max() < 0.01


def test_separable_data_with_a_flipped_label_ends_with_finite_scores():
    X = np.arange(200.0)[:, None]
    y = (X[:, 0] > 99) ^ (X[:, 0] == 30)
    clf = classifier(max_rounds=100_000).fit(X, y)
    assert clf.n_rounds_ < 10_000
    assert np.isfinite(clf.decision_function(X)).all()


def test_disagreement_is_larger_where_rows_are_few():
    def spread(n_rows):
        term = classifier(interactions=0, simplify=False).fit(*additive(n_rows)).model_.terms[0]
        return np.average(term.disagreement[:, 0], weights=term.counts)

    assert spread(400) > 2 * spread(20_000) > 0


def test_running_out_of_rounds_is_warned_of():
    with pytest.warns(CollaboostWarning, match="still falling"):
        assert classifier(max_rounds=5, interactions=0).fit(*additive(500)).n_rounds_ == 5


def test_members_on_shards_gain_from_peer_review():
    X, y = additive(6000)
    shards = np.array_split(
        np.argsort(y[:2000] + np.random.default_rng(0).normal(size=2000) / 2), 16
    )

    def loss(subsets, **options):
        clf = classifier(interactions=0, simplify=False, **options)
        clf.fit(X[:2000], y[:2000], subsets=subsets, validation=(X[2000:3000], y[2000:3000]))
        return log_loss(y[3000:], clf.predict_proba(X[3000:]))

    assert loss(None) < loss(shards, exchange="peer_review") < loss(shards)
    with pytest.raises(ValueError, match="17 subsets"):
        loss([[0]] * 17)


def test_peer_review_gives_up_mislabelled_rows(boosters):
    rng = np.random.default_rng(0)
    X, flipped = rng.normal(size=(3000, 3)), rng.random(3000) < 0.15
    clf = classifier(exchange="peer_review", simplify=False).fit(X, (X[:, 0] > 0) ^ flipped)
    holders, eval_weights = (
        np.bitwise_count(boosters[0].row_scores.in_bag),
        ~np.isnan(clf.oob_decision_function_),
    )
    assert holders[eval_weights].max() == 0 and eval_weights.mean() == pytest.approx(0.25, abs=0.01)
    assert holders[flipped & ~eval_weights].mean() < holders[~flipped & ~eval_weights].mean() - 0.5
    assert clf.model_.diagnostics["curves"][0]["exchange_steps"][:2] == [10, 20]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interactions": -1}, "interactions must be"),
        ({"interactions": ("age", "owner")}, "interactions must be"),
        ({"interactions": [("age", "ownr")]}, "Did you mean 'owner'"),
        ({"interactions": [("age", "age")]}, "with itself"),
        ({"interactions": [("age", "owner")], "monotone": {"age": 1}}, "is monotone"),
        ({"monotone": {"owner": 1}}, "no order"),
        ({"monotone": {"age": 2}}, "must be 1, -1, 0 or 'auto'"),
        ({"monotone": [1, 0]}, "must map"),
        ({"class_weight": {"god": 2}}, "no class of y"),
        ({"class_weight": {"good": -1}}, "class_weight"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"max_bins": None}, "max_bins"),
        ({"exchange": "wclb"}, "exchange"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        classifier(**options).fit(*applicants(100)[:2])


@pytest.mark.parametrize("make", [classifier, regressor])
def test_a_few_groups_with_different_base_rates(make):
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(4000, 4)), np.arange(4000) % 4
    noisy = X[:, 0] + groups - 1.5 + rng.logistic(size=4000)
    model = make().fit(X, noisy if make is regressor else noisy > 0, groups=groups).model_
    assert np.corrcoef(model.decision_function(X), X[:, 0])[0, 1] > 0.95


@pytest.mark.filterwarnings("ignore:No column helps")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_within_one_group_keeps_its_probability(n_classes):
    X, y = additive(2000)
    groups = np.arange(2000) // 500
    y = np.where((groups == 0) & (y == 1), 9, (X[:, 3] > 0) * (n_classes - 2))
    with pytest.warns(CollaboostWarning, match="No row of class .*9 is out of any bag"):
        clf = classifier().fit(X, y, groups=groups)
    assert clf.predict_proba(X)[:, -1].mean() == pytest.approx(np.mean(y == 9), rel=0.15)


@pytest.mark.filterwarnings("ignore:No column helps")
@pytest.mark.parametrize("seed", [0, 1])
def test_huber_follows_a_real_effect_however_large_and_heeds_weights(seed):
    X, noise = additive(2000)[0].round(1), np.random.default_rng(1).normal(size=2000)
    fitted = regressor(loss="huber").set_params(random_state=seed)
    fitted.fit(X, np.where(X[:, 0] > 1, 1e4, 0) + noise)
    assert np.median(fitted.predict(X[X[:, 0] > 1])) == pytest.approx(1e4, rel=1e-3)
    fitted.fit(X * 0, noise, np.where(noise > 1, 1000, 1))
    assert fitted.predict(X[:1] * 0) > 1.2


@pytest.mark.filterwarnings("ignore:.*levels not seen")
def test_unseen_levels_in_the_validation_set_do_not_count_as_gaps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2000), "t": rng.choice(["a", "b", "c", None], 2000)})
    y = 10 * X["t"].isna() + X["x"] + rng.normal(size=2000)
    X.loc[1900:, "t"] = "new"
    fitted = regressor().fit(X[:1600], y[:1600], validation=(X[1600:], y[1600:]))
    assert fitted.score(X[:1600], y[:1600]) > 0.93


@pytest.mark.parametrize("seed", range(4))
def test_poisson_predictions_add_up_on_sparse_counts(seed):
    X = additive(2000, seed=seed)[0]
    y = np.random.default_rng(seed).poisson(0.05 * np.exp(0.7 * X[:, 0]))
    assert regressor(loss="poisson").fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.04)


@pytest.mark.filterwarnings("ignore:No column helps")
def test_an_offset_that_is_the_whole_truth_leaves_little_to_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    offset = 4 * X[:, 1] - 5
    model = classifier().fit(X, rng.random(3000) < expit(offset), offset=offset).model_
    assert np.abs(model.decision_function(X, offset=np.zeros(3000))).mean() < 0.2


def test_bold_steps_do_not_overshoot_a_rare_class():
    X = (np.arange(130_000)[:, None] < 1000) * 1.0
    y = np.arange(130_000) < 100
    chances = classifier(learning_rate=0.4).fit(X, y).predict_proba([[1.0]])
    assert chances[0, 1] == pytest.approx(0.1, abs=0.01)
