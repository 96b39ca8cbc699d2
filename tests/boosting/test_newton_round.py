"""The default learner's rounds against their literal twin."""

import numpy as np
import pytest
from boosting.literal_round import member_round
from scipy.special import expit, softmax

from collaboost._boosting.bags import ALL_MEMBERS, draw_bags
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.curve_steps import StepParams
from collaboost._boosting.loop import BoostingState, advance
from collaboost._boosting.row_scores import RowScores
from collaboost._boosting.shape_search import ShapeSearch, TableLayout
from collaboost._compute.threads import ONE_THREAD
from collaboost._losses.registry import log_loss, regression_loss

N_ROWS, N_ROUNDS = 400, 5


def logistic(scores, y):
    return y - expit(scores), expit(scores) * expit(-scores)


def three_classes(scores, y):
    chances = softmax(scores, axis=0)
    return (y == np.arange(3)[:, None]) - chances, 2 * chances * (1 - chances)


LOSSES = {
    "two classes": (log_loss(np.arange(2)), logistic),
    "three classes": (log_loss(np.arange(3)), three_classes),
    "squared": (regression_loss("squared", None, {}), lambda s, y: (y - s, np.ones(s.shape))),
    "poisson": (regression_loss("poisson", None, {}), lambda s, y: (y - np.exp(s), np.exp(s))),
}


@pytest.mark.parametrize(
    "shapes", [[[9], [14], [6], [3]], [[5, 7], [6, 4], [4, 8], [3, 5]]], ids=["curves", "pairs"]
)
@pytest.mark.parametrize(("name", "n_steps"), [("two classes", 1), *((name, 3) for name in LOSSES)])
def test_every_member_takes_the_literal_steps(name, shapes, n_steps):
    (loss, derivatives), rng = LOSSES[name], np.random.default_rng(n_steps)
    shapes = np.array(shapes)
    n_cells, categorical = shapes.prod(axis=1), shapes == 6
    codes = rng.integers(0, n_cells[:, None], (4, N_ROWS)).astype(np.uint16)
    effect = (codes[0] % 9) / 4 + 2 * (codes[1] == 5) + codes[2] % 2 + rng.logistic(size=N_ROWS)
    y = np.digitize(effect, [1.5] if name == "two classes" else [1, 2.5])
    weights, in_bag = rng.uniform(0.5, 1.5, N_ROWS), draw_bags(y, None, 0)
    layout = TableLayout(shapes, categorical, 0 * shapes, np.zeros(4, int), np.full(4, ALL_MEMBERS))
    params = StepParams(1.0, 1.0, loss.max_leaf_value, 0.3, n_steps)
    start = rng.normal(size=(N_ROWS, loss.n_outputs)) / 4

    search = ShapeSearch.of(layout, 3, params, 77, loss.n_outputs)
    matrix = BinnedMatrix(codes, n_cells, categorical[:, 0])
    state = BoostingState(matrix, RowScores(loss, y, weights, in_bag, start), search)
    advance(state, N_ROUNDS, ONE_THREAD)

    for member in range(16):
        scores, tables = start.T.copy(), np.zeros(search.sums.shape[:2])
        share = weights * (in_bag >> member & 1)
        for number in range(N_ROUNDS):
            for output, (g, h) in enumerate(zip(*derivatives(scores, y))):
                draws = 3, params, 77 + (number << 24), output
                column, step = member_round(codes, layout, g * share, h * share, *draws)
                scores[output] += step[codes[column]]
                tables[output, matrix.starts[column] : matrix.starts[column + 1]] += step
        assert np.abs(tables).max() > 0.1
        np.testing.assert_allclose(search.sums[..., member], tables, atol=2e-4)
