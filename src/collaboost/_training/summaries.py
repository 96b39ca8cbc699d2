"""What a finished model records of its training rows: event rates, and the spread of its scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._features.feature import Feature
from collaboost._model.distributions import Distributions, distributions_of, score_distributions
from collaboost._model.terms import Term
from collaboost._training.boosters import BlockBooster, at_most, positions_in, sum_of_terms
from collaboost._training.preparation import Training

# Sampling adds about 9 over this to the score's stability index.
MOST_SCORED_ROWS = 20_000


def with_event_rates(terms: list[Term], training: Training) -> list[Term]:
    """For two classes, and terms without slopes."""
    by_block = training.boosters.query(_weights_by_class, terms, training.info.features)
    totals = (np.sum(parts, axis=0) for parts in zip(*by_block))
    return [
        replace(term, event_rates=(own[..., 1] / own.sum(axis=-1).clip(1e-300)).round(8))
        for term, own in zip(terms, totals)
    ]


def _weights_by_class(
    booster: BlockBooster, threads: ThreadPool, terms: list[Term], features: Sequence[Feature]
) -> list[Floats]:
    rows, classes = booster.rows, booster.loss.strata(booster.rows.target)

    def count(term: Term) -> Floats:
        shape = *term.values.shape[:-1], 2
        cells = (position.cells for position in positions_in(term, rows, features))
        places = np.ravel_multi_index([*cells, classes], shape)
        return np.bincount(places, rows.weights, np.prod(shape)).astype(float).reshape(shape)

    return threads.map(count, terms, 10 * len(rows) * len(terms))


def training_distributions(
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


def total_exposure(training: Training) -> float | None:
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


def base_rate(training: Training) -> float:
    """The share of the second of two classes that the probabilities assume."""
    weights = training.setup.class_weights
    totals = training.info.class_totals * (1 if weights is None else weights)
    return float(totals[1] / totals.sum())
