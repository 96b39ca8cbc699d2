"""Every loss, including any that a new file adds."""

import re
import shutil

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from support import ROOT, python

from collaboost import CollaboostRegressor
from collaboost._compute.kernel_cache import PACKAGE_DIGEST
from collaboost._losses.base import HeldOutScores
from collaboost._losses.quantity import ResidualLoss
from collaboost._losses.registry import log_loss, regression_class, regression_loss
from collaboost._losses.regression import LOSS_NAMES
from collaboost._losses.row_derivatives import row_derivatives

REGRESSION = [
    regression_loss(name, link.name, CollaboostRegressor().get_params())
    for name in LOSS_NAMES
    for link in regression_class(name).links
]
LOSSES = [log_loss(np.arange(2)), log_loss(np.arange(4)), *REGRESSION]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda x: f"{x.title}, {x.link_name}")


def objective(loss, scores, target):
    """What the loss's kernel minimises."""
    if loss.title == "Damped absolute error":  # Huber's is not the measure that it stops by.
        errors, delta = np.abs(loss.predict(scores) - target), getattr(loss, "inner", loss).delta
        return np.where(errors < delta, errors**2 / 2, delta * (errors - delta / 2))
    return loss.deviance(scores, target) / (1 if loss.labels or loss.name == "quantile" else 2)


def some_rows(loss, n_rows=60):
    rng = np.random.default_rng(0)
    target = rng.integers(0, len(loss.labels), n_rows) if loss.labels else rng.gamma(2, 1, n_rows)
    return rng, target.astype(np.float32), rng.uniform(0.5, 2, n_rows).astype(np.float32)


@every_loss
def test_gradients_and_hessians_are_the_numeric_derivatives(loss):
    rng, target, weights = some_rows(loss)
    scores = rng.normal(size=(loss.n_outputs, 60, 16)).astype(np.float32)
    for at in scores[0], np.exp(scores[0]):  # The pinball loss has no derivative at its kink.
        scores[0, np.abs(at - target[:, None]) < 1e-3] += 0.01
    in_bag = rng.integers(0, 1 << 16, 60).astype(np.uint16)
    found = np.empty((loss.n_outputs, 60, 32), np.float32)
    loss.derivatives(scores, target[:, None], weights[:, None], in_bag, found)
    for output, member in np.ndindex(loss.n_outputs, 16):
        at, step = scores[..., member].T.astype(float), 1e-4 * np.eye(loss.n_outputs)[output]
        below, here, above = (
            objective(loss, at + k * step, target.astype(float)) for k in (-1, 0, 1)
        )
        gradient, hessian = (above - below) / 2e-4, (above - 2 * here + below) / 1e-8
        if loss.n_outputs > 1:
            hessian *= 2  # Twice the diagonal bounds the whole matrix.
        if isinstance(getattr(loss, "inner", loss), ResidualLoss):
            slope = (loss.predict(at + step) - loss.predict(at - step)) / 2e-4
            if loss.name == "huber":  # The parabola that touches it from above.
                hessian = gradient * slope / (loss.predict(at) - target)
            elif loss.name == "quantile":
                hessian = slope**2
            elif loss.link_name == "log":  # Gauss and Newton's, without the link's own curvature.
                hessian -= gradient
        share = weights * (in_bag >> member & 1)
        np.testing.assert_allclose(found[output, :, member], -share * gradient, 1e-4, 2e-4)
        np.testing.assert_allclose(found[output, :, 16 + member], share * hessian, 1e-4, 2e-4)


@every_loss
def test_rows_in_lanes_get_what_a_member_does(loss):
    rng, target, weights = some_rows(loss, 37)
    scores, target[::5] = rng.normal(size=(37, loss.n_outputs)).astype(np.float32), 0
    found, in_bag = np.empty((loss.n_outputs, 37, 32), np.float32), np.ones(37, np.uint16)
    by_member = np.ascontiguousarray(scores.T[..., None].repeat(16, axis=2))
    loss.derivatives(by_member, target[:, None], weights[:, None], in_bag, found)
    np.testing.assert_array_equal(row_derivatives(loss, scores, target, weights), found.T[::16])


