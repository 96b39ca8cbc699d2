"""Pictures of held-out quality, and of how training went.

`quality` is what `AdditiveModel.evaluate` returns. Without it, the model's out-of-bag record
is drawn. Scores of training rows never are.
"""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from collaboost._losses.cox import cox_loss
from collaboost._messages import counted, plot_text
from collaboost._metrics.quality import Quality
from collaboost._model.core import average_score, loss_of
from collaboost._model.model import AdditiveModel
from collaboost._model.text.history import across_sites
from collaboost._model.text.quality_text import event_index, event_name, mirrored
from collaboost._number_text import written
from collaboost.report._style import (
    BLUE,
    GREY,
    LIGHT,
    MOST_CLASSES,
    RED,
    colour,
    legend_above,
    name_axes,
    new_axes,
    output_labels,
)

POINTS_IN_TIME = 300
LACKING = {
    "decision": "model without two classes",
    "lift": "model without exposure",
    "survival": "classifier or a regression",
    "calibration": "survival model without a horizon",
}


def _quality(model: AdditiveModel, quality: Quality | None, name: str) -> Quality:
    quality = quality or model.diagnostics.get("out_of_bag")
    if quality is None:
        raise ValueError("The model has no out-of-bag record: pass model.evaluate(X_new, y_new).")
    if not quality.get(name):
        raise ValueError(f"A {LACKING.get(name, 'regression model')} has no {name} plot.")
    return quality


def _outcomes(model: AdditiveModel, quality: Quality) -> list[str]:
    has_one = "horizon" in quality or not event_index(model, quality)
    return [plot_text(event_name(model, quality), 50)] if has_one else output_labels(model)


