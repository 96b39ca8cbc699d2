"""Do the confidence intervals hold the truth?"""

DEFAULT_JOBS = ["ours"]
