"""The docs' figures of fits across sites."""

from benchmarks.common.formats import markdown, span
from benchmarks.common.results import read

METHODS = {
    "intercepts": "With intercepts",
    "alone": "Each alone",
    "mean": "Mean model",
    "splines": "Pooled GLM",
}


def across_sites():
    """A table that is dealt at random is shown with its most sites."""
    tables, rows = read("sites")["tables"], []
    for name, (*_, study) in tables.items():
        found, pooled = study["losses"], study["losses"]["pooled"]
        ours = f"{found['sites'] / pooled:.3f}±{study['standard_error'] / pooled:.3f}"
        others = (f"{found[key] / pooled:.3f}" if key in found else "–" for key in METHODS)
        rows.append((name + "†" * (not study["is_real"]), study["sites"], ours, *others))
    studies = [study for each in tables.values() for study in each]
    return (
        markdown(["Table", "Sites", "Across sites", *METHODS.values()], rows)
        + f"\n\nA fit takes {span((each['round_trips'] for each in studies), '.0f', '')} round "
        f"trips. The largest message is {max(s['largest_message'] for s in studies) / 1000:.0f} kB."
    )
