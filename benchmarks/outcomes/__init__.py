"""How well does it predict prices, claims and times to an event?"""

DEFAULT_JOBS = ["ours"]
