"""Models with sloped terms of every shape, made by hand on the columns of a fitted one."""

import warnings
from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
from support import applicants

from collaboost import CollaboostClassifier, CollaboostRegressor
from collaboost._features.calendar import calendar_feature
from collaboost._features.calendar_parts import DatePart
from collaboost._features.validation import encode, match_columns
from collaboost._model.axes import IntervalAxis, KnotAxis, axis_of
from collaboost._model.confidence import Confidence, Estimate
from collaboost._model.core import term_fields
from collaboost._model.distributions import score_distributions
from collaboost._model.terms import Term, cuts_in_use

AMOUNT, AGE, INCOME, OWNER, PURPOSE, OPENED, ONLINE, TIME_OF_YEAR = range(8)
CODES, DAY = (30.0, 31.0), 86_400e6
SLOPED_KINDS = ["sloped_binary", "sloped_multiclass", "sloped_poisson", "sloped_intervals"]


def encoded(features, X):
    return encode(match_columns(X, features, True, "A test"), features)


def counted_term(axes, values, features, X):
    """With counts from the rows, centred on them, and with 0 in the cells of unseen values."""
    term = Term(tuple(axes), np.array(values, float).reshape(*(a.n_cells for a in axes), -1))
    counts = term.sum_weights(term.locate(features, encoded(features, X)), np.ones(len(X)))
    values = term.values - replace(term, counts=counts).mean
    for along, axis in enumerate(axes):
        np.moveaxis(values, along, 0)[axis.n_in_training(features[axis.feature]) :] = 0
    return Term(term.axes, values, counts)


def with_terms(model, features, terms, intervals=None):
    cuts = cuts_in_use([*terms, *(intervals.terms if intervals else ())])
    features = [replace(f, cuts=cuts.get(i, np.empty(0))) for i, f in enumerate(features)]
    fields = term_fields(features, terms, intervals)
    model = replace(model, **fields, info=dict(model.info), diagnostics=deepcopy(model.diagnostics))
    scores = model.decision_function(applicants(400)[0]).reshape(400, -1)
    model.diagnostics["distributions"]["scores"] = score_distributions(scores, np.ones(400))
    return model


@cache
def _fitted(kind):
    X, y, logit = applicants(400)
    options = {"special_values": {"age": CODES}, "interactions": 0, "calendar": False}
    options |= {"max_rounds": 5, "random_state": 0}
    estimator, target = {
        "sloped_binary": (CollaboostClassifier(**options), y),
        "sloped_multiclass": (CollaboostClassifier(**options), np.digitize(logit, [0, 2])),
        "sloped_poisson": (CollaboostRegressor(loss="poisson", **options), np.abs(logit)),
        "sloped_intervals": (CollaboostRegressor(prediction_intervals=True, **options), logit),
    }[kind]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The loss was still falling")
        return estimator.fit(X, target).model_


def features_of(model):
    source = DatePart(OPENED, "time of year")
    return [*model.features, calendar_feature(source, model.features[OPENED], ())]


def model_with(kind, *tables):
    """From pairs of axes and their values."""
    model, X = _fitted(kind), applicants(400)[0]
    features = features_of(model)
    terms = [counted_term(axes, values, features, X) for axes, values in tables]
    has_calendar = any(TIME_OF_YEAR in term.features for term in terms)
    return with_terms(model, features[: TIME_OF_YEAR + has_calendar], terms)


def random_knots(rng, feature, index, most):
    """Among the column's round values, with jumps anywhere."""
    (low, high), step = feature.range, DAY if feature.kind == "date" else 1
    choices = np.arange(np.ceil(low / step), high / step) * step
    knots = np.sort(rng.choice(choices, rng.integers(2, most + 1), replace=False))
    return KnotAxis(index, knots.repeat(1 + (rng.random(len(knots)) < 0.3)), feature.special)


@cache
def sloped_model(kind, seed=0, most_knots=4):
    model, X, rng = _fitted(kind), applicants(400)[0], np.random.default_rng(seed)
    features = features_of(model)

    def knots(index):
        return random_knots(rng, features[index], index, most_knots)

    def term(*axes, n_outputs=model.intercept.size):
        values = rng.normal(0, 0.5, (*(axis.n_cells for axis in axes), n_outputs))
        return counted_term(axes, values, features, X)

    def with_confidence(term):
        finer = [knots(a.feature) if isinstance(a, KnotAxis) else a for a in term.axes]
        shape = *(axis.n_cells for axis in finer), 1
        pointwise = Estimate(rng.normal(0, 0.1, shape), rng.uniform(0.1, 0.2, shape))
        by_cell = Estimate(term.values, np.where(term.counts[..., None] > 0, 0.1, np.inf))
        return replace(term, confidence=Confidence(tuple(finer), pointwise, by_cell, 380.5))

    purposes = axis_of(PURPOSE, features[PURPOSE])[0]
    terms = [
        term(KnotAxis(AMOUNT, np.array([0, 2500.5, 12_000]))),
        *(term(knots(index)) for index in (AGE, INCOME, OPENED, TIME_OF_YEAR)),
        term(axis_of(OWNER, features[OWNER])[0]),
        term(knots(AGE), knots(INCOME)),
        term(knots(AMOUNT), purposes),
        term(IntervalAxis(AGE, np.array([45.0]), CODES), knots(OPENED)),
    ]
    if kind == "sloped_binary":
        terms = list(map(with_confidence, terms))
    spread = term(knots(AGE), n_outputs=1), term(knots(AMOUNT), knots(INCOME), n_outputs=1)
    intervals = model.intervals and model.intervals._replace(terms=spread)
    return with_terms(model, features, terms, intervals)
