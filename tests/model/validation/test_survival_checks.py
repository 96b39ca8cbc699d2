"""Figures at a horizon, the check of proportional hazards, and nomograms."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import run

from collaboost import CollaboostSurvival, CollaboostWarning, GentleBoostClassifier, report
from collaboost._losses.cox_regression import CoxDerivatives
from collaboost._losses.risk_sets import RiskSets
from collaboost._model.axes import KnotAxis, LevelAxis
from collaboost._model.card.nomogram import nomogram
from collaboost._model.core import term_fields
from collaboost._model.terms import Term


def patients(n_rows, seed=0, late_effect=1.0):
    """The effect of age is steady. That of the arm changes from 1 at time 0.5."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(30, 80, n_rows), "arm": rng.choice(["a", "b"], n_rows)})
    early, late = (np.exp((X["age"] - 60) / 20 + (X["arm"] == "b") * e) for e in (1, late_effect))
    budget, end = rng.exponential(size=n_rows), rng.uniform(0, 3, n_rows)
    failure = np.where(budget < early / 2, budget / early, 0.5 + (budget - early / 2) / late)
    return X, pd.DataFrame({"time": np.minimum(failure, end), "event": failure < end}), failure


@pytest.fixture(scope="module")
def model():
    return CollaboostSurvival(random_state=0).fit(*patients(2000)[:2]).model_


def test_figures_under_censoring_are_near_those_of_the_hidden_outcomes(model):
    X, y, failure = patients(6000, seed=1)
    quality, happened = model.evaluate(X, y, horizon=1.5, threshold=0.6), failure <= 1.5
    risks, found = 1 - model.predict_survival(X, 1.5)[:, 0], quality["metrics"]
    pairs = np.sign(risks[happened][::5, None] - risks[~happened])
    expected = {
        "auc": (1 + pairs.mean()) / 2,
        "brier": np.mean((risks - happened) ** 2),
        "observed_over_expected": happened.mean() / risks.mean(),
        "sensitivity": np.mean(risks[happened] > 0.6),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.015)
    assert found["calibration_slope"] == pytest.approx(1, abs=0.1)
    benefit = np.mean((risks > 0.5) * np.where(happened, 1, -1))
    assert quality["decision"]["net_benefit"][49] == pytest.approx(benefit, abs=0.015)
    assert max(abs(each["observed"] - each["predicted"]) for each in quality["deciles"]) < 0.08


def test_rows_censored_at_the_horizon_were_spared_and_counts_are_copies(model):
    X = patients(5)[0]
    y = pd.DataFrame({"time": [0.5, 0.5, 1, 1, 1], "event": [1, 0, 1, 0, 0]})
    risks = 1 - model.predict_survival(X, 1)[:, 0]
    found = model.evaluate(X, y, horizon=1)["metrics"]
    weights = np.array([1, 0, 4 / 3, 4 / 3, 4 / 3]) / 5
    assert found["brier"] == pytest.approx(weights @ (risks - y["event"]) ** 2)
    assert found["observed_risk"] == pytest.approx(1 - 4 / 5 * 2 / 3)
    copies = np.arange(5).repeat(counts := [2, 1, 3, 1, 4])
    counted = model.evaluate(X, y, counts=counts, horizon=1)["metrics"]
    copied = model.evaluate(X.iloc[copies], y.iloc[copies], horizon=1)["metrics"]
    for name in "auc", "brier", "observed_over_expected":
        assert counted[name] == pytest.approx(copied[name])


def test_subgroups_have_intervals_unless_they_end_before_the_horizon(model):
    X, y, _ = patients(300, seed=2)
    by = np.where(y["time"] < 0.02, "short", X["arm"])
    with pytest.warns(CollaboostWarning, match="subgroup was not followed"):
        found = model.evaluate(X, y, horizon=1, by=by, n_bootstraps=20)["subgroups"]
    low, high = found["a"]["intervals"]["brier"]
    assert low < found["a"]["metrics"]["brier"] < high and "auc" not in found["short"]["metrics"]


@pytest.mark.parametrize(
    ("horizon", "change", "message"),
    [
        (50, lambda y: y, "past the follow-up of the training rows"),
        (1, lambda y: y.assign(time=y["time"].clip(upper=0.9)), "follow-up of these rows"),
        (1, lambda y: y.assign(entry=y["time"] / 2), "followed from time 0"),
        (np.nan, lambda y: y, "a time above 0"),
        ([1, 2], lambda y: y, "a time above 0"),
    ],
)
def test_an_unusable_horizon_is_refused(model, horizon, change, message):
    X, y, _ = patients(50)
    with pytest.raises(ValueError, match=message):
        model.evaluate(X, change(y), horizon=horizon)


