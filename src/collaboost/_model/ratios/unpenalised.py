"""A model's cells as a GLM or a Cox model, fitted to rows with no penalty, for its covariance."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from collaboost._arrays import Floats, Integers
from collaboost._losses.cox import CoxLoss
from collaboost._losses.deviance import DevianceLoss
from collaboost._losses.risk_sets import RiskSets
from collaboost._model.core import ModelCore
from collaboost._model.interpolation import design_matrix
from collaboost._model.labelled_rows import Labelled
from collaboost._model.terms import Term
from collaboost._warnings import warn

MOST_PARAMETERS, MOST_STEPS = 2000, 100
LARGEST_STEP, TOLERANCE = 2.0, 1e-11
# The rows say nothing along a direction with less than this share of the largest information.
LEAST_INFORMATION = 1e-9
# Of a logarithm. Only an estimate on its way to infinity, as with no events, has a larger one.
LARGEST_ERROR = 30.0
NUDGE = 1e-5


class Design:
    """The intercept, and a parameter for each knot of a curve and each other distinct value."""

    def __init__(self, model: ModelCore) -> None:
        self.model, self.parameters, values = model, list[Integers](), [model.intercept[None]]
        for term in model.terms:
            table = term.values.reshape(-1, len(model.intercept))
            _, firsts, kinds = np.unique(_line_keys(term, table), True, True, axis=0)
            self.parameters.append(sum(map(len, values)) + kinds.reshape(term.values.shape[:-1]))
            values.append(table[firsts])
        self.coefficients: Floats = np.concatenate(values)

    def at(self, values: Floats) -> sparse.csr_array:
        """Rows × parameters, from the rows × features matrix of encoded values."""
        parts = [sparse.csr_array(np.ones((len(values), 1)))]
        for term, own in zip(self.model.terms, self.parameters):
            positions = term.locate(self.model.all_features, values)
            parts.append(design_matrix(positions, own - own.min(), np.ptp(own) + 1))
        return sparse.hstack(parts, "csr")


def _line_keys(term: Term, table: Floats) -> Floats:
    n_knots = term.axes[0].n_values if term.is_sloped and len(term.axes) == 1 else 0
    return np.column_stack([np.arange(len(table)).clip(max=n_knots), table])


class Derivatives(NamedTuple):
    """Of the log-likelihood. Parameters go by output, and then by the design's columns."""

    gradient: Floats
    information: Floats
    by_row: Callable[[], sparse.csr_array]  # each row's share of the gradient
    pearson: float | None  # the sum of squared residuals, if the dispersion is unknown


def _glm(model: ModelCore, design: sparse.csr_array, rows: Labelled) -> Derivatives:
    loss, weights, pearson = model._loss, rows.weights[:, None], None
    if loss.labels:
        chances = loss.probabilities(rows.scores)[:, -loss.n_outputs :]
        outcomes = np.eye(len(loss.labels))[rows.target.astype(np.intp), -loss.n_outputs :]
        residuals = outcomes - chances
    else:
        power = loss.variance_power if isinstance(loss, DevianceLoss) else 0.0
        means = np.exp(rows.scores)
        errors = rows.target[:, None] - means
        residuals = errors * means ** (1 - power)
        pearson = float((weights * errors**2 / means**power).sum())

    def block(a: int, b: int) -> Floats:
        each = (
            chances[:, [a]] * ((a == b) - chances[:, [b]]) if loss.labels else means ** (2 - power)
        )
        return np.asarray((design.T @ (design * (weights * each))).toarray())

    outputs, pulls = range(loss.n_outputs), weights * residuals
    return Derivatives(
        gradient=(design.T @ pulls).T.ravel(),
        information=np.block([[block(a, b) for b in outputs] for a in outputs]),
        by_row=lambda: sparse.hstack([design * pulls[:, [a]] for a in outputs], "csr"),
        pearson=pearson,
    )


def _cox(sets: RiskSets, design: sparse.csr_array, rows: Labelled) -> Derivatives:
    """By central differences, which leaves ties and late entry to `RiskSets`."""
    scores, columns = rows.scores[:, 0], design.tocsc()

    def expected(scores: Floats) -> Floats:
        return np.asarray(np.abs(sets.signed_hazards(scores)) * np.exp(scores))

    def influence(scores: Floats) -> Floats:
        """The derivative of the log-likelihood by each row's weight, but for a constant."""
        rises = np.diff(sets.cumulative_hazard(scores), prepend=0)[sets.ranks]
        return np.asarray(sets.is_event * (scores + np.log(rises.clip(1e-300))) - expected(scores))

    def slope(figure: Callable[[Floats], Floats], column: int) -> Floats:
        nudge = NUDGE * columns[:, [column]].toarray()[:, 0]
        rise = figure(scores + nudge) - figure(scores - nudge)
        return np.asarray(rows.weights * rise / (2 * NUDGE))

    every = range(design.shape[1])
    information = np.array([design.T @ slope(expected, column) for column in every])
    return Derivatives(
        gradient=design.T @ (rows.weights * (sets.is_event - expected(scores))),
        information=(information + information.T) / 2,
        by_row=lambda: sparse.csr_array(np.transpose([slope(influence, c) for c in every])),
        pearson=None,
    )


