"""Confidence intervals. `python -m benchmarks confidence` measures their coverage at length."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from model.kinds import model_of
from support import applicants, hourly_sales, run

from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostSurvival, load, report


def regressor(**options):
    return CollaboostRegressor(**{"confidence_intervals": True, "random_state": 0, **options})


def test_smooth_stepped_and_kinked_curves_are_covered_more_narrowly_as_rows_grow():
    widths = {}
    for n_rows, n_repeats in (500, 16), (5000, 6):
        covered = []
        for seed in range(n_repeats):
            rng = np.random.default_rng(seed)
            X = rng.uniform(-1, 1, (n_rows, 3))
            truth = np.c_[np.cos(3 * X[:, 0]), X[:, 1] > 0.2, 2 * np.abs(X[:, 2] + 0.3)]
            truth -= truth.mean(axis=0)
            y = truth.sum(axis=1) + rng.normal(size=n_rows)
            low, high = regressor(interactions=0).fit(X, y).model_.explain_interval(X)
            covered.append(((low <= truth) & (truth <= high)).mean(axis=0))
        np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.03)
        widths[n_rows] = np.mean(high - low)
    assert widths[5000] < 0.6 * widths[500]


def test_a_level_gets_the_textbook_interval_even_from_counts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"arm": np.repeat(["a", "b"], 1000)})
    y = (rng.random(2000) < np.repeat([0.3, 0.6], 1000)).astype(int)
    table = X.assign(y=y).value_counts().reset_index()
    woolf = 1.96 * np.sqrt((1 / table["count"]).sum())  # An effect is half the log odds ratio.
    for data in (X, y), (table[["arm"]], table["y"], table["count"]):
        widths = []
        for seed in range(5):
            fitted = CollaboostClassifier(confidence_intervals=True, random_state=seed).fit(*data)
            cells = fitted.model_.to_frame().filter(cell="a")
            widths.append(cells["high"].item() - cells["low"].item())
        assert np.mean(widths) == pytest.approx(woolf, rel=0.25)


def test_rows_of_one_group_count_once():
    rng = np.random.default_rng(0)
    x, groups = rng.integers(0, 2, 300).repeat(10)[:, None], np.arange(300).repeat(10)
    y = x[:, 0] + rng.normal(size=300).repeat(10) + rng.normal(0, 0.1, 3000)
    low, high = regressor().fit(x, y, groups=groups).model_.explain_interval(x)
    assert np.mean(high - low) == pytest.approx(2 * 1.96 / 300**0.5, rel=0.4)


def test_the_sum_of_a_pair_and_its_columns_is_near_the_cells_means():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (4000, 2))
    y = X[:, 0] * X[:, 1] + 2.0 * X[:, 0] + rng.normal(size=4000)
    means = pd.Series(y).groupby(X @ [3, 1]).transform("mean") - y.mean()
    for options in {"simplify": False}, {"max_terms": 1}, {}:
        fitted = regressor(interactions=[(0, 1)], **options).fit(X, y)
        low, high = fitted.model_.explain_interval(X)
        assert np.mean(high - low) < 0.3
        assert np.abs((low + high).sum(axis=1) / 2 - means).mean() < 0.03


@pytest.mark.filterwarnings("ignore:The loss was still falling")
@pytest.mark.parametrize("kind", ["multiclass", "survival", "calendar", "quantile", "validated"])
def test_they_hold_the_effects_change_no_prediction_and_are_stored(kind):
    X, y, logit = applicants(500)
    estimator, data, given = {
        "multiclass": (CollaboostClassifier(), (X, np.digitize(logit, [0, 2])), {}),
        "survival": (
            CollaboostSurvival(),
            (X, pd.DataFrame({"time": 9 - logit.clip(max=9), "event": y == "bad"})),
            {},
        ),
        "calendar": (CollaboostRegressor(interactions=1), hourly_sales(700), {}),
        "quantile": (CollaboostRegressor(loss="quantile", link="auto"), (X, logit + 9), {}),
        "validated": (
            CollaboostClassifier(monotone={"amount": -1}),
            (X, y),
            {"validation": applicants(200, 1)[:2]},
        ),
    }[kind]
    estimator.set_params(random_state=0, max_bins=16, max_rounds=200)
    effects = estimator.fit(*data, **given).model_.explain(data[0])
    model = estimator.set_params(confidence_intervals=True).fit(*data, **given).model_
    low, high = model.explain_interval(data[0])
    np.testing.assert_array_equal(model.explain(data[0]), effects)
    assert low.shape == effects.shape and (low <= effects).all() and (effects <= high).all()
    assert np.isfinite([low, high]).all() and (low < high).all()
    narrower = pickle.loads(pickle.dumps(model)).explain_interval(data[0], level=0.5)
    assert (narrower[0] >= low).all() and np.ptp(narrower, axis=0).mean() < 0.7 * (
        high - low
    ).mean()


@pytest.mark.filterwarnings("ignore:.*levels not seen")
def test_unseen_values_slips_and_plots():
    model, rows = model_of("declared"), applicants(1)[0].assign(owner="new")
    low, high = (
        ends[0, model.term_names.index("age & owner")] for ends in model.explain_interval(rows)
    )
    assert (low, high) == (-np.inf, np.inf)
    with pytest.raises(ValueError, match="below 1"):
        model.explain_interval(rows, 95)
    with pytest.raises(ValueError, match="confidence_intervals=True"):
        model_of("binary").explain_interval(rows)
    ax = report.plot_term(model, "amount")
    ends = np.array(model.explain_interval(applicants(99)[0]))[
        ..., model.term_names.index("amount")
    ]
    drawn = ax.collections[-1].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(drawn), np.unique(ends))
    assert "95% confidence interval" in ax.get_legend().get_texts()[0].get_text()


def test_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = applicants(400)
    X.assign(state=y).to_csv("rows.csv", index=False)
    done = run("train", "rows.csv", "--target", "state", "--confidence-intervals", "-o", "m.json")
    found = pd.read_csv(io.StringIO(run("predict", "m.json", "rows.csv", "--level", 0.9).out))
    np.testing.assert_allclose(
        found.filter(regex="^low_"), load("m.json").explain_interval(X, 0.9)[0]
    )
    assert "95% interval" in done.out
