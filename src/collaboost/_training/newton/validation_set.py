"""The rows that a caller gives to decide when to stop."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from collaboost._compute.threads import ThreadPool
from collaboost._features.exposure import as_rates, checked_exposures
from collaboost._features.table import TableLike
from collaboost._features.target import (
    check_offset,
    check_target,
    check_weights,
    scaled_to_mean_one,
)
from collaboost._features.validation import encode, match_columns
from collaboost._messages import rows_numbered
from collaboost._training.dataset import BinnedRows, DatasetInfo, refuse_out_of_range
from collaboost._training.training_set import bin_values

Validation: TypeAlias = (
    tuple[TableLike, ArrayLike]
    | tuple[TableLike, ArrayLike, ArrayLike | None]
    | tuple[TableLike, ArrayLike, ArrayLike | None, ArrayLike | None]
)


def unpack(
    validation: Validation,
) -> tuple[TableLike, ArrayLike, ArrayLike | None, ArrayLike | None]:
    if not isinstance(validation, tuple | list) or not 2 <= len(validation) <= 4:
        raise ValueError("validation must be (X, y), with sample_weight and offset after if any.")
    weights, offset = [*validation[2:], None, None][:2]
    return validation[0], validation[1], weights, offset


def read_validation(validation: Validation, info: DatasetInfo, threads: ThreadPool) -> BinnedRows:
    X, y, sample_weight, offset = unpack(validation)
    table = match_columns(X, info.features, info.by_name, "the validation set")
    n_rows = len(table.values)
    if n_rows == 0:
        raise ValueError("The validation set has no rows.")
    if (offset is not None) != info.uses_offset:
        raise ValueError("Give an offset for both the training and the validation set, or neither.")
    weights = np.ones(n_rows) if sample_weight is None else check_weights(sample_weight, n_rows)
    # The engine has no cell for a value that training never saw, so such rows have no say.
    values, familiar = encode(table, info.features), np.ones(n_rows, bool)
    for column, feature in zip(values.T, info.features):
        if feature.kind == "categorical":
            familiar &= ~(column > feature.missing_cell)
        if feature.kind != "ignored" and not feature.has_missing:
            familiar &= ~np.isnan(column)
    weights = weights * familiar if (weights * familiar).any() else weights
    with rows_numbered(range(n_rows), " of the validation set, counted from 0"):
        target = info.loss.encode(check_target(info.loss.read_target(y), n_rows))
        if info.exposure is not None:
            column = values[:, [feature.name for feature in info.features].index(info.exposure)]
            target, weights = as_rates(target, weights, checked_exposures(column, info.exposure))
        refuse_out_of_range(info.loss, target, np.arange(n_rows))
    return BinnedRows(
        matrix=bin_values(values, info.features, info.n_rows, threads),
        target=target,
        weights=scaled_to_mean_one(weights),
        offset=None if offset is None else check_offset(offset, (n_rows, info.loss.n_outputs)),
        numbers=np.arange(n_rows),
    )
