"""From the solver's model to terms, and to their confidence intervals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, KnotAxis, axis_of
from collaboost._model.confidence import Confidence, Estimate, correlations_of
from collaboost._model.folding import average_where_unseen
from collaboost._model.terms import Term, padded
from collaboost._solver.grids import Grid
from collaboost._solver.posterior import Posterior, SmoothTerm
from collaboost._solver.sparse import SparseTerm
from collaboost._solver.tables import Column, shape_of
from collaboost._training.training import Training

# A larger term stores no correlations, of which it has the square of this number.
MOST_CORRELATED_CELLS = 64


def _axis(grid: Grid, feature: Feature, ties: Integers) -> tuple[Axis, Integers]:
    """With each point's cell. Bands or groups whose lines of `ties` are alike become one."""
    column = grid.column
    if grid.knots is not None:
        return KnotAxis(column.index, grid.knots, feature.special), np.arange(grid.n_points)
    points = grid.points()[column.places]
    kinds = np.unique(ties.reshape(len(ties), -1), return_inverse=True, axis=0)[1].ravel()
    axis, _ = axis_of(column.index, feature, kinds[points])
    cells = np.empty(grid.n_points, np.intp)
    cells[points] = axis.cell_numbers(feature)[: len(points)]
    return axis, cells


class TermWriter:
    """A sparse term on the model's own axes and scale."""

    def __init__(self, term: SparseTerm, features: Sequence[Feature], scale: float) -> None:
        self.term, self.features, self.scale = term, features, scale
        ties = term.ties.reshape(term.counts.weights.shape)
        found = [
            _axis(grid, features[grid.column.index], ties.swapaxes(0, along))
            for along, grid in enumerate(term.grids)
        ]
        self.axes, self.cells = tuple(axis for axis, _ in found), np.ix_(*(c for _, c in found))
        self.counts = self.summed(term.counts.weights)
        self.shares = term.counts.weights.ravel() / term.counts.weights.sum()

    def summed(self, by_point: Floats) -> Floats:
        table = np.zeros([axis.n_cells for axis in self.axes])
        np.add.at(table, self.cells, by_point)
        return table

    def laid_out(self, by_point: Floats) -> Floats:
        table = np.zeros((*self.counts.shape, by_point.shape[-1]))
        table[self.cells] = by_point.reshape(*self.term.counts.weights.shape, -1)
        return table

    def write(self, with_event_rates: bool) -> tuple[Term, Floats]:
        """The centred term, and what the intercept takes over."""
        values = self.term.values * self.scale
        average = self.shares @ values
        table = average_where_unseen(self.axes, self.laid_out(values - average), self.counts)
        rates = None
        if with_event_rates:
            rates = (self.summed(self.term.counts.events) / self.counts.clip(1e-300)).round(8)
        return Term(self.axes, table, self.counts, event_rates=rates), average

    def confidence(self, smooth: Posterior) -> Confidence:
        term, scale = self.term, self.scale
        centre = self.shares @ (projection := term.projection)
        by_point = estimate(smooth, term.smooth, projection - centre, scale)
        by_cell = _stored(Estimate(*map(self.laid_out, by_point)), self.axes, self.counts)
        found = pointwise(smooth, term.smooth, centre, self.features, scale)
        correlations = None
        if self.counts.size <= MOST_CORRELATED_CELLS:
            functions = self.laid_out(projection - centre).reshape(self.counts.size, -1)
            correlations = correlations_of(functions @ _inverses(smooth, term.smooth) @ functions.T)
            correlations = correlations.reshape(self.counts.shape + by_cell.values.shape)
        return found._replace(by_cell=by_cell, correlations=correlations)


def _inverses(smooth: Posterior, term: SmoothTerm) -> Floats:
    """By output. Times the term's dispersion, they are the covariances of its coefficients."""
    own = dict(iter(smooth))[term]
    # The posterior's variance is too large for a fit that shrinks so little, and the sampling
    # variance alone leaves out the bias. This is their mean.
    rows = smooth.inverses.rows(own)
    return np.asarray(rows[..., own] - (rows * smooth.prior.penalties) @ rows.swapaxes(1, 2) / 2)


def estimate(smooth: Posterior, term: SmoothTerm, functions: Floats, scale: float) -> Estimate:
    """Of each row of `functions`, which weighs the term's coefficients."""
    variances = ((functions @ _inverses(smooth, term)) * functions).sum(axis=2).T
    errors = np.sqrt(term.dispersion * variances.clip(0))
    return Estimate(scale * functions @ term.coefficients, scale * errors)


def _finest_axis(column: Column, feature: Feature) -> tuple[Axis, Integers]:
    if column.knots is None:
        return axis_of(column.index, feature, column.places)
    return KnotAxis(column.index, column.knots, feature.special), np.arange(column.n_cells)


def pointwise(
    smooth: Posterior, term: SmoothTerm, centre: Floats, features: Sequence[Feature], scale: float
) -> Confidence:
    """Over the smooth term's own cells, for both of its estimates."""
    shape = shape_of(term.table)
    axes, places = zip(*(_finest_axis(column, features[column.index]) for column in term.table))
    found = estimate(smooth, term, term.basis - centre, scale)
    cells, sizes = np.ix_(*places), [axis.n_cells for axis in axes]
    found = Estimate(*(padded(each.reshape(*shape, -1)[cells], sizes) for each in found))
    weights = np.multiply.outer(*[column.weights for column in term.table], *[1.0][len(axes) - 1 :])
    found = _stored(found, axes, padded(weights[cells], sizes))
    n_left = 1e6 if smooth.sums.has_known_dispersion else smooth.noise.n_rows - smooth.freedom
    return Confidence(axes, found, found, degrees_of_freedom=round(max(n_left, 2.0), 1))


def _stored(found: Estimate, axes: Sequence[Axis], counts: Floats) -> Estimate:
    decimals = 4 - int(np.floor(np.log10(found.errors.mean() or 1)))  # More only swell the file.
    values, errors = (each.round(decimals) for each in found)
    for along, axis in enumerate(axes):
        for cell in range(axis.n_values, axis.n_cells):
            if not counts.take(cell, along).any():
                np.moveaxis(values, along, 0)[cell] = 0
                np.moveaxis(errors, along, 0)[cell] = np.inf
    return Estimate(values, errors)


def with_smooth_confidence(term: Term, smooth: Posterior, training: Training) -> Term:
    """For a term of the full model. One that the smooth model lacks has its prior's interval."""
    assert term.counts is not None
    features = training.features
    own = [t for t in smooth.terms if tuple(column.index for column in t.table) == term.features]
    if not own:
        spread = training.scaling.scale * smooth.usual_spread(len(term.axes))
        found = Estimate(np.zeros(term.values.shape), np.full(term.values.shape, spread))
        found = _stored(found, term.axes, term.counts)
        return replace(term, confidence=Confidence(term.axes, found, found, 1e6))
    confidence = pointwise(smooth, own[0], np.zeros(1), features, training.scaling.scale)
    places = []  # Each cell has the interval of its last bin.
    for axis, column in zip(term.axes, own[0].table):
        cells, feature = np.arange(axis.n_cells), features[axis.feature]
        finer, used = _finest_axis(column, feature)
        cell_of_bin = np.argsort(used)[column.places]
        cells[axis.cell_numbers(feature)[: len(cell_of_bin)]] = cell_of_bin
        cells[axis.missing :] = np.arange(finer.missing, finer.n_cells)
        places.append(cells)
    by_cell = Estimate(*(each[np.ix_(*places)] for each in confidence.pointwise))
    return replace(term, confidence=confidence._replace(by_cell=by_cell))
