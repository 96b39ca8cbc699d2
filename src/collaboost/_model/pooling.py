"""How every table of a model pools a column's rows, so that none shows a few of them.

The rows are pooled once, by the model's own lines. Each table then shows sums of whole pools, or
cuts a pool into parts that are large enough. So no difference of two tables is of a few rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.cell_sizes import is_share
from collaboost._features.feature import Feature
from collaboost._features.rare_levels import USUAL_CELL_SIZE, groups_by_code, least_observations
from collaboost._losses.cox import CoxLoss
from collaboost._model.axes import ANY, Axis, IntervalAxis, KnotAxis, LevelAxis
from collaboost._model.card.banding import cut_into_bands
from collaboost._model.core import ModelCore
from collaboost._model.distributions import NEARLY
from collaboost._model.finer_axes import column_axis, common_axis, curve_of, estimated_counts
from collaboost._model.labelled_rows import Labelled
from collaboost._model.text.model_text import NOT_SEEN

# The flat stretch beyond a slope's last knot is a piece if it has this share of the training rows.
LEAST_FLAT_SHARE = 0.05


class Limit(NamedTuple):
    """The fewest rows, and the fewest groups, that a figure may rest on."""

    rows: float
    groups: float

    def sizes(self, rows: Labelled, bands: Integers, n_bands: int) -> Floats:
        """In multiples of the limit, from each row's band."""
        found = np.bincount(bands, rows.counts, n_bands) / self.rows
        if rows.groups is not None:
            found = np.minimum(found, groups_by_code(bands, rows.groups, n_bands) / self.groups)
        return np.asarray(found / NEARLY)


def limit_of(rows: Labelled, *, for_own_lines: bool = False) -> Limit:
    """The model's `min_cell_size`, which fewer rows than training's do not lower.

    A share chose the model's own lines, and on other rows those need only the usual size.
    """
    model = rows.model
    stored = model.info.get("options", {}).get("min_cell_size")
    option = None if isinstance(stored, str) else stored
    most = USUAL_CELL_SIZE if is_share(option) else np.inf
    counted = (term.counts.sum() for term in model.terms[:1] if term.counts is not None)
    trained = max([model.info.get("rows", 0), *counted]), model.info.get("groups", 0)
    floors = model.info.get("least_sizes") or [
        size and min(least_observations(option, size), most) for size in trained
    ]
    given = rows.counts.sum(), 0 if rows.groups is None else rows.n_observations
    n_rows, n_groups = (
        float(max(floor, min(least_observations(option, size), most if for_own_lines else np.inf)))
        for size, floor in zip(given, floors)
    )
    if rows.may_lack_groups and trained[1]:  # They are taken to be as large as training's.
        n_rows = max(n_rows, n_groups * trained[0] / trained[1])
    return Limit(n_rows, n_groups)


def least_observations_in(rows: Labelled) -> float:
    """The limit, in the unit of `rows.n_observations`."""
    limit = limit_of(rows)
    return limit.rows if rows.groups is None else limit.groups


def join_thin(
    cells: Integers,
    n_cells: int,
    rows: Labelled,
    limit: Limit,
    *,
    within: Integers | None = None,
    n_ordered: int = 0,
    distances: Floats | None = None,
) -> Integers:
    """For each cell, the one that it is counted in. `cells` and `within` are by row.

    A thin cell joins one that is `within` the same pool: a neighbour among the first `n_ordered`,
    then the nearest by `distances`, which are cells × cells, and then the smallest.
    """
    owners, parents = np.arange(n_cells), np.zeros(n_cells, np.intp)
    parents[cells] = 0 if within is None else within
    ordered, is_alone = np.unique(cells[cells < n_ordered]), np.zeros(n_cells, bool)
    while True:
        sizes = limit.sizes(rows, owners[cells], n_cells)
        if not (is_thin := (sizes > 0) & (sizes < 1) & ~is_alone).any():
            return owners
        thin = np.where(is_thin, sizes, np.inf).argmin()
        others = np.setdiff1d(np.flatnonzero((sizes > 0) & (parents == parents[thin])), [thin])
        if len(others) == 0:
            is_alone[thin] = True
            continue
        below, above = owners[ordered[:-1]], owners[ordered[1:]]
        is_beside = np.isin(others, np.append(below[above == thin], above[below == thin]))
        gaps = np.zeros(len(others)) if distances is None else distances[thin, others]
        owners[owners == thin] = others[np.lexsort([sizes[others], gaps, ~is_beside])[0]]


