"""The terms that move each row's score most."""

import numpy as np
import polars as pl

from collaboost._arrays import Floats
from collaboost._features.validation import Input
from collaboost._model.core import ModelCore


def top_reasons(model: ModelCore, rows: Input, scores: Floats, count: int) -> pl.DataFrame:
    if count < 1:
        raise ValueError(f"The number of reasons must be 1 or more; got {count}.")
    every_row = np.arange(len(scores))
    output = model._loss.deciding_output(scores)
    effects = model._contributions(rows, None)[every_row, :, output]
    ranked = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :count]
    names, columns = pl.Series(model.term_names, dtype=pl.String), {}
    for rank, terms in enumerate(ranked.T, 1):
        values = np.empty(len(terms), object)
        for term in np.unique(terms):
            own = terms == term
            texts = [rows.texts(model.features[f], f, own) for f in model._terms[term].features]
            values[own] = list(map(" & ".join, zip(*texts)))
        columns[f"reason_{rank}"] = names.gather(terms)
        columns[f"reason_{rank}_value"] = pl.Series(values.tolist(), dtype=pl.String)
        columns[f"reason_{rank}_effect"] = pl.Series(effects[every_row, terms])
    # They come last, so that the other columns are in the same places under any link.
    for rank in range(1, ranked.shape[1] + 1) if model._loss.factor_name else ():
        columns[f"reason_{rank}_factor"] = columns[f"reason_{rank}_effect"].exp()
    return pl.DataFrame(columns)
