"""The default learner's fit."""
