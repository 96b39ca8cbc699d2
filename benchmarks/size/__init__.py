"""How small is the model, and what does a smaller one cost?"""

DEFAULT_JOBS = ["ours"]
