"""The default fit against EBM's and LightGBM's on eight tables, with two threads each."""

from functools import partial

from benchmarks.common import models, tables
from benchmarks.common.results import add
from benchmarks.common.timing import seconds
from benchmarks.speed.default_fit import fit_times
from benchmarks.speed.paper_learners import row, store

TABLES = "heart breast_cancer australian diabetes german_credit compas htru2 adult"


def against_ebm(name):
    data = *tables.load(name).first_training_fold(), "binary", 2
    for job, options in ("main effects", {"interactions": 0}), ("defaults", {}):
        ours = seconds(partial(models.ours, *data, **options), 3)
        yield row(job, name, 2, ours, "EBM", seconds(partial(models.ebm, *data, **options)))


def main(*names):
    warm = tables.load("heart")
    models.ebm(warm.X, warm.y, warm.task, 2, interactions=0)  # Starts EBM's worker processes.
    for name in names or TABLES.split():
        store("against_ebm", against_ebm(name))
        add("waiting", "fitting_small", name, fit_times(name))
