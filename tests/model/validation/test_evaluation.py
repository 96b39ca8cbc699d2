"""Validation figures, each against an implementation that shares no code with ours."""

import json

import numpy as np
import pandas as pd
import pytest
from model.kinds import model_of
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from support import applicants, run

from collaboost._metrics.two_classes import calibration, counts_by_score

X, y, logit = applicants(900, seed=7)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(y))


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("weights", [np.ones(len(y), int), WEIGHTS], ids=["plain", "weighted"])
def test_the_figures_of_two_classes(positive, weights):
    model = model_of("binary")
    found = model.evaluate(X, y, sample_weight=weights, positive=positive, threshold=0.3)
    chances = model.predict_proba(X)[:, int(positive == "good")].repeat(weights)
    events, scores = (y == positive).repeat(weights), special.logit(chances)
    assert found["metrics"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(events, chances > 0.5),
            "log_loss": metrics.log_loss(events, chances),
            "auc": metrics.roc_auc_score(events, chances),
            "gini": stats.somersd(events, chances).statistic,
            "ks": stats.ks_2samp(chances[events], chances[~events]).statistic,
            "brier": metrics.brier_score_loss(events, chances),
            "calibration_slope": LogisticRegression(C=1e12, tol=1e-10)
            .fit(scores[:, None], events)
            .coef_.item(),
            "calibration_intercept": optimize.brentq(
                lambda a: special.expit(scores + a).sum() - events.sum(), -5, 5
            ),
            "sensitivity": metrics.recall_score(events, chances > 0.3),
            "specificity": metrics.recall_score(~events, chances <= 0.3),
        },
        abs=1e-5,
    )
    for threshold, benefit, of_all, _ in list(zip(*found["decision"].values()))[::7]:
        _, alarms, _, hits = metrics.confusion_matrix(events, chances > threshold).ravel()
        odds = threshold / (1 - threshold)
        assert benefit == pytest.approx((hits - odds * alarms) / len(events), abs=1e-7)
        assert of_all == pytest.approx(events.mean() - odds * (1 - events.mean()), abs=1e-7)


@pytest.mark.parametrize("kind", ["binary", "squared"])
def test_deciles_are_those_of_pandas(kind):
    model, target = model_of(kind), y if kind == "binary" else np.abs(100 * logit)
    predicted = model.predict_proba(X)[:, 1] if kind == "binary" else model.predict(X)
    rows = pd.DataFrame(
        {"predicted": predicted, "observed": y == "good" if kind == "binary" else target}
    )
    groups = rows.groupby(pd.qcut(rows["predicted"], 10), observed=True)
    found = pd.DataFrame(model.evaluate(X, target)["deciles"])
    np.testing.assert_allclose(found[["predicted", "observed"]], groups.mean()[::-1])
    totals = groups["observed"].sum()[::-1]
    np.testing.assert_allclose(found["cumulative_share"], totals.cumsum() / totals.sum())


def test_intervals_are_those_of_scipy():
    model, events = model_of("binary"), y == "good"
    chances, found = model.predict_proba(X)[:, 1], model.evaluate(X, y, n_bootstraps="auto")
    assert found["intervals"].keys() == found["metrics"].keys()
    errors = np.abs(model_of("squared").predict(X) - 100 * logit)
    regression = model_of("squared").evaluate(X, 100 * logit, n_bootstraps=1000)
    for ends, data, statistic in [
        (found["intervals"]["brier"], (events, chances), lambda e, c: np.mean((e - c) ** 2)),
        (found["intervals"]["auc"], (events, chances), metrics.roc_auc_score),
        (regression["intervals"]["mae"], (errors, errors), lambda e, _: e.mean()),
    ]:
        options = {"paired": True, "n_resamples": 600, "method": "percentile", "random_state": 0}
        peer = stats.bootstrap(data, statistic, **options).confidence_interval
        np.testing.assert_allclose(ends, peer, atol=0.1 * (peer.high - peer.low))


