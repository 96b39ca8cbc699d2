"""One site's loss around some scores, and how the solver's tables meet that site's functions."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._solver.sums import Noise
from collaboost._solver.tables import Column, Table
from collaboost._training.sites.corners import with_margins
from collaboost._training.sites.parameters import Parameters, Projection

LEAST_OVER_UNRELATED = 0.05  # of an estimate for a pair's cell
OF_CONSTANT = Projection(np.r_[0], np.ones((1, 1)))


class Expansion(NamedTuple):
    gradient: Floats  # functions × outputs
    matrices: Floats  # outputs × functions × functions
    squares: Floats  # by function, the sum of its values times the gradients' squares
    noise: Noise
    by_run: dict[int, Floats]  # for some columns, (gradient, hessian) × runs × outputs


def completed(site: Parameters, matrices: Floats) -> Floats:
    """Blocks that were not sent are NaN. A pair is taken to be linked to the other tables only
    through its own two columns, and one that the site withheld to be 0."""
    n_first = site.size - sum(map(len, site.products.values()))
    matrices = matrices.copy()
    matrices[:, :n_first, :n_first] = np.nan_to_num(matrices[:, :n_first, :n_first])
    slopes = np.tile(np.eye(n_first, site.size), (len(matrices), 1, 1))
    for pair in site.products:
        own, columns = site.places[pair], np.r_[0, site.places[pair[:1]], site.places[pair[1:]]]
        known = matrices[:, columns]
        inverses = np.linalg.pinv(known[:, :, columns], 1e-2, hermitian=True)
        slopes[:, columns[:, None], own] = inverses @ np.nan_to_num(known[:, :, own])
    implied = slopes.swapaxes(1, 2) @ matrices[:, :n_first, :n_first] @ slopes
    return np.where(np.isnan(matrices), implied, matrices)


def projection_at(site: Parameters, found: Expansion, table: Table) -> Projection:
    if not table:
        return OF_CONSTANT
    if len(table) == 1:
        return site.projection(*table)
    return _pair_projection(site, found, *table)


def _pair_projection(site: Parameters, found: Expansion, *pair: Column) -> Projection:
    """By least squares, on its columns' functions and the products that the site did sum.

    Its Gram matrix shows roughly how its rows lie among the cells.
    """
    (down, across), key = map(site.projection, pair), (pair[0].index, pair[1].index)
    own = site.places.get(key, np.empty(0, int))
    is_summed = found.matrices[0].diagonal()[own] > 0
    products = site.products.get(key, np.empty((0, 2), int))[is_summed] + 1
    n_down, n_across = len(down.places), len(across.places)
    firsts = np.r_[:n_down, np.zeros(n_across - 1, int), products[:, 0]]
    seconds = np.r_[np.zeros(n_down, int), 1:n_across, products[:, 1]]
    unrelated = np.outer(down.matrix[0], across.matrix[0])
    estimate = hessians_at(site, found, pair).sum(axis=1).reshape(unrelated.shape)
    ratios = with_margins(estimate, down.matrix[0], across.matrix[0]) / unrelated.clip(1e-300)
    squares = _squares(site, pair[0], firsts) @ ratios * _squares(site, pair[1], seconds)
    sums = down.matrix[firsts, :, None] * ratios * across.matrix[seconds, None]
    normal = squares.sum(axis=2) + 1e-6 * np.eye(len(sums))
    matrix = np.linalg.solve(normal, sums.reshape(len(sums), -1))
    return Projection(np.r_[down.places, across.places[1:], own[is_summed]], matrix)


def _squares(site: Parameters, column: Column, numbers: Integers) -> Floats:
    """Functions × functions × cells: the sums of products of those with some `numbers`."""
    by_bin = site.by_bin(column.index)
    return np.asarray((by_bin[:, None] * by_bin) @ site.shares(column))[numbers][:, numbers]


def hessians_at(site: Parameters, found: Expansion, table: Table) -> Floats:
    """Cells × outputs: the smooth table that has the site's sums."""
    (rows, down), (columns, across) = [*map(site.projection, table), OF_CONSTANT, OF_CONSTANT][:2]
    smooth = down.T @ found.matrices[:, rows[:, None], columns] @ across
    unrelated = found.matrices[:, :1, :1] * np.outer(down[0], across[0])
    return np.asarray(smooth.clip(LEAST_OVER_UNRELATED * unrelated).reshape(len(smooth), -1).T)
