"""A fit across sites gives about the pooled model, for every family and option."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from support import real_path

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
    CollaboostWarning,
    WCLBClassifier,
    load,
    sites,
)
from collaboost.sites._fit import fit_through


def patients(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.uniform(20, 90, n_rows).round(),
            "dose": rng.lognormal(0, 0.5, n_rows),
            "ward": rng.choice(["a", "b", "c"], n_rows),
            "noise": rng.normal(size=n_rows),
        }
    )
    scores = (X["age"] - 55) / 40 + np.log(X["dose"]) + 0.8 * (X["ward"] == "b") - 0.3
    return X, scores.to_numpy(), rng


def dealt(X, y, n_sites=3, **limits):
    parts = np.array_split(np.arange(len(X)), n_sites)
    return {f"s{i}": sites.Site(X.iloc[p], y[p], **limits) for i, p in enumerate(parts)}


def two_classes(n_rows=1800):
    X, scores, rng = patients(n_rows)
    return X, rng.random(n_rows) < expit(2 * scores)


def times(scores, rng, rate=1.0):
    found = np.empty(len(scores), [("event", bool), ("time", float)])
    waits = rng.exponential(np.exp(-scores) / rate)
    found["event"], found["time"] = waits < 2, waits.clip(max=2)
    return found


def family(name, n_rows):
    X, scores, rng = patients(n_rows)
    if name == "two classes":
        return CollaboostClassifier(), *two_classes(n_rows)
    if name == "many classes":
        chances = softmax(np.c_[scores, -scores, 0 * scores] * 1.5, axis=1)
        drawn = (chances.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
        return CollaboostClassifier(), X, np.array(["x", "y", "z"])[drawn]
    if name == "survival":
        return CollaboostSurvival(), X, times(scores, rng)
    if name == "squared":
        return CollaboostRegressor(), X, 1e6 + 1e3 * (scores + rng.normal(size=n_rows))
    if name == "gamma":
        return CollaboostRegressor(loss=name), X, rng.gamma(2, 500 * np.exp(scores))
    X["years"] = rng.uniform(0.2, 3, n_rows)
    claims = rng.poisson(X["years"] * np.exp(scores))
    y = claims if name == "poisson" else rng.gamma(3 * claims, 100)
    return CollaboostRegressor(loss=name, exposure="years"), X, y


def loss_of(model, X, y):
    metrics = model.evaluate(X, y)["metrics"]
    if "concordance" in metrics:
        return 1 - metrics["concordance"]
    own = [value for name, value in metrics.items() if name.endswith(("log_loss", "deviance"))]
    return own[0] if own else metrics["rmse"] ** 2


@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.parametrize(
    "name", ["two classes", "many classes", "squared", "poisson", "gamma", "tweedie", "survival"]
)
def test_each_family_gets_about_the_pooled_model(name, tmp_path):
    estimator, X_all, y_all = family(name, 50_000)
    new, ratios = (X_all[10_800:], y_all[10_800:]), []
    for first in range(0, 10_800, 3600):  # Either fit's knots move its loss by up to 1%.
        X, y = X_all[first : first + 3600], y_all[first : first + 3600]
        pooled = estimator.set_params(random_state=0).fit(X, y).model_
        model = sites.fit(estimator, dealt(X, y)).model_
        assert model.term_names[:3] == ["age", "dose", "ward"]
        ratios.append(loss_of(model, *new) / loss_of(pooled, *new))
    assert np.mean(ratios) <= 1.005
    found = model.decision_function(X)
    assert model.info["round_trips"] <= 15
    model.save(tmp_path / "model.json")
    assert np.array_equal(load(tmp_path / "model.json").decision_function(X), found)
    if name in ("poisson", "tweedie"):
        assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.01)
    if name == "survival":
        curves = [each.predict_survival(X, [0.3, 1, 1.9]) for each in (model, pooled)]
        assert np.abs(curves[0] - curves[1]).mean() < 0.02


@pytest.mark.filterwarnings(
    "ignore:Column .* has no values", "ignore:No site could give sums", "ignore:.*far outside"
)
def test_the_four_hospitals_lose_little_to_pooling():
    table = pd.read_csv(real_path("heart").parents[1] / "sites" / "heart.csv.gz")
    X, y, losses = table.iloc[:, 1:-1], table["disease"], []
    for fold in range(5):
        is_test = np.arange(len(y)) % 5 == fold
        held = {
            name: sites.Site(X[own], y[own])
            for name in table["site"].unique()
            for own in [~is_test & (table["site"] == name)]
        }
        pooled = CollaboostClassifier(random_state=0).fit(X[~is_test], y[~is_test])
        fits = sites.fit(CollaboostClassifier(), held), pooled
        losses.append([f.model_.evaluate(X[is_test], y[is_test])["metrics"] for f in fits])
    across, pooled = np.mean([[each["log_loss"] for each in fold] for fold in losses], axis=0)
    assert across < 1.02 * pooled


def test_the_order_of_sites_and_of_their_columns_changes_nothing():
    X, y = two_classes(900)
    held = dealt(X, y)
    expected = sites.fit(CollaboostClassifier(), held).decision_function(X)
    held = dict(reversed(dealt(X, y).items())) | {"s2": dealt(X.iloc[:, ::-1], y)["s2"]}
    assert np.array_equal(sites.fit(CollaboostClassifier(), held).decision_function(X), expected)


def test_a_survival_model_is_stratified_by_site():
    X, scores, rng = patients(2400)
    is_second = np.arange(2400) >= 1200
    X["noise"] += 2 * is_second
    y = times(scores, rng, rate=1 + 5 * is_second)
    assert "noise" in CollaboostSurvival(random_state=0).fit(X, y).model_.term_names
    model = sites.fit(CollaboostSurvival(), dealt(X, y, 2)).model_
    assert model.term_names == ["age", "dose", "ward"]


def test_site_intercepts_take_over_from_a_column_that_one_site_lacks():
    X, scores, rng = patients(1800)
    is_last = np.arange(1800) >= 1200
    X.loc[is_last, "noise"], y = np.nan, scores + 2 * is_last + rng.normal(size=1800)
    with pytest.warns(CollaboostWarning, match="'noise' has no values, or too few, at site 's2'"):
        model = sites.fit(CollaboostRegressor(), dealt(X, y), site_intercepts=True).model_
    assert model.term_names == ["age", "dose", "ward", "site"]
    by_site = [model.predict(X[:1].assign(site=name))[0] for name in ("s0", "s1", "s2")]
    assert np.diff(by_site) == pytest.approx([0, 2], abs=0.15)
    assert "'noise'" in model.diagnostics["warnings"][0]


@pytest.mark.parametrize("seed", range(3))
def test_sites_with_different_slopes_get_a_plain_model(seed):
    X, scores, rng = patients(1200, seed)
    y = rng.poisson(np.exp(scores * np.repeat([0.2, 1.5, 0.7], 400)))
    model = sites.fit(CollaboostRegressor(loss="poisson"), dealt(X, y)).model_
    pooled = CollaboostRegressor(loss="poisson", random_state=0).fit(X, y).model_
    deviances = [m.evaluate(X, y)["metrics"]["poisson_deviance"] for m in (model, pooled)]
    assert deviances[0] < 1.03 * deviances[1] and model.n_cells <= 20
    third = model.diagnostics["sites"]["sites"]
    rises = [np.ptp(np.array(each["effects"]["age"])[:2]) for each in third]
    assert rises[0] < rises[2] < rises[1]


def test_a_jump_stays_a_jump():
    X, scores, rng = patients(6000)
    y = scores + 1.5 * (X["age"].to_numpy() >= 65) + rng.normal(size=6000)
    model = sites.fit(CollaboostRegressor(interactions=0), dealt(X, y)).model_
    by_age = model.predict(X.iloc[[0] * 4].assign(age=[63, 64, 65, 66]))
    assert np.diff(by_age) == pytest.approx([0, 1.5, 0], abs=0.15)


@pytest.mark.filterwarnings("ignore:The fit was still moving", "ignore:.*far outside")
@pytest.mark.parametrize("seed", range(3))
def test_separable_classes_are_parted(seed):
    X, _, _ = patients(3000, seed)
    y = X["noise"].to_numpy() > 0
    fitted = sites.fit(CollaboostClassifier(), dealt(X[:1200], y[:1200]))
    assert loss_of(fitted.model_, X[1200:], y[1200:]) < 0.1


@pytest.mark.filterwarnings("ignore:.*far outside", "ignore:No site could give sums")
def test_columns_with_many_thin_corners_converge():
    table = pd.read_csv(real_path("king_county_houses")).sample(1800, random_state=0)
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    fitted = sites.fit(CollaboostRegressor(interactions=0), dealt(X, y))
    assert fitted.score(X, y) > 0.7 and fitted.model_.info["round_trips"] < 25


def test_what_no_site_can_tell_is_named():
    X, y = two_classes(900)
    is_rare = np.arange(900) % 100 == 0
    X = X.assign(flag=is_rare, age=X["age"].mask(is_rare, -9))
    estimator = CollaboostClassifier(special_values={"age": [-9]}, cuts={"noise": [0, 2.4]})
    with pytest.warns(
        CollaboostWarning, match="code -9 of 'age', the cut of 'noise' at 2.4.* 'flag'"
    ):
        sites.fit(estimator, dealt(X, y))


@pytest.mark.filterwarnings("ignore:There are too few rows")
def test_a_small_site_keeps_its_intercept():
    X, scores, rng = patients(1280)
    y = scores + np.repeat([3, -3, 0], [40, 40, 1200]) + rng.normal(size=1280)
    held = dealt(X[:80], y[:80], 2) | {"large": sites.Site(X[80:], y[80:])}
    fitted = sites.fit(CollaboostRegressor(min_cell_size=50), held, site_intercepts=True)
    first, second = (fitted.predict(X[:1].assign(site=name))[0] for name in ("s0", "s1"))
    assert first - second == pytest.approx(6, abs=0.6)


def test_a_pair_is_found():
    X, scores, rng = patients(1800)
    y = scores + X["noise"].to_numpy() * (X["ward"] == "a").to_numpy() + rng.normal(size=1800)
    assert "ward & noise" in sites.fit(CollaboostRegressor(), dealt(X, y)).model_.term_names
    named = CollaboostRegressor(interactions=[("dose", "age")])
    assert sites.fit(named, dealt(X, y)).model_.term_names[-1] == "dose & age"


def test_a_rare_level_does_not_hide_a_pair():
    X, scores, rng = patients(1200)
    X["arm"] = rng.choice(["u", "v", "w"], 1200, p=[0.5, 0.45, 0.05])
    y = scores + 2 * ((X["ward"] == "a") & (X["arm"] == "u")).to_numpy() + rng.normal(size=1200)
    assert "ward & arm" in sites.fit(CollaboostRegressor(), dealt(X, y)).model_.term_names


def test_a_pair_that_is_found_gets_finer_sums():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 6)), columns=[*"abcdef"])
    truth = (X.sum(axis=1) + X["a"] * X["b"] + np.sin(6 * X["a"]) * np.sin(6 * X["b"])).to_numpy()
    fitted = sites.fit(CollaboostRegressor(), dealt(X, truth + rng.normal(size=3000) / 2))
    assert np.mean((fitted.predict(X) - truth) ** 2) < 0.08  # The waves alone have 0.27.


@pytest.mark.filterwarnings("ignore:.*only at site", "ignore:.*is mostly")
def test_a_flag_that_only_one_site_can_tell_keeps_its_effect():
    X, scores, rng = patients(2000)
    X["flag"] = np.arange(2000) % np.where(np.arange(2000) < 200, 17, 25) == 0
    y = scores + 2 * X["flag"].to_numpy() + rng.normal(size=2000) / 4
    fitted = sites.fit(CollaboostRegressor(interactions=0), dealt(X, y, 10))
    without, flagged = fitted.predict(X.iloc[[0, 0]].assign(flag=[False, True]))
    assert flagged - without == pytest.approx(2, abs=0.3)


def test_limits_constraints_codes_and_cuts_hold():
    X, scores, rng = patients(1800)
    is_code = rng.random(1800) < 0.1
    y = scores + np.sin(X["age"].to_numpy() / 4) + 3 * is_code + rng.normal(size=1800)
    X.loc[is_code, "dose"] = -9
    options = {"monotone": {"age": 1}, "special_values": {"dose": [-9]}, "cuts": {"dose": [1, 2]}}
    model = sites.fit(CollaboostRegressor(max_cells=10, **options), dealt(X, y)).model_
    assert model.n_cells <= 10
    by_age = model.predict(X.iloc[[0] * 71].assign(age=np.arange(20, 91)))
    assert np.diff(by_age).min() >= 0 and by_age[-1] > by_age[0] + 1
    assert model.terms[1].axes[0].cuts.tolist() == [1, 2]
    code, usual = model.predict(X.iloc[[0, 0]].assign(dose=[-9, 1.5]))
    assert code - usual == pytest.approx(2.7, abs=0.3)


def test_confidence_intervals_cover_smooth_curves():
    covered = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.uniform(-1, 1, (900, 3)), columns=["a", "b", "c"])
        truth = np.c_[np.cos(3 * X["a"]), X["b"], 2 * np.abs(X["c"] + 0.3)]
        truth -= truth.mean(axis=0)
        held = dealt(X, truth.sum(axis=1) + rng.normal(size=900))
        estimator = CollaboostRegressor(confidence_intervals=True, interactions=0)
        low, high = sites.fit(estimator, held).model_.explain_interval(X)
        covered.append((low <= truth) & (truth <= high))
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_held_out_figures_are_those_of_new_rows():
    X, y = two_classes(20_600)
    fitted = sites.fit(CollaboostClassifier(), dealt(X[:600], y[:600]))
    seen = fitted.model_.evaluate(X[:600], y[:600])["metrics"]["log_loss"]
    figures = fitted.model_.diagnostics["sites"]
    # Akaike's optimism, for some 5 to 20 effective parameters
    for kind in "held_out", "left_out":
        assert 4 / 600 < figures[kind]["log_loss"] - seen < 20 / 600
    new = fitted.model_.evaluate(X[600:], y[600:])["metrics"]
    assert fitted.oob_metrics_["auc"] == pytest.approx(new["auc"], abs=0.04)
    assert fitted.model_.info["base_rate"] == pytest.approx(y[:600].mean(), abs=0.005)


@pytest.mark.parametrize("metric", ["auc", "concordance"])
def test_held_out_ranks_keep_the_ties_of_a_model_with_few_scores(metric):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"treated": rng.integers(0, 2, 900)})
    scores = X["treated"].to_numpy() - 0.5
    estimator, y = CollaboostSurvival(), times(scores, rng)
    if metric == "auc":
        estimator, y = CollaboostClassifier(), rng.random(900) < expit(scores)
    fitted = sites.fit(estimator, dealt(X, y))
    seen = fitted.model_.evaluate(X.iloc[1:], y[1:])["metrics"][metric]
    assert seen > 0.58
    assert fitted.oob_metrics_[metric] == pytest.approx(seen, abs=0.01)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (CollaboostClassifier(simplify=False), "simplify=False needs"),
        (CollaboostClassifier(exchange="peer_review"), "rows to be copied"),
        (CollaboostClassifier(class_weight="balanced"), "class_weight"),
        (CollaboostClassifier(interactions=3), "list of pairs"),
        (CollaboostClassifier(max_cells=0), "max_cells"),
        (CollaboostClassifier(special_values={"age": "none"}), "must be a list"),
        (CollaboostRegressor(loss="quantile"), "loss='quantile' needs"),
        (CollaboostRegressor(loss="huber"), "loss='huber' needs"),
        (CollaboostRegressor(link="auto"), "log link"),
        (CollaboostRegressor(prediction_intervals=True), "prediction_intervals"),
        (WCLBClassifier(), "needs the rows"),
    ],
)
def test_what_cannot_work_is_refused_before_any_message(estimator, message):
    held = dealt(*two_classes(300))
    with pytest.raises((ValueError, TypeError), match=message):
        sites.fit(estimator, held)
    assert not any(site.log for site in held.values())


def test_a_site_that_drops_out_leaves_no_model():
    held, estimator = dealt(*two_classes(300)), CollaboostClassifier()

    def send(requests):
        present = [name for name in requests if name != "s1" or len(held[name].log) < 4]
        return {name: held[name].answer(requests[name]) for name in present}

    with pytest.raises(ValueError, match="Site 's1' did not answer"):
        fit_through(estimator, list(held), send)
    assert not hasattr(estimator, "model_")


def with_last_site(change_X=lambda X: X, change_y=lambda y: y):
    X, y = two_classes(600)
    y = np.where(y, "yes", "no")
    return dealt(X, y) | {"s2": sites.Site(change_X(X[400:]), change_y(y[400:]))}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(age=X["age"].astype(str)), "'age' holds numbers .* text at site 's2'"),
        (lambda X: X.rename(columns={"age": "Age "}), "'age' at site 's0' and 'Age ' at site 's2'"),
        (lambda X: X.assign(ward=X["ward"].str.upper()), "level of 'ward' .* 'A' at site 's2'"),
        (lambda X: X.drop(columns="ward").to_numpy(), "at site 's2' have no names"),
    ],
)
def test_a_slip_in_a_column_stops_the_fit(change, message):
    with pytest.raises(ValueError, match=message):
        sites.fit(CollaboostClassifier(), with_last_site(change))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(age=X["age"] * 12), "'age' is mostly .* at site 's2'"),
        (lambda X: X.assign(dose=X["dose"] / 2.54), "'dose' is mostly .* at site 's2'"),
        (lambda X: X.replace({"ward": {"b": "bee"}}), "'ward' has 'bee' only at site 's2'"),
        (lambda X: X.assign(noise=X["noise"] * 100), "'noise' is mostly .* at site 's2'"),
        (lambda X: X.drop(columns="dose"), "'dose' has no values, or too few, at site 's2'"),
    ],
)
def test_a_difference_that_may_be_real_is_pointed_out(change, message):
    with pytest.warns(CollaboostWarning, match=message) as found:
        sites.fit(CollaboostClassifier(), with_last_site(change))
    assert len(found) == 1


@pytest.mark.parametrize("change", [np.char.upper, lambda y: y == "yes", lambda y: y.astype("U1")])
def test_classes_must_be_spelled_alike(change):
    with pytest.raises(ValueError, match="at site 's2'"):
        sites.fit(CollaboostClassifier(), with_last_site(change_y=change))


def test_other_codes_and_another_unit_of_the_target_are_pointed_out():
    X, scores, rng = patients(900)
    is_last, y = np.arange(900) >= 600, 10 + scores + rng.normal(size=900)
    with pytest.warns(CollaboostWarning, match="'sex' has 2.0 only at site 's2'"):
        sites.fit(CollaboostRegressor(), dealt(X.assign(sex=rng.integers(0, 2, 900) + is_last), y))
    with pytest.warns(CollaboostWarning, match="target has a mean of .* at site 's2'"):
        sites.fit(CollaboostRegressor(), dealt(X, y * np.where(is_last, 2.2, 1)))
    with pytest.warns(CollaboostWarning, match="The target has 2 only at site 's2'"):
        sites.fit(CollaboostClassifier(), dealt(X, (y > 10) + 1 * is_last))


@pytest.mark.filterwarnings("ignore:There are too few rows")
@pytest.mark.parametrize("seed", range(3))
def test_small_sites_give_ranges_near_the_true_ones(seed):
    X, scores, _ = patients(800, seed)
    model = sites.fit(CollaboostRegressor(), dealt(X[["age", "dose"]], scores, 8)).model_
    (youngest, oldest), (_, largest_dose) = (feature.range for feature in model.features)
    assert 5 <= youngest <= 20 and 90 <= oldest <= 1.5 * 90
    assert X["dose"].quantile(0.99) < largest_dose < 2 * X["dose"].max()


def test_sites_that_give_only_their_medians_are_pointed_out():
    X, scores, _ = patients(140)
    with pytest.warns(CollaboostWarning, match="values of 'age' that it gave only their middle"):
        sites.fit(CollaboostRegressor(), dealt(X[["age"]], scores, 4))


def test_an_effect_that_is_seen_only_between_sites_is_not_called_unknown():
    X, scores, _ = patients(300)
    X = X[["ward"]].assign(beds=np.repeat([200.0, 400.0, 900.0], 100))
    with pytest.warns(CollaboostWarning) as found:
        fitted = sites.fit(CollaboostRegressor(), dealt(X, scores + X["beds"].to_numpy() / 700))
    assert "beds" in fitted.model_.term_names
    assert any("'beds' apart, so its effect comes only" in str(each.message) for each in found)
    assert not any("unknown" in str(each.message) for each in found)
