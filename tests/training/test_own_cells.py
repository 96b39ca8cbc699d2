"""Groups of levels, automatic directions, missing values that join a cell, and shares of rows."""

import numpy as np
import polars as pl
import pytest

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
    CollaboostWarning,
    load,
    sites,
)
from collaboost._cli.main import main
from collaboost._model.rules import rules_of

N = 2000
RNG = np.random.default_rng(0)
REGION = RNG.choice(["North", "NE", "S", "SW", "E", "W"], N, p=[0.3, 0.002, 0.2, 0.1, 0.2, 0.198])
DEBT, INCOME, AGE = RNG.gamma(2, 10, N), RNG.normal(50, 15, N), RNG.uniform(18, 80, N)
SCORE = 0.05 * (INCOME - DEBT - 30) + np.isin(REGION, ["North", "SW", "E"]) + np.abs(AGE - 45) / 15
X = pl.DataFrame(
    {
        "region": REGION,
        "debt": np.where(RNG.random(N) < 0.03, -9, DEBT),
        "income": np.where(RNG.random(N) < 0.3, np.nan, INCOME),
        "age": np.where(RNG.random(N) < 0.02, np.nan, AGE),
    }
)
AMOUNT = SCORE + RNG.logistic(size=N)
Y = AMOUNT > 1.5
TIMES = pl.DataFrame({"time": RNG.exponential(np.exp(-SCORE)), "event": RNG.random(N) < 0.8})
GROUPS = {"region": [["North", "NE"], ["S", "SW"]]}


def scores_at(model, column, values):
    return model.decision_function(X[[0] * len(values)].with_columns(pl.Series(column, values)))


@pytest.mark.parametrize(
    ("kind", "y", "simplify"),
    [
        (CollaboostClassifier, Y, True),
        (CollaboostRegressor, AMOUNT, False),
        (CollaboostSurvival, TIMES, True),
    ],
)
def test_the_callers_cells_hold_in_every_estimator(kind, y, simplify, tmp_path):
    options = {"level_groups": GROUPS, "missing_as": {"income": 20}, "simplify": simplify}
    options |= {"monotone": {"debt": "auto", "income": "auto"}, "special_values": {"debt": [-9]}}
    kind(**options, random_state=0).fit(X, y).model_.save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    north, rare, south, south_west, east = scores_at(
        model, "region", ["North", "NE", "S", "SW", "E"]
    )
    assert north == rare and south == south_west
    assert len({north, south, east}) == 3  # The east is like the north, and still stays out.
    missing, low, high = scores_at(model, "income", [np.nan, 20.0, 80.0])
    assert missing == low < high
    assert model.info["monotone"] == {"debt": -1, "income": 1}
    assert (np.diff(scores_at(model, "debt", np.linspace(1, 90, 50))) <= 0).all()
    assert "debt only falls; income only rises" in str(model)
    assert model.drift(X)["psi"].max() < 1e-6


def test_an_automatic_direction_is_the_one_beside_the_other_columns():
    rng = np.random.default_rng(1)
    first = rng.normal(size=800)
    rows = np.column_stack([first, first + rng.normal(size=800)])
    y = 3 * rows[:, 0] - rows[:, 1] + rng.normal(size=800)
    assert np.corrcoef(rows[:, 1], y)[0, 1] > 0
    chosen, given = (
        CollaboostRegressor(monotone={1: way}, random_state=0).fit(rows, y) for way in ("auto", -1)
    )
    assert np.array_equal(chosen.predict(rows), given.predict(rows))


def test_missing_values_join_a_level_though_training_had_none():
    model = CollaboostClassifier(missing_as={"region": "W"}, random_state=0).fit(X, Y).model_
    missing, west = scores_at(model, "region", [None, "W"])
    assert missing == west


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level_groups": {"regoin": [["S"]]}}, "'regoin'.*Did you mean 'region'"),
        ({"level_groups": {"region": [["Nrth", "NE"]]}}, "'Nrth'.*Did you mean 'North'"),
        ({"level_groups": {"region": ["S", "SW"]}}, "lists of levels"),
        ({"level_groups": {"region": [["S", "E"], ["S"]]}}, "'S' of 'region' in two groups"),
        ({"level_groups": {"debt": [[1, 2]]}}, "'debt', which is numeric"),
        ({"missing_as": {"region": "Nrth"}}, "'Nrth'.*Did you mean 'North'"),
        ({"missing_as": {"age": "old"}}, "one numeric value; got 'old'"),
        ({"missing_as": {"age": 30}, "interactions": [("age", "debt")]}, "'age' has missing_as"),
        ({"monotone": {"debt": "up"}}, "got 'up'"),
    ],
)
def test_slips_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        CollaboostClassifier(**options).fit(X, Y)


