"""Depth-1 boosters from LightGBM and XGBoost on given subsets, with their bins built once."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lightgbm as lgb
import numpy as np
import xgboost as xgb

STUMPS = {"objective": "binary", "num_leaves": 2, "max_depth": 1, "learning_rate": 1, "verbose": -1}
TRIAL_ROUNDS = 15


def seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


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


def train_all(member, subsets, n_rounds, n_threads, at_once):
    def train(rows):
        update = member(rows, n_threads // at_once)
        for number in range(n_rounds):
            update(number)

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(train, subsets))


def fastest_peer(X, y, subsets, n_rounds, n_threads):
    """Short trials pick the library, its settings and its use of threads. That one runs in full."""
    projected = {}
    for name, build in PEERS.items():
        started = time.perf_counter()
        member = build(X, y, n_threads)
        binning = time.perf_counter() - started
        for at_once in {1, min(n_threads, len(subsets))}:
            trial = partial(
                train_all, member, subsets[:at_once], n_threads=n_threads, at_once=at_once
            )
            start, more = (seconds(partial(trial, n_rounds=n)) for n in (1, 1 + TRIAL_ROUNDS))
            batches = -(-len(subsets) // at_once)
            projected[name, at_once] = binning + batches * (
                start + (more - start) / TRIAL_ROUNDS * n_rounds
            )
    name, at_once = min(projected, key=projected.get)
    took = seconds(
        lambda: train_all(PEERS[name](X, y, n_threads), subsets, n_rounds, n_threads, at_once)
    )
    return name + f", {at_once} at once" * (at_once > 1), took
