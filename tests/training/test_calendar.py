"""Terms for a date's weekday, time of year and hour."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import hourly_sales, run

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
    CollaboostWarning,
    load,
)
from collaboost._features.calendar_parts import HOUR_OF_DAY, TIME_OF_YEAR, WEEKDAY
from collaboost._training.seasonality import Series, has_pattern
from collaboost.report import plot_term

ALL_PARTS = ["sold (weekday)", "sold (time of year)", "sold (hour)"]


def parts_of(model):
    return [feature.name for feature in model.calendar_features]


def fitted(X, y, **options):
    return CollaboostRegressor(random_state=0, **options).fit(X, y).model_


@cache
def sales_model():
    return fitted(*hourly_sales(), max_cells=12)


def daily(n_days, seed=0):
    days = pd.date_range("2019-01-01", periods=n_days)
    wave = 5 * np.sin(2 * np.pi * np.arange(n_days) / 365.25 + seed)
    noise = np.random.default_rng(seed).normal(size=n_days)
    return pd.DataFrame({"day": days}), 3 * (days.day_of_week > 4) + wave + noise


def test_the_parts_agree_with_pandas():
    days = np.arange("1599-12-01", "2401-02-01", dtype="M8[D]").astype("M8[us]")
    times = pd.DatetimeIndex(days + (np.arange(len(days)) % 25 * 3600).astype("m8[s]"))
    numbers = times.to_numpy().astype(np.int64).astype(float)
    np.testing.assert_array_equal(WEEKDAY.of(numbers), times.day_of_week)
    np.testing.assert_array_equal(HOUR_OF_DAY.of(numbers), times.hour)
    skips_a_day = ~times.is_leap_year & (times.month > 2)
    np.testing.assert_array_equal(TIME_OF_YEAR.of(numbers), times.day_of_year + skips_a_day)


@pytest.mark.filterwarnings("ignore:.*dates after the last")
@pytest.mark.parametrize(("n_years", "trend", "seed"), [(2, 0, 0), (3, 0, 1), (3, 3, 2), (5, 0, 3)])
def test_next_year(n_years, trend, seed):
    X, y = daily(365 * (n_years + 1), seed)
    y = y + trend * np.minimum(np.arange(len(y)) / 365, n_years)
    errors = fitted(X[:-365], y[:-365]).predict(X[-365:]) - y[-365:]
    assert np.sqrt(np.mean(errors**2)) < 1.2


def test_the_model_reads_as_the_truth():
    frame = sales_model().to_frame()
    assert parts_of(sales_model()) == ALL_PARTS

    def highest(term):
        return frame.filter(term=term).sort("value")["cell"][-1]

    assert highest("sold (weekday)") == "Saturday | Sunday"
    assert highest("sold (time of year)") == "1 Jun to 31 Aug"
    assert highest("sold (hour)") == "09:00 to 17:59"


def test_reasons_and_importances_speak_of_the_date():
    X, y = hourly_sales(600)
    estimator = CollaboostRegressor(random_state=0).fit(X, y)
    assert estimator.feature_importances_[0] > 0.8 and len(estimator.feature_importances_) == 2
    row = pd.DataFrame({"sold": [pd.Timestamp("2024-07-06 10:30")], "price": [2.0]})
    found = sales_model().reasons(row).row(0)
    assert dict(zip(found[::3], found[1::3])) == dict(
        zip(ALL_PARTS, ["Saturday", "6 Jul", "10:00"])
    )


def test_the_plots_name_months_and_hours():
    for name, label in ("sold (time of year)", "Jun"), ("sold (hour)", "08:00"):
        assert label in [
            text.get_text() for text in plot_term(sales_model(), name).get_xticklabels()
        ]


@pytest.mark.filterwarnings("ignore:No column helps")
@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize("walk", [0, 0.3])
def test_noise_and_wandering_get_no_calendar_terms(walk, simplify):
    X, _ = daily(1100)
    noise, steps = np.random.default_rng(0).normal(size=(2, 1100))
    assert not parts_of(fitted(X, noise + walk * steps.cumsum(), simplify=simplify))


def test_one_year_shows_no_season():
    assert parts_of(fitted(*daily(400))) == ["day (weekday)"]


def test_a_far_date_does_not_make_one_year_two():
    X, y = daily(400)
    X.loc[:5, "day"] = pd.Timestamp("2200-01-01")
    assert parts_of(fitted(X, y)) == ["day (weekday)"]


def test_a_holiday_falls_on_its_day_in_a_leap_year():
    X, _ = daily(365 * 6)
    is_holiday = ((X["day"].dt.month == 12) & (X["day"].dt.day == 25)).to_numpy()
    y = np.random.default_rng(0).normal(size=len(X)) - 20 * is_holiday
    days = pd.DataFrame({"day": pd.to_datetime(["2028-12-24", "2028-12-25", "2028-12-26"])})
    np.testing.assert_allclose(fitted(X, y, min_cell_size=5).predict(days), [0, -20, 0], atol=3)


@pytest.mark.parametrize("frequency", ["MS", "ME"])
def test_monthly_rows_stand_for_their_months(frequency):
    months = pd.date_range("2012-01-01", periods=120, freq=frequency)
    y = 8.0 * (months.month == 7) + np.random.default_rng(0).normal(size=120)
    frame = fitted(pd.DataFrame({"month": months}), y).to_frame()
    assert frame.sort("value")["cell"][-1] == "1 Jul to 31 Jul"


def test_a_weekday_that_training_lacked_is_pointed_out():
    X, y = daily(900)
    is_kept = (X["day"].dt.day_of_week < 6).to_numpy()
    model = fitted(X[is_kept], y[is_kept])
    with pytest.warns(CollaboostWarning, match=r"day \(weekday\).*not seen.*Sunday"):
        effects = model.explain(X[~is_kept])
    assert not effects[:, model.term_names.index("day (weekday)")].any()


def test_missing_dates_and_a_validation_set():
    (X, y), (X_new, y_new) = hourly_sales(1500), hourly_sales(500, seed=1)
    X.loc[:99, "sold"], y[:100] = pd.NaT, 30
    estimator = CollaboostRegressor(random_state=0).fit(X, y, validation=(X_new, y_new))
    assert parts_of(estimator.model_) == ALL_PARTS
    assert abs(estimator.predict(X[:100]).mean() - 30) < 1


def test_classes_and_times_to_an_event():
    X, y = hourly_sales(1500)
    times = np.random.default_rng(0).exponential(np.exp(-y / 3))
    for estimator, target in (
        (CollaboostClassifier(), y > 12),
        (CollaboostClassifier(), np.digitize(y, [10, 14])),
        (CollaboostSurvival(), pd.DataFrame({"time": times, "event": True})),
    ):
        model = estimator.set_params(interactions=0, random_state=0).fit(X, target).model_
        assert parts_of(model) == ALL_PARTS


@pytest.mark.parametrize("options", [{"calendar": False}, {"monotone": {"sold": 1}}])
def test_options_that_rule_them_out(options):
    assert not parts_of(fitted(*hourly_sales(600), **options))


def test_a_named_pair_needs_no_pattern_of_its_own():
    X, _ = hourly_sales(600)
    y = np.sign(X["price"] - 2) * (X["sold"].dt.day_of_week > 4)
    model = fitted(X, y, interactions=[("sold (weekday)", "price")])
    assert np.abs(model.predict(X) - y).mean() < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interactions": [(1, 2)]}, "no column of X"),
        ({"monotone": {"sold (hour)": 1}}, "cannot be monotone"),
        ({"monotone": {"sold": 1}, "interactions": [("sold (hour)", "price")]}, "is monotone"),
    ],
)
def test_options_that_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fitted(*hourly_sales(100), **options)


def test_a_column_with_a_parts_name_keeps_it(tmp_path):
    X, y = hourly_sales(600)
    model = fitted(X.rename(columns={"price": "sold (hour)"}), y)
    model.save(tmp_path / "model.json")
    assert parts_of(load(tmp_path / "model.json")) == ALL_PARTS[:2]


@pytest.mark.parametrize(
    "damage",
    [
        lambda date, axis: date.pop("parts"),
        lambda date, axis: date["parts"].append({"part": "hour"}),
        lambda date, axis: date["parts"][0].update(levels=["Monday", "Funday"]),
        lambda date, axis: date["parts"][1].update(part="moon"),
        lambda date, axis: axis.update(feature=1),
        lambda date, axis: axis.update(cuts=[cut + 0.5 for cut in axis["cuts"]]),
        lambda date, axis: axis.update(cuts=[cut + 20 for cut in axis["cuts"]]),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    sales_model().save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    (axis, *_) = (a for t in document["terms"] for a in t["axes"] if a.get("part") == "hour")
    damage(document["features"][0], axis)
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_the_command_line(tmp_path):
    X, y = hourly_sales(600)
    X.assign(sales=y).to_csv(data := tmp_path / "sales.csv", index=False)
    train = "train", data, "--target", "sales", "-o", (path := tmp_path / "model.json")
    assert "(weekday)" not in run(*train, "--no-calendar").out
    assert "Saturday | Sunday" in run(*train, "--max-cells", 12).out
    run("predict", path, data, "-o", tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")["prediction"]
    np.testing.assert_allclose(found, load(path).predict(X))


@pytest.mark.parametrize(("period", "n"), [(7, 200), (24, 400), (366, 740)])
def test_patterns_are_found_and_walks_seldom_pass_for_them(period, n):
    times, rng = np.arange(n), np.random.default_rng(0)

    def share_found(signal):
        series = (
            Series(1.0 * times, times % period, signal() + rng.normal(size=n), np.ones(n))
            for _ in range(10)
        )
        return np.mean([has_pattern(each, period, 1) for each in series])

    assert share_found(lambda: np.sin(2 * np.pi * times / period) + times / 100) == 1
    assert share_found(lambda: rng.normal(0, 0.3, n).cumsum()) <= 0.1


@pytest.mark.filterwarnings("ignore:.*dates after the last")
@pytest.mark.parametrize("n_years", [2, 4])
@pytest.mark.parametrize("trend", ["jump", "curve"])
def test_a_trend_leaves_the_season_to_the_time_of_year(trend, n_years):
    for seed in range(3):
        rng, X, n = np.random.default_rng(seed), daily(365 * (n_years + 1))[0], 365 * n_years
        curve = rng.normal(0, 0.001, n).cumsum().cumsum()
        level = curve if trend == "curve" else 8.0 * (np.arange(n) > rng.integers(100, n - 100))
        season = 5 * np.sin(2 * np.pi * (np.arange(len(X)) / 365.25 + rng.random()))
        y = level + season[:n] + rng.normal(size=n)
        assert np.std((fitted(X[:n], y).predict(X) - season)[n:]) < 1  # The season's own is 3.5.