def test_a_level_that_training_lacks_is_scored_with_its_group():
    estimator = CollaboostClassifier(level_groups={"region": [["S", "SE"]]}, random_state=0)
    with pytest.warns(CollaboostWarning, match="No training row of 'region' has 'SE'"):
        estimator.fit(X, Y)
    assert np.ptp(scores_at(estimator.model_, "region", ["S", "SE"])) == 0


@pytest.mark.parametrize(
    "options",
    [{"level_groups": GROUPS}, {"missing_as": {"age": 30}}, {"monotone": {"age": "auto"}}],
)
def test_sites_are_sent_nothing_for_an_option_that_they_cannot_meet(options):
    site = sites.Site(X, Y)
    with pytest.raises(ValueError, match="cross sites"):
        sites.fit(CollaboostClassifier(**options), {"leeds": site})
    assert site.log == []


@pytest.mark.parametrize(("share", "is_weighted"), [(0.05, False), (0.1, True)])
def test_no_line_of_a_model_or_of_its_card_is_under_a_share(share, is_weighted):
    weights = np.where(DEBT > 30, 0.3, 1.0) if is_weighted else np.ones(N)
    estimator = CollaboostClassifier(
        min_cell_size=share, special_values={"debt": [-9]}, interactions=[("age", "debt")]
    )
    model = estimator.set_params(random_state=0).fit(X, Y, weights).model_
    assert any(term.is_sloped for term in model.terms)
    values = model._scorer.read(X).values
    for term in *model.terms, *model.to_scorecard()._card.in_points.terms:
        for each in weights, np.ones(N):
            sums = term.sum_weights(term.locate(model.all_features, values), each / each.sum())
            lines = rules_of(term, model.all_features)
            assert min(sums[line.cells].sum() for line in lines) >= share - 1e-9
    assert model.drift(X, sample_weight=weights)["psi"].max() < 0.001


def test_the_command_takes_these_options(tmp_path, capsys):
    X.with_columns(bad=Y).write_csv(data := tmp_path / "loans.csv")
    flags = "--level-groups region=North,NE --level-groups Region=S,SW --missing-as income=20"
    arguments = ["train", str(data), "--target", "bad", "-o", str(tmp_path / "model.json")]
    with pytest.raises(SystemExit, match="0"):
        main([*arguments, *flags.split(), "--monotone", "age=1", "--monotone", "income"])
    printed = capsys.readouterr().out
    assert "NE | North " in printed and "S | SW " in printed and "income only rises" in printed
    assert np.ptp(scores_at(load(tmp_path / "model.json"), "income", [np.nan, 20.0])) == 0


def test_the_column_of_strata_cannot_be_monotone():
    X = pl.DataFrame({"centre": np.arange(60) % 2})
    y = pl.DataFrame({"time": np.arange(1, 61), "event": True})
    with pytest.raises(ValueError, match="'centre' holds the strata"):
        CollaboostSurvival(strata="centre", monotone={"centre": 1}).fit(X, y)


@pytest.mark.parametrize("n_groups", [40, 4])
def test_under_a_share_a_level_needs_only_the_usual_number_for_its_name(n_groups):
    rows = X.select(region=pl.Series(["x"] * 80 + ["y"] * 80 + ["z"] * 3 + [*REGION[163:]]))
    groups = np.where(np.arange(N) < 80, np.arange(N) % n_groups, np.arange(N))
    model = CollaboostClassifier(min_cell_size=0.05, random_state=0).fit(rows, Y, groups=groups)
    (feature,), (term,) = model.model_.features, model.model_.terms
    assert {*"xyz"} & {*feature.levels} == ({"x", "y"} if n_groups == 40 else {"y"})
    assert term.counts[term.counts > 0].min() >= 0.05 * N
