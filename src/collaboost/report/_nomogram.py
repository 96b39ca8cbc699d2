"""A nomogram, laid out in inches so that the size of each label is known."""

from collections.abc import Iterator
from textwrap import wrap
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._losses.base import Label
from collaboost._messages import plot_text, printable
from collaboost._model.card.nomogram import WIDEST, Mark, Scale, nomogram
from collaboost._model.model import AdditiveModel
from collaboost._number_text import written
from collaboost.report._style import BLUE, GREY, LIGHT, new_figure

WIDTH, LEFT, LENGTH, OVERHANG = 9.5, 2.9, 6.0, 0.5  # of the page, and of the scales on it
FONT, LINE, LEADER, GAP = 8, 0.135, 0.09, 0.09
TITLE_LETTERS, LABEL_LETTERS = 34, 24
MOST_SCALES = 60
HOW_TO_READ = (
    "Find the row's value on one scale of each term, and read its points: they are the blue "
    "numbers, or straight above on the top scale. Add them up, and read the risk straight below "
    "the total. Between two numbers, or two scales of a pair, take the points in between. A "
    "total past the end of a scale has a risk past that end."
)


class Placed(NamedTuple):
    tick: float
    middle: float  # of the label, which a line joins to its tick
    lines: list[str]
    points: str