@pytest.mark.parametrize(
    "loss", [x for x in LOSSES if x.title != "Damped absolute error"], ids=repr
)
def test_no_constant_beats_the_starting_score(loss):
    _, target, weights = some_rows(loss, 500)
    target = target.astype(int if loss.labels else float)
    scaled, start = loss.scaled_target_and_start(loss.scaling(target, weights, None), target, None)

    def total(shift):
        return (loss.deviance(start + shift, scaled) * weights).sum()

    for step in np.eye(loss.n_outputs) / 100:
        assert total(0) < min(total(step), total(-step))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_calibration_finds_the_mode_of_its_posterior(n_classes):
    loss, rng = log_loss(np.arange(n_classes)), np.random.default_rng(0)
    start, learnt = rng.normal(size=(2, 800, loss.n_outputs))
    weights = rng.uniform(0.5, 1.5, 800)

    def by_class(scores):
        return np.c_[np.zeros(800), scores] if n_classes == 2 else scores

    target = (by_class(start + 1.5 * learnt + 0.4) + rng.gumbel(size=(800, n_classes))).argmax(1)

    def penalised_loss(parameters):
        slope, shift = parameters[0], parameters[1:]
        scores = by_class(start + slope * learnt + shift)
        each = logsumexp(scores, axis=1) - scores[np.arange(800), target]
        return each @ weights + (50 * (slope - 1) ** 2 + shift @ shift) / 2

    best = minimize(penalised_loss, np.ones(1 + loss.n_outputs), tol=1e-10).x
    found = loss.calibrate(HeldOutScores(start, learnt, target, weights))
    assert best[0] > 1.2
    np.testing.assert_allclose([found.slope, *found.shift], best, atol=1e-4)


def test_poisson_calibration_matches_the_total():
    means, counts = np.log([[1.0], [2.0], [4.0]]), np.array([0.0, 5, 8])
    held_out = HeldOutScores(means / 2, means / 2, counts, np.array([2.0, 1, 1]))
    found = regression_loss("poisson", None, {}).calibrate(held_out)
    assert (found.slope, *found.shift) == pytest.approx((1, np.log(13 / 8)))


def test_the_contributing_page_adds_a_loss_with_one_file(tmp_path):
    package = shutil.copytree(ROOT / "src" / "collaboost", tmp_path / "collaboost")
    page = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    source = re.search(r"```py\n(.*?)```", page, re.DOTALL)[1]
    (package / "_losses" / "regression" / "expectile.py").write_text(source, encoding="utf-8")
    code = f"""
import os, sqlite3, numpy as np, pandas as pd, collaboost
from scipy.stats import expectile
from support import run
from collaboost._compute import kernel_cache
kernel_cache.PACKAGE_DIGEST = {PACKAGE_DIGEST!r}  # A new file changes no compiled kernel.
os.chdir({str(tmp_path)!r})
x, noise = np.random.default_rng(0).normal(size=(2, 3000))
table = pd.DataFrame({{"x": x, "y": x + noise}})
table.to_csv("data.csv", index=False)
run("train", "data.csv", "--target", "y", "--loss", "expectile", "-o", "model.json")
model = collaboost.load("model.json")
table.to_sql("data", database := sqlite3.connect(":memory:"))
assert np.allclose(pd.read_sql(model.to_sql(), database)["prediction"], model.predict(table))
print(model.loss["name"], abs(np.mean(model.predict(table) - x) - expectile(noise, 0.75)) < 0.02)
assert {{"rmse", "mae", "r2"}} <= set(model.diagnostics["out_of_bag"]["metrics"])
logged = collaboost.CollaboostRegressor(loss="expectile", link="log").fit(x[:, None], 9 + noise)
assert abs(logged.predict(x[:, None]).mean() - expectile(9 + noise, 0.75)) < 0.02
"""
    assert python(code, PYTHONPATH=str(tmp_path)).stdout == "expectile True\n"