def straight_pieces(model: ModelCore, index: int) -> Axis:
    """The cells in which all terms of a feature are straight, but for a short flat end."""
    axis = column_axis(model, index)
    if not isinstance(axis, KnotAxis):
        return axis
    ends = IntervalAxis(index, axis.knots[[0, -1]], axis.special)
    counts = estimated_counts(model, curve_of(model, index), [ends])
    is_long = counts[[0, 2]] >= LEAST_FLAT_SHARE * counts.sum()
    is_long &= ends.cuts != (model.all_features[index].range or (np.nan, np.nan))
    return IntervalAxis(index, np.union1d(axis.knots[1:-1], ends.cuts[is_long]), axis.special)


class Pools(NamedTuple):
    axis: Axis  # A pool is a set of its cells.
    of_row: Integers

    def hosts(self, lines: Integers, n_lines: int) -> Integers:
        """For each line of a table, the one that it is counted in: the largest of those that
        share pools with it. `lines` are by row."""
        size = n_lines + self.axis.n_cells
        links = sparse.coo_array(
            (np.ones(len(lines)), (lines, n_lines + self.of_row)), (size, size)
        )
        sets = connected_components(links, directed=False)[1][:n_lines]
        by_size = np.argsort(np.bincount(lines, minlength=n_lines), kind="stable")
        largest = np.zeros(size, np.intp)
        largest[sets[by_size]] = by_size
        return np.asarray(largest[sets])


def pools_of(rows: Labelled, index: int) -> Pools:
    """For a feature that a term reads."""
    model = rows.model
    feature, column = model.all_features[index], rows.values[:, index]
    curve = curve_of(model, index)
    pieces = straight_pieces(model, index)
    if curve.is_sloped and (len(model._loss.labels) == 2 or isinstance(model._loss, CoxLoss)):
        curve = cut_into_bands(curve, model).term  # as on its card
    axis = pieces if curve.is_sloped else curve.axes[0]
    cells, effects, counts = axis.locate(feature, column).cells, curve.values, curve.counts
    if curve.is_sloped:
        effects, counts = np.zeros((axis.n_cells, effects.shape[-1])), None
        np.add.at(effects, cells, curve.evaluate(model.all_features, rows.values))
        effects /= np.bincount(cells, minlength=axis.n_cells).clip(1)[:, None]
    lines = _joined_lines(rows, cells, axis, effects, counts)

    finer = common_axis([axis, pieces], feature)
    cells = finer.locate(feature, column).cells
    # Training counts a thin cell in the largest one of its line.
    sizes = np.bincount(cells, rows.counts, finer.n_cells)
    owners = join_thin(
        cells,
        finer.n_cells,
        rows,
        limit_of(rows),
        within=lines,
        n_ordered=_n_ordered(finer),
        distances=np.broadcast_to(-sizes, (finer.n_cells, finer.n_cells)),
    )
    return Pools(finer, owners[cells])


def _n_ordered(axis: Axis) -> int:
    return 0 if isinstance(axis, LevelAxis) else axis.n_values


def _joined_lines(
    rows: Labelled, cells: Integers, axis: Axis, effects: Floats, counts: Floats | None
) -> Integers:
    """By row, its set of cells that share a value. A thin one joins the nearest in value."""
    _, firsts, kinds = np.unique(effects, True, True, axis=0)
    line_of, size = firsts[kinds.ravel()], axis.n_cells
    lines: Integers = line_of[cells]
    if counts is not None:
        lines = _as_counted(rows, lines, effects, np.bincount(line_of, counts, size).astype(float))
    limit = limit_of(rows, for_own_lines=True)
    gaps = np.abs(effects[:, None] - effects).sum(axis=-1)
    return join_thin(lines, size, rows, limit, n_ordered=_n_ordered(axis), distances=gaps)[lines]


