"""The default fit, from top to bottom: boosting proposes, and sums decide.

rows → observations → boosted members → candidate terms → sums → solver → model
"""

from dataclasses import dataclass, replace

from collaboost._arrays import Floats
from collaboost._compute.threads import one_blas_thread
from collaboost._datasets.dataset import Dataset
from collaboost._datasets.options import FitOptions
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._model.model import AdditiveModel
from collaboost._progress import ProgressCallback
from collaboost._solver.smooth import fit_smooth
from collaboost._training.assembly import assemble, scores_by_row
from collaboost._training.boosting import train_curves
from collaboost._training.candidates import propose
from collaboost._training.fitted import Fitted, with_last_intercept
from collaboost._training.full_model import full_model, with_confidence
from collaboost._training.pairs import screen_pairs, train_pairs
from collaboost._training.prediction_intervals import fit_intervals
from collaboost._training.preparation import start_training
from collaboost._training.publishable import publishable
from collaboost._training.quantiles import side_by_side
from collaboost._training.small_model import small_model
from collaboost._training.training import Training
from collaboost._training.warnings import warn_of_boosting, warn_of_constant, warn_of_required

# Another link must lower the held-out loss by this share, or the usual one stays.
LINK_GAIN = 0.003


@dataclass(frozen=True, kw_only=True)
class DefaultFit:
    model: AdditiveModel
    n_rounds: int
    out_of_bag_scores: Floats | None  # by the caller's row, if the table is in memory


def fit_default(dataset: Dataset, options: FitOptions, report: ProgressCallback) -> DefaultFit:
    trainings = start_training(dataset, options)  # one, or one for each quantile or link
    fits = [(each, fit_terms(each, report)) for each in trainings]
    if isinstance(dataset.info.loss, QuantilesLoss):
        training = replace(trainings[0], info=dataset.info)
        fitted = side_by_side([_finished(*each) for each in fits], training)
    else:
        training, fitted = _better_link(fits)
        fitted = _finished(training, fitted)
    if not fitted.terms:
        warn_of_constant(training)
    intervals = None
    if options.prediction_intervals:
        intervals = fit_intervals(training, fitted, fit_terms)
    return DefaultFit(
        model=publishable(assemble(training, fitted, intervals), training),
        n_rounds=fitted.outcome.n_rounds,
        out_of_bag_scores=scores_by_row(training, fitted) if dataset.is_in_memory else None,
    )


def fit_terms(training: Training, report: ProgressCallback = lambda done, total: None) -> Fitted:
    options = training.options
    only_proposes = options.simplify and not options.peer_review
    outcome = screen_pairs(training, train_curves(training, only_proposes, report))
    if not options.simplify:
        outcome = train_pairs(training, outcome, report)
    with one_blas_thread():
        candidates = propose(training, outcome)
        smooth = fit_smooth(
            training.sums, candidates, training.threads, keeps_weak_curves=not options.simplify
        )
        if not options.simplify and not _needs_solvers_cells(training):
            full = full_model(training, outcome, smooth)
            if options.limits.allow(sum(term.n_cells for term in full.terms), len(full.terms)):
                wanted = options.confidence_intervals
                return with_confidence(full, smooth, training) if wanted else full
        return small_model(training, outcome, smooth)


def _needs_solvers_cells(training: Training) -> bool:
    """The members' cells do not keep to these options."""
    features = training.features
    has_own_cells = any(each.level_groups or each.missing_host is not None for each in features)
    return has_own_cells or training.options.cell_size is not None or bool(training.required)


def _better_link(fits: list[tuple[Training, Fitted]]) -> tuple[Training, Fitted]:
    usual, *others = (fitted.loss for _, fitted in fits)
    return fits[-1] if others and others[0] < usual * (1 - LINK_GAIN) else fits[0]


def _finished(training: Training, fitted: Fitted) -> Fitted:
    warn_of_boosting(training, fitted.outcome)
    warn_of_required(training, fitted.terms)
    return with_last_intercept(fitted, training)
