"""Pictures of what happened against what was expected, by band."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from collaboost._losses.cox import CoxLoss
from collaboost._messages import plot_text
from collaboost._model.core import loss_of
from collaboost._model.model import AdditiveModel
from collaboost._model.text.comparison_text import Comparison
from collaboost.report._style import BLUE, GREY, LIGHT, RED, legend_above, name_axes, new_axes

MOST_BANDS = 40
BAR_HEIGHT = 0.25  # of the picture, for the band with the most exposure


def _rate_name(model: AdditiveModel) -> str:
    if loss_of(model).labels:
        return "Event rate"
    if isinstance(loss_of(model), CoxLoss):
        return "Events per unit of time"
    target = plot_text(model.info.get("target", "target"), 20)
    if model.exposure:
        return f"{target} per unit of {plot_text(model.exposure, 20)}"
    return f"Mean {target}"


def plot_actual_vs_expected(
    model: AdditiveModel, table: pl.DataFrame, *, ax: Axes | None = None
) -> Axes:
    """Draw the rates in a table from ``model.actual_vs_expected``, over bars of its exposure.

    Of more than 40 levels, those with the most exposure are drawn.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> X, y = [[1], [2], [3]], [0, 0, 1]
    >>> model = GentleBoostClassifier().fit(X, y).model_
    >>> plot_actual_vs_expected(model, model.actual_vs_expected(X, y, by="x0")).get_ylabel()
    'Event rate'
    """
    shown = table.filter(pl.col("exposure").rank("ordinal", descending=True) <= MOST_BANDS)
    ax, places = new_axes(ax), np.arange(len(shown))
    exposure, actual, expected, low, high = (
        shown.select("exposure", "actual_rate", "expected_rate", "low", "high").to_numpy().T
    )
    reach = np.nan_to_num(np.abs([low, high] * expected - actual), posinf=0)
    marks = ax.errorbar(places, actual, reach, fmt="o", ms=4, lw=0.8, color=RED)
    ax.plot(places, expected, "_", ms=min(18, 200 / len(shown)), mew=2, color=BLUE)
    # A small band's interval runs off the picture, and does not flatten all the others.
    rates = np.append(actual, expected)
    room = 2 * np.median(reach) + 0.1 * np.ptp(rates) or np.inf
    bottom, top = np.clip(ax.get_ylim(), rates.min() - room, rates.max() + room)
    ax.set_ylim(bottom, top)
    lowest = bottom if rates.min() < 0 else max(bottom, 0)
    ticks = [tick for tick in ax.get_yticks() if lowest <= tick <= top]
    ax.set(yticks=ticks, ylim=(top - (top - bottom) / (1 - BAR_HEIGHT), top))
    heights = BAR_HEIGHT * exposure / exposure.max()
    bars = ax.bar(places, heights, color=LIGHT, transform=ax.get_xaxis_transform())
    names = [plot_text(name, 32) for name in shown["band"]]
    is_crowded = max(map(len, names)) * len(names) > 70
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(places, names, fontsize=8 if len(names) < 25 else 6, **slant)  # type: ignore[arg-type]
    sizes = "exposure" if len(shown) == len(table) else f"exposure (largest {len(shown)} levels)"
    line = Line2D([], [], lw=2, color=BLUE)
    legend_above(ax, [marks, line, bars], ["actual, with 95% interval", "expected", sizes])
    name_axes(ax, "", _rate_name(model))
    return ax


def plot_double_lift(
    model: AdditiveModel, comparison: Comparison, *, ax: Axes | None = None
) -> Axes:
    """Draw both sides of ``model.compare(...)`` and the actual rate, by how much they disagree.

    The better one follows the actual rate.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> X, y = [[1], [2], [3]], [0, 0, 1]
    >>> model = GentleBoostClassifier().fit(X, y).model_
    >>> plot_double_lift(model, model.compare([0.2, 0.3, 0.5], X, y)).get_ylabel()
    'Event rate'
    """
    if (table := comparison.double_lift) is None:
        raise ValueError("A double lift chart needs probabilities, or expected amounts above 0.")
    ax, places = new_axes(ax), np.arange(len(table))
    handles = [
        ax.plot(places, table[name].to_numpy(), style, ms=4, color=shade)[0]
        for name, style, shade in [
            ("actual", "o-", RED),
            ("this", "s-", BLUE),
            ("other", "^--", GREY),
        ]
    ]
    ax.set_xticks(places, [f"{ratio:.2f}" for ratio in table["ratio"]])
    legend_above(ax, handles, ["actual", "this model", "the other"])
    equal = "exposure" if model.exposure else "size"
    name_axes(ax, f"This model over the other, in groups of about equal {equal}", _rate_name(model))
    return ax
