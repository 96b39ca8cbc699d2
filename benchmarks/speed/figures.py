"""The docs' tables of times."""

import numpy as np

from benchmarks.common.formats import markdown, span
from benchmarks.common.results import read
from benchmarks.speed.default_fit import over_lightgbm


def timed(job):
    jobs = [rows for name, rows in read("speed").items() if name != "machine"]
    return [row for rows in jobs for row in rows if row.get("job") == job]


def lead(row):
    return row["theirs"] / row["ours"]


def fit_rows():
    found, start = read("waiting"), read("costs")["start_up"]
    fits, times = [over_lightgbm(each) for each in found["fitting"].values()], found["threads"]
    real = span((each["ours_1"] / each["ours_2"] for each in found["fitting"].values()), ".2f")
    more, warm = start["compile_auto"], start["train_auto"]
    return [
        (
            "default_fit",
            "Our time over LightGBM's, on six larger tables",
            f"median {np.median(fits):.1f}×, worst {max(fits):.1f}×",
        ),
        ("default_fit", "Speed on two threads over one, on those", real),
        (
            "threads",
            "The same, on 300,000 generated rows",
            f"{times['1'] / times['2']:.2f}×; the machine allows "
            f"{2 * times['1'] / times['side_by_side']:.2f}×, and LightGBM gets "
            f"{times['lightgbm_1'] / times['lightgbm_2']:.2f}×",
        ),
        (
            "first_fit",
            "A first `train`, which compiles, over a second",
            f"{1 + more / warm:.1f}×, or {more:.0f} s more",
        ),
        (
            "many_classes",
            "Peak memory, 10,000 × 20 with 120 classes",
            f"{found['many_classes']['peak_bytes'] / 2**30:.2f} GiB",
        ),
    ]


def data_rows():
    reads = (each["ours"] / each["polars"] for each in read("waiting")["reading"].values())
    free, limited, _, peer = read("cluster")["jobs"]
    on_dask, spilling = (each["seconds"] / peer["seconds"] for each in (free, limited))
    queries = (each["seconds"] for each in read("sql")["queries"] if each["simplify"])
    return [
        ("reading", "`read_table`'s time over polars', on 100 MB", span(reads)),
        (
            "sql",
            "A default model scores 100,000 rows, in three databases",
            span(queries, unit=" s"),
        ),
        (
            "cluster",
            "Our time on Dask over LightGBM's",
            f"{on_dask:.2f}×; {spilling:.2f}× in {limited['limit'] >> 20:,} MiB a worker",
        ),
    ]


def waiting():
    rows = [(f"`{job}`", *rest) for job, *rest in fit_rows() + data_rows()]
    return markdown(["Job", "Measure", "Found"], rows)


def paper_learners():
    def leads(job, is_generated):
        found = [lead(row) for row in timed(job) if (row["data"] == "generated") == is_generated]
        return span(found) if len(found) > 1 else f"{found[0]:.1f}×"

    jobs = {
        "16 members": "16 W-CLB members",
        "one member": "One member",
        "exact": "Exact thresholds",
        "scoring a million rows": "Scoring",
    }
    rows = []
    for job, label in jobs.items():
        peers = " or ".join(sorted({row["peer"].split(",")[0] for row in timed(job)}))
        rows.append((label, peers, leads(job, False), leads(job, True)))
    return markdown(["Work", "Fastest peer", "Real tables", "Generated"], rows)
