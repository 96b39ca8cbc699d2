"""Small models: their size, their accuracy, and what they promise about themselves."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from support import additive, applicants, real_table, run

from collaboost import CollaboostClassifier, CollaboostRegressor, load, report
from collaboost._model.rules import rules_of


def classifier(**options):
    return CollaboostClassifier(random_state=0, **options)


def task(kind, n_rows, seed=0):
    X, y, logit = applicants(n_rows, seed)
    rng = np.random.default_rng(seed)
    if kind in ("binary", "multiclass"):
        three = np.digitize(logit + rng.logistic(size=n_rows), [0, 2])
        return classifier(), X, y if kind == "binary" else three
    noisy = rng.poisson(np.exp(logit / 4)) if kind == "poisson" else logit + rng.normal(size=n_rows)
    return CollaboostRegressor(loss=kind, random_state=0), X, noisy


KINDS = ["binary", "multiclass", "squared", "huber", "poisson"]


def main_loss(metrics):
    return metrics.get("log_loss") or metrics.get("poisson_deviance") or metrics["rmse"] ** 2


def distinct_effects(model, X):
    """For a model without slopes."""
    effects = model.explain(X).reshape(len(X), len(model.terms), -1)
    return sum(len(np.unique(effects[:, term], axis=0)) for term in range(len(model.terms)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_is_far_smaller_and_about_as_good(kind):
    (estimator, X, y), (_, X_new, y_new) = task(kind, 2000), task(kind, 10_000, 1)
    small = estimator.fit(X, y).model_
    full = estimator.set_params(simplify=False).fit(X, y).model_
    assert small.n_cells < full.n_cells / 20
    losses = [main_loss(each.evaluate(X_new, y_new)["metrics"]) for each in (small, full)]
    assert losses[0] < 1.015 * losses[1]
    assert "sizes" not in full.diagnostics
    np.testing.assert_allclose(small.explain(X).mean(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_cells": 2},
        {"max_cells": 13},
        {"max_terms": 1},
        {"max_terms": 5, "max_cells": 30},
        {"max_terms": 4, "simplify": False},
        {"max_cells": 400, "simplify": False},
    ],
    ids=str,
)
def test_limits_are_hard_and_are_used(kind, limits):
    estimator, X, y = task(kind, 800)
    # Bands take more cells than slopes, so here the limit is what stops them.
    has_slopes = limits.get("max_cells", 0) < 30
    model = estimator.set_params(**limits, slopes=has_slopes).fit(X, y).model_
    assert 0 < len(model.terms) <= limits.get("max_terms", 99)
    # 800 rows have too few observations for 400 cells.
    least = min(0.7 * limits.get("max_cells", 0), 100)
    assert least <= model.n_cells <= limits.get("max_cells", 10**6)
    assert has_slopes or model.n_cells == distinct_effects(model, X)


def test_limits_that_the_full_model_meets_leave_it_alone():
    X, y = additive(500)
    limited = classifier(simplify=False, max_cells=10**6, max_terms=100).fit(X, y)
    full = classifier(simplify=False).fit(X, y)
    np.testing.assert_array_equal(limited.decision_function(X), full.decision_function(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cells": 1}, "max_cells.* 2 or more"),
        ({"max_terms": 0}, "max_terms"),
        ({"max_cells": 20.5}, "max_cells"),
        ({"simplify": "no"}, "simplify must be True or False"),
        ({"max_cells": 7, "interactions": [(0, 1), (1, 2)]}, "cannot hold the 2 pairs.* 8 cells"),
        ({"max_terms": 1, "interactions": [(0, 1), (1, 2)]}, "max_terms=1 cannot hold"),
    ],
)
def test_a_limit_that_cannot_be_met_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        classifier(**options).fit(*additive(100))


@pytest.mark.parametrize(
    "limits", [{}, {"max_cells": 8}, {"max_cells": 12}, {"max_terms": 2}], ids=str
)
def test_named_pairs_stay_even_if_they_are_noise(limits):
    model = classifier(interactions=[(3, 4), (5, 0)], **limits).fit(*additive(1000)).model_
    assert model.term_names[-2:] == ["x3 & x4", "x5 & x0"]
    assert model.n_cells <= limits.get("max_cells", 999)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("max_cells", [None, 9])
def test_a_monotone_column_stays_monotone(seed, max_cells):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1200, 3))
    X[:, 1] += 2 * X[:, 0]  # What is dropped of it would move to the constrained column.
    y = rng.random(1200) < expit(X[:, 0] + 2 * np.sin(3 * X[:, 1]) - X[:, 2])
    X[rng.random(1200) < 0.2, 0] = np.nan
    model = classifier(monotone={0: 1, 2: -1}, max_cells=max_cells).fit(X, y).model_
    rises = []
    for column, sign in (0, 1), (2, -1):
        line = np.zeros((500, 3))
        line[:, column] = np.linspace(-4, 4, 500)
        steps = sign * np.diff(model.decision_function(line))
        assert (steps >= 0).all()
        rises.append(steps.sum())
    assert rises[1] > 0.5
    assert rises[0] > 0.5 or max_cells == 9  # There the waves of the free column take the cells.


@pytest.mark.filterwarnings(
    "ignore:.*levels not seen",
    "ignore:.*outside the training range",
    "ignore:There are .* more such",
)
@pytest.mark.parametrize("max_cells", [None, 20])
@pytest.mark.parametrize("name", ["adult", "credit_default", "spambase"])
def test_out_of_bag_figures_are_those_of_separate_rows(name, max_cells):
    X, y = real_table(name, 4600)
    is_first = ~X.duplicated()  # A copy of a training row is no separate row.
    X, y, out_of_bag, separate = X[is_first].reset_index(drop=True), y[is_first], [], []
    for rows in np.array_split(np.arange(len(y)), 5):
        fitted, others = classifier(max_cells=max_cells).fit(X.iloc[rows], y[rows]), X.drop(rows)
        out_of_bag.append(fitted.oob_metrics_["log_loss"])
        separate.append(log_loss(np.delete(y, rows), fitted.predict_proba(others)))
        assert out_of_bag[-1] == pytest.approx(
            log_loss(y[rows], expit(fitted.oob_decision_function_))
        )
    assert np.mean(out_of_bag) == pytest.approx(np.mean(separate), rel=0.05)


def test_the_figures_of_a_tiny_model_are_its_own():
    (X, y), (X_new, y_new) = additive(20_000), additive(20_000, seed=1)
    tiny = classifier(max_cells=2, slopes=False).fit(X, y, validation=(X_new, y_new))
    auc = roc_auc_score(y_new, tiny.decision_function(X_new))
    assert tiny.model_.diagnostics["validation"]["metrics"]["auc"] == pytest.approx(auc)
    assert tiny.oob_metrics_["auc"] == pytest.approx(auc, abs=0.02)
    assert auc < classifier().fit(X, y).oob_metrics_["auc"] - 0.08


@pytest.mark.filterwarnings("ignore:No column helps")
@pytest.mark.parametrize("shape", [(200, 10), (1000, 20), (500, 200), (5000, 8)], ids=str)
@pytest.mark.parametrize("make", [CollaboostClassifier, CollaboostRegressor])
def test_pure_noise_gives_an_empty_model(make, shape):
    sizes = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=shape), rng.integers(0, 2, shape[0])
        sizes.append(make(random_state=seed).fit(X, y).model_.n_cells)
    assert np.median(sizes) == 0 and np.mean(sizes) < 8


def test_a_rare_flag_with_a_large_effect_survives_in_a_large_table():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=300_000), np.arange(300_000) < 10]
    fitted = CollaboostRegressor(random_state=0).fit(X, X @ [1, 100] + rng.normal(size=300_000))
    assert fitted.predict([[0, 1]])[0] > 70


def test_levels_that_share_a_value_are_one_group_everywhere(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice(list("abcdef"), 6000), "unused": rng.normal(size=6000)})
    y = rng.random(6000) < np.where(X["town"].isin(["a", "d"]), 0.8, 0.3)
    classifier(max_cells=2).fit(X, y).model_.save(tmp_path / "model.json")
    model, (term,) = (
        load(tmp_path / "model.json"),
        json.loads((tmp_path / "model.json").read_text())["terms"],
    )
    assert sorted(term["axes"][0]["groups"]) == [["a", "d"], ["b", "c", "e", "f"]]
    assert "a | d" in model.to_frame()["cell"].to_list() and "a | d" in str(model)
    assert "IN ('a', 'd')" in model.to_sql() and "unused" not in model.to_sql()
    assert "a | d" in [
        label.get_text() for label in report.plot_term(model, "town").get_yticklabels()
    ]
    assert model.features[0].counts[:6].tolist() == X["town"].value_counts().sort_index().tolist()


@pytest.mark.parametrize("name", ["amount", "purpose", "opened", "online", "amount & purpose"])
def test_a_term_that_was_dropped_is_drawn_flat(name):
    X, _, _ = applicants(500)
    model = classifier(max_terms=1).fit(X, X["age"] > 40).model_
    assert model.term_names == ["age"]
    ax = report.plot_term(model, name)
    if " & " in name:
        assert not ax.collections[0].get_array().any()
    else:
        line = ax.lines[0]
        assert not np.any(line.get_xdata() if name in ("purpose", "online") else line.get_ydata())
    with pytest.raises(ValueError, match="no term 'amont'. Did you mean 'amount'"):
        report.plot_term(model, "amont")


@pytest.mark.parametrize("max_cells", [None, 12])
def test_the_curve_of_sizes_marks_the_model(max_cells, tmp_path):
    X, y, _ = applicants(1500)
    fitted, free = classifier(max_cells=max_cells).fit(X, y), classifier().fit(X, y)
    curve = fitted.model_.diagnostics["sizes"]
    loss_at = dict(zip(curve["cells"], curve["losses"]))
    assert curve["cells"] == sorted(loss_at) and len(loss_at) > 4
    assert curve["chosen"] == fitted.model_.n_cells
    assert loss_at[curve["chosen"]] == pytest.approx(fitted.oob_metrics_["log_loss"], rel=1e-3)
    assert min(curve["losses"]) == pytest.approx(free.oob_metrics_["log_loss"], rel=0.05)
    assert loss_at[0] == pytest.approx(log_loss(y, np.full(1500, np.mean(y == "good"))), rel=0.01)
    report.write_report(fitted.model_, tmp_path / "report.html", max_terms=0)
    assert "What size costs" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_the_printed_table_has_one_line_for_each_cell(kind):
    estimator, X, y = task(kind, 1500)
    model = estimator.set_params(max_cells=40).fit(X, y).model_
    assert any(len(term.features) == 2 for term in model.terms)
    _, _heading, _intercept, *lines = str(model).splitlines()
    assert sum(bool(re.search(r"  [+-]?\d\.\d\d\b", line)) for line in lines) == model.n_cells
    for term in model.terms:
        rules = rules_of(term, model.features)
        assert sum(rule.weight for rule in rules) == pytest.approx(1500)
        assert all((term.values[rule.cells] == rule.values).all() for rule in rules)


def test_a_model_in_words():
    X = pd.DataFrame({"age": [20, 30, 40, 50, np.nan] * 40, "smoker": ["no"] * 100 + ["yes"] * 100})
    y = 10 * (X["age"].fillna(99) > 30) + 4 * (X["smoker"] == "yes")
    model = CollaboostRegressor(max_cells=4, random_state=0).fit(X, y).model_
    assert [" ".join(line.split()) for line in str(model).splitlines()[2:]] == [
        "(intercept) +8.00",
        f"age up to {model.terms[0].axes[0].cuts[0]:g} -6.00 40.0%",
        f"above {model.terms[0].axes[0].cuts[0]:g} or missing +4.00 60.0%",
        "smoker no -2.00 50.0%",
        "yes +2.00 50.0%",
    ]


def test_train_shows_a_small_model_whole_and_a_large_one_in_brief(tmp_path):
    X, y, _ = applicants(600)
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv", index=False)
    train = "train", tmp_path / "loans.csv", "--target", "outcome", "-o", tmp_path / "model.json"
    shown = run(*train, "--max-cells", 15, "--max-terms", 5).out
    assert str(model := load(tmp_path / "model.json")) in shown and model.n_cells <= 15
    assert "Largest terms" in run(*train, "--no-simplify").out
