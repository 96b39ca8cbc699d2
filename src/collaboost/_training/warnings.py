"""What a finished fit warns of."""

import numpy as np

from collaboost._messages import listed, quoted
from collaboost._model.folding import CONSTANT_WARNING
from collaboost._model.terms import Term
from collaboost._training.boosters import BlockBooster
from collaboost._training.boosting import Outcome
from collaboost._training.monotone_directions import warn_of_opposed_constraints
from collaboost._training.pairs import MOST_SCREENED
from collaboost._training.training import Training
from collaboost._warnings import warn


def warn_of_boosting(training: Training, outcome: Outcome) -> None:
    options, info = training.options, training.info
    if not all(stage.finished for stage in outcome.stages):
        warn(f"The loss was still falling at max_rounds={options.max_rounds}.")
    if options.validation is None and info.loss.labels:
        counts = np.sum(training.boosters.query(BlockBooster.n_out_of_bag), axis=0)
        if unscored := [quoted(label) for label, n in zip(info.loss.labels, counts) if n == 0]:
            warn(
                f"No row of class {listed(unscored)} is out of any bag, so the model is not "
                "calibrated, and any out-of-bag figures leave those rows out."
            )
    warn_of_opposed_constraints(training, outcome.curves.tables)


def warn_of_required(training: Training, terms: list[Term]) -> None:
    curves, features = {term.features for term in terms if term.n_cells > 1}, training.features
    if lost := [quoted(features[i].name) for i in training.required if (i,) not in curves]:
        warn(
            f"required_columns names {listed(lost)}, which can have no effect: no two cells would "
            "have min_cell_size observations, or a monotone constraint leaves it flat."
        )


def warn_of_constant(training: Training) -> None:
    findings, info, rest = training.findings, training.info, ""
    if len(info.features) > MOST_SCREENED and training.named.n_pairs is None:
        rest = f" Not all pairs were screened: only those among {MOST_SCREENED} of the columns."
    if info.n_counted is None and findings.is_weighted:
        rest += (
            f" Weights say how much rows matter, and with these the table is worth "
            f"{findings.effective_size:,.0f} equal rows. If each weight is a "
            "number of observations, give them as counts in place of weights."
        )
        if not info.loss.labels:
            rest += " If the target is a rate or a mean, give its total and an exposure."
    if pooled := [quoted(feature.name) for feature in info.features if feature.rare]:
        rest += f" Levels of {listed(pooled)} share a cell, as they are under min_cell_size."
    warn(CONSTANT_WARNING + rest)
