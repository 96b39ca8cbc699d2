"""A picture of a term of numbers or dates."""

from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.ticker import FuncFormatter, MultipleLocator

from collaboost._arrays import Booleans, Floats
from collaboost._features.calendar_parts import DAY, MONTH_ENDS, MONTHS, TIME_OF_YEAR, Part
from collaboost._features.feature import Feature, spellings_of, value_text
from collaboost._messages import plot_text
from collaboost._model.axes import IntervalAxis, KnotAxis, Position
from collaboost._model.confidence import USUAL_LEVEL
from collaboost._model.core import distribution_of, fine_bands_of
from collaboost._model.model import AdditiveModel
from collaboost._model.terms import Term
from collaboost.report._style import (
    GREY,
    LIGHT,
    Series,
    name_axes,
    whiskers,
    write_ticks,
)

DENSITY_BINS, DENSITY_HEIGHT = 40, 0.16
POINTS_ALONG_A_LINE = 200
TIME_STEPS = (1, 10, 60, 600, 3600, 10_800, 43_200, 86_400, 604_800, 2_592_000)  # seconds


def _step_band(feature: Feature, term: Term, edges: Floats) -> tuple[Floats, Floats, Floats]:
    """Its edges, and its low and high ends from each. A confidence band has finer intervals."""
    axis = term.axes[0]
    if term.confidence is None:
        down, up = whiskers(term)
        low, high = (term.values - down)[: axis.n_values], (term.values + up)[: axis.n_values]
    else:
        (finer,) = term.confidence.axes
        assert isinstance(finer, IntervalAxis)
        cells = axis.cell_numbers(replace(feature, cuts=finer.cuts))[: finer.n_values]
        every_band = Position(np.arange(finer.n_values), None)
        low, high = term.confidence.ends_at([every_band], term.values[cells], USUAL_LEVEL)
        edges = np.clip(_edges(feature, finer), edges[0], edges[-1])
    return edges, np.vstack([low, low[-1:]]), np.vstack([high, high[-1:]])


class _Trace(NamedTuple):
    """A curve and its band, in the units of the picture. Values have a column for each output."""

    x: Floats
    values: Floats
    band_x: Floats
    low: Floats
    high: Floats


def _steps(feature: Feature, term: Term, edges: Floats) -> _Trace:
    values = term.values[: term.axes[0].n_values]
    return _Trace(edges, np.vstack([values, values[-1:]]), *_step_band(feature, term, edges))


def _lines(feature: Feature, term: Term, grid: Floats) -> _Trace:
    """On a grid, since a compressed axis bends a line, and on both sides of each knot and cut."""
    unit = _unit(feature)
    axes = [*term.axes, *(term.confidence.axes if term.confidence else ())]
    bands = (axis.bands if isinstance(axis, KnotAxis) else axis for axis in axes)
    ends = np.concatenate([axis.cuts for axis in bands if isinstance(axis, IntervalAxis)])
    x = np.unique(np.concatenate([grid * unit, ends, np.nextafter(ends, np.inf)]))
    x = x[(grid[0] * unit <= x) & (x <= grid[-1] * unit) & ~_is_special(feature, x)]
    own, *finer = (axis.locate(feature, x) for axis in axes)
    low = high = values = term.at([own])
    if term.confidence is not None:
        low, high = term.confidence.ends_at(finer, values, USUAL_LEVEL)
    return _Trace(x / unit, values, x / unit, low, high)


def _is_special(feature: Feature, x: Floats) -> Booleans:
    return np.isin(x, [number for code in feature.special for number in spellings_of(code)])


def _unit(feature: Feature) -> float:
    """The column's own units in one of the picture's."""
    return DAY if feature.kind == "date" else 1.0


def _has_whole_numbers(feature: Feature) -> bool:
    """A file of version 1 does not say so, but has its cuts halfway between them."""
    ends, cuts = np.array(feature.range or ()), feature.cuts
    if feature.unit or not (np.abs(np.append(ends, cuts)) < 2**50).all():
        return False
    return feature.has_whole_numbers or bool(
        len(cuts) > 1 and (ends % 1 == 0).all() and (cuts % 1 == 0.5).all()
    )


