"""SQL equals Python, or fails, whatever types a database holds the columns in."""

import sqlite3
from datetime import UTC, datetime, time, timedelta
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from model.databases import OPENERS

from collaboost import CollaboostClassifier, CollaboostRegressor, GentleBoostClassifier

START = datetime(2021, 3, 27, tzinfo=UTC)
TYPED, ALL = ["duckdb", "postgresql"], list(OPENERS)
# The type in SQL, the databases that have it, and a whole number's value in Python and as text.
COLUMNS = {
    "integer": ("INTEGER", ALL, lambda n: n - 9, str),
    "double": ("DOUBLE PRECISION", ALL, lambda n: n / 7, repr),
    "decimal": ("DECIMAL(8, 2)", ALL, lambda n: n / 10, str),
    "wide decimal": ("DECIMAL(38, 30)", ALL, lambda n: round(n * 1.01 + 0.07, 2), str),
    "real from decimals": ("REAL", ALL, lambda n: n / 10, str),
    "real from float32": ("REAL", TYPED, lambda n: np.float32(n / 10), str),
    "numbers as text": ("TEXT", ALL, lambda n: n / 4, str),
    "whole levels in floats": ("DOUBLE PRECISION", ALL, str, lambda level: f"{level}.0"),
    "whole levels": ("BIGINT", ALL, lambda n: str(2**53 + n), str),
    "truths as levels": ("BOOLEAN", TYPED, lambda n: str(n % 2 == 0), str),
    "truths as 0 and 1": ("BOOLEAN", ALL, lambda n: str(n % 2 == 0), lambda v: int(v == "True")),
    "booleans": ("BOOLEAN", ALL, lambda n: n % 2 == 0, int),
    "booleans as text": ("TEXT", ALL, lambda n: n % 2 == 0, lambda v: str(v).upper()),
    "no case": ("TEXT COLLATE NOCASE", ["sqlite", "duckdb"], lambda n: "aAbBcC"[n % 6], str),
    "date": ("DATE", ALL, lambda n: (START + timedelta(n)).date(), str),
    "timestamp": ("TIMESTAMP", ALL, lambda n: datetime(2021, 3, 28, n, 5, 0, 250), str),
    "zoned": ("TIMESTAMPTZ", ALL, lambda n: START + timedelta(hours=3 * n), str),
    "time": ("TIME", ALL, lambda n: time(n, 30), str),
    "duration": (
        "INTERVAL",
        TYPED,
        lambda n: timedelta(hours=5 * n),
        lambda v: f"{v.days} days {v.seconds} seconds",
    ),
    "duration in seconds": ("REAL", ALL, lambda n: timedelta(seconds=n), timedelta.total_seconds),
}


def scored(database, model, declared, texts, **options):
    database.fill(declared, texts)
    query = model.to_sql(dialect=database.dialect, keep=["id"], **options)
    return database.rows(query)[:, 2:].astype(float)


@cache
def fitted(kind, learner):
    value_of = COLUMNS[kind][2]
    rng = np.random.default_rng(list(COLUMNS).index(kind))
    numbers = rng.integers(0, 20, 1000)
    values = [*map(value_of, numbers.tolist()), None]
    X = pd.DataFrame({"x": pd.Series(values, dtype="float32" if "32" in kind else None)})
    y = [*(rng.random(1000) < 0.1 + 0.8 * (numbers % 2)), True]
    return learner.fit(X, y).model_, X, values


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("learner", [GentleBoostClassifier(), CollaboostClassifier(random_state=0)])
def test_each_type_of_column(database, kind, learner):
    declared, dialects, _, text_of = COLUMNS[kind]
    if database.dialect not in dialects:
        pytest.skip("the database lacks the type")
    model, X, values = fitted(kind, learner)
    assert model.terms
    texts = [*map(text_of, values[900:-1]), None]
    np.testing.assert_allclose(
        scored(database, model, declared, texts), model.predict_proba(X[900:])
    )


def test_a_missing_offset_fails(database):
    X = pd.DataFrame({"x": np.arange(100.0)})
    model = CollaboostRegressor().fit(X, X["x"], offset=np.ones(100)).model_
    with pytest.raises(
        (sqlite3.Error, duckdb.Error, psycopg.Error), match="offset .*z.* is missing"
    ):
        scored(database, model, "REAL", ["1", None], offset="z")


@pytest.mark.filterwarnings("ignore:Some labels look alike to postgresql")
def test_labels_that_agree_in_their_first_63_bytes(database):
    labels = ["a" * 70 + "1", "a" * 70 + "2"]
    model = GentleBoostClassifier().fit(pd.DataFrame({"x": [1, 2]}), labels).model_
    expected = model.predict_proba([[1], [2]])
    np.testing.assert_allclose(scored(database, model, "REAL", ["1", "2"]), expected)
