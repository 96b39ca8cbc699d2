"""A site stays in control of what leaves it."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
    CollaboostWarning,
    sites,
)
from collaboost._features.feature import Feature
from collaboost._training.sites import corners
from collaboost._training.sites.runs import EMPTY, runs_of
from collaboost._training.sites.thickness import Thickness
from collaboost.sites._fit import fit_through


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, n_rows),
            "visits": rng.poisson(2, n_rows).astype(float),
            "town": rng.choice(["north", "south", "east"], n_rows),
            "born": pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.random(n_rows) * 2e4, "D"),
        }
    )
    return X, np.log(X["income"].to_numpy()) - 10 + rng.logistic(size=n_rows) / 2 > 0


def fit(held):
    return sites.fit(CollaboostClassifier(calendar=False), held)


def numbers_in(part):
    if isinstance(part, dict | list):
        return [
            x for p in (part.values() if isinstance(part, dict) else part) for x in numbers_in(p)
        ]
    return [part] * isinstance(part, int | float)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_that_few_rows_have_is_sent(seed):
    X, y = table(150 * (seed + 1), seed)
    X.loc[:8, "town"], X.loc[:8, "visits"] = "Little Snoring", 4321.0
    X.loc[0, ["income", "born"]] = 987_654_321.5, pd.Timestamp("1901-02-03 04:05:06")
    X["email"] = [f"person{row}@example.org" for row in range(len(X))]
    held = {"a": sites.Site(X, y), "b": sites.Site(*table(300, 9))}
    with pytest.warns(CollaboostWarning, match="'email'"):
        fit(held)
    log = held["a"].log
    assert "Snoring" not in json.dumps(log) and "example.org" not in json.dumps(log)
    assert not {4321.0, *X["income"]} & set(numbers_in(log))
    income, visits, _, born, _ = log[0]["columns"]
    assert np.sort(X["income"])[9] < min(income["quantiles"])
    assert max(income["quantiles"]) < np.sort(X["income"])[-10]
    assert max(visits["quantiles"] + visits["common"]) < 10 and min(born["quantiles"]) > -7e14
    assert min(size for column in log[1]["columns"] for size in column["rows"]) >= 10
    assert "north" in held["a"].summary() and "smallest count" in held["a"].summary()


def test_every_run_has_enough_rows_and_no_lone_claim():
    numeric = Feature("x", "numeric", np.arange(4.0), special=(-9, -8))
    levels = Feature("x", "categorical", levels=(*"abcdefg",))
    for seed in range(400):
        rng = np.random.default_rng(seed)
        codes = np.arange(8).repeat(
            rng.poisson(rng.choice([0, 2, 30], 8)) + 10 * (np.arange(8) == seed % 8)
        )
        telling = rng.permutation(len(codes)) < rng.choice([0, 3, 5, 12])
        runs = runs_of(rng.choice([numeric, levels]), codes, Thickness(10, telling))[codes]
        assert EMPTY not in runs and np.bincount(runs).min() >= 10
        assert not {1, 2} & set(np.bincount(runs[telling]))


@pytest.mark.parametrize(
    ("rows", "claims", "runs"),
    [
        ([200, 100], [0, 30], [0, 1]),
        ([100, 200], [30, 0], [0, 1]),
        ([100, 100, 100, 100], [0, 0, 40, 0], [0, 0, 1, 2]),
        ([20, 100, 20], [0, 30, 0], [0, 0, 0]),  # These may lack claims by chance.
        ([100, 200, 5], [30, 0, 5], [0, 1, 1]),  # The last five may not stand alone.
    ],
)
def test_numbers_that_rule_out_a_claim_have_their_own_run(rows, claims, runs):
    codes = np.arange(len(rows)).repeat(rows)
    telling = np.concatenate([np.arange(n) < k for n, k in zip(rows, claims)])
    feature = Feature("x", "numeric", np.arange(len(rows) - 1.0))
    assert runs_of(feature, codes, Thickness(10, telling))[:-1].tolist() == runs


def cross(down, across, down_basis, across_basis):
    functions = corners.of_runs(down_basis, down), corners.of_runs(across_basis, across)
    rule = Thickness(10, np.zeros(len(down), bool))
    return corners.cross_sums(*functions, np.ones((len(down), 1)), rule)[0]


def test_a_thin_corner_cannot_be_counted():
    def two_flags(n_both):
        down, across = np.arange(200) < 60, np.roll(np.arange(200) < 70, 60 - n_both)
        return cross(1 * down, 1 * across, np.eye(2), np.eye(2))

    assert two_flags(1) == pytest.approx(two_flags(3), abs=1e-9)
    assert two_flags(1)[1, 1] < 10  # It still shows that the flags seldom meet.
    assert two_flags(1).sum(axis=1) == pytest.approx([140, 60], abs=0.1)
    assert two_flags(12)[1, 1] == 12


def test_the_values_in_a_thin_corner_cannot_be_worked_out():
    """Two rows swap their numbers, and one is the only row of its level that has a number."""
    line = np.c_[np.append(np.linspace(-1, 1, 20), 0), np.arange(21) == 20]
    levels = np.repeat([0, 1, 2], [40, 80, 30])
    numbers = np.r_[np.arange(120) % 20, 3, [20] * 29]
    swapped = numbers.copy()
    swapped[[17, 120]] = numbers[[120, 17]]
    found = [cross(own, levels, line, np.eye(3)) for own in (numbers, swapped)]
    assert found[0] == pytest.approx(found[1], abs=1e-9)


def test_a_step_makes_corners_of_its_two_sides():
    basis = np.c_[np.linspace(-1, 1, 20), np.arange(20) >= 12]
    parts = corners.of_runs(basis, np.arange(20)).parts
    assert len(set(parts[:12])) == len(set(parts[12:])) == 1 and parts[0] != parts[-1]


ROWS = np.arange(300)
# In each table, adding and subtracting some sets of rows leaves row 100, alone or with 101.
NEAR_REPEATS = {
    "flags": {"ever": ROWS <= 100, "still": ROWS < 100},
    "missing": {
        "a": np.where(ROWS <= 100, np.nan, np.sin(ROWS)),
        "b": np.where(ROWS < 100, np.nan, np.cos(ROWS**2)),
    },
    "levels": {"ever": ROWS <= 100, "still": (ROWS // 50).astype(str)},
    "step": {"ever": ROWS <= 100, "still": ROWS // 10},
    "band": {"in band": (ROWS >= 40) & (ROWS <= 100), "age": ROWS // 10},
    "two steps": {"age": ROWS // 20, "born": -((ROWS - (ROWS == 100)) // 20)},
    "one-hot": {str(n): (n == ROWS % 3) & (ROWS != 100) for n in range(3)},
    "one-hot, two rows": {str(n): (n == ROWS % 3) & (ROWS // 2 != 50) for n in range(3)},
    "either": {"a": ROWS <= 100, "b": (ROWS >= 100) & (ROWS < 200), "a or b": ROWS < 200},
    "levels of both": {
        "ward": (ROWS // 100 * 2 + ROWS % 2).astype(str),
        "team": ((ROWS - (ROWS == 100)) // 100 * 2 + ROWS // 2 % 2).astype(str),
    },
}


@pytest.mark.filterwarnings("ignore::collaboost.CollaboostWarning")
@pytest.mark.parametrize("kind", NEAR_REPEATS)
def test_columns_that_differ_in_one_row_do_not_give_it_away(kind):
    """The row swaps its target with one that it is averaged with, and no sum changes."""
    X, y = pd.DataFrame(NEAR_REPEATS[kind]), 50 + 10 * np.random.default_rng(0).normal(size=300)

    def first_sums(target):
        sites.fit(CollaboostRegressor(), {"a": (site := sites.Site(X, target))})
        sent = site.log[2]
        return numbers_in([sent["gradient"], sent["by_run"]]), site._planned._hidden

    expected, hidden = first_sums(y)
    assert 100 in hidden and 10 <= len(hidden) < 30
    y[hidden] = np.roll(y[hidden], 1)
    assert first_sums(y)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("ignore::collaboost.CollaboostWarning")
def test_numbers_that_nearly_repeat_others_at_every_step_give_no_sums():
    """The second column hides 48 rows, and the third would hide as many again."""
    X = pd.DataFrame({name: ((ROWS + n) // 12).clip(0, 24) for name, n in zip("abc", (0, 2, -2))})
    X["d"] = ROWS % 2
    sites.fit(CollaboostRegressor(), {"a": (site := sites.Site(X, np.sin(ROWS) + X["a"]))})
    assert [len(column["rows"]) for column in site.log[1]["columns"]] == [25, 25, 1, 2]


def test_a_column_that_repeats_another_at_every_step_gives_no_sums():
    rows = np.arange(80)
    site = sites.Site(pd.DataFrame({"a": rows // 20, "b": (rows + 7) // 20}), rows / 9 + rows % 2)
    with pytest.warns(CollaboostWarning, match="No site could give sums for 'b'|too few rows"):
        sites.fit(CollaboostRegressor(), {"a": site})
    assert [column["rows"] for column in site.log[1]["columns"]] == [[20] * 4, [80]]


def test_unrelated_columns_hide_no_rows():
    X, y = table(300, 0)
    fit({"a": (site := sites.Site(X, y))})
    assert not len(site._planned._hidden)


def test_a_site_with_one_case_gives_only_its_totals():
    X, _ = table(100, 0)
    held = {"a": sites.Site(X, np.arange(100) == 5), "b": sites.Site(*table(300, 1))}
    with pytest.warns(CollaboostWarning, match="too few of an outcome, at 'a'"):
        fit(held)
    assert {message["parameters"] for message in held["a"].log if "parameters" in message} == {1}


def test_a_lone_claim_is_left_out():
    X, _ = table(100, 0)
    other = sites.Site(table(300, 1)[0], np.random.default_rng(0).gamma(2, 100, 300))
    estimator = CollaboostRegressor(loss="tweedie", calendar=False)
    without, lone = sites.Site(X.drop(5), np.zeros(99)), sites.Site(X, 1234.5 * (X.index == 5))
    with pytest.warns(CollaboostWarning, match="one or two targets are not 0 at 'a'|a constant"):
        sites.fit(estimator, {"a": lone, "b": other})
        sites.fit(estimator, {"a": without, "b": other})
    assert lone.log[1:] == without.log[1:] and lone.log[0]["mean"] == 0


def test_quantiles_do_not_tell_how_many_values_are_missing():
    X, y = table(205, 0)
    shares = []
    for n_missing in 1, 3:
        site = sites.Site(X[["income"]].mask(X.index.to_series() < n_missing), y)
        with pytest.warns(CollaboostWarning, match="sums for the missing values of 'income'"):
            fit({"a": site})
        shares.append(site.log[0]["columns"][0]["shares"])
    assert shares[0] == shares[1]


def test_a_baseline_ends_before_the_longest_times():
    X, y = table(300, 0)
    times = np.random.default_rng(0).exponential(1 + 3 * y)
    site = sites.Site(X[["income"]], pd.DataFrame({"time": times, "event": True}))
    sites.fit(CollaboostSurvival(), {"a": site})
    baseline = site.log[-1]["baseline"]
    assert max(*baseline["times"], baseline["last_time"]) < np.sort(times)[-10]


@pytest.mark.parametrize(
    ("limits", "message"),
    [({"min_rows": 101}, "too few rows"), ({"max_requests": 4}, "limit of 4 requests")],
)
def test_a_site_refuses_past_its_limits(limits, message):
    held = {"small": sites.Site(*table(100, 0), **limits), "b": sites.Site(*table(300, 1))}
    with pytest.raises(ValueError, match=f"Site 'small' refused.*{message}"):
        fit(held)
    assert held["small"].log[-1]["kind"] == "refusal"


def test_the_coordinator_plans_within_a_third_of_the_rows_and_a_site_refuses_more():
    held, asked = {"small": sites.Site(*table(36, 0)), "b": sites.Site(*table(600, 1))}, []

    def send(requests):
        asked.append(requests["small"])
        return {name: held[name].answer(request) for name, request in requests.items()}

    model = fit_through(CollaboostClassifier(calendar=False), list(held), send).model_
    large, small = model.diagnostics["sites"]["sites"]
    assert small["parameters"] <= small["most_parameters"] == 12 < large["parameters"]
    assert small["information"] < large["information"]
    functions = asked[2]["functions"]
    greedy = asked[2] | {"functions": functions | {"curves": functions["curves"] * 4}}
    assert "more than a third of its rows" in held["small"].answer(greedy)["reason"]


def test_a_gram_matrix_that_cannot_change_is_sent_once():
    X, y = table(300, 0)
    site = sites.Site(X[["town"]], (X["town"] == "east") + y / 2)
    sites.fit(CollaboostRegressor(), {"a": site})
    has_gram = [bool(message["blocks"]) for message in site.log if message["kind"] == "sums"]
    assert len(has_gram) > 1 and sum(has_gram) == 1


def test_a_message_does_not_grow_with_the_rows():
    sizes = []
    for n_rows in 2000, 20_000:
        fit(held := {name: sites.Site(*table(n_rows, seed)) for seed, name in enumerate("ab")})
        sizes.append(max(len(numbers_in(message)) for message in held["a"].log))
    assert sizes[1] <= 1.1 * sizes[0]


def test_an_error_in_the_rows_is_told_to_the_holder_only():
    X, y = table(100, 0)
    held = {"a": sites.Site(X, np.where(np.arange(100) == 41, -77.5, 1.0 + y))}
    with pytest.raises(ValueError, match="At site 'a': The Poisson loss needs"):
        sites.fit(CollaboostRegressor(loss="poisson", calendar=False), held)
    assert held["a"].log[-1]["kind"] == "refusal" and "41" not in held["a"].log[-1]["reason"]


@pytest.mark.filterwarnings("ignore:No column helps", "ignore:There are too few rows")
def test_a_preview_sends_nothing_and_works_with_a_rare_class():
    X, _ = table(120, 0)
    site = sites.Site(X[["income", "town"]], np.where(X["income"].rank() < 8, "rare", "usual"))
    copy = sites.preview(CollaboostClassifier(), site)
    assert site.log == [] and copy.log[0]["classes"] == ["usual"]
    assert {message["kind"] for message in copy.log} == {"description", "runs", "sums", "figures"}


def test_a_summary_reads_well_with_one_value_one_class_or_none():
    X = pd.DataFrame({"age": np.arange(60.0), "sex": 1.0, "chol": np.nan})
    other = X.assign(sex=np.arange(60) % 2 * 1.0, chol=np.arange(60.0))
    held = {
        "a": sites.Site(X, np.arange(60) % 12 > 0),
        "b": sites.Site(other, np.arange(60) % 3 > 0),
    }
    with pytest.warns(CollaboostWarning):
        sites.fit(CollaboostClassifier(), held)
    summary = held["a"].summary()
    assert "- sex: the rounded or shared value 1\n- chol: its name, but no value\n" in summary
    assert "- the target: the class True\n" in summary
    assert "can work out smaller counts" in summary and "were averaged with others" in summary
    assert re.search(r"One message had sums for at most \d+ parameters?\. Together they", summary)
    assert re.search(r"1 × runs, with \d+ numbers\.", summary)


def test_a_thin_level_gets_few_of_the_missing_rows_that_it_joins():
    def site(counts):
        kind = np.repeat(np.array(["a", "b", None]), counts)
        y = (kind == "a") ^ (np.arange(len(kind)) % 10 == 0)
        return sites.Site(pd.DataFrame({"kind": kind}), y)

    held = {"full": site([100, 100, 20]), "gappy": site([4, 20, 200])}
    (term,) = sites.fit(CollaboostClassifier(), held).model_.terms
    assert term.counts[term.axes[0].groups[0]] == pytest.approx(104, abs=10)
