"""Cox's loss, against plain loops and a known truth."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import CensoredData, ecdf
from sklearn.model_selection import cross_val_score
from support import run

from collaboost import CollaboostSurvival, CollaboostWarning, load
from collaboost._features.survival_target import survival_records
from collaboost._losses.cox import CoxLoss
from collaboost._losses.risk_sets import RiskSets
from collaboost._metrics.survival import concordance


def patients(n_rows, seed=0, decimals=2):
    """The cumulative hazard is the time squared, times each row's ratio."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(40, 80, n_rows), "arm": rng.choice(["a", "b"], n_rows)})
    ratios = np.where(X["age"] > 60, 3, 1) * np.where(X["arm"] == "b", 0.5, 1)
    failure, end = np.sqrt(rng.exponential(1 / ratios)), rng.uniform(0, 2, n_rows)
    time = np.minimum(failure, end).round(decimals)
    return X, pd.DataFrame({"time": time, "event": (failure < end) * 1}), ratios


def survival(**options):
    return CollaboostSurvival(random_state=0, **options)


def target_of(y):
    return CoxLoss().encode(survival_records(y))


@pytest.mark.parametrize("late_share", [0, 0.6])
def test_risk_sets_agree_with_plain_loops(late_share):
    _, y, _ = patients(80, decimals=1)
    time, event, rng = y["time"].to_numpy(), y["event"].to_numpy() == 1, np.random.default_rng(0)
    scores, weights = rng.normal(size=80).round(1), rng.uniform(0.5, 2, 80)
    entry = np.floor(10 * time * rng.uniform(0, 0.9, 80)) / 10 * (rng.random(80) < late_share)
    sets = RiskSets(target := target_of(y.assign(entry=entry)), weights)

    def is_at_risk(moment):
        return (time >= moment) & ((entry < moment) | (entry == 0))

    failed, risks = np.flatnonzero(event), weights * np.exp(scores)
    likelihood, hazard = weights[failed] @ scores[failed], [0]
    for moment in sets.times:
        tied = np.flatnonzero(event & (time == moment))
        hazard.append(hazard[-1])
        for turn in range(len(tied)):
            at_risk = risks[is_at_risk(moment)].sum() - turn / len(tied) * risks[tied].sum()
            likelihood -= weights[tied].mean() * np.log(at_risk)
            hazard[-1] += weights[tied].mean() / at_risk
    pairs = [
        (weights[i] * weights[j], (np.sign(scores[i] - scores[j]) + 1) / 2)
        for i in failed
        for j in np.flatnonzero(is_at_risk(time[i]))
        if time[j] > time[i] or not event[j]
    ]
    assert (time[~event] == 0).any() and sets.log_likelihood(scores) == pytest.approx(likelihood)
    np.testing.assert_allclose(sets.cumulative_hazard(scores), hazard[1:])
    sizes, agreement = np.transpose(pairs)
    found = concordance(scores, target, weights)
    assert found == pytest.approx(np.average(agreement, weights=sizes))
    rates = [weights @ (event & (time == t)) / (weights @ is_at_risk(t)) for t in sets.times]
    np.testing.assert_allclose(sets.kaplan_meier(), np.cumprod(1 - np.array(rates)), atol=1e-12)

    found = np.empty((1, 80, 32), np.float32)
    by_member = np.tile(scores.astype(np.float32)[None, :, None], 16)
    arrays = (each.astype(np.float32)[:, None] for each in (sets.signed_hazards(scores), weights))
    CoxLoss().derivatives(by_member, *arrays, np.full(80, 65535, np.uint16), found)
    rises = [sets.log_likelihood(scores + step) - likelihood for step in 1e-6 * np.eye(80)]
    np.testing.assert_allclose(found[0, :, 0], np.divide(rises, 1e-6), atol=1e-3)


def test_times_in_whole_years_give_the_true_survival():
    X, _, ratios = patients(4000)
    years = np.random.default_rng(1).exponential(4 / ratios)
    y = pd.DataFrame({"time": np.ceil(years).clip(max=4), "event": years < 4})
    found = survival().fit(X, y).predict_survival(X, [1, 3])
    assert np.abs(found - np.exp(-np.outer(ratios / 4, [1, 3]))).mean() < 0.02


@pytest.mark.filterwarnings("error")
def test_a_column_that_gives_the_order_away_ends_training():
    x = np.random.default_rng(0).normal(size=(1000, 1))
    fitted = survival().fit(x, pd.DataFrame({"time": np.exp(-x[:, 0]), "event": True}))
    low, high = fitted.predict_survival([[1], [-1]], [1])[:, 0]
    assert fitted.oob_score_ > 0.97 and low < 0.01 and high > 0.99


