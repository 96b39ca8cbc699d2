"""Writes the committed results into the README and the docs, between `<!-- name -->` marks."""

import re
from pathlib import Path

import numpy as np
import outcome_figures
import size_figures
import waiting_figures
from record import read
from scipy.stats import wilcoxon

from collaboost.study._paper_tables import markdown

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
BEST = "ebm", "lightgbm", "catboost"
MATCHES = [
    ("full, main effects", "collaboost_main_effects", "EBM, main effects", ["ebm_main_effects"]),
    ("full", "collaboost_full", "EBM, defaults", ["ebm"]),
    ("full", "collaboost_full", "the best of EBM, LightGBM and CatBoost", BEST),
    ("defaults", "collaboost", "EBM, defaults", ["ebm"]),
    ("defaults", "collaboost", "the best of EBM, LightGBM and CatBoost", BEST),
    ("defaults", "collaboost", "LightGBM", ["lightgbm"]),
    ("defaults", "collaboost", "CatBoost", ["catboost"]),
    ("full, main effects", "collaboost_main_effects", "spline logistic regression", ["splines"]),
]
MODELS = {
    "collaboost": "Ours",
    "collaboost_full": "Ours, full",
    "collaboost_main_effects": "Ours, full, main effects",
    "ebm": "EBM",
    "ebm_main_effects": "EBM, main effects",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "splines": "Splines",
}


def scores_in(*parts):
    accuracy = read("accuracy")
    return {name: accuracy["scores"][name] for part in parts for name in accuracy["parts"][part]}


def standing(ours, peers, *parts):
    tables = [t for t in scores_in(*parts).values() if all(peer in t for peer in peers)]
    ratios = np.array([t[ours]["loss"] / min(t[p]["loss"] for p in peers) for t in tables])
    wins = ratios < 1
    return f"{wins.sum()} of {len(wins)} ({wins.mean():.0%}), {np.median(ratios):.3f}"


def accuracy():
    groups = ["tuning", "held out"], ["tuning"], ["held out"]
    rows = [(a, b, *(standing(ours, peers, *g) for g in groups)) for a, ours, b, peers in MATCHES]
    return markdown(["Ours", "Against", "All", "Tuning tables", "Held-out tables"], rows)


def auc_and_slope():
    tables = [t for t in scores_in("tuning", "held out").values() if t.keys() >= MODELS.keys()]
    rows = []
    for key, name in MODELS.items():
        aucs, slopes = (np.array([t[key][measure] for t in tables]) for measure in ("auc", "slope"))
        rows.append(
            (
                name,
                f"{aucs.mean():.4f}",
                f"{np.median(slopes):.2f}",
                f"{np.median(abs(slopes - 1)):.3f}",
            )
        )
    return markdown(
        ["Model", "Mean AUC", "Median calibration slope", "Median distance from 1"], rows
    )


def losses():
    rows = []
    for part in "tuning", "held out", "other":
        for name, found in scores_in(part).items():
            least = min(each["loss"] for each in found.values())
            cells = [f"{found[key]['loss']:#.4g}" if key in found else "–" for key in MODELS]
            rows.append((name, part, *(f"**{c}**" if c == f"{least:#.4g}" else c for c in cells)))
    return markdown(["Table", "Part", *MODELS.values()], rows)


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
            f"{1 / waiting_figures.over_lightgbm(small[a['data']]):.2f}×",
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


def site_studies():
    for name, studies in read("sites")["tables"].items():
        for study in studies:
            yield name + ", dealt at random" * (not study["is_real"]), study


def site_losses():
    names = {
        "intercepts": "With an intercept for each site",
        "alone": "Each site alone",
        "mean": "Mean of their models",
        "glm": "Pooled GLM",
        "splines": "Pooled GLM with splines",
    }
    rows = []
    for name, study in site_studies():
        found, pooled = study["losses"], study["losses"]["pooled"]
        ours = f"{found['sites'] / pooled:.3f} ± {study['standard_error'] / pooled:.3f}"
        others = (f"{found[key] / pooled:.3f}" if key in found else "–" for key in names)
        rows.append((name, study["sites"], ours, *others))
    return markdown(["Table", "Sites", "Across sites", *names.values()], rows)


def site_sizes():
    rows = [
        (
            name,
            study["sites"],
            "{:,} to {:,}".format(*study["site_rows"]),
            *(f"{study[key]:,.0f}" for key in ("cells", "pooled_cells", "round_trips")),
            f"{study['largest_message'] / 1000:,.0f}",
        )
        for name, study in site_studies()
    ]
    sizes = "Cells", "Pooled model's", "Round trips", "Largest message, kB"
    return markdown(["Table", "Sites", "Rows at a site", *sizes], rows)


