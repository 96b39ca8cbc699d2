"""The peers' errors that the results lack. From nothing, it takes most of an hour.

It needs glum and lifelines too, and no collaboost, so it can run in an environment with their pins.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.common import models, outcome_tables
from benchmarks.common.results import add, read


def regressor(fitter):
    return lambda split, name: fitter(split.X, split.y, "regression", 1)(split.X_test)


def as_rates(split):
    exposure = split.X["exposure"]
    X, X_test = (each.drop(columns="exposure") for each in (split.X, split.X_test))
    return X, split.y / exposure, exposure, X_test


def indicators(X, X_test):
    """Standardised numbers with medians for gaps, and indicators of gaps and of levels."""

    def widened(frame):
        gaps = frame[X.columns[X.isna().any()]].isna().add_suffix(" missing")
        filled = frame.fillna(X.median(numeric_only=True))
        return pd.get_dummies(filled, dtype=float).join(gaps.astype(float))

    wide = widened(X)
    wide, test = wide.loc[:, wide.std() > 0], widened(X_test)
    test = test.reindex(columns=wide.columns, fill_value=0.0)
    return [((each - wide.mean()) / wide.std()).to_numpy() for each in (wide, test)]


def ebm_rates(split, name):
    from interpret.glassbox import ExplainableBoostingRegressor

    X, rates, exposure, X_test = as_rates(split)
    power = outcome_tables.power_of(name)
    objective = "poisson_deviance" if power == 1 else f"tweedie_deviance:variance_power={power}"
    model = ExplainableBoostingRegressor(objective=objective, n_jobs=1)
    return model.fit(X, rates, sample_weight=exposure).predict(X_test)


def lightgbm_rates(split, name):
    import lightgbm as lgb

    X, rates, exposure, X_test = as_rates(split)
    kinds = {n: pd.CategoricalDtype(X[n].dropna().unique()) for n in models.text_columns(X)}
    power = outcome_tables.power_of(name)
    loss = {"objective": "tweedie", "tweedie_variance_power": power} if power > 1 else {}
    model = lgb.LGBMRegressor(
        n_estimators=5000,
        n_jobs=1,
        verbose=-1,
        random_state=0,
        **(loss or {"objective": "poisson"}),
    )
    X_fit, X_stop, y_fit, y_stop, w_fit, w_stop = train_test_split(
        X.astype(kinds), rates, exposure, test_size=0.2, random_state=0
    )
    stop = [lgb.early_stopping(50, verbose=False)]
    model.fit(
        X_fit,
        y_fit,
        w_fit,
        eval_set=[(X_stop, y_stop)],
        eval_sample_weight=[w_stop],
        callbacks=stop,
    )
    return model.predict(X_test.astype(kinds))


def glum_rates(split, name):
    """Its ridge penalty is chosen by cross-validation inside the training rows."""
    from glum import GeneralizedLinearRegressorCV, TweedieDistribution

    X, rates, exposure, X_test = as_rates(split)
    X, X_test = indicators(X, X_test)
    family = TweedieDistribution(outcome_tables.power_of(name))
    alphas = np.logspace(2, -5, 15)
    model = GeneralizedLinearRegressorCV(family=family, link="log", l1_ratio=0, alphas=alphas)
    return model.fit(X, rates, sample_weight=exposure).predict(X_test)


def lifelines_cox(split, name):
    """A slight ridge penalty lets it converge on indicators that are collinear."""
    from lifelines import CoxPHFitter

    X, X_test = (pd.DataFrame(each).add_prefix("x") for each in indicators(split.X, split.X_test))
    model = CoxPHFitter(penalizer=0.01).fit(X.join(split.y.reset_index(drop=True)), "time", "event")
    return model.predict_log_partial_hazard(X_test)


def xgboost_cox(split, name):
    """Stops 50 rounds after its best on a fifth of the training rows."""
    from xgboost import XGBRegressor

    X, X_test = (
        pd.get_dummies(each, dtype=float).reindex(columns=pd.get_dummies(split.X).columns)
        for each in (split.X, split.X_test)
    )
    y = np.where(split.y["event"] == 1, 1, -1) * (split.y["time"] + 1e-6)
    X_fit, X_stop, y_fit, y_stop = train_test_split(X.to_numpy(), y, test_size=0.2, random_state=0)
    model = XGBRegressor(
        objective="survival:cox", n_estimators=5000, early_stopping_rounds=50, n_jobs=1
    )
    model.fit(X_fit, y_fit, eval_set=[(X_stop, y_stop)], verbose=False)
    return model.predict(X_test.fillna(dict.fromkeys(set(X) - set(split.X), 0)).to_numpy())


PEERS = {
    "survival": {"lifelines": lifelines_cox, "xgboost": xgboost_cox},
    "counts": {"lightgbm": lightgbm_rates, "glum": glum_rates, "ebm": ebm_rates},
    "regression": {name: regressor(models.PEERS[name]) for name in ("lightgbm", "catboost", "ebm")},
}


def main(*names):
    for folder, name in outcome_tables.chosen(names):
        found = read("outcome-peers").get("errors", {}).get(name, {})
        for peer in PEERS[folder].keys() - found.keys():
            errors = [
                outcome_tables.error(folder, name, split, PEERS[folder][peer](split, name))
                for split in outcome_tables.splits(folder, name)
            ]
            found[peer] = np.mean(errors)
            add("outcome-peers", "errors", name, found)
