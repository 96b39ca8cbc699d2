"""Behaviour that needs a process of its own."""

import ast
import io
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib  # noqa: F401 - A test hides the files that it imports.
import pytest
from support import ROOT, additive, python

from collaboost import GentleBoostClassifier
from collaboost._compute.threads import count_threads


def test_scoring_needs_neither_scikit_learn_nor_the_training_code(tmp_path):
    GentleBoostClassifier().fit(*additive(50)).model_.save(tmp_path / "model.json")
    code = f"""
import collaboost
collaboost.load({str(tmp_path / "model.json")!r}).predict([[0.0] * 6])
print([n for n in sys.modules if n.startswith(("sklearn", "collaboost._boosting", "polars"))])
"""
    assert python(code).stdout == "[]\n"


def test_a_few_rows_are_scored_without_the_compiler_and_to_the_same_bits():
    code = """
import warnings, numpy as np, polars as pl, collaboost
from pathlib import Path
warnings.simplefilter("ignore")
folder = Path(sys.path[0], "model", "released", "v2")
rows = pl.read_csv(folder / "rows.csv", try_parse_dates=True)
models = [collaboost.load(path) for path in folder.glob("*.json") if path.stem != "expected"]
def results():
    return [(m.predict if m.classes is None else m.predict_proba)(rows).tolist() for m in models]
first = results()
assert not {"numba", "pyarrow"} & set(sys.modules)
while "numba" not in sys.modules:
    results()
assert results() == first
"""
    python(code)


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
def test_ctrl_c_stops_a_long_fit():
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
for estimator in (
    WCLBClassifier(n_rounds=10**7),
    SCLBClassifier(n_members=500),
    CollaboostClassifier(learning_rate=1e-3),
):
    reports.clear()
    try:
        estimator.fit(*additive(30_000, 3))
    except KeyboardInterrupt:
        print(len(reports) < 2000, hasattr(estimator, "model_"))
