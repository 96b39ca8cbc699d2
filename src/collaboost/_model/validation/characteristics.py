"""The characteristic analysis: each column's bands, weights of evidence and information value."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from collaboost._arrays import Floats
from collaboost._features.calendar import column_of
from collaboost._losses.base import Label
from collaboost._model.card.banding import cut_into_bands
from collaboost._model.core import ModelCore, distribution_of
from collaboost._model.event import event_index
from collaboost._model.labelled_rows import Labelled
from collaboost._model.pooling import pooled_lines
from collaboost._model.rules import rule_text, rules_of
from collaboost._model.terms import Term
from collaboost._model.text.model_text import NOT_SEEN
from collaboost._model.validation.column_bands import (
    Bands,
    GivenColumn,
    cut_column,
    event_rates,
    names_in,
    read_column,
)

USUAL_PDO, DROPPED = 20, "dropped by an edit"
# Thinner bands would add more chance than evidence to a column's information value.
LEAST_SHARE = 0.02


def characteristics(
    rows: Labelled,
    positive: Label | None = None,
    card_terms: Sequence[Term] | None = None,
    only: Collection[str] | None = None,
) -> pl.DataFrame:
    """Of all columns of X, or `only` of some.

    `card_terms` are those of a card, in points. By default they are a default card's.
    """
    model = rows.model
    event = event_index(model, positive, "A characteristic analysis")
    rows.warn_if_groups_lack()
    is_event = rows.target == event
    if is_event.all() or not is_event.any():
        raise ValueError("A weight of evidence needs rows of both classes, and y has only one.")
    if card_terms is None:
        card_terms = [_in_points(term, model) for term in model.terms if len(term.axes) == 1]
    on_card = (term for term in card_terms if len(term.axes) == 1 and term.values.any())
    curves = {term.name(model.all_features): term for term in on_card}
    tables = []
    for name in (name for name in names_in(rows) if only is None or name in only):
        column = read_column(rows, name)
        bands = _card_bands(rows, curves[name]) if name in curves else None
        reason = why_left_out(model, column)
        bands = bands or cut_column(rows, column, LEAST_SHARE)
        table = weights_of_evidence(
            bands.sum(rows.weights * is_event), bands.sum(rows.weights * ~is_event)
        )
        tables.append(
            table.select(
                pl.lit(name).alias("feature"),
                pl.Series("band", bands.names),
                pl.all(),
                in_model=reason is None,
                left_out=pl.lit(reason, pl.String),
            )
        )
    return pl.concat(sorted(tables, key=lambda table: -table["total_iv"][0]))


def _in_points(term: Term, model: ModelCore) -> Term:
    banded = cut_into_bands(term, model).term
    pdo = model.info["scorecard"]["pdo"] if "scorecard" in model.info else USUAL_PDO
    return replace(banded, values=np.round(pdo / np.log(2) * banded.values) + 0.0)


def _card_bands(rows: Labelled, term: Term) -> Bands | None:
    """The card's lines, with thin ones joined. If the learner has no `min_cell_size`, None then."""
    features = rows.model.all_features
    rules = rules_of(term, features)
    names = [rule_text(rule, [features[term.features[0]]]) for rule in rules] + [NOT_SEEN]
    line_of = np.full(len(term.values), len(rules))
    for number, rule in enumerate(rules):
        line_of[rule.cells] = number
    lines, hosts, covers = pooled_lines(rows, term.axes, line_of, len(names))
    kept, bands = np.unique(hosts if len(rules) in lines else hosts[:-1], return_inverse=True)
    if len(kept) < len(rules) and "min_cell_size" not in rows.model.info.get("options", {}):
        return None
    return Bands([covers[line] or names[line] for line in kept], bands[lines])


def weights_of_evidence(events: Floats, others: Floats) -> pl.DataFrame:
    """A band that lacks a class gets half a row of each, so that its weight is finite."""
    sizes = events + others
    added = 0.5 * ((events == 0) | (others == 0))
    of_events, of_others = (events + added) / events.sum(), (others + added) / others.sum()
    woe = np.where(sizes > 0, np.log(of_others / of_events), np.nan)
    iv = np.nan_to_num((of_others - of_events) * woe)
    table = event_rates(sizes, events) | {
        "woe": woe,
        "iv": iv,
        "total_iv": np.full(len(iv), iv.sum()),
    }
    return pl.DataFrame(table, nan_to_null=True)


def why_left_out(model: ModelCore, column: GivenColumn) -> str | None:
    """None for a column that a term reads. Where the model cannot tell two causes apart, both."""
    name, names = column.feature.name, [feature.name for feature in model.features]
    if name not in names:
        return "not given to training"
    index, options = names.index(name), model.info.get("options", {})
    if any(column_of(i, model.all_features) == index for t in model.terms for i in t.features):
        return None
    known = distribution_of(model, index)
    if model.features[index].kind == "ignored":
        # Training keeps no distribution of a column that it ignores. A refit keeps none either.
        if known is not None or _is_named_as_dropped(model, name):
            return DROPPED
        if not model.features[index].has_missing:
            return "like an id"
        return "empty" if np.isnan(column.values).all() else "empty, or like an id"
    if known is not None and np.count_nonzero(known["weights"]) == 1:
        return "constant, or nearly"
    if "left_out" in model.info:
        return model.info["left_out"].get(name, "no evidence that it adds to the model")
    is_limited = options.get("max_terms") or options.get("max_cells")
    return "not chosen by training" + ", or over the size limit" * bool(is_limited)


def _is_named_as_dropped(model: ModelCore, name: str) -> bool:
    """In the record of an edit: as a term, as a side of a pair, or as the date of a part."""
    pattern = rf"""Dropped .*(['"]| & ){re.escape(name)}(['"]| & | \()"""
    return any(re.match(pattern, edit) for edit in model.info.get("edits", ()))
