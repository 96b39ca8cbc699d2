"""One fit for each learner, on one machine or many."""
