"""Shapley values, against their definition."""

from itertools import permutations

import numpy as np
import pytest
from model.tariffs import policies, severity
from numpy.testing import assert_allclose

# shap's import uses calls that Matplotlib plans to drop.
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


def test_values_are_the_mean_gain_over_all_orders_of_the_columns():
    model, row, background = severity(), policies(1, seed=2), policies(50, seed=1)
    names, orders = [feature.name for feature in model.features], list(permutations(range(4)))

    def worth(known):
        given = {names[index]: row[names[index]][0] for index in known}
        return model.decision_function(background.assign(**given)).mean()

    gains = [
        [worth(order[: order.index(i) + 1]) - worth(order[: order.index(i)]) for i in range(4)]
        for order in orders
    ]
    found = model.to_shap(row, background=background)
    assert found.feature_names == names
    assert_allclose(found.values[0], np.mean(gains, axis=0))
    assert_allclose(found.base_values, worth([]))


def test_the_training_rows_are_the_default_background_whatever_the_base_levels():
    model, rows = severity(), policies(20, seed=1)
    found, given = model.rebase().to_shap(rows), model.to_shap(rows, background=policies())
    assert_allclose(found.values, given.values)
    assert_allclose(found.values.sum(axis=1) + found.base_values, model.decision_function(rows))
    assert list(found.display_data[:, 3]) == list(rows["area"].fillna("(missing)"))
