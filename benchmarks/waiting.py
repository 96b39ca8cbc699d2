"""The jobs that users wait for. `waiting.py [JOB…]`, on an idle machine."""

import multiprocessing
import re
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import peers
import polars as pl
import tables
from accuracy import ours
from costs import in_new_process
from generated import generate
from record import write
from speed import TIMED_TABLES
from stump_peers import seconds

from collaboost import CollaboostClassifier
from collaboost.io import read_table

CSV_BYTES, MOST_ROWS = 100e6, 100_000


def best_times(jobs, repeats):
    """The jobs take turns, so that a slow spell of the machine falls on all."""
    return dict(zip(jobs, np.min([list(map(seconds, jobs.values())) for _ in range(repeats)], 0)))


def fit_times(names):
    """One training fold of each table, on one thread and on two."""
    found = {}
    for name in names:
        table = tables.load(name, MOST_ROWS)
        train = table.folds()[0][0]
        data = table.X.iloc[train], table.y[train], table.task
        fits = {"ours": ours, "lightgbm": peers.lightgbm}
        jobs = {f"{k}_{n}": partial(fit, *data, n) for k, fit in fits.items() for n in (1, 2)}
        found[name] = {"rows": len(train), **best_times(jobs, 2)}
        print(name, found[name], flush=True)
    return found


def fitting():
    return fit_times(tables.names_in("large"))


def fitting_small():
    return fit_times(TIMED_TABLES.split())


def threads():
    """Two one-thread fits side by side share nothing, so they show what the machine allows."""
    X, y = generate(300_000)
    fits = {
        str(n): partial(CollaboostClassifier(n_jobs=n, random_state=0).fit, X, y) for n in (1, 2)
    }

    def side_by_side():
        other = multiprocessing.get_context("fork").Process(target=fits["1"])
        other.start()
        fits["1"]()
        other.join()

    return best_times(fits | {"side_by_side": side_by_side}, 2)


def reading():
    """Real tables are repeated up to the size."""
    found, numbers = {}, pl.DataFrame(generate(30_000)[0])
    real = {name: pl.read_csv(tables.path_of(name)) for name in ("adult", "flight_delays")}
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in {"generated": numbers, **real}.items():
            path = Path(folder, "table.csv")
            pl.concat([frame] * round(CSV_BYTES / len(frame.write_csv()))).write_csv(path)
            jobs = {"ours": partial(read_table, path), "polars": partial(pl.read_csv, path)}
            found[name] = best_times(jobs, 5)
    return found


def fit_many_classes():
    """Prints the process's peak resident memory."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 120, 10_000)
    X = rng.normal(size=(120, 20))[y] + rng.normal(size=(10_000, 20))
    CollaboostClassifier(random_state=0).fit(X, y)
    print(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def many_classes():
    ours(*(each[:600] for each in (generate(600)[0], np.arange(600) % 3)), "multiclass", 1)
    return {"peak_bytes": 1024 * int(in_new_process(__file__, "fit_many_classes"))}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["fit_many_classes"]:
        fit_many_classes()
        sys.exit()
    for job in fitting, fitting_small, threads, reading, many_classes:
        if job.__name__ in sys.argv or len(sys.argv) == 1:
            found = job()
            print(job.__name__, found, flush=True)
            write("waiting", {job.__name__: found})
