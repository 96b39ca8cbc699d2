"""A picture of one term: a curve, a row of levels, or a heat map."""

import re

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.patches import Patch

from collaboost._messages import quoted, suggestion
from collaboost._model.axes import axis_of
from collaboost._model.core import loss_of
from collaboost._model.model import AdditiveModel
from collaboost._model.terms import Term
from collaboost.report._cells import draw_heat_map, draw_levels
from collaboost.report._curves import draw_curve, rows_by_interval
from collaboost.report._style import (
    BLUE,
    LIGHT,
    MOST_CLASSES,
    Series,
    colour,
    effect_name,
    label_as_factors,
    legend_above,
    new_axes,
    output_labels,
    shifts,
    strongest_outputs,
    whiskers,
)


def plot_term(
    model: AdditiveModel, term: str | int, *, output: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a term, given by its name or its index in ``model.terms``.

    A column or a pair that the model leaves out has no effect, and is drawn flat.

    Bands and whiskers are 95% confidence intervals, if the model has them. For a model that is the
    mean of members, they otherwise span one standard deviation of those on either side, which is
    their disagreement and no confidence interval. Dots on a curve are its knots, and grey bars
    show where the training rows are.

    With three or more classes, `output` is the index of the one to draw. By default a curve
    shows up to ten, and a heat map shows the class that it moves most.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> plot_term(model, "x0").get_xlabel()
    'x0'
    """
    table, ax = find_term(model, term), new_axes(ax)
    features = [model.all_features[index] for index in table.features]
    strongest = strongest_outputs(table) if output is None else [output]
    if len(features) == 2:
        bar = draw_heat_map(ax, features, table, strongest[0], effect_name(model, strongest[0]))
        if loss_of(model).factor_name:
            label_as_factors(bar.yaxis)
        return ax
    outputs = sorted(strongest[:MOST_CLASSES])
    series = [
        Series(own, colour(index, len(outputs)), shift)
        for index, (own, shift) in enumerate(zip(outputs, shifts(len(outputs))))
    ]
    handles = draw_column(ax, model, table, series, effect_name(model, output))
    if len(outputs) > 1:
        legend_above(ax, handles, [output_labels(model)[index] for index in outputs])
    elif not features[0].has_named_values and whiskers(table).any():
        patches = [Patch(color=BLUE, alpha=0.18, lw=0), Patch(color=LIGHT)]
        band = "95% confidence interval" if table.confidence else "members' disagreement"
        legend_above(ax, patches, [band, "exposure" if model.exposure else "training rows"])
    return ax


def draw_column(
    ax: Axes, model: AdditiveModel, term: Term, series: list[Series], effect: str
) -> list[Artist | Container]:
    """A term of one column, as a row of levels or as a curve."""
    feature = model.all_features[term.features[0]]
    if feature.has_named_values:
        handles = draw_levels(ax, feature, term, series, effect)
    else:
        handles = draw_curve(ax, feature, term, series, effect, rows_by_interval(model, term))
    if loss_of(model).factor_name:
        label_as_factors(ax.xaxis if feature.has_named_values else ax.yaxis)
    return handles


def find_term(model: AdditiveModel, wanted: str | int) -> Term:
    if not isinstance(wanted, str):
        return model.terms[wanted]
    if wanted in model.term_names:
        return model.terms[model.term_names.index(wanted)]
    features = model.all_features
    index_of = {f.name: index for index, f in enumerate(features) if f.kind != "ignored"}
    splits = [(wanted[: m.start()], wanted[m.end() :]) for m in re.finditer(" & ", wanted)]
    for names in (wanted,), *splits:
        if all(name in index_of for name in names):
            indices = [index_of[name] for name in names]
            same = (term for term in model.terms if sorted(term.features) == sorted(indices))
            return next(same, None) or _flat_term(model, indices)
    known = [*model.term_names, *index_of]
    raise ValueError(f"There is no term {quoted(wanted)}.{suggestion(wanted, known)}")


def _flat_term(model: AdditiveModel, indices: list[int]) -> Term:
    """For columns that the model leaves out."""
    axes = tuple(axis_of(index, model.all_features[index])[0] for index in indices)
    return Term(axes, np.zeros([*(axis.n_cells for axis in axes), len(model.intercept)]))
