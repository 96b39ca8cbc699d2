"""From fitted terms to an `AdditiveModel`, with what it records of its training rows."""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._features.feature import Feature
from collaboost._losses.base import HeldOutScores
from collaboost._losses.cox import with_baseline
from collaboost._model.core import term_fields
from collaboost._model.distributions import Distributions, distributions_of, score_distributions
from collaboost._model.folding import features_of
from collaboost._model.intervals import Intervals
from collaboost._model.model import AdditiveModel
from collaboost._model.survival import with_loss
from collaboost._model.terms import Term, without_unused_calendar
from collaboost._training.boosters import BlockBooster, at_most, sum_of_terms
from collaboost._training.fitted import Fitted, training_scores
from collaboost._training.out_of_bag import out_of_bag_quality
from collaboost._training.preparation import Training

# Sampling adds about 9 over this to the score's stability index.
MOST_SCORED_ROWS = 20_000


def assemble(training: Training, fitted: Fitted, intervals: Intervals | None) -> AdditiveModel:
    info, signs = training.info, training.params.signs
    loss = with_baseline(info.loss, lambda: training_scores(fitted, training))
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
        diagnostics=fitted.diagnostics | out_of_bag_quality(training, loss, _reported(fitted)),
        **loss.model_fields(),
    )
    model.diagnostics["distributions"] = _training_distributions(
        fitted.terms, fitted.intercept, training
    )
    if len(loss.labels) == 2:
        model.info["base_rate"] = _base_rate(training)
    if fitted.left_out is not None:
        model.info["left_out"] = fitted.left_out
    if (exposure := _total_exposure(training)) is not None:
        model.info["total_exposure"] = exposure
    if training.are_counts:
        model.info["weights"] = "counts"
    if signs.any():
        model.info["monotone"] = {f.name: s for f, s in zip(info.features, signs.tolist()) if s}
    return with_loss(model, loss)


def scores_by_row(training: Training, fitted: Fitted) -> Floats:
    """Out of bag, by the caller's row. A copy that was merged away has its first's."""
    by_row = np.full((training.info.n_given, training.info.loss.n_outputs), np.nan)
    merged, kept = training.findings[0].copies
    by_row[fitted.reported[0]] = _reported(fitted).scores
    by_row[merged] = by_row[kept]
    return by_row


def _reported(fitted: Fitted) -> HeldOutScores:
    """Without terms, each fold's own constant would rank its rows the wrong way round."""
    scores = fitted.reported[1]
    return scores if fitted.terms else scores._replace(learnt=np.zeros_like(scores.learnt))


def _training_distributions(
    terms: list[Term], intercept: Floats, training: Training
) -> Distributions:
    features, most = training.info.features, MOST_SCORED_ROWS // len(training.boosters) + 1
    parts = training.boosters.query(_some_scores, most, terms, features, intercept)
    scores = score_distributions(*map(np.concatenate, zip(*parts)))
    return distributions_of(features, training.counts, scores)


def _some_scores(
    booster: BlockBooster,
    threads: ThreadPool,
    most: int,
    terms: list[Term],
    features: Sequence[Feature],
    intercept: Floats,
) -> tuple[Floats, Floats]:
    rows = booster.rows.take(at_most(np.arange(len(booster.rows)), most))
    return sum_of_terms(rows, terms, features, intercept), rows.weights


def _total_exposure(training: Training) -> float | None:
    """None if the rows also had weights, since the cells' counts are then no shares of it."""
    if training.info.exposure is None:
        return None
    column = [feature.name for feature in training.info.features].index(training.info.exposure)
    total, n_extra = np.sum(training.boosters.query(_exposure_sums, column), axis=0)
    n_merged = sum(len(each.copies[0]) for each in training.findings)
    return round(float(total), 6) if abs(n_extra - n_merged) < 0.01 else None


def _exposure_sums(booster: BlockBooster, threads: ThreadPool, column: int) -> tuple[float, float]:
    """With how many more rows the weights stand for than there are. Copies were merged."""
    rows = booster.rows
    assert rows.values is not None
    exposures = rows.values[:, column].astype(float) * (1 if rows.counts is None else rows.counts)
    copies = rows.weights / exposures
    copies /= copies.min()
    return float(copies @ exposures), float((copies - 1).sum())


def _base_rate(training: Training) -> float:
    """The share of the second of two classes that the probabilities assume."""
    weights = training.setup.class_weights
    totals = training.info.class_totals * (1 if weights is None else weights)
    return float(totals[1] / totals.sum())
