"""Do the paper's ideas hold? docs/findings.md has the answers."""

DEFAULT_JOBS = ["stability", "exchange", "wrong_labels"]
