"""`ratio_table` against glum, statsmodels and lifelines on the same cells, and its coverage."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from lifelines import CoxPHFitter

from benchmarks.common.tables import DATA
from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
)

Z = 1.959963984540054
N_TRIALS = 60


def cox(*arguments, **options):
    precise = {"precision": 1e-12, "r_precision": 1e-16}
    return CoxPHFitter().fit(*arguments, **options, fit_options=precise)


def dummies(model, X):
    """The usual coding of the model's banded curves, with a column for each line that is no
    reference. It reads `to_frame`, and nothing that the table of ratios does."""
    cells, found = model.to_frame().filter(pl.col("weight") > 0), {}
    cells = cells.unique(["term", "cell"], maintain_order=True)
    for (name,), own in cells.group_by("term", maintain_order=True):
        others = own.filter(pl.int_range(pl.len()) != pl.col("weight").arg_max())
        for cell, lower, upper in others.select("cell", "lower", "upper").rows():
            if lower is None and upper is None:
                found[name, cell] = X[name].isin(cell.split(" | "))
            else:
                low, high = -np.inf if lower is None else lower, np.inf if upper is None else upper
                found[name, cell] = X[name].between(low, high, inclusive="right")
    return pd.DataFrame(found).astype(float)


def check(name, table, lines, logs, errors, tolerance=1e-4):
    ours = {(t, c): ends for t, c, *ends in table["term", "cell", "refitted", "low", "high"].rows()}
    theirs = np.exp(np.asarray(logs)[:, None] + np.outer(errors, [0, -Z, Z]))
    gap = np.abs(np.array([ours[line] for line in lines]) / theirs - 1).max()
    print(f"{name:46} {len(lines):3} lines, largest relative difference {gap:.0e}")
    assert gap < tolerance


def rating_tables():
    rows = pd.read_csv(DATA / "counts" / "belgian_motor_counts.csv.gz").sample(
        30_000, random_state=0
    )
    X, y = rows[["coverage", "ageph", "bm", "fuel", "exposure"]], rows["target"]
    options = {"slopes": False, "interactions": 0, "random_state": 0}
    model = CollaboostRegressor(loss="poisson", exposure="exposure", **options).fit(X, y).model_
    D, offset = dummies(model, X), np.log(X["exposure"])
    lines = [("(base)", "at every reference"), *D]
    peer = GeneralizedLinearRegressor(family="poisson", alpha=0, gradient_tol=1e-7)
    logs = np.append(peer.fit(D.to_numpy(), y, offset=offset).intercept_, peer.coef_)
    errors = peer.std_errors(D.to_numpy(), y, offset=offset, robust=False)
    check("Poisson with exposure, glum", model.ratio_table(X, y), lines, logs, errors, 1e-3)
    glm = sm.GLM(y, sm.add_constant(D.to_numpy()), sm.families.Poisson(), offset=offset)
    fit = glm.fit(scale="X2", tol=1e-12)
    check("Poisson with exposure, statsmodels", model.ratio_table(X, y), lines, fit.params, fit.bse)

    rows = pd.read_csv(DATA / "regression" / "diamonds.csv.gz").sample(3000, random_state=0)
    X, y = rows[["carat", "color", "clarity"]], rows.iloc[:, -1]
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    model = CollaboostRegressor(loss="gamma", max_cells=20, **options).fit(X, y).model_
    D = dummies(model, X)
    family = sm.families.Gamma(sm.families.links.Log())
    glm = sm.GLM(y, sm.add_constant(D.to_numpy()), family)
    fit, lines = glm.fit(tol=1e-12), [("(base)", "at every reference"), *D]
    check("Gamma, statsmodels", model.ratio_table(X, y), lines, fit.params, fit.bse)
    peer = GeneralizedLinearRegressor(family="gamma", alpha=0, gradient_tol=1e-7)
    logs = np.append(peer.fit(D.to_numpy(), y, weights).intercept_, peer.coef_)
    errors = peer.std_errors(D.to_numpy(), y, sample_weight=weights, expected_information=True)
    table = model.ratio_table(X, y, sample_weight=weights)
    check("Gamma with weights, glum's sandwich", table, lines, logs, errors, 1e-3)


def clinical_tables():
    rows = pd.read_csv(DATA / "survival" / "gbsg.csv.gz")
    X, y, groups = rows.iloc[:, :-2], rows[["time", "event"]], np.arange(len(rows)) % 229
    options = {"slopes": False, "interactions": 0, "random_state": 0}
    model = CollaboostClassifier(**options).fit(X, y["event"]).model_
    D = dummies(model, X)
    logit = sm.Logit(y["event"], sm.add_constant(D.to_numpy()))
    fit, lines = logit.fit(disp=0), [("(base)", "at every reference"), *D]
    check("Odds, statsmodels", model.ratio_table(X, y["event"]), lines, fit.params, fit.bse)
    fit = logit.fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups})
    errors = fit.bse * np.sqrt((len(X) - len(lines)) / (len(X) - 1))  # Stata's further factor
    table = model.ratio_table(X, y["event"], groups=groups)
    check("Odds with groups, statsmodels", table, lines, fit.params, errors)

    for strata in None, "meno":
        model = CollaboostSurvival(strata=strata, **options).fit(X, y).model_
        D = dummies(model, X)
        frame = y.join(D.set_axis(map(str, range(D.shape[1])), axis=1))
        frame = frame.join(X[strata]) if strata else frame
        fit = cox(frame, "time", "event", strata=strata)
        name = f"Hazards, strata={strata}, lifelines"
        check(name, model.ratio_table(X, y), [*D], fit.params_, fit.standard_errors_)
    # lifelines' score residuals take no account of ties.
    y = frame[["time", "event"]] = y.assign(time=y["time"] + np.arange(len(y)) / 1000)
    fit = cox(frame.assign(g=groups), "time", "event", strata="meno", cluster_col="g")
    errors = fit.standard_errors_ * np.sqrt(229 / 228)
    table = model.ratio_table(X, y, groups=groups)
    check("Hazards with groups, lifelines", table, [*D], fit.params_, errors)

    model = CollaboostSurvival(interactions=0, random_state=0).fit(X[["nodes"]], y).model_
    knots = model.terms[0].axes[0].knots
    pieces = {f"p{a}": X["nodes"].clip(a, b) / 5 for a, b in pairwise(knots)}
    fit = cox(y.assign(**pieces), "time", "event")
    table = model.ratio_table(X, y, steps={"nodes": 5})
    lines = table.filter(pl.col("cell").str.starts_with("for each"))["term", "cell"].rows()
    check("Hazards for a step of 5, lifelines", table, lines, fit.params_, fit.standard_errors_)


def three_classes():
    rows = pd.read_csv(DATA / "multiclass" / "contraceptive.csv.gz")
    X, y = rows.iloc[:, :-1], rows.iloc[:, -1]
    options = {"slopes": False, "interactions": 0, "max_cells": 12, "random_state": 0}
    model = CollaboostClassifier(**options).fit(X, y).model_
    D, (first, _, last) = dummies(model, X), model.classes
    fit = sm.MNLogit(y, sm.add_constant(D.to_numpy())).fit(disp=0)
    table = model.ratio_table(X, y).filter(pl.col("class") == f"{last} against {first}")
    lines = [("(base)", "at every reference"), *D]
    check("Three classes, statsmodels", table, lines, fit.params[1], fit.bse[1])


def coverage():
    """The whole procedure on each sample: training, and then the table on the same rows."""
    rng, effects = np.random.default_rng(0), {"A": 0.0, "B": 0.5, "C": -0.6, "D": 1.0}
    hits = {"from rows": [], "from training": []}
    for _ in range(N_TRIALS):
        X = pd.DataFrame(
            {"area": rng.choice(list(effects), 2000), "age": rng.uniform(20, 80, 2000)}
        )
        X["smoker"] = rng.random(2000) < np.where(X["area"] == "A", 0.2, 0.5)
        scores = X["area"].map(effects) + 0.03 * (X["age"] - 50) + 0.7 * X["smoker"] - 1
        y = rng.random(2000) < 1 / (1 + np.exp(-scores))
        estimator = CollaboostClassifier(confidence_intervals=True, interactions=0, random_state=0)
        model = estimator.fit(X, y).model_
        bases = {"area": "A", "smoker": False, "age": 50}
        for name, rows in ("from rows", (X, y)), ("from training", ()):
            table = model.ratio_table(*rows, bases=bases).filter(kind="level")
            for term, cell, low, high in table["term", "cell", "low", "high"].rows():
                if term == "smoker" or cell in effects:
                    hits[name].append(low <= np.exp(effects.get(cell, 0.7)) <= high)
    for name, own in hits.items():
        print(f"Coverage of 95% intervals {name}: {np.mean(own):.1%} of {len(own)}")
        assert np.mean(own) > 0.9


def main():
    rating_tables()
    clinical_tables()
    three_classes()
    coverage()
