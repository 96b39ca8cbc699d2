"""The solver's fit and evidence, against plain algebra on the rows."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import multivariate_normal
from support import additive

from collaboost import CollaboostClassifier, CollaboostRegressor
from collaboost._solver.evidence import support
from collaboost._training import stages


@pytest.fixture
def smooth_fit(monkeypatch):
    """Gives the smooth model of a fit, its rows × functions design, and its block of rows."""

    def fit(estimator, X, y):
        found, fit_smooth = [], stages.fit_smooth
        monkeypatch.setattr(
            stages, "fit_smooth", lambda *a, **k: found.append(fit_smooth(*a, **k)) or found[0]
        )
        estimator.set_params(n_jobs=1).fit(X, y)  # Its threads would end with the fit.
        (posterior,) = found
        (block,), design = posterior.sums.blocks.states, posterior.design
        cells = block.cells(design.layout, slice(0, len(y))) - design.layout.starts[:-1, None]
        return posterior, np.hstack([b[own] for b, own in zip(design.bases, cells)]), block

    return fit


def test_the_coefficients_minimise_the_stated_objective(smooth_fit):
    X, y = additive(1000)
    posterior, design, block = smooth_fit(CollaboostClassifier(random_state=0), X, y)

    def objective(coefficients):
        scores = block.start[:, 0] + design @ coefficients
        away = coefficients - posterior.prior.means[:, 0]
        pulls = posterior.prior.penalties * away
        value = (np.logaddexp(0, scores) - y * scores).sum() + pulls @ away / 2
        return value, design.T @ (expit(scores) - y) + pulls

    best = minimize(objective, np.zeros(design.shape[1]), jac=True).fun
    assert objective(posterior.coefficients[:, 0])[0] == pytest.approx(best, abs=0.05)


def test_evidence_is_the_ratio_of_marginal_likelihoods(smooth_fit):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (300, 2))
    y = X @ [1, 0.4] + rng.uniform(-1, 1, 300)
    posterior, design, block = smooth_fit(CollaboostRegressor(interactions=0), X, y)
    term, own = list(posterior)[1]
    variances = posterior.dispersion / posterior.prior.penalties

    means = posterior.prior.means[:, 0]
    means[own] = 0

    def likelihood(variances):
        covariance = design * variances @ design.T + posterior.dispersion * np.eye(300)
        return multivariate_normal(design @ means, covariance).logpdf(block.target)

    without = variances.copy()
    without[own] = 0
    posterior.log_variances[term.kinds] = term.log_variances  # So that none is charged for.
    found = support(posterior, term, term.coefficients, posterior.inverses.among(own))
    assert found.evidence == pytest.approx(likelihood(variances) - likelihood(without), rel=0.03)


def test_a_sampled_gram_matrix_is_near_the_whole_one_even_for_a_rare_flag(smooth_fit):
    X, _ = additive(40_000, 3)
    X[:, 2] = np.arange(40_000) < 12
    y = X @ [1, 1, 9] + np.random.default_rng(1).normal(size=40_000)
    posterior, design, _ = smooth_fit(CollaboostRegressor(interactions=0), X, y)
    (sampled,) = posterior.sums.gram(posterior.scores, posterior.design.bases).matrices
    whole, roots = design.T @ design, np.linalg.norm(design, axis=0)
    assert len(posterior.terms) == 3
    assert 1e-4 < np.abs((sampled - whole) / np.outer(roots, roots)).max() < 0.08
