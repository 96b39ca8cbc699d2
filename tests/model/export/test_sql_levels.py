"""A level gets Python's score, or the query fails, whatever type a database holds it in."""

import re
import sqlite3
from dataclasses import replace

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest
from model.kinds import model_of
from support import run

from collaboost import AdditiveModel
from collaboost._features.feature import Feature
from collaboost._model.axes import LevelAxis
from collaboost._model.terms import Term

ALL = "sqlite duckdb postgresql"
BIG = [str(2**53 + n) for n in range(3)]
FLOAT32 = [str(float(np.float32(x))) for x in (0.1, 4.7)]
# The column's type, the model's levels, what the table holds if not those, and where it must fail.
CASES = {
    "padded levels": ("CHAR(4)", ["a   ", "bb  ", "cccc", "    "], None, ""),
    "bare levels in CHAR": ("CHAR(4)", ["a", "bb", "cccc", " d"], None, ""),
    "levels that padding joins": ("CHAR(4)", ["a", "a "], None, "postgresql"),
    "spaces in text": ("TEXT", ["a", "a ", " a"], None, ""),
    "decimals as read": ("NUMERIC(4, 2)", ["1.25", "1.50", "2.00"], None, "sqlite"),
    "decimals by value": ("NUMERIC(4, 2)", ["1.25", "1.5", "2", "-3"], None, ""),
    "decimals of two spellings": ("NUMERIC(4, 2)", ["1.5", "1.50"], None, ALL),
    "wide decimals": ("NUMERIC(38, 20)", ["0.1", "4.7", "1e-05"], None, ""),
    "long decimals": ("NUMERIC(20, 0)", BIG, None, ""),
    "long levels in floats": ("DOUBLE PRECISION", BIG, None, ALL),
    "lost zeros": ("INTEGER", ["007", "12"], None, ALL),
    "kept zeros": ("TEXT", ["007", "7", "7.0"], None, ""),
    "4-byte floats": ("REAL", ["0.1", "4.7"], None, ""),
    "levels from 4-byte floats": ("REAL", FLOAT32, None, ""),
    "empty text": ("TEXT", ["", "a"], None, ""),
    "dates": ("DATE", ["2021-03-04", "2021-03-05"], None, ""),
    "dates spelt otherwise": ("DATE", ["2021/03/04"], ["2021-03-04"], "duckdb postgresql"),
    "dates as times": ("TIMESTAMP", ["2021-03-04"], None, "duckdb postgresql"),
}


def numbering(levels, name="x"):
    """A model that gives each level its number, -1 to a missing value and 0 to any other."""
    values = np.array([*range(1, len(levels) + 1), -1, 0.0])[:, None]
    return AdditiveModel(
        features=(Feature(name, "categorical", levels=tuple(levels), has_missing=True),),
        terms=(Term((LevelAxis(0, np.arange(len(levels))),), values),),
        intercept=np.zeros(1),
        link="identity",
        classes=None,
        match_by_name=True,
    )


@pytest.mark.parametrize("case", CASES)
def test_each_type_of_column(database, case):
    declared, levels, held, failing = CASES[case]
    model = numbering(levels)
    if held and database.dialect == "sqlite":  # It keeps a date's text as it is.
        held = levels
    database.fill(declared, [*(held or levels), None])
    query = model.to_sql(dialect=database.dialect, keep=["id"])
    if database.dialect in failing:
        errors = sqlite3.Error, duckdb.Error, psycopg.Error
        with pytest.raises(errors, match="'x'+ must be text"):
            database.rows(query)
    else:
        expected = model.predict(pd.DataFrame({"x": [*levels, None]}))
        assert database.rows(query)[:, 1].tolist() == expected.tolist()


def test_empty_text_that_is_no_level_is_missing(database):
    model = numbering(["a"])
    database.fill("TEXT", held := ["a", "", None])
    found = database.rows(model.to_sql(dialect=database.dialect, keep=["id"]))[:, 1]
    assert found.tolist() == model.predict(pd.DataFrame({"x": held})).tolist() == [1, -1, -1]


@pytest.mark.parametrize("name", ["true", "score", "kept id", "source", "inner_query", "é" * 31])
def test_a_column_may_have_the_name_of_an_inner_one(database, name):
    X = pd.DataFrame({"id": [0, 1], name: ["b", "a"]})
    query = numbering(["a", "b"], name).to_sql(dialect=database.dialect, keep=["id", name])
    found = database.run(query, X).sort_values("id")
    assert found.to_numpy().tolist() == [[0, "b", 2], [1, "a", 1]]


@pytest.mark.parametrize("kind", ["sloped_multiclass", "sloped_intervals"])
def test_every_alias_says_what_it_holds(kind):
    model = replace(model_of(kind), uses_offset=True)
    query = model.to_sql(keep=["id"], offset=0, coverage=model.intervals and 0.9)
    assert not re.search(r"\b[a-z]+\d+\b", query)
    assert {"age", "kept id", "offset"} < set(re.findall('AS "(.+?)"', query))


@pytest.fixture(scope="module")
def respelled(tmp_path_factory):
    """A model file, rows that spell its levels in other ways, and the scores of `predict`."""
    folder, rng = tmp_path_factory.mktemp("respelled"), np.random.default_rng(0)
    codes, model = rng.integers(0, 4, 400), folder / "m.json"
    levels = np.array(["Owner", "rents", "Élevé", "?"])[codes]
    pd.DataFrame({"x": levels, "y": codes + rng.normal(0, 0.1, 400)}).to_csv(
        folder / "t.csv", index=False
    )
    run("train", folder / "t.csv", "--target", "y", "-o", model)
    X = pd.DataFrame({"x": ["OWNER", "Rents", "ÉLEVÉ", "élevé", "N/A", "new", "oWner", " rents "]})
    scored = run("predict", model, "-", stdin=X.to_csv(index=False).encode()).out
    return model, X, np.array(scored.split()[1:], float)


def test_the_commands_query_knows_the_spellings_that_predict_does(database, respelled):
    model, X, expected = respelled
    np.testing.assert_allclose(expected, [0, 1, 2, 2, 3, 1.5, 0, 1], atol=0.15)
    export = "export", model, "--to", "sql", "--dialect", database.dialect
    np.testing.assert_allclose(database.run(run(*export).out, X)["prediction"], expected, atol=1e-5)


def test_the_commands_graph_knows_the_usual_cases(respelled, tmp_path):
    model, X, expected = respelled
    run("export", model, "--to", "onnx", "-o", tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (found,) = session.run(["prediction"], {"x": X["x"].to_numpy(object)[:6]})
    np.testing.assert_allclose(found.ravel(), expected[:6], atol=1e-5)
