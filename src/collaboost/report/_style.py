"""Colours, labels and axes that all plots share."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, FuncFormatter, LogLocator, MaxNLocator

from collaboost._arrays import Floats
from collaboost._messages import plot_text
from collaboost._model.core import loss_of
from collaboost._model.model import AdditiveModel
from collaboost._model.terms import Term
from collaboost._model.text.score_text import score_name
from collaboost._number_text import written

BLUE, RED, GREY, LIGHT = "#2166ac", "#b2182b", "#666666", "#d9d9d9"
SIZE = (5.6, 3.7)
LETTER = 0.07  # the width of a digit of a tick, in inches
# More classes than colours cannot be told apart.
MOST_CLASSES = 10


class _RoomyLocator(AutoLocator):
    """Matplotlib leaves room for labels of about four digits, so that prices would overlap."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        if isinstance(self.axis, Axis):
            n_letters = len(written(float(f"{max(abs(vmin), abs(vmax)):.2g}"))) + (vmin < 0)
            inches = self.axis.axes.bbox.width / self.axis.axes.figure.dpi
            self.set_params(nbins=int(np.clip(inches / (LETTER * (n_letters + 3)), 2, 9)))
        return super().tick_values(vmin, vmax)


def new_figure(figure: Figure | None = None) -> Figure:
    """pyplot is imported only here, since it picks a backend, which the report does not need."""
    if figure is not None:
        return figure
    from matplotlib import pyplot

    return pyplot.figure()


def new_axes(ax: Axes | None) -> Axes:
    if ax is None:
        ax = _only_axes(new_figure(), SIZE)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    ax.xaxis.set_major_locator(_RoomyLocator())
    write_ticks(ax.xaxis)
    write_ticks(ax.yaxis)
    return ax


def picture(draw: Callable[..., object], size: tuple[float, float] = SIZE) -> str:
    """Of what `draw` puts on its `ax`."""
    return whole_picture(lambda figure: draw(ax=new_axes(_only_axes(figure, size))))


def _only_axes(figure: Figure, size: tuple[float, float]) -> Axes:
    figure.set_layout_engine("constrained")
    figure.set_size_inches(size)
    return figure.add_subplot()


def whole_picture(draw: Callable[..., object]) -> str:
    """An SVG as a data address. Its text stays text, so the browser's fonts cover any script."""
    content = io.BytesIO()
    with (
        matplotlib.rc_context(
            {"svg.fonttype": "none", "svg.hashsalt": "collaboost", "text.usetex": False}
        ),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(figure=(figure := Figure()))
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def write_ticks(axis: Axis, spell: Callable[[float], str] = written) -> None:
    """Matplotlib would take an offset or a power of ten out of large numbers."""

    def label(value: float, _: int | None) -> str:
        is_zero = abs(value) < 1e-12 * np.ptp(axis.get_view_interval())  # but for rounding
        return re.sub("^-", "−", spell(0.0 if is_zero else float(value)))

    axis.set_major_formatter(FuncFormatter(label))


def colour(index: int, count: int) -> str:
    return BLUE if count == 1 else f"C{index}"


class Series(NamedTuple):
    """How one output of a term is drawn."""

    output: int
    colour: str
    shift: float  # from the middle of a level's row
    size: float = 1.0  # of its lines and marks, against the usual
    layer: float = 2.0


def shifts(count: int) -> list[float]:
    return [0.6 * ((index + 0.5) / count - 0.5) for index in range(count)]


def output_labels(model: AdditiveModel) -> list[str]:
    """The classes that have a score of their own."""
    target = plot_text(model.info.get("target", "class"), 14)
    return [
        plot_text(name, 20) if isinstance(name, str) else f"{target} = {name}"
        for name in loss_of(model).output_labels
    ]


def scale_name(model: AdditiveModel, output: int | None = None) -> str:
    labels = output_labels(model)
    if len(labels) > 1:
        return score_name(loss_of(model), None if output is None else labels[output])
    target = model.info.get("target")
    return score_name(loss_of(model), labels[0] if labels else target and plot_text(target))


def name_axes(ax: Axes, x: str = "", y: str = "") -> None:
    ax.set_xlabel(x, fontsize=9)
    ax.set_ylabel(y, fontsize=9)


def legend_above(ax: Axes, handles: Sequence[Artist | Container], names: Sequence[str]) -> None:
    """No place inside the axes is free of lines for every model."""
    shown = [f" {name}" for name in names]  # One that starts with an underscore would be left out.
    title = ax.get_title()  # It has the same place.
    ax.set_title("")
    for n_columns in range(len(names), 0, -1):
        legend = ax.legend(
            handles,
            shown,
            title=title,
            title_fontsize=8,
            alignment="left",
            fontsize=7,
            frameon=False,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderaxespad=0,
            columnspacing=0.8,
            handlelength=1.5,
            handletextpad=0.3,
            ncols=n_columns,
        )
        if legend.get_window_extent().width <= ax.bbox.width:
            break


def effect_name(model: AdditiveModel, output: int | None) -> str:
    factor_name, target = loss_of(model).factor_name, model.info.get("target")
    if factor_name is None:
        return f"Effect on {scale_name(model, output)}"
    is_named = target and "event" not in model.info
    return f"{factor_name} for {plot_text(target)}" if is_named else factor_name


def label_as_factors(axis: Axis) -> None:
    """The axis is of logarithms, and gets ticks at round factors."""
    low, high = np.exp(np.clip(sorted(axis.get_view_interval()), -300, 300))
    steps = (1, 2, 5) if high / low < 300 else (1,)
    locator = MaxNLocator(6, steps=[1, 2, 5, 10]) if high / low < 8 else LogLocator(subs=steps)
    factors = [factor for factor in locator.tick_values(low, high) if low <= factor <= high]
    axis.set_ticks(np.log(factors), [f"×{written(factor, 6)}" for factor in factors])


def strongest_outputs(term: Term) -> list[int]:
    """The outputs, with the one that the term moves most first."""
    sizes = (np.abs(term.values) * term.counts_or_ones[..., None]).reshape(
        -1, term.values.shape[-1]
    )
    return list(np.argsort(-sizes.sum(axis=0), kind="stable").tolist())


def whiskers(term: Term) -> Floats:
    """How far each cell's whiskers go down and up."""
    if term.cell_intervals is not None:
        return np.nan_to_num(np.abs(np.array(term.cell_intervals) - term.values), posinf=0)
    spread = np.zeros_like(term.values) if term.disagreement is None else term.disagreement
    return np.array([spread, spread])
