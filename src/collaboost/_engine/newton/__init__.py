"""The default learner: Newton steps on curves and on pairs' tables."""
