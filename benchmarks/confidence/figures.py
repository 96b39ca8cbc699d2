"""The docs' table of coverage."""

from benchmarks.common.formats import markdown
from benchmarks.common.results import read


def confidence_coverage():
    found = read("confidence")["settings"]
    rows = [
        (
            few["columns"],
            few["outcome"],
            *(f"{few[k]:.1%}, {many[k]:.1%}" for k in ("smooth", "stepped", "kinked")),
            f"{many['width'] / few['width']:.2f}",
        )
        for few, many in zip(found[::2], found[1::2])
    ]
    return markdown(["Columns", "Outcome", "Smooth", "Stepped", "Kinked", "Width's ratio"], rows)
