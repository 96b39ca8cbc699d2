"""Strata, medians, figures at a horizon and the check of proportional hazards, against peers.

It needs lifelines, scikit-survival and R's survival.
"""

import io
import subprocess
from functools import partial

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.util import Surv

from benchmarks.common.tables import DATA
from benchmarks.handover.agreement import agree
from collaboost import CollaboostSurvival

HORIZON = 1825
check = partial(agree, tolerance=1e-5)


def in_r(table, code):
    """`code` sees the table as d, and its value is a vector of numbers."""
    script = 'library(survival); d <- read.csv("stdin"); d$w <- as.numeric(d$w);'
    script += f"cat(format({{{code}}}, digits=15))"
    text = table.to_csv(index=False)
    found = subprocess.run(["Rscript", "-e", script], input=text, capture_output=True, text=True)
    assert found.returncode == 0, found.stderr
    return np.loadtxt(io.StringIO(found.stdout), ndmin=1)


def check_strata_and_hazards(X, y):
    rng = np.random.default_rng(0)
    entry = np.floor(y["time"] * rng.uniform(0, 0.8, len(y))) * (rng.random(len(y)) < 0.3)
    cases = {
        "plain": (y.assign(entry=0), None),
        "late entry, counts": (y.assign(entry=entry), rng.integers(1, 4, len(y))),
    }
    for case, (y, counts) in cases.items():
        model = CollaboostSurvival(strata="rx", random_state=0).fit(X, y, counts=counts).model_
        terms = pd.DataFrame(model.explain(X)).add_prefix("t")
        table = y.assign(rx=X["rx"], score=model.predict(X), w=1 if counts is None else counts)
        table, target = table.join(terms), "Surv(entry, time, event)"
        fit = f"coxph({target} ~ {' + '.join(terms)} + strata(rx), d, weights=w)"
        # R's own function of time takes no notice of counts.
        shares = f"k <- survfit({target} ~ 1, d, weights=w); "
        shares += "g <- function(t) 1 - c(1, k$surv)[findInterval(t, k$time, left.open=TRUE) + 1];"
        transform = '"km"' if counts is None else "g"
        theirs = in_r(table, f'{shares} cox.zph({fit}, {transform})$table[, "chisq"]')
        ours = model.proportional_hazards(X, y, counts=counts)["chi_squared"]
        check(f"{case}: chi-squared against cox.zph", ours, theirs)
        code = f"concordance({target} ~ score + strata(rx), d, weights=w, reverse=TRUE)$concordance"
        ours = model.evaluate(X, y, counts=counts)["metrics"]["concordance"]
        check(f"{case}: concordance within strata", ours, in_r(table, code))
        # Ours are from a baseline that is straight between round times, so they are only near.
        curves = (
            f"f <- coxph({target} ~ score + strata(rx), d, weights=w, init=1, iter.max=0);"
            "s <- survfit(f, d[1:200, ]);"
        )
        theirs = in_r(table, f"{curves} summary(s, {HORIZON})$surv")
        ours = model.predict_survival(X[:200], [HORIZON])[:, 0]
        check(f"{case}: survival against survfit", ours, theirs, tolerance=0.02)
        theirs = in_r(table, f"{curves} m <- quantile(s, 0.5)$quantile; ifelse(is.na(m), Inf, m)")
        ours = model.predict_median_time(X[:200])
        check(
            f"{case}: share that only one calls reached",
            np.mean(np.isinf(ours) ^ np.isinf(theirs)),
            0,
            tolerance=0.03,
        )
        both = np.isfinite(ours + theirs)
        check(
            f"{case}: usual ratio of the medians",
            np.median(np.abs(np.log(ours[both] / theirs[both]))),
            0,
            tolerance=0.04,
        )


def observed_risk(y):
    return 1 - KaplanMeierFitter().fit(y["time"], y["event"]).predict(HORIZON) if len(y) else 0


def check_horizon(X, y):
    # The peers differ in how they weigh an event that ties with a censoring.
    y = y.assign(time=y["time"] + np.random.default_rng(0).uniform(0.1, 0.9, len(y)))
    model = CollaboostSurvival(random_state=0).fit(X[::2], y[::2]).model_
    X, y = X[1::2], y[1::2]
    quality, risks = model.evaluate(X, y, horizon=HORIZON), 1 - model.predict_survival(X, HORIZON)
    found, risks, records = quality["metrics"], risks[:, 0], Surv.from_dataframe("event", "time", y)
    check("Brier score", found["brier"], brier_score(records, records, 1 - risks, HORIZON)[1])
    check("AUC", found["auc"], cumulative_dynamic_auc(records, records, risks, HORIZON)[0])
    check(
        "observed over expected", found["observed_over_expected"], observed_risk(y) / risks.mean()
    )
    cut = y.assign(time=y["time"].clip(upper=HORIZON), event=y["event"] * (y["time"] <= HORIZON))
    slope = CoxPHFitter().fit(cut.assign(x=np.log(-np.log(1 - risks))), "time", "event").params_
    check("calibration slope", found["calibration_slope"], slope["x"], tolerance=1e-4)
    curve, order = quality["calibration"][0], np.argsort(risks)
    groups = np.split(order, np.cumsum(curve["weight"]).round().astype(int)[:-1])
    check("calibration table", curve["observed"], [observed_risk(y.iloc[g]) for g in groups])
    benefits = []
    for threshold in quality["decision"]["thresholds"]:
        share, risk = np.mean(risks > threshold), observed_risk(y[risks > threshold])
        benefits.append(share * risk - share * (1 - risk) * threshold / (1 - threshold))
    check("net benefit", quality["decision"]["net_benefit"], benefits)


def check_false_alarms_and_power(n_trials=400, n_rows=500):
    """The effect of x0 is steady, or it halves. With visits, each row comes three times."""

    def trial(rng, late_effect):
        X = rng.normal(size=(n_rows, 2))
        early, late = (np.exp(effect * X[:, 0] + 0.5 * X[:, 1]) for effect in (0.8, late_effect))
        budget, end = rng.exponential(size=n_rows), rng.uniform(0, 4, n_rows)
        times = np.where(budget < 0.5 * early, budget / early, 0.5 + (budget - 0.5 * early) / late)
        return X, pd.DataFrame({"time": np.minimum(times, end), "event": times < end})

    rng, visits = np.random.default_rng(0), np.arange(n_rows).repeat(3)
    model = CollaboostSurvival(random_state=0).fit(*trial(rng, 0.8)).model_
    checks = {
        "new rows": model.proportional_hazards,
        "training rows": lambda X, y: (
            CollaboostSurvival(random_state=0).fit(X, y).model_.proportional_hazards(X, y)
        ),
        "weights": lambda X, y: model.proportional_hazards(
            X, y, sample_weight=rng.uniform(0.2, 2, n_rows)
        ),
        "visits": lambda X, y: model.proportional_hazards(X[visits], y.iloc[visits], groups=visits),
    }
    for name, test in checks.items():
        alarms, power = (
            np.mean([test(*trial(rng, late))["p_value"][[0, -1]] < 0.05 for _ in range(n)], axis=0)
            for late, n in ((0.8, n_trials), (0.4, n_trials // 4))
        )
        print(f"{name}: for x0 and overall, false alarms {alarms} and power {power}")
        assert alarms.max() < 0.09 and power.min() > 0.5


def main():
    X = pd.read_csv(DATA / "survival" / "colon.csv.gz")
    y = pd.DataFrame({name: X.pop(name) for name in ("time", "event")})
    check_strata_and_hazards(X, y)
    check_horizon(X, y)
    check_false_alarms_and_power()
