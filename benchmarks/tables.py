"""The real tables that the benchmarks use, and their fixed folds."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

DATA = Path(os.environ.get("COLLABOOST_DATA", Path(__file__).parents[2] / "shared" / "data"))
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


def path_of(name):
    """The tables in `sites` are other versions, and may share a name."""
    (path,) = (each for each in DATA.glob(f"*/{name}.csv*") if each.parent.name != "sites")
    return path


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
