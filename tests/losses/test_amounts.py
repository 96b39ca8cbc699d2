"""Losses for amounts, the log link, and exposure."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import cross_val_predict
from support import real_table, run

from collaboost import CollaboostRegressor, load, report
from collaboost._losses.base import ScoredRows
from collaboost._losses.links import IDENTITY
from collaboost._losses.regression.quantile import QuantileLoss

SIZES = [{}, {"simplify": False}, {"max_cells": 4}]
every_size = pytest.mark.parametrize("size", SIZES, ids=str)


def regressor(**options):
    return CollaboostRegressor(random_state=0, **options)


def policies(n_rows, seed=0):
    """The columns, each row's true mean for a year, and a generator."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.integers(18, 80, n_rows), "zone": rng.choice(["a", "b", "c"], n_rows)}
    )
    means = 100 * np.where(X["age"] < 30, 3, 1) * X["zone"].map({"a": 1, "b": 2, "c": 0.5})
    return X, means.to_numpy(), rng


def claims(rng, means):
    """Compound Poisson and gamma."""
    counts = rng.poisson(means / 200)
    return rng.gamma(np.maximum(2 * counts, 1), 100) * (counts > 0)


@every_size
@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma", "squared"])
def test_the_training_total_is_reproduced(loss, size):
    X, means, rng = policies(3000)
    y, weights = rng.gamma(2, means / 2), rng.uniform(0.5, 2, 3000)
    offset = rng.normal(size=3000) / 5
    fitted = regressor(loss=loss, link="log", **size).fit(X, y, weights, offset=offset)
    assert weights @ fitted.predict(X, offset=offset) == pytest.approx(weights @ y, rel=1e-9)


@pytest.mark.parametrize("loss", ["tweedie", "gamma", "squared", "huber", "quantile"])
def test_a_log_link_finds_the_factors(loss):
    X, means, rng = policies(12_000)
    y = claims(rng, means) if loss == "tweedie" else means * rng.lognormal(0, 0.2, len(X))
    model = regressor(loss=loss, link="log", monotone={"age": -1}).fit(X, y).model_
    assert np.abs(model.predict(X) / means - 1).mean() < 0.06 and len(model.terms) == 2
    zones = dict(model.to_frame().filter(term="zone")["cell", "factor"].rows())
    assert zones["b"] / zones["a"] == pytest.approx(2, rel=0.08)
    reasons = model.reasons(X[:5], count=2)
    product = reasons["reason_1_factor"] * reasons["reason_2_factor"] * np.exp(model.intercept[0])
    np.testing.assert_allclose(product, model.predict(X[:5]))
    assert f"×{zones['b']:.3f}" in str(model) and "Factors multiply" in str(model)
    ax = report.plot_term(model, "zone")
    shown = [float(label.get_text()[1:]) for label in ax.get_xticklabels()]
    np.testing.assert_allclose(np.log(shown), ax.get_xticks(), atol=1e-9)


def test_deviances_are_those_of_scikit_learn():
    X, means, rng = policies(500)
    y, weights = rng.gamma(2, means / 2), rng.uniform(0.5, 2, 500)
    for options, name, measure in [
        ({"loss": "gamma"}, "gamma_deviance", {"power": 2}),
        ({"loss": "tweedie", "power": 1.2}, "tweedie_deviance", {"power": 1.2}),
        ({"loss": "quantile", "quantile": 0.8}, "pinball_loss", {"alpha": 0.8}),
    ]:
        model = pickle.loads(pickle.dumps(regressor(**options).fit(X, y).model_))
        peer = metrics.mean_pinball_loss if "alpha" in measure else metrics.mean_tweedie_deviance
        expected = peer(y, model.predict(X), sample_weight=weights, **measure)
        found = model.evaluate(X, y, sample_weight=weights)["metrics"][name]
        assert found == pytest.approx(expected)


