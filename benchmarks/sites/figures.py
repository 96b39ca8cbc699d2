"""The docs' tables of fits across sites."""

from benchmarks.common.formats import markdown
from benchmarks.common.results import read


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
