"""Constraints, tails and targets on which a fit could go wrong without a word."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from support import real_table

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostWarning,
    GentleBoostClassifier,
    load,
    report,
)


@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize(("name", "column"), [("credit_default", "PAY_0"), ("adult", "age")])
def test_one_monotone_column_is_near_isotonic_regression(name, column, simplify):
    X, y = real_table(name)
    X, y = X[[column]], y == max(y)
    fitted = CollaboostClassifier(monotone={column: 1}, simplify=simplify, random_state=0).fit(X, y)
    isotonic = IsotonicRegression().fit_transform(X[column], y)
    assert np.abs(fitted.predict_proba(X)[:, 1] - isotonic).mean() < 0.005


@pytest.mark.parametrize("seed", range(24))
def test_a_constrained_curve_is_monotone(seed):
    rng = np.random.default_rng(seed)
    n_rows, sign = int(rng.choice([150, 400, 1500])), rng.choice([-1, 1])
    X = rng.normal(size=(n_rows, 3)).round(rng.integers(0, 3))
    signal = (
        np.sin(rng.uniform(0, 4) * X[:, 0]) + sign * (np.abs(X[:, 0]) < 1.5) * 3 * X[:, 0] + X[:, 1]
    )
    X[rng.random(n_rows) < rng.choice([0, 0.2]), 0] = np.nan
    options = {"monotone": {0: sign}, "simplify": bool(seed % 2), "random_state": seed}
    if loss := [None, "squared", "huber", "poisson"][seed // 2 % 4]:
        estimator, y = CollaboostRegressor(loss=loss, **options), rng.poisson(np.exp(signal / 2))
    else:
        estimator, y = CollaboostClassifier(**options), rng.random(n_rows) < expit(signal)
    model = estimator.fit(X, y, sample_weight=rng.exponential(size=n_rows)).model_
    line = np.c_[np.linspace(-4, 4, 400), np.tile(rng.normal(size=2), (400, 1))]
    steps = sign * np.diff(model.decision_function(line))
    assert (steps >= 0).all()
    assert steps.sum() > 0.2


GRADES = ["low", "fair", "good", "high", "top"]
ORDERED = {
    "pandas": lambda cells: pd.DataFrame({"grade": pd.Categorical(cells, GRADES, ordered=True)}),
    "polars": lambda cells: pl.DataFrame({"grade": pl.Series(cells, dtype=pl.Enum(GRADES))}),
    "arrow": lambda cells: pa.table(ORDERED["pandas"](cells)),
}


@pytest.mark.parametrize("library", ORDERED)
@pytest.mark.parametrize("simplify", [True, False])
def test_a_declared_order_is_kept_shown_and_constrained(library, simplify, tmp_path):
    rng = np.random.default_rng(0)
    rates, picks = np.array([0.1, 0.45, 0.25, 0.6, 0.85, 0.3]), rng.integers(0, 6, 9000)
    X, y = ORDERED[library]([[*GRADES, None][i] for i in picks]), rng.random(9000) < rates[picks]
    for monotone, expected in (None, rates), ({"grade": 1}, [0.1, 0.35, 0.35, 0.6, 0.85, 0.3]):
        fitted = CollaboostClassifier(monotone=monotone, simplify=simplify, random_state=0)
        fitted.fit(X, y).model_.save(tmp_path / "model.json")
        model = load(tmp_path / "model.json")
        found = model.predict_proba(pd.DataFrame({"grade": [*GRADES, None]}))[:, 1]
        np.testing.assert_allclose(found, expected, atol=0.04)
        assert model.features[0].levels == tuple(GRADES) and model.features[0].is_ordered
        assert str(model).index("low") < str(model).index("high") < str(model).index("top")
        labels = [text.get_text() for text in report.plot_term(model, 0).get_yticklabels()]
        assert labels[-1] == "low" and labels[1] == "top"
    assert (np.diff(found[:-1]) >= 0).all()


@pytest.mark.parametrize("simplify", [True, False])
def test_poisson_means_that_differ_widely(simplify):
    means, X = np.array([2, 200, 200_000]), pd.DataFrame({"level": np.repeat(list("abc"), 500)})
    y = np.random.default_rng(0).poisson(means.repeat(500))
    fitted = CollaboostRegressor(loss="poisson", simplify=simplify, random_state=0).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X[::500]), means, rtol=0.1)


def test_a_long_tail_is_followed_to_its_end():
    x = np.exp(1.5 * np.random.default_rng(0).normal(size=(20_000, 1)))
    fitted = CollaboostRegressor(random_state=0).fit(x, 3 * x[:, 0])
    assert fitted.score(x, 3 * x[:, 0]) > 0.97
    assert fitted.predict(x).max() > 0.7 * 3 * x.max()


def test_an_outlying_target_is_named():
    X, y = real_table("concrete")
    y = np.where(np.arange(len(y)) == 41, 99_999, y)
    with pytest.warns(CollaboostWarning) as warned:
        CollaboostRegressor(random_state=0).fit(X, y)
    assert any("99999 in row 41" in str(w.message) and "Huber" in str(w.message) for w in warned)


@pytest.mark.parametrize("kind", [CollaboostClassifier, CollaboostRegressor, GentleBoostClassifier])
def test_a_constant_model_always_warns(kind):
    with pytest.warns(CollaboostWarning, match="the model is a constant"):
        kind().fit(np.ones((40, 2)), [0, 1] * 20)


def test_huber_warns_where_it_misses_the_total():
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.05) * rng.exponential(1400, 3000)
    with pytest.warns(CollaboostWarning) as warned:
        CollaboostRegressor(loss="huber", random_state=0).fit(rng.normal(size=(3000, 3)), y)
    assert any("not the total" in str(each.message) for each in warned)


def test_a_fit_that_cannot_have_its_memory_is_refused(monkeypatch):
    monkeypatch.setattr("collaboost._datasets.local_dataset.memory_limit", lambda: 2**29)
    X = np.random.default_rng(0).normal(size=(10_000, 20))
    with pytest.raises(ValueError, match=r"needs about [\d.]+ GiB of memory, and there are 0.5"):
        CollaboostClassifier().fit(X, np.arange(10_000) % 300)


def test_a_pair_with_no_main_effects_is_found_among_many_columns():
    X = np.random.default_rng(0).normal(size=(3000, 150))
    model = CollaboostClassifier(random_state=0).fit(X, (X[:, 77] > 0) ^ (X[:, 133] > 0)).model_
    assert model.term_names[model.importances.argmax()] == "x77 & x133"


def test_it_says_when_not_all_pairs_were_screened():
    rng = np.random.default_rng(0)
    with pytest.warns(CollaboostWarning, match="Not all pairs were screened"):
        CollaboostClassifier(random_state=0).fit(rng.normal(size=(400, 400)), [0, 1] * 200)
