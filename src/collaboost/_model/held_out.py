"""Telling new rows from the ones that a model was trained on."""

from typing import TYPE_CHECKING

import numpy as np

from collaboost._features.validation import Input

if TYPE_CHECKING:
    from collaboost._model.model import AdditiveModel


def is_training_set(model: "AdditiveModel", rows: Input) -> bool:
    """Whether the rows fill each table's cells as the training rows did."""
    terms = [term for term in model.terms if len(term.features) == 1]
    if len(rows.values) != model.info.get("rows") or not terms:
        return False
    cells = model._scorer.cells(rows, None)
    for term in terms:
        if term.counts is None:
            return False
        found = np.bincount(cells[term.features[0]], minlength=len(term.counts))
        weighted = (term.counts % 1).any()  # Then only which cells are filled can be compared.
        if ((found > 0) != (term.counts > 0) if weighted else found != term.counts).any():
            return False
    return True