@every_size
@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.95])
def test_a_quantile_model_has_the_right_share_of_new_targets_below(quantile, link, size):
    X, means, rng = policies(14_000)
    y = rng.gamma(3, means / 3)
    fitted = regressor(loss="quantile", quantile=quantile, link=link, **size)
    is_below = y[4000:] < fitted.fit(X[:4000], y[:4000]).predict(X[4000:])
    error = np.sqrt(quantile * (1 - quantile) / 2500)
    assert is_below.mean() == pytest.approx(quantile, abs=3 * error)
    if "max_cells" not in size:  # And so it has within a group.
        is_young = X["age"][4000:] < 30
        assert is_below[is_young].mean() == pytest.approx(quantile, abs=8 * error)


def test_a_median_leaves_zero_for_the_rows_that_need_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(4000, 1))
    y = np.where(x[:, 0] > 0.85, rng.normal(50, 5, 4000), 0)
    found = regressor(loss="quantile").fit(x, y).predict([[0.3], [0.95]])
    np.testing.assert_allclose(found, [0, 50], atol=1.5)


@pytest.mark.parametrize("link", ["identity", "log"])
def test_the_quantile_of_a_group_that_is_nearly_all_zeros_is_zero(link):
    rng, X = np.random.default_rng(0), pd.DataFrame({"zone": list("abc") * 1000})
    y = (rng.random(3000) < [0.02, 0.7, 0.7] * 1000) * rng.gamma(2, [500, 500, 1000] * 1000)
    found = regressor(loss="quantile", quantile=0.9, link=link).fit(X, y).predict(X[:3])
    expected = np.quantile(y.reshape(-1, 3), 0.9, axis=0)
    np.testing.assert_allclose(found, expected, rtol=0.03, atol=1 if link == "identity" else 10)


@pytest.mark.parametrize(("seed", "simplify"), [(0, True), (2, True), (0, False)])
def test_a_group_of_zeros_does_not_stall_the_quantile_of_the_rest(seed, simplify):
    rng = np.random.default_rng(seed)
    is_quiet = rng.uniform(size=4000) < 0.5
    y = (rng.random(4000) < np.where(is_quiet, 0.02, 0.6)) * rng.gamma(2, 500, 4000)
    X = pd.DataFrame({"zone": np.where(is_quiet, "a", "b")})
    found = regressor(loss="quantile", quantile=0.9, simplify=simplify).fit(X, y).predict(X)
    expected = np.where(is_quiet, 0, np.quantile(y[~is_quiet], 0.9))
    np.testing.assert_allclose(found, expected, rtol=0.02, atol=1e-9)


def test_a_tariff_of_noisy_amounts_finds_that_the_youngest_drivers_cost_more():
    X, y = real_table("australian_car_amounts")
    is_kept = np.arange(len(y)) % 3 != 2
    fitted = regressor(loss="tweedie", exposure="exposure").fit(X[is_kept], y[is_kept])
    young = X[:100].assign(DrivAge="youngest people")
    assert (fitted.predict(young) > 1.5 * fitted.predict(young.assign(DrivAge="old people"))).all()


def test_the_automatic_link_follows_the_data():
    X, means, rng = policies(2000)
    noise, sums = rng.normal(0, 5, 2000), 100 * (X["age"] < 30) + 90 * (X["zone"] == "a") + 30
    for y, link in (means + noise, "log"), (sums + noise, "identity"), (means - 99, "identity"):
        fitted = regressor(link="auto", interactions=0).fit(X, y)
        named = regressor(link=link, interactions=0).fit(X, y)
        assert fitted.model_.link == link
        np.testing.assert_array_equal(fitted.predict(X), named.predict(X))
    assert regressor().fit(X, means).model_.link == "identity"
    assert regressor(loss="gamma", link="auto").fit(X, means).model_.link == "log"