def _edges(feature: Feature, axis: IntervalAxis) -> Floats:
    """Finite ends of the cells, with some width for the first and the last."""
    low, high = feature.range or (0.0, 0.0)
    edges = np.array([low, *axis.cuts, high])
    if _has_whole_numbers(feature):  # Each number gets the half unit on either side of it.
        edges = np.append(low - 0.5, np.floor(edges[1:]) + 0.5)
    drawable = edges[np.abs(edges) < 1e300]
    edges = np.clip(edges, drawable[0], drawable[-1]) if len(drawable) else np.zeros(len(edges))
    margin = 0.02 * (edges[-1] - edges[0]) or max(0.5, 1e-6 * abs(edges[0]))
    edges[0] -= margin * (edges[0] >= edges[1])
    edges[-1] += margin * (edges[-1] <= edges[-2])
    return edges / _unit(feature)


def rows_by_interval(model: AdditiveModel, term: Term) -> tuple[Floats, Floats]:
    """Edges, and the training weight between them. A term of few cells borrows the deciles."""
    (axis,), feature = term.axes, model.all_features[term.features[0]]
    counts, known = term.counts_or_ones, distribution_of(model, axis.feature)
    if known and (term.is_sloped or len(known["cuts"]) >= axis.n_values):
        axis = IntervalAxis(axis.feature, np.array(known["cuts"], float))
        counts = np.array(known["weights"])
    elif term.is_sloped:
        fine = fine_bands_of(model, term)
        axis, counts = fine.axes[0], fine.counts_or_ones
    assert isinstance(axis, IntervalAxis)
    return _edges(feature, axis), counts[: axis.n_values]


