"""What the first sums, under a constant, say of each column: its strength, and where it jumps."""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._solver.basis import Kind, curve_blocks
from collaboost._solver.posterior import SmoothTerm
from collaboost._solver.residuals import find_jumps
from collaboost._solver.sums import CellSums
from collaboost._solver.tables import Column
from collaboost._training.sites.expansion import Expansion
from collaboost._training.sites.parameters import Parameters

MOST_JUMPS = 6


def _dispersion(found: Sequence[Expansion]) -> float:
    squares, hessian = np.sum([(e.noise.squares, e.noise.hessian) for e in found], axis=0)
    return float(max(squares / max(hessian, 1e-300), 1e-12))


def strengths(sites: Sequence[Parameters], found: Sequence[Expansion]) -> Floats:
    """By column, about how much it gains alone and within sites."""
    gains, sizes = np.zeros((2, len(sites[0].columns)))
    for site, each in zip(sites, found):
        by_function = each.gradient**2 / np.einsum("kii->ik", each.matrices).clip(1e-300)
        for index in site.curves:
            gains[index] += by_function[site.places[index,][:2]].sum()
            sizes[index] += by_function[site.places[index,][:2]].size
    return np.asarray(np.maximum(gains / _dispersion(found) - sizes, 1e-3))


def jumps(
    column: Column, sites: Sequence[Parameters], found: Sequence[Expansion], least: float
) -> Integers:
    """The cells that a step follows, by the sites that could afford sums for each run."""
    n_outputs = found[0].gradient.shape[1]
    gradient, hessian = np.zeros((2, column.n_cells, n_outputs))
    for site, each in zip(sites, found):
        if (by_run := each.by_run.get(column.index)) is not None:
            own = site.columns[column.index]
            shares = own.bin_shares / own.shares[own.runs]
            # Without the site's own level, which is no jump in this column.
            within = by_run[0] - by_run[1] * by_run[0].sum(axis=0) / by_run[1].sum(axis=0).clip(
                1e-300
            )
            np.add.at(gradient, column.places, shares[:, None] * within[own.runs])
            np.add.at(hessian, column.places, shares[:, None] * by_run[1][own.runs])
    if not hessian.any():
        return np.empty(0, int)
    term = SmoothTerm((column,), n_outputs)
    term.dispersion = _dispersion(found)
    for block in (block for block in curve_blocks(column) if block.kind != Kind.FINE):
        term.add(block, 0.0)
    sums = CellSums(gradient, hessian, term.dispersion * hessian.sum(axis=1))
    return find_jumps(term, sums, least)[:MOST_JUMPS]
