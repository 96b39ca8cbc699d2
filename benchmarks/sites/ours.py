"""A fit across sites, against pooling their rows and against what they could do without it."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    OneHotEncoder,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)

from benchmarks.common import tables
from benchmarks.common.results import add
from collaboost import CollaboostClassifier, CollaboostRegressor, sites

REAL = {"heart": "log", "gusto": "log", "randhie": "poisson", "stackoverflow": "squared"}
DEALT = {"gusto_sample": "log", "adult": "log", "california_housing": "squared"}
N_DEALT_SITES, LARGEST_OVER_SMALLEST = (17, 34), 10
N_FOLDS, SAMPLE_ROWS = 5, 10_000
MOST_CODES = 10  # A GLM takes a column with no more values than this as levels.
TAIL = 0.005
ESTIMATORS = {
    "log": CollaboostClassifier(n_jobs=1, random_state=0),
    "poisson": CollaboostRegressor(loss="poisson", n_jobs=1, random_state=0),
    "squared": CollaboostRegressor(n_jobs=1, random_state=0),
}
GLMS = {
    "log": (LogisticRegression(solver="newton-cholesky"), "C", np.logspace(-3, 3, 7)),
    "poisson": (PoissonRegressor(solver="newton-cholesky"), "alpha", np.logspace(-5, 1, 7)),
    "squared": (Ridge(), "alpha", np.logspace(-3, 3, 7)),
}


class Study(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    site: np.ndarray
    loss: str

    def take(self, rows):
        return Study(self.X[rows], self.y[rows], self.site[rows], self.loss)

    def by_site(self):
        return {str(name): self.take(self.site == name) for name in np.unique(self.site)}


class MeasuredSite(sites.Site):
    """Its log has only the replies, and a request may be larger."""

    largest_message = 0

    def answer(self, request):
        reply = super().answer(request)
        sizes = (len(json.dumps(message)) for message in (request, reply))
        self.largest_message = max(self.largest_message, *sizes)
        return reply


def real(name):
    frame = pd.read_csv(tables.DATA / "sites" / f"{name}.csv.gz")
    site, y = frame.iloc[:, 0].to_numpy(str), frame.iloc[:, -1].to_numpy()
    return Study(frame.iloc[:, 1:-1], y, site, REAL[name])


def dealt(name, n_sites):
    if name == "gusto_sample":
        table = real("gusto")
        table = table.take(np.random.default_rng(0).permutation(len(table.y)) < SAMPLE_ROWS)
    else:
        table = tables.load(name)
    sizes = np.geomspace(1, LARGEST_OVER_SMALLEST, n_sites)
    site = np.random.default_rng(0).choice(n_sites, len(table.y), p=sizes / sizes.sum())
    return Study(table.X, table.y, site.astype(str), DEALT[name])


def folds_within(site):
    rng, folds = np.random.default_rng(0), np.empty(len(site), int)
    for name in np.unique(site):
        folds[site == name] = rng.permutation((site == name).sum()) % N_FOLDS
    return folds


def row_losses(loss, y, scores):
    """From scores before the link."""
    if loss == "log":
        return np.logaddexp(0, scores) - y * scores
    if loss == "poisson":
        return 2 * (xlogy(y, y) - y * scores - y + np.exp(scores))
    return (y - scores) ** 2


def glm_scores(train, X, with_splines):
    """Far-out numbers are clipped, gaps are marked, and the penalty is chosen inside `train`."""
    numbers = [c for c in train.X.select_dtypes("number") if train.X[c].nunique() > MOST_CODES]
    levels = [column for column in train.X if column not in numbers]
    low, high = train.X[numbers].quantile(TAIL), train.X[numbers].quantile(1 - TAIL)

    def prepared(frame):
        return frame[numbers].clip(low, high, axis=1).join(frame[levels].astype(str))

    parts = [
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (MissingIndicator(error_on_new=False), numbers),
        (OneHotEncoder(handle_unknown="ignore"), levels),
    ]
    if with_splines:
        for scale in "passthrough", QuantileTransformer(n_quantiles=100, random_state=0):
            curves = make_pipeline(SimpleImputer(strategy="median"), scale, SplineTransformer(8))
            parts.append((curves, numbers))
    design = make_column_transformer(*parts, sparse_threshold=0)

    def scores(glm, matrix):
        return matrix @ glm.coef_.ravel() + glm.intercept_

    glm, penalty, values = GLMS[train.loss]
    search = GridSearchCV(
        glm,
        {penalty: values},
        scoring=lambda glm, matrix, y: -row_losses(train.loss, y, scores(glm, matrix)).mean(),
        cv=KFold(N_FOLDS, shuffle=True, random_state=0),
        error_score="raise",
    ).fit(design.fit_transform(prepared(train.X)), train.y)
    return scores(search.best_estimator_, design.transform(prepared(X)))


def pooled(train):
    return clone(ESTIMATORS[train.loss]).fit(train.X, train.y).model_


def across_sites(train, site_intercepts=False):
    """With the bytes of its largest message."""
    held = {name: MeasuredSite(own.X, own.y) for name, own in train.by_site().items()}
    fitted = sites.fit(clone(ESTIMATORS[train.loss]), held, site_intercepts=site_intercepts)
    return fitted.model_, max(site.largest_message for site in held.values())


def measure_fold(train, test, is_real):
    """Each method's scores of the test rows, and the sizes of things."""
    whole, (shared, largest_message), by_site = pooled(train), across_sites(train), train.by_site()
    own = {name: pooled(rows).decision_function(test.X) for name, rows in by_site.items()}
    scores = {
        "pooled": whole.decision_function(test.X),
        "sites": shared.decision_function(test.X),
        "alone": np.select([test.site == name for name in own], list(own.values())),
        "mean": np.average(list(own.values()), 0, [len(rows.y) for rows in by_site.values()]),
        "glm": glm_scores(train, test.X, with_splines=False),
        "splines": glm_scores(train, test.X, with_splines=True),
    }
    if is_real:
        model, _ = across_sites(train, site_intercepts=True)
        scores["intercepts"] = model.decision_function(test.X.assign(site=test.site))
    sizes = {
        "cells": shared.n_cells,
        "pooled_cells": whole.n_cells,
        "round_trips": shared.info["round_trips"],
        "largest_message": largest_message,
    }
    return pd.DataFrame({k: row_losses(test.loss, test.y, v) for k, v in scores.items()}), sizes


def measure(study, is_real):
    folds, site_rows = folds_within(study.site), np.unique(study.site, return_counts=True)[1]
    tested = range(N_FOLDS if is_real or len(study.y) <= SAMPLE_ROWS else 1)
    splits = ((study.take(folds != fold), study.take(folds == fold)) for fold in tested)
    losses, sizes = zip(*(measure_fold(train, test, is_real) for train, test in splits))
    losses, sizes = pd.concat(losses), pd.DataFrame(sizes)
    return {
        "is_real": is_real,
        "sites": len(site_rows),
        "site_rows": [int(site_rows.min()), int(site_rows.max())],
        "losses": losses.mean().to_dict(),
        "standard_error": (losses["sites"] - losses["pooled"]).sem(),
        **sizes[["cells", "pooled_cells"]].mean(),
        **sizes[["round_trips", "largest_message"]].max(),
    }


def main(*names):
    for name in names or [*REAL, *DEALT]:
        studies = [real(name)] if name in REAL else [dealt(name, n) for n in N_DEALT_SITES]
        add("sites", "tables", name, [measure(study, name in REAL) for study in studies])
