"""The default fit's time over one LightGBM fit's, on each table in large/."""

from functools import partial

import numpy as np

from benchmarks.common import models, tables
from benchmarks.common.results import add
from benchmarks.common.timing import best_times

MOST_ROWS = 100_000


def fit_times(name):
    """One training fold, on one thread and on two."""
    table = tables.load(name, MOST_ROWS)
    X, y = table.first_training_fold()
    fits = {"ours": models.ours, "lightgbm": models.lightgbm}
    jobs = {
        f"{k}_{n}": partial(fit, X, y, table.task, n) for k, fit in fits.items() for n in (1, 2)
    }
    return {"rows": len(y), **best_times(jobs, 3)}


def over_lightgbm(times):
    """Ours on two threads, and LightGBM on the faster of one and two."""
    return times["ours_2"] / min(times["lightgbm_1"], times["lightgbm_2"])


def main(*names):
    ratios = {}
    for name in names or tables.names_in("large"):
        times = fit_times(name)
        ratios[name] = over_lightgbm(times)
        add("waiting", "fitting", name, times)
    median, worst = np.median(list(ratios.values())), max(ratios, key=ratios.get)
    print(f"Our time over LightGBM's: median {median:.2f}, worst {ratios[worst]:.2f} ({worst})")
