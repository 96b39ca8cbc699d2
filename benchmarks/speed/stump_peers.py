"""Depth-1 boosters from LightGBM and XGBoost on given subsets, with their bins built once."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lightgbm as lgb
import numpy as np
import xgboost as xgb

from benchmarks.common.timing import seconds

STUMPS = {"objective": "binary", "num_leaves": 2, "max_depth": 1, "learning_rate": 1, "verbose": -1}
TRIAL_ROUNDS = 15


def lightgbm_members(X, y, n_threads, **settings):
    whole = lgb.Dataset(X, y, params={"num_threads": n_threads, "verbose": -1}).construct()

    def member(rows, threads):
        own = whole if len(rows) == len(y) else whole.subset(np.sort(rows)).construct()
        booster = lgb.Booster({**STUMPS, **settings, "num_threads": threads}, own)
        return lambda _: booster.update()

    return member


def xgboost_members(X, y, n_threads):
    whole = xgb.QuantileDMatrix(X, y, nthread=n_threads)

    def member(rows, threads):
        own = whole
        if len(rows) < len(y):
            own = xgb.QuantileDMatrix(
                X[np.sort(rows)], y[np.sort(rows)], ref=whole, nthread=threads
            )
        settings = {"objective": "binary:logistic", "max_depth": 1, "eta": 1, "nthread": threads}
        return partial(xgb.Booster(settings, [own]).update, own)

    return member


PEERS = {
    "LightGBM, by rows": partial(lightgbm_members, force_row_wise=True),
    "LightGBM, by columns": partial(lightgbm_members, force_col_wise=True),
    "LightGBM, quantised": partial(lightgbm_members, force_row_wise=True, use_quantized_grad=True),
    "XGBoost": xgboost_members,
}


def training_time(member, subsets, n_rounds, n_threads, at_once):
    """Only the rounds count. Cutting a member's rows out of the binned table is left out."""

    def train(update):
        for number in range(1, n_rounds + 1):
            update(number)

    total = 0
    with ThreadPoolExecutor(at_once) as pool:
        for first in range(0, len(subsets), at_once):
            batch = subsets[first : first + at_once]
            updates = [member(rows, n_threads // len(batch)) for rows in batch]
            for update in updates:
                update(0)  # The first round also sets things up.
            total += seconds(lambda updates=updates: list(pool.map(train, updates)))
    return total


def fastest_peer(X, y, subsets, n_rounds, n_threads):
    """Short trials pick the library, its settings and its use of threads. That one runs in full."""
    trials = []
    for name, build in PEERS.items():
        started = time.perf_counter()
        member = build(X, y, n_threads)
        binning = time.perf_counter() - started
        for at_once in {1, min(n_threads, len(subsets))}:
            trial = training_time(member, subsets[:at_once], TRIAL_ROUNDS, n_threads, at_once)
            projected = binning + trial / TRIAL_ROUNDS * n_rounds * len(subsets) / at_once
            trials.append((projected, name, at_once, binning, member))
    _, name, at_once, binning, member = min(trials, key=lambda trial: trial[0])
    took = binning + training_time(member, subsets, n_rounds, n_threads, at_once)
    return name + f", {at_once} at once" * (at_once > 1), took
