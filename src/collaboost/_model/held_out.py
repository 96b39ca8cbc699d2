"""Telling new rows from the ones that a model was trained on."""

import numpy as np

from collaboost._features.validation import Input
from collaboost._model.core import ModelCore


def is_training_set(model: ModelCore, rows: Input) -> bool:
    """Whether the rows fill each table's cells as the training rows did."""
    if len(rows.values) != model.info.get("rows") or not model._terms:
        return False
    for term, cells in zip(model._terms, model._scorer.term_cells(rows, None)):
        if term.counts is None:
            return False
        found = np.zeros(term.counts.shape)
        np.add.at(found, cells, 1)
        weighted = (term.counts % 1).any()  # Then only which cells are filled can be compared.
        if ((found > 0) != (term.counts > 0) if weighted else found != term.counts).any():
            return False
    return True
