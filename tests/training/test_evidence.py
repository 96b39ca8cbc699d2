"""Every printed line has evidence: shapes, noise, thin cells, seeds, and summed rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import additive, applicants, real_table, run

from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostSurvival, load


def with_noise(X, rng):
    n_rows = len(X)
    columns = [*rng.normal(size=(4, n_rows)), *rng.lognormal(0, 1.5, (3, n_rows))]
    columns += [rng.choice(list("abcdefghijkl")[:n], n_rows) for n in (2, 5, 12)]
    return X.assign(**{f"noise{index}": column for index, column in enumerate(columns)})


def fewest_observations(model):
    """In any cell: points with the same value are one."""
    totals = []
    for term in model.terms:
        values = term.values.reshape(term.counts.size, -1)
        cells = np.unique(values, return_inverse=True, axis=0)[1].ravel()
        totals += [total for total in np.bincount(cells, term.counts.ravel()) if total]
    return min(totals)


@pytest.mark.parametrize("seed", range(4))
def test_a_straight_line_has_two_knots(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(5000, 1)) if seed % 2 else rng.uniform(size=(5000, 1))
    model = (
        CollaboostRegressor(random_state=seed).fit(x, 2 * x[:, 0] + rng.normal(size=5000)).model_
    )
    assert model.n_cells == 2
    assert np.diff(model.predict([[0.25], [0.75]])) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("is_class", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_line_a_step_a_bend_and_a_flag_take_about_nine_cells(seed, is_class):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.uniform(-2, 2, (3000, 3)), rng.random(3000) < 0.3]
    scores = 0.7 * X[:, 0] + 1.5 * (X[:, 1] > 0.5) + np.abs(X[:, 2]) + 0.8 * X[:, 3] - 2
    y = rng.random(3000) < expit(scores) if is_class else scores + rng.normal(size=3000)
    kind = CollaboostClassifier if is_class else CollaboostRegressor
    model = kind(random_state=seed).fit(X, y).model_
    assert 9 <= model.n_cells <= 12
    assert [term.is_sloped for term in model.terms] == [True, False, True, False]
    assert np.abs(model.terms[1].axes[0].cuts - 0.5).min() < 0.05


def test_a_jump_in_a_slope_stays_a_jump():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 4000)
    y = x / 20 + 3 * (x > 65) + rng.normal(0, 0.5, 4000)
    fitted = CollaboostRegressor(random_state=0).fit(x[:, None], y)
    assert fitted.model_.n_cells <= 5
    assert np.diff(fitted.predict([[64.5], [65.5]])) == pytest.approx(3.05, abs=0.15)


def test_without_slopes_there_are_only_bands():
    model = CollaboostClassifier(slopes=False, random_state=0).fit(*applicants(2000)[:2]).model_
    assert len(model.terms) > 5 and model.to_frame()["knot"].null_count() == len(model.to_frame())


def test_a_flag_beside_noise_takes_two_cells():
    sizes = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.random(1000) < 0.5, rng.normal(size=1000)]
        y = rng.random(1000) < 0.3 + 0.3 * X[:, 0]
        sizes.append(CollaboostClassifier(random_state=seed).fit(X, y).model_.n_cells)
    assert sizes == [2] * 10


@pytest.mark.parametrize("name", ["german_credit", "concrete", "colon", "vehicle"])
def test_columns_of_noise_are_left_out(name):
    X, y = real_table(name, None if name == "vehicle" else 900)
    kind = CollaboostRegressor if name == "concrete" else CollaboostClassifier
    if name == "colon":
        kind, X, y = CollaboostSurvival, X.drop(columns="time"), X[["time"]].assign(event=y)
    fits = (
        kind(random_state=0).fit(with_noise(X, np.random.default_rng(seed)), y) for seed in range(8)
    )
    assert np.mean([np.count_nonzero(fit.feature_importances_[-10:]) for fit in fits]) <= 0.7


def test_another_seed_gives_nearly_the_same_card():
    X, y = real_table("german_credit", 700)
    first, second = (CollaboostClassifier(random_state=s).fit(X, y).model_ for s in (1, 2))
    assert first.term_names == second.term_names
    assert np.abs(first.decision_function(X) - second.decision_function(X)).max() < 0.1


@pytest.mark.parametrize("slopes", [True, False])
@pytest.mark.parametrize(("option", "least"), [("auto", 10), (40, 40), (0.05, 75)])
def test_no_cell_is_thin(option, least, slopes):
    rng = np.random.default_rng(0)
    a = rng.lognormal(size=1500)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(size=1500), "c": rng.zipf(1.6, 1500).astype(str)})
    X.loc[:4, "a"], X.loc[5:9, "b"] = np.nan, 40.0
    y = (
        3 * X["a"].fillna(2).clip(0, 4) * (X["b"] > 1)
        + X["c"].str.len() * 5
        + rng.normal(size=1500)
    )
    estimator = CollaboostRegressor(min_cell_size=option, slopes=slopes, random_state=0)
    model = estimator.fit(X, y).model_
    assert "a & b" in model.term_names
    assert fewest_observations(model) >= least - 1e-6


@pytest.mark.parametrize(("option", "least"), [("auto", 10), (40, 40), (0.05, 75)])
def test_a_level_has_its_own_cell_from_exactly_the_least_size(option, least):
    def has_own_cell(n_rare):
        X = pd.DataFrame({"c": ["rare"] * n_rare + (["a", "b"] * 750)[n_rare:]})
        y = X["c"].map({"a": 0, "b": 5, "rare": 20}) + np.random.default_rng(0).normal(size=1500)
        estimator = CollaboostRegressor(min_cell_size=option, random_state=0).fit(X, y)
        return len(np.unique(estimator.predict(X))) == 3

    assert has_own_cell(least) and not has_own_cell(least - 1)


@pytest.mark.parametrize("option", [0, -1, 0.7, 2.5, True, "all", None])
def test_a_wrong_cell_size_is_refused(option):
    with pytest.raises(ValueError, match="min_cell_size must be"):
        CollaboostClassifier(min_cell_size=option).fit(*additive(100))


def test_a_cell_size_that_is_given_holds_for_the_full_model_too():
    estimator = CollaboostClassifier(simplify=False, min_cell_size=25, random_state=0)
    assert fewest_observations(estimator.fit(*applicants(600)[:2]).model_) >= 25


def test_many_classes_are_told_apart():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 60, 3000)
    X = 2 * rng.normal(size=(60, 6))[y] + rng.normal(size=(3000, 6))
    fitted = CollaboostClassifier(interactions=0, random_state=0).fit(X[:2000], y[:2000])
    assert fitted.score(X[2000:], y[2000:]) > 0.7


def test_a_summed_tariff_gives_each_area_its_own_rate():
    X = pd.DataFrame({"area": list("ABCD"), "years": [140_096, 19_978, 19_967, 19_959]})
    claims = [7219, 2070, 1020, 631]
    fitted = CollaboostRegressor(loss="poisson", exposure="years").fit(X, claims)
    np.testing.assert_allclose(fitted.predict(X), claims, rtol=0.02)


def test_overdispersed_counts_of_any_size_get_their_own_means():
    rng, X = np.random.default_rng(0), pd.DataFrame({"level": np.repeat(list("abc"), 1000)})
    y = rng.poisson(np.repeat([0.2, 500, 2e6], 1000) * rng.gamma(20, 1 / 20, 3000))
    fitted = CollaboostRegressor(loss="poisson", random_state=0).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X[::1000]), y.reshape(3, -1).mean(axis=1), rtol=0.05)


@pytest.mark.parametrize("max_cells", [None, 6, 20])
def test_columns_that_only_add_up_get_no_pair(max_cells):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.integers(0, 2, (3000, 12))
        y = rng.random(3000) < expit(X @ np.linspace(-1, 1, 12))
        model = CollaboostClassifier(max_cells=max_cells, random_state=0).fit(X, y).model_
        assert {len(term.axes) for term in model.terms} == {1}


def test_on_the_command_line(tmp_path):
    X, y, _ = applicants(600)
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv", index=False)
    train = "train", tmp_path / "loans.csv", "--target", "outcome", "-o", tmp_path / "model.json"
    assert "for each" in run(*train).out
    run(*train, "--no-slopes", "--min-cell-size", 0.1)
    model = load(tmp_path / "model.json")
    assert not any(term.is_sloped for term in model.terms) and fewest_observations(model) >= 60


def test_columns_that_add_up_to_another_get_no_huge_terms_that_cancel():
    X, price = real_table("king_county_houses")
    areas = ["sqft_living", "sqft_above", "sqft_basement"]
    X = X[[*areas, "grade", "lat", "long", "view", "waterfront", "yr_built", "zipcode"]]
    assert (X[areas[0]] == X[areas[1]] + X[areas[2]]).all()
    model = CollaboostRegressor(interactions=0, random_state=0).fit(X, price).model_
    effects = model.explain(X)[:, np.isin(model.term_names, areas)]
    assert effects.std(axis=0).sum() < 2 * effects.sum(axis=1).std()
