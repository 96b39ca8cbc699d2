"""From binned rows to the engine's crew, and from the crew to out-of-bag votes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from collaboost._collaboration.peer_review import PeerReview
from collaboost._compute.jit import Array
from collaboost._compute.threads import Workers
from collaboost._engine.binned_matrix import Grid
from collaboost._engine.newton.bags import EVERYONE, deal_bags
from collaboost._engine.newton.booster import Crew, Sample
from collaboost._engine.random_numbers import spawn_seeds
from collaboost._features.feature import Feature
from collaboost._features.target import (
    as_outputs,
    check_offset,
    check_target,
    check_weights,
    scaled_to_mean_one,
)
from collaboost._features.validation import encode, match_columns
from collaboost._losses.scaling import Scaling
from collaboost._training.newton.out_of_bag import Votes
from collaboost._training.training_set import make_grid

LEAST_VOTED = 0.95


class Labelled(NamedTuple):
    """Binned rows. `target` holds class indices or numbers, and `weights` is the caller's."""

    grid: Grid
    target: Array
    weights: Array
    offset: Array | None

    def training_weights(self, class_weights: Array | None) -> Array:
        if class_weights is None:
            return self.weights
        return scaled_to_mean_one(self.weights * class_weights[self.target])


class Setting(NamedTuple):
    """What a fit knows of its training set, wherever the rows are."""

    features: tuple[Feature, ...]
    by_name: bool
    classes: Array | None
    class_weights: Array | None
    counts: list[Array]
    scaling: Scaling
    n_rows: int
    uses_offset: bool
    exchanges: bool


def count_outputs(classes: Array | None) -> int:
    return 1 if classes is None or len(classes) == 2 else len(classes)


def make_crew(
    rows: Labelled,
    held_out: Labelled | None,
    groups: Array | None,
    setting: Setting,
    seed: int,
    bags: Array | None = None,
) -> Crew:
    bag_seed, step_seed, aside_seed = spawn_seeds(seed, 3)
    n_rows, parts = len(rows.target), [rows] if held_out is None else [rows, held_out]
    labels = None if setting.classes is None else rows.target
    held = deal_bags(n_rows, labels, groups, bag_seed) if bags is None else bags
    if labels is not None and bags is None:
        voted = np.bincount(labels[held != EVERYONE])
        # Votes that lack much of the truth would stop training at the wrong place.
        if np.count_nonzero(voted) < 2 or voted.sum() < LEAST_VOTED * n_rows:
            held[:] = EVERYONE
    if setting.exchanges and held_out is None:  # One fold is set aside, to judge when to stop.
        held[deal_bags(n_rows, labels, groups, aside_seed) & 1 == 0] = 0
    grid = rows.grid
    if held_out is not None:
        held = np.append(held, np.zeros(len(held_out.target), np.uint16))
        grid = replace(grid, codes=np.hstack([grid.codes, held_out.grid.codes]))
    scaled = [setting.scaling.to_engine(part.target, part.offset) for part in parts]
    target, start = map(np.concatenate, zip(*scaled))
    weights = np.concatenate([part.training_weights(setting.class_weights) for part in parts])
    sample = Sample(grid, target, weights, start, held, n_rows)
    exchange = PeerReview(groups) if setting.exchanges else None
    return Crew(sample, replace(setting.scaling.objective), step_seed, exchange)


def read_votes(crew: Crew, rows: Labelled, scaling: Scaling) -> Votes:
    scores, shifts = crew.votes()
    learnt = (scores - shifts - scaling.to_engine(rows.target, rows.offset)[1]) * scaling.scale
    start = scaling.intercept + shifts * scaling.scale + (0 if rows.offset is None else rows.offset)
    return Votes(start, learnt, rows.target, rows.weights)


def read_validation(validation: Any, setting: Setting, workers: Workers) -> Labelled:
    if not isinstance(validation, tuple | list) or not 2 <= len(validation) <= 4:
        raise ValueError("validation must be (X, y), with sample_weight and offset after if any.")
    X, y, weights, offset = (*validation, None, None)[:4]
    table = match_columns(X, setting.features, setting.by_name, "the validation set")
    n_rows = len(table.values)
    if n_rows == 0:
        raise ValueError("The validation set has no rows.")
    if (offset is not None) != setting.uses_offset:
        raise ValueError("Give an offset for both the training and the validation set, or neither.")
    weights = np.ones(n_rows) if weights is None else check_weights(weights, n_rows)
    # The engine has no cell for a value that training never saw, so such rows do not judge.
    values, familiar = encode(table, setting.features), np.ones(n_rows, bool)
    for column, feature in zip(values.T, setting.features):
        if feature.kind == "categorical":
            familiar &= ~(column > feature.missing_cell)
        if feature.kind != "ignored" and not feature.has_missing:
            familiar &= ~np.isnan(column)
    weights = weights * familiar if (weights * familiar).any() else weights
    return Labelled(
        make_grid(table, setting.features, setting.n_rows, workers),
        as_outputs(check_target(y, n_rows), setting.classes),
        scaled_to_mean_one(weights),
        None if offset is None else check_offset(offset, (n_rows, count_outputs(setting.classes))),
    )
