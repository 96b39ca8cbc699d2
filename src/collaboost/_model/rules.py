"""A term as the lines of a printed table: one for each set of cells that share a value."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.feature import Feature, unseen_special
from collaboost._model.axes import ANY, Axis
from collaboost._model.terms import Term

ANY_OTHER = "any other"


class Rule(NamedTuple):
    """A line. Each of its blocks has a condition for each axis. With none, it holds the rest."""

    blocks: list[tuple[str, ...]]
    cells: Booleans  # shaped like the term's counts
    values: Floats  # by output
    weight: float | None


def rules_of(term: Term, features: Sequence[Feature]) -> list[Rule]:
    """Cells that training could not fill are left out: they hold the term's average, 0."""
    own = [features[index] for index in term.features]
    kinds = _kinds(term, own)

    def rule(cells: Booleans, blocks: Sequence[Sequence[Integers]]) -> Rule:
        conditions = [
            tuple(a.describe(f, span.tolist()) for a, f, span in zip(term.axes, own, spans))
            for spans in blocks
        ]
        weight = None if term.counts is None else float(term.counts[cells].sum())
        return Rule(conditions, cells, term.values[cells][0], weight)

    never_seen = always_average(term, features)
    distinct, firsts = np.unique(kinds, return_index=True)
    masks = (kinds == kind for kind in distinct[np.argsort(firsts)] if kind >= 0)
    lines = [(cells, _blocks(cells)) for cells in masks if not never_seen[cells].all()]
    scattered = [at for at, (_, blocks) in enumerate(lines) if len(blocks) > 1]
    if scattered and not term.is_sloped:  # Between knots, a reader needs to find each point.
        rest, _ = lines.pop(max(reversed(scattered), key=lambda at: lines[at][0].sum()))
        lines.append((rest, []))
    return [rule(*line) for line in lines]


def always_average(term: Term, features: Sequence[Feature]) -> Booleans:
    """The cells of values that training never saw, which no edit can give a value."""
    return reduce(np.logical_or.outer, (_average_cells(a, features[a.feature]) for a in term.axes))


def unseen_cells(axes: Sequence[Axis], features: Sequence[Feature]) -> Booleans:
    """Those of `always_average`, and those of missing values if training had none."""
    own = [features[axis.feature] for axis in axes]
    along_each = (_average_cells(a, f) | ~a.in_training(f) for a, f in zip(axes, own))
    return reduce(np.logical_or.outer, along_each)


def _average_cells(axis: Axis, feature: Feature) -> Booleans:
    found = np.zeros(axis.n_cells, bool)
    found[: axis.n_values] = feature.has_only_codes
    found[axis.n_values : axis.missing] = np.isin(feature.special, unseen_special(feature))
    found[axis.missing + 1 :] = feature.rare is None
    return found


def _kinds(term: Term, features: Sequence[Feature]) -> Integers:
    """For each cell, the first that shares its line, or -1 if training could not fill it."""
    in_training = np.ix_(*(axis.in_training(f) for axis, f in zip(term.axes, features)))
    table = term.values[in_training]
    _, firsts, inverse = np.unique(table.reshape(-1, table.shape[-1]), True, True, axis=0)
    kinds = np.full(term.values.shape[:-1], -1)
    kinds[in_training] = firsts[inverse].reshape(table.shape[:-1])
    if term.is_sloped and len(term.axes) == 1:  # Each knot of a curve has a line.
        kinds[: term.axes[0].n_values] = np.arange(term.axes[0].n_values)
    return kinds


def _blocks(cells: Booleans) -> list[list[Integers]]:
    """The cells as products of sets, with one set along each axis."""
    if cells.ndim == 1:
        return [[np.flatnonzero(cells)]]
    rows_by_columns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(cells.any(axis=1)).tolist():
        rows_by_columns.setdefault(cells[row].tobytes(), []).append(row)
    return [[np.array(rows), np.flatnonzero(cells[rows[0]])] for rows in rows_by_columns.values()]


def rule_text(rule: Rule, features: Sequence[Feature]) -> str:
    """`features` are the term's. A term of one need not repeat its name."""
    return "; or ".join(block_text(block, features) for block in rule.blocks) or ANY_OTHER


def block_text(conditions: tuple[str, ...], features: Sequence[Feature]) -> str:
    """From a condition for each of a term's features."""
    if len(conditions) == 1:
        return conditions[0]
    parts = [
        f"{feature.name}{' =' * feature.has_named_values} {_enclosed(text)}"
        for feature, text in zip(features, conditions)
        if text != ANY
    ]
    return " and ".join(parts) or ANY


def _enclosed(text: str) -> str:
    """The "or" of an end knot, as in "60 or more", joins no two things."""
    has_choice = re.search(r" or (?!(less|more|earlier|later)$)", text)
    return f"({text})" if has_choice else text
