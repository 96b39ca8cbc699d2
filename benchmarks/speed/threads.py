"""The default fit's speed on two threads over one, on 300,000 generated rows.

Two one-thread fits side by side share nothing, so they show what the machine allows.
"""

import multiprocessing
from functools import partial

import pandas as pd

from benchmarks.common import models
from benchmarks.common.results import write
from benchmarks.common.tables import generate
from benchmarks.common.timing import best_times

N_ROWS = 300_000


def main():
    X, y = generate(N_ROWS)
    fits = {str(n): partial(models.ours, X, y, "binary", n) for n in (1, 2)}

    def side_by_side():
        other = multiprocessing.get_context("fork").Process(target=fits["1"])
        other.start()
        fits["1"]()
        other.join()

    peers = {
        f"lightgbm_{n}": partial(models.lightgbm, pd.DataFrame(X), y, "binary", n) for n in (1, 2)
    }
    # LightGBM comes last, since a fork after its threads have started may hang.
    times = best_times(fits | {"side_by_side": side_by_side}, 3) | best_times(peers, 2)
    write("waiting", {"threads": times})
    gain, allowed = times["1"] / times["2"], 2 * times["1"] / times["side_by_side"]
    print(f"Two threads over one: {gain:.2f}, where the machine allows {allowed:.2f}")