def test_the_derivatives_are_those_of_the_likelihood():
    rng = np.random.default_rng(0)
    times, columns = rng.integers(1, 9, 60) * rng.choice([1.0, -1], 60), rng.uniform(0, 4, (60, 2))
    target = np.column_stack([times, np.abs(times) // 3, np.ones(60), rng.integers(0, 2, 60)])
    sets, scores = RiskSets(target, rng.uniform(0.5, 2, 60)), rng.normal(size=60)
    found, ones = CoxDerivatives(sets, columns, scores), np.ones(len(sets.times))
    nudged = scores + 1e-6 * columns[:, 0]
    rise = sets.log_likelihood(nudged) - sets.log_likelihood(scores)
    assert found.gradient(ones)[0] == pytest.approx(rise / 1e-6, abs=1e-3)
    fall = found.gradient(sets.times) - CoxDerivatives(sets, columns, nudged).gradient(sets.times)
    np.testing.assert_allclose(found.information(sets.times)[0], fall / 1e-6, atol=1e-3)
    np.testing.assert_allclose(found.score_residuals(sets.times).sum(0), found.gradient(sets.times))


def test_the_check_finds_the_term_whose_effect_fades(model):
    X, y, _ = patients(1500, seed=3, late_effect=0)
    age, arm, overall = model.proportional_hazards(X, y).rows(named=True)
    assert age["p_value"] > 0.05 and max(arm["p_value"], overall["p_value"]) < 1e-4
    assert arm["early"] > arm["late"] + 0.4 and overall["df"] == 2
    visits = np.arange(1500).repeat(3)
    grouped = model.proportional_hazards(X.iloc[visits], y.iloc[visits], groups=visits)
    assert grouped["chi_squared"][1] == pytest.approx(arm["chi_squared"], rel=0.15)
    one_arm = model.proportional_hazards(X[X["arm"] == "a"], y[X["arm"] == "a"])
    assert one_arm["df"].to_list() == [1, 0, 1] and one_arm["p_value"][1] is None


def test_a_term_whose_hazard_ratio_is_infinite_has_no_early_or_late_effect(model):
    X, y, _ = patients(300)
    age, arm, _ = model.proportional_hazards(
        X, y.assign(event=y["event"] & (X["arm"] == "b"))
    ).rows()
    assert None not in age and arm[-2:] == (None, None)


def test_times_in_the_order_of_the_scores_settle_no_slope(model):
    X = patients(60)[0].assign(age=50)
    y = pd.DataFrame({"time": np.where(X["arm"] == "b", 1.0, 2.0), "event": X["arm"] == "b"})
    with pytest.raises(ValueError, match="cannot settle a slope"):
        model.recalibrate(X, y)


@pytest.fixture(scope="module")
def winding(model):
    """Age falls, rests, rises and jumps. It has a missing cell, and a pair with the arm."""
    ages, arms = KnotAxis(0, np.array([30, 40, 50, 60, 60, 80])), LevelAxis(1, np.arange(2))
    curve = Term((ages,), np.array([[0.5], [-0.5], [-0.5], [0.2], [0.6], [1], [0.3]]))
    table = np.array([[0, 0.4, 0, 0], [0.3, -0.2, 0, 0], [0.1, 0.1, 0, 0]])
    pair = Term((KnotAxis(0, np.array([30, 80])), arms), table[..., None])
    features = replace(model.features[0], has_missing=True), model.features[1]
    return replace(model, **term_fields(features, [curve, pair]))


def read_off(scale, value):
    """Between the two nearest labels, as a reader would."""
    labels = [(m.text.removeprefix("just above ").split()[0], m.points) for m in scale.marks]
    labels += [(m.text, m.points) for m in scale.helps]
    known = sorted((float(text.strip("%,")), at) for text, at in labels if text != "(missing)")
    return np.interp(value, *np.transpose(known))


@pytest.mark.parametrize(
    ("age", "stretch", "arm"),
    [(33, "50 or less", "a"), (57, "40 to 60", "b"), (71, "above 60", "b")],
)
def test_a_risk_read_off_the_nomogram_is_the_models(winding, age, stretch, arm):
    found = nomogram(winding, [0.3, 1], None)
    scales = {scale.condition: scale for scale in found.terms}
    total = read_off(scales[stretch], age) + read_off(scales[f"if arm is {arm}: age"], age)
    risks = 1 - winding.predict_survival(pd.DataFrame({"age": [age], "arm": [arm]}), [0.3, 1])[0]
    for scale, risk in zip(found.risks, risks, strict=True):
        assert read_off(scale, 100 * risk) == pytest.approx(total, abs=1)
    assert [mark.text for mark in scales["otherwise"].marks] == ["(missing)"]


def test_a_nomogram_of_two_classes_is_for_the_event_and_no_labels_overlap():
    rng = np.random.default_rng(0)
    wards = rng.integers(0, 14, 900)
    X = pd.DataFrame({"ward": [f"the $long$ name of ward {each}" for each in wards]})
    model = GentleBoostClassifier().fit(X, (rng.random(900) < wards / 20 + 0.1) * 1).model_
    found = nomogram(model, None, 0)
    for mark in found.terms[0].marks:
        risk = model.predict_proba(pd.DataFrame({"ward": mark.text.split(" | ")}))[0, 0]
        assert read_off(found.risks[0], 100 * risk) == pytest.approx(mark.points, abs=3)
    figure = report.plot_nomogram(model, figure=Figure())
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    with pytest.raises(ValueError, match="needs a survival model"):
        report.plot_nomogram(model, horizon=1)


def test_the_commands(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = patients(300, seed=4)
    X.join(y).to_csv("new.csv", index=False)
    model.save("m.json")
    data = "m.json", "new.csv", "--target", "time", "--event", "event"
    found = json.loads(run("evaluate", *data, "--horizon", "1", "--json").out)
    assert found == pytest.approx({"rows": 300} | model.evaluate(X, y, horizon=1)["metrics"])
    shown = run("evaluate", *data, "--horizon", "1", "--n-bootstraps", "0").out
    assert "by time = 1." in shown and "Net benefit" in shown
    assert "(overall)" in run("proportional-hazards", *data, "--plot", "check.svg").out
    run("nomogram", "m.json", "--horizon", "1", "-o", "nomogram.svg")
    assert "Total points" in (tmp_path / "nomogram.svg").read_text(encoding="utf-8")
    assert "needs a horizon" in run("nomogram", "m.json", "-o", "n.png", fails=True).err
    quality = model.evaluate(X, y, horizon=1)
    for plot in report.plot_roc, report.plot_calibration:
        legend = plot(model, quality, ax=Figure().add_subplot()).get_legend()
        assert "by time = 1" in legend.get_texts()[0].get_text()
