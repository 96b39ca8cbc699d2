"""Does collaboration help? Comparisons, the paper's experiments, and stability."""

from collaboost.study._auroc import plot_auroc_curves
from collaboost.study._bounds import Bound, bound_s6, bound_s9
from collaboost.study._compare import Comparison, compare
from collaboost.study._margins import exponential_loss, margin_loss, margins
from collaboost.study._reproduce import reproduce
from collaboost.study._stability import Stability, stability
from collaboost.study._statistics import Estimate
from collaboost.study._theorems import check_theorem_s8

__all__ = [
    "Bound",
    "Comparison",
    "Estimate",
    "Stability",
    "bound_s6",
    "bound_s9",
    "check_theorem_s8",
    "compare",
    "exponential_loss",
    "margin_loss",
    "margins",
    "plot_auroc_curves",
    "reproduce",
    "stability",
]
