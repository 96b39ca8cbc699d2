"""Tables for tests: real ones where the data folder is present, and generated ones."""

import io
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import typer

from collaboost._cli.main import main

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("COLLABOOST_DATA", ROOT.parent / "shared" / "data"))


def real_path(name):
    found = list(DATA.glob(f"*/{name}.csv*"))
    if not found:
        pytest.skip(f"needs the table {name}: set COLLABOOST_DATA to the data folder")
    return found[0]


@cache
def _real_frame(name):
    return pd.read_csv(real_path(name), keep_default_na=False, na_values=[""])


def real_table(name, n_rows=None):
    frame = _real_frame(name)
    if n_rows:
        frame = frame.sample(n_rows, random_state=0).reset_index(drop=True)
    return frame.iloc[:, :-1].copy(), frame.iloc[:, -1].to_numpy()


def tie_heavy(seed, mixed=True):
    """A few rows of small integers, where tolerances decide. `mixed` adds text and gaps."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(8, 28))
    X = pd.DataFrame({f"n{i}": rng.integers(0, rng.integers(1, 6), n) * 1.0 for i in range(3)})
    if mixed:
        X["n1"] = X["n1"].mask(rng.random(n) < 0.15)
        X["t"] = pd.Series(rng.choice(list("abcde"), n)).mask(rng.random(n) < 0.1)
    y = rng.permutation(np.r_[0, 0, 1, 1, rng.integers(0, 2, n - 4)])
    return X, y


def applicants(n=600, seed=0):
    """A made-up credit table with a column of each type, and the true log-odds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": rng.gamma(2, 1500, n).round(2),
            "age": rng.integers(18, 80, n),
            "income": np.where(rng.random(n) < 0.2, np.nan, rng.normal(50, 15, n)),
            "owner": rng.choice(["yes", "no"], n),
            "purpose": pd.Series(rng.choice(["car", "house", "study"], n)).mask(
                rng.random(n) < 0.1
            ),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "online": rng.random(n) < 0.4,
        }
    )
    logit = (
        (X["amount"] - 3000) / 2000
        - (X["age"] - 45) / 20
        + X["income"].isna()
        + np.where(X["owner"] == "yes", -0.7, 0.7)
        + (X["purpose"] == "car")
        + (X["opened"] > "2021-06-01")
        - X["online"] * 1.0
        + 2.0 * np.sign(X["age"] - 45) * np.where(X["owner"] == "yes", 1, -1)
    ).to_numpy(float)
    return X, np.where(rng.random(n) < 1 / (1 + np.exp(-logit)), "bad", "good"), logit


def accounts(n, seed=0):
    """A made-up table whose `months` has the codes -9, 50 and 999.9, and the true log-odds."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(5, n, p=[0.6, 0.1, 0.1, 0.1, 0.1])
    months = rng.choice(np.setdiff1d(np.arange(100.0), 50), n)
    X = pd.DataFrame(
        {
            "months": np.choose(kind, [months, -9, 50, 999.9, np.nan]),
            "age": rng.integers(18, 80, n),
            "region": rng.choice(["north", "south", "east", "west"], n),
        }
    )
    logit = np.choose(kind, [months / 50 - 1, 2, -2, -1.5, 1.5]) - (X["age"].to_numpy() - 45) / 25
    logit += np.where(X["region"].isin(["north", "east"]), 0.5, -0.5)
    return X, (rng.random(n) < 1 / (1 + np.exp(-logit))).astype(int), logit


def hourly_sales(n=3000, seed=0):
    """Made-up rows at random times in three years, with a weekend, a summer and opening hours."""
    rng = np.random.default_rng(seed)
    sold = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 1095 * 1440, n), "min")
    X = pd.DataFrame({"sold": sold, "price": rng.uniform(1, 3, n).round(2)})
    is_open, is_summer = (sold.hour >= 9) & (sold.hour < 18), sold.month.isin([6, 7, 8])
    sales = 10 + 3 * (sold.day_of_week > 4) + 4 * is_summer + 5 * is_open - X["price"]
    return X, sales.to_numpy() + rng.normal(size=n)


def additive(n, n_columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, n_columns))
    logit = X[:, 0] + np.sin(2 * X[:, 1]) + (X[:, 2] > 0.5)
    return X, (rng.random(n) < 1 / (1 + np.exp(-logit))).astype(int)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


# Building the parser takes longer than most commands do.
_get_command = cache(typer.main.get_command)


def run(*arguments, stdin=b"", fails=False):
    """The command line, in this process."""
    streams = [io.TextIOWrapper(io.BytesIO(content), "utf-8") for content in (stdin, b"", b"")]
    replaced = dict(zip(("stdin", "stdout", "stderr"), streams))
    with (
        patch.multiple(sys, **replaced),
        patch.object(typer.main, "get_command", _get_command),
        pytest.raises(SystemExit) as ended,
    ):
        main(list(map(str, arguments)))
    for stream in streams[1:]:
        stream.flush()
    outcome = Outcome(ended.value.code, *(s.buffer.getvalue().decode() for s in streams[1:]))
    assert bool(outcome.code) == fails, outcome.err
    assert "Traceback" not in outcome.err and "Unexpected" not in outcome.err, outcome.err
    return outcome


HOSTILE = [
    "Age [y]: a,b",
    'say "hi"',
    "'); DROP TABLE data; --",
    "<script>document.title='run'</script>",
    "=SUM(A1)",
    "@возраст 年齢",
    "$\\frac{$ %s \\",
]


def hostile_table(n=300):
    """Names, levels and labels that would act if they were not kept as text."""
    rng = np.random.default_rng(0)
    picks = rng.integers(0, len(HOSTILE), (len(HOSTILE), n))
    X = pd.DataFrame({name: np.array(HOSTILE)[each] for name, each in zip(HOSTILE, picks)})
    return X, np.where(picks.sum(axis=0) > picks.sum(axis=0).mean(), HOSTILE[3], HOSTILE[4])


def require_tool(name, path):
    if not path:
        (pytest.fail if os.environ.get("COLLABOOST_REQUIRE_TOOLS") else pytest.skip)(
            f"needs {name}"
        )
    return path


PRELUDE = (
    f"import gc, sys; gc.set_threshold(100_000); sys.path.insert(0, {str(ROOT / 'tests')!r})\n"
)


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + code],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    return done
