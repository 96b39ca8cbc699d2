"""A refit from top to bottom."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product, starmap
from typing import NamedTuple, cast

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.threads import one_blas_thread
from collaboost._features.cell_sizes import CellSizes, checked_cell_size, is_share
from collaboost._features.exposure import observations_in
from collaboost._features.feature import Feature
from collaboost._features.rare_levels import USUAL_CELL_SIZE
from collaboost._features.target import scaled_to_mean_one, target_name
from collaboost._features.validation import Input
from collaboost._losses.base import HeldOutScores, Loss
from collaboost._losses.cox import with_baseline
from collaboost._losses.quantiles import parts_of
from collaboost._messages import counted, listed, quoted
from collaboost._model.card.band_cuts import wide_cuts
from collaboost._model.core import Model, term_fields
from collaboost._model.diagnostics import ModelInfo, with_edit
from collaboost._model.distributions import NEARLY
from collaboost._model.edits.bases import rebase
from collaboost._model.edits.by_hand import directions_of, stored_option
from collaboost._model.edits.recalibration import matching_shift
from collaboost._model.labelled_rows import GIVE_GROUPS, HAD_GROUPS, Labelled, sampling_notes
from collaboost._model.pooling import limit_of
from collaboost._model.refit.changes import fit_changes
from collaboost._model.refit.columns import NewColumns
from collaboost._model.refit.lines import Lines
from collaboost._model.rules import rule_text, rules_of
from collaboost._model.survival import nameable_strata, with_loss
from collaboost._model.terms import Term
from collaboost._warnings import recording, warn

MOST_CELLS = 3000  # A fit takes the cube of their number.
MOST_NAMED = 20
OF_THE_OLD_ROWS = (
    "weights",
    "has_weights",
    "groups",
    "has_groups",
    "has_copies",
    "round_trips",
    "block_rows",
    "band_cuts",
    "total_exposure",
)


class _Sizes(NamedTuple):
    """A line that falls a little under a share does not move, but still has its own count."""

    to_move: CellSizes
    to_count: CellSizes


def refit(model: Model, rows: Labelled, min_cell_size: float | str | None) -> Model:
    _check_model(rows)
    stored = model.info.get("options", {}).get("min_cell_size", "auto")
    size = checked_cell_size(stored if min_cell_size is None else min_cell_size)
    sizes = _sizes(rows, size, is_as_in_training=min_cell_size is None)
    rows.check_can_be_fitted()

    table = None if rows.given.table is None else rows.given.table.take(rows.numbers)
    new, weights = Input(rows.values, table), _with_class_weights(rows)
    offset = rows.scores - model._scorer.scores(new, None, None)
    with recording() as warnings, one_blas_thread():
        start = HeldOutScores(offset, np.zeros_like(offset), rows.target, weights)
        terms, intercept, moved = _fit_terms(rows, start, sizes)

    columns = NewColumns(new, rows.weights, sizes.to_move)
    features, distributions = zip(*starmap(columns.renewed, enumerate(model.all_features)))
    info = _info(rows, weights, moved, sizes.to_count)
    found = replace(
        model, **term_fields(features, terms), intercept=intercept, info=info, diagnostics={}
    )
    scores = found._scorer.scores(new, None, None)
    found.diagnostics["distributions"] = {
        "columns": list(distributions[: len(model.features)]),
        "scores": columns.score_distributions(scores),
    }
    if warnings:
        found.diagnostics["warnings"] = warnings
    if size is not None:
        info["band_cuts"] = wide_cuts(found, partial(columns.sizes_along, features))

    fitted = HeldOutScores(offset, scores, rows.target, rows.weights)
    found = with_loss(found, with_baseline(model._loss, lambda: fitted, nameable_strata(rows)))
    return rebase(found, {}) if "bases" in info else found


def _check_model(rows: Labelled) -> None:
    model, sampling = rows.model, rows.sampling
    had_weights = model.info.get("has_weights") or "weight_column" in model.info
    if had_weights and sampling.sample_weight is None and sampling.counts is None:
        raise ValueError(
            "The training rows had weights, and a refit without them would describe another "
            "population. Give sample_weight, or --weight. If every row counts once, give weights "
            "of 1, or --no-weight."
        )
    if model.n_cells > MOST_CELLS:
        raise ValueError(
            f"The model has {model.n_cells:,} cells, and refit takes at most {MOST_CELLS:,}. "
            "Train it again, or refit a small model."
        )


def _sizes(rows: Labelled, size: float | None, *, is_as_in_training: bool) -> _Sizes:
    observations = rows.counts
    if rows.model.exposure is not None:
        observations = observations * observations_in(rows.exposures, rows.target.astype(float))
    sampled = observations, rows.weights, _groups(rows)
    floors = limit_of(rows, for_own_lines=True) if is_as_in_training else (0, 0)
    to_move = CellSizes(*sampled, size, floors)
    if (total := observations.sum()) < to_move.least:
        raise ValueError(f"There are {total:,.0f} observations, which is under min_cell_size.")
    if not is_share(size):
        return _Sizes(to_move, to_move)
    usual = np.minimum([to_move.least, to_move.least_groups], USUAL_CELL_SIZE)
    return _Sizes(to_move, CellSizes(*sampled, 1, tuple(usual.tolist())))


def _groups(rows: Labelled) -> Integers | None:
    """If many training rows were copies, so may these be. Each set of them is then a group."""
    if not rows.may_lack_groups:
        return rows.groups
    if not rows.model.info.get("has_copies"):
        raise ValueError(f"{HAD_GROUPS} A cell could come to rest on one group. {GIVE_GROUPS}")
    values = np.nan_to_num(np.column_stack([rows.values, rows.target]), nan=-np.inf)
    return np.unique(values, return_inverse=True, axis=0)[1].ravel()


def _with_class_weights(rows: Labelled) -> Floats:
    model = rows.model
    if (option := stored_option(model, "class_weight")) is None:
        return rows.weights
    classes = model._loss.strata(rows.target)
    factors = 1 / np.bincount(classes, rows.weights)
    if isinstance(option, Mapping):
        factors = np.array([option.get(label, 1.0) for label in model._loss.labels])
    return scaled_to_mean_one(rows.weights * factors[classes]) * float(rows.weights.mean())


def _fit_terms(
    rows: Labelled, start: HeldOutScores, cell_sizes: _Sizes
) -> tuple[list[Term], Floats, list[str]]:
    """With the intercept, and the lines that are counted in others. `start` has any offset, and
    its weights include those of classes."""
    model, weights = rows.model, rows.weights
    directions, features = directions_of(model), model.all_features
    signs = [directions.get(name, 0) for name in model.term_names]
    positions = [term.locate(features, rows.values) for term in model.terms]
    sizes, counted_sizes = (
        [
            term.sum_weights(own, each.by_row(*(p.cells for p in own))) / (each.least * NEARLY)
            for term, own in zip(model.terms, positions)
        ]
        for each in cell_sizes
    )
    tables, intercept = [t.values.copy() for t in model.terms], np.zeros(len(model.intercept))
    thin = set[str]()
    for loss, outputs in parts_of(model._loss):
        parts = [Term(term.axes, term.values[..., outputs]) for term in model.terms]
        lines = [
            Lines(t, features, at, weights, own) for t, at, own in zip(parts, positions, sizes)
        ]
        intercept[outputs], changes = _fit_lines(
            loss, start._replace(start=start.start[:, outputs]), lines, signs
        )
        for table, own, change in zip(tables, lines, changes):
            table[..., outputs] = own.table(change)
        thin |= {name for name, own in zip(model.term_names, lines) if own.n_thin}
    if thin:
        warn(
            f"Some cells of {listed(list(map(quoted, sorted(thin))))} have fewer new observations "
            "than min_cell_size. Each moves with the cell that is nearest in value."
        )
    events = weights * start.target if len(model._loss.labels) == 2 else None
    terms, moved = [], list[str]()
    for own, table, by_cell in zip(lines, tables, counted_sizes):
        terms.append(own.counted(table, events, hosts := own.hosts(by_cell)))
        moved += _counted_elsewhere(terms[-1], hosts, features)
    return terms, intercept, moved


def _counted_elsewhere(term: Term, hosts: Integers, features: Sequence[Feature]) -> Iterator[str]:
    rules, own = rules_of(term, features), [features[index] for index in term.features]
    for rule, other in product([rule for rule in rules if not rule.weight], rules):
        if other.weight and other.cells.ravel()[hosts[rule.cells.argmax()]]:
            thin, host = (quoted(rule_text(each, own)) for each in (rule, other))
            yield f"{thin} of {quoted(term.name(features))} in {host}"


def _fit_lines(
    loss: Loss, start: HeldOutScores, lines: list[Lines], signs: list[int]
) -> tuple[Floats, list[Floats]]:
    """The intercept, and each term's changes. Lines that break a constraint are tied."""
    while True:
        designs, zeros = [own.design for own in lines], np.zeros_like(start.start)
        old = sum((design @ own.values for design, own in zip(designs, lines)), zeros)
        rows = start._replace(learnt=old)
        intercept, *changes = fit_changes(loss, rows, designs, [own.basis for own in lines])
        if not sum(
            own.tie_violations(c, sign) for own, c, sign in zip(lines, changes, signs) if sign
        ):
            break
    if not loss.has_intercept:
        return np.zeros(1), changes
    moved = sum((design @ change for design, change in zip(designs, changes)), old + intercept)
    return intercept[0] + matching_shift(loss, start._replace(learnt=moved)), changes


