"""Where we lose, is it the depth of the trees, or the split?

A sum of trees of depth 2 has pairs and no more, as our model does. The standard error of a
difference is over the test rows.
"""

import numpy as np
from catboost import CatBoostRegressor
from sklearn.model_selection import train_test_split

from benchmarks.common import models, outcome_tables
from benchmarks.common.results import add
from benchmarks.outcomes.ours import estimator_for
from benchmarks.outcomes.peers import ebm_rates


def catboost_pairs(split):
    """It stops 200 rounds after its best on a fifth of the training rows."""
    text = models.text_columns(split.X)
    X, X_test = (each.fillna(dict.fromkeys(text, "")) for each in (split.X, split.X_test))
    X_fit, X_stop, y_fit, y_stop = train_test_split(X, split.y, test_size=0.2, random_state=0)
    model = CatBoostRegressor(
        depth=2,
        iterations=10_000,
        learning_rate=0.1,
        max_ctr_complexity=1,
        cat_features=text,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    model.fit(X_fit, y_fit, eval_set=(X_stop, y_stop), early_stopping_rounds=200)
    return model.predict(X_test)


def difference_from_ebm(name, split):
    """Ours less EBM's, and its standard error, as shares of EBM's deviance."""
    ours = estimator_for("counts", name, simplify=False, n_jobs=1, random_state=0)
    predictions = (
        ours.fit(split.X, split.y).predict(split.X_test.assign(exposure=1)),
        ebm_rates(split, name),
    )
    exposure = split.X_test["exposure"].to_numpy()
    rates, loss = split.y_test.to_numpy() / exposure, ours.model_._loss
    own, other = (exposure * loss.deviance(np.log(each)[:, None], rates) for each in predictions)
    shares = (own - other) / other.mean()
    return {"difference": shares.mean(), "standard_error": shares.std() / len(shares) ** 0.5}


def main(*names):
    for folder, name in outcome_tables.chosen(names):
        split = outcome_tables.splits(folder, name)[0]
        if folder == "regression":
            error = outcome_tables.error(folder, name, split, catboost_pairs(split))
            add("outcome-gaps", "catboost_pairs", name, error)
        elif folder == "counts":
            add("outcome-gaps", "claims", name, difference_from_ebm(name, split))
