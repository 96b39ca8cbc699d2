"""Where the default learner's bins end."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from collaboost import CollaboostClassifier, CollaboostRegressor, GentleBoostClassifier
from collaboost._compute.threads import ONE_THREAD
from collaboost._features.cuts import Binning
from collaboost._features.inference import infer_features
from collaboost._features.table import read_table


def cuts_of(values, max_bins=255, weights=None):
    table = read_table(pd.DataFrame({"x": values}))
    return infer_features(table, Binning(max_bins, as_in_paper=False), ONE_THREAD, weights)[0].cuts


def last_place(number):
    """The power of ten of its last digit that is not 0."""
    return np.inf if number == 0 else Decimal(repr(float(number))).normalize().as_tuple().exponent


@pytest.mark.parametrize(
    ("low", "high", "cut"),
    [
        (47, 48, 47),
        (47, 52, 50),
        (0, 1, 0),
        (-3, 8, 0),
        (2, 10, 5),
        (1234.56, 1311.2, 1300),
        (-0.0719, -0.0701, -0.071),
        (27.3, 27.4, 27.35),
        (27.5, 27.6, 27.5),
        (float(np.float32(0.3)), float(np.float32(0.4)), 0.35),
        (1.0, np.nextafter(1.0, 2), 1.0),
        (5, np.inf, 5),
    ],
)
def test_the_cut_between_two_values(low, high, cut):
    assert cuts_of([low, high]).tolist() == [cut]


@pytest.mark.parametrize("seed", range(20))
def test_no_rounder_number_parts_the_same_rows(seed):
    rng = np.random.default_rng(seed)
    values = np.sort(rng.standard_t(2, rng.integers(2, 3000)) * 10.0 ** rng.integers(-9, 12))
    cuts = cuts_of(values)
    above = np.searchsorted(values, cuts, side="right")
    assert len(cuts) >= min(len(values) - 1, 200) and len(cuts) < 255
    assert (np.diff([0, *above, len(values)]) > 0).all()
    for cut, low, high in zip(cuts, values[above - 1], values[above]):
        if cut:
            step = Decimal(10) ** (last_place(cut) + 1)
            assert (Decimal(low) / step).to_integral_value("ROUND_CEILING") * step >= Decimal(high)


@pytest.mark.parametrize("decimals", [1, 2, 3])
def test_float32_moves_no_training_row_across_a_cut(decimals):
    values = np.random.default_rng(0).normal(30, 8, 5000).round(decimals)
    singles = values.astype(np.float32).astype(float)
    for cuts in cuts_of(values), cuts_of(singles):
        np.testing.assert_array_equal(np.searchsorted(cuts, values), np.searchsorted(cuts, singles))


@pytest.mark.parametrize(("unit", "span"), [("D", 40), ("D", 3000), ("s", 60 * 86_400)])
def test_dates_are_cut_at_whole_days(unit, span):
    steps = pd.to_timedelta(np.random.default_rng(0).integers(0, span, 2000), unit)
    cuts = cuts_of(pd.Timestamp("2020-01-01") + steps)
    assert len(cuts) > 30 and (cuts % 86_400e6 == 0).all()


def test_times_within_a_day_stay_separable():
    (cut,) = cuts_of(pd.to_datetime(["2020-01-01 09:10", "2020-01-01 10:20"]))
    assert pd.Timestamp(cut, unit="us") == pd.Timestamp("2020-01-01 10:00")


@pytest.mark.parametrize(
    "estimator", [CollaboostClassifier(simplify=False), GentleBoostClassifier()]
)
def test_cuts_follow_the_weights(estimator):
    x = np.random.default_rng(0).uniform(0, 100, 5000)
    weights = np.where((x > 50) & (x < 51), 0.98 / 0.01, 0.02 / 0.99) / 100
    fitted = estimator.set_params(max_bins=16).fit(x[:, None], x > 50.5, weights)
    assert fitted.score(x[:, None], x > 50.5, weights) > 0.93
    assert ((cuts := cuts_of(x, 16, weights)) > 50).sum() - (cuts > 51).sum() >= 12


@pytest.mark.parametrize(("common", "sign"), [(0, 1), (0, -1), (0.37, 1), (999, -1)])
def test_a_common_value_has_a_cell_to_itself(common, sign):
    rng, values = np.random.default_rng(0), np.full(1_000_000, float(common))
    values[rng.choice(len(values), 100, replace=False)] += sign * rng.uniform(0.001, 1, 100)
    cells = np.searchsorted(cuts := cuts_of(values), values)
    assert np.count_nonzero(cells == np.searchsorted(cuts, common)) == len(values) - 100


def test_a_common_value_amid_many_has_a_cell_to_itself():
    values = np.r_[np.random.default_rng(0).normal(size=20_000), np.full(400, 0.123)]
    cells = np.searchsorted(cuts := cuts_of(values), values)
    assert np.count_nonzero(cells == np.searchsorted(cuts, 0.123)) == 400


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_gets_finer_cells(sign):
    x = sign * np.exp(1.5 * np.random.default_rng(0).normal(size=(20_000, 1)))
    fitted = CollaboostRegressor(random_state=0).fit(x, 3 * x[:, 0])
    assert fitted.score(x, 3 * x[:, 0]) > 0.97
    assert np.abs(fitted.predict(x)).max() > 0.7 * 3 * np.abs(x).max()
