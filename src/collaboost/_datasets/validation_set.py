"""The rows that a caller gives to decide when to stop."""

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows, DatasetInfo
from collaboost._datasets.options import Validation
from collaboost._datasets.training_set import bin_values
from collaboost._features.exposure import as_rates, checked_exposures
from collaboost._features.feature import Feature
from collaboost._features.table import TableLike
from collaboost._features.target import (
    check_offset,
    check_weights,
    scaled_to_mean_one,
)
from collaboost._features.validation import encode, match_columns
from collaboost._losses.cox import CoxLoss
from collaboost._losses.targets import encoded_target, refuse_out_of_range
from collaboost._messages import listed, quoted, rows_numbered

# A column is unlike in training if this share of its rows would have to change their decile.
UNLIKE_SHARE = 0.6
FAR_RANGES = 3  # Later rows of a rising column lie beyond its range, but not by so many widths.


def unpack(
    validation: Validation,
) -> tuple[TableLike, ArrayLike, ArrayLike | None, ArrayLike | None]:
    if not isinstance(validation, tuple | list) or not 2 <= len(validation) <= 4:
        raise ValueError("validation must be (X, y), with sample_weight and offset after if any.")
    weights, offset = [*validation[2:], None, None][:2]
    return validation[0], validation[1], weights, offset


def read_validation(validation: Validation, info: DatasetInfo, threads: ThreadPool) -> BinnedRows:
    X, y, sample_weight, offset = unpack(validation)
    # Training ignores the column of strata, which must be read all the same.
    strata = info.loss.strata_column if isinstance(info.loss, CoxLoss) else None
    needed = [Feature(f.name, "categorical") if f.name == strata else f for f in info.features]
    table = match_columns(X, needed, info.by_name, "the validation set")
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
        target = encoded_target(info.loss, y, n_rows, table, info.features)
        if info.exposure is not None:
            column = values[:, info.exposure_index]
            target, weights = as_rates(target, weights, checked_exposures(column, info.exposure))
        refuse_out_of_range(info.loss, target, np.arange(n_rows))
    matrix = bin_values(values, info.features, info.n_rows, threads)
    _refuse_unlike(values, matrix.by_column(matrix.counts(np.ones(n_rows))), info)
    return BinnedRows(
        matrix=matrix,
        target=target,
        weights=scaled_to_mean_one(weights),
        offset=None if offset is None else check_offset(offset, (n_rows, info.loss.n_outputs)),
        numbers=np.arange(n_rows),
    )


def _refuse_unlike(values: Floats, counts: list[Floats], info: DatasetInfo) -> None:
    """One column may have drifted. If most have, or one is far off, the scale is another."""
    unlike, n_compared, is_far = [], 0, False
    for feature, column, seen, trained in zip(info.features, values.T, counts, info.counts):
        n_bins, finite = len(feature.cuts) + 1, column[np.isfinite(column)]
        seen, trained = seen[:n_bins], trained[:n_bins]
        if feature.kind != "numeric" or n_bins == 1 or not (seen.any() and trained.any()):
            continue
        n_compared += 1
        shares = trained / trained.sum()
        deciles = (10 * (np.cumsum(shares) - shares / 2)).astype(int)
        moved = np.abs(np.bincount(deciles, seen / seen.sum() - shares)).sum() / 2
        if moved > max(UNLIKE_SHARE, 2.5 / np.sqrt(seen.sum())):
            unlike.append(quoted(feature.name))
            if feature.range is not None and len(finite):
                low, high = feature.range
                is_far |= abs(np.median(finite) - (low + high) / 2) > (FAR_RANGES + 0.5) * (
                    high - low
                )
    if is_far or len(unlike) > n_compared / 2:
        raise ValueError(
            f"The validation set is unlike the training rows in {listed(unlike)}. Transform it as "
            "they were: a Pipeline does not do that. Or leave it out, and training stops by the "
            "out-of-bag loss."
        )
