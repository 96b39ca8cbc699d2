"""The docs' figures of seasons."""

import numpy as np

from benchmarks.common.formats import span
from benchmarks.common.results import read


def seasons():
    found = read("seasons")["series"]
    errors, without = (
        span((np.median(each[key]) for each in found), ".2f", "")
        for key in ("error", "error_without")
    )
    alarms = np.concatenate([each["is_false_alarm"] for each in found])
    return (
        f"Next year's median RMSE is {errors} by setting, against {without} with `calendar=False`. "
        f"The worst series has {max(max(each['error']) for each in found):.2f}. With no season, "
        f"{alarms.sum():.0f} of {len(alarms)} series got a calendar term."
    )
