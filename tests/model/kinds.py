"""A small model of each kind. Run as a script, it stores those of a new format version."""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from model.slopes import SLOPED_KINDS, sloped_model
from support import applicants

import collaboost
from collaboost._model.export.document import VERSION

FIRST_KINDS = ["gentle", "subbagged", "wclb", "sclb", "binary", "multiclass", "squared", "poisson"]
KINDS = [
    *FIRST_KINDS,
    "survival",
    "intervals",
    "gamma_intervals",
    "quantile",
    "calendar",
    "declared",
    *SLOPED_KINDS,
]


@cache
def model_of(kind):
    if kind in SLOPED_KINDS:
        return sloped_model(kind)
    X, y, logit = applicants(400)
    paper = {"n_rounds": 25, "n_members": 3, "random_state": 0}
    pairs = [("age", "owner"), ("income", "purpose"), ("opened", "online")]
    default = {"interactions": pairs, "max_bins": 6, "slopes": False, "random_state": 0}
    intervals = {"prediction_intervals": True, **default}
    noise = np.random.default_rng(0).normal(size=400) * np.where(y == "bad", 1, 0.1)
    times = pd.DataFrame({"time": np.exp(noise - logit), "event": np.arange(400) % 3 > 0})
    opened = X["opened"].dt
    seasons = 3 * (opened.day_of_week > 4) + 3 * np.sin(opened.day_of_year / 58)
    with_seasons = intervals | {"interactions": [("opened (weekday)", "opened (time of year)")]}
    declared = {
        "confidence_intervals": True,
        "special_values": {"age": [30, 31], "income": [0.1]},
        "cuts": {"amount": [2e3]},
    }
    if kind == "declared":
        X.loc[::9, "income"] = 0.1
    estimator, target = {
        "declared": (collaboost.CollaboostClassifier(**default, **declared), y),
        "calendar": (collaboost.CollaboostRegressor(**with_seasons), logit + seasons + noise),
        "survival": (collaboost.CollaboostSurvival(**default), times),
        "intervals": (collaboost.CollaboostRegressor(**intervals), logit + 5 * noise),
        "gamma_intervals": (
            collaboost.CollaboostRegressor(loss="gamma", **intervals),
            times["time"],
        ),
        "quantile": (
            collaboost.CollaboostRegressor(loss="quantile", link="log", **default),
            times["time"],
        ),
        "gentle": (collaboost.GentleBoostClassifier(n_rounds=40), y == "bad"),
        "subbagged": (collaboost.SubbaggedGentleBoostClassifier(**paper), (y == "bad") - 0.5),
        "wclb": (collaboost.WCLBClassifier(**paper), y),
        "sclb": (collaboost.SCLBClassifier(**paper), np.where(y == "bad", -1, 1)),
        "binary": (collaboost.CollaboostClassifier(**default), y),
        "multiclass": (collaboost.CollaboostClassifier(**default), np.digitize(logit, [0, 2])),
        "squared": (collaboost.CollaboostRegressor(**default), 100 * logit),
        "poisson": (collaboost.CollaboostRegressor(loss="poisson", **default), np.abs(logit)),
    }[kind]
    return estimator.fit(X, target).model_


if __name__ == "__main__":
    folder = Path(__file__).parent / "released" / f"v{VERSION}"
    folder.mkdir(parents=True)  # A released version is never rewritten.
    rows = applicants(30, seed=1)[0]
    rows.loc[0, "purpose"], rows.loc[1, "amount"] = "unseen", np.nan
    rows.to_csv(folder / "rows.csv", index=False)
    expected = {}
    for name in KINDS:
        model_of(name).save(folder / f"{name}.json")
        scores, predictions = model_of(name).decision_function(rows), model_of(name).predict(rows)
        expected[name] = {"scores": scores.tolist(), "predictions": predictions.tolist()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