def _as_counted(rows: Labelled, lines: Integers, effects: Floats, stored: Floats) -> Integers:
    """After an edit or a refit, the model may count a thin line in one with another value. On the
    rows that it counted, that one has fewer than the model says."""
    size = len(stored)
    excess = stored / stored.sum() - np.bincount(lines, rows.weights, size) / rows.weights.sum()
    hosts, owners = np.flatnonzero(excess > 1e-7), np.arange(size)
    if len(hosts) and (excess[stored > 0] > -1e-7).all():
        thin = np.flatnonzero((limit_of(rows).sizes(rows, lines, size) < 1) & (excess < -1e-7))
        for line in thin:
            misfits = np.abs(excess[hosts] + excess[line]) > 1e-7
            gaps = np.abs(effects[hosts] - effects[line]).sum(axis=1)
            owners[line] = hosts[np.lexsort([gaps, misfits])[0]]
        if len(thin) > len(hosts) and np.abs(np.bincount(owners, excess)).max() > 1e-7:
            owners[np.append(thin, hosts)] = hosts[0]  # It is not clear which went where.
    return owners[lines]


def thin_bands(rows: Labelled, bands: Integers, n_bands: int) -> Booleans:
    """Those with some rows, but too few."""
    sizes = limit_of(rows, for_own_lines=True).sizes(rows, bands, n_bands)
    return (sizes > 0) & (sizes < 1)


class PooledLines(NamedTuple):
    of_row: Integers  # each row's own line
    hosts: Integers  # by line, the one that it is counted in, or -1 for none
    covers: list[str | None]  # for each line that others are counted in, all that it then holds


def pooled_lines(
    rows: Labelled, axes: Sequence[Axis], line_of_cell: Integers, n_lines: int
) -> PooledLines:
    """How a table counts the rows in its lines, which are sets of the cells of some axes.

    A blank among a pair's cells could be worked out from its columns' lines. So a pair has counts
    only if no cell is thin, and it cuts no pool of either column.
    """
    features, places = rows.model.all_features, np.zeros(len(rows.numbers), np.intp)
    cells = [a.locate(features[a.feature], rows.values[:, a.feature]).cells for a in axes]
    for axis, own in zip(axes, cells):
        places = places * axis.n_cells + own
    lines = line_of_cell.ravel()[places]
    if len(axes) == 1:
        hosts = pools_of(rows, axes[0].feature).hosts(lines, n_lines)
        covers = _covers(axes[0], features[axes[0].feature], line_of_cell, hosts)
        return PooledLines(lines, hosts, covers)
    cuts_a_pool = any(
        (pools_of(rows, a.feature).hosts(own, a.n_cells) != np.arange(a.n_cells)).any()
        for a, own in zip(axes, cells)
    )
    is_blank = cuts_a_pool or thin_bands(rows, places, line_of_cell.size).any()
    hosts = np.full(n_lines, -1) if is_blank else np.arange(n_lines)
    return PooledLines(lines, hosts, [None] * n_lines)


def _covers(
    axis: Axis, feature: Feature, line_of_cell: Integers, hosts: Integers
) -> list[str | None]:
    names: list[str | None] = [None] * len(hosts)
    for host in np.flatnonzero(np.bincount(hosts) > 1):
        lines = np.flatnonzero(hosts == host)
        cells = np.flatnonzero(np.isin(line_of_cell, lines) & axis.in_training(feature))
        parts = [axis.describe(feature, cells.tolist())] if len(cells) else []
        parts += [NOT_SEEN] * (not np.isin(lines, line_of_cell[cells]).all())
        names[host] = ANY if ANY in parts else " or ".join(parts)
    return names
