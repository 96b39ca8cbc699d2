"""Colours, labels and axes that all plots share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from collaboost._messages import plot_text
from collaboost._model.model import AdditiveModel

BLUE, RED, GREY, LIGHT = "#2166ac", "#b2182b", "#666666", "#d9d9d9"
SIZE = (5.6, 3.7)
# More classes than colours cannot be told apart.
MOST_CLASSES = 10


def new_axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    return ax


def colour(index: int, count: int) -> str:
    return BLUE if count == 1 else f"C{index}"


def output_labels(model: AdditiveModel) -> list[str]:
    """The classes that have a score of their own."""
    classes = [""] if model.classes is None else model.classes.tolist()
    target = plot_text(model.info.get("target", "class"), 14)
    return [
        plot_text(name, 20) if isinstance(name, str) else f"{target} = {name}"
        for name in classes[-len(model.intercept) :]
    ]


def scale_name(model: AdditiveModel, output: int | None = None) -> str:
    if model.link == "logit":
        return f"log-odds of {output_labels(model)[0]}"
    if model.link == "softmax":
        return "class score" if output is None else f"score of {output_labels(model)[output]}"
    target = plot_text(model.info.get("target", "the target"))
    return f"log of {target}" if model.link == "log" else target


def name_axes(ax: Axes, x: str = "", y: str = "") -> None:
    ax.set_xlabel(x, fontsize=9)
    ax.set_ylabel(y, fontsize=9)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], place: str = "best") -> None:
    # A name that starts with an underscore would be left out.
    shown = [f" {name}" for name in names]
    ax.legend(handles, shown, fontsize=7, frameon=False, loc=place, ncols=1 + len(names) // 7)  # type: ignore[call-overload]
