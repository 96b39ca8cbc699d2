"""Bar charts of what terms contribute: on average, and to one row."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._features.table import TableLike
from collaboost._features.validation import Input
from collaboost._messages import plot_text
from collaboost._model.core import average_score, loss_of, read_input, scores_of
from collaboost._model.model import AdditiveModel
from collaboost._model.reasons import top_reasons
from collaboost._model.text.model_text import per_exposure, ranked_terms, wording_of
from collaboost._model.text.score_text import describe_prediction
from collaboost._number_text import written
from collaboost.report._style import (
    BLUE,
    GREY,
    RED,
    label_as_factors,
    name_axes,
    new_axes,
    scale_name,
)


def _short_name(model: AdditiveModel, term: int) -> str:
    features = model.terms[term].features
    return " & ".join(plot_text(model.all_features[f].name, 36 // len(features)) for f in features)


def plot_importances(model: AdditiveModel, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the mean absolute contribution of the `top` terms.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> len(plot_importances(model).patches)
    1
    """
    ax, importances = new_axes(ax), model.importances
    shown = ranked_terms(model)[:top][::-1]
    ax.barh(range(len(shown)), importances[shown], color=BLUE)
    ax.set_yticks(range(len(shown)), [_short_name(model, term) for term in shown])
    name_axes(ax, f"Mean absolute effect on {scale_name(model)}")
    if len(shown) < len(importances):
        ax.set_title(f"The top {len(shown)} of {len(importances):,} terms", fontsize=9)
    return ax


def plot_explanation(
    model: AdditiveModel,
    X: TableLike,
    row: int = 0,
    *,
    top: int = 10,
    offset: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the parts that sum to the score of one row of `X`, counted from 0.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier(n_rounds=1).fit([[1], [2]], ["no", "yes"]).model_
    >>> plot_explanation(model, [[2]]).get_title()
    'Predicted: yes, with probability 0.881'
    """
    rows = read_input(model, X)
    return draw_explanation(
        new_axes(ax), model, rows, scores_of(model, rows, offset, False), row, top
    )


def draw_explanation(
    ax: Axes, model: AdditiveModel, rows: Input, scores: Floats, row: int, top: int = 10
) -> Axes:
    if not 0 <= row < len(scores):
        raise ValueError(f"There is no row {row}: the rows are 0 to {len(scores) - 1}.")
    one = Input(rows.values[[row]], rows.table and rows.table.take(np.array([row])))
    score, loss = scores[[row]], loss_of(model)
    output = int(loss.deciding_output(score)[0])
    toward = loss.labels[1] if len(loss.labels) == 2 else None  # as the score is
    found = top_reasons(model, one, score, top, None, toward).row(0) if model.terms else ()
    found = found[: 3 * min(top, len(model.terms))]
    names = [
        f"{plot_text(name, 24)} = {plot_text(value, max(18, 46 - len(name)))}"
        for name, value in zip(found[::3], found[1::3])
    ]
    effects, base = list(found[2::3]), average_score(model)[output]
    rest = score[0, output] - base - sum(effects)
    if len(model.terms) > top or model.uses_offset:
        names.append("other terms" + " and offset" * model.uses_offset)
        effects.append(rest)
    shades, wording = [RED if effect > 0 else BLUE for effect in effects], wording_of(model)
    if loss.factor_name:  # The base has a unit, and factors do not.
        labels, total = list(map(wording.effect, effects)), wording.effect(sum(effects))
        reading = f"{total} in all"
        reading += f", on the average row's {wording.intercept(base)}" * loss.has_intercept
    else:
        names, effects, shades = ["average row", *names], [base, *effects], [GREY, *shades]
        labels = [written(effect, 3, signed=True) for effect in effects]
        reading = f"{scale_name(model, output)}: {written(score[0, output], 3, signed=True)} in all"
    bars = ax.barh(-np.arange(len(shades)), effects, color=shades)
    ax.bar_label(bars, labels, fontsize=7, padding=2)
    ax.set_yticks(-np.arange(len(shades)), names)
    ax.use_sticky_edges = False
    ax.margins(x=0.22)
    ax.axvline(0, color=GREY, lw=0.6)
    if loss.factor_name:
        label_as_factors(ax.xaxis)
    name_axes(ax, reading)
    predicted = describe_prediction(loss, score) + per_exposure(model)
    ax.set_title(f"Predicted: {plot_text(predicted, 60)}", fontsize=9)
    return ax
