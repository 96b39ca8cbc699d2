"""The size and loss of APLR and mgcv that the results lack, and ours in regression.

It needs `Rscript` with mgcv (Debian's r-cran-mgcv). Both peers run at their defaults, on the
folds of the question `size` and the splits of `outcomes`.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import mean_squared_error

from benchmarks.common import outcome_tables, tables
from benchmarks.common.models import text_columns
from benchmarks.common.quality import cross_validate
from benchmarks.common.results import add, read
from collaboost import CollaboostRegressor

MOST_LEVELS, MOST_SECONDS = 50, 300
BAM = """
suppressMessages(library(mgcv))
folder <- commandArgs(TRUE)[1]
rows <- read.csv(file.path(folder, "rows.csv"), stringsAsFactors = TRUE)
train <- rows[!is.na(rows$y), ]
term <- function(name) {
  n <- length(unique(train[[name]]))
  if (n < 2) NULL
  else if (is.factor(train[[name]])) sprintf("s(%s, bs = 're')", name)
  else if (n < 4) name
  else sprintf("s(%s, k = %d)", name, min(10, n - 1))
}
terms <- unlist(lapply(setdiff(names(rows), "y"), term))
family <- get(commandArgs(TRUE)[2])
fit <- bam(reformulate(terms, "y"), data = train, family = family, select = TRUE,
           discrete = TRUE, drop.unused.levels = FALSE)
predicted <- predict(fit, rows[is.na(rows$y), ], type = "response")
write(c(length(coef(fit)) - 1, predicted), file.path(folder, "out.txt"), 1)
"""


def filler(X):
    """Neither takes a missing number in every version, so each gets a median and a flag."""
    texts = text_columns(X)
    numbers = [name for name in X if name not in texts and X[name].notna().any()]
    common = {name: X[name].value_counts().index[:MOST_LEVELS] for name in texts}

    def filled(frame):
        found = [frame[name].astype(float).fillna(X[name].median()) for name in numbers]
        found += [frame[name].isna().astype(float) for name in numbers if X[name].isna().any()]
        found += ["is " + frame[n].where(frame[n].isin(common[n]), "?").astype(str) for n in texts]
        return pd.concat(found, axis=1, keys=[f"x{index}" for index in range(len(found))])

    return filled


def aplr(X, y, task, sizes):
    """Its size is its terms: a hinge or a product of hinges, each with one coefficient."""
    from aplr import APLRClassifier, APLRRegressor

    filled = filler(X)
    if task == "regression":
        model = APLRRegressor(n_jobs=1)
        model.fit(filled(X), np.asarray(y, float))
        sizes.append(len(model.get_term_coefficients()) - 1)
        return lambda new: model.predict(filled(new))
    model = APLRClassifier(n_jobs=1)
    model.fit(filled(X), list(map(str, y)))
    sizes.append(len(model.get_logit_model("1").get_term_coefficients()) - 1)
    return lambda new: model.predict_class_probabilities(filled(new))


def bam(X, y, task, sizes):
    """Its size is its coefficients. It has a smooth of each column, and no pairs."""

    def predict(new):
        rows = filler(X)(pd.concat([X, new], ignore_index=True))
        rows["y"] = np.append(np.asarray(y, float), np.full(len(new), np.nan))
        family = "gaussian" if task == "regression" else "binomial"
        with tempfile.TemporaryDirectory() as folder:
            rows.to_csv(Path(folder, "rows.csv"), index=False)
            Path(folder, "fit.R").write_text(BAM)
            command = ["Rscript", Path(folder, "fit.R"), folder, family]
            subprocess.run(command, check=True, capture_output=True, timeout=MOST_SECONDS)
            size, *predicted = np.loadtxt(Path(folder, "out.txt"))
        sizes.append(size)
        return predicted if task == "regression" else np.c_[np.subtract(1, predicted), predicted]

    return predict


def our_regression(name):
    """With the identity link, as the peers have. `ours.py` has our figures for two classes."""
    (split,) = outcome_tables.splits("regression", name)
    model = CollaboostRegressor(n_jobs=1, random_state=0).fit(split.X, split.y).model_
    loss = mean_squared_error(split.y_test, model.predict(split.X_test))
    return {"loss": loss, "cells": model.n_cells}


def measure(peer, name):
    sizes = []
    if name in tables.names_in("regression"):
        (split,) = outcome_tables.splits("regression", name)
        predicted = peer(split.X, split.y, "regression", sizes)(split.X_test)
        loss = mean_squared_error(split.y_test, predicted)
    else:
        fitter = lambda X, y, task, n_jobs: peer(X, y, task, sizes)  # noqa: E731
        loss = cross_validate(fitter, tables.load(name))["loss"]
    return {"loss": loss, "size": np.median(sizes)}


def main(*names):
    for name in names or tables.two_class() + tables.names_in("regression"):
        if name == "lung_cancer":  # Neither finishes on 12,533 columns.
            continue
        found = read("slope-peers").get("tables", {}).get(name, {})
        for peer in (peer for peer in (aplr, bam) if peer.__name__ not in found):
            try:
                found[peer.__name__] = measure(peer, name)
            except subprocess.SubprocessError:  # It fails with more coefficients than rows.
                found[peer.__name__] = None
        add("slope-peers", "tables", name, found)
        if name in tables.names_in("regression"):
            add("slope-peers", "ours", name, our_regression(name))