@pytest.mark.parametrize(
    "options, value, message",
    [
        ({"loss": "gamma"}, 0, "above 0.*See row 7"),
        ({"loss": "tweedie"}, -1, "never negative. See row 7"),
        ({"link": "log"}, -1, "never negative. See row 7"),
        ({"loss": "gamma", "link": "identity"}, 1, "takes the log link"),
        ({"loss": "tweedie", "power": 2}, 1, "power must be a number above 1 and below 2"),
        ({"loss": "quantile", "quantile": 90}, 1, "quantile must be a number above 0"),
        ({"link": "logit"}, 1, "link, unless None, must be one of"),
        ({"exposure": "yeras"}, 1, "no column of X.*years"),
        ({"exposure": "years", "loss": "quantile"}, 1, "does not go with an exposure"),
        ({"exposure": "zone"}, 1, "must hold plain numbers"),
        ({"exposure": "years", "monotone": {"years": 1}}, 1, "can have no term"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, value, message):
    X, y, _ = policies(50)
    with pytest.raises(ValueError, match=message):
        regressor(**options).fit(X.assign(years=1.0), np.where(np.arange(50) == 7, value, y))


def exposed(n_rows):
    X, means, rng = policies(n_rows)
    X.insert(1, "years", rng.uniform(0, 3, n_rows).round(1))
    return X, claims(rng, means * X["years"].to_numpy()), means


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "squared"])
def test_exposure_multiplies_predictions_and_has_no_term(loss, tmp_path):
    X, y, means = exposed(12_000)
    fitted = regressor(loss=loss, link="log", exposure="years").fit(X, y)
    fitted.model_.save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    rates = model.predict(X.assign(years=1))
    assert np.abs(rates / means - 1).mean() < 0.07 and "years" not in " ".join(model.term_names)
    np.testing.assert_allclose(fitted.predict(X[["zone", "years", "age"]]), rates * X["years"])
    assert fitted.predict(X).sum() == pytest.approx(y.sum())
    for wrong in -1, np.nan:
        with pytest.raises(ValueError, match="exposure 'years' must be .* See row 2"):
            model.predict(X.assign(years=np.where(X.index == 2, wrong, 1)))


def test_exposure_travels_through_cross_validation_and_a_validation_set():
    X, y, means = exposed(6000)
    estimator = regressor(loss="tweedie", exposure="years")
    held_out = cross_val_predict(estimator, X, y, cv=2)
    stopped = estimator.fit(X[:4000], y[:4000], validation=(X[4000:], y[4000:])).predict(X)
    for predicted in held_out, stopped:
        assert np.abs(predicted - means * X["years"]).sum() < 0.12 * y.sum()


def test_whole_exposures_of_a_few_large_cells_give_their_rates():
    X = pd.DataFrame({"band": list("abcd") * 10, "days": [40_000, 900, 70_000, 20_000] * 10})
    rates = np.array([0.01, 0.08, 0.02, 0.04] * 10)
    y = np.random.default_rng(0).poisson(rates * X["days"])
    fitted = regressor(loss="poisson", exposure="days").fit(X, y)
    np.testing.assert_allclose(fitted.predict(X) / X["days"], rates, rtol=0.1)


def test_metrics_are_for_one_unit_of_exposure():
    X, y, _ = exposed(1500)
    model = regressor(loss="tweedie", exposure="years").fit(X, y).model_
    quality, (X, y) = model.evaluate(X, y), (each[X["years"] > 0] for each in (X, y))
    years, rates = X["years"].to_numpy(), model.predict(X.assign(years=1))
    deviance = metrics.mean_tweedie_deviance(y / years, rates, sample_weight=years, power=1.5)
    # Gini is the chance that a unit of claims outranks a unit of exposure, less the reverse.
    gini = y @ np.sign(rates[:, None] - rates) @ years / (y.sum() * years.sum())
    found, lift = quality["metrics"], quality["lift"]
    assert (found["tweedie_deviance"], found["gini"]) == pytest.approx((deviance, gini))
    assert np.average(lift["observed"], weights=lift["weight"]) == pytest.approx(
        y.sum() / years.sum()
    )
    assert [bar.get_height() for bar in report.plot_lift(model, quality).patches] == lift[
        "observed"
    ]


def test_actual_over_expected_shows_a_tariff_that_is_too_high():
    X, y, _ = exposed(1500)
    model = regressor(loss="tweedie", exposure="years").fit(X, y).model_
    assert model.evaluate(X, y / 1.31)["metrics"]["actual_over_expected"] == pytest.approx(1 / 1.31)
    assert "actual_over_expected" not in model.evaluate(X, -y)["metrics"]


