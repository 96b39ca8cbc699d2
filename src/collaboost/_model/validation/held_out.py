"""Telling new rows from the ones that a model was trained on."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar import column_of
from collaboost._features.validation import Input
from collaboost._model.axes import IntervalAxis, KnotAxis
from collaboost._model.core import ModelCore, distribution_of
from collaboost._model.terms import Term


def is_training_set(model: ModelCore, rows: Input) -> bool:
    """Whether the rows fill each table's cells as the training rows did."""
    if len(rows.values) != model.info.get("rows") or not model.terms:
        return False
    if "sites" in model.diagnostics:  # Nobody has all its rows, and its counts are estimates.
        return False
    ones = np.ones(len(rows.values))
    for term, positions in zip(model.terms, model._scorer.positions(rows, None)):
        if term.counts is None:
            return False
        # A thin cell's rows are counted in another with its value.
        values = term.values.reshape(term.counts.size, -1)
        lines = np.unique(values, return_inverse=True, axis=0)[1].ravel()
        found, counts = (
            np.bincount(lines, each.ravel()).astype(float)
            for each in (term.sum_weights(positions, ones), term.counts)
        )
        if not term.is_sloped:
            is_alike = _are_alike(found, counts)
        else:  # A knot's count has a fraction, so it cannot show whether the rows had weights.
            is_alike = np.allclose(found, counts) or _fill_deciles(model, term, rows)
        if not is_alike:
            return False
    return True


def _are_alike(found: Floats, counts: Floats) -> bool:
    if (counts % 1).any():  # Copies among the rows scale all counts alike.
        counts = (counts * found.sum() / counts.sum()).round(3)
    weighted = (counts % 1).any()  # Then only which cells are filled can be compared.
    return bool(((found > 0) == (counts > 0) if weighted else found == counts).all())


def _fill_deciles(model: ModelCore, term: Term, rows: Input) -> bool:
    """Whether the columns with knots are spread as in training, as far as the model knows."""
    for axis in term.axes:
        if isinstance(axis, KnotAxis):
            column = column_of(axis.feature, model.all_features)
            if (known := distribution_of(model, column)) is None:
                return False
            bands = IntervalAxis(column, np.array(known["cuts"], float), axis.special)
            cells = bands.locate(model.features[column], rows.values[:, column]).cells
            found = np.bincount(cells, minlength=bands.n_cells).astype(float)
            weights = np.array(known["weights"])
            is_own = (weights > 0) & (np.arange(len(weights)) != weights.argmax())
            if not _are_alike(found[is_own], weights[is_own]):
                return False
    return True
