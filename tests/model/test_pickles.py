"""Pickles of earlier releases open whole, and new ones do not depend on the package's layout."""

import copy
import json
import pickle
import pickletools
from dataclasses import fields
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from model.kinds import KINDS, model_of
from model.marks import UNUSUAL_ROWS
from model.own_model import OwnModel
from support import applicants, python

import collaboost
from collaboost import AdditiveModel, CollaboostRegressor, GentleBoostClassifier

pytestmark = UNUSUAL_ROWS
STORED = Path(__file__).parent / "released" / "v1"
EXPECTED = json.loads((STORED / "pickles" / "expected.json").read_text())
ROWS = pl.read_csv(STORED / "rows.csv", try_parse_dates=True)
SECOND = STORED.with_name("v2")
SECOND_EXPECTED = json.loads((SECOND / "pickles" / "expected.json").read_text())
SECOND_ROWS = pl.read_csv(SECOND / "rows.csv", try_parse_dates=True)


def stored(name, folder=STORED):
    return pickle.loads((folder / "pickles" / f"{name}.pickle").read_bytes())


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("again", [False, True], ids=["as stored", "pickled again"])
@pytest.mark.parametrize("name", EXPECTED)
def test_an_estimator_of_the_first_release(name, again, tmp_path):
    estimator, expected = stored(name), EXPECTED[name]
    if again:
        estimator = pickle.loads(pickle.dumps(estimator))
    assert_close(estimator.model_.decision_function(ROWS), expected["scores"])
    assert estimator.predict(ROWS).tolist() == pytest.approx(expected["predictions"])
    assert_close(estimator.feature_importances_, expected["importances"])
    X, y, logit = applicants(120)
    is_bad = y == "bad"
    targets = {"subbagged": is_bad, "sclb": is_bad * 1, "multiclass": np.digitize(logit, [0, 2])}
    y = (targets | {"huber": logit, "poisson": abs(logit)}).get(name, y)
    metrics = estimator.model_.evaluate(X, y)["metrics"]
    assert {key: metrics[key] for key in expected["metrics"]} == pytest.approx(expected["metrics"])
    if "stumps" in expected:
        assert json.loads(json.dumps(estimator.stumps_[0])) == expected["stumps"]
        assert_close(estimator.member_scores(ROWS), expected["member_scores"])
        stages = estimator.staged_decision_function(ROWS[:3], by="member")
        assert_close(list(stages), expected["stages"])
    else:
        assert estimator.oob_score_ == expected["oob_score"]
    estimator.model_.save(tmp_path / "model.json")
    assert_close(
        collaboost.load(tmp_path / "model.json").decision_function(ROWS), expected["scores"]
    )
    assert repr(estimator) and len(estimator.fit(X, y).predict(ROWS)) == len(ROWS)


def test_a_model_and_its_parts_of_the_first_release():
    parts = stored("parts")
    assert_close(parts["model"].decision_function(ROWS), EXPECTED["binary"]["scores"])
    assert not parts["model"].terms[0].values.flags.writeable
    assert json.loads(json.dumps(parts["stumps"][0])) == EXPECTED["wclb"]["stumps"]
    assert parts["unfitted"].get_params() == CollaboostRegressor(max_rounds=7).get_params()


@pytest.mark.parametrize("name", SECOND_EXPECTED)
def test_an_estimator_of_the_second_release(name):
    estimator, expected = stored(name, SECOND), SECOND_EXPECTED[name]
    model = estimator.model_
    assert_close(model.decision_function(SECOND_ROWS), expected["scores"])
    assert estimator.predict(SECOND_ROWS).tolist() == pytest.approx(expected["predictions"])
    assert_close(estimator.feature_importances_, expected["importances"])
    assert (model.term_names, model.n_cells) == (expected["terms"], expected["n_cells"])
    assert repr(estimator) and str(model)


def test_what_else_the_second_release_pickled():
    rows, expected = SECOND_ROWS, SECOND_EXPECTED
    ends = stored("declared", SECOND).model_.explain_interval(rows[2:6])
    assert_close(ends, expected["declared"]["explain_interval"])
    assert stored("scorecard", SECOND).points(rows).tolist() == expected["declared"]["points"]
    ends = stored("model", SECOND).predict_interval(rows)
    assert_close(ends, expected["calendar"]["predict_interval"])
    chances = stored("survival", SECOND).model_.predict_survival(rows, [0.5, 2])
    assert_close(chances, expected["survival"]["predict_survival"])
    assert_close(stored("wclb", SECOND).member_scores(rows), expected["wclb"]["member_scores"])


@pytest.mark.parametrize("has_predicted", [False, True])
@pytest.mark.parametrize("name", ["calendar", "declared", "survival"])
def test_a_subclass_of_the_second_release(name, has_predicted):
    old, expected = stored("subclass", SECOND)[name, has_predicted], SECOND_EXPECTED[name]
    for model in old, pickle.loads(pickle.dumps(old)):
        assert (type(model), model.owner) == (OwnModel, "me")
        assert_close(model.decision_function(SECOND_ROWS), expected["scores"])
        assert (model.term_names, model.n_cells) == (expected["terms"], expected["n_cells"])
        if name == "calendar":
            assert_close(model.predict_interval(SECOND_ROWS), expected["predict_interval"])
        if name == "declared" and has_predicted:
            assert_close(model.explain_interval(SECOND_ROWS[2:6]), expected["explain_interval"])


@pytest.mark.parametrize("kind", ["sloped_intervals", "declared"])
def test_what_a_model_caches_is_never_saved(kind):
    """skops saves `__getstate__`, and so does pickle for a subclass."""
    fresh = pickle.loads(pickle.dumps(model_of(kind)))
    own = OwnModel(**{each.name: getattr(fresh, each.name) for each in fields(fresh)})
    before = pickle.dumps(own)
    assert len(own.reasons(applicants(5)[0])) and str(own) and own.to_sql()
    assert pickle.dumps(own) == before and b"collaboost._" not in before


def test_an_old_pickle_opens_before_anything_is_imported():
    path = STORED / "pickles" / "sclb.pickle"
    code = f"import pickle; print(len(pickle.load(open({str(path)!r}, 'rb')).stumps_))"
    assert python(code).stdout == "3\n"


@pytest.mark.parametrize("name", EXPECTED)
def test_a_new_pickle_names_one_module_of_ours(name):
    words = (word for _, word, _ in pickletools.genops(pickle.dumps(stored(name))))
    assert {w for w in words if str(w).startswith("collaboost.")} == {"collaboost._pickles"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_unpickles_as_its_file_would_load(kind, tmp_path):
    model_of(kind).save(tmp_path / "first")
    pickle.loads(pickle.dumps(model_of(kind))).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_what_no_file_can_hold_still_pickles():
    labels = [date(2020, 1, 1), date(2021, 1, 1)]
    model = GentleBoostClassifier().fit([[1], [2]], labels).model_
    model.info["owner"] = {"a", "set"}
    again = pickle.loads(pickle.dumps(model))
    assert again.predict([[1], [2]]).tolist() == labels and again.info["owner"] == {"a", "set"}


def test_a_subclass_keeps_its_type():
    class OwnEstimator(GentleBoostClassifier):
        pass

    estimator = copy.deepcopy(OwnEstimator().fit([[1], [2]], [0, 1]))
    parts = {each.name: getattr(estimator.model_, each.name) for each in fields(AdditiveModel)}
    model = copy.deepcopy(OwnModel(**parts))
    assert (type(estimator), type(model)) == (OwnEstimator, OwnModel)
    assert model.predict([[2]]).tolist() == [1] and len(estimator.stumps_[0]) == 100
