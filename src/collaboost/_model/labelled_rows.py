"""Rows with a target, scored by a model, as its checks and its refits take them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers, Target
from collaboost._features.exposure import as_rates
from collaboost._features.target import (
    as_vector,
    check_counts,
    check_target,
    check_weights,
    distinct_values,
    indices_among,
    refuse_missing,
    relative_weights,
    scaled_to_mean_one,
)
from collaboost._features.validation import Input
from collaboost._losses.cox import CoxLoss, with_strata
from collaboost._losses.risk_sets import with_sizes
from collaboost._model.core import ModelCore, scores_of
from collaboost._model.diagnostics import ModelInfo
from collaboost._warnings import warn

HAD_GROUPS = "The training rows came in groups, such as one patient's visits."
GIVE_GROUPS = "Give groups, or --group. If all rows are separate, give counts of 1, or --no-group."


class Labelled(NamedTuple):
    """The rows of positive weight. With an exposure, the target is a rate."""

    numbers: Integers  # among those given
    scores: Floats
    target: Target
    weights: Floats  # They include the counts.
    counts: Floats
    groups: Integers | None
    may_lack_groups: bool = False

    def take(self, rows: Integers) -> "Labelled":
        groups = None if self.groups is None else self.groups[rows]
        return Labelled(
            self.numbers[rows],
            self.scores[rows],
            self.target[rows],
            self.weights[rows],
            self.counts[rows],
            groups,
            self.may_lack_groups,
        )

    @property
    def n_observations(self) -> float:
        return float(self.counts.sum()) if self.groups is None else len(np.unique(self.groups))


class Sampling(NamedTuple):
    """What the rows stand for, as `fit` takes it."""

    sample_weight: ArrayLike | None = None
    counts: ArrayLike | None = None
    groups: ArrayLike | None = None

    def may_lack_groups(self, model: ModelCore) -> bool:
        return self.groups is None and self.counts is None and model.info.get("has_groups", False)

    def warn_if_groups_lack(self, model: ModelCore) -> None:
        if self.may_lack_groups(model):
            warn(f"{HAD_GROUPS} The intervals are too narrow if these rows do too. {GIVE_GROUPS}")

    def counts_of(self, n_rows: int) -> Floats:
        return np.ones(n_rows) if self.counts is None else check_counts(self.counts, n_rows)

    def weights_of(self, n_rows: int) -> Floats:
        return relative_weights(self.sample_weight, n_rows) * self.counts_of(n_rows)


def sampling_notes(sampling: Sampling) -> ModelInfo:
    """What a model must remember of it. It has been checked."""
    weights, counts, groups = (None if v is None else np.asarray(v).ravel() for v in sampling)
    sizes = [each.astype(float) for each in (weights, counts) if each is not None]
    is_used = np.all(sizes, axis=0) if sizes else slice(None)
    notes = ModelInfo()
    if weights is not None and np.ptp(weights[is_used].astype(float)):
        notes["has_weights"] = True
    if groups is not None:
        used = groups[is_used]
        if (n_groups := len(distinct_values(used, "groups"))) < len(used):
            notes["groups"] = n_groups
    return notes


def labelled(
    model: ModelCore,
    rows: Input,
    y: ArrayLike,
    sampling: Sampling,
    offset: ArrayLike | None,
    strict: bool | None = False,
) -> Labelled:
    scores = scores_of(model, rows, offset, strict)
    if (n_rows := len(scores)) == 0:
        raise ValueError("X has no rows.")
    weights, counts = scaled_to_mean_one(sampling.weights_of(n_rows)), sampling.counts_of(n_rows)
    groups = None
    if sampling.groups is not None:
        refuse_missing("groups", given := as_vector("groups", sampling.groups, n_rows))
        groups = indices_among(given, distinct_values(given, "groups"))
    target = model._loss.encode(check_target(model._loss.read_target(y), n_rows))
    target = with_strata(model._loss, target, rows.table, model.features)
    if isinstance(model._loss, CoxLoss):
        target = with_sizes(target, counts, groups)
    if model.exposure is not None:
        target, weights = as_rates(target, weights, model._exposures(rows))
        if not weights.any():
            raise ValueError("No row has any exposure.")
    may_lack_groups = sampling.may_lack_groups(model)
    found = Labelled(np.arange(n_rows), scores, target, weights, counts, groups, may_lack_groups)
    found = found.take(np.flatnonzero(weights))
    return found._replace(weights=scaled_to_mean_one(found.weights) * found.counts.mean())


def with_given_weights(
    model: ModelCore, given: Input, rows: Labelled, sampling: Sampling
) -> Labelled:
    """With weights in the caller's units, so that sums are years, claims and money."""
    weights = sampling.counts_of(len(given.values))
    if sampling.sample_weight is not None:
        weights = weights * check_weights(sampling.sample_weight, len(weights))
    if model.exposure is not None:
        weights = weights * model._exposures(given)
    return rows._replace(weights=weights[rows.numbers])