def _info(rows: Labelled, weights: Floats, moved: list[str], to_count: CellSizes) -> ModelInfo:
    model, sampling = rows.model, rows.sampling
    info = cast(ModelInfo, {k: v for k, v in model.info.items() if k not in OF_THE_OLD_ROWS})
    record = f"Refitted every value on {counted(round(rows.counts.sum()), 'row')}."
    if moved:
        record += f" Lines with too few rows are counted in others: {listed(moved, MOST_NAMED)}."
    info |= sampling_notes(sampling)
    if "has_weights" not in info and sampling.counts is None:
        info.pop("weight_column", None)
    info = with_edit(info | {"rows": len(weights)}, record)
    if sampling.counts is not None:
        info["weights"] = "counts"
    if rows.may_lack_groups:
        info |= {"has_groups": True, "has_copies": True}
    elif rows.groups is not None and rows.n_observations < len(rows.groups):
        info["has_groups"] = True
    if len(model._loss.labels) == 2:
        info["base_rate"] = float(np.average(rows.target, weights=weights))
    info["least_sizes"] = [float(to_count.least), float(to_count.least_groups)]
    if (target := target_name(rows.y)) is not None:
        info["target"] = target
    if model.exposure is not None and sampling.sample_weight is None:
        info["total_exposure"] = round(float(rows.exposures @ rows.counts), 6)
    return info
