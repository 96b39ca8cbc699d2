"""Folding, against values worked out apart from it."""

import numpy as np
import pytest
from support import applicants

from collaboost import CollaboostClassifier, CollaboostRegressor
from collaboost._features.feature import Feature
from collaboost._losses.base import Calibration
from collaboost._model.folding import main_term
from collaboost._training import full_model, stages
from collaboost._training.full_model import main_effects


def test_a_curve_is_averaged_and_centred():
    feature = Feature("x", "numeric", np.array([0.5]), range=(0, 1))
    by_member = np.array([[[1.0, 3.0]], [[5.0, 11.0]], [[7.0, 7.0]]])  # The last cell is empty.
    term, average = main_term(0, feature, by_member, np.array([3.0, 1.0, 0.0]))
    # The members' averages are 2 and 5, which leaves (-1, -2) and (3, 6).
    assert average.tolist() == [3.5]
    assert term.values[:, 0].tolist() == [-1.5, 4.5, 0]
    assert term.disagreement[:, 0].tolist() == [0.5, 1.5, 0]


def test_main_effects_are_the_weighted_least_squares_fit():
    rng = np.random.default_rng(0)
    table, counts = rng.normal(size=(4, 5)), rng.integers(0, 9, (4, 5)).astype(float)
    design = np.hstack([np.repeat(np.eye(4), 5, axis=0), np.tile(np.eye(5), (4, 1))])
    roots = np.sqrt(counts.ravel())
    expected = design @ np.linalg.lstsq(design * roots[:, None], table.ravel() * roots)[0]
    down, across = main_effects(table[..., None, None], counts)
    np.testing.assert_allclose((down[:, None] + across).ravel(), expected, atol=1e-7)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "squared", "poisson"])
def test_the_full_model_is_the_mean_of_the_calibrated_members_and_the_smooth_model(
    kind, boosters, monkeypatch
):
    """Against the engine's running scores, which never pass through a table. Thin cells stay."""
    X, y, logit = applicants(1500)
    y = {"binary": y, "multiclass": np.digitize(logit, [0, 2])}.get(kind, 1e3 * np.abs(logit))
    slope, shift = 1.25, 0.5
    monkeypatch.setattr(full_model, "_calibrate", lambda *_: Calibration(slope, np.array([shift])))
    monkeypatch.setattr(full_model, "with_thin_cells_joined", lambda terms, *_: terms)
    smooth, fit_smooth = [], stages.fit_smooth
    monkeypatch.setattr(
        stages, "fit_smooth", lambda *a, **k: smooth.append(fit_smooth(*a, **k)) or smooth[0]
    )
    is_class = kind in ("binary", "multiclass")
    estimator = CollaboostClassifier() if is_class else CollaboostRegressor(loss=kind)
    model = estimator.set_params(simplify=False, random_state=0).fit(X, y).model_
    assert any(len(term.features) == 2 for term in model.terms)

    (running,) = boosters[0].row_scores.scores.values()
    logs = np.log(np.unique(y, return_counts=True)[1])
    # The engine's first score, the model's first score, and the engine's unit.
    first, intercept, unit = {
        "binary": (logs[1] - logs[0], logs[1] - logs[0], 1),
        "multiclass": (logs - logs.mean(), logs - logs.mean(), 1),
    }.get(kind) or ((0, y.mean(), y.std()) if kind == "squared" else (0, np.log(y.mean()), 1))
    own_intercepts = boosters[0].shifts.mean(axis=1)
    learnt = running.mean(axis=2).T - first - own_intercepts
    expected = intercept + unit * (own_intercepts + slope * learnt) + shift
    layout, values = smooth[0].scores
    solved = values[layout.cells(boosters[0].matrix.codes, 0, 1500)].sum(axis=0)
    expected = (expected + intercept + unit * solved) / 2
    if kind == "poisson":  # The total decides its intercept.
        expected += np.log(y.sum() / np.exp(expected).sum())
    found = model.decision_function(X).reshape(1500, -1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * unit)
