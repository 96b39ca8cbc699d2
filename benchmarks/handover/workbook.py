"""Recompute workbooks with LibreOffice, and fail unless they match Python.

It needs `soffice` and openpyxl. Rows are typed at and beside every cut and knot, at every level,
and with each column blank. NAME is one of `CASES`.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from model.kinds import model_of
from model.typed_rows import AWKWARD_LEVELS, converted, edge_rows, in_python, recomputed
from support import applicants

from benchmarks.common.tables import DATA
from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostSurvival

MOST_ROWS, TOLERANCE = 400, 1e-9


def credit():
    X = pd.read_csv(DATA / "suite/german_credit.csv")
    y = X.pop("class")
    model = CollaboostClassifier(random_state=0).fit(X[:700], y[:700]).model_
    return model, X[700:], y[700:], {"positive": "bad"}


def tariff():
    X = pd.read_csv(DATA / "counts/belgian_motor_counts.csv.gz").sample(30_000, random_state=0)
    y = X.pop("target")
    estimator = CollaboostRegressor(loss="poisson", exposure="exposure", random_state=0)
    return estimator.fit(X, y).model_, X, y, {}


def survival(strata=None):
    X = pd.read_csv(DATA / "survival/colon.csv.gz")
    y = pd.concat([X.pop("time"), X.pop("event")], axis=1)
    model = CollaboostSurvival(strata=strata, random_state=0).fit(X, y).model_
    return model, X, y, {"horizon": 1825}


def awkward():
    rng, n_rows = np.random.default_rng(0), 3000
    picks = rng.integers(0, len(AWKWARD_LEVELS), n_rows)
    X = pd.DataFrame(
        {
            "=level": np.array(AWKWARD_LEVELS)[picks],
            "single": rng.integers(0, 12, n_rows).astype(np.float32) / np.float32(10),
            "sum": rng.integers(0, 12, n_rows) * 0.15,
            "wait": pd.to_timedelta(rng.integers(0, 200_000, n_rows), "s"),
            "at": pd.Timestamp("1965-01-01")
            + pd.to_timedelta(rng.integers(0, 10**7, n_rows), "min"),
            "flag": rng.integers(0, 2, n_rows),
        }
    )
    y = picks + 9 * X["single"] + 9 * X["sum"] + X["wait"].dt.days * 4 + X["at"].dt.hour + X["flag"]
    estimator = CollaboostRegressor(simplify=False, interactions=0, max_bins=16, random_state=0)
    return estimator.fit(X, y, offset=rng.normal(size=n_rows)).model_, X, None, {}


def quantiles():
    X, _, logit = applicants(400)
    estimator = CollaboostRegressor(loss="quantile", quantile=[0.45, 0.5, 0.55], random_state=0)
    return estimator.fit(X, logit).model_, X, logit, {}


def made_up(kind):
    model = model_of(kind)
    options = {"positive": model.classes[0]} if len(model._loss.labels) == 2 else {}
    return model, applicants(400)[0], None, options


CASES = {"credit": credit, "tariff": tariff, "survival": survival, "awkward": awkward}
CASES |= {"strata": partial(survival, "rx"), "quantiles": quantiles}
KINDS = "declared wclb calendar sloped_binary sloped_multiclass sloped_poisson"
CASES |= {kind: partial(made_up, kind) for kind in KINDS.split()}


def check(name, folder):
    model, X, y, options = CASES[name]()
    path, card = folder / f"{name}.xlsx", model.to_scorecard(**options) if options else None
    model.to_excel(path, *([] if y is None else [X, y]), **options)
    rows = edge_rows(model, X, card)
    rows = rows.sample(min(len(rows), MOST_ROWS), random_state=0).reset_index(drop=True)
    rng = np.random.default_rng(0)
    if model.strata:
        rows[model.strata] = rows[model.strata].fillna("never seen")
    if "horizon" in options:
        ends = [time for own in model._loss.baselines.values() for time in own.times]
        rows["Time"] = rng.choice([0, 1e5, *ends, *rng.uniform(0, max(ends), 50)], len(rows))
    if model.uses_offset:
        rows["Offset"] = rng.normal(size=len(rows))
    wanted = in_python(model, rows, card)
    errors = np.abs(recomputed(path, rows).to_numpy(float) - wanted) / np.abs(wanted).clip(1)
    stale = stored_error(path)
    print(f"{name:18} {len(rows):4} rows  typed {errors.max():.1e}  stored {stale:.1e}", flush=True)
    return errors.max() < TOLERANCE and stale < TOLERANCE


def stored_error(path):
    """Between the values that are stored with the formulas and those that the formulas give."""
    openpyxl.load_workbook(path).save(bare := path.with_name("bare.xlsx"))
    books = (openpyxl.load_workbook(p, data_only=True) for p in (path, converted(bare, "xlsx")))
    stored, computed, largest = *books, 0.0
    for name in "Calculator", "Workings":
        for cell in (cell for row in stored[name] for cell in row):
            first, second = cell.value, computed[name][cell.coordinate].value
            if all(isinstance(each, int | float) for each in (first, second)):
                largest = max(largest, abs(first - second) / max(abs(first), 1))
            elif first != second:
                print(name, cell.coordinate, repr(first), repr(second))
                largest = np.inf
    return largest


def main(*names):
    with tempfile.TemporaryDirectory() as folder:
        if failed := [name for name in names or CASES if not check(name, Path(folder))]:
            sys.exit(f"These differ from Python: {', '.join(failed)}.")
