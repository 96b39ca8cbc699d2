"""What the default learner warns of."""

import numpy as np

from collaboost._compute.executor import Executor
from collaboost._losses.base import Loss
from collaboost._messages import listed, quoted
from collaboost._training.dataset import DatasetInfo
from collaboost._training.folding import CONSTANT_WARNING
from collaboost._training.newton.boosters import BlockBooster
from collaboost._training.newton.observations import Findings
from collaboost._training.newton.stages import MOST_SCREENED, BoostingParams
from collaboost._warnings import warn


def warn_of_findings(found: list[Findings], info: DatasetInfo) -> None:
    if n_copies := sum(len(each.copies[0]) for each in found):
        warn(
            f"{n_copies:,} of the {info.n_rows:,} rows are copies of others. Each set of copies is "
            "taken as one row with their summed weight, so that the out-of-bag figures stay "
            "honest. If they are separate observations, give each row a group of its own."
        )
    for warning in (warning for each in found for warning in each.warnings):
        warn(warning)


def warn_of_constant(params: BoostingParams) -> None:
    n_columns, rest = len(params.counts), ""
    if n_columns > MOST_SCREENED and params.interactions is None:
        rest = f" Not all pairs were screened: only those among {MOST_SCREENED} of the columns."
    warn(CONSTANT_WARNING + rest)


def warn_of_unscored_classes(boosters: Executor[BlockBooster], loss: Loss) -> None:
    counts = np.sum(boosters.query(BlockBooster.n_out_of_bag), axis=0) if loss.labels else []
    if unscored := [quoted(label) for label, count in zip(loss.labels, counts) if count == 0]:
        warn(
            f"No row of class {listed(unscored)} is out of any bag, so the model is not "
            "calibrated, and any out-of-bag figures leave those rows out."
        )
