"""The tables of the jobs that users wait for."""

import numpy as np
from record import read

from collaboost.study._paper_tables import markdown


def over_lightgbm(times):
    """Ours on two threads, and LightGBM on the faster of one and two."""
    return times["ours_2"] / min(times["lightgbm_1"], times["lightgbm_2"])


def span(ratios, spec=".1f"):
    ratios = list(ratios)
    return f"{min(ratios):{spec}}× to {max(ratios):{spec}}×"


def waiting():
    found, jobs = read("waiting"), read("cluster")["jobs"]
    fits = list(map(over_lightgbm, found["fitting"].values()))
    real = [each["ours_1"] / each["ours_2"] for each in found["fitting"].values()]
    generated = found["threads"]["1"] / found["threads"]["2"]
    ceiling = 2 * found["threads"]["1"] / found["threads"]["side_by_side"]
    reads = [each["ours"] / each["polars"] for each in found["reading"].values()]
    members = [row for row in read("speed")["ensemble"] if row["threads"] == 2]
    leads = {row["data"]: row["theirs"] / row["ours"] for row in members}
    large, memory = leads.pop("generated"), found["many_classes"]["peak_bytes"] / 2**30
    on_dask = jobs[0]["seconds"] / jobs[-1]["seconds"]
    rows = [
        (
            "A default fit's time over LightGBM's, on the six larger tables",
            f"{np.median(fits):.1f}× in the median ({span(fits)})",
        ),
        (
            "A default fit's speed on two threads over one",
            f"{generated:.2f}× on 300,000 generated rows, where the machine allows {ceiling:.2f}×; "
            f"{span(real, '.2f')} on those six",
        ),
        ("16 W-CLB members' lead, on 1,000,000 × 28", f"{large:.1f}×"),
        ("The same on two real tables", span(leads.values())),
        ("`read_table`'s time over polars', on 100 MB", span(reads)),
        ("Peak memory for 10,000 × 20 with 120 classes", f"{memory:.2f} GiB"),
        ("A fit's time on Dask over LightGBM's", f"{on_dask:.2f}×"),
    ]
    return markdown(["Job", "Found"], rows)
