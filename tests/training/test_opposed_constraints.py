"""A monotone constraint in the wrong direction removes a column, so it gets a warning."""

import numpy as np
import pandas as pd
import pytest

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
    CollaboostWarning,
)

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1000, 3)), columns=["rising", "bowl", "noise"])
SCORE = 0.5 * X["rising"] + 0.3 * X["bowl"] ** 2
TIMES = pd.DataFrame({"time": RNG.exponential(np.exp(-SCORE)), "event": True})
OUTCOMES = {
    "classes": (CollaboostClassifier, RNG.logistic(size=1000) < SCORE),
    "quantity": (CollaboostRegressor, 1e6 * (SCORE + RNG.normal(size=1000))),
    "survival": (CollaboostSurvival, TIMES),
}


@pytest.mark.filterwarnings("ignore:.*Check the direction")
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("outcome", OUTCOMES)
def test_only_a_column_that_runs_the_other_way_is_named(outcome, sign):
    kind, y = OUTCOMES[outcome]
    model = kind(monotone=dict.fromkeys(X, sign), random_state=0).fit(X, y).model_
    found = [each for each in model.diagnostics.get("warnings", []) if "direction" in each]
    assert len(found) == (sign < 0)
    assert all("only fall with 'rising', but in the data it rises" in each for each in found)


def test_an_edit_that_flattens_a_curve_says_so():
    model = CollaboostRegressor(interactions=0, random_state=0).fit(X, SCORE).model_
    with pytest.warns(CollaboostWarning, match="'rising' ran the other way"):
        model.make_monotone("rising", -1)
