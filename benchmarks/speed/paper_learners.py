"""The time of the faster of LightGBM and XGBoost over that of 16 W-CLB members, on real tables."""

from functools import partial

import numpy as np

from benchmarks.common import models, tables
from benchmarks.common.results import read, write
from benchmarks.common.timing import seconds
from benchmarks.speed.stump_peers import fastest_peer
from collaboost import WCLBClassifier

REAL_TABLES = "adult", "bank_marketing"


def as_numbers(name, n_rows=None):
    """Text as codes, so that every library gets the same matrix."""
    table = tables.load(name, n_rows)
    coded = {column: table.X[column].factorize()[0] for column in models.text_columns(table.X)}
    return table.X.assign(**coded).to_numpy(np.float32), table.y


def row(job, data, n_threads, ours, peer, theirs):
    found = {
        "job": job,
        "data": data,
        "threads": n_threads,
        "ours": ours,
        "peer": peer,
        "theirs": theirs,
    }
    print(found, f"{theirs / ours:.2f}x", flush=True)
    return found


def store(part, rows):
    """The rows of other tables stay."""
    rows = list(rows)
    redone = {row["data"] for row in rows}
    kept = [row for row in read("speed").get(part, []) if row["data"] not in redone]
    write("speed", {part: kept + rows})
    return rows


def against_boosters(job, data, X, y, classifier):
    for n_threads in 1, 2:
        ours = seconds(partial(classifier.set_params(n_jobs=n_threads).fit, X, y), repeats=2)
        peer = fastest_peer(X, y, classifier.subsets_, classifier.n_rounds, n_threads)
        yield row(job, data, n_threads, ours, *peer)


def main(*names):
    leads = []
    for name in names or REAL_TABLES:
        rows = against_boosters(
            "16 members", name, *as_numbers(name), WCLBClassifier(random_state=0)
        )
        leads += [row["theirs"] / row["ours"] for row in store("ensemble", rows)]
    print(f"The faster peer's time over ours: {min(leads):.2f} to {max(leads):.2f}")
