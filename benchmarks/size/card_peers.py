"""The losses of optbinning's and FasterRisk's cards that the results lack.

It needs no collaboost, so it can run in an environment with those two libraries' own pins.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from benchmarks.common import tables
from benchmarks.common.models import text_columns
from benchmarks.common.quality import cross_validate
from benchmarks.common.results import add, read

MOST_COLUMNS, THRESHOLDS_PER_COLUMN = 60, 9


def strongest_columns(X, y):
    """Both libraries are slow on wide tables, so they get the columns that best rank the labels."""
    if X.shape[1] <= MOST_COLUMNS:
        return X
    numbers = X.drop(columns=text_columns(X))
    strength = numbers.rank().corrwith(pd.Series(y, X.index)).abs()
    return X[[*text_columns(X), *strength.nlargest(MOST_COLUMNS).index]]


def optbinning(X, y, task, n_jobs, max_cells):
    """Logistic regression on weights of evidence, with columns and their bins chosen forwards."""
    from optbinning import OptimalBinning

    X, text, candidates = strongest_columns(X, y), text_columns(X), []
    for name in X.columns[X.notna().any()]:  # It fails on a column with no values.
        kind, sizes = "categorical" if name in text else "numerical", set()
        for most_bins in 2, 3, 4, 6:
            bins = OptimalBinning(dtype=kind, max_n_bins=most_bins).fit(X[name].to_numpy(), y)
            evidence = partial(bins.transform, metric_missing="empirical")
            values = evidence(X[name].to_numpy())
            if (n_cells := len(np.unique(values))) > 1 and n_cells not in sizes:
                candidates.append((name, evidence, values, n_cells))
                sizes.add(n_cells)

    def fitted(card):
        values = np.column_stack([each[2] for each in card])
        model = LogisticRegression(solver="newton-cholesky").fit(values, y)
        return model, log_loss(y, model.predict_proba(values))

    def size(card):
        return sum(each[3] for each in card)

    card, loss = [], log_loss(y, np.full(len(y), y.mean()))
    while True:
        # A column may also come again, with more bins in place of those that it has.
        larger = ([*(old for old in card if old[0] != new[0]), new] for new in candidates)
        trials = [
            (each, fitted(each)[1]) for each in larger if size(card) < size(each) <= max_cells
        ]
        # A step must earn Akaike's price for its cells.
        gains = [len(y) * (loss - after) / (size(each) - size(card)) for each, after in trials]
        if max(gains, default=0) < (0.5 if card else 0):
            break
        card, loss = trials[np.argmax(gains)]
    model = fitted(card)[0]
    return lambda new: model.predict_proba(
        np.column_stack([evidence(new[name].to_numpy()) for name, evidence, *_ in card])
    )


def fasterrisk(X, y, task, n_jobs, max_cells):
    """On indicators of deciles, levels and missing values, with as many as the cells allow."""
    from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

    X, text, tests = strongest_columns(X, y), text_columns(X), []
    for name, column in X.items():
        if name in text:
            tests += [(name, "eq", level) for level in column.value_counts().index[:30]]
        else:
            shares = np.arange(1, THRESHOLDS_PER_COLUMN + 1) / (THRESHOLDS_PER_COLUMN + 1)
            cuts = column.quantile(shares, interpolation="lower").dropna().unique()
            tests += [(name, "le", cut) for cut in cuts]
        tests.append((name, "isna"))

    def indicators(frame):
        return np.column_stack([getattr(frame[n], test)(*to) for n, test, *to in tests]) * 1.0

    varies = indicators(X).std(axis=0) > 0
    tests = [test for test, kept in zip(tests, varies) if kept]
    values, owners = indicators(X), np.array([test[0] for test in tests])
    best, sparsity = None, max_cells // 2
    while sparsity <= len(tests) or best is None:
        search = RiskScoreOptimizer(values, 2.0 * y - 1, k=min(sparsity, len(tests)))
        search.optimize()
        multiplier, intercept, points = (each[0] for each in search.get_models())
        scores = [values[:, owners == n] @ points[owners == n] for n in set(owners[points != 0])]
        n_cells = sum(len(np.unique(each)) for each in scores)
        if n_cells <= max_cells:
            best = RiskScoreClassifier(multiplier, intercept, points)
        if n_cells >= max_cells or np.count_nonzero(points) < sparsity:
            break
        sparsity += max(1, (max_cells - n_cells) // 2)

    def predict(new):
        probability = best.predict_prob(indicators(new))
        return np.column_stack([1 - probability, probability])

    return predict


CARDS = {
    "optbinning_20": partial(optbinning, max_cells=20),
    "optbinning_40": partial(optbinning, max_cells=40),
    "fasterrisk_20": partial(fasterrisk, max_cells=20),
}


def main(*names):
    for name in names or tables.two_class():
        table = tables.load(name, tables.MAX_ROWS_FOR_CARDS)
        found = read("card-peers").get("losses", {}).get(name, {})
        for label in CARDS.keys() - found.keys():
            found[label] = cross_validate(CARDS[label], table)["loss"]
        add("card-peers", "losses", name, found)
