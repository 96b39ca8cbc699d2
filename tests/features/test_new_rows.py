import numpy as np
import pandas as pd
import pytest

from collaboost import CollaboostRegressor, CollaboostWarning, GentleBoostClassifier, load


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": np.append(rng.integers(290, 4000, 599), 13_540),
            "idle": rng.normal(size=600),
            "door": rng.choice(["red", "blue"], 600),
        }
    )
    model = CollaboostRegressor(random_state=0).fit(X, X["area"] + rng.normal(0, 99, 600)).model_
    assert model.term_names == ["area"]
    return model, X


def test_only_the_columns_with_terms_are_needed(houses, tmp_path):
    model, X = houses
    model.save(tmp_path / "m.json")
    paper = GentleBoostClassifier(n_rounds=1).fit(X, X["area"] > 2000).model_
    for each in model, load(tmp_path / "m.json"), paper:
        expected = each.decision_function(X)
        for rows in X[["area"]], X.assign(idle=1e9, door="green"):
            np.testing.assert_array_equal(each.decision_function(rows, strict=True), expected)
        with pytest.raises(ValueError, match="lacks 1 column that the model needs: 'area'"):
            each.predict(X[["idle"]])


@pytest.mark.parametrize("area", [30_000, -500])
def test_a_value_of_another_sign_or_far_out_is_noticed(houses, area):
    model, _ = houses
    with pytest.warns(CollaboostWarning, match="'area' has 1 value far outside"):
        model.predict(pd.DataFrame({"area": [area, 15_000, 0]}))


@pytest.mark.parametrize("simplify", [True, False])
def test_a_column_of_nothing_but_its_codes(simplify, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"months": rng.choice([-9, -8], 300)})
    y = 5.0 * (X["months"] == -9) + rng.normal(size=300)
    options = {"special_values": {"months": [-9, -8]}, "simplify": simplify, "random_state": 0}
    CollaboostRegressor(**options).fit(X, y).model_.save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    with pytest.warns(CollaboostWarning, match="1 ordinary value; training had only special"):
        found = model.predict(pd.DataFrame({"months": [-9, -8, 12]}))
    np.testing.assert_allclose(found, [5, 0, y.mean()], atol=0.3)
    assert "code -9" in str(model) and "ordinary" not in str(model)
