"""A frequency and a severity model, written by hand to differ in every way, and rows for them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from collaboost import AdditiveModel
from collaboost._features.calendar import calendar_feature
from collaboost._features.calendar_parts import WEEKDAYS, DatePart
from collaboost._features.feature import Feature, RareLevels
from collaboost._model.axes import IntervalAxis, KnotAxis, LevelAxis
from collaboost._model.core import term_fields
from collaboost._model.terms import Term, cuts_in_use

START = Feature("start", "date", range=(1.5e15, 1.7e15), has_missing=True)


def policies(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "area": rng.choice(np.array([*"AABCCCDE", None], object), n),
            "age": rng.choice([*range(18, 80), -1, -9, np.nan], n),
            "power": rng.integers(80, 400, n) / 2,
            "start": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "years": rng.uniform(0.2, 1, n),
        }
    )


def hand_made(features, all_axes, intercept, **fields):
    """With random effects, centred on `policies` as training leaves them."""
    rng, X = np.random.default_rng(len(all_axes)), policies()
    tables = [rng.normal(0, 0.3, [*(axis.n_cells for axis in axes), 1]) for axes in all_axes]
    terms = list(map(Term, all_axes, tables))
    cuts = cuts_in_use(terms)
    features = [replace(f, cuts=cuts.get(i, f.cuts)) for i, f in enumerate(features)]
    fields = {"link": "log", "classes": None, "match_by_name": True} | fields
    model = AdditiveModel(**term_fields(features, terms), intercept=np.array([intercept]), **fields)
    positions = model._scorer.positions(model._scorer.read(X), None)
    terms = [
        replace(t, counts=t.sum_weights(at, np.ones(len(X)))) for t, at in zip(terms, positions)
    ]
    return replace(model, terms=tuple(replace(t, values=t.values - t.mean) for t in terms))


def frequency():
    rare = RareLevels(1.0, 1.0)
    features = [
        Feature("area", "categorical", levels=tuple("ABCD"), has_missing=True, rare=rare),
        Feature("age", "numeric", range=(-9, 79), has_missing=True, special=(-1.0,)),
        START,
        Feature("years", "numeric", has_missing=True),
        calendar_feature(DatePart(2, "weekday"), START, WEEKDAYS),
    ]
    area, age = LevelAxis(0, np.array([0, 0, 1, 2])), KnotAxis(1, [20, 40, 70], (-1.0,))
    pair = LevelAxis(0, np.array([0, 1, 1, 1])), IntervalAxis(1, np.array([30.0]), (-1.0,))
    weekend = LevelAxis(4, np.array([0, 0, 0, 0, 0, 1, 1]))
    axes = [(area,), (age,), (weekend,), pair]
    fields = {"loss": {"name": "poisson"}, "exposure": "years", "info": {"target": "claims"}}
    return hand_made(features, axes, -1.0, **fields)


def severity():
    rare = RareLevels(1.0, 1.0)
    features = [
        Feature("power", "numeric", range=(40, 200)),
        START,
        Feature("age", "numeric", range=(-1, 79), has_missing=True, special=(-9.0,)),
        Feature("area", "categorical", levels=tuple("ECB"), has_missing=True, rare=rare),
        calendar_feature(DatePart(1, "weekday"), START, WEEKDAYS),
    ]
    area, age = LevelAxis(3, np.array([0, 1, 1])), IntervalAxis(2, np.array([25.0, 40]), (-9.0,))
    power, monday = KnotAxis(0, [50, 100, 100, 150]), LevelAxis(4, np.array([0, 1, 1, 1, 1, 1, 1]))
    axes = [(power,), (age,), (area,), (KnotAxis(2, [30, 60], (-9.0,)), area), (monday, power)]
    return hand_made(features, axes, 7.0, loss={"name": "gamma"}, info={"target": "amount"})
