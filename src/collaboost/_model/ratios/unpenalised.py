"""A model's cells as a GLM or a Cox model, fitted to rows with no penalty, for its covariance."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from collaboost._arrays import Floats, Integers
from collaboost._losses.cox import CoxLoss
from collaboost._losses.cox_regression import CoxDerivatives
from collaboost._losses.deviance import DevianceLoss
from collaboost._losses.risk_sets import RiskSets
from collaboost._model.core import ModelCore
from collaboost._model.interpolation import design_matrix
from collaboost._model.labelled_rows import Labelled
from collaboost._model.terms import Term
from collaboost._newton import LEAST_INFORMATION, Derivatives, maximise
from collaboost._warnings import warn

MOST_PARAMETERS = 2000
# Of a logarithm. Only an estimate on its way to infinity, as with no events, has a larger one.
LARGEST_ERROR = 30.0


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


class _Likelihood(NamedTuple):
    """At some scores. Parameters go by output, and then by the design's columns."""

    derivatives: Derivatives
    by_row: Callable[[], Floats]  # each row's part in the gradient
    pearson: float | None = None  # the sum of squared residuals, if the dispersion is unknown


def _glm(design: sparse.csr_array, rows: Labelled, scores: Floats) -> _Likelihood:
    """Standard errors need Fisher's information, whole and in float64. The losses' kernels give
    neither: their hessians are only good enough to step by."""
    loss, weights, pearson = rows.model._loss, rows.weights[:, None], None
    if loss.labels:
        chances = loss.probabilities(scores)[:, -loss.n_outputs :]
        outcomes = np.eye(len(loss.labels))[rows.target.astype(np.intp), -loss.n_outputs :]
        residuals = outcomes - chances
    else:
        power = loss.variance_power if isinstance(loss, DevianceLoss) else 0.0
        means = np.exp(scores)
        errors = rows.target[:, None] - means
        residuals = errors * means ** (1 - power)
        pearson = float((weights * errors**2 / means**power).sum())

    def block(a: int, b: int) -> Floats:
        each = (
            chances[:, [a]] * ((a == b) - chances[:, [b]]) if loss.labels else means ** (2 - power)
        )
        return np.asarray((design.T @ (design * (weights * each))).toarray())

    outputs, pulls = range(loss.n_outputs), weights * residuals
    information = np.block([[block(a, b) for b in outputs] for a in outputs])
    return _Likelihood(
        derivatives=Derivatives((design.T @ pulls).T.ravel(), information),
        by_row=lambda: sparse.hstack([design * pulls[:, [a]] for a in outputs], "csr"),
        pearson=pearson,
    )


def _cox(design: sparse.csr_array, sets: RiskSets, scores: Floats) -> _Likelihood:
    found = CoxDerivatives(sets, design, scores[:, 0])
    by_row = partial(found.score_residuals, np.ones(len(sets.times)))
    return _Likelihood(found.of_coefficients(), by_row)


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
        moved = (matrix - design.at(rows.values.astype(np.float64))) @ design.coefficients
        if model.exposure is not None:  # In its own unit, a count has a dispersion of 1.
            total = rows.counts @ rows.exposures
            rows = replace(rows, weights=rows.weights * total / rows.weights.sum())
        sets = RiskSets(rows.target, rows.weights) if isinstance(model._loss, CoxLoss) else None

        def likelihood(changes: Floats) -> _Likelihood:
            scores = rows.scores + moved + matrix @ changes.reshape(-1, matrix.shape[1]).T
            return _cox(matrix, sets, scores) if sets else _glm(matrix, rows, scores)

        size = design.coefficients.size
        scale = likelihood(np.zeros(size)).derivatives.information.diagonal().max() or 1
        changes, is_settled = maximise(lambda at: likelihood(at).derivatives, size, scale)
        if not is_settled:
            warn("The table has no intervals, since these rows are too few to settle its cells.")
        self.coefficients, found = design.coefficients.T.ravel() + changes, likelihood(changes)

        sizes, directions = np.linalg.eigh(found.derivatives.information)
        is_known = sizes > LEAST_INFORMATION * sizes[-1]
        inverse = (directions[:, is_known] / sizes[is_known]) @ directions[:, is_known].T
        n_left = rows.counts.sum() - is_known.sum()
        dispersion = 1.0 if found.pearson is None or n_left < 1 else found.pearson / n_left
        self.unknown = directions[:, ~is_known] if is_settled else directions
        self.plain = self.covariance = dispersion * inverse
        is_weighted = (weights := rows.sample_weights) is not None and np.ptp(weights) > 0
        if n_left < 1:  # As in a summed tariff. Only counts and classes then have a known noise.
            if found.pearson is not None and (model.loss or {}).get("name") != "poisson":
                self.unknown = directions
        elif is_weighted or rows.groups is not None:
            middle = rows.covariance_of_sum(found.by_row()) * _small_sample_factor(rows, n_left)
            self.covariance = inverse @ middle @ inverse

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


def _small_sample_factor(rows: Labelled, n_left: float) -> float:
    if rows.groups is None:
        return rows.n_observations / n_left
    if rows.n_observations < 2:
        raise ValueError("Intervals need at least two groups.")
    return rows.n_observations / (rows.n_observations - 1)
