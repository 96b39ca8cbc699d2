"""Numbers, flags and the target's name in print."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from collaboost import CollaboostClassifier, CollaboostRegressor, GentleBoostClassifier
from collaboost._model.text.ratio_text import ratio_text
from collaboost._model.text.tables import number_text

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "lot": rng.uniform(0, 2e5, 600).round(),
        "built": rng.integers(1950, 2025, 600),
        "garden": rng.integers(0, 2, 600),
    }
)
PRICES = 4e5 * (X["lot"] > 95_100) + 3e5 * (X["built"] > 2014) + 2e5 * X["garden"]


@pytest.fixture(scope="module")
def model():
    cuts = {"lot": [95_100], "built": [2014]}
    return CollaboostRegressor(cuts=cuts, interactions=0, random_state=0).fit(X, PRICES).model_


def test_numbers_are_printed_as_a_person_writes_them(model):
    cells = model.to_frame().drop_nulls("cell")["cell"]
    assert {"up to 95,100", "above 2014", "no", "yes"} < set(cells)
    assert "e+0" not in str(model) + str(model.recalibrate(X, PRICES + 123_456))
    reasons = model.reasons(X[:1].assign(lot=0, built=1990, garden=1), direction="up")
    assert reasons["reason_1_text"][0] == "garden is yes"
    assert [number_text(x) for x in (95_123.4, 0.00001234, 0.5)] == [
        "95,123",
        "0.00001234",
        "0.5000",
    ]


def test_the_names_of_the_last_release_are_accepted(model, tmp_path):
    for term, old, new in ("lot", "up to 95100", "up to 95,100"), ("garden", "above 0", "yes"):
        edited = model.set_cells(term, {old: 5}).to_frame()
        assert edited.filter(term=term, cell=new)["value"].item() == 5
    table = model.to_frame().drop("knot", "knot_2").to_pandas()
    table["cell"] = table["cell"].str.replace(",", "").replace({"no": "up to 0", "yes": "above 0"})
    table.loc[table["cell"] == "above 0", "value"] = 5
    table.to_csv(tmp_path / "table.csv", index=False)
    assert model.import_table(tmp_path / "table.csv").to_frame().equals(edited)


def test_levels_that_differ_only_in_a_comma_stay_apart():
    rows = pd.DataFrame({"size": ["up to 1,000", "up to 1000"] * 20})
    model = GentleBoostClassifier(n_rounds=1).fit(rows, [0, 1] * 20).model_
    assert model.set_cells("size", {"up to 1000": 9}).explain(rows[:2]).tolist() == [[-2], [9]]


@pytest.mark.filterwarnings("ignore:The loss was still falling")
def test_a_named_series_names_the_target():
    sold = X["garden"].rename("sold")
    estimator = CollaboostClassifier(max_rounds=5)
    assert "log-odds of sold = 1" in str(estimator.fit(X, sold).model_)
    assert "target" not in estimator.fit(X, sold.to_numpy()).model_.info


def test_an_odds_ratio_that_the_rows_cannot_tell_is_printed_as_a_bound(tmp_path):
    model = GentleBoostClassifier(n_rounds=1).fit(X[["garden"]], X["garden"]).model_
    for effect, shown in (29, "over 1,000"), (-29, "under 0.001"), (2, "7.389"):
        edited = model.set_cells("garden", {"no": -9, "yes": effect - 9})
        frame = edited.ratio_table(bases={"garden": 0})
        assert frame["ratio"][-1] == pytest.approx(np.exp(effect))
        *notes, _, base, _, last = ratio_text(edited, frame, 0.95, None).splitlines()
        assert shown in last and f"{frame['ratio'][0]:.7f}" in base
        assert ("Quote no number" in notes[-1]) == (effect != 2)
        edited.to_excel(path := tmp_path / "book.xlsx")
        with zipfile.ZipFile(path) as book:
            assert (b"over 1,000" in book.read("xl/styles.xml")) == (effect != 2)
