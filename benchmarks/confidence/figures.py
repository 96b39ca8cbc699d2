"""The docs' table of coverage."""

from benchmarks.common.formats import markdown, span
from benchmarks.common.results import read

SHAPES = "smooth", "stepped", "kinked"


def coverage():
    found, rows = read("confidence")["settings"], []
    for n_rows in sorted({each["rows"] for each in found}):
        own = [each for each in found if each["rows"] == n_rows]
        rows.append((f"{n_rows:,}", *(span((each[s] for each in own), ".1%", "") for s in SHAPES)))
    return markdown(["Rows", *map(str.capitalize, SHAPES)], rows)
