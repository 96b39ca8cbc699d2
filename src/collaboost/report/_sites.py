"""Pictures of a model that was trained across sites: their figures, and how its terms differ."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from collaboost._arrays import Floats
from collaboost._messages import counted, listed, plot_text, quoted
from collaboost._metrics.quality import metric_name
from collaboost._model.diagnostics import SiteDiagnostics
from collaboost._model.model import AdditiveModel
from collaboost._model.terms import Term
from collaboost._model.text.site_text import Sites
from collaboost.report._style import (
    BLUE,
    GREY,
    RED,
    Series,
    effect_name,
    legend_above,
    name_axes,
    new_axes,
    picture,
    shifts,
    strongest_outputs,
)
from collaboost.report._terms import draw_column, find_term

# With more sites than colours, only the few that differ most are told apart.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#6a3d9a", "#56b4e9"
N_SINGLED_OUT, FAINT = 3, "#b5b5b5"


def _sites_of(model: AdditiveModel) -> SiteDiagnostics:
    if "sites" not in model.diagnostics:
        raise ValueError(
            "The model has no figures of sites. It must be trained across sites, and not edited."
        )
    return model.diagnostics["sites"]


def _forest_size(n_sites: int) -> tuple[float, float]:
    return 3.8, 1.5 + 0.17 * (n_sites + 1)


def plot_sites(model: AdditiveModel, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a figure of quality at each site, held out and with that site left out of the fit.

    `metric` is a name such as ``"log_loss"``. By default it is the AUC, the concordance or the
    loss. The largest site is first, and has the largest marks.

    Examples
    --------
    >>> from collaboost import CollaboostClassifier, sites
    >>> X = np.random.default_rng(0).normal(size=(600, 1))
    >>> y = X[:, 0] + np.random.default_rng(1).logistic(size=600) > 0
    >>> held = {"leeds": sites.Site(X[:300], y[:300]), "york": sites.Site(X[300:], y[300:])}
    >>> plot_sites(sites.fit(CollaboostClassifier(), held).model_).get_xlabel()
    'AUC'
    """
    sites = Sites(_sites_of(model))
    metric = next(iter(sites.main_metrics), "") if metric is None else metric
    if metric not in sites.metrics:
        others = listed(list(map(quoted, sites.metrics)), 9) or "none"
        raise ValueError(f"The sites sent no figure {quoted(metric)}. They sent {others}.")
    rows = np.array(list(sites.rows.values()))
    is_own_figure, ax = ax is None, new_axes(ax)
    if is_own_figure:
        ax.figure.set_size_inches(_forest_size(len(rows)))  # type: ignore[union-attr]
    held_out = np.array(sites.figures("held_out", metric), float)
    left_out = np.array(sites.figures("left_out", metric), float)
    places = np.append(np.arange(len(rows)), len(rows) + 0.4)
    areas = np.append(8 + 32 * rows / rows.max(), 40)
    ax.hlines(places, held_out, left_out, color=GREY, lw=0.7, zorder=1)
    for part, marker in (slice(-1), "s"), (slice(-1, None), "D"):
        ax.scatter(held_out[part], places[part], areas[part], BLUE, marker=marker, lw=0)
        ax.scatter(left_out[part], places[part], areas[part], "none", marker=marker, ec=RED)
    ideal = 1 if metric == "actual_over_expected" else held_out[-1]
    ax.axvline(ideal, color=GREY, lw=0.6, ls="--", zorder=0)
    for place in np.flatnonzero(np.isnan(held_out[:-1])).tolist():
        strip = ax.get_yaxis_transform()
        ax.text(0.02, place, "not sent", transform=strip, va="center", fontsize=7, color=GREY)
    last = "Mean" * (metric in sites.means["held_out"])
    ax.set_yticks(places, [*(plot_text(name, 20) for name in sites.rows), last])
    ax.get_yticklabels()[-1].set_fontweight("bold")
    ax.set_ylim(places[-1] + 0.7, -0.7)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    ax.grid(axis="y", color="#eeeeee")
    ax.set_axisbelow(True)
    keys = [Line2D([], [], ls="", marker="s", mfc=f, mec=e) for f, e in [(BLUE, BLUE), ("w", RED)]]
    n_keys = 1 + bool(sites.means["left_out"])
    legend_above(ax, keys[:n_keys], ["held out", "site left out"][:n_keys])
    name_axes(ax, plot_text(metric_name(metric), 50))
    return ax


