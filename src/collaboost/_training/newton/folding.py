"""From the default learner's tables to a model's terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature
from collaboost._model.axes import axis_of
from collaboost._model.terms import Term
from collaboost._training.folding import main_term, make_term
from collaboost._training.newton.stages import Outcome


def _split(tables: Floats, sizes: Sequence[int], scale: float) -> list[Floats]:
    """Cells × outputs × members, for each table."""
    return np.split(tables.transpose(1, 0, 2).astype(np.float64) * scale, np.cumsum(sizes)[:-1])


def main_effects(table: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The sum of a row effect and a column effect that is nearest to a pair's table.

    What is left averages 0 over the training rows at each value of either feature.
    """
    down, across = counts.sum(axis=1), counts.sum(axis=0)
    normal = np.block([[np.diag(down), counts], [counts.T, np.diag(across)]])
    # A constant can sit in either effect, and a cell can be empty: a slight ridge settles both.
    normal += np.diag(1e-11 * normal.diagonal() + (normal.diagonal() == 0))
    weighted = table * counts[:, :, None, None]
    sums = np.concatenate([weighted.sum(axis=1), weighted.sum(axis=0)])
    effects = np.linalg.solve(normal, sums.reshape(len(sums), -1)).reshape(sums.shape)
    return effects[: len(down)], effects[len(down) :]


def fold_tables(
    features: Sequence[Feature],
    outcome: Outcome,
    counts: list[Floats],
    pair_counts: Floats,
    scale: float,
) -> tuple[tuple[Feature, ...], tuple[Term, ...], Floats]:
    """The features, the terms, and what they add to the intercept."""
    curves, pair_terms = _split(outcome.curves.tables, list(map(len, counts)), scale), []
    if outcome.pairs is not None and outcome.pair_tables is not None:
        pairs, shapes = outcome.pairs, outcome.pairs.shapes
        sizes = shapes.prod(axis=1)
        pair_tables = _split(outcome.pair_tables.tables, sizes, scale)
        parts = zip(
            pairs.columns.tolist(),
            shapes,
            pair_tables,
            np.split(pair_counts, np.cumsum(sizes)[:-1]),
        )
        for columns, shape, flat, flat_counts in parts:
            if not flat.any():
                continue
            table, cell_counts = flat.reshape(*shape, *flat.shape[1:]), flat_counts.reshape(shape)
            down, across = main_effects(table, cell_counts)
            table = table - down[:, None] - across[None, :]
            for axis, (column, effect) in enumerate(zip(columns, (down, across))):
                curves[column] = curves[column] + effect[pairs.axes[column]]
                if (
                    counts[column][-1] == 0
                ):  # Training had no missing values, so a missing value gets the average.
                    np.moveaxis(table, axis, 0)[-1] = 0
            axes, places = zip(*(axis_of(c, features[c], pairs.axes[c]) for c in columns))
            cells = np.ix_(*places)
            pair_terms.append(make_term(axes, table[cells], cell_counts[cells]))
    in_pairs = {column for term in pair_terms for column in term.features}
    kept, terms, intercept = list(features), [], np.zeros(len(outcome.curves.tables))
    for column, (curve, cell_counts) in enumerate(zip(curves, counts)):
        if curve.any():
            term, average = main_term(column, features[column], curve, cell_counts)
            terms.append(term)
            intercept += average
        elif column not in in_pairs:
            kept[column] = replace(features[column], cuts=np.empty(0))
    return tuple(kept), (*terms, *pair_terms), intercept
