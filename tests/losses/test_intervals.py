"""Prediction intervals."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from support import run

from collaboost import CollaboostRegressor


def regressor(**options):
    return CollaboostRegressor(prediction_intervals=True, random_state=0, **options)


def prices(n_rows):
    """The errors are skewed, and four times as large in one market, whose mean is no different."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.uniform(0, 1, n_rows), "market": rng.choice(["a", "b"], n_rows)})
    errors = (rng.gamma(4, 1, n_rows) - 4) * np.where(X["market"] == "b", 4, 1)
    return X, 100 + 30 * X["size"].to_numpy() + errors


@pytest.mark.parametrize(
    "options", [{}, {"simplify": False, "link": "log"}, {"max_cells": 2, "loss": "huber"}], ids=str
)
def test_intervals_cover_in_each_group_and_miss_equally_on_both_sides(options):
    X, y = prices(23_000)
    fitted = regressor(**options).fit(X[:3000], y[:3000])
    plain = CollaboostRegressor(random_state=0, **options).fit(X[:3000], y[:3000])
    X, y = X[3000:], y[3000:]
    np.testing.assert_array_equal(fitted.predict(X), plain.predict(X))
    for coverage in 0.5, 0.9:
        low, high = fitted.predict_interval(X, coverage=coverage).T
        misses = [(y < low).mean(), (y > high).mean()]
        np.testing.assert_allclose(misses, (1 - coverage) / 2, atol=0.02)
    by_market = pd.Series((low <= y) & (y <= high)).groupby(X["market"].to_numpy()).mean()
    np.testing.assert_allclose(by_market, 0.9, atol=0.06 if "max_cells" in options else 0.025)


def test_a_target_that_is_never_negative_gets_no_negative_end():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(1500, 1))
    y = rng.poisson(3 * x[:, 0])
    low = [regressor().fit(x, y + shift).predict_interval(x, 0.95).min() for shift in (0, -1e-6)]
    assert low[0] == 0 and low[1] < -0.05


def test_what_has_no_intervals_says_so():
    X, y = prices(200)
    with pytest.raises(ValueError, match="prediction_intervals=True"):
        CollaboostRegressor().fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="at most 0.99"):
        regressor().fit(X, y).predict_interval(X, coverage=90)


@pytest.mark.parametrize(("n_rows", "most"), [(20, 0.9), (40, 0.95)])
def test_a_coverage_that_the_rows_cannot_vouch_for_is_refused(n_rows, most):
    x = np.linspace(0, 1, n_rows)[:, None]
    fitted = regressor().fit(x, 9 * x[:, 0] + np.random.default_rng(0).normal(size=n_rows))
    assert (np.diff(fitted.predict_interval(x, most)) > 0).all()
    with pytest.raises(ValueError, match=f"most that they allow is {most}"):
        pickle.loads(pickle.dumps(fitted)).predict_interval(x, 0.99)
    multiples = fitted.model_.intervals.multiples.tolist()
    assert multiples == sorted(float(f"{each:.2g}") for each in multiples)


@pytest.mark.parametrize("loss", ["poisson", "squared"])
def test_intervals_of_totals_cover_at_every_exposure(loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.uniform(size=24_000), "years": rng.uniform(0.05, 3, 24_000)})
    means = (5 + 20 * X["size"]) * X["years"]
    y = rng.poisson(means) if loss == "poisson" else means * rng.lognormal(0, 0.2, 24_000)
    fitted = regressor(loss=loss, exposure="years").fit(X[:4000], y[:4000])
    low, high = pickle.loads(pickle.dumps(fitted)).predict_interval(X).T
    by_years = pd.Series((low <= y) & (y <= high)).groupby(pd.qcut(X["years"], 4).cat.codes).mean()
    np.testing.assert_allclose(by_years, 0.9, atol=0.025)


def test_intervals_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = prices(800)
    X.assign(price=y).to_csv("sales.csv", index=False)
    run("train", "sales.csv", "--target", "price", "--prediction-intervals", "-o", "m.json")
    run("predict", "m.json", "sales.csv", "--coverage", "0.8", "-o", "out.csv")
    expected = regressor().fit(X, y).predict_interval(X, 0.8)
    np.testing.assert_allclose(pd.read_csv("out.csv")[["low", "high"]], expected, rtol=1e-6)
    query = run("export", "m.json", "--to", "sql", "--coverage", "0.8").out
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("data", database)
        found = pd.read_sql(query, database)
    np.testing.assert_allclose(found[["low", "high"]], expected, rtol=1e-6)


@pytest.mark.parametrize("simplify", [True, False])
def test_intervals_with_subsets_that_leave_some_rows_in_every_bag(simplify):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(900, 2))
    y = 3 * X[:, 0] + rng.normal(size=900)
    subsets = [np.r_[:300, first : first + 300] for first in (300, 600)]
    estimator = CollaboostRegressor(prediction_intervals=True, simplify=simplify, random_state=0)
    low, high = estimator.fit(X, y, subsets=subsets).predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)
