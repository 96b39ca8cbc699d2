"""A picture of one term: a curve, a row of levels, or a heat map."""

import re

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.container import Container
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MultipleLocator

from collaboost._arrays import Floats
from collaboost._features.calendar import with_calendar
from collaboost._features.calendar_parts import MONTH_ENDS, MONTHS, TIME_OF_YEAR, Part
from collaboost._features.feature import Feature, value_text
from collaboost._messages import plot_text, quoted, suggestion
from collaboost._model.axes import Axis, IntervalAxis, LevelAxis, axis_of
from collaboost._model.model import AdditiveModel
from collaboost._model.terms import Term
from collaboost.report._style import (
    BLUE,
    GREY,
    LIGHT,
    MOST_CLASSES,
    colour,
    effect_name,
    label_as_factors,
    legend,
    name_axes,
    new_axes,
    output_labels,
)

MOST_LEVELS, LINES_OF_LABELS = 18, 20
DENSITY_BINS, DENSITY_HEIGHT = 40, 0.16
DAY = 86_400e6
TIME_STEPS = (1, 10, 60, 600, 3600, 10_800, 43_200, 86_400, 604_800, 2_592_000)  # seconds


def plot_term(
    model: AdditiveModel, term: str | int, *, output: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a term, given by its name or its index in ``model.terms``.

    A column or a pair that the model leaves out has no effect, and is drawn flat.

    Bands and whiskers span one standard deviation of the members on either side. That is their
    disagreement, not a confidence interval. Grey bars show where the training rows are.

    With three or more classes, `output` is the index of the one to draw. By default a curve
    shows up to ten, and a heat map shows the class that it moves most.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> plot_term(model, "x0").get_xlabel()
    'x0'
    """
    table, ax = _find_term(model, term), new_axes(ax)
    features = [model.features[index] for index in table.features]
    sizes = (np.abs(table.values) * _counts(table)[..., None]).reshape(-1, len(model.intercept))
    strongest = np.argsort(-sizes.sum(axis=0), kind="stable") if output is None else [output]
    if len(features) == 2:
        bar = _heat_map(ax, features, table, strongest[0], effect_name(model, strongest[0]))
        if model._loss.factor_name:
            label_as_factors(bar.yaxis)
        return ax
    outputs, effect = sorted(strongest[:MOST_CLASSES]), effect_name(model, output)
    has_levels = features[0].kind in ("categorical", "boolean")
    handles = (_levels if has_levels else _curve)(ax, features[0], table, outputs, effect)
    if model._loss.factor_name:
        label_as_factors(ax.xaxis if has_levels else ax.yaxis)
    if len(outputs) > 1:
        legend(ax, handles, [output_labels(model)[index] for index in outputs])
    elif features[0].kind in ("numeric", "date") and _spread(table).any():
        patches = [Patch(color=BLUE, alpha=0.18, lw=0), Patch(color=LIGHT)]
        legend(
            ax,
            patches,
            ["members' disagreement", "exposure" if model.exposure else "training rows"],
        )
    return ax


def _find_term(model: AdditiveModel, wanted: str | int) -> Term:
    if not isinstance(wanted, str):
        return model._terms[wanted]
    if wanted in model.term_names:
        return model._terms[model.term_names.index(wanted)]
    features = with_calendar(model.features)
    index_of = {f.name: index for index, f in enumerate(features) if f.kind != "ignored"}
    splits = [(wanted[: m.start()], wanted[m.end() :]) for m in re.finditer(" & ", wanted)]
    for names in (wanted,), *splits:
        if all(name in index_of for name in names):
            indices = [index_of[name] for name in names]
            same = (term for term in model._terms if sorted(term.features) == sorted(indices))
            return next(same, None) or _flat_term(model, indices)
    known = [*model.term_names, *index_of]
    raise ValueError(f"There is no term {quoted(wanted)}.{suggestion(wanted, known)}")


def _flat_term(model: AdditiveModel, indices: list[int]) -> Term:
    """For columns that the model leaves out."""
    axes = tuple(axis_of(index, model.features[index])[0] for index in indices)
    return Term(axes, np.zeros([*(axis.n_cells for axis in axes), len(model.intercept)]))


def _counts(term: Term) -> Floats:
    return np.ones(term.values.shape[:-1]) if term.counts is None else term.counts


def _spread(term: Term) -> Floats:
    return np.zeros_like(term.values) if term.disagreement is None else term.disagreement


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
    return edges / DAY if feature.kind == "date" else edges


def _spread_out(ax: Axes, edges: Floats, counts: Floats) -> bool:
    """Compress a long tail, where a linear axis would squeeze most rows into a corner."""
    share = np.append(0, np.cumsum(counts)) / max(counts.sum(), 1e-300)
    low, high = np.interp([0.02, 0.9], share, edges)
    skewed = len(counts) > 12 and 0 < high - low < 0.15 * (edges[-1] - edges[0])
    if not skewed or abs(low) > high - low:
        return False
    width = 10 ** np.floor(np.log10(high - low) - 0.3)
    ax.set_xscale("asinh", linear_width=width)
    powers = width * 10.0 ** np.arange(0, min(300, np.log10(np.abs(edges).max() / width)) + 1)
    powers = powers[:: 1 + len(powers) // 7]
    ax.set_xticks([tick for tick in (*-powers, 0, *powers) if edges[0] <= tick <= edges[-1]])
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    return True


def _curve(
    ax: Axes, feature: Feature, term: Term, outputs: list[int], effect: str
) -> list[Artist | Container]:
    axis = term.axes[0]
    assert isinstance(axis, IntervalAxis)
    intervals, apart = slice(axis.n_values), slice(axis.n_values, axis.n_in_training(feature))
    names = [f"code\n{code:g}" for code in axis.special] + ["missing"] * feature.has_missing
    edges, counts, spread = _edges(feature, axis), _counts(term), _spread(term)
    compressed = (
        feature.kind != "date"
        and not (feature.unit or feature.calendar)
        and _spread_out(ax, edges, counts[intervals])
    )
    scale = ax.xaxis.get_transform()
    along = scale.transform(edges)
    is_few = len(edges) <= (DENSITY_BINS + 1 if _has_whole_numbers(feature) else 12)
    bins = along if is_few else np.linspace(along[0], along[-1], DENSITY_BINS + 1)
    mass = np.diff(np.interp(bins, along, np.append(0, np.cumsum(counts[intervals]))))
    density = mass / np.maximum(np.diff(bins), 0.02 * (along[-1] - along[0]))
    if term.counts is not None and density.any():
        heights, ends = DENSITY_HEIGHT * density / density.max(), scale.inverted().transform(bins)
        strip = ax.get_xaxis_transform()
        ax.fill_between(
            ends, np.append(heights, 0), step="post", color=LIGHT, lw=0, transform=strip
        )
    width = min(0.15, 0.8 / max(len(names), 1)) * (along[-1] - along[0])
    offsets = width * np.append(np.arange(len(names)) + 0.5, len(names))
    *apart_x, right = scale.inverted().transform(along[-1] + offsets)
    handles: list[Artist | Container] = []
    for index, output in enumerate(outputs):
        shade = colour(index, len(outputs))
        values, band = (np.pad(a[intervals, output], (0, 1), "edge") for a in (term.values, spread))
        handles += ax.step(edges, values, where="post", color=shade, lw=1.5)
        ax.fill_between(
            edges, values - band, values + band, step="post", color=shade, alpha=0.18, lw=0
        )
        if names:
            ax.errorbar(
                apart_x,
                term.values[apart, output],
                spread[apart, output],
                fmt="D",
                color=shade,
                ms=5,
            )
    ax.axhline(0, color=GREY, lw=0.6)
    low, high = ax.get_ylim()
    ax.set_ylim(low - 1.2 * DENSITY_HEIGHT * (high - low), high)
    ax.set_xlim(edges[0], edges[-1])
    if feature.kind == "date":
        locator = dates.AutoDateLocator(maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif feature.calendar is not None:
        _mark_calendar(ax, feature.calendar.part)
    elif feature.unit:
        step = next((s for s in TIME_STEPS if edges[-1] - edges[0] <= 8 * s), None)
        if step:
            ax.xaxis.set_major_locator(MultipleLocator(step))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: value_text(feature, value)))
    elif _has_whole_numbers(feature) and not compressed:
        ax.locator_params(axis="x", integer=True)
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


def _mark_calendar(ax: Axes, part: Part) -> None:
    """A tick is at the start of its month or hour."""
    ticks = {hour: part.text(hour) for hour in range(part.first, part.last, 4)}
    if part is TIME_OF_YEAR:
        ticks = dict(zip([1, *MONTH_ENDS + 1], MONTHS))
    ax.set_xticks(np.array(list(ticks)) - 0.5, list(ticks.values()))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: ticks.get(round(value + 0.5), "")))


def _cell_labels(feature: Feature, axis: Axis, width: int, n_lines: int) -> list[str]:
    labels = [plot_text(cell.text, width) for cell in axis.cells(feature)]
    if isinstance(axis, LevelAxis):
        groups = axis.grouped_levels(feature)
        labels[: len(groups)] = [_group_label(each, width, max(n_lines, 1)) for each in groups]
    return labels


def _group_label(levels: list[str], width: int, n_lines: int) -> str:
    """As many whole names as fit, and a count of the rest."""
    lines: list[str] = []
    for n_shown, level in enumerate(levels):
        name = plot_text(level, width)
        if lines and len(joined := f"{lines[-1]} | {name}") <= width:
            lines[-1] = joined
        elif len(lines) < n_lines:
            lines.append(name)
        else:
            lines[-1] += f" and {len(levels) - n_shown:,} more"
            break
    return "\n".join(lines)


def _levels(
    ax: Axes, feature: Feature, term: Term, outputs: list[int], effect: str
) -> list[Artist | Container]:
    axis, counts = term.axes[0], _counts(term)
    n_cells = axis.n_in_training(feature)
    names = _cell_labels(feature, axis, 26, LINES_OF_LABELS // n_cells)
    influence = (np.abs(term.values).sum(axis=1) * counts)[:n_cells]
    influence[axis.missing :] = np.inf  # The effect of a missing value is always shown.
    shown = np.argsort(-influence, kind="stable")[:MOST_LEVELS]
    upwards = -shown if feature.is_ordered else term.values[shown, outputs[0]]
    shown = shown[np.argsort(upwards, kind="stable")]
    places, handles = np.arange(len(shown)), list[Artist | Container]()
    for index, output in enumerate(outputs):
        shift = 0.6 * ((index + 0.5) / len(outputs) - 0.5)
        values, band = term.values[shown, output], _spread(term)[shown, output]
        shade = colour(index, len(outputs))
        handles.append(
            ax.errorbar(values, places + shift, xerr=band, fmt="o", color=shade, ms=4, lw=1)
        )
    ax.set_yticks(places, [names[cell] for cell in shown])
    ax.set_ylim(-0.6, len(shown) - 0.4)
    ax.axvline(0, color=GREY, lw=0.6)
    if term.counts is not None:
        shares, strip = counts[shown] / counts.sum(), ax.get_yaxis_transform()
        low, high = ax.get_xlim()
        ax.barh(places, 0.12 * shares / shares.max(), 0.7, left=0.88, color=LIGHT, transform=strip)
        ax.set_xlim(low, high + 0.17 * (high - low))
        for place, share in enumerate(shares):
            ax.text(0.885, place, f"{share:.1%}", transform=strip, va="center", fontsize=7)
    name_axes(ax, effect, plot_text(feature.name, 40))
    if len(shown) < n_cells:
        ax.set_title(f"The {len(shown)} levels that matter most, of {n_cells:,}", fontsize=8)
    return handles


def _heat_map(ax: Axes, features: list[Feature], term: Term, output: int, effect: str) -> Axes:
    """Returns the colour bar's axes."""
    sizes = [axis.n_in_training(feature) for axis, feature in zip(term.axes, features)]
    shown = slice(sizes[0]), slice(sizes[1])
    values, filled = term.values[shown][..., output].T, _counts(term)[shown].T > 0
    norm = CenteredNorm(halfrange=np.abs(values[filled]).max(initial=0) or 1)
    mesh = ax.pcolormesh(values, cmap="RdBu_r", norm=norm, rasterized=True)
    rows, columns = np.nonzero(~filled)
    ax.plot(columns + 0.5, rows + 0.5, ".", color=GREY, ms=1.5)
    if not filled.all():
        ax.set_title("Dots mark cells with no training rows", fontsize=8)
    for axis, feature, own, size in zip((ax.xaxis, ax.yaxis), features, term.axes, sizes):
        cells = own.cells(feature)[:size]
        if feature.kind in ("categorical", "boolean"):
            n_lines = LINES_OF_LABELS // size // (2 if axis is ax.xaxis else 1)
            labels = _cell_labels(feature, own, 18, n_lines)[:size]
            ticks = {place + 0.5: label for place, label in enumerate(labels)}
        else:
            cuts = [
                (place + 1, upper) for place, (_, _, upper) in enumerate(cells) if upper is not None
            ]
            cuts = cuts[:: 1 + len(cuts) // 8]
            ticks = {place: _short_number(feature, cut) for place, cut in cuts}
            if size > own.n_values:
                ticks = {p: t for p, t in ticks.items() if p < own.n_values or size < 12}
                ticks |= {p + 0.5: cells[p].text.strip("()") for p in range(own.n_values, size)}
        axis.set_ticks(list(ticks), list(ticks.values()), fontsize=7 if len(ticks) < 20 else 5)
    for text in ax.get_xticklabels():
        text.set(rotation=40, ha="right", rotation_mode="anchor")
    name_axes(ax, plot_text(features[0].name, 45), plot_text(features[1].name, 35))
    bar = ax.figure.colorbar(mesh, ax=ax)
    bar.set_label(effect, fontsize=8)
    bar.ax.tick_params(labelsize=7)
    return bar.ax


def _short_number(feature: Feature, value: float) -> str:
    if feature.kind == "date":
        return value_text(feature, value)[:10]
    if feature.calendar is not None:  # A cut ends its day or hour, and so starts the next.
        return value_text(feature, value + 1)
    if feature.unit:
        return value_text(feature, value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