def _spread_out(ax: Axes, edges: Floats, counts: Floats) -> bool:
    """Compress a long tail, where a linear axis would squeeze most rows into a corner."""
    share = np.append(0, np.cumsum(counts)) / max(counts.sum(), 1e-300)
    low, high = np.interp([0.02, 0.89], share, edges)
    low = max(low, edges[1] - (high - edges[1])) if len(edges) > 2 else low
    skewed = len(counts) > 5 and 0 < high - low < 0.15 * (edges[-1] - edges[0])
    if not skewed or abs(low) > high - low:
        return False
    width = 10 ** np.floor(np.log10(high - low) - 0.3)
    ax.set_xscale("asinh", linear_width=width)
    powers = width * 10.0 ** np.arange(0, min(300, np.log10(np.abs(edges).max() / width)) + 1)
    powers = powers[:: 1 + len(powers) // 7]
    if np.count_nonzero(powers >= np.abs(edges).min()) < 3:
        powers = np.outer(powers, [1, 2, 5]).ravel()
    ax.set_xticks([tick for tick in (*-powers, 0, *powers) if edges[0] <= tick <= edges[-1]])
    return True


def draw_curve(
    ax: Axes,
    feature: Feature,
    term: Term,
    series: list[Series],
    effect: str,
    rows: tuple[Floats, Floats],
) -> list[Artist | Container]:
    """`rows` are as `rows_by_interval` gives them."""
    axis, (row_edges, row_counts) = term.axes[0], rows
    apart = slice(axis.n_values, axis.n_in_training(feature))
    names = [f"code\n{value_text(feature, code)}" for code in feature.special]
    names += ["missing"] * feature.has_missing
    counts, reaches = term.counts_or_ones, whiskers(term)
    knots = axis.knots / _unit(feature) if isinstance(axis, KnotAxis) else np.empty(0)
    if isinstance(axis, IntervalAxis):
        edges = _edges(feature, axis)
    else:
        edges = np.array([min(row_edges[0], knots[0]), max(row_edges[-1], knots[-1])])
    compressed = (
        feature.kind != "date"
        and not (feature.unit or feature.calendar)
        and _spread_out(ax, row_edges, row_counts)
    )
    scale = ax.xaxis.get_transform()
    along = scale.transform(np.concatenate([edges[:1], row_edges[1:-1], edges[-1:]]))
    if term.counts is not None:
        _draw_density(ax, feature, along, row_counts)
    width = min(0.15, 0.8 / max(len(names), 1)) * (along[-1] - along[0])
    offsets = width * np.append(np.arange(len(names)) + 0.5, len(names))
    *apart_x, right = scale.inverted().transform(along[-1] + offsets)
    step: Literal["post"] | None
    if term.is_sloped or (term.confidence and isinstance(term.confidence.axes[0], KnotAxis)):
        grid = scale.inverted().transform(np.linspace(along[0], along[-1], POINTS_ALONG_A_LINE))
        trace, step = _lines(feature, term, grid), None
    else:
        trace, step = _steps(feature, term, edges), "post"
    handles: list[Artist | Container] = []
    style, outputs = "steps-post" if step else "default", [each.output for each in series]
    for output, shade, _, size, layer in series:
        plot = partial(ax.plot, color=shade, zorder=layer)
        handles += plot(trace.x, trace.values[:, output], drawstyle=style, lw=1.5 * size)
        lows, highs = trace.low[:, output], trace.high[:, output]
        ax.fill_between(trace.band_x, lows, highs, step=step, color=shade, alpha=0.18, lw=0)
        if len(knots):
            plot(knots, term.values[: len(knots), output], "o", ms=3 * size, clip_on=False)
        if names:
            ax.errorbar(
                apart_x,
                term.values[apart, output],
                reaches[:, apart, output],
                fmt="D",
                color=shade,
                ms=5 * size,
                zorder=layer,
            )
    ax.axhline(0, color=GREY, lw=0.6)
    low, high = ax.get_ylim()
    if term.confidence is not None:  # Where rows are few, the band would dwarf the curve.
        usual = np.quantile(np.array([trace.low, trace.high])[..., outputs], [0.1, 0.9])
        shown = np.append(term.values[: apart.stop, outputs], usual)
        margin = 0.4 * np.ptp(shown) or 1
        low, high = max(low, shown.min() - margin), min(high, shown.max() + margin)
    ax.set_ylim(low - 1.2 * DENSITY_HEIGHT * (high - low), high)
    ax.set_xlim(edges[0], edges[-1])
    _mark_values(ax, feature, edges[-1] - edges[0], compressed)
    if names:
        ax.set_xticks([tick for tick in ax.get_xticks() if edges[0] <= tick <= edges[-1]])
        ax.set_xlim(edges[0], right)
        ax.axvline(edges[-1], color=GREY, lw=0.6, ls=":")
    for x, name, count in zip(apart_x, names, counts[apart]):
        name += "" if term.counts is None else f"\n{count / counts.sum():.1%}"
        strip, size = ax.get_xaxis_transform(), 8 if len(names) < 5 else 6
        ax.text(x, 0.02, name, transform=strip, ha="center", fontsize=size, color=GREY)
    name_axes(ax, plot_text(feature.name, 50) + " (axis compressed)" * compressed, effect)
    return handles


def _draw_density(ax: Axes, feature: Feature, along: Floats, counts: Floats) -> None:
    """Grey bars, from the weights between some edges. `along` has those on the axis's scale."""
    is_few = len(along) <= (DENSITY_BINS + 1 if _has_whole_numbers(feature) else 12)
    is_few &= bool(np.diff(along).min() >= (along[-1] - along[0]) / 200)  # or a bar is too thin
    bins = along if is_few else np.linspace(along[0], along[-1], DENSITY_BINS + 1)
    mass = np.diff(np.interp(bins, along, np.append(0, np.cumsum(counts))))
    density = mass / np.maximum(np.diff(bins), 0.02 * (along[-1] - along[0]))
    if density.any():
        heights = DENSITY_HEIGHT * density / density.max()
        ends = ax.xaxis.get_transform().inverted().transform(bins)
        strip = ax.get_xaxis_transform()
        ax.fill_between(
            ends, np.append(heights, 0), step="post", color=LIGHT, lw=0, transform=strip
        )


def _mark_values(ax: Axes, feature: Feature, span: float, is_compressed: bool) -> None:
    write_ticks(ax.xaxis, partial(value_text, feature))
    if feature.kind == "date":
        locator = dates.AutoDateLocator(maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif feature.calendar is not None:
        _mark_calendar(ax, feature.calendar.part)
    elif feature.unit:
        if seconds := next((s for s in TIME_STEPS if span <= 8 * s), None):
            ax.xaxis.set_major_locator(MultipleLocator(seconds))
    elif _has_whole_numbers(feature) and not is_compressed:
        ax.locator_params(axis="x", integer=True)


def _mark_calendar(ax: Axes, part: Part) -> None:
    """A tick is at the start of its month or hour."""
    ticks = {hour: part.text(hour) for hour in range(part.first, part.last, 4)}
    if part is TIME_OF_YEAR:
        ticks = dict(zip([1, *MONTH_ENDS + 1], MONTHS))
    ax.set_xticks(np.array(list(ticks)) - 0.5, list(ticks.values()))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: ticks.get(round(value + 0.5), "")))
