"""Behaviour that needs a process of its own."""

import ast
import os
import re
import shutil
import signal
import sys

import pytest
from support import ROOT, additive, python

from collaboost import GentleBoostClassifier


def test_scoring_needs_neither_scikit_learn_nor_the_training_code(tmp_path):
    GentleBoostClassifier().fit(*additive(50)).model_.save(tmp_path / "model.json")
    code = f"""
import collaboost
collaboost.load({str(tmp_path / "model.json")!r}).predict([[0.0] * 6])
print([n for n in sys.modules if n.startswith(("sklearn", "collaboost._engine", "polars"))])
"""
    assert python(code).stdout == "[]\n"


def test_help_imports_nothing_heavy():
    code = """
import collaboost._cli.main
print([name for name in ("numpy", "numba", "polars", "sklearn") if name in sys.modules])
"""
    assert python(code).stdout == "[]\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fit_fork_then_fit_and_predict_in_the_child():
    python("""
import os
from support import additive
from collaboost import CollaboostClassifier, WCLBClassifier
X, y = additive(200_000)
def scores():
    options = {'n_jobs': 2, 'random_state': 0}
    both = WCLBClassifier(n_rounds=10, **options), CollaboostClassifier(**options)
    return [each.fit(X[:40_000], y[:40_000]).decision_function(X).tolist() for each in both]
before = scores()
if (child := os.fork()) == 0:
    os._exit(scores() != before)
sys.exit(os.waitpid(child, 0)[1] != 0)
""")


def test_it_works_where_no_cache_can_be_written(tmp_path):
    """A file where each folder should be stops even root."""
    package = tmp_path / "collaboost"
    shutil.copytree(
        ROOT / "src" / "collaboost", package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    code = f"""
import collaboost
assert collaboost.__file__.startswith({str(package)!r})
print(collaboost.GentleBoostClassifier(verbose=True).fit([[1], [2]], [0, 1]).predict([[2]]))
"""
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    done = python(code, PYTHONPATH=str(tmp_path), **blocked)
    assert done.stdout == "[1]\n"
    assert done.stderr.count("Compiling for this processor") == 1
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    "estimator",
    [
        "WCLBClassifier(n_rounds=10**7)",
        "SCLBClassifier(n_members=500)",
        "CollaboostClassifier(learning_rate=1e-3)",
    ],
)
def test_ctrl_c_stops_a_long_fit(estimator):
    """Python sees the signal between kernel calls, so the fit ends before it can report again."""
    code = f"""
import os, signal
from contextlib import contextmanager
from support import additive
from collaboost import *
from collaboost._estimators import base
from threading import Timer
signal.signal(signal.SIGINT, signal.default_int_handler)
reports = []
def report(done, total):
    if not reports:
        Timer(0.05, os.kill, [os.getpid(), {int(signal.SIGINT)}]).start()
    reports.append(done)
base.progress = contextmanager(lambda *_: (yield report))
estimator = {estimator}
try:
    estimator.fit(*additive(30_000, 3))
except KeyboardInterrupt:
    print(len(reports) < 2000, hasattr(estimator, "model_"))
"""
    assert python(code).stdout == "True False\n"


def test_no_kernel_returns_arrays_in_a_tuple():
    """There, Ctrl-C would surface as a SystemError, on the rare run that it hit the return."""
    arrays = "Floats|Integers|Booleans|Bitmasks"
    returns = {
        node.name: ast.unparse(node.returns)
        for path in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if "kernel" in map(ast.unparse, getattr(node, "decorator_list", []))
    }
    assert {kind for kind in returns.values() if re.search(arrays, kind)} <= set(arrays.split("|"))
    assert "Floats" in returns.values()


def test_no_kernel_reads_out_of_bounds():
    """Compiled with bounds checks, vector loads included, on awkward tables and damaged models."""
    code = """
import warnings
import numpy as np, pytest
from support import applicants, tie_heavy
from model.damage import damaged_models
from collaboost import *
from collaboost._compute.lanes import load as load_lanes, total, width_of
import numba
with pytest.raises(IndexError):
    numba.njit(lambda array, width: total(load_lanes(array, 1, width)))(np.zeros(7), width_of(4))
warnings.simplefilter("ignore")
for seed in range(25):
    X, y = tie_heavy(seed)
    new = tie_heavy(seed + 1)[0].assign(t="unseen", n0=np.inf)
    for each in (
        WCLBClassifier(n_rounds=9, n_members=5 + seed % 12, collaboration_rate=1,
                       max_drift=None, random_state=seed),
        CollaboostClassifier(interactions=3, random_state=seed),
    ):
        each.fit(X, y).predict(new)
    three = np.arange(len(y)) % 3
    CollaboostClassifier(random_state=seed).fit(X, three, validation=(new, [0] * len(new)))
X = applicants(300)[0]
assert sum(len(model.predict(X)) for model in damaged_models(X, 300)) > 0
"""
    python(code, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=os.environ["NUMBA_CACHE_DIR"] + "-checked")
