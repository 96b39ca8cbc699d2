"""The docs' figures of evidence."""

import numpy as np

from benchmarks.common.formats import signed
from benchmarks.common.results import read


def evidence():
    found = list(read("evidence")["tables"].values())
    noise, shared, moved = (
        [each[key] for each in found] for key in ("noise_columns", "shared_terms", "moved")
    )
    optimism = [each["optimism"] for each in found if each["is_small"]]
    return (
        f"Over {len(found)} tables, a mean of {np.mean(noise):.2f} of the ten get a term, and two "
        f"seeds share {np.mean(shared):.0%} of their terms. Another seed moves 99% of log-odds by "
        f"at most {np.median(moved):.3f} on the median table, and {max(moved):.2f} on the worst. "
        "On small tables, the out-of-bag AUC differs from that on new rows by a mean of "
        f"{signed(np.mean(optimism), '.3f')}."
    )
