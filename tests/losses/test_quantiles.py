"""Several quantiles in one model."""

import pickle
import sqlite3
from dataclasses import replace
from functools import cache

import numpy as np
import onnxruntime
import polars as pl
import pytest

from collaboost import CollaboostRegressor, load
from collaboost._cli.main import main

SHARES = [0.1, 0.5, 0.9]
RNG = np.random.default_rng(0)
X = pl.DataFrame({"x": RNG.uniform(0, 4, 900), "kind": RNG.choice(list("abcd"), 900)})
SIZE = X["x"].to_numpy()
Y = 9 + SIZE * (X["kind"] == "a").to_numpy() + 2 * (SIZE > 2) + RNG.normal(0, 0.2 + SIZE / 2)


@cache
def fitted(quantile=tuple(SHARES), link=None):
    options = {"quantile": quantile, "link": link, "random_state": 0}
    return CollaboostRegressor(loss="quantile", **options).fit(X, Y)


def test_each_output_is_its_own_fit():
    singles = np.transpose([fitted(share).predict(X) for share in SHARES])
    assert np.allclose(fitted().model_.decision_function(X), singles, rtol=0, atol=1e-9)
    assert np.allclose(fitted().predict(X), np.sort(singles), rtol=0, atol=1e-9)
    metrics = fitted().oob_metrics_
    assert [metrics[f"share_below_{q}"] for q in SHARES] == pytest.approx(SHARES, abs=0.02)
    errors = Y[:, None] - np.sort(singles)
    loss = np.mean(errors * (SHARES - 1.0 * (errors < 0)))
    assert fitted().model_.evaluate(X, Y)["metrics"]["pinball_loss"] == pytest.approx(loss)
    assert fitted().score(X, Y) > fitted().oob_score_ > 0.2


def test_it_prints_explains_saves_and_refits(tmp_path):
    fitted().model_.save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert np.array_equal(model.predict(X), pickle.loads(pickle.dumps(fitted())).predict(X))
    assert "quantile 0.1  quantile 0.5  quantile 0.9" in str(model)
    assert np.allclose(model.explain(X).sum(axis=1) + model.intercept, model.decision_function(X))
    assert all(term.counts[term.counts > 0].min() >= 10 - 1e-6 for term in model.terms)
    below = (2 * Y[:, None] <= model.refit(X, 2 * Y, min_cell_size=1).predict(X)).mean(axis=0)
    assert below == pytest.approx(SHARES, abs=0.01)


@pytest.mark.parametrize("link", [None, "log"])
def test_no_export_crosses_where_the_scores_do(link):
    model = fitted(link=link).model_
    model = replace(model, intercept=np.full(3, model.intercept[1]))
    assert (np.diff(model.decision_function(X)) < 0).any()
    expected = model.predict(X)
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE data (x REAL, kind TEXT)")
    database.executemany("INSERT INTO data VALUES (?, ?)", X.rows())
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    (by_graph,) = session.run(["prediction"], {"x": SIZE, "kind": X["kind"].to_numpy()})
    for found in expected, np.array(database.execute(model.to_sql()).fetchall()), by_graph:
        assert (np.diff(found) >= 0).all() and np.allclose(found, expected)
    database.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantile": [0.9, 0.1]}, "shares that rise"),
        ({"quantile": []}, "shares that rise"),
        ({"quantile": [0.5, 1]}, "Each quantile"),
        ({"quantile": SHARES, "prediction_intervals": True}, "needs one quantile"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        CollaboostRegressor(loss="quantile", **options).fit(X, Y)


def test_the_commands_take_several(tmp_path):
    data, model, output = (str(tmp_path / name) for name in ("in.csv", "model.json", "out.csv"))
    X.with_columns(y=Y).write_csv(data)
    flags = "--target y --loss quantile --quantile 0.1,0.5 --quantile 0.9"
    for command in (
        ["train", data, *flags.split(), "-o", model],
        ["predict", model, data, "-o", output],
    ):
        with pytest.raises(SystemExit, match="0"):
            main(command)
    found = pl.read_csv(output)
    assert found.columns == [f"quantile_{share}" for share in SHARES]
    assert np.allclose(found.to_numpy(), fitted().predict(X))
