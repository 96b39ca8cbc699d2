"""Shapley values of a model's columns, as shap's plots take them."""

from typing import TYPE_CHECKING

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar import column_of
from collaboost._features.validation import Input
from collaboost._model.core import ModelCore
from collaboost._model.interpolation import interpolate

if TYPE_CHECKING:
    import shap


def shapley_values(
    model: ModelCore, rows: Input, background: Input | None, strict: bool
) -> tuple[Floats, Floats]:
    """Rows × columns × outputs, and the background's mean score.

    A column that is left out takes a background row's value. A term is linear in the rows' shares
    of its cells, so the cells' counts are all that is needed of those rows.
    """
    values = np.zeros((len(rows.values), len(model.features), len(model.intercept)))
    mean_score, all_counts = model.intercept, _counts(model, background)
    for term, at, counts in zip(model.terms, model._scorer.positions(rows, strict), all_counts):
        shares, effects = counts / counts.sum(), term.at(at)
        mean = np.tensordot(shares, term.values, shares.ndim)
        first, *others = (column_of(index, model.all_features) for index in term.features)
        mean_score = mean_score + mean
        if not others:
            values[:, first] += effects - mean
            continue
        # Each column gets the mean of what it adds when it comes first, and when it comes second.
        only_first = interpolate(np.einsum("b,abo->ao", shares.sum(axis=0), term.values), at[:1])
        only_second = interpolate(np.einsum("a,abo->bo", shares.sum(axis=1), term.values), at[1:])
        values[:, first] += (only_first - mean + effects - only_second) / 2
        values[:, others[0]] += (only_second - mean + effects - only_first) / 2
    return values, mean_score


def _counts(model: ModelCore, background: Input | None) -> list[Floats]:
    if background is None:
        found = [term.counts for term in model.terms if term.counts is not None]
        if len(found) < len(model.terms):
            raise ValueError("The model has no counts of its training rows. Give a background.")
        return found
    if (n_rows := len(background.values)) == 0:
        raise ValueError("The background has no rows.")
    positions = model._scorer.positions(background, None)
    return [term.sum_weights(at, np.ones(n_rows)) for term, at in zip(model.terms, positions)]


def to_shap(
    model: ModelCore, rows: Input, background: Input | None, strict: bool
) -> "shap.Explanation":
    """Plots place and colour a row by `data`, and label it from `display_data`."""
    import shap

    values, mean_score = shapley_values(model, rows, background, strict)
    data = rows.values[:, : len(model.features)].astype(np.float64)
    shown, every_row = data.astype(object), np.ones(len(data), bool)
    for index, feature in enumerate(model.features):
        if feature.kind in ("categorical", "boolean"):
            shown[:, index] = rows.texts(feature, index, every_row)
        if feature.kind == "date":  # As text, each date would get a tick of its own.
            dates = data[:, index].astype("datetime64[us]")
            years = dates.astype("datetime64[Y]")
            whole = (years - np.datetime64(0, "Y")) / np.timedelta64(1, "Y")
            part = (dates - years) / np.timedelta64(366, "D")
            data[:, index] = shown[:, index] = 1970 + whole + part
    bases, is_lone = np.tile(mean_score, (len(data), 1)), len(mean_score) == 1
    return shap.Explanation(
        values[..., 0] if is_lone else values,
        base_values=bases[:, 0] if is_lone else bases,
        data=data,
        display_data=shown,
        feature_names=[feature.name for feature in model.features],
        output_names=None if is_lone else list(map(str, model._loss.output_labels)),
    )
