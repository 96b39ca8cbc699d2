"""A term as the lines of a printed table: one for each set of cells that share a value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.feature import Feature
from collaboost._model.axes import ANY
from collaboost._model.terms import Term, padded

ANY_OTHER = "any other"


class Rule(NamedTuple):
    """A line. It has a condition for each axis, or none if it holds all that is left."""

    conditions: tuple[str, ...]
    cells: Booleans  # shaped like the term's counts
    values: Floats  # by output
    weight: float | None


def rules_of(term: Term, features: Sequence[Feature]) -> list[Rule]:
    """Cells that training could not fill are left out: they hold the term's average, 0."""
    own = [features[index] for index in term.features]
    sizes = [axis.n_in_training(feature) for axis, feature in zip(term.axes, own)]
    table = term.values[tuple(map(slice, sizes))]
    _, firsts, kinds = np.unique(table.reshape(-1, table.shape[-1]), True, True, axis=0)
    kinds = kinds.reshape(sizes)

    def rule(is_own: Booleans, spans: Sequence[Integers]) -> Rule:
        cells = padded(is_own.astype(float), term.values.shape[:-1]) > 0
        conditions = (a.describe(f, span.tolist()) for a, f, span in zip(term.axes, own, spans))
        weight = None if term.counts is None else float(term.counts[cells].sum())
        return Rule(tuple(conditions), cells, term.values[cells][0], weight)

    rules, scattered = [], []
    for kind in np.argsort(firsts):
        is_own = kinds == kind
        spans = list(map(np.unique, np.nonzero(is_own)))
        if is_own[np.ix_(*spans)].all():
            rules.append(rule(is_own, spans))
        else:
            scattered.append(is_own)
    scattered.sort(key=np.count_nonzero)
    for is_own in scattered[:-1]:  # A model that was not simplified may have several.
        for row in np.flatnonzero(is_own.any(axis=1)):
            in_row = is_own & (np.arange(len(is_own)) == row)[:, None]
            rules.append(rule(in_row, [np.array([row]), np.flatnonzero(is_own[row])]))
    return rules + [rule(is_own, []) for is_own in scattered[-1:]]


def rule_text(rule: Rule, features: Sequence[Feature]) -> str:
    """`features` are the term's. A term of one need not repeat its name."""
    if len(rule.conditions) == 1:
        return rule.conditions[0]
    parts = [
        f"{feature.name}{' =' * (feature.kind in ('categorical', 'boolean'))} {_enclosed(text)}"
        for feature, text in zip(features, rule.conditions)
        if text != ANY
    ]
    return " and ".join(parts) or (ANY if rule.conditions else ANY_OTHER)


def _enclosed(text: str) -> str:
    return f"({text})" if " or " in text else text
