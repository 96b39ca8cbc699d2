"""Columns of noise, another seed, and the optimism of the figures that training prints.

Each table with two classes and at most `MOST_COLUMNS` is trained on each of its three folds, or
on the first if it is large.
"""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.common import tables
from benchmarks.common.results import add
from collaboost import CollaboostClassifier

SMALL_TABLE, MOST_COLUMNS = 1500, 1000


def with_noise(X, rng):
    """Ten more columns: numbers, skewed numbers and levels."""
    columns = [*rng.normal(size=(4, len(X))), *rng.lognormal(0, 1.5, (3, len(X)))]
    columns += [rng.choice(list("abcdefghijkl")[:n], len(X)) for n in (2, 5, 12)]
    return X.assign(**{f"noise{index}": column for index, column in enumerate(columns)})


def measure(table, train, test, rng):
    X, y, X_test = table.X.iloc[train], table.y[train], table.X.iloc[test]
    first, second, noisy = (
        CollaboostClassifier(n_jobs=1, random_state=seed).fit(rows, y)
        for seed, rows in enumerate([X, X, with_noise(X, rng)])
    )
    one, other = (set(each.model_.term_names) for each in (first, second))
    scores = first.decision_function(X_test)
    return {
        "noise_columns": np.count_nonzero(noisy.feature_importances_[-10:]),
        "shared_terms": len(one & other) / max(len(one | other), 1),
        "moved": np.quantile(np.abs(scores - second.decision_function(X_test)), 0.99),
        "optimism": first.oob_metrics_["auc"] - roc_auc_score(table.y[test], scores),
    }


def main(*names):
    rng = np.random.default_rng(1)
    for table in map(tables.load, names or tables.two_class()):
        if table.X.shape[1] <= MOST_COLUMNS:
            is_small = len(table.y) <= SMALL_TABLE
            runs = [measure(table, *fold, rng) for fold in table.folds()[: 3 if is_small else 1]]
            found = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
            add("evidence", "tables", table.name, found | {"is_small": is_small})
