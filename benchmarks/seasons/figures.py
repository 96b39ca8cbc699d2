"""The docs' table of seasons."""

import numpy as np

from benchmarks.common.formats import markdown
from benchmarks.common.results import read


def next_year():
    rows = [
        (
            each["level"],
            each["years"],
            f"{np.median(each['error']):.2f}",
            f"{max(each['error']):.2f}",
            f"{np.median(each['error_without']):.2f}",
            f"{sum(each['is_false_alarm']):.0f} of {len(each['error'])}",
        )
        for each in read("seasons")["series"]
    ]
    errors = "Median RMSE", "Worst", "Median with `calendar=False`"
    return markdown(["Trend", "Years of training", *errors, "False calendar terms"], rows)
