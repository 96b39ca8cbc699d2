"""How long does a user wait? Run these on an idle machine."""

DEFAULT_JOBS = ["default_fit", "threads", "first_fit", "paper_learners"]
