"""A caller's target under a loss: reading it, refusing it, and warning of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers, Target
from collaboost._features.feature import Feature
from collaboost._features.survival_target import survival_records
from collaboost._features.table import Table
from collaboost._features.target import check_target
from collaboost._losses.base import HeldOutScores, Loss
from collaboost._losses.cox import CoxLoss, with_strata
from collaboost._losses.deviance import DevianceLoss
from collaboost._losses.log_linked import unlinked
from collaboost._losses.regression.huber import HuberLoss
from collaboost._losses.regression.squared import FEW_ROWS, SquaredError
from collaboost._messages import row_name, rows_named
from collaboost._warnings import warn

LEAST_ROWS = 30  # Among fewer, any one may well stand out.


def encoded_target(
    loss: Loss, y: ArrayLike, n_rows: int, table: Table | None, features: Sequence[Feature]
) -> Target:
    """Of new rows. A survival model finds their strata in the `table`."""
    given = survival_records(y) if isinstance(loss, CoxLoss) else y
    return with_strata(loss, loss.encode(check_target(given, n_rows)), table, features)


def refuse_out_of_range(loss: Loss, target: Target, numbers: Integers) -> None:
    """`numbers` are the caller's, by row."""
    if (is_wrong := loss.is_out_of_range(target)).any():
        raise ValueError(f"{loss.target_rule}. See {rows_named(numbers[is_wrong].tolist())}.")


def doubts_about(
    loss: Loss, target: Target, weights: Floats, numbers: Integers
) -> list[tuple[str, str]]:
    """Warnings about a target that can be trained on. `numbers` are the caller's, by row.

    Each has a second part for what is said of one row, which a model does not store.
    """
    if isinstance(loss, DevianceLoss) and (row := _most_of_total(target * weights)) is not None:
        doubt = "One large target moves every prediction. Mend it if it is wrong, or cap it."
        return [(doubt, f"The target in {row_name(numbers[row])} is over half of the total.")]
    if isinstance(unlinked(loss), SquaredError) and (row := _farthest_of_few(target)) is not None:
        doubt = (
            "A few targets are so far from the rest that they decide the squared error. Mend "
            "them if they are wrong, or use Huber's loss."
        )
        return [(doubt, f"The farthest is {target[row]:g} in {row_name(numbers[row])}.")]
    return []


def _most_of_total(amounts: Target) -> int | None:
    if np.count_nonzero(amounts) < LEAST_ROWS or amounts.max() <= amounts.sum() / 2:
        return None
    return int(amounts.argmax())


def _farthest_of_few(target: Target) -> int | None:
    distances = np.abs(target - np.median(target))
    if len(target) < LEAST_ROWS or np.count_nonzero(distances) < 2 * FEW_ROWS:
        return None
    squares = (distances / distances.max()) ** 2
    few = np.partition(squares, -FEW_ROWS)[-FEW_ROWS:].sum()
    return None if few < 0.8 * squares.sum() else int(squares.argmax())


def warn_if_total_is_missed(loss: Loss, rows: HeldOutScores) -> None:
    if not isinstance(unlinked(loss), HuberLoss) or rows.target.min() < 0 < rows.target.max():
        return
    predicted = np.average(loss.predict(rows.scores), weights=rows.weights)
    mean = np.average(rows.target, weights=rows.weights)
    if abs(predicted) < abs(mean) / 2:
        warn(
            f"Predictions average {predicted:.3g}, and the target {mean:.3g}: Huber's loss follows "
            "the typical row, and not the total. For amounts that are mostly 0, use the Tweedie "
            "loss."
        )
