"""The real tables with their fixed folds, and the generated table."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.common.results import ROOT

DATA = Path(os.environ.get("COLLABOOST_DATA", ROOT.parent / "shared" / "data"))
MAX_ROWS = 20_000
MAX_ROWS_FOR_CARDS = 6000  # FasterRisk is slow.
N_FOLDS = 3


@dataclass
class Table:
    name: str
    X: pd.DataFrame
    y: np.ndarray
    task: str

    def folds(self, seed=0):
        splitter = KFold if self.task == "regression" else StratifiedKFold
        return list(splitter(N_FOLDS, shuffle=True, random_state=seed).split(self.X, self.y))

    def first_training_fold(self):
        train = self.folds()[0][0]
        return self.X.iloc[train], self.y[train]


def names_in(folder):
    return sorted(path.name.split(".")[0] for path in (DATA / folder).iterdir())


def parts():
    """Table names by role. Nothing is chosen on any part but `tuning`."""
    suite = names_in("suite")
    half = len(suite) // 2
    return {
        "tuning": names_in("paper") + suite[:half],
        "held out": suite[half:],
        "other": names_in("other"),
    }


def two_class():
    return names_in("paper") + names_in("suite")


def larger():
    return names_in("large") + names_in("multiclass")


def path_of(name):
    """The tables in `sites` are other versions, and may share a name."""
    for path in DATA.glob(f"*/{name}.csv*"):
        if path.parent.name != "sites":
            return path
    raise SystemExit(f"There is no table {name!r} in {DATA}, which COLLABOOST_DATA sets.")


def load(name, max_rows=MAX_ROWS):
    frame = pd.read_csv(path_of(name), keep_default_na=False, na_values=[""])
    frame = frame.drop(columns="split", errors="ignore")
    if max_rows and len(frame) > max_rows:
        frame = frame.sample(max_rows, random_state=0).reset_index(drop=True)
    if "target" in frame:
        return Table(name, frame.drop(columns="target"), frame["target"].to_numpy(), "regression")
    classes, y = np.unique(frame["class"], return_inverse=True)
    task = "binary" if len(classes) == 2 else "multiclass"
    return Table(name, frame.drop(columns="class"), y, task)


def generate(n_rows, n_columns=28, seed=0):
    """Float32 normals. Ten columns act as waves, eight as lines, six as steps, and the rest not."""
    effects = np.random.default_rng(0).normal(size=24) / 2
    rng = np.random.default_rng([seed, 1])
    X = rng.standard_normal((n_rows, n_columns), dtype=np.float32)
    logit = np.sin(2 * X[:, :10]) @ effects[:10] + X[:, 10:18] @ effects[10:18]
    logit += (X[:, 18:24] > 0.5) @ effects[18:]
    return X, (logit + rng.logistic(size=n_rows) > 0).astype(np.int8)
