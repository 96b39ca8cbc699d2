"""The paper's learners: scaling, memory, AVX2, the kernel's ceiling and S-CLB.

NAME is one of `PARTS`.
"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.common import tables
from benchmarks.common.results import add
from benchmarks.common.tables import generate
from benchmarks.common.timing import in_new_process, resident_bytes, seconds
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


def time_and_extra_memory():
    """The seconds of 16 members, and their peak extra memory over their input's size."""
    X, y = generate(1_000_000)
    classifier = WCLBClassifier(n_jobs=1, random_state=0).fit(X[:21_000], y[:21_000])
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident_bytes("VmRSS")
    return seconds(partial(classifier.fit, X, y)), (resident_bytes() - before) / X.nbytes


def memory_and_avx2():
    took, memory = in_new_process(time_and_extra_memory)
    with tempfile.TemporaryDirectory() as cache:
        narrow, _ = in_new_process(time_and_extra_memory, NUMBA_CACHE_DIR=cache, **AVX2)
    return {"memory": memory, "avx2_time": narrow / took}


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


PARTS = {
    part.__name__: part for part in (scaling, memory_and_avx2, kernel, sclb_at_published_settings)
}


def main(*names):
    for name in names or PARTS:
        for key, found in PARTS[name]().items():
            add("costs", name, key, found)
