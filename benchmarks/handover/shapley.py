"""`to_shap` against shap's exact explainer, on a model with pairs, slopes and a date."""

import numpy as np
import pandas as pd
import shap

from collaboost import CollaboostRegressor


def frame(numbers):
    a, b, area, day = numbers.T
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    areas = np.array([*"ABC"])[area.astype(int)]
    return pd.DataFrame({"a": a, "b": b, "area": areas, "day": days})


def main():
    rng = np.random.default_rng(0)
    numbers = np.column_stack([rng.normal(size=(3000, 2)), rng.integers(0, [3, 1000], (3000, 2))])
    numbers[:, 1] += numbers[:, 0]
    X = frame(numbers)
    y = X["a"] * X["b"] + (X["day"].dt.day_of_week > 4) * (1 + 2 * (X["area"] == "A"))
    pairs = [("a", "b"), ("area", "day (weekday)")]
    estimator = CollaboostRegressor(interactions=pairs, random_state=0)
    model = estimator.fit(X, y + rng.normal(size=3000)).model_
    assert sum(len(term.axes) == 2 for term in model.terms) == 2

    # The model's own counts are not exact: a thin cell's rows are counted in another.
    for background, tolerance in (None, 0.02), (X, 1e-6):
        masker = shap.maskers.Independent(numbers, max_samples=len(numbers))
        exact = shap.explainers.Exact(lambda each: model.decision_function(frame(each)), masker)
        theirs = exact(numbers[:20], silent=True)
        ours = model.to_shap(X[:20], background=background)
        gap = max(
            abs(theirs.values - ours.values).max(), abs(theirs.base_values - ours.base_values).max()
        )
        rows = "the model's counts" if background is None else "the training rows"
        print(f"Against {rows}, the largest difference is {gap:.0e}")
        assert gap < tolerance
