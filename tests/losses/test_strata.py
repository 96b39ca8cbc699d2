"""A baseline for each stratum, and the median time to the event."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import run

from collaboost import CollaboostSurvival, CollaboostWarning, load, sites
from collaboost._losses.risk_sets import RiskSets
from collaboost._metrics.survival import concordance

TIMES = np.array([0.3, 0.8])
POWERS, RATES = np.array([1, 3, 1]), np.array([1, 1, 4])


def centres(n_rows=3000):
    """Each centre's hazard has a shape of its own. `marker` tells only of the centre."""
    rng = np.random.default_rng(0)
    centre, arm = rng.integers(0, 3, n_rows), rng.integers(0, 2, n_rows)
    X = pd.DataFrame({"arm": arm, "centre": centre, "marker": centre + rng.normal(size=n_rows)})
    rates, powers = RATES[centre] * 2.0**arm, POWERS[centre]
    failure, end = rng.exponential(1 / rates) ** (1 / powers), rng.uniform(0, 3, n_rows)
    y = pd.DataFrame({"time": np.minimum(failure, end), "event": failure < end})
    return X, y, np.exp(-rates[:, None] * TIMES ** powers[:, None])


def stratified(**options):
    return CollaboostSurvival(**{"strata": "centre", "random_state": 0, **options})


@pytest.fixture(scope="module")
def model():
    return stratified().fit(*centres()[:2]).model_


def test_risk_sets_with_strata_are_those_of_each_stratum():
    rng = np.random.default_rng(0)
    times, strata = rng.integers(0, 9, 90).astype(float), rng.integers(0, 3, 90)
    entries = np.floor(times * rng.uniform(0, 0.9, 90)) * (rng.random(90) < 0.5)
    target = np.column_stack([times * rng.choice([1.0, -1], 90), entries, np.ones(90), strata])
    scores, weights = rng.normal(size=90), rng.uniform(0.5, 2, 90)
    whole, likelihood = RiskSets(target, weights), 0
    for own in strata == np.arange(3)[:, None]:
        alone = RiskSets(target[own, :3], weights[own])
        likelihood += alone.log_likelihood(scores[own])
        expected = alone.signed_hazards(scores[own])
        np.testing.assert_allclose(whole.signed_hazards(scores)[own], expected, atol=1e-12)
    assert whole.log_likelihood(scores) == pytest.approx(likelihood)
    moved = concordance(scores + 50 * strata, target, weights)
    assert moved == pytest.approx(concordance(scores, target, weights))


def test_each_stratum_has_its_true_survival_and_the_column_is_no_term(model, tmp_path):
    X, y, truth = centres()
    assert model.term_names == ["arm"] and model.strata == "centre"
    found = model.predict_survival(X, TIMES)
    assert np.abs(found - truth).mean() < 0.015
    model.save(tmp_path / "m.json")
    for copy in load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_survival(X.astype(float), TIMES), found)
    for group in model.evaluate(X, y)["survival"]:
        np.testing.assert_allclose(group["predicted"], group["observed"], atol=0.03)
    for name, baseline in model.loss["baselines"].items():
        events = y["time"][y["event"] & (X["centre"] == int(name))]
        assert np.histogram(events, [0, *baseline["times"]])[0].min() >= 10
    assert "centre" not in model.to_sql() and len(model.predict(X[["arm"]])) == len(X)
    with pytest.raises(ValueError, match="every row needs a value"):
        model.predict_survival(X[["arm"]], TIMES)


def test_the_median_is_where_survival_is_a_half_or_else_infinite(model):
    X = centres()[0].drop_duplicates(["arm", "centre"])
    medians = model.predict_median_time(X)
    np.testing.assert_allclose(model.predict_survival(X, medians).diagonal(), 0.5)
    assert np.isinf(model.predict_median_time(X, offset=-5)).all()


def test_a_tiny_or_new_stratum_gets_the_mean_baseline_until_recalibrated(tmp_path):
    X, y, truth = centres()
    X["centre"] = X["centre"].map({0: "leeds", 1: "york", 2: "hull"})
    known = X.assign(centre=np.where(X.index < 6, "one ward", X["centre"])).query(
        "centre != 'hull'"
    )
    with pytest.warns(CollaboostWarning, match="do not have 10 events"):
        model = stratified().fit(known, y.loc[known.index]).model_
    model.save(tmp_path / "m.json")
    assert "one ward" not in (tmp_path / "m.json").read_text()
    rows = X.loc[[0, 0, 0]].assign(centre=["york", "hull", "leeds"])
    with pytest.warns(CollaboostWarning, match="no baseline.*'hull'"):
        assert (np.diff(model.predict_survival(rows, [0.3])[:, 0]) < 0).all()
    with pytest.raises(ValueError, match="Strict mode"):
        model.predict_survival(rows, [0.3], strict=True)
    renewed = model.set_cells("arm", factors={"no": 0.6}).recalibrate(X, y)
    assert np.abs(renewed.predict_survival(X, TIMES, strict=True) - truth).mean() < 0.015


