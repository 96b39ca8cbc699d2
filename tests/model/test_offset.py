"""A model that was trained with an offset never takes it for 0 unasked."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from collaboost import CollaboostClassifier, CollaboostRegressor, report

RNG = np.random.default_rng(0)
X = pd.DataFrame({"id": np.arange(300) % 3, "x": RNG.normal(size=300)})
OFFSET = RNG.normal(size=300)
y = X["x"] + OFFSET + RNG.normal(size=300)


@pytest.fixture(scope="module")
def model():
    options = {"prediction_intervals": True, "random_state": 0}
    return CollaboostRegressor(**options).fit(X, y, offset=OFFSET).model_


ROADS = {
    "predict": lambda model, **given: model.predict(X, **given),
    "scores": lambda model, **given: model.decision_function(X, **given),
    "intervals": lambda model, **given: model.predict_interval(X, **given),
    "reasons": lambda model, **given: model.reasons(X, **given).rows(),
    "evaluate": lambda model, **given: model.evaluate(X, y, **given)["metrics"],
    "recalibrate": lambda model, **given: model.recalibrate(X, y, **given).intercept,
}


@pytest.mark.parametrize("road", ROADS.values(), ids=ROADS)
def test_scoring_needs_the_offset_or_one_number(model, road):
    with pytest.raises(ValueError, match="trained with an offset.*offset=0"):
        road(model)
    np.testing.assert_equal(road(model, offset=0), road(model, offset=np.zeros(300)))


def test_so_do_pictures_exports_and_cross_validation(model, tmp_path):
    for road in (
        lambda: report.write_report(model, tmp_path / "report.html", X),
        lambda: report.plot_explanation(model, X),
        model.to_sql,
        lambda: cross_val_score(
            CollaboostRegressor(), X, y, params={"offset": OFFSET}, error_score="raise"
        ),
    ):
        with pytest.raises(ValueError, match="trained with an offset"):
            road()
    assert "offset" in [each.name for each in model.to_onnx().graph.input]


def test_one_number_serves_every_class_and_every_row_of_a_query(model, database):
    fitted = CollaboostClassifier(random_state=0)
    fitted.fit(X, np.digitize(y, [-1, 1]), offset=np.zeros((300, 3)))
    np.testing.assert_allclose(fitted.predict_proba(X, offset=2), fitted.predict_proba(X, offset=0))
    found = database.run(model.to_sql(dialect=database.dialect, offset=-1.5), X[:1])
    np.testing.assert_allclose(found["prediction"], model.predict(X[:1], offset=0) - 1.5)
