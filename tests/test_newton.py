"""Newton's method, where a plain one fails."""

import numpy as np
import pytest
from scipy.special import expit, logit

from collaboost._newton import Derivatives, maximise


def logistic(columns, rates, start):
    def derivatives(coefficients):
        chances = expit(start + columns @ coefficients)
        information = (columns.T * chances * (1 - chances)) @ columns
        return Derivatives((rates - chances) @ columns, information)

    return maximise(derivatives, columns.shape[1], len(rates))


@pytest.mark.parametrize("start", [0, -12, 800])
def test_it_comes_back_from_where_the_hessian_vanishes(start):
    found, is_settled = logistic(np.ones((1, 1)), np.array([0.7]), start)
    assert is_settled and start + found.item() == pytest.approx(logit(0.7))


def test_a_repeated_column_and_a_cell_without_events_leave_the_others_exact():
    columns, rates = np.column_stack([np.ones(3), np.eye(3)]), np.array([0.2, 0.9, 0])
    found, is_settled = logistic(columns, rates, 0)
    assert is_settled
    np.testing.assert_allclose(expit(columns @ found), rates, atol=1e-8)


def test_a_function_without_a_top_is_not_settled():
    assert not maximise(lambda _: Derivatives(np.ones(1), np.eye(1)), 1, 1.0).is_settled
