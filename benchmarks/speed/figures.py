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


def ebm_times():
    small = read("waiting")["fitting_small"]
    rows = [
        (
            a["data"],
            f"{small[a['data']]['rows']:,}",
            f"{lead(a):.0f}×",
            f"{lead(b):.0f}×",
            f"{1 / over_lightgbm(small[a['data']]):.2f}×",
        )
        for a, b in zip(timed("main effects"), timed("defaults"))
    ]
    peers = "EBM, main effects", "EBM, defaults", "LightGBM"
    return markdown(["Table", "Rows", *peers], rows)


def speed():
    def cell(job, data):
        return " / ".join(f"{lead(r):#.3g}×" for r in timed(job) if r["data"] == data) or "–"

    jobs = ["16 members", "3 members", "17 members", "subsample 0.1", "one member", "exact"]
    jobs += ["collaboration", "scoring a million rows", "scoring one row"]
    data, rows = ["generated", "adult", "bank_marketing"], []
    for job in jobs:
        peers = " or ".join(sorted({row["peer"].split(",")[0] for row in timed(job)}))
        rows.append((job, peers, *(cell(job, name) for name in data)))
    return markdown(["Job", "Fastest peer", *data], rows)


def costs():
    found, (one, two) = (
        read("costs"),
        [r["ours"] for r in timed("16 members") if r["data"] == "generated"],
    )
    start, kernel, avx2 = found["start_up"], found["kernel"], found["memory_and_avx2"]["avx2_time"]
    rows = [("Two threads over one, first job", f"{one / two:.2f}×")]
    rows += [
        (f"Ten times the {name}: time, memory", f"{t:.1f}×, {m:.1f}×")
        for name, (t, m) in found["scaling"].items()
    ]
    rows += [
        (
            "Peak extra memory of the first job, over its input",
            f"{found['memory_and_avx2']['memory']:.2f}×",
        ),
        (
            "Histogram kernel, as a share of the speed of bare loads and stores",
            f"{kernel['share_of_ceiling']:.0%}",
        ),
        ("Time of the first job with AVX2 only, over that with AVX-512", f"{avx2:.2f}×"),
        (
            "Compiling on a first `train`: default method, W-CLB",
            f"{start['compile_auto']:.1f} s, {start['compile_wclb']:.1f} s",
        ),
        ("A whole run of `--help`", f"{start['help']:.2f} s"),
    ]
    return markdown(["Measure", "Found"], rows)


def sclb():
    rows = [
        (
            name,
            f"{r['seconds']:.2f}",
            f"{r['unbatched'] / r['seconds']:.1f}×" if "unbatched" in r else "one probe a pair",
        )
        for name, r in read("costs")["sclb_at_published_settings"].items()
    ]
    return markdown(["Table", "Seconds", "Gain from batching probes"], rows)


def cluster():
    names = {
        "default": "Ours, main effects",
        "wclb": "W-CLB, η = 0.02",
        "lightgbm": "LightGBM, 300 stumps",
    }
    jobs = read("cluster")["jobs"]
    rows = [
        (
            names[j["library"]],
            f"{j['limit'] >> 20:,}" if j["limit"] else "none",
            f"{j['seconds']:.0f}",
            f"{j['seconds'] / jobs[-1]['seconds']:.2f}",
            f"{j['log_loss']:.4f}",
            *(f"{j[key] / 2**20:,.0f}" for key in ("client_peak", "worker_peak", "held", "moved")),
        )
        for j in jobs
    ]
    return markdown(
        [
            "Model",
            "Limit, MiB",
            "Seconds",
            "Over LightGBM's",
            "Log loss",
            "Client peak, MiB",
            "Worker peak, MiB",
            "Held, MiB",
            "Moved, MiB",
        ],
        rows,
    )


def machine():
    return ", ".join(f"{name} {value}" for name, value in read("speed")["machine"].items()) + "."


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


def sql_times():
    by_model = {}
    for each in read("sql")["queries"]:
        by_model.setdefault((each["table"], each["simplify"]), []).append(each)
    rows = [
        (
            table,
            "default" if simplify else "`simplify=False`",
            f"{max(each['bytes'] for each in queries) / 1000:,.0f}",
            *(f"{each['seconds']:.1f}" for each in queries),
        )
        for (table, simplify), queries in by_model.items()
    ]
    return markdown(["Table", "Setting", "kB", "SQLite", "DuckDB", "PostgreSQL"], rows)
