"""`read_table` against polars' own reader. Real tables are repeated up to 100 MB."""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.common import tables
from benchmarks.common.results import add
from benchmarks.common.tables import generate
from benchmarks.common.timing import best_times
from collaboost.io import read_table

CSV_BYTES = 100e6


def main():
    real = {name: pl.read_csv(tables.path_of(name)) for name in ("adult", "flight_delays")}
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in {"generated": pl.DataFrame(generate(30_000)[0]), **real}.items():
            path = Path(folder, "table.csv")
            pl.concat([frame] * round(CSV_BYTES / len(frame.write_csv()))).write_csv(path)
            jobs = {"ours": partial(read_table, path), "polars": partial(pl.read_csv, path)}
            add("waiting", "reading", name, best_times(jobs, 5))
