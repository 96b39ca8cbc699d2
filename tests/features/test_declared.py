"""Special values, and cuts of one's own."""

import warnings

import numpy as np
import pandas as pd
import pytest
from support import accounts, run

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostWarning,
    load,
    report,
)

CODES = {"months": [-9, 50, 999.9]}
every_size = pytest.mark.parametrize("size", [{}, {"simplify": False}, {"max_cells": 12}], ids=str)


def effects(model, term, **columns):
    rows = pd.DataFrame({"months": 10.0, "age": 30, "region": "north"} | columns)
    return model.explain(rows)[:, model.term_names.index(term)]


@every_size
def test_codes_are_outside_the_curve_and_its_constraint(size):
    X, _, logit = accounts(4000)
    y = logit + np.random.default_rng(1).normal(0, 0.3, len(X))
    options = {"special_values": CODES, "monotone": {"months": 1}, "interactions": 0}
    model = CollaboostRegressor(**options, **size, random_state=0).fit(X, y).model_
    ordinary = np.setdiff1d(np.arange(100.0), 50)
    curve = effects(model, "months", months=ordinary)
    assert (np.diff(curve) >= 0).all() and model.features[0].range == (0, 99)
    with warnings.catch_warnings(action="error"):
        own = effects(model, "months", months=[-9, 50, 999.9, np.nan])
    np.testing.assert_allclose(own - curve.mean(), [2, -2, -1.5, 1.5], atol=0.1)
    assert model.n_cells <= size.get("max_cells", np.inf)
    cells = model.to_frame().filter(term="months")["cell"].to_list()
    assert cells[-4:] == ["code -9", "code 50", "code 999.9", "(missing)"]
    single = X.astype({"months": "float32"})
    np.testing.assert_array_equal(model.predict(single), model.predict(X))


def test_a_code_keeps_its_cell_even_where_its_effect_is_a_neighbours():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(2000) < 0.1, -1, rng.integers(0, 50, 2000))
    y = (x > 25) + rng.normal(0, 0.5, 2000)
    model = CollaboostRegressor(special_values={0: [-1]}).fit(x[:, None], y).model_
    assert any(line.split()[:2] == ["code", "-1"] for line in str(model).splitlines())
    tight = CollaboostRegressor(special_values={0: [-1, 7, 8]}, max_cells=2).fit(x[:, None], y)
    assert tight.model_.n_cells == 2


def test_a_code_in_a_pair():
    X, _, _ = accounts(3000)
    y = 2.0 * (X["months"] == 50) * np.where(X["region"] == "north", 1, -1)
    fitted = CollaboostRegressor(special_values=CODES, interactions=[("months", "region")])
    assert fitted.fit(X, y).score(X, y) > 0.99
    labels = [t.get_text() for t in report.plot_term(fitted.model_, -1).get_xticklabels()]
    assert "code 50" in labels


def test_a_code_that_training_lacks_is_the_average_with_a_warning():
    X, y, _ = accounts(800)
    with pytest.warns(CollaboostWarning, match="special value 20.5"):
        fitted = CollaboostClassifier(special_values={"months": [-9, 20.5]}).fit(X, y)
    with pytest.warns(CollaboostWarning, match="special values not seen in training: '20.5'"):
        assert effects(fitted.model_, "months", months=[20.5]) == 0
    texts = [text.get_text() for text in report.plot_term(fitted.model_, "months").texts]
    assert [text.rsplit("\n", 1)[0] for text in texts] == ["code\n-9", "code\n20.5", "missing"]


@pytest.mark.parametrize("size", [{}, {"simplify": False}], ids=str)
def test_declared_bands_are_all_kept(size):
    X, y, _ = accounts(3000)
    fitted = CollaboostClassifier(cuts={"age": [25, 26, 40, 60]}, interactions=0, **size).fit(X, y)
    assert fitted.model_.features[1].cuts.tolist() == [25, 26, 40, 60]
    values = effects(fitted.model_, "age", age=[18, 25, 26, 27, 40, 41, 60, 61])
    assert (np.diff(values) != 0).tolist() == [False, True, True, False, True, False, True]


def test_under_a_limit_declared_bands_are_all_kept_or_the_term_is_left_out():
    X, y, _ = accounts(3000)
    found = set()
    for max_cells in range(3, 14):
        options = {"cuts": {"age": [25, 30, 40, 60]}, "max_cells": max_cells, "interactions": 0}
        model = CollaboostClassifier(**options, random_state=0).fit(X, y).model_
        assert model.n_cells <= max_cells
        found.add(len(model.features[1].cuts))
    assert found == {0, 4}


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_a_value_on_a_cut_is_below_it_at_any_precision(kind):
    X = pd.DataFrame({"ltv": np.tile([0.1, 0.2, 0.3, 0.4, 0.5], 40).astype(kind), "n": range(200)})
    model = CollaboostRegressor(cuts={"ltv": [0.3]}).fit(X, X["ltv"]).model_
    assert model.to_frame().filter(term="ltv")["weight"][0] == 120


@pytest.mark.filterwarnings("ignore:Neighbouring rows")
def test_a_date_is_cut_at_dates_or_at_their_text():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200)})
    for cut in "2020-03-01", pd.Timestamp("2020-03-01"), np.datetime64("2020-03-01"):
        fitted = CollaboostRegressor(cuts={"day": [cut]}).fit(X, np.arange(200))
        assert "up to 2020-03-01" in str(fitted.model_) and fitted.model_.n_cells == 2
    with pytest.raises(ValueError, match="must be dates"):
        CollaboostRegressor(cuts={"day": [5]}).fit(X, np.arange(200))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cuts": {"agee": [1]}}, "Did you mean 'age'"),
        ({"cuts": {"age": [40, 25]}}, "must rise"),
        ({"cuts": {"age": 40}}, "must be a list"),
        ({"cuts": {"age": ["old"]}}, "must be numbers"),
        ({"cuts": {"region": [1]}}, "is categorical"),
        ({"special_values": [-9]}, "must map columns"),
        ({"special_values": {"age": [np.nan]}}, "finite numbers"),
        ({"special_values": {"age": range(100)}}, "up to 30"),
        ({"special_values": {"region": [0]}}, "is categorical"),
    ],
)
def test_slips_are_named(options, message):
    X, y, _ = accounts(100)
    with pytest.raises(ValueError, match=message):
        CollaboostClassifier(**options).fit(X, y)


def test_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = accounts(800)
    X.assign(bad=y).to_csv("accounts.csv", index=False)
    train = "train", "accounts.csv", "--target", "bad", "-o", "m.json"
    assert "--special-values months=999.9" in run(*train).err
    done = run(*train, "--special-values", "Months=-9, 50,999.9", "--cuts", "age=25,40")
    assert "apart from its other" not in done.err
    same = CollaboostClassifier(special_values=CODES, cuts={"age": [25, 40]}, random_state=0)
    np.testing.assert_allclose(load("m.json").predict_proba(X), same.fit(X, y).predict_proba(X))
