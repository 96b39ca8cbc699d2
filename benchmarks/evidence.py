"""How far the default model can be trusted: noise, seeds, and the figures that training prints.

Each table with two classes and at most `MOST_COLUMNS` is trained on each of its three folds, or
on the first if it is large.
"""

import warnings

import numpy as np
import tables
from record import write
from sklearn.metrics import roc_auc_score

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


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found, rng = {}, np.random.default_rng(1)
    for table in map(tables.load, tables.two_class()):
        if table.X.shape[1] <= MOST_COLUMNS:
            is_small = len(table.y) <= SMALL_TABLE
            runs = [measure(table, *fold, rng) for fold in table.folds()[: 3 if is_small else 1]]
            found[table.name] = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
            found[table.name]["is_small"] = is_small
            print(table.name, found[table.name], flush=True)
    write("evidence", {"tables": found})
