"""Fits on Dask against LightGBM's, also with workers too small to hold their state.

Each job runs in a process of its own, so that the client's peak memory is its own too.
"""

import tempfile
import time
from pathlib import Path
from statistics import median

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster
from distributed.diagnostics import MemorySampler
from sklearn.metrics import log_loss

import collaboost.dask
from benchmarks.common.results import write
from benchmarks.common.tables import generate
from benchmarks.common.timing import in_new_process, resident_bytes
from collaboost import CollaboostClassifier, WCLBClassifier

N_FILES, FILE_ROWS, BLOCK_ROWS = 80, 100_000, 250_000
MEMORY_LIMIT = 1000 << 20


def as_frame(X):
    return pd.DataFrame(X).add_prefix("x")


def train(library, X, y, client):
    if library == "default":
        estimator = CollaboostClassifier(simplify=False, interactions=0, random_state=0)
    elif library == "wclb":
        estimator = WCLBClassifier(subsample=0.02, random_state=0)
    else:
        from lightgbm import DaskLGBMClassifier

        options = {"num_leaves": 2, "learning_rate": 1, "n_estimators": 300, "force_col_wise": True}
        X, y = client.persist([X, y], optimize_graph=False)
        return DaskLGBMClassifier(client=client, verbose=-1, **options).fit(X, y).to_local()
    return collaboost.dask.fit(estimator, X, y, client, block_rows=BLOCK_ROWS)


def run_job(folder, library, n_workers, limit):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=n_workers, memory_limit=limit, **options) as cluster,
        Client(cluster) as client,
        (sampler := MemorySampler()).sample("held", measure="managed_total"),
    ):
        frame, started = dd.read_parquet(folder), time.perf_counter()
        fitted = train(library, frame.drop(columns="y"), frame["y"], client)
        took, client_peak = time.perf_counter() - started, resident_bytes()
        moved = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        worker_peak = max(client.run(resident_bytes).values())
    X, y = generate(200_000, seed=N_FILES)
    return {
        "library": library,
        "workers": n_workers,
        "limit": limit,
        "seconds": took,
        "log_loss": log_loss(y, fitted.predict_proba(as_frame(X))),
        "client_peak": client_peak,
        "worker_peak": worker_peak,
        "held": median(size for _, size in sampler.samples["held"]),
        "moved": sum(moved.values()),
    }


# LightGBM keeps its raw rows in memory, so it is given no limit, and neither is our first job.
JOBS = [
    ("default", 2, 0),
    ("default", 2, MEMORY_LIMIT),
    ("wclb", 2, MEMORY_LIMIT),
    ("lightgbm", 2, 0),
]


def main():
    with tempfile.TemporaryDirectory() as folder:
        for number in range(N_FILES):
            X, y = generate(FILE_ROWS, seed=number)
            as_frame(X).assign(y=y).to_parquet(
                Path(folder, f"{number:03}.parquet"), use_dictionary=False
            )
        jobs = []
        for job in JOBS:
            jobs.append(in_new_process(run_job, folder, *job))
            print(jobs[-1], flush=True)
    write("cluster", {"rows": N_FILES * FILE_ROWS, "block_rows": BLOCK_ROWS, "jobs": jobs})
