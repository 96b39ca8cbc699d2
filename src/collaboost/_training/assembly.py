"""From fitted terms to an `AdditiveModel`, with what it records of its training rows."""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._losses.base import HeldOutScores, Loss
from collaboost._losses.cox import with_baseline
from collaboost._losses.targets import warn_if_total_is_missed
from collaboost._metrics.by_loss import measure_quality
from collaboost._metrics.quantities import with_lift
from collaboost._model.core import term_fields
from collaboost._model.diagnostics import Diagnostics
from collaboost._model.distributions import Distributions, distributions_of, score_distributions
from collaboost._model.folding import features_of
from collaboost._model.intervals import Intervals
from collaboost._model.model import AdditiveModel
from collaboost._model.survival import with_loss
from collaboost._model.terms import without_unused_calendar
from collaboost._training.block_sums import BlockSums
from collaboost._training.fitted import Fitted, measured, training_scores
from collaboost._training.training import Training

# Sampling adds about 9 over this to the score's stability index.
MOST_SCORED_ROWS = 20_000


def assemble(training: Training, fitted: Fitted, intervals: Intervals | None) -> AdditiveModel:
    info, signs, findings = training.info, training.named.signs, training.findings
    loss = with_baseline(info.loss, lambda: training_scores(fitted, training, training.most_scored))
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
        diagnostics=fitted.diagnostics | _out_of_bag_quality(training, loss, _reported(fitted)),
        **loss.model_fields(),
    )
    model.diagnostics["distributions"] = _training_distributions(fitted, training)
    if len(loss.labels) == 2:
        model.info["base_rate"] = _base_rate(training)
    if fitted.left_out is not None:
        model.info["left_out"] = fitted.left_out
    if (exposure := _total_exposure(training)) is not None:
        model.info["total_exposure"] = exposure
    if info.n_counted is not None:
        model.info["weights"] = "counts"
    if signs.any():
        model.info["monotone"] = {f.name: s for f, s in zip(info.features, signs.tolist()) if s}
    if findings.has_given_groups or findings.has_notable_copies(info):
        model.info["has_groups"] = True
        if not findings.has_given_groups:
            model.info["has_copies"] = True
    return with_loss(model, loss)


def scores_by_row(training: Training, fitted: Fitted) -> Floats:
    """Out of bag, by the caller's row. A copy that was merged away has its first's."""
    by_row = np.full((training.info.n_given, training.loss.n_outputs), np.nan)
    ((merged, kept),) = training.blocks.query(_merged)
    by_row[fitted.reported.numbers] = _reported(fitted).scores
    by_row[merged] = by_row[kept]
    return by_row


def _merged(sums: BlockSums, threads: ThreadPool) -> tuple[Integers, Integers]:
    return sums.block.merged


def _reported(fitted: Fitted) -> HeldOutScores:
    """Without terms, each fold's own constant would rank its rows the wrong way round."""
    scores = fitted.reported.held_out
    return scores if fitted.terms else scores._replace(learnt=np.zeros_like(scores.learnt))


def _out_of_bag_quality(training: Training, loss: Loss, held_out: HeldOutScores) -> Diagnostics:
    some = measured(held_out)
    if len(some.target) == 0:
        return {}
    warn_if_total_is_missed(loss, some)
    quality = measure_quality(loss, some.scores, some.target, some.weights)
    if training.info.exposure is not None:
        quality = with_lift(quality, loss.predict(some.scores), some.target, some.weights)
    if training.info.n_counted is not None:
        quality["rows"] = round(some.weights.sum())
    return {"out_of_bag": quality}


def _training_distributions(fitted: Fitted, training: Training) -> Distributions:
    some = training_scores(fitted, training, MOST_SCORED_ROWS // len(training.blocks) + 1)
    scores = score_distributions(some.learnt, some.weights)
    return distributions_of(training.features, training.counts, scores)


def _total_exposure(training: Training) -> float | None:
    """None if the rows also had weights, since the cells' counts are then no shares of it."""
    if training.info.exposure is None:
        return None
    total, n_extra = np.sum(training.blocks.query(_exposure_sums), axis=0)
    return round(float(total), 6) if abs(n_extra - training.findings.n_merged) < 0.01 else None


def _exposure_sums(sums: BlockSums, threads: ThreadPool) -> tuple[float, float]:
    """With how many more rows the weights stand for than there are. Copies were merged."""
    rows = sums.rows
    assert rows.exposures is not None
    exposures = rows.exposures * (1 if rows.counts is None else rows.counts)
    copies = rows.weights / exposures
    copies /= copies.min()
    return float(copies @ exposures), float((copies - 1).sum())


def _base_rate(training: Training) -> float:
    """The share of the second of two classes that the probabilities assume."""
    weights = training.class_weights
    totals = training.info.class_totals * (1 if weights is None else weights)
    return float(totals[1] / totals.sum())
