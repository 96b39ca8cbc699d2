"""Nothing that a default model writes gives away one row."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
    CollaboostWarning,
    GentleBoostClassifier,
    load,
)
from collaboost.report import write_report

BORN = pd.Timestamp("1903-03-17")
# By column: a value that one row has, and how it could be spelled.
PLANTED = {
    "income": (7_654_321.0, ["7654321", "7,654,321", "7.65432e+06"]),
    "born": (BORN, ["1903-03-17", str(BORN.value // 1000)]),
    "town": ("Quuxford", ["Quuxford"]),
    "grade": ("Zanzibar", ["Zanzibar"]),
}


def people(n=300, seed=0):
    rng = np.random.default_rng(seed)
    grades = pd.CategoricalDtype(["low", "Zanzibar", "high"], ordered=True)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.6, n).round(),
            "born": pd.Timestamp("1940-01-01") + pd.to_timedelta(rng.integers(0, 20_000, n), "D"),
            "town": rng.choice(["Leeds", "Bristol", "Cardiff"], n),
            "grade": pd.Series(rng.choice(["low", "high"], n), dtype=grades),
        }
    )
    score = 2 * np.log(X["income"] / 22_000) + (X["born"].dt.year - 1967) / 12
    score += 2 * (X["town"] == "Leeds") - 2 * (X["grade"] == "high") + rng.normal(size=n)
    for row, (name, (value, _)) in enumerate(PLANTED.items()):
        X.loc[row, name] = value
    X.loc[5, "income"] = np.nan
    return X, score


def written(model, folder, report=False):
    model.save(folder / "m.json")
    model.to_csv(folder / "m.csv")
    if report:
        write_report(model, folder / "m.html")
    files = [path.read_bytes() for path in folder.iterdir()]
    texts = [str(model).encode(), model.to_sql().encode(), str(model.to_onnx()).encode()]
    return b"".join([*files, *texts, pickle.dumps(model)]).decode("utf-8", "replace")


def stored_counts(model):
    quality, spread = model.diagnostics["out_of_bag"], model.diagnostics["distributions"]
    yield from (each.counts for each in (*model.terms, *model.features) if each.counts is not None)
    yield from (each["weights"] for each in (*spread["columns"], *spread["scores"]) if each)
    yield from (curve["weight"] for curve in quality["calibration"])


def fitted(name):
    X, score = people()
    full = {"simplify": False, "confidence_intervals": True, "interactions": [("born", "town")]}
    if name == "survival":
        y = pd.DataFrame({"time": np.exp(-score / 3), "event": np.arange(len(X)) % 5 > 0})
        return CollaboostSurvival(random_state=0).fit(X, y)
    if name == "intervals":
        options = {"prediction_intervals": True, "confidence_intervals": True, "max_cells": 30}
        return CollaboostRegressor(**options, random_state=0).fit(X, score)
    options = {"small": {}, "full": full}[name]
    validation = X[:40].assign(town="Quuxford"), score[:40] > 0
    with pytest.warns(CollaboostWarning, match="Quuxford"):
        return CollaboostClassifier(**options, random_state=0).fit(
            X, score > 0, validation=validation
        )


@pytest.mark.parametrize("name", ["small", "full", "intervals", "survival"])
def test_no_planted_value_and_no_small_count_is_written(name, tmp_path):
    model, X = fitted(name).model_, people()[0]
    text = written(model, tmp_path, report=name == "full")
    assert "Leeds" in text and {"income", "born", "town"} <= set(model.term_names)
    assert [s for _, spellings in PLANTED.values() for s in spellings if s in text] == []
    for counts in map(np.ravel, stored_counts(model)):
        assert counts[counts > 0].min() > 9.99 and counts.sum() == pytest.approx(len(X))
    assert {X["income"].min(), X["income"].max()}.isdisjoint(model.features[0].range)
    np.testing.assert_array_equal(load(tmp_path / "m.json").explain(X), model.explain(X))


def test_no_step_of_a_curve_of_quality_has_few_rows():
    quality = fitted("small").model_.diagnostics["out_of_bag"]
    (roc,), (n_others, n_events) = quality["roc"], np.sum(quality["confusion"], axis=1)
    rows = n_events * np.diff(roc["true_positive_rate"])
    assert (rows + n_others * np.diff(roc["false_positive_rate"])).min() > 9.9
    assert 300 * np.diff(np.unique([0, 1, *quality["decision"]["flagged"]])).min() > 9.9


@pytest.mark.parametrize("kind", [CollaboostClassifier, GentleBoostClassifier])
@pytest.mark.parametrize("n_unknown", [0, 300])
def test_no_email_address_is_written(kind, n_unknown, tmp_path):
    rng = np.random.default_rng(0)
    emails = [f"user{n}@example.org" for n in (*range(510), *range(90))] + ["none"] * n_unknown
    X = pd.DataFrame({"email": emails, "x": rng.normal(size=len(emails))})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Column 'email' looks like an id")
        clf = kind().fit(X, X["x"] + 2 * (X["email"] == "none") > 1)
    assert "example.org" not in written(clf.model_, tmp_path) + str(pickle.dumps(clf))
    assert clf.score(X, X["x"] + 2 * (X["email"] == "none") > 1) > 0.95


def test_a_group_is_one_observation(tmp_path):
    rng = np.random.default_rng(0)
    patient = np.arange(60).repeat(12)
    X = pd.DataFrame({"mrn": [f"MRN{n}" for n in patient], "x": rng.normal(size=720)})
    y = X["x"] + rng.normal(0, 2, 60)[patient]
    with pytest.warns(CollaboostWarning, match="'mrn' looks like an id"):
        model = CollaboostRegressor(random_state=0).fit(X, y, groups=X["mrn"]).model_
    assert model.term_names == ["x"] and "MRN" not in written(model, tmp_path)


def test_rare_levels_share_a_trained_cell_and_a_misspelt_one_is_noticed():
    rng = np.random.default_rng(0)

    def rows(n):
        rare = np.char.add("hamlet ", rng.integers(0, 200, n).astype(str))
        towns = rng.choice(["Leeds", "Bristol"], n)
        return pd.DataFrame({"town": np.where(rng.random(n) < 0.2, rare, towns)})

    X = rows(1000)
    y = 3 * X["town"].str.startswith("hamlet") + rng.normal(size=1000)
    model = CollaboostRegressor(random_state=0).fit(X, y).model_
    assert model.features[0].levels == ("Bristol", "Leeds") and "(other)" in str(model)
    assert model.predict(pd.DataFrame({"town": ["hamlet 7"]})) == pytest.approx(3, abs=0.2)
    for n in 1, 30, 5000:
        model.predict(rows(n), strict=True)
    for wrong in ["Bristl"], ["LEEDS "], ["York"] * 20:
        with pytest.warns(CollaboostWarning, match=f"not seen in training.*'{wrong[0]}'"):
            model.predict(pd.concat([rows(100), pd.DataFrame({"town": wrong})]))
    edited = model.set_cells("town", {"(other)": 1})
    assert edited.explain(pd.DataFrame({"town": ["hamlet 7"]})) == 1


def test_a_warning_that_quotes_a_row_is_not_stored(tmp_path):
    X, y = people()
    y[7] = 987_654
    with pytest.warns(CollaboostWarning) as caught:
        model = CollaboostRegressor(random_state=0).fit(X, y).model_
    assert "987654" in str(caught[0].message) and "987654" not in written(model, tmp_path)
