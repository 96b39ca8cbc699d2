"""The boosting loop, its histograms and the default learner's steps. It knows arrays only."""
