"""Pictures of a term's cells side by side: a row for each level, or a heat map of a pair."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.container import Container

from collaboost._arrays import Floats
from collaboost._features.feature import Feature, value_text
from collaboost._messages import plot_text
from collaboost._model.axes import Axis, KnotAxis, LevelAxis, Position
from collaboost._model.terms import Term
from collaboost._number_text import written
from collaboost.report._style import (
    GREY,
    LIGHT,
    Series,
    name_axes,
    whiskers,
    write_ticks,
)

MOST_LEVELS, LINES_OF_LABELS = 18, 20
SHADES_ALONG_KNOTS, FEW_BANDS = 120, 5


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
        name = plot_text(level, width + width // 3)
        if lines and len(joined := f"{lines[-1]} | {name}") <= width:
            lines[-1] = joined
        elif len(lines) < n_lines:
            lines.append(name)
        else:
            lines[-1] += f" and {len(levels) - n_shown:,} more"
            break
    return "\n".join(lines)


def draw_levels(
    ax: Axes, feature: Feature, term: Term, series: list[Series], effect: str
) -> list[Artist | Container]:
    axis, counts = term.axes[0], term.counts_or_ones
    cells = np.flatnonzero(axis.in_training(feature))
    n_cells = len(cells)
    names = _cell_labels(feature, axis, 26, LINES_OF_LABELS // n_cells)
    influence = (np.abs(term.values).sum(axis=1) * counts)[cells]
    influence[axis.missing :] = np.inf  # Missing values and rare levels are always shown.
    shown = cells[np.argsort(-influence, kind="stable")[:MOST_LEVELS]]
    upwards = -shown if feature.is_ordered else term.values[shown, series[0].output]
    shown = shown[np.argsort(upwards, kind="stable")]
    places, handles = np.arange(len(shown)), list[Artist | Container]()
    for output, shade, shift, size, layer in series:
        values, band = term.values[shown, output], whiskers(term)[:, shown, output]
        handles.append(
            ax.errorbar(
                values,
                places + shift,
                xerr=band,
                fmt="o",
                color=shade,
                ms=4 * size,
                lw=1,
                zorder=layer,
            )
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


def _shades(axis: Axis, size: int) -> tuple[Floats, Position]:
    """The edges of a heat map's stripes along an axis, and where in the term each stripe is.

    Each cell is one unit wide. A knot is at the middle of its own, and blends into the next.
    """
    if not isinstance(axis, KnotAxis):
        return np.arange(size + 1.0), Position(np.arange(size), None)
    n_knots = axis.n_values
    n_stripes = 2 * max(SHADES_ALONG_KNOTS // (2 * n_knots), 2) * n_knots
    edges = np.linspace(0, n_knots, n_stripes + 1)
    places = np.clip((edges[:-1] + edges[1:]) / 2 - 0.5, 0, n_knots - 1)
    is_jump = np.roll(axis.follows_jump, -1)[places.astype(np.intp)]
    places = np.append(np.where(is_jump, places.round(), places), np.arange(n_knots, size))
    position = Position(places.astype(np.intp), places % 1)
    return np.append(edges, np.arange(n_knots, size) + 1), position


def _knot_ticks(feature: Feature, axis: KnotAxis) -> dict[float, str]:
    """A jump has one tick, between its two knots."""
    knots, firsts, repeats = np.unique(axis.knots, return_index=True, return_counts=True)
    spell = value_text if feature.calendar else _short_number
    ticks = list(zip((firsts + repeats / 2).tolist(), knots.tolist()))
    return {place: spell(feature, knot) for place, knot in ticks[:: 1 + len(ticks) // 9]}


def draw_heat_map(ax: Axes, features: list[Feature], term: Term, output: int, effect: str) -> Axes:
    """Returns the colour bar's axes."""
    sizes = [axis.n_in_training(feature) for axis, feature in zip(term.axes, features)]
    shown = slice(sizes[0]), slice(sizes[1])
    values, filled = term.values[shown][..., output].T, term.counts_or_ones[shown].T > 0
    norm = CenteredNorm(halfrange=np.abs(values[filled]).max(initial=0) or 1)
    (x, along_x), (y, (cells_y, shares_y)) = map(_shades, term.axes, sizes)
    along_y = Position(cells_y[:, None], None if shares_y is None else shares_y[:, None])
    shades = term.at([along_x, along_y])[..., output]
    mesh = ax.pcolormesh(x, y, shades, cmap="RdBu_r", norm=norm, rasterized=True)
    rows, columns = np.nonzero(~filled)
    ax.plot(columns + 0.5, rows + 0.5, "o", mfc=GREY, mec="white", mew=0.4, ms=2.5)
    if not filled.all():
        ax.set_title("Dots mark cells with few training rows or none", fontsize=8)
    for axis, feature, own, size in zip((ax.xaxis, ax.yaxis), features, term.axes, sizes):
        cells = own.cells(feature)[:size]
        if feature.has_named_values:
            n_lines = LINES_OF_LABELS // size // (2 if axis is ax.xaxis else 1)
            labels = _cell_labels(feature, own, 18, n_lines)[:size]
            ticks = {place + 0.5: label for place, label in enumerate(labels)}
        else:
            cuts = [
                (place + 1, cell.upper)
                for place, cell in enumerate(cells)
                if cell.upper is not None
            ]
            ticks = {at: _short_number(feature, cut) for at, cut in cuts[:: 1 + len(cuts) // 8]}
            if isinstance(own, KnotAxis):
                ticks = _knot_ticks(feature, own)
            elif own.n_values <= FEW_BANDS:  # A cut's tick does not say which side has the cut.
                ticks = {p + 0.5: cells[p].text.replace(", ", ",\n") for p in range(own.n_values)}
            if size > own.n_values:
                ticks = {p: t for p, t in ticks.items() if p < own.n_values or size < 12}
                ticks |= {p + 0.5: cells[p].text.strip("()") for p in range(own.n_values, size)}
        axis.set_ticks(list(ticks), list(ticks.values()), fontsize=7 if len(ticks) < 20 else 5)
    for text in ax.get_xticklabels():
        text.set(rotation=40, ha="right", rotation_mode="anchor")
    name_axes(ax, plot_text(features[0].name, 45), plot_text(features[1].name, 35))
    bar = ax.figure.colorbar(mesh, ax=ax)
    write_ticks(bar.ax.yaxis)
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
    return value_text(feature, round(value)) if 1000 <= abs(value) < 1e12 else written(value, 4)
