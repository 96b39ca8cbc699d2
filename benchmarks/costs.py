"""Our own costs: scaling, memory, the kernel's ceiling, AVX2, S-CLB, compiling and start-up."""

import os
import re
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import tables
from generated import generate
from record import write
from stump_peers import seconds

from collaboost import SCLBClassifier, WCLBClassifier
from collaboost._boosting.histograms import accumulate
from collaboost._compute.jit import aligned_zeros, spliced
from collaboost._compute.lanes import add_to, load, width_of
from collaboost._paper import sclb
from collaboost.study._datasets import load_datasets
from collaboost.study._published import PUBLISHED

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2,+popcnt"}


def time_and_memory(classifier, X, y):
    took = seconds(partial(classifier.fit, X, y), 2)
    tracemalloc.start()
    classifier.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([took, peak])


def scaling():
    """(time, memory) of ten times the job, over those of 100,000 × 28 with 16 members."""
    wclb = partial(WCLBClassifier, n_jobs=1, random_state=0)
    small = time_and_memory(wclb(), *generate(100_000))
    larger = {
        "rows": (wclb(), *generate(1_000_000)),
        "columns": (wclb(), *generate(100_000, 280)),
        "members": (wclb(n_members=160), *generate(100_000)),
    }
    return {name: (time_and_memory(*job) / small).tolist() for name, job in larger.items()}


def in_new_process(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def first_job():
    """Prints the first job's seconds, and its peak extra resident memory over its input's size."""

    def resident(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    X, y = generate(1_000_000)
    classifier = WCLBClassifier(n_jobs=1, random_state=0).fit(X[:21_000], y[:21_000])
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident("VmRSS")
    print(seconds(partial(classifier.fit, X, y)), (resident("VmHWM") - before) / X.nbytes)


def memory_and_avx2():
    took, memory = map(float, in_new_process(__file__, "first_job").split())
    with tempfile.TemporaryDirectory() as cache:
        narrow = in_new_process(__file__, "first_job", NUMBA_CACHE_DIR=cache, **AVX2)
    return {"memory": memory, "avx2_time": float(narrow.split()[0]) / took}


@spliced
def bare_additions(sums, n_passes, width):
    vector = load(sums, 0, width)
    for _ in range(n_passes):
        for cell in range(len(sums)):
            add_to(sums, cell, vector)


def kernel():
    """The same number of vector loads, adds and stores, in order within the first-level cache."""
    codes = np.random.default_rng(0).integers(0, 255, (28, 1 << 16), np.uint8)
    stats, out, width = (
        aligned_zeros((1, 1 << 16, 16), np.float32),
        aligned_zeros((1, 28 * 256, 16), np.float32),
        width_of(16),
    )
    ours = seconds(
        partial(accumulate, codes, np.arange(28), np.arange(29) * 256, 0, stats, out, width, False),
        50,
    )
    bare = seconds(partial(bare_additions, out[0, :256], codes.size // 256, width), 50)
    return {"nanoseconds": 1e9 * ours / codes.size, "share_of_ceiling": bare / ours}


def sclb_at_published_settings():
    found = {}
    for name, (X, y) in load_datasets(tables.DATA / "paper", list(PUBLISHED), print).items():
        rows = np.random.default_rng(0).permutation(len(y))[PUBLISHED[name].n_test :]
        fit = partial(
            SCLBClassifier(n_jobs=1, random_state=0, **PUBLISHED[name].sclb_options).fit,
            X[rows],
            y[rows],
        )
        found[name] = {"seconds": seconds(fit, 1 if name == "lung_cancer" else 2)}
        if PUBLISHED[name].sclb_options["n_exchanges"] > 1:
            with patch.object(sclb, "PROBES_PER_BOOSTER", 1):
                found[name]["unbatched"] = seconds(fit)
    return found


def start_up():
    data = tables.DATA / "suite" / "titanic.csv"
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.json")

        def command(*arguments, cache="auto", repeats=1):
            run = partial(
                in_new_process, "-m", "collaboost", *arguments, NUMBA_CACHE_DIR=f"{folder}/{cache}"
            )
            return seconds(run, repeats)

        train = "train", data, "--target", "class", "-o", model, "--method"
        found = {}
        for method in "wclb", "auto":
            cold, warm = (command(*train, method, cache=method) for _ in range(2))
            found |= {f"compile_{method}": cold - warm, f"train_{method}": warm}
        return {**found, "help": command("--help", repeats=3)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["first_job"]:
        first_job()
        sys.exit()
    for job in scaling, memory_and_avx2, kernel, sclb_at_published_settings, start_up:
        if job.__name__ in sys.argv or len(sys.argv) == 1:
            found = job()
            print(job.__name__, found, flush=True)
            write("costs", {job.__name__: found})