"""
    assert python(code).stdout == "True False\n" * 3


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
import numpy as np, pandas as pd, pytest
from support import applicants, tie_heavy
from model.damage import damaged_models
from collaboost import *
from collaboost._compute.lanes import load as load_lanes, total, width_of
from collaboost._compute.jit import spliced
with pytest.raises(IndexError):
    spliced(lambda array, width: total(load_lanes(array, 1, width)))(np.zeros(7), width_of(4))
warnings.simplefilter("ignore")
for seed in range(25):
    X, y = tie_heavy(seed)
    new = tie_heavy(seed + 1)[0].assign(t="unseen", n0=np.inf)
    for each in (
        WCLBClassifier(n_rounds=9, n_members=5 + seed % 12, collaboration_rate=1,
                       max_drift=None, random_state=seed),
        CollaboostClassifier(interactions=3, random_state=seed),
        CollaboostClassifier(interactions=3, simplify=False, random_state=seed),
    ):
        each.fit(X, y).predict(new)
    three, mixed = np.arange(len(y)) % 3, pd.concat([X, new[: len(X) // 2]])
    CollaboostClassifier(random_state=seed).fit(X, three, validation=(mixed, [0] * len(mixed)))
X = applicants(300)[0]
assert sum(len(m.predict(X, offset=0)) for m in damaged_models(X, 300)) > 0
"""
    python(code, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(ROOT / ".pytest_cache" / "checked"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_polars_frame_is_scored_in_a_forked_child():
    python("""
import os, signal
import polars as pl
from support import applicants
from collaboost import GentleBoostClassifier
X, y, _ = applicants(60_000)
X = pl.from_pandas(X).with_columns(pl.col("owner").cast(pl.Enum(["yes", "no"])))
X = pl.concat([X[:100], X[100:]], rechunk=False).with_columns(spare=1)
fitted = GentleBoostClassifier(n_rounds=20).fit(X.drop("spare"), y)
before = fitted.decision_function(X).tolist()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(fitted.decision_function(X).tolist() != before)
sys.exit(os.waitpid(child, 0)[1] != 0)
""")


ROUNDS = """
import numpy as np
from collaboost._features.round_numbers import round_cuts
print(round_cuts(np.array([11.0, 39.0]), np.array([11.0]), np.array([39.0]))[0])
"""


def test_an_upgrade_that_changes_another_file_is_compiled_afresh(tmp_path):
    package = tmp_path / "collaboost"
    shutil.copytree(
        ROOT / "src" / "collaboost", package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "caller.py").write_text(
        "from collaboost._compute.jit import kernel\nfrom collaboost.callee import number\n"
        "@kernel\ndef twice():\n    return 2 * number()\n"
    )
    code = "from collaboost.caller import twice; print(twice(), len(twice.made().stats.cache_hits))"
    for number, expected in (1, "2 0"), (1, "2 1"), (21, "42 0"):
        (package / "callee.py").write_text(
            f"from collaboost._compute.jit import inlined\n@inlined\ndef number(): return {number}"
        )
        assert python(code, PYTHONPATH=str(tmp_path)).stdout.strip() == expected


@pytest.fixture(scope="module")
def warm_cache(tmp_path_factory):
    """A folder to copy, and what was printed as it was filled."""
    folder = tmp_path_factory.mktemp("cache")
    return folder, python(ROUNDS, NUMBA_CACHE_DIR=str(folder)).stdout


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_file_in_the_cache_is_replaced(suffix, warm_cache, tmp_path):
    warm, expected = warm_cache
    shutil.copytree(warm, tmp_path, dirs_exist_ok=True)
    (stored,) = tmp_path.rglob(f"*.{suffix}")
    stored.write_bytes(b"")
    assert python(ROUNDS, NUMBA_CACHE_DIR=str(tmp_path)).stdout == expected
    assert stored.stat().st_size


@pytest.mark.skipif(not hasattr(os, "setuid"), reason="needs file modes")
def test_a_warm_cache_that_is_read_only_is_used(warm_cache):
    """Root can write anywhere, so it becomes another user once the code is imported."""
    reader = """
import os, collaboost._compute.compiler, collaboost._features.round_numbers
from numba.core.registry import cpu_target
cpu_target.target_context.refresh()
if os.getuid() == 0:
    os.setuid(65534)
"""
    count = "print(len(round_cuts.made().stats.cache_hits))"
    with tempfile.TemporaryDirectory() as folder:
        places = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], folder)
        warm, expected = warm_cache
        shutil.copytree(warm, folder, dirs_exist_ok=True)
        for path in Path(folder), *Path(folder).rglob("*"):
            path.chmod(0o555)
        assert python(reader + ROUNDS + count, **places).stdout == expected + "1\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")
def test_a_quota_under_cgroup_v1_limits_the_threads(monkeypatch):
    files = {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}
    files = {f"/sys/fs/cgroup/{name}": text for name, text in files.items()}
    with monkeypatch.context() as patch:
        patch.delenv("OMP_NUM_THREADS", raising=False)
        patch.setattr("os.cpu_count", lambda: 8)
        patch.setattr("os.sched_getaffinity", lambda _: range(8))
        patch.setattr("os.path.exists", files.__contains__)
        patch.setattr("builtins.open", lambda path: io.StringIO(files[path]))
        found = count_threads(None)
    assert found == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_cache_that_fills_up_is_done_without(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert float(python(limit + ROUNDS, NUMBA_CACHE_DIR=str(tmp_path)).stdout) in (20, 30)
    assert not list(tmp_path.rglob("*.nbc"))


def test_threads_follow_the_environment_and_the_quota(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 5)
    for asked, expected in ("", 5), ("3", 3), ("2,1", 2), ("0", 5):
        monkeypatch.setenv("OMP_NUM_THREADS", asked)
        assert [count_threads(n_jobs) for n_jobs in (None, -2, 7)] == [expected, expected - 1, 7]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_while_saving_leaves_only_the_old_file(tmp_path):
    (tmp_path / "model.json").write_text("old")
    code = f"""
import signal
from collaboost._files import replacing
with replacing({str(tmp_path / "model.json")!r}) as stream:
    stream.write(b"new")
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
