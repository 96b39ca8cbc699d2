"""The tables by band against optbinning, statsmodels, lifelines and scikit-learn."""

import re
from functools import partial

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from optbinning import OptimalBinning
from sklearn.metrics import mean_poisson_deviance, roc_auc_score
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.rates import confint_poisson

from benchmarks.common.tables import DATA
from benchmarks.handover.agreement import agree
from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostSurvival
from collaboost._number_text import with_bare_numbers

check = partial(agree, tolerance=1e-9)


def is_in(band, values):
    """From the band's printed name. A card joins ranges that have the same points."""
    inside = np.zeros(len(values), bool)
    for part in with_bare_numbers(band).split(" or "):
        low, high = re.fullmatch(r"(?:above ([^,]+))?(?:, )?(?:up to (.+))?", part).groups()
        inside |= values.between(float(low or "-inf"), float(high or "inf"), "right").to_numpy()
    return inside


def credit():
    X = pd.read_csv(DATA / "suite/credit_default.csv.gz")[:10_000]
    y = X.pop("class")
    model = CollaboostClassifier(max_terms=5, random_state=0).fit(X, y).model_
    table, found, expected = model.characteristics(X, y), [], []
    for name in X.filter(regex="AMT|LIMIT|AGE"):
        own = table.filter(feature=name)
        codes = np.select([is_in(band, X[name]) for band in own["band"]], range(len(own)), np.nan)
        splits = np.arange(1, len(own)) - 0.5
        peer = OptimalBinning(
            user_splits=splits, user_splits_fixed=[True] * len(splits), monotonic_trend=None
        )
        bands = peer.fit(codes, y).binning_table.build()[: len(own)]
        found += own.select("rows", "events", "woe", "iv", "total_iv").rows()
        columns = bands[["Count", "Event", "WoE", "IV"]].assign(total=peer.binning_table.iv)
        expected += columns.to_numpy().tolist()
    check(f"Rows, events, WoE and IV of {len(found)} bands, optbinning", found, expected)

    tariff = X["LIMIT_BAL"]
    auc = model.compare(tariff, X, y, n_bootstraps=0).filter(metric="auc")["difference"]
    peer = roc_auc_score(y, model.predict_proba(X)[:, 1]) - roc_auc_score(y, -tariff)
    check("Difference in AUC, scikit-learn", auc, peer)

    table = model.drop_terms(model.term_names).actual_vs_expected(X, y, by="EDUCATION")
    ends = proportion_confint(table["actual"].to_numpy(), table["rows"].to_numpy(), method="wilson")
    check(
        "Wilson intervals, statsmodels",
        [table[end] * table["expected_rate"] for end in ("low", "high")],
        ends,
    )


def insurance():
    X = pd.read_csv(DATA / "counts/belgian_motor_counts.csv.gz").sample(20_000, random_state=0)
    y = X.pop("target")
    model = CollaboostRegressor(loss="poisson", exposure="exposure", max_terms=3, random_state=0)
    model = model.fit(X, y).model_
    table = model.actual_vs_expected(X, y, by="coverage")
    sums = X.assign(actual=y, expected=model.predict(X)).groupby("coverage")
    names = ["exposure", "actual", "expected"]
    check("Exposure and claims by level, pandas", table[names], sums[names].sum())
    tariff = 0.14 * X["exposure"]
    quality = model.compare(tariff, X, y, n_bootstraps=0).filter(metric="poisson_deviance")
    rates, weights = y / X["exposure"], X["exposure"]
    peer = mean_poisson_deviance(rates, tariff / weights, sample_weight=weights)
    check("A tariff's Poisson deviance, scikit-learn", quality["other"], peer)


def survival():
    X = pd.read_csv(DATA / "survival/gbsg.csv.gz")
    y = X[["time", "event"]]
    model = CollaboostSurvival(random_state=0).fit(X.drop(columns=list(y)), y).model_
    model = model.recalibrate(X, y)  # lifelines fits the score's slope too.
    table = model.actual_vs_expected(X, y, by="grade")
    ends = confint_poisson(table["actual"].to_numpy(), table["expected"].to_numpy(), "exact-c")
    check("Exact Poisson intervals, statsmodels", [table["low"], table["high"]], ends)
    rows = y.assign(score=model.predict(X))
    peer = CoxPHFitter().fit(rows, "time", "event")
    expected = rows["event"] - peer.compute_residuals(rows, "martingale")["martingale"]
    # The model's baseline has a step for ten events or more, and lifelines' for each.
    shares = table["expected"].to_numpy() / expected.groupby(X["grade"]).sum()
    check("Expected events, as a share of lifelines'", shares, 1, tolerance=0.05)


def main():
    credit()
    insurance()
    survival()
