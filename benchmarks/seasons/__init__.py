"""Does it find the seasons in dates, and only true ones?"""

DEFAULT_JOBS = ["ours"]
