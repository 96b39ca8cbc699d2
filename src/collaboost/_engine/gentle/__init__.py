"""The paper's learner: Gentle Boost over regression stumps."""
