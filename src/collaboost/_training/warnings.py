"""What a finished fit warns of."""

import numpy as np

from collaboost._messages import listed, quoted
from collaboost._model.folding import CONSTANT_WARNING
from collaboost._model.terms import Term
from collaboost._training.boosters import BlockBooster
from collaboost._training.boosting import MOST_SCREENED, Outcome
from collaboost._training.monotone_directions import warn_of_opposed_constraints
from collaboost._training.options import auto_columns
from collaboost._training.preparation import Training
from collaboost._warnings import warn


def warn_of_boosting(training: Training, outcome: Outcome) -> None:
    options, params, info = training.options, training.params, training.info
    if not all(stage.finished for stage in outcome.stages):
        warn(f"The loss was still falling at max_rounds={options.max_rounds}.")
    if options.validation is None and info.loss.labels:
        counts = np.sum(training.boosters.query(BlockBooster.n_out_of_bag), axis=0)
        if unscored := [quoted(label) for label, n in zip(info.loss.labels, counts) if n == 0]:
            warn(
                f"No row of class {listed(unscored)} is out of any bag, so the model is not "
                "calibrated, and any out-of-bag figures leave those rows out."
            )
    is_given = (params.signs != 0) & ~auto_columns(options.monotone, info.features)
    warn_of_opposed_constraints(training.boosters, params, info, outcome.curves.tables, is_given)


def warn_of_required(training: Training, terms: list[Term]) -> None:
    curves, features = {term.features for term in terms if term.n_cells > 1}, training.info.features
    if lost := [quoted(features[i].name) for i in training.required if (i,) not in curves]:
        warn(
            f"required_columns names {listed(lost)}, which can have no effect: no two cells would "
            "have min_cell_size observations, or a monotone constraint leaves it flat."
        )


def warn_of_constant(training: Training) -> None:
    params, found, info = training.params, training.findings, training.info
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
