"""What does it cost to keep the rows at their sites?"""

DEFAULT_JOBS = ["ours"]
