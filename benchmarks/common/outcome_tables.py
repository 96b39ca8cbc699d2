"""The tables of prices, claims and times to an event, with their splits and measures."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import mean_squared_error, mean_tweedie_deviance
from sklearn.model_selection import KFold

from benchmarks.common import tables

MAX_ROWS = {"regression": 18_000, "counts": 70_000, "survival": 18_000}
AMOUNTS_POWER = 1.5


class Split(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    X_test: pd.DataFrame
    y_test: pd.Series | pd.DataFrame


def chosen(names):
    """The folder and name of each table that is named, or is in a folder that is. Or else all."""
    found = [(folder, name) for folder in MAX_ROWS for name in tables.names_in(folder)]
    if unknown := set(names).difference(*found):
        raise SystemExit(f"No table of prices, claims or survival is named {', '.join(unknown)}.")
    return [each for each in found if not names or set(each) & set(names)]


def splits(folder, name):
    """A third is held out: each in turn for survival, and one for the rest, as EBM is slow."""
    frame = pd.read_csv(
        tables.DATA / folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""]
    )
    frame = frame.sample(min(len(frame), MAX_ROWS[folder]), random_state=0).reset_index(drop=True)
    target = ["time", "event"] if folder == "survival" else "target"
    X, y, folds = frame.drop(columns=target), frame[target], list(KFold(3).split(frame))
    return [
        Split(X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test])
        for train, test in (folds if folder == "survival" else folds[:1])
    ]


def power_of(name):
    return AMOUNTS_POWER if name.endswith("amounts") else 1


def discordance(risks, time, event):
    """One minus Harrell's concordance."""
    agreeing = n_pairs = 0
    for row in np.flatnonzero(event):
        later = risks[(time > time[row]) | ((time == time[row]) & ~event)]
        agreeing += (later < risks[row]).sum() + (later == risks[row]).sum() / 2
        n_pairs += len(later)
    return 1 - agreeing / n_pairs


def error(folder, name, split, predicted):
    """For claims, `predicted` is per unit of exposure."""
    y, predicted = split.y_test, np.asarray(predicted)
    if folder == "survival":
        return discordance(predicted, y["time"].to_numpy(), y["event"].to_numpy() == 1)
    if folder == "regression":
        return mean_squared_error(y, predicted)
    exposure = split.X_test["exposure"]
    return mean_tweedie_deviance(
        y / exposure, predicted, sample_weight=exposure, power=power_of(name)
    )
