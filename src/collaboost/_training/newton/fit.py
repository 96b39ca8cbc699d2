"""The default learner's fit: stages, calibration, and folding or simplifying."""

from dataclasses import dataclass

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.base import HeldOutScores, Loss
from collaboost._losses.metrics import with_lift
from collaboost._model.core import term_fields
from collaboost._model.diagnostics import Diagnostics
from collaboost._model.model import AdditiveModel
from collaboost._model.terms import without_unused_calendar
from collaboost._progress import ProgressCallback
from collaboost._training.dataset import Dataset
from collaboost._training.folding import features_of
from collaboost._training.newton.boosters import (
    BlockBooster,
)
from collaboost._training.newton.confidence import with_confidence
from collaboost._training.newton.doubts import (
    warn_of_constant,
    warn_of_opposed_constraints,
    warn_of_unscored_classes,
)
from collaboost._training.newton.finish import fold_members, joined, measured, shifted
from collaboost._training.newton.intervals import fit_intervals
from collaboost._training.newton.stages import (
    Outcome,
    train_stages,
)
from collaboost._training.newton.start import (
    NewtonOptions,
    Training,
    start_training,
)
from collaboost._training.newton.summaries import (
    base_rate,
    training_distributions,
    with_event_rates,
)
from collaboost._training.newton.validation_set import unpack
from collaboost._warnings import warn

# Another link must lower the held-out loss by this share, or the usual one stays.
LINK_GAIN = 0.003


@dataclass(frozen=True, kw_only=True)
class NewtonFit:
    model: AdditiveModel
    n_rounds: int
    out_of_bag_scores: Floats | None  # by the caller's row, if the table is in memory


def fit_newton(dataset: Dataset, options: NewtonOptions, report: ProgressCallback) -> NewtonFit:
    training, outcome = _train_best_link(dataset, options, report)
    info, loss = training.info, training.info.loss
    if not all(stage.finished for stage in outcome.stages):
        warn(f"The loss was still falling at max_rounds={options.max_rounds}.")
    if options.validation is None:
        warn_of_unscored_classes(training.boosters, loss)
    warn_of_opposed_constraints(training.boosters, training.params, info, outcome.curves.tables)
    folded = shifted(fold_members(training, outcome, options.size), training)
    if not folded.terms:
        warn_of_constant(training.params)

    def training_rows() -> HeldOutScores:
        model = folded.terms, info.features, folded.intercept
        most = training.most_scored
        return joined(training.boosters.query(BlockBooster.training_scores, most, *model))[1]

    loss = loss.with_baseline(training_rows)
    if len(loss.labels) == 2:
        folded = folded._replace(terms=with_event_rates(folded.terms, training))
    if options.confidence_intervals:
        folded = folded._replace(terms=with_confidence(folded.terms, training, outcome))
    intervals = None
    if options.prediction_intervals:
        intervals = fit_intervals(training, folded, options, dataset.threads)
    spread_terms = list(intervals.terms) if intervals else []
    features = features_of(folded.terms + spread_terms, info.features, training.counts)
    features, (terms, spread_terms) = without_unused_calendar(features, folded.terms, spread_terms)
    model = AdditiveModel(
        **term_fields(features, terms, intervals and intervals._replace(terms=tuple(spread_terms))),
        intercept=folded.intercept,
        match_by_name=info.by_name,
        uses_offset=info.uses_offset,
        exposure=info.exposure,
        info={"rows": info.n_rows, "thresholds": "binned"},
        diagnostics=folded.diagnostics | _out_of_bag_quality(training, loss, folded.held_out),
        **loss.model_fields(),
    )
    model.diagnostics["distributions"] = training_distributions(
        folded.terms, folded.intercept, training
    )
    if len(loss.labels) == 2:
        model.info["base_rate"] = base_rate(training)
    if training.are_counts:
        model.info["weights"] = "counts"
    if options.validation is not None:
        X, y, weights, offset = unpack(options.validation)
        model.diagnostics["validation"] = model.evaluate(X, y, sample_weight=weights, offset=offset)
    by_row = None
    if dataset.is_in_memory:
        by_row = np.full((info.n_given, loss.n_outputs), np.nan)
        merged, kept = training.findings[0].copies
        by_row[folded.numbers] = folded.held_out.scores
        by_row[merged] = by_row[kept]
    return NewtonFit(model=model, n_rounds=outcome.n_rounds, out_of_bag_scores=by_row)


def _train_best_link(
    dataset: Dataset, options: NewtonOptions, report: ProgressCallback
) -> tuple[Training, Outcome]:
    trained = [
        (training, train_stages(training.boosters, training.params, report))
        for training in start_training(dataset, options)
    ]
    usual, *others = (outcome.stages[-1].loss for _, outcome in trained)
    return trained[-1] if others and others[0] < usual * (1 - LINK_GAIN) else trained[0]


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