def obstacle(design: Design) -> str | None:
    """Why the cells cannot be fitted, if so."""
    loss, size = design.model._loss, design.coefficients.size
    name = (design.model.loss or {}).get("name")
    if not (loss.labels or isinstance(loss, CoxLoss | DevianceLoss) or name == "squared"):
        return f"the {name} loss is no likelihood"
    if size > MOST_PARAMETERS:
        return f"the model has {size:,} values, and at most {MOST_PARAMETERS:,} can be fitted"
    return None


class Unpenalised:
    """The errors are a sandwich estimate if rows have weights or groups. Otherwise they come from
    the information, times Pearson's dispersion for a quantity."""

    def __init__(self, design: Design, values: Floats, rows: Labelled) -> None:
        """The rows are fitted as if they had these encoded `values`."""
        model, matrix = design.model, design.at(values)
        moves = (matrix - design.at(rows.values.astype(np.float64))) @ design.coefficients
        rows = replace(rows, scores=rows.scores + moves)
        if model.exposure is not None:  # In its own unit, a count has a dispersion of 1.
            total = rows.counts @ rows.exposures
            rows = replace(rows, weights=rows.weights * total / rows.weights.sum())
        is_weighted = (own := rows.sample_weights) is not None and np.ptp(own) > 0
        sets = RiskSets(rows.target, rows.weights) if isinstance(model._loss, CoxLoss) else None
        self.coefficients = design.coefficients.T.ravel()
        for _ in range(MOST_STEPS):
            found = _cox(sets, matrix, rows) if sets else _glm(model, matrix, rows)
            sizes, directions = np.linalg.eigh(found.information)
            is_known = sizes > LEAST_INFORMATION * sizes[-1]
            root = directions[:, is_known] / np.sqrt(sizes[is_known])
            n_left = rows.counts.sum() - is_known.sum()
            dispersion = 1.0 if found.pearson is None or n_left < 1 else found.pearson / n_left
            gain = np.square(found.gradient @ root).sum()
            if is_settled := gain <= TOLERANCE * max(dispersion, 1e-9):
                break
            step, moves = _damped(matrix, found.gradient, sizes[is_known], directions[:, is_known])
            self.coefficients = self.coefficients + step
            rows = replace(rows, scores=rows.scores + moves)
        if not is_settled:
            warn("The table has no intervals, since these rows are too few to settle its cells.")
        self.unknown = directions[:, ~is_known] if is_settled else directions
        self.plain = self.covariance = dispersion * root @ root.T
        if n_left < 1:  # As in a summed tariff. Only counts and classes then have a known noise.
            if found.pearson is not None and (model.loss or {}).get("name") != "poisson":
                self.unknown = directions
        elif is_weighted or rows.groups is not None:
            inverse = root @ root.T
            self.covariance = inverse @ _gradient_covariance(found.by_row(), rows, n_left) @ inverse

    def estimates(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """With standard errors. Both are NaN for a contrast that the rows cannot settle."""
        plain, errors = (
            np.sqrt(((contrasts @ each) * contrasts).sum(axis=1).clip(0))
            for each in (self.plain, self.covariance)
        )
        lost = np.linalg.norm(contrasts @ self.unknown, axis=1)
        is_known = (lost <= 1e-3 * np.linalg.norm(contrasts, axis=1)) & (plain < LARGEST_ERROR)
        values = contrasts @ self.coefficients
        return np.where(is_known, values, np.nan), np.where(is_known, errors, np.nan)


def _damped(
    matrix: sparse.csr_array, gradient: Floats, sizes: Floats, directions: Floats
) -> tuple[Floats, Floats]:
    """Newton's step, and the scores' moves. Levenberg's damping holds back only the directions
    that few rows bear on, so that the others still settle."""
    damping = 0.0
    while True:
        step = directions @ (gradient @ directions / (sizes + damping))
        moves = matrix @ step.reshape(-1, matrix.shape[1]).T
        if not np.abs(moves).max() > LARGEST_STEP:
            return step, moves
        damping = 2 * damping or sizes[0]


def _gradient_covariance(by_row: sparse.csr_array, rows: Labelled, n_left: float) -> Floats:
    if rows.groups is None:  # A counted row is so many separate observations.
        squares = by_row.T @ (by_row / rows.counts[:, None])
        return np.asarray(squares.toarray() * rows.counts.sum() / n_left)
    groups, members = np.unique(rows.groups, return_inverse=True)
    if len(groups) < 2:
        raise ValueError("Intervals need at least two groups.")
    sums = sparse.csr_array((np.ones(len(members)), (members, np.arange(len(members))))) @ by_row
    return np.asarray((sums.T @ sums).toarray() * len(groups) / (len(groups) - 1))