@pytest.mark.parametrize("options", [{}, {"simplify": False}, {"max_cells": 4}], ids=str)
def test_hazard_ratios_and_survival_are_the_true_ones(options):
    X, y, ratios = patients(6000, decimals=5)
    fitted = survival(monotone={"age": 1}, **options).fit(X, y)
    truth = np.log(ratios) - np.log(ratios).mean()
    assert np.abs(fitted.predict(X) - truth).mean() < 0.07
    times = np.array([0, 0.3, 0.8, 1.5])
    assert (
        np.abs(fitted.predict_survival(X, times) - np.exp(-np.outer(ratios, times**2))).mean()
        < 0.015
    )
    assert fitted.oob_score_ == pytest.approx(fitted.score(*patients(6000, seed=1)[:2]), abs=0.015)
    assert len(fitted.model_.loss["times"]) <= 500 and "Hazard ratio" in str(fitted.model_)
    for group in fitted.model_.diagnostics["out_of_bag"]["survival"]:
        assert np.abs(np.subtract(group["predicted"], group["observed"])).mean() < 0.025


def late_entrants(n_rows):
    """The hazard is 1, or 2 in one arm. Only those who were alive at their entry are seen."""
    rng = np.random.default_rng(0)
    arm = rng.integers(0, 2, n_rows)
    time = rng.exponential(1 / (1 + arm))
    entry = rng.uniform(0, 1.5, n_rows) * (rng.random(n_rows) < 0.9) / (1 + arm)
    table = pd.DataFrame({"arm": arm, "time": time.clip(max=3), "event": time < 3, "entry": entry})
    return table.loc[time > entry, ["arm"]], table[time > entry].drop(columns="arm")


@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize("origin", [0, 1950])
def test_late_entry_gives_the_true_survival(simplify, origin):
    X, y = late_entrants(8000)
    y = y.assign(time=y["time"] + origin, entry=y["entry"] + origin)
    fitted, arms = survival(simplify=simplify).fit(X, y), pd.DataFrame({"arm": [0, 1]})
    assert np.diff(fitted.predict(arms)) == pytest.approx(0.6456, abs=0.01)  # as lifelines finds
    found = fitted.predict_survival(arms, origin + np.array([0, 0.5, 1, 2]))
    np.testing.assert_allclose(found, np.exp(-np.outer([1, 2], [0, 0.5, 1, 2])), atol=0.02)
    for group in fitted.model_.evaluate(X, y)["survival"]:
        np.testing.assert_allclose(group["predicted"], group["observed"], atol=0.03)


def test_the_baseline_serves_rows_of_very_high_and_very_low_risk():
    rng, times = np.random.default_rng(0), np.geomspace(1e-5, 1e3, 200)
    x, new = rng.normal(size=(20_000, 1)), np.array([[-2.0], [0], [2]])
    y = pd.DataFrame({"time": rng.exponential(np.exp(-2.5 * x[:, 0])), "event": True})
    found = survival().fit(x, y).predict_survival(new, times)
    np.testing.assert_allclose(found, np.exp(-np.outer(np.exp(2.5 * new), times)), atol=0.03)


@pytest.mark.parametrize(
    ("option", "least", "visits"), [("auto", 10, 1), (40, 40, 1), (10, 10, 12)]
)
def test_a_model_stores_no_event_time(option, least, visits, tmp_path):
    X, y, _ = patients(500, decimals=9)
    rows = np.arange(500).repeat(visits)
    fitted = survival(min_cell_size=option).fit(X.iloc[rows], y.iloc[rows], groups=rows).model_
    fitted.save(tmp_path / "model.json")
    curves = [group["times"] for group in fitted.diagnostics["out_of_bag"]["survival"]]
    for model in fitted, load(tmp_path / "model.json").recalibrate(X, y):
        steps = np.histogram(y["time"][y["event"] == 1], [0, *model.loss["times"]])[0]
        assert steps.min() >= least and steps.max() < 2.5 * least
        stored = np.concatenate([model.loss["times"], [model.loss["last_time"]], *curves])
        np.testing.assert_array_equal(stored, stored.round(3))


def test_times_that_many_share_are_jumps_and_stray_later_events_are_left_out():
    X = pd.DataFrame({"arm": [0, 0, 0, 0, 1, 1, 1, 1]})
    y = pd.DataFrame({"time": [1 / 12, 2 / 12, 0.4321, 0.5] * 2, "event": [1, 1, 1, 0] * 2})
    fitted = survival().fit(X, y, counts=[100, 100, 1, 800, 300, 200, 2, 500])
    assert fitted.model_.loss["times"] == [1 / 12, 2 / 12]
    found = fitted.predict_survival(X, [0.08, 1 / 12, 0.16, 2 / 12]).mean(axis=0)
    np.testing.assert_allclose(found, [1, 0.8, 0.8, 0.65], atol=0.015)
    with pytest.warns(CollaboostWarning, match="beyond time 0.166"):
        fitted.predict_survival(X, [0.45])


