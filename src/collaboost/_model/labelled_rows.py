"""Rows with a target, scored by a model, as its checks and its refits take them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers, Target
from collaboost._features.exposure import as_rates
from collaboost._features.table import TableLike
from collaboost._features.target import (
    as_vector,
    check_counts,
    check_weights,
    distinct_values,
    indices_among,
    refuse_missing,
    relative_weights,
    scaled_to_mean_one,
)
from collaboost._features.validation import Input
from collaboost._losses.cox import CoxLoss, require_events
from collaboost._losses.risk_sets import with_sizes
from collaboost._losses.targets import encoded_target, refuse_out_of_range
from collaboost._messages import listed, quoted
from collaboost._model.core import ModelCore, read_input, scores_of
from collaboost._model.diagnostics import ModelInfo
from collaboost._model.validation.held_out import is_training_set
from collaboost._warnings import warn

HAD_GROUPS = "The training rows came in groups, such as one patient's visits."
GIVE_GROUPS = "Give groups, or --group. If all rows are separate, give counts of 1, or --no-group."


class Sampling(NamedTuple):
    """What the rows stand for, as `fit` takes it."""

    sample_weight: ArrayLike | None = None
    counts: ArrayLike | None = None
    groups: ArrayLike | None = None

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Labelled:
    """Read, checked and scored once, for any number of tables."""

    model: ModelCore
    # All rows, as the caller gave them and as the model reads them.
    X: TableLike
    y: ArrayLike
    sampling: Sampling
    given: Input
    n_given: int  # observations, with those of no weight
    # The rest are of the rows of positive weight.
    numbers: Integers  # among those given
    scores: Floats
    target: Target  # With an exposure, it is a rate.
    weights: Floats  # They include the counts and any exposure.
    counts: Floats
    groups: Integers | None  # numbered from 0

    def take(self, rows: Integers) -> "Labelled":
        groups = None if self.groups is None else np.unique_inverse(self.groups[rows])[1]
        return replace(
            self,
            numbers=self.numbers[rows],
            scores=self.scores[rows],
            target=self.target[rows],
            weights=self.weights[rows],
            counts=self.counts[rows],
            groups=groups,
        )

    @cached_property
    def values(self) -> Floats:
        """Rows × features, encoded."""
        return self.given.values[self.numbers]

    @property
    def exposures(self) -> Floats:
        return self.model._exposures(self.given)[self.numbers]

    @property
    def sample_weights(self) -> Floats | None:
        if (weights := self.sampling.sample_weight) is None:
            return None
        return check_weights(weights, len(self.given.values))[self.numbers]

    def in_given_units(self) -> "Labelled":
        """With weights by which sums are years, claims and money."""
        weights = self.counts if (own := self.sample_weights) is None else self.counts * own
        if self.model.exposure is not None:
            weights = weights * self.exposures
        return replace(self, weights=weights)

    @property
    def n_observations(self) -> float:
        return float(self.counts.sum() if self.groups is None else self.groups.max() + 1)

    def covariance_of_sum(self, by_row: Floats) -> Floats:
        """For a sandwich estimate, from each row's part in a gradient, dense or sparse."""
        from scipy import sparse

        if self.groups is None:  # A counted row is so many separate observations.
            units = sparse.diags_array(1 / np.sqrt(self.counts))
        else:
            rows = np.arange(len(self.groups))
            units = sparse.csr_array((np.ones(len(rows)), (self.groups, rows)))
        sums = units @ by_row
        return np.asarray(sparse.csr_array(sums.T @ sums).toarray())

    @cached_property
    def are_training_rows(self) -> bool:
        return is_training_set(self.model, self.given)

    @property
    def may_lack_groups(self) -> bool:
        is_unsaid = self.sampling.groups is None and self.sampling.counts is None
        return is_unsaid and self.model.info.get("has_groups", False)

    def check_can_be_fitted(self) -> None:
        """Rows that can be measured may still lack what a fit needs."""
        loss = self.model._loss
        refuse_out_of_range(loss, self.target, self.numbers)
        totals = np.bincount(loss.strata(self.target), self.weights, max(len(loss.labels), 2))
        require_events(loss, totals.astype(float))
        if absent := [quoted(label) for label, total in zip(loss.labels, totals) if total == 0]:
            raise ValueError(f"No row is of class {listed(absent)}, so the model cannot be fitted.")

    def warn_if_groups_lack(self) -> None:
        if self.may_lack_groups:
            warn(f"{HAD_GROUPS} The intervals are too narrow if these rows do too. {GIVE_GROUPS}")


def labelled(
    model: ModelCore,
    X: TableLike,
    y: ArrayLike,
    sampling: Sampling,
    offset: ArrayLike | None,
    strict: bool | None = False,
) -> Labelled:
    given = read_input(model, X)
    scores = scores_of(model, given, offset, strict)
    if (n_rows := len(scores)) == 0:
        raise ValueError("X has no rows.")
    weights, counts = scaled_to_mean_one(sampling.weights_of(n_rows)), sampling.counts_of(n_rows)
    groups = None
    if sampling.groups is not None:
        refuse_missing("groups", names := as_vector("groups", sampling.groups, n_rows))
        groups = indices_among(names, distinct_values(names, "groups"))
    target = encoded_target(model._loss, y, n_rows, given.table, model.features)
    if isinstance(model._loss, CoxLoss):
        target = with_sizes(target, counts, groups)
    if model.exposure is not None:
        target, weights = as_rates(target, weights, model._exposures(given))
        if not weights.any():
            raise ValueError("No row has any exposure.")
    rows = Labelled(
        model=model,
        X=X,
        y=y,
        sampling=sampling,
        given=given,
        n_given=round(counts.sum()),
        numbers=np.arange(n_rows),
        scores=scores,
        target=target,
        weights=weights,
        counts=counts,
        groups=groups,
    ).take(np.flatnonzero(weights))
    return replace(rows, weights=scaled_to_mean_one(rows.weights) * rows.counts.mean())


def labelled_if_given(
    model: ModelCore,
    X: TableLike | None,
    y: ArrayLike | None,
    sampling: Sampling,
    offset: ArrayLike | None,
) -> Labelled | None:
    if all(each is None for each in (X, y, offset, *sampling)):
        return None
    if X is None or y is None:
        raise ValueError("Counts, intervals and validation figures need both X and y.")
    return labelled(model, X, y, sampling, offset)
