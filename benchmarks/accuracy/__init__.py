"""Does it predict as well as its peers?"""

DEFAULT_JOBS = ["ours"]
