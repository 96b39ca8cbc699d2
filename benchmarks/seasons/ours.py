"""Next year's error on generated daily series, and how often a false season is found."""

import numpy as np
import pandas as pd

from benchmarks.common.results import write
from collaboost import CollaboostRegressor

N_SERIES = 20


def season(days, rng):
    wave = np.sin(2 * np.pi * (np.arange(len(days)) / 365.25 + rng.random()))
    return 3 * (days.day_of_week > 4) + 5 * wave


# What is added to noise of 1. A level is by training day, and stays at its last value.
LEVELS = {
    "none": lambda n, rng: np.zeros(n),
    "a rise of 3 a year": lambda n, rng: 3 * np.arange(n) / 365,
    "one jump of 8": lambda n, rng: 8.0 * (np.arange(n) > rng.integers(100, n - 100)),
    "a random walk": lambda n, rng: rng.normal(0, 0.1, n).cumsum(),
    "a smooth random curve": lambda n, rng: rng.normal(0, 0.001, n).cumsum().cumsum(),
}


def measure(level, n_years, seed):
    rng, n = np.random.default_rng(seed), 365 * n_years
    days = pd.date_range("2015-01-01", periods=n + 365) + pd.Timedelta(days=rng.integers(365))
    X, plain = pd.DataFrame({"day": days}), np.pad(level(n, rng), (0, 365), "edge")
    plain = plain + rng.normal(size=len(days))
    seasonal, found = plain + season(days, rng), {}
    for name, calendar in ("error", True), ("error_without", False):
        fitted = CollaboostRegressor(calendar=calendar, random_state=0).fit(X[:n], seasonal[:n])
        found[name] = np.sqrt(np.mean((fitted.predict(X[n:]) - seasonal[n:]) ** 2))
    names = CollaboostRegressor(random_state=0).fit(X[:n], plain[:n]).model_.term_names
    return found | {"is_false_alarm": float(any("(" in name for name in names))}


def main():
    rows = []
    for name, level in LEVELS.items():
        for n_years in 2, 4:
            runs = pd.DataFrame(measure(level, n_years, seed) for seed in range(N_SERIES))
            rows.append({"level": name, "years": n_years, **runs.to_dict("list")})
            print(name, n_years, runs.mean().round(2).to_dict(), flush=True)
    write("seasons", {"series": rows})