def stability():
    tables, rows = read("stability")["tables"].values(), []
    for method, control in (
        ("W-CLB", "W control"),
        ("W guarded", "W control"),
        ("S-CLB", "S control"),
    ):
        cells = []
        for kind in "hypothesis", "pointwise", "classification":
            on, off = (
                np.array([t["stabilities"][m][kind] for t in tables]) for m in (method, control)
            )
            ratio = np.median(on[off > 0] / off[off > 0])
            p = wilcoxon((on - off)[on != off]).pvalue  # With ties, an older SciPy approximates.
            cells.append(f"{ratio:.2f}, {(on < off).sum()} of {len(on)}, p = {p:.2f}")
        rows.append((method, *cells))
    return markdown(["Method", "Hypothesis", "Pointwise", "Classification"], rows)


def theorems():
    claims = "theorem_s8", "corollary_s1", "theorem_s8_as_weighted", "corollary_s1_as_weighted"
    rows = [
        (
            name,
            f"10^{t['bounds']['S6']:.0f}",
            f"{10 ** t['bounds']['S9']:.2f}",
            t["theorem_s8"]["cases"],
            *(f"{t['theorem_s8'][c]:.0%}" for c in claims),
        )
        for name, t in read("stability")["tables"].items()
    ]
    return markdown(
        [
            "Table",
            "Bound S6",
            "Bound S9",
            "Cases",
            "S8 holds",
            "Corollary S1",
            "S8, as weighted",
            "S1, as weighted",
        ],
        rows,
    )


def median_of(ratios):
    return f"{np.median(list(ratios)):.3f}"


def exchange_pooling():
    ratios = np.array(list(read("exchange-pooling")["ratios"].values()))
    return (
        f"Of {len(ratios)} tables that were not tuned on, pooling has the lower log loss on "
        f"{(ratios > 1).sum()}. Peer review's is higher by a median of {np.median(ratios) - 1:.1%}."
    )


def exchange_choice():
    ratios = read("exchange-choice")["ratios"]
    rows = [
        (rule, *(median_of(by[rule].values()) for by in ratios.values()))
        for rule in ratios["clean"]
    ]
    return markdown(["Rule", *ratios], rows)


def exchange_confirmation():
    rows = [
        (
            t["setting"],
            t["rule"],
            median_of(t["ratios"].values()),
            f"{sum(r < 1 for r in t['ratios'].values())} of {len(t['ratios'])}",
            f"{t['holm']:.3f}",
            "yes" if t["confirmed"] else "no",
        )
        for t in read("exchange-confirmation")["tests"]
        if t["chosen"]
    ]
    return markdown(["Setting", "Rule", "Median ratio", "Lower on", "Holm's p", "Confirmed"], rows)


def exchange_option():
    rows = [
        (setting, median_of(t["peer_review"]["loss"] / t["defaults"]["loss"] for t in by.values()))
        for setting, by in read("exchange-confirmation")["option"].items()
    ]
    return markdown(["Labels", "Median log loss over that of the defaults"], rows)


def wrong_labels():
    found, rows = read("wrong-labels"), []
    for part in "tuning", "held out":
        for flipped, losses in next(iter(found[part].values())).items():
            runs = [table[flipped] for table in found[part].values()]
            for loss in list(losses)[1:]:
                errors, aucs = (
                    np.array([run[loss][key] - run["logistic"][key] for run in runs])
                    for key in ("error", "auc")
                )
                lower, p = (
                    f"{(errors < 0).sum()} of {len(errors)}",
                    f"{wilcoxon(errors, method='approx').pvalue:.2f}",
                )
                changes = f"{100 * errors.mean():+.2f}", lower, p, f"{aucs.mean():+.4f}"
                rows.append((part, f"{float(flipped):.0%}", loss, *changes))
    names = "Change in error, in points", "Lower on", "Wilcoxon's p", "Change in AUC"
    return markdown(["Tables", "Flipped", "Loss", *names], rows)


def machine():
    return ", ".join(f"{name} {value}" for name, value in read("speed")["machine"].items()) + "."


def headline():
    leads = {row["data"]: lead(row) for row in timed("defaults")}
    lags = map(waiting_figures.over_lightgbm, read("waiting")["fitting_small"].values())
    return (
        f"{size_figures.headline_sizes()}\n\n"
        f"On eight tables, EBM takes {waiting_figures.span(leads.values(), '.0f')} our time to "
        f"fit. The high figures are on small tables. On the largest it is {leads['adult']:.0f}×. "
        "**LightGBM is faster than we are:** on those tables we take "
        f"{waiting_figures.span(lags)} its time."
    )


def refreshed(text):
    def fill(match):
        figures = (vars(size_figures) | vars(outcome_figures) | vars(waiting_figures) | globals())[
            match[1]
        ]()
        return f"<!-- {match[1]} -->\n{figures}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", fill, text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
