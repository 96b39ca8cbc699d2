"""What the default learner warns of."""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ThreadPool
from collaboost._losses.base import Loss
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._messages import listed, quoted
from collaboost._training.dataset import DatasetInfo
from collaboost._training.folding import CONSTANT_WARNING
from collaboost._training.newton.boosters import BlockBooster
from collaboost._training.newton.observations import Findings
from collaboost._training.newton.stages import MOST_SCREENED, BoostingParams
from collaboost._warnings import warn

# In standard errors. About one column of pure noise in a hundred passes it.
OPPOSED_TREND = 2.5
NOTABLE_COPIES = 0.05  # of the rows. Fewer are merged all the same.


def notable_copies(found: list[Findings], info: DatasetInfo) -> int:
    n_copies = sum(each.n_copies for each in found)
    return n_copies if n_copies >= NOTABLE_COPIES * info.n_rows else 0


def warn_of_findings(found: list[Findings], info: DatasetInfo) -> None:
    if n_copies := notable_copies(found, info):
        warn(
            f"{n_copies:,} of the {info.n_rows:,} rows are copies of others, apart from any ids. "
            "Each set of copies keeps its weight and is evidence once, so that the out-of-bag "
            "figures stay honest. If they are separate observations, give each a count of 1."
        )
    for warning in (warning for each in found for warning in each.warnings):
        warn(*warning)


def warn_of_constant(params: BoostingParams, found: list[Findings], info: DatasetInfo) -> None:
    n_columns, rest = len(params.counts), ""
    if n_columns > MOST_SCREENED and params.interactions is None:
        rest = f" Not all pairs were screened: only those among {MOST_SCREENED} of the columns."
    if info.n_counted is None and any(each.is_weighted for each in found):
        rest += (
            f" Weights say how much rows matter, and with these the table is worth "
            f"{sum(each.effective_size for each in found):,.0f} equal rows. If each weight is a "
            "number of observations, give them as counts in place of weights."
        )
        if not info.loss.labels:
            rest += " If the target is a rate or a mean, give its total and an exposure."
    if pooled := [quoted(feature.name) for feature in info.features if feature.rare]:
        rest += f" Levels of {listed(pooled)} share a cell, as they are under min_cell_size."
    warn(CONSTANT_WARNING + rest)


def warn_of_unscored_classes(boosters: Executor[BlockBooster], loss: Loss) -> None:
    counts = np.sum(boosters.query(BlockBooster.n_out_of_bag), axis=0) if loss.labels else []
    if unscored := [quoted(label) for label, count in zip(loss.labels, counts) if count == 0]:
        warn(
            f"No row of class {listed(unscored)} is out of any bag, so the model is not "
            "calibrated, and any out-of-bag figures leave those rows out."
        )


def warn_of_opposed_constraints(
    boosters: Executor[BlockBooster], params: BoostingParams, info: DatasetInfo, curves: Floats
) -> None:
    """A constraint in the wrong direction removes a column, which would otherwise go unnoticed."""
    if len(columns := np.flatnonzero(params.signs)) == 0:
        return
    by_column = np.split(curves[0].mean(axis=1), np.cumsum(list(map(len, params.counts)))[:-1])
    by_block = boosters.query(_cell_sums, columns)
    for column, *found in zip(columns.tolist(), *by_block):
        n_ordered = len(by_column[column]) - 1 - params.n_special[column]
        residuals, hessians, variances = np.sum(found, axis=0)[:, :n_ordered]
        if not hessians.any():
            continue
        places = np.arange(n_ordered) - np.average(np.arange(n_ordered), weights=hessians)
        # With the curve put back, so that a column which runs both ways is judged as a whole.
        trend = (residuals + hessians * by_column[column][:n_ordered]) @ places
        sign = params.signs[column]
        if sign * trend < -OPPOSED_TREND * np.sqrt(variances @ places**2):
            subject = (
                f"probability of {quoted(info.loss.labels[1])}" if info.loss.labels else "score"
            )
            asked, seen = ("rise", "falls") if sign > 0 else ("fall", "rises")
            warn(
                f"The {subject} may only {asked} with {quoted(info.features[column].name)}, but "
                f"in the data it {seen}. Check the direction of that constraint."
            )


def _cell_sums(booster: BlockBooster, threads: ThreadPool, columns: Integers) -> list[Floats]:
    """For each column, its cells' residuals, hessians, and the residuals' variances."""
    matrix, row_scores = booster.matrix, booster.row_scores
    by_row = np.concatenate(
        [
            row_scores.statistics(matrix, chunk, None).reshape(-1, 2, N_MEMBERS).sum(axis=2)
            for chunk in row_scores.chunks
        ]
    )
    residuals, hessians = by_row.T / np.bitwise_count(row_scores.in_bag).clip(1)
    parts = residuals, hessians, hessians * booster.search.params.noise
    return [
        np.array([np.bincount(matrix.codes[c], part, matrix.n_cells[c]) for part in parts])
        for c in columns
    ]
