"""How often 95% confidence intervals hold the true curve, in simulations."""

import warnings

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy import special

from benchmarks.common.results import write
from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostSurvival

REPEATS = {500: 40, 5000: 16}
SHAPES = "smooth", "stepped", "kinked"


def uniform_columns(rng, n_rows):
    X = rng.uniform(size=(n_rows, 5))
    a, b, c, d, _ = X.T
    return X, [np.sin(2 * np.pi * a), 1.2 * (b > 0.4) - 0.8 * (b > 0.75), 3 * (c - 0.5).clip(0), d]


def correlated_columns(rng, n_rows):
    """The columns are normal or skewed, and correlate by 0.3."""
    X = 0.7**0.5 * rng.normal(size=(n_rows, 6)) + 0.3**0.5 * rng.normal(size=(n_rows, 1))
    a, b, c = X.T[:3].copy()
    X[:, 1] = np.exp(b)
    return X, [
        1.5 * np.exp(-(a**2)) + 0.3 * a,
        0.5 * np.floor(4 * special.ndtr(b)),
        np.abs(c - 0.3),
    ]


def outcome(kind, scores, rng):
    if kind == "two classes":
        return CollaboostClassifier(), rng.random(len(scores)) < special.expit(scores)
    if kind == "counts":
        return CollaboostRegressor(loss="poisson"), rng.poisson(np.exp(scores))
    if kind == "survival":
        times, ends = rng.exponential(np.exp(-scores)), rng.exponential(2, len(scores))
        return CollaboostSurvival(), pl.DataFrame(
            {"time": times.clip(0, ends), "event": times < ends}
        )
    return CollaboostRegressor(), scores + rng.normal(0, NOISE[kind], len(scores))


NOISE = {"noise of 0.3": 0.3, "noise of 1": 1.0, "noise of 3": 3.0}
SETTINGS = [
    *((uniform_columns, kind) for kind in ("two classes", *NOISE)),
    *((correlated_columns, kind) for kind in ("two classes", "noise of 1", "counts", "survival")),
]


def simulate(curves, kind, n_rows, seed):
    """For each shape, the share of rows that are covered and the mean width, or NaN if no term."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(1000 + seed)
    X, effects = curves(rng, n_rows)
    effects = [each - each.mean() for each in effects]
    estimator, y = outcome(kind, sum(effects), rng)
    estimator.set_params(confidence_intervals=True, n_jobs=1, random_state=seed)
    model = estimator.fit(X, y).model_
    found, ends = np.full((2, len(SHAPES)), np.nan), model.explain_interval(X)
    for column, truth in enumerate(effects[: len(SHAPES)]):
        if (name := f"x{column}") in model.term_names:
            low, high = (each[:, model.term_names.index(name)] for each in ends)
            found[:, column] = np.mean((low <= truth) & (truth <= high)), np.mean(high - low)
    return found


def main():
    results = []
    for curves, kind in SETTINGS:
        for n_rows, n_repeats in REPEATS.items():
            runs = Parallel(-1)(
                delayed(simulate)(curves, kind, n_rows, s) for s in range(n_repeats)
            )
            coverage, widths = np.nanmean(runs, axis=0)
            setting = {"columns": curves.__name__.split("_")[0], "outcome": kind, "rows": n_rows}
            results.append({**setting, **dict(zip(SHAPES, coverage)), "width": widths.mean()})
            print(results[-1], flush=True)
    write("confidence", {"settings": results})
