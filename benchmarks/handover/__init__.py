"""Does what a user hands over agree with other tools? Each job fails on a mismatch."""

DEFAULT_JOBS = ["band_tables", "ratios", "refit_and_directions", "shapley", "survival", "workbook"]