def test_late_entry_counts_and_a_validation_set_go_with_strata():
    X, y, truth = centres(4000)
    y["entry"] = np.random.default_rng(1).uniform(0, 0.4, 4000) * (X.index % 2)
    seen = (y["time"] > y["entry"]).to_numpy()
    X, y = X[seen].to_numpy(), y[seen]
    fitted = stratified(strata=1, simplify=False)
    fitted.fit(X[500:], y[500:], counts=np.ones(len(y) - 500), validation=(X[:500], y[:500]))
    assert np.abs(fitted.predict_survival(X, TIMES) - truth[seen]).mean() < 0.02


def test_across_sites_each_site_is_a_stratum():
    X, y, truth = centres()
    names = X.pop("centre").astype(str)
    held = {name: sites.Site(X[names == name], y[names == name]) for name in "012"}
    model = pickle.loads(pickle.dumps(sites.fit(stratified(strata="site"), held).model_))
    assert np.abs(model.predict_survival(X.assign(site=names), TIMES) - truth).mean() < 0.015
    with pytest.raises(ValueError, match="can only be 'site'"):
        sites.fit(stratified(), held)


@pytest.mark.filterwarnings("ignore::collaboost.CollaboostWarning")
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.arange(200), "too few rows share"),
        (np.arange(200) // 10, "No stratum of 'centre' has 10 events"),
        (np.where(np.arange(200) == 7, np.nan, 1), "needs a value in that column. See row 7"),
    ],
)
def test_unusable_strata_are_refused(column, message):
    X, y, _ = centres(200)
    with pytest.raises(ValueError, match=message):
        stratified().fit(X.assign(centre=column), y.assign(event=y["event"] & (y.index % 2 == 0)))


def test_strata_and_medians_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = centres(900)
    y = y.assign(time=y["time"].clip(upper=0.5), event=y["event"] & (y["time"] < 0.5))
    X.join(y).to_csv("rows.csv", index=False)
    roles = "--target", "time", "--event", "event", "--strata", "Centre"
    assert "strata" in run("train", "rows.csv", *roles, "-o", "m.json").err
    run("predict", "m.json", "rows.csv", "--time", "0.3", "--median-time", "-o", "out.csv")
    model, found = load("m.json"), pd.read_csv("out.csv")
    np.testing.assert_allclose(found[["survival_0.3"]], model.predict_survival(X, [0.3]))
    medians = model.predict_median_time(X)
    np.testing.assert_allclose(found["median_time"].fillna(np.inf), medians)
    assert set(found["median_note"][np.isinf(medians)]) == {"not reached by 0.5"}
    measured = json.loads(run("evaluate", "m.json", "rows.csv", "--json").out)
    assert measured["concordance"] == model.evaluate(X, y)["metrics"]["concordance"]


def test_a_comparison_is_the_same_from_either_side(model):
    X, y, _ = centres(500)
    plain = replace(model, loss={"name": "cox"} | model.loss["baselines"]["0"])
    one, other = (
        a.compare(b, X, y, horizon=0.5, n_bootstraps=0) for a, b in [(plain, model), (model, plain)]
    )
    np.testing.assert_allclose(one["difference"], -other["difference"], atol=1e-12)
    assert dict(one.select("metric", "difference").rows())["concordance"] == 0
    wanted = model.evaluate(X, y, horizon=0.5)["metrics"]
    assert dict(one.select("metric", "other").rows()) == pytest.approx(wanted)


def test_a_card_needs_a_stratum_and_keeps_to_its_horizon(model):
    saved = model.to_scorecard(horizon=0.5).to_model()
    for card in saved.to_scorecard(), pickle.loads(pickle.dumps(model.to_scorecard(horizon=0.5))):
        with pytest.raises(ValueError, match="every row needs a value"):
            card.points(centres(2)[0].assign(centre=["1", None]))
    with pytest.raises(ValueError, match="only for its own horizon"):
        saved.to_scorecard(horizon=0.3)
