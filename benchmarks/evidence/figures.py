"""The docs' table of evidence."""

import numpy as np

from benchmarks.common.formats import markdown, signed
from benchmarks.common.results import read


def evidence():
    found = list(read("evidence")["tables"].values())
    noise, shared, moved = (
        [each[key] for each in found] for key in ("noise_columns", "shared_terms", "moved")
    )
    optimism = [each["optimism"] for each in found if each["is_small"]]
    rows = [
        ("Of ten added columns of noise, those in the model", f"{np.mean(noise):.2f} on average"),
        ("Terms that two seeds share", f"{np.mean(shared):.0%} on average"),
        (
            "How far another seed moves 99% of new rows' log-odds, at most",
            f"{np.median(moved):.3f} on the median table, and {max(moved):.2f} on the worst",
        ),
        (
            "Out-of-bag AUC less that on new rows, on tables of up to 1,500 rows",
            f"{signed(np.mean(optimism), '.3f')} on average",
        ),
    ]
    return markdown(["Measure", f"On {len(found)} tables"], rows)