def plot_nomogram(
    model: AdditiveModel,
    *,
    horizon: ArrayLike | None = None,
    positive: Label | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw scales from which a row's points, and the risk for their total, can be read by hand.

    A survival model needs a `horizon`, or a list of them. With two classes, `positive` names the
    event, as in `to_scorecard`. Any `figure` is given the size that the scales need.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier(n_rounds=1).fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> len(plot_nomogram(model).axes)
    1
    """
    found = nomogram(model, horizon, positive)
    terms = [part for scale in found.terms for part in _fitting(scale)]
    if (n_scales := len(terms) + len(found.risks)) > MOST_SCALES:
        raise ValueError(
            f"The nomogram would have {n_scales:,} scales, and over {MOST_SCALES} cannot be read. "
            "Train a smaller model, with max_cells or interactions=0, or give fewer horizons."
        )
    figure = new_figure(figure)
    ax = figure.add_axes((0, 0, 1, 1), frame_on=False, xticks=[], yticks=[])
    depth = _draw_part(ax, 0.1, "Points", (0, WIDEST), terms, shows_points=True)
    depth = _draw_part(ax, depth + 0.15, "Total points", found.totals, found.risks)
    note = wrap(HOW_TO_READ, 150)
    _write(ax, 0.15, depth := depth + 0.1 + LINE * len(note), note, ha="left", colour=GREY)
    ax.set(xlim=(0, WIDTH), ylim=(depth + 0.1, 0))
    figure.set_size_inches(WIDTH, depth + 0.1)
    return figure


def _draw_part(
    ax: Axes,
    depth: float,
    title: str,
    ends: tuple[float, float],
    scales: list[Scale],
    *,
    shows_points: bool = False,
) -> float:
    """A ruler, and the scales that are read against it. It gives the depth that they reach."""
    top = depth = depth + LINE + LEADER
    _write(ax, 0.15, depth + LINE / 2, [title], ha="left", weight="bold")
    ax.plot([LEFT, LEFT + LENGTH], [depth, depth], color="black", lw=1)
    rounds = np.asarray(MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(*ends))
    finer = np.linspace(rounds[0], rounds[-1], 5 * len(rounds) - 4)
    rounds, finer = (each[(each >= ends[0]) & (each <= ends[1])] for each in (rounds, finer))
    for ticks, length in (rounds, LEADER), (finer, LEADER / 2):
        ax.vlines(_inches(ticks, ends), depth - length, depth, color="black", lw=0.6)
    for tick, place in zip(rounds, _inches(rounds, ends)):
        _write(ax, place, depth - LEADER, [written(tick, 6)], colour=BLUE)
    depth, last = depth + 0.05, None
    for scale in scales:
        names = _wrapped(scale.title, TITLE_LETTERS) * (scale.title != last)
        conditions = _wrapped(scale.condition, TITLE_LETTERS)
        labels = _placed(scale, ends, shows_points)
        n_lines = max(len(label.lines) for label in labels) + shows_points
        if names and last is not None:
            ax.plot([0.15, WIDTH - 0.1], [depth + 0.1] * 2, color=LIGHT, lw=0.5)
        depth += 0.04 * bool(names) + 0.14
        depth += max(LINE * n_lines + LEADER, LINE * len(names + conditions))
        _write(ax, 0.15, depth - LINE * len(conditions), names, ha="left", weight="bold")
        _write(ax, 0.3, depth, conditions, ha="left")
        _draw_scale(ax, depth, labels)
        last = scale.title
    ax.vlines(_inches(rounds, ends), top, depth, color=LIGHT, lw=0.4, zorder=0)
    return depth + 0.1


def _draw_scale(ax: Axes, depth: float, labels: list[Placed]) -> None:
    ticks = [label.tick for label in labels]
    ax.plot([min(ticks), max(ticks)], [depth, depth], color="black", lw=1)
    for tick, middle, lines, points in labels:
        ax.plot([tick, tick, middle], depth + LEADER * np.array([0.3, -0.4, -1]), "k", lw=0.6)
        _write(ax, middle, depth - LEADER, [points] * bool(points), colour=BLUE)
        _write(ax, middle, depth - LEADER - LINE * bool(points), lines)


def _write(
    ax: Axes,
    x: float,
    bottom: float,
    lines: list[str],
    *,
    ha: str = "center",
    colour: str = "black",
    weight: str = "normal",
) -> None:
    for number, line in enumerate(reversed(lines)):
        y, text = bottom - LINE * number - 0.035, plot_text(line, len(line))
        ax.text(x, y, text, size=FONT, ha=ha, color=colour, weight=weight)


def _inches(points: ArrayLike, ends: tuple[float, float]) -> Floats:
    return np.asarray(LEFT + LENGTH * (np.asarray(points) - ends[0]) / (ends[1] - ends[0]))


def _wrapped(text: str, n_letters: int = LABEL_LETTERS) -> list[str]:
    return wrap(printable(text), n_letters)


def _width(mark: Mark) -> float:
    """With the gap to the next label."""
    font, lines = FontProperties(size=FONT), [*_wrapped(mark.text), f"{mark.points:.0f}"[:3]]
    sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in lines)
    return max(size[0] for size in sizes) / 72 * 1.05 + GAP


def _fitting(scale: Scale) -> Iterator[Scale]:
    """Labels that one line cannot hold go on to the next."""
    marks, room = list[Mark](), LENGTH
    for mark in scale.marks:
        if (width := _width(mark)) > room:
            yield scale._replace(marks=marks)
            marks, room = [], LENGTH
        marks.append(mark)
        room -= width
    yield scale._replace(marks=marks)


def _placed(scale: Scale, ends: tuple[float, float], shows_points: bool) -> list[Placed]:
    """The labels that are needed move apart as little as they can. Others go in any room left."""
    from scipy.optimize import isotonic_regression

    marks = sorted(scale.marks)
    widths = np.array(list(map(_width, marks)))
    packed = np.cumsum(widths) - widths / 2
    starts = isotonic_regression(_inches([mark.points for mark in marks], ends) - packed).x
    middles = packed + starts.clip(LEFT - OVERHANG, LEFT + LENGTH + OVERHANG - widths.sum())
    for mark in scale.helps:
        place, width = _inches(mark.points, ends), _width(mark)
        is_on_scale = min(marks).points < mark.points < max(marks).points
        if is_on_scale and (np.abs(middles - place) >= (widths + width) / 2).all():
            marks.append(mark)
            middles, widths = np.append(middles, place), np.append(widths, width)
    return [
        Placed(float(_inches(at, ends)), middle, _wrapped(text), f"{at:.0f}" * shows_points)
        for (at, text), middle in zip(marks, middles.tolist())
    ]
