"""The sizes of EBM's default model that the results lack, on one training fold."""

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier

from benchmarks.common import models, tables
from benchmarks.common.results import add, read


def ebm_size(X, y):
    """Its cells as we count ours: the distinct values of each term among the training rows."""
    model = ExplainableBoostingClassifier(n_jobs=1).fit(X, y)
    return {
        "cells": sum(len(np.unique(effects)) for effects in model.eval_terms(X).T),
        "terms": len(model.term_features_),
    }


def main(*names):
    done = read("ebm-sizes").get("tables", {})
    for name in names or tables.two_class():
        if name not in done and (name, "ebm") not in models.OUT_OF_REACH:
            add("ebm-sizes", "tables", name, ebm_size(*tables.load(name).first_training_fold()))