def test_every_form_of_target_and_every_argument():
    X, y, ratios = patients(1500)
    expected = survival().fit(X, y).predict(X)
    records = np.array([*zip(y["event"], y["time"])], [("Status", bool), ("Days", float)])
    for form in records, pl.from_pandas(y[["event", "time"]].astype({"event": bool})):
        np.testing.assert_array_equal(survival().fit(X, form).predict(X), expected)
    assert cross_val_score(survival(), X, y, cv=2).min() > 0.62
    known = np.log(np.where(X["age"] > 60, 3, 1))
    fitted = survival().fit(
        X[:1000],
        y[:1000],
        1 + np.arange(1000) % 3 / 2,
        groups=np.arange(1000) // 2,
        offset=known[:1000],
        validation=(X[1000:], y[1000:], None, known[1000:]),
    )
    assert np.std(fitted.predict(X, offset=known) - np.log(ratios)) < 0.2
    assert fitted.score(X, y, offset=known) > 0.62


def test_noise_gives_kaplan_and_meiers_curve():
    X, y, _ = patients(400)
    with pytest.warns(CollaboostWarning, match="constant"):
        fitted = survival().fit(X.sample(frac=1, random_state=0), y)
    curve = ecdf(CensoredData.right_censored(y["time"], y["event"] == 0)).sf
    np.testing.assert_allclose(
        fitted.predict_survival(X[:1], [0.5, 1])[0], curve.evaluate([0.5, 1]), atol=0.005
    )
    with pytest.warns(CollaboostWarning, match="followed beyond"):
        fitted.predict_survival(X, [50])


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda y: y.assign(time=y["time"].where(y.index != 3, -1)), "0 or more. See row 3"),
        (lambda y: y.assign(time=y["time"].where(y.index != 3)), "0 or more. See row 3"),
        (lambda y: y.assign(event=y["event"] + 1), "An event must be 1 or true"),
        (lambda y: y.assign(event=y["event"].map({0: "no", 1: "yes"})), "An event must be"),
        (lambda y: y.assign(event=0), "Every row is censored"),
        (lambda y: y.assign(time=pd.to_timedelta(y["time"], "D")), "plain number"),
        (lambda y: y.assign(start=0, id=1), "cannot have 'start', 'id'"),
        (lambda y: y.assign(start=0).to_records(index=False), "cannot have 'start'"),
        (lambda y: y.assign(entry=y["time"] * (y.index == 3)), "before its time.* See row 3"),
        (lambda y: y.assign(entry=np.where(y.index == 3, np.nan, 0)), "entry time .* See row 3"),
        (lambda y: y.assign(entry=pd.Timestamp("2020")), "entry time must be a plain number"),
        (lambda y: y.to_numpy(), "columns 'time' and 'event'"),
        (lambda y: y["time"], "columns 'time' and 'event'"),
    ],
)
def test_a_wrong_target_is_refused(change, message):
    X, y, _ = patients(50)
    with pytest.raises(ValueError, match=message):
        survival().fit(X, change(y))


@pytest.mark.parametrize("events", [{0: 0, 1: 1}, {0: "FALSE", 1: "TRUE"}], ids=["0, 1", "words"])
def test_survival_on_the_command_line(events, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = patients(900)
    table = X.assign(years=y["time"], died=y["event"].map(events))
    table[:600].to_csv("known.csv", index=False)
    table[600:].to_csv("new.csv", index=False)
    roles = "--target", "years", "--event", "died"
    trained = run("train", "known.csv", *roles, "--validation", "new.csv", "-o", "m.json")
    assert "survival, with" in trained.err and "concordance" in trained.out
    model = pickle.loads(pickle.dumps(load("m.json")))
    run("predict", "m.json", "new.csv", "--time", "0.5", "--time", "1", "-o", "out.csv")
    found = pd.read_csv("out.csv")[["survival_0.5", "survival_1"]]
    np.testing.assert_allclose(found, model.predict_survival(X[600:], [0.5, 1]))
    measured = json.loads(run("evaluate", "m.json", "new.csv", "--json").out)
    assert measured["concordance"] == model.evaluate(X[600:], y[600:])["metrics"]["concordance"]
    run("report", "m.json", "new.csv", "-o", "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Survival by risk group" in page and "Hazard ratio" in page
    table.assign(died=2).to_csv("coded.csv", index=False)
    assert "See row 2" in run("train", "coded.csv", *roles, "-o", "x.json", fails=True).err