def _site_values(model: AdditiveModel, term: Term) -> dict[str, Floats]:
    """By site that could tell, the `values` that would suit it."""
    name = term.name(model.all_features)
    return {
        own["name"]: np.array(own["effects"][name], float)
        for own in _sites_of(model)["sites"]
        if name in own["effects"] and len(term.axes) == 1
    }


def _distance(term: Term, values: Floats) -> float:
    """On the scale of a term's importance: a mean absolute value over the training rows."""
    return float(np.average(np.abs(values - term.values).mean(axis=1), weights=term.counts_or_ones))


def plot_term_by_site(
    model: AdditiveModel, term: str | int, *, output: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a term of one column in black, and the values that would suit each site in colour.

    A site's values are drawn toward the shared ones, the more so where it has few rows. Of more
    than six sites, the three that differ most have a colour, and the others are grey.

    With three or more classes, `output` is the index of the one to draw. By default it is the
    class that the term moves most.

    Examples
    --------
    >>> from collaboost import CollaboostClassifier, sites
    >>> X = np.random.default_rng(0).normal(size=(600, 1))
    >>> y = X[:, 0] + np.random.default_rng(1).logistic(size=600) > 0
    >>> held = {"leeds": sites.Site(X[:300], y[:300]), "york": sites.Site(X[300:], y[300:])}
    >>> plot_term_by_site(sites.fit(CollaboostClassifier(), held).model_, "x0").get_xlabel()
    'x0'
    """
    table = find_term(model, term)
    if not (by_site := _site_values(model, table)):
        raise ValueError(
            f"No site has values of its own for {quoted(table.name(model.all_features))}. They "
            "are kept for the model's terms of one column."
        )
    ax, output = new_axes(ax), strongest_outputs(table)[0] if output is None else output
    names = [own["name"] for own in _sites_of(model)["sites"]]
    if len(names) > len(COLOURS):
        names = sorted(by_site, key=lambda name: -_distance(table, by_site[name]))[:N_SINGLED_OUT]
    colours = {name: shade for name, shade in zip(names, COLOURS) if name in by_site}
    series = [Series(0, "black", shift=0, size=1.4, layer=2.1)]
    for number, (name, shift) in enumerate(zip(by_site, shifts(len(by_site))), 1):
        size, layer = (0.8, 2.2) if name in colours else (0.5, 2)
        series.append(Series(number, colours.get(name, FAINT), -shift, size, layer))
    values = np.column_stack([own[:, output] for own in (table.values, *by_site.values())])
    side_by_side = replace(table, values=values, confidence=None, disagreement=None)
    draw_column(ax, model, side_by_side, series, effect_name(model, output))
    keys = [("shared", "black"), *((plot_text(name, 20), own) for name, own in colours.items())]
    if n_others := len(by_site) - len(colours):
        keys.append((counted(n_others, "other site"), FAINT))
    handles = [Line2D([], [], color=shade, marker="o", ms=3) for _, shade in keys]
    legend_above(ax, handles, [name for name, _ in keys])
    return ax


def forest_pictures(model: AdditiveModel, sites: Sites) -> list[tuple[str, str]]:
    """One for each main figure, with its name."""
    size = _forest_size(len(sites.rows))
    return [
        (metric_name(metric), picture(partial(plot_sites, model, metric), size))
        for metric in sites.main_metrics
    ]


class TermBySite(NamedTuple):
    name: str
    difference: float
    importance: float
    picture: str
    absent: str  # the sites that could not tell


def terms_by_site(model: AdditiveModel, sites: Sites, drawn: Sequence[int]) -> list[TermBySite]:
    """Those that differ most come first."""
    rows, terms = sites.rows, []
    for index in drawn:
        # A lone site has none to differ from.
        if len(by_site := _site_values(model, model.terms[index])) > 1:
            distances = [_distance(model.terms[index], own) for own in by_site.values()]
            term = TermBySite(
                name=model.term_names[index],
                difference=float(np.average(distances, weights=[rows[name] for name in by_site])),
                importance=model.importances[index],
                picture=picture(partial(plot_term_by_site, model, index)),
                absent=listed([name for name in rows if name not in by_site]),
            )
            terms.append(term)
    return sorted(terms, key=lambda term: -term.difference)
