"""The fit of the paper's learners."""
