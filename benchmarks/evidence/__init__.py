"""Does every line of the default model have evidence?"""

DEFAULT_JOBS = ["ours"]
