"""What the default learner warns of."""

import numpy as np

from collaboost._compute.executor import Executor
from collaboost._datasets.dataset import DatasetInfo
from collaboost._losses.base import Loss
from collaboost._messages import listed, quoted
from collaboost._model.folding import CONSTANT_WARNING
from collaboost._training.boosters import BlockBooster
from collaboost._training.boosting import MOST_SCREENED, BoostingParams
from collaboost._training.observations import Findings
from collaboost._warnings import warn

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
