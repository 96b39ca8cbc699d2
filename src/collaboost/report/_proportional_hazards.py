"""A picture of how each term's effect changes with time."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from collaboost._features.table import TableLike
from collaboost._messages import plot_text
from collaboost._model.labelled_rows import Sampling, labelled
from collaboost._model.model import AdditiveModel
from collaboost._model.validation.proportional_hazards import HazardCheck, p_value_text
from collaboost._number_text import written
from collaboost.report._style import BLUE, GREY, LIGHT, RED, new_axes, new_figure

MOST_TERMS, COLUMNS, PANEL = 24, 3, (3.2, 2.1)
STANDARD_ERRORS, SIGNIFICANCE = 1.96, 0.05


def plot_proportional_hazards(
    model: AdditiveModel,
    X: TableLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw each term's effect in a few periods, as a multiple of the model's, with 95% intervals.

    Hazards are proportional where the points are level. The terms with the least p-values come
    first, up to 24. The arguments are those of `AdditiveModel.proportional_hazards`.

    Examples
    --------
    >>> import polars as pl
    >>> from collaboost import CollaboostSurvival
    >>> X = np.random.default_rng(0).normal(size=(300, 1))
    >>> times = np.random.default_rng(1).exponential(np.exp(-X[:, 0]))
    >>> y = pl.DataFrame({"time": times, "event": True})
    >>> len(plot_proportional_hazards(CollaboostSurvival().fit(X, y).model_, X, y).axes)
    1
    """
    check = HazardCheck(labelled(model, X, y, Sampling(sample_weight, counts, groups), offset))
    return draw_check(model, check, new_figure(figure))


def draw_check(
    model: AdditiveModel, check: HazardCheck, figure: Figure, most: int = MOST_TERMS
) -> Figure:
    (edges, multiples, errors), chances = check.effects(), check.table()["p_value"].to_numpy()[:-1]
    shown, middles = np.argsort(chances, kind="stable")[:most], np.arange(len(multiples)) + 0.5
    n_rows, n_columns = -(-len(shown) // COLUMNS), min(len(shown), COLUMNS)
    figure.set_size_inches(PANEL[0] * n_columns + 1, PANEL[1] * n_rows + 0.8)
    figure.set_layout_engine("constrained", h_pad=0.08)
    for place, term in enumerate(shown, 1):
        ax = new_axes(figure.add_subplot(n_rows, n_columns, place))
        ax.axhline(0, color=LIGHT, lw=1)
        ax.axhline(1, color=GREY, lw=0.8, ls="--")
        shade = RED if chances[term] < SIGNIFICANCE else BLUE
        reach = STANDARD_ERRORS * errors[:, term]
        ax.errorbar(middles, multiples[:, term], reach, fmt="o-", ms=4, lw=1, color=shade)
        times = [written(edge) for edge in edges]
        ax.set_xticks(range(len(edges)), times, rotation=30 * (max(map(len, times)) > 5))
        name = plot_text(check.names[term], 26)
        ax.set_title(f"{name} (p: {p_value_text(chances[term])})", fontsize=9)
    time = plot_text(model.info.get("target", "time"))
    figure.supxlabel(f"Periods of {time}, with about equal numbers of events", fontsize=9)
    figure.supylabel("Effect (1 is the model's, and 0 is none)", fontsize=9)
    return figure
