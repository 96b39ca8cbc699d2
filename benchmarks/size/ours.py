"""Our cells and loss at each size, by 3-fold cross-validation."""

import numpy as np

from benchmarks.common import tables
from benchmarks.common.quality import cross_validate
from benchmarks.common.results import add
from collaboost import CollaboostClassifier

SETTINGS = {
    "full": {"simplify": False},
    "default": {},
    "40": {"max_cells": 40},
    "20": {"max_cells": 20},
}
CARDS = "40", "20"


def measure(table, options):
    """The pooled loss, and the median over the folds of all else."""
    folds = []

    def fitter(X, y, task, n_jobs):
        model = CollaboostClassifier(n_jobs=1, random_state=0, **options).fit(X, y).model_
        n_pairs = sum(len(term.features) == 2 for term in model.terms)
        folds.append({"cells": model.n_cells, "terms": len(model.terms), "pairs": n_pairs})
        if not options and task == "binary":
            dialects = "sqlite", "postgresql", "duckdb"
            folds[-1]["sql_bytes"] = max(len(model.to_sql(dialect=each)) for each in dialects)
        return model.predict_proba

    loss = cross_validate(fitter, table)["loss"]
    return {"loss": loss} | {key: np.median([fold[key] for fold in folds]) for key in folds[0]}


def measure_settings(name):
    table, has_cards = tables.load(name), name in tables.two_class()
    labels = [label for label in SETTINGS if has_cards or label not in CARDS]
    found = {"rows": len(table.y)} | {label: measure(table, SETTINGS[label]) for label in labels}
    for label in CARDS if has_cards else ():
        fewer = tables.load(name, tables.MAX_ROWS_FOR_CARDS)
        card = measure(fewer, SETTINGS[label] | {"slopes": False})
        found[label]["loss_on_peers_rows"] = card["loss"]
    return found


def main(*names):
    for name in names or tables.two_class() + tables.larger():
        add("size", "tables", name, measure_settings(name))