def plot_roc(
    model: AdditiveModel, quality: Quality | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the ROC curve from ``model.evaluate(...)`` or, by default, from out-of-bag scores.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> plot_roc(model, model.evaluate([[1], [3]], [0, 1])).get_xlabel()
    'False positive rate'
    """
    quality, ax = _quality(model, quality, "roc"), new_axes(ax)
    curves = quality["roc"][:MOST_CLASSES]
    handles, names = [], []
    for index, (curve, name) in enumerate(zip(curves, _outcomes(model, quality))):
        if curve:
            rates = np.array([curve["false_positive_rate"], curve["true_positive_rate"]])
            rates = rates if event_index(model, quality) else 1 - rates[::-1]
            handles += ax.plot(*rates, color=colour(index, len(curves)))
            names.append(f"{name}: AUC {curve['auc']:.3f}")
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.6, ls="--")
    legend_above(ax, handles, names)
    name_axes(ax, "False positive rate", "True positive rate")
    return ax


def plot_calibration(
    model: AdditiveModel, quality: Quality | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw observed against predicted means, in ten groups. The arguments are `plot_roc`'s.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> plot_calibration(model, model.evaluate([[1], [3]], [0, 1])).get_ylabel()
    'Observed share'
    """
    quality, ax = _quality(model, quality, "calibration"), new_axes(ax)
    curves = quality["calibration"][:MOST_CLASSES]
    curves = curves if event_index(model, quality) else list(map(mirrored, curves))
    handles = []
    for index, curve in enumerate(curves):
        shade = colour(index, len(curves))
        handles += ax.plot(curve["predicted"], curve["observed"], "o-", ms=4, color=shade)
    ends = [function([*ax.get_xlim(), *ax.get_ylim()]) for function in (min, max)]
    ax.plot(ends, ends, color=GREY, lw=0.6, ls="--")
    if not (names := _outcomes(model, quality)):
        name_axes(ax, "Mean prediction", "Observed mean")
    else:
        legend_above(ax, handles, names[: len(curves)])
        name_axes(ax, "Predicted probability", "Observed share")
    return ax


def plot_decision_curve(
    model: AdditiveModel, quality: Quality | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the net benefit of acting on the rows above each threshold, on all, and on none.

    The arguments are `plot_roc`'s.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> plot_decision_curve(model, model.evaluate([[1], [3]], [0, 1])).get_ylabel()
    'Net benefit'
    """
    quality, ax = _quality(model, quality, "decision"), new_axes(ax)
    curve = quality["decision"]
    thresholds, benefits = np.array([curve["thresholds"], curve["net_benefit"]])
    handles = ax.plot(thresholds, benefits, color=BLUE)
    handles += ax.plot(thresholds, curve["net_benefit_of_all"], color=RED, lw=1)
    handles.append(ax.axhline(0, color=GREY, lw=0.6, ls="--"))
    top = max(benefits.max(), 1e-3)
    last = thresholds[benefits > 0.01 * top].max(initial=0.05)
    ax.set(xlim=(0, min(1, 1.3 * last)), ylim=(-0.15 * top, 1.1 * top))
    legend_above(ax, handles, ["act on flagged rows", "act on all", "act on none"])
    name_axes(ax, f"Threshold for {plot_text(event_name(model, quality), 50)}", "Net benefit")
    return ax


def plot_lift(
    model: AdditiveModel, quality: Quality | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw observed and predicted rates in ten groups of equal exposure, the lowest first.

    The model must have an exposure. The arguments are `plot_roc`'s.

    Examples
    --------
    >>> from collaboost import CollaboostRegressor
    >>> X = np.random.default_rng(0).uniform(size=(200, 2))
    >>> model = CollaboostRegressor(exposure=1).fit(X, X.prod(axis=1)).model_
    >>> plot_lift(model).get_ylabel()
    'Per unit of x1'
    """
    curve, ax = _quality(model, quality, "lift")["lift"], new_axes(ax)
    widths = 100 * np.array(curve["weight"]) / sum(curve["weight"])
    middles = np.cumsum(widths) - widths / 2
    bars = ax.bar(middles, curve["observed"], 0.9 * widths, color=LIGHT)
    line = ax.plot(middles, curve["predicted"], "o-", ms=4, color=BLUE)
    legend_above(ax, [bars, *line], ["observed", "predicted"])
    name_axes(ax, "Exposure, %, by rising prediction", f"Per unit of {plot_text(model.exposure)}")
    return ax


def plot_survival(
    model: AdditiveModel, quality: Quality | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw predicted and Kaplan–Meier survival for each quarter of the rows by predicted risk.

    The arguments are `plot_roc`'s.

    Examples
    --------
    >>> import polars as pl
    >>> from collaboost import CollaboostSurvival
    >>> X = np.random.default_rng(0).uniform(size=(200, 1))
    >>> y = pl.DataFrame({"time": X[:, 0], "event": True})
    >>> plot_survival(CollaboostSurvival().fit(X, y).model_).get_ylabel()
    'Share without the event'
    """
    groups, ax = _quality(model, quality, "survival")["survival"], new_axes(ax)
    shades = colormaps["coolwarm"](np.interp(range(len(groups)), [0, 1, 2, 3], [0, 0.25, 0.75, 1]))
    for group, shade in zip(groups, shades):
        ax.plot(group["times"], group["observed"], ".-", color=shade)
        ax.plot(group["times"], group["predicted"], "--", color=shade)
    styles = [Line2D([], [], color=GREY, linestyle=style) for style in ("-", "--")]
    legend_above(ax, styles, ["Kaplan–Meier", "predicted (blue is the lowest risk)"])
    name_axes(ax, plot_text(model.info.get("target", "Time")), "Share without the event")
    return ax


def draw_strata(model: AdditiveModel, *, ax: Axes) -> None:
    """The survival of a row that is average in every term, in each of the largest strata."""
    baselines = cox_loss(loss_of(model), "A picture of strata").known_baselines()
    names, handles = sorted(baselines, key=lambda name: -baselines[name].size)[:MOST_CLASSES], []
    for index, own in enumerate(baselines[name] for name in names):
        times = np.linspace(0, own.last_time, POINTS_IN_TIME)
        shares = own.survival(average_score(model)[None], times)[0]
        handles += ax.plot(times, shares, color=colour(index, len(names)))
    legend_above(ax, handles, [plot_text(name, 20) for name in names])
    name_axes(ax, plot_text(model.info.get("target", "Time")), "Share without the event")


def plot_confusion(
    model: AdditiveModel, quality: Quality | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the confusion matrix, shaded within each true class. The arguments are `plot_roc`'s.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> plot_confusion(model, model.evaluate([[1], [3]], [0, 1])).get_ylabel()
    'True class'
    """
    quality, ax = _quality(model, quality, "confusion"), new_axes(ax)
    counts, across = np.array(quality["confusion"]), "Predicted class"
    if "threshold" in quality:  # The stored matrix is by the likeliest class.
        right = np.array([quality["metrics"].get(n, 0) for n in ("specificity", "sensitivity")])
        first, second = right if event_index(model, quality) else right[::-1]
        counts = counts.sum(axis=1, keepdims=True) * [[first, 1 - first], [1 - second, second]]
        across += f", at a threshold of {quality['threshold']:g}"
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(counts) <= 12:
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, f"{count:,.0f}", ha="center", va="center", color=ink, fontsize=8)
    ticks = range(0, len(counts), 1 + len(counts) // 25)
    names = [plot_text(loss_of(model).labels[tick], 16) for tick in ticks]
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len(counts) > 3 else {}
    ax.set_xticks(ticks, names, **slant)  # type: ignore[arg-type]
    ax.set_yticks(ticks, names)
    name_axes(ax, across, "True class")
    return ax


def plot_learning_curve(model: AdditiveModel, *, ax: Axes | None = None) -> Axes:
    """Draw the loss as training went on, with a mark at each step where rows were exchanged.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> plot_learning_curve(model).get_xlabel()
    'Round'
    """
    if not (curves := model.diagnostics.get("curves")):
        raise ValueError("The model has no learning curve.")
    ax, handles, names = new_axes(ax), [], []
    for index, curve in enumerate(curves):
        shade = colour(index, len(curves))
        handles += ax.plot(curve["steps"], curve["losses"], color=shade)
        names.append(plot_text(curve["name"], 50))
        if steps := curve.get("exchange_steps"):
            heights = np.interp(steps, curve["steps"], curve["losses"])
            handles += ax.plot(steps, heights, "|", color=RED, ms=8)
            names.append(f"exchanges ({sum(curve['exchange_counts']):,} rows)")
        if (kept := curve.get("kept")) is not None:
            ax.plot(kept, np.interp(kept, curve["steps"], curve["losses"]), "o", color=shade)
            names[-1] += f" (kept round {kept:,})"
    legend_above(ax, handles, names)
    name_axes(ax, plot_text(curves[0]["axis"]).capitalize(), plot_text(curves[0]["loss"], 50))
    return ax


def plot_size_curve(model: AdditiveModel, *, ax: Axes | None = None) -> Axes:
    """Draw the out-of-bag loss against the number of cells, with a mark at the model's own size.

    The marked point is measured. The others are estimates, so train with `max_cells` to be sure
    of one.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from collaboost import CollaboostClassifier
    >>> model = CollaboostClassifier().fit(*load_breast_cancer(return_X_y=True)).model_
    >>> plot_size_curve(model).get_xlabel()
    'Cells'
    """
    if not (curve := model.diagnostics.get("sizes")):
        why = f"trained {where}" if (where := across_sites(model)) else "not simplified"
        raise ValueError(f"The model has no curve of sizes, since it was {why}.")
    ax, cells, losses = new_axes(ax), np.array(curve["cells"]), np.array(curve["losses"])
    chosen, has_terms = cells == curve["chosen"], cells > 0
    shown = has_terms if has_terms.any() and curve["chosen"] else np.ones(len(cells), bool)
    ax.plot(cells[shown], losses[shown], "o-", ms=3, color=BLUE)
    marks = ax.plot(cells[chosen], losses[chosen], "o", ms=9, mfc="none", color=RED)
    ax.set_xscale("log" if cells[shown].all() else "symlog")
    if cells[shown].all():
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    name = f"this model: {counted(curve['chosen'], 'cell')}"
    if not shown.all():
        name += f". A constant has a loss of {written(losses[~shown][0], 4)}"
    legend_above(ax, marks, [name])
    name_axes(ax, "Cells", plot_text(curve["loss"], 50))
    return ax