@pytest.mark.parametrize("link", ["identity", "log"])
def test_a_quantile_is_judged_by_the_pinball_loss_and_not_by_its_total(link):
    X, means, rng = policies(500)
    fitted = regressor(loss="quantile", quantile=0.9, link=link).fit(X, rng.gamma(2, means))
    assert fitted.oob_score_ == fitted.oob_metrics_["pinball_skill"]
    assert "actual_over_expected" not in fitted.oob_metrics_


def test_a_tariff_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = exposed(2000)
    X.assign(claims=y).to_csv("policies.csv", index=False)
    options = "--target", "claims", "--loss", "tweedie", "--power", "1.4", "--exposure", "Years"
    assert "per unit of years" in run("train", "policies.csv", *options, "-o", "m.json").out
    run("predict", "m.json", "policies.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv")["prediction"].sum() == pytest.approx(y.sum())
    assert load("m.json").loss == {"name": "tweedie", "power": 1.4}
    run("report", "m.json", "policies.csv", "-o", "report.html")
    assert "Lift" in (tmp_path / "report.html").read_text(encoding="utf-8")

    X.assign(claims=1, years=(X.index != 5) * 1).to_csv("idle.csv", index=False)
    X.assign(years=np.where(X.index == 5, -1, 1)).to_csv("wrong.csv", index=False)
    assert "See row 7" in run("train", "idle.csv", *options, "-o", "x.json", fails=True).err
    assert "See row 7" in run("evaluate", "m.json", "idle.csv", fails=True).err
    assert "See row 7" in run("predict", "m.json", "wrong.csv", fails=True).err
    stray = "--target", "claims", "--quantile", "0.9", "-o", "x.json"
    assert "needs --loss quantile" in run("train", "policies.csv", *stray, fails=True).err


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma", "squared"])
def test_a_target_that_is_most_of_the_total_is_named_but_not_stored(loss):
    X, y, _ = policies(200)
    with pytest.warns(UserWarning) as said:
        model = regressor(loss=loss).fit(X, np.where(X.index == 9, 1e9, y)).model_
    assert any("in row 9" in str(each.message) for each in said)
    stored = " ".join(model.diagnostics["warnings"])
    assert "Mend" in stored and "row 9" not in stored and "1e+09" not in stored


def test_hubers_loss_warns_that_it_misses_a_total_of_mostly_zeros():
    X, means, rng = policies(400)
    y = means * (rng.random(400) < 0.1)
    with pytest.warns(UserWarning) as said:
        regressor(loss="huber").fit(X, y)
    assert any("follows the typical row" in str(each.message) for each in said)


@pytest.mark.parametrize(("variance_power", "expected"), [(0, 0), (1, 0.5), (2, 1), (3, 1)])
def test_steps_under_a_log_link_discount_noisy_rows(boosters, variance_power, expected):
    X, means, rng = policies(8000)
    noise = 5 * (means / 100) ** (variance_power / 2) * rng.normal(size=len(X))
    regressor(link="log").fit(X, means + noise)
    assert boosters[0].row_scores.loss.weight_power == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("seed", [0, 2])
def test_the_quantile_of_a_group_of_zeros_stays_there_beside_a_column_of_noise(seed):
    rng = np.random.default_rng(seed)
    claims = rng.choice(["a", "b"], 4000) == "b"
    y = np.where(claims | (rng.random(4000) < 0.02), rng.gamma(2, 400, 4000), 0)
    X = np.c_[claims, rng.normal(size=4000)]
    fitted = CollaboostRegressor(loss="quantile", quantile=0.9, random_state=0).fit(X, y)
    assert fitted.model_.n_cells == 2
    assert np.abs(fitted.predict(X)[~claims]).max() < 1e-9  # The others' is about 1,550.


def test_residuals_that_the_fit_drew_to_zero_do_not_feign_a_high_density():
    residuals = np.random.default_rng(0).normal(size=2000) + 1.28  # The true sparsity is 5.7.
    residuals[np.argsort(np.abs(residuals))[:250]] = 0
    rows = ScoredRows(np.zeros(2000), residuals, np.ones(2000))
    assert QuantileLoss(IDENTITY, quantile=0.1).adapted(0, rows)[0].sparsity > 1.8