@pytest.mark.parametrize("kind", ["binary", "survival", "poisson", "multiclass"])
def test_a_subgroup_is_measured_as_its_rows_alone_would_be(kind):
    times = pd.DataFrame({"time": np.exp(-logit), "event": WEIGHTS > 0})
    targets = {"binary": y, "survival": times, "multiclass": np.digitize(logit, [0, 2])}
    model, target = model_of(kind), targets.get(kind, np.abs(logit))
    found = model.evaluate(X, target, by="purpose", n_bootstraps=20)["subgroups"]
    assert list(found) == ["car", "house", "study", "(missing)"]
    own = X["purpose"].isna().to_numpy()
    assert found["(missing)"] == model.evaluate(X[own], target[own], n_bootstraps=20)
    assert found["car"]["intervals"].keys() == found["car"]["metrics"].keys()


def test_figures_without_a_value_are_left_out():
    model = model_of("binary")
    by_class = model.evaluate(X, y, by=y, n_bootstraps=20)["subgroups"]["bad"]
    assert list(by_class["intervals"]) == ["accuracy", "log_loss", "brier", "specificity"]
    assert "calibration_slope" not in model.evaluate(X, model.predict(X))["metrics"]
    for options, message in [
        ({"by": "amount"}, "over 50 subgroups"),
        ({"by": "purpos"}, "Did you mean"),
        ({"threshold": 30}, "at most 1"),
        ({"n_bootstraps": -1}, "whole number"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.evaluate(X, y, **options)
    with pytest.raises(ValueError, match="two classes"):
        model_of("squared").evaluate(X, logit, threshold=0.5)


def test_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model_of("binary").save("m.json")
    X.assign(state=y, site=WEIGHTS).to_csv("new.csv", index=False)
    command = "evaluate", "m.json", "new.csv", "--target", "state", "--positive", "BAD"
    flat = json.loads(run(*command, "--json").out)
    assert all(isinstance(value, int | float) for value in flat.values())
    options = "--by", "site", "--n-bootstraps", 30, "--threshold", 0.2
    found = json.loads(run(*command, *options, "--json").out)["subgroups"]["3"]
    wanted = {"by": WEIGHTS, "n_bootstraps": 30, "threshold": 0.2, "positive": "bad"}
    expected = model_of("binary").evaluate(X, y, **wanted)["subgroups"]["3"]
    assert found["intervals"]["sensitivity"] == pytest.approx(expected["intervals"]["sensitivity"])
    text = run(*command, *options).out
    assert all(
        part in text for part in ("where site is 3", "95% interval", "Decile", "Net benefit")
    )


@pytest.mark.parametrize("kind", ["binary", "squared"])
def test_intervals_resample_groups_and_counted_observations(kind):
    model, target = model_of(kind), y if kind == "binary" else 100 * logit
    metric, visits = "auc" if kind == "binary" else "mae", np.arange(200).repeat(9)

    def measured(rows, **sampling):
        return model.evaluate(X.iloc[rows], target[rows], n_bootstraps=500, **sampling)

    once, grouped = measured(np.arange(200)), measured(visits, groups=visits)
    assert grouped["intervals"][metric] == pytest.approx(once["intervals"][metric])
    written, summed = measured(visits), measured(np.arange(200), counts=np.full(200, 9))
    assert summed["rows"] == 1800
    assert summed["metrics"] == pytest.approx(written["metrics"])
    np.testing.assert_allclose(summed.get("confusion", 0), written.get("confusion", 0))
    widths = [np.ptp(each["intervals"][metric]) for each in (summed, written, once)]
    assert widths[0] == pytest.approx(widths[1], rel=0.2)
    assert widths[0] < widths[2] / 2


@pytest.mark.parametrize("factor", [1e-3, 30, 300])
@pytest.mark.parametrize("shift", [0, -40])
def test_the_calibration_slope_follows_any_scale_of_the_scores(factor, shift):
    for rng in map(np.random.default_rng, range(10)):
        scores, ones = rng.normal(size=30), np.ones(30)
        events = 1.0 * (rng.logistic(size=30) < scores)
        plain, moved = (
            calibration(counts_by_score(each, events, ones))["calibration_slope"]
            for each in (scores, factor * scores + shift)
        )
        assert moved * factor == pytest.approx(plain)
