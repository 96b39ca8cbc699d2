"""From a coarse model's leaves to terms, whose axes have only the cuts and groups in use."""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._model.axes import axis_of
from collaboost._model.terms import Term, padded
from collaboost._training.folding import average_where_unseen
from collaboost._training.newton.member_tables import MemberTable


def _like_rows(leaves: Integers) -> Integers:
    """A number for each row of a table, which rows that are alike share."""
    number_of: dict[bytes, int] = {}
    return np.array([number_of.setdefault(row.tobytes(), len(number_of)) for row in leaves])


def coarse_term(
    table: MemberTable,
    leaves: Integers,
    values: Floats,
    spread: Floats,
    features: Sequence[Feature],
) -> tuple[Term, Floats]:
    """A centred term, and what the intercept takes over. The arrays are by cell of `table`."""
    shape = table.counts.shape
    average = table.counts.ravel() @ values / table.counts.sum()
    leaves, counts, axes, positions = leaves.reshape(shape), table.counts, [], []
    for along, (column, places) in enumerate(zip(table.columns, table.places)):
        kinds = _like_rows(leaves.T if along else leaves) if leaves.ndim == 2 else leaves
        axis, used = axis_of(column, features[column], kinds[places])
        cell_of = np.empty(shape[along], np.intp)
        cell_of[places] = axis.cell_numbers(features[column])[: len(places)]
        gather = cell_of == np.arange(len(used))[:, None]
        counts = counts @ gather.T if along else gather @ counts
        axes.append(axis)
        positions.append(gather.argmax(axis=1))
    cells, sizes = np.ix_(*positions), [axis.n_cells for axis in axes]
    centred, spread = (
        padded(average_where_unseen(axes, each.reshape(*shape, -1)[cells], counts), sizes)
        for each in (values - average, spread)
    )
    return Term(tuple(axes), centred, padded(counts, sizes), spread.round(6)), average
