"""New data of any library and type, against the features of a model."""

import warnings
from datetime import time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from model.kinds import model_of
from support import additive, applicants

from collaboost import CollaboostClassifier, CollaboostWarning, GentleBoostClassifier, load
from collaboost._features.missing_codes import likely_codes

pytestmark = pytest.mark.filterwarnings("error::collaboost.CollaboostWarning")

FRAMES = {
    "pandas": lambda X: X,
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "polars in chunks": lambda X: pl.concat(map(pl.from_pandas, (X[:9], X[9:])), rechunk=False),
    "table": pa.table,
    "batch": pa.RecordBatch.from_pandas,
    "dictionary": lambda X: pa.table(X.astype({"owner": "category", "purpose": "category"})),
}


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("seed", range(3))
def test_scores_do_not_depend_on_the_order_of_named_columns(library, seed):
    X, model = applicants(400)[0], model_of("binary")
    shuffled = X.assign(spare=1).sample(frac=1, axis=1, random_state=seed)
    found = model.decision_function(FRAMES[library](shuffled))
    np.testing.assert_array_equal(found, model.decision_function(X))


@pytest.mark.parametrize("trained", [[0, 1, 2], [2, 0, 1], [10, 20, 30], ["x0", "x1", "x2"]])
@pytest.mark.parametrize("order", [[1, 2, 0], [2, 1, 0]])
def test_whole_numbers_are_names_too(trained, order):
    X, y = additive(200, 3)
    frame = pd.DataFrame(X, columns=trained)
    fitted = GentleBoostClassifier().fit(X if "x0" in trained else frame, y)
    found = fitted.decision_function(frame.iloc[:, order])
    np.testing.assert_array_equal(found, fitted.decision_function(X))


def test_names_that_a_model_cannot_use_are_pointed_out():
    X, y = additive(200, 3)
    with pytest.warns(CollaboostWarning, match="matched by position"):
        GentleBoostClassifier().fit(X, y).predict(pd.DataFrame(X, columns=list("abc")))


@pytest.mark.parametrize("strict", [False, True])
def test_a_date_after_training_warns_that_the_trend_is_flat(strict):
    X = applicants(400)[0]
    end = X["opened"].max() + pd.offsets.MonthBegin()  # The stored range is rounded outward.
    later = X[:2].assign(opened=[X["opened"].max(), end + pd.Timedelta(days=1)])
    with pytest.warns(CollaboostWarning, match="1 date after the last in training.*held flat"):
        model_of("binary").predict(later, strict=strict)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("value_at", "unit", "cut"),
    [
        (lambda minute: time(minute // 60, minute % 60), "time of day", "17:00"),
        (lambda minute: timedelta(minutes=minute), "duration", "17:00:00"),
    ],
)
def test_times_and_durations_are_ordered(make, value_at, unit, cut, tmp_path):
    minutes = np.random.default_rng(0).permutation(np.arange(1, 1440, 7))
    X = make({"at": list(map(value_at, minutes.tolist()))})
    CollaboostClassifier(max_cells=2).fit(X, minutes > 1020).model_.save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.features[0].unit == unit and f"up to {cut} " in str(model)
    assert model.predict(make({"at": [value_at(1010), value_at(1030)]})).tolist() == [False, True]


@pytest.mark.parametrize(
    ("levels", "values"),
    [
        (["08:30:00", "17:00:00"], [time(8, 30), time(17)]),
        (["8:30", "5:00 pm"], [time(8, 30), time(17)]),
        (["2020-03", "2020-04"], pd.to_datetime(["2020-03-01", "2020-04-01"])),
        (["9007199254740992", "9007199254740993"], [2**53, 2**53 + 1]),
    ],
)
def test_levels_match_the_values_that_they_spell(levels, values):
    fitted = GentleBoostClassifier().fit(pd.DataFrame({"x": levels * 5}), [0, 1] * 5)
    frame = pd.DataFrame({"x": values})
    for X in frame, pl.from_pandas(frame), frame.to_numpy():
        assert fitted.predict(X).tolist() == [0, 1]


def test_long_levels_in_floats_are_refused():
    fitted = GentleBoostClassifier().fit([[str(2**53)], [str(2**53 + 1)]], [0, 1])
    with pytest.raises(ValueError, match="lost their last digits"):
        fitted.predict(np.array([[2.0**53]]))


@pytest.mark.parametrize(("labels", "saved"), [(["0", "1"], [0, 1]), (["0.5", "1"], [0.5, 1.0])])
def test_decimal_labels_are_saved_as_numbers(labels, saved, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        fitted = GentleBoostClassifier().fit([[1], [2]], list(map(Decimal, labels)))
    fitted.model_.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").predict([[1], [2]]).tolist() == saved


@pytest.mark.parametrize(
    ("draw", "code"),
    [
        (lambda rng: rng.normal(1100, 200, 900).round(), -200),
        (lambda rng: rng.normal(0, 5, 900), -200),
        (lambda rng: rng.exponential(200, 900).round(), -1),
        (lambda rng: rng.integers(1, 6, 900), 99),
        (lambda rng: rng.integers(18, 90, 900), 999),
        (lambda rng: np.maximum(rng.exponential(900, 900) - 500, 0), None),
        (lambda rng: np.minimum(rng.lognormal(12, 0.6, 900), 500_001), None),
        (lambda rng: rng.choice([12, 24, 36, 60], 900), None),
        (lambda rng: rng.integers(-2, 9, 900), None),
    ],
)
def test_codes_for_missing_are_told_from_real_extremes(draw, code):
    values = np.append(draw(np.random.default_rng(0)), [code or np.nan] * 100)
    assert likely_codes(values) == ({code: 100} if code else {})
