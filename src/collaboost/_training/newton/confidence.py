"""Confidence intervals: the model's terms are trained again, on halves of the rows.

An estimate from half the rows differs from the whole table's by about as much as that differs from
the truth. Stopping early flattens every curve, and no spread shows that, so these members train on.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, axis_of
from collaboost._model.confidence import Confidence, Estimate
from collaboost._model.terms import Term, padded
from collaboost._training.newton.boosters import BlockBooster
from collaboost._training.newton.folding import main_effects, member_tables
from collaboost._training.newton.member_tables import MemberTable, mean_of_blocks
from collaboost._training.newton.stages import Outcome, train_given_terms
from collaboost._training.newton.start import Training


def with_confidence(terms: list[Term], training: Training, outcome: Outcome) -> list[Term]:
    if not terms:
        return terms
    assert training.boosters_on_halves is not None
    boosters, features = training.boosters_on_halves(), training.info.features
    columns = sorted({index for term in terms for index in term.features})
    pairs = None
    if kept := [term.features for term in terms if len(term.axes) == 2]:
        assert outcome.pairs is not None
        axes = {c: places for c, places in outcome.pairs.axes.items() if c in np.ravel(kept)}
        pairs = replace(outcome.pairs, columns=np.array(kept), axes=axes)
    refit = train_given_terms(boosters, training.params, columns, pairs)
    pair_counts = np.sum(boosters.query(BlockBooster.pair_counts) if pairs else [], axis=0)
    scale = training.setup.scaling.scale
    found = member_tables(refit, training.counts, training.params, pair_counts, scale)
    tables = {table.columns: table._replace(values=mean_of_blocks(table.values)) for table in found}
    _share_main_effects(tables, terms, features)
    return [
        replace(term, confidence=_confidence(term, tables[term.features], features))
        if term.features in tables
        else term
        for term in terms
    ]


def _cells_of(term: Term, table: MemberTable, features: Sequence[Feature]) -> tuple[Integers, ...]:
    """An index that lays the term's cells out as the table's."""
    cells = (
        axis.cell_numbers(features[axis.feature])[np.unique(places, return_index=True)[1]]
        for axis, places in zip(term.axes, table.places)
    )
    return np.ix_(*cells)


def _share_main_effects(
    tables: dict[tuple[int, ...], MemberTable], terms: list[Term], features: Sequence[Feature]
) -> None:
    """A simplified pair may hold part of its columns' own effects, or all of them. The members'
    tables are made to share those out as the model does, which leaves their sums unchanged."""
    has_curve = {term.features[0] for term in terms if len(term.axes) == 1}
    for term in (term for term in terms if len(term.axes) == 2 and term.features in tables):
        pair = tables[term.features]
        own = term.values[_cells_of(term, pair, features)][..., None]
        for along, effect in enumerate(main_effects(own, pair.counts)):
            if (curve := tables.get((pair.columns[along],))) is None:
                continue
            places = pair.places[along]
            if pair.columns[along] not in has_curve:
                effect = _means(curve.values, curve.counts, places)
            curve.values[...] -= effect[places]
            pair.values[...] += np.expand_dims(effect, 1 - along)


def _means(values: Floats, weights: Floats, groups: Integers) -> Floats:
    """Over the cells in each group. Empty cells count only in a group that has no others."""
    weights = weights + 1e-12 * weights.max()
    sums = np.zeros((int(groups.max()) + 1, *values.shape[1:]))
    np.add.at(sums, groups, values * weights[:, None, None])
    return np.asarray(sums / np.bincount(groups, weights).clip(1e-300)[:, None, None])


def _confidence(term: Term, table: MemberTable, features: Sequence[Feature]) -> Confidence:
    flat, weights = table.values.reshape(-1, *table.values.shape[-2:]), table.counts.ravel()
    flat = flat - np.average(flat, axis=0, weights=weights)
    columns = zip(table.columns, table.places)
    axes, positions = zip(*(axis_of(index, features[index], own) for index, own in columns))
    cells = np.ix_(*positions)
    pointwise = _estimate(axes, flat.reshape(table.values.shape)[cells], table.counts[cells])

    shape = term.values.shape[:-1]
    kinds = np.unique(term.values.reshape(np.prod(shape), -1), axis=0, return_inverse=True)[1]
    kinds = kinds.reshape(shape)
    by_kind = _means(flat, weights, kinds[_cells_of(term, table, features)].ravel())
    assert term.counts is not None
    by_cell = _estimate(term.axes, by_kind.take(kinds, axis=0, mode="clip"), term.counts)
    return Confidence(axes, pointwise, by_cell, degrees_of_freedom=15.0)


def _estimate(axes: Sequence[Axis], members: Floats, counts: Floats) -> Estimate:
    sizes = [axis.n_cells for axis in axes]
    values, errors = padded(members.mean(axis=-1), sizes), members.std(axis=-1, ddof=1)
    errors, counts = padded(errors, sizes), padded(counts, sizes)
    decimals = 4 - int(np.floor(np.log10(errors.mean() or 1)))  # More would only swell the file.
    values, errors = values.round(decimals), errors.round(decimals)
    for along, axis in enumerate(axes):
        for cell in range(axis.n_values, axis.n_cells):
            if not counts.take(cell, along).any():
                np.moveaxis(errors, along, 0)[cell] = np.inf
    return Estimate(values, errors)
