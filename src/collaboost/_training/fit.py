"""The default learner's fit: its terms, and all that a model records beside them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from collaboost._arrays import Floats
from collaboost._datasets.dataset import Dataset
from collaboost._losses.base import HeldOutScores, Loss
from collaboost._losses.metrics import with_lift
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._model.band_cuts import wide_cuts
from collaboost._model.core import term_fields
from collaboost._model.diagnostics import Diagnostics
from collaboost._model.folding import features_of
from collaboost._model.model import AdditiveModel
from collaboost._model.survival import with_loss
from collaboost._model.terms import without_unused_calendar
from collaboost._progress import ProgressCallback
from collaboost._training.constraints import auto_columns
from collaboost._training.directions import warn_of_opposed_constraints
from collaboost._training.intervals import fit_intervals
from collaboost._training.preparation import (
    NewtonOptions,
    Training,
    start_training,
)
from collaboost._training.privacy import publishable
from collaboost._training.quantiles import side_by_side
from collaboost._training.stages import Fitted, fit_terms, measured, shifted, training_scores
from collaboost._training.summaries import (
    base_rate,
    total_exposure,
    training_distributions,
)
from collaboost._training.thin_cells import band_sizes
from collaboost._training.warnings import (
    warn_of_constant,
    warn_of_unscored_classes,
)
from collaboost._warnings import warn

# Another link must lower the held-out loss by this share, or the usual one stays.
LINK_GAIN = 0.003


@dataclass(frozen=True, kw_only=True)
class NewtonFit:
    model: AdditiveModel
    n_rounds: int
    out_of_bag_scores: Floats | None  # by the caller's row, if the table is in memory


def fit_newton(dataset: Dataset, options: NewtonOptions, report: ProgressCallback) -> NewtonFit:
    fits = [(each, fit_terms(each, options, report)) for each in start_training(dataset, options)]
    if isinstance(dataset.info.loss, QuantilesLoss):
        training = replace(fits[0][0], info=dataset.info)
        fitted = side_by_side([_finished(*each, options) for each in fits], training)
    else:
        usual, *others = (fitted.loss for _, fitted in fits)
        training, fitted = fits[-1] if others and others[0] < usual * (1 - LINK_GAIN) else fits[0]
        fitted = _finished(training, fitted, options)
    info, loss, signs = training.info, training.info.loss, training.params.signs
    if not fitted.terms:
        warn_of_constant(training.params, training.findings, info)

    loss = loss.with_baseline(lambda: training_scores(fitted, training))
    intervals, (numbers, reported) = None, fitted.reported
    if not fitted.terms:  # Each fold's own constant would rank its rows the wrong way round.
        reported = reported._replace(learnt=np.zeros_like(reported.learnt))
    if options.prediction_intervals:
        intervals = fit_intervals(training, fitted, options, dataset.threads)
    spread_terms = list(intervals.terms) if intervals else []
    features = features_of(fitted.terms + spread_terms, info.features, training.counts)
    features, (terms, spread_terms) = without_unused_calendar(features, fitted.terms, spread_terms)
    model = AdditiveModel(
        **term_fields(features, terms, intervals and intervals._replace(terms=tuple(spread_terms))),
        intercept=fitted.intercept,
        match_by_name=info.by_name,
        uses_offset=info.uses_offset,
        exposure=info.exposure,
        info={"rows": info.n_rows, "thresholds": "binned"},
        diagnostics=fitted.diagnostics | _out_of_bag_quality(training, loss, reported),
        **loss.model_fields(),
    )
    model.diagnostics["distributions"] = training_distributions(
        fitted.terms, fitted.intercept, training
    )
    if len(loss.labels) == 2:
        model.info["base_rate"] = base_rate(training)
    if fitted.left_out is not None:
        model.info["left_out"] = fitted.left_out
    if (exposure := total_exposure(training)) is not None:
        model.info["total_exposure"] = exposure
    if training.are_counts:
        model.info["weights"] = "counts"
    if signs.any():
        model.info["monotone"] = {f.name: s for f, s in zip(info.features, signs.tolist()) if s}
    model = publishable(with_loss(model, loss), training, options)
    if options.size.min_cell_size is not None:
        sizes_of = partial(band_sizes, features=model.all_features, training=training)
        model.info["band_cuts"] = wide_cuts(model, sizes_of)
    by_row = None
    if dataset.is_in_memory:
        by_row = np.full((info.n_given, loss.n_outputs), np.nan)
        merged, kept = training.findings[0].copies
        by_row[numbers] = reported.scores
        by_row[merged] = by_row[kept]
    return NewtonFit(model=model, n_rounds=fitted.outcome.n_rounds, out_of_bag_scores=by_row)


def _finished(training: Training, fitted: Fitted, options: NewtonOptions) -> Fitted:
    """With its last intercept. It warns of any doubts about the boosting."""
    info, outcome, boosters = training.info, fitted.outcome, training.boosters
    if not all(stage.finished for stage in outcome.stages):
        warn(f"The loss was still falling at max_rounds={options.max_rounds}.")
    if options.validation is None:
        warn_of_unscored_classes(boosters, info.loss)
    is_given = (training.params.signs != 0) & ~auto_columns(options.monotone, info.features)
    warn_of_opposed_constraints(boosters, training.params, info, outcome.curves.tables, is_given)
    return shifted(fitted, training)


def _out_of_bag_quality(training: Training, loss: Loss, held_out: HeldOutScores) -> Diagnostics:
    some = measured(held_out)
    if len(some.target) == 0:
        return {}
    for doubt in loss.doubts_after(some.scores, some.target, some.weights):
        warn(doubt)
    quality = loss.measure(some.scores, some.target, some.weights)
    if training.info.exposure is not None:
        quality = with_lift(quality, loss.predict(some.scores), some.target, some.weights)
    if training.are_counts:
        quality["rows"] = round(some.weights.sum())
    return {"out_of_bag": quality}
