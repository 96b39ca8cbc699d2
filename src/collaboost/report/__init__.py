"""Pictures of a model: Matplotlib functions, and one HTML page that holds them all.

Each plot takes an `AdditiveModel`, draws on `ax` or on a new figure, and returns the axes.
Those that choose their own size draw on `figure`, and return that.
"""

from collaboost.report._bands import plot_actual_vs_expected, plot_double_lift
from collaboost.report._contributions import plot_explanation, plot_importances
from collaboost.report._nomogram import plot_nomogram
from collaboost.report._page import write_report
from collaboost.report._proportional_hazards import plot_proportional_hazards
from collaboost.report._quality import (
    plot_calibration,
    plot_confusion,
    plot_decision_curve,
    plot_learning_curve,
    plot_lift,
    plot_roc,
    plot_size_curve,
    plot_survival,
)
from collaboost.report._sites import plot_sites, plot_term_by_site
from collaboost.report._terms import plot_term

__all__ = [
    "plot_actual_vs_expected",
    "plot_calibration",
    "plot_confusion",
    "plot_decision_curve",
    "plot_double_lift",
    "plot_explanation",
    "plot_importances",
    "plot_learning_curve",
    "plot_lift",
    "plot_nomogram",
    "plot_proportional_hazards",
    "plot_roc",
    "plot_sites",
    "plot_size_curve",
    "plot_survival",
    "plot_term",
    "plot_term_by_site",
    "write_report",
]
