"""Positions and sums from the rows' bins are those that a model finds from their values."""

from types import SimpleNamespace

import numpy as np
import pytest

from collaboost._compute.threads import ONE_THREAD
from collaboost._features.bins import bin_rows
from collaboost._features.feature import Feature
from collaboost._model.axes import IntervalAxis, KnotAxis
from collaboost._model.interpolation import sum_into_cells
from collaboost._training.positions import position_on, sums_at

FEATURE = Feature("x", "numeric", cuts=np.array([-1, 0.1, 0.3, 2]), special=(-9.0,))
AXES = [
    KnotAxis(0, np.array([-1.5, 0.1, 0.2, 0.25, 3]), FEATURE.special),
    KnotAxis(0, np.array([0.1, 0.1, 0.3, 0.3, 0.6, 0.6]), FEATURE.special),
]


@pytest.mark.parametrize("axis", AXES)
def test_they_agree_at_every_edge(axis):
    rng, edges = np.random.default_rng(0), np.array([-9, -1.5, -1, 0.1, 0.2, 0.3, 0.6, 2, 3])
    odd = [*edges, *edges.astype(np.float32), *np.nextafter(edges, 9), np.nan, np.inf, -np.inf]
    values = np.append(odd, rng.normal(size=200))[:, None]
    codes = bin_rows(values, [FEATURE], np.uint16, ONE_THREAD)
    rows = SimpleNamespace(values=values, matrix=SimpleNamespace(codes=codes))
    found, expected = position_on(axis, FEATURE, rows), axis.locate(FEATURE, values[:, 0])
    np.testing.assert_equal(found, expected)
    parts, reverse = rng.random((3, len(values))), values[::-1, 0]
    for axes in [], AXES[:1], [IntervalAxis(0, np.array([0.0, 2]))]:
        positions = [*(each.locate(FEATURE, reverse) for each in axes), found]
        shape = [each.n_cells for each in (*axes, axis)]
        plain = [sum_into_cells(positions, each, shape) for each in parts]
        np.testing.assert_allclose(sums_at(positions, parts, shape), plain)
