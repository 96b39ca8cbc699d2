"""One site's loss around some scores, and how the solver's tables meet that site's functions."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._solver.sums import Noise
from collaboost._solver.tables import Table
from collaboost._training.sites.parameters import Parameters

LEAST_OVER_UNRELATED = 0.05  # of an estimate for a pair's cell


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
        own, columns = site.places[pair], np.r_[0, site.places[pair[0]], site.places[pair[1]]]
        known = matrices[:, columns]
        inverses = np.linalg.pinv(known[:, :, columns], 1e-2, hermitian=True)
        slopes[:, columns[:, None], own] = inverses @ np.nan_to_num(known[:, :, own])
    implied = slopes.swapaxes(1, 2) @ matrices[:, :n_first, :n_first] @ slopes
    return np.where(np.isnan(matrices), implied, matrices)


class Projection(NamedTuple):
    """From a table's cells to the coefficients of the functions at some places."""

    places: Integers
    matrix: Floats


def projection_at(site: Parameters, first: Expansion, table: Table) -> Projection:
    """For a pair, as if its columns were unrelated at the site, but for its mean there. That one
    follows the `first` sums, since any error in it would pass for a difference between sites."""
    if len(table) < 2:
        return (
            Projection(*site.loadings(*table)) if table else Projection(np.r_[0], np.ones((1, 1)))
        )
    (down_places, down), (across_places, across) = map(site.loadings, table)
    pair = table[0].index, table[1].index
    products = site.products.get(pair, np.empty((0, 2), int)) + 1
    firsts = np.r_[: len(down), np.zeros(len(across) - 1, int), products[:, 0]]
    seconds = np.r_[np.zeros(len(down), int), 1 : len(across), products[:, 1]]
    places = np.r_[down_places, across_places[1:], site.places.get(pair, np.empty(0, int))]
    matrix = down[firsts, :, None] * across[seconds, None, :]
    links = first.matrices[0][np.ix_(down_places, across_places)] / max(
        first.matrices[0, 0, 0], 1e-300
    )
    links[0], links[:, 0] = 0, 0
    # A product that the site sums has a mean of its own.
    is_summed = first.matrices[0].diagonal()[places[len(places) - len(products) :]] > 0
    links[products[is_summed, 0], products[is_summed, 1]] = 0
    matrix[0] += down.T @ links @ across
    return Projection(places, matrix.reshape(len(places), -1))


def hessians_at(site: Parameters, found: Expansion, table: Table) -> Floats:
    """Cells × outputs: the smooth table that has the site's sums."""
    nothing = np.r_[0], np.ones((1, 1))
    (rows, down), (columns, across) = [*map(site.loadings, table), nothing, nothing][:2]
    smooth = down.T @ found.matrices[:, rows][:, :, columns] @ across
    unrelated = found.matrices[:, :1, :1] * np.outer(down[0], across[0])
    return np.asarray(smooth.clip(LEAST_OVER_UNRELATED * unrelated).reshape(len(smooth), -1).T)
