"""Base levels: `rebase`, and the table of ratios against plain arithmetic."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model.tariffs import frequency, policies, severity
from numpy.testing import assert_allclose
from support import run

from collaboost import CollaboostRegressor, CollaboostWarning, load
from collaboost._losses.cox import CoxLoss

Z = 1.959963984540054
X = policies()
CLAIMS = np.random.default_rng(0).poisson(frequency().predict(X))
IN_C, IN_D = (X["area"] == level for level in "CD")


def by_area(**fields):
    model = frequency()
    return replace(model, terms=model.terms[:1], **fields)


def line(table, term, cell):
    return table.row(by_predicate=(pl.col("term") == term) & (pl.col("cell") == cell), named=True)


def assert_interval(found, ratio, error):
    expected = ratio * np.exp([0, -Z * error, Z * error])
    assert_allclose([found["refitted"], found["low"], found["high"]], expected, rtol=1e-5)


@cache
def trained():
    rng = np.random.default_rng(0)
    area = rng.choice([*"ABCCC"], 1500)
    rows = pd.DataFrame({"area": area, "years": rng.uniform(0.2, 1, 1500)})
    y = rng.poisson(rows["years"] * np.select([area == "A", area == "B"], [4, 2], 1))
    options = {"confidence_intervals": True, "prediction_intervals": True, "random_state": 0}
    return (
        CollaboostRegressor(loss="poisson", exposure="years", **options).fit(rows, y).model_,
        rows,
        y,
    )


def test_a_rating_factor_is_a_ratio_of_claim_rates_with_pearsons_dispersion():
    found = line(by_area().ratio_table(X, CLAIMS, bases={"area": "B"}), "area", "D")
    cells = X["area"].fillna("").replace({"B": "A"})
    sums = X.assign(claims=CLAIMS).groupby(cells)[["claims", "years"]]
    means = X["years"] * (sums.transform("sum")["claims"] / sums.transform("sum")["years"])
    dispersion = ((CLAIMS - means) ** 2 / means).sum() / (len(X) - 5)
    (claims, years), (base_claims, base_years) = sums.sum().loc[["D", "A"]].to_numpy()
    assert found["against"] == "A | B"
    assert_allclose([found[n] for n in ("rows", "exposure", "total")], [IN_D.sum(), years, claims])
    error = np.sqrt(dispersion * (1 / claims + 1 / base_claims))
    assert_interval(found, claims / years / (base_claims / base_years), error)


def test_an_odds_ratio_has_woolfs_interval_for_either_event_and_for_counted_rows():
    model = by_area(link="logit", classes=np.array([0, 1]), loss=None, exposure=None)
    y = pd.Series(CLAIMS > 0).astype(int)
    a, b, c, d = ((y[rows] == event).sum() for rows in (IN_D, IN_C) for event in (1, 0))
    error, options = np.sqrt(1 / a + 1 / b + 1 / c + 1 / d), {"bases": {"area": "C"}}
    found = line(model.ratio_table(X, y, **options), "area", "D")
    assert_interval(found, a * d / (b * c), error)
    assert (found["rows"], found["events"]) == (a + b, a)
    other = line(model.ratio_table(X, y, positive=0, **options), "area", "D")
    assert_interval(other, b * c / (a * d), error)
    counted = model.ratio_table(X, y, counts=np.full(len(X), 4), **options)
    assert_interval(line(counted, "area", "D"), a * d / (b * c), error / 2)
    # Copies within a group tell no more than one row does.
    twice = pd.concat([X, X]), np.tile(y, 2)
    grouped = model.ratio_table(*twice, groups=np.tile(X.index, 2), **options)
    assert_interval(line(grouped, "area", "D"), a * d / (b * c), error * np.sqrt(2000 / 1999))


def test_a_hazard_ratio_solves_coxs_equation():
    model, rows = by_area(exposure=None, loss=CoxLoss().model_fields()["loss"]), X[IN_C | IN_D]
    x = (rows["area"] == "D").to_numpy()
    y = pd.DataFrame({"time": np.random.default_rng(0).exponential(1 + x), "event": True})
    table = model.ratio_table(rows, y, bases={"area": "C"})
    found, latest_first = line(table, "area", "D"), x[np.argsort(-y["time"])]
    risks = found["refitted"] ** latest_first
    shares = np.cumsum(risks * latest_first) / np.cumsum(risks)
    assert shares.sum() == pytest.approx(x.sum(), abs=1e-4)
    assert_interval(found, found["refitted"], (shares @ (1 - shares)) ** -0.5)
    assert "(base)" not in table["term"] and line(table, "area", "A | B")["low"] is None


def test_the_base_and_the_lines_multiply_to_the_prediction_despite_a_pair():
    model = frequency()
    table = model.ratio_table(bases={"area": "C", "age": 55, "start (weekday)": "Monday"})
    powers = {
        ("(base)", "at every reference"): 1,
        ("area", "A"): 1,
        ("age", "for each 10, above 40, up to 70"): -1.5,
        ("age", "for each 10, above 30, up to 40"): -1,
        ("age", "just above 30"): -1,
        ("age", "for each 10, above 20, up to 30"): -1,
        ("age", "flat, up to 20"): 1,
        ("area & age", "area = A and age up to 30"): 1,
    }
    row = X[:1].assign(area="A", age=19, years=1, start=pd.Timestamp("2021-03-01"))
    factors = [line(table, *each)["ratio"] ** power for each, power in powers.items()]
    assert np.prod(factors) == pytest.approx(model.predict(row)[0])
    assert line(table, "area", "A")["against"] == "C, where age is 55"
    assert line(table, "area & age", "area = A and age above 30")["ratio"] == 1


def test_a_step_is_a_ratio_of_two_predictions():
    model = frequency()
    table = model.ratio_table(X, CLAIMS, steps={"age": 10}, bases={"area": "C"})
    younger, older = model.predict(X.iloc[[0, 0]].assign(area="C", age=[45, 55]))
    found = line(table, "age", "for each 10, above 40, up to 70")
    assert found["ratio"] == pytest.approx(older / younger)
    assert (found["rows"], found["covers"]) == (X["age"].between(41, 70).sum(), None)
    assert table.filter(term="age")["rows"].sum() == len(X)


def test_thin_lines_and_lines_without_events_get_no_figures():
    rows = X.drop(X.index[IN_D][3:])
    claims = np.where(rows["area"] == "E", 0, CLAIMS[rows.index])
    table = by_area().ratio_table(rows, claims, bases={"area": "C"})
    assert [line(table, "area", "D")[name] for name in ("rows", "total", "low")] == [None] * 3
    assert table["rows"].sum() == len(rows)
    (host,) = table.drop_nulls("covers").rows(named=True)
    assert "D" in host["covers"]
    # Its own rows' ratio, set against its sums, would give those three away.
    base = line(table, "area", "C")
    rates = [each["total"] / each["exposure"] for each in (host, base)]
    assert host["refitted"] == pytest.approx(rates[0] / rates[1], abs=1e-5)
    assert line(table, "area", "(other)")["low"] is None and line(table, "area", "A | B")["low"] > 0


def test_refusals_name_the_cause():
    for options, message in [
        ({"bases": {"area": "Z"}}, "has no cell 'Z'"),
        ({"bases": {"aera": "C"}}, "No term reads 'aera'. Did you mean 'area'"),
        ({"bases": {"area & age": "C"}}, "is a pair"),
        ({"steps": {"area": 1}}, "no slope"),
        ({"steps": {"age": 0}}, "must be above 0"),
        ({"X": X}, "both X and y"),
    ]:
        with pytest.raises(ValueError, match=message):
            frequency().ratio_table(**options)
    with pytest.raises(ValueError, match="terms add up"):
        by_area(link="identity", loss={"name": "squared"}).ratio_table()
    with pytest.warns(CollaboostWarning, match="no likelihood"):
        by_area(loss={"name": "quantile", "quantile": 0.5}).ratio_table(X, CLAIMS)


def test_rebasing_changes_no_prediction_reason_or_drift(tmp_path):
    model, new = severity(), policies(200, seed=1).replace({"area": {"D": "new"}})
    model.rebase({"area": "E", "power": 120}).save(tmp_path / "model.json")
    rebased = load(tmp_path / "model.json")
    assert_allclose(rebased.predict(new), model.predict(new), rtol=1e-12)
    assert_allclose(*(each.reasons(new)["reason_2_effect"] for each in (rebased, model)))
    assert_allclose(*(each.drift(new)["score_shift"] for each in (rebased, model)), atol=1e-12)
    assert not rebased.explain(new.assign(area="E", power=120))[:, [0, 2]].any()
    assert line(rebased.ratio_table(), "power", "at 120")["kind"] == "reference"
    assert rebased.rebase().info["bases"] == rebased.info["bases"]


@pytest.mark.filterwarnings("ignore:Some cells of")
def test_every_base_is_a_typical_value_that_outlasts_edits():
    model = frequency().rebase({"area": "D"}).rebase({1: 25})
    bases = {"area": "D", "age": 25, "start (weekday)": "Monday"}
    assert frequency().refit(X, CLAIMS).rebase().info["bases"]["age"] == 50
    assert model.info["bases"] == bases
    row, product = X[:1].assign(area="D", age=25, start=pd.Timestamp("2020-01-06")), severity()
    for each in model.refit(X, CLAIMS), product.multiply(model):
        assert each.info["bases"].items() >= bases.items()
        assert_allclose(each.explain(row.assign(power=each.info["bases"].get("power"))), 0, 0, 1e-9)
    fewer = model.drop_terms(["area & age", "area"]).refit(X, CLAIMS)
    assert fewer.info["bases"] == {"age": 25, "start (weekday)": "Monday"}
    odds = replace(model, link="logit", classes=np.array([0, 1]), loss=None, exposure=None)
    card = odds.rebase({"age": "70 or more"}).to_scorecard().to_model()
    assert card.rebase().info["bases"] == bases | {"age": 70}


def test_stored_intervals_become_those_of_differences(tmp_path):
    model, rows, y = trained()
    model.rebase({"area": "A"}).save(tmp_path / "model.json")
    rebased = load(tmp_path / "model.json").rebase({"area": "B"})
    assert rebased.diagnostics["out_of_bag"] == model.diagnostics["out_of_bag"]
    assert_allclose(rebased.predict_interval(rows), model.predict_interval(rows))
    from_rows = line(rebased.ratio_table(rows, y), "area", "C")
    ends, stored = [from_rows["low"], from_rows["high"]], line(rebased.ratio_table(), "area", "C")
    printed = line(rebased.to_frame(), "area", "C")
    assert_allclose([stored["low"], stored["high"]], ends, rtol=0.01)
    assert_allclose([printed["factor_low"], printed["factor_high"]], ends, rtol=0.01)
    assert_allclose(np.exp(rebased.explain_interval(rows[:1].assign(area="C"))).ravel(), ends, 0.01)
    assert_allclose([printed["exposure"], stored["exposure"]], from_rows["exposure"])
    assert [line(rebased.to_frame(), "area", "B")[end] for end in ("low", "high")] == [0, 0]


def test_a_notebook_gets_an_escaped_table():
    model = by_area()
    area = replace(model.features[0], name="<b>", levels=("<script>", *"BCD"))
    page = replace(model, features=(area, *model.features[1:]))._repr_html_()
    assert "<table>" in page and "&lt;script&gt; | B" in page
    assert "<script>" not in page and "<b>" not in page


def test_the_command_prints_the_table_or_writes_it(tmp_path):
    model, data, out = (tmp_path / name for name in ("model.json", "rows.csv", "out.csv"))
    frequency().save(model), X.assign(claims=CLAIMS).to_csv(data, index=False)
    options = "--bases", "area=C", "--steps", "age=10"
    assert "for each 10, above 40, up to 70" in run("ratio-table", model, *options).out
    run("ratio-table", model, data, *options, "-o", out)
    expected = frequency().ratio_table(X, CLAIMS, bases={"area": "C"}, steps={"age": 10})
    assert_allclose(pl.read_csv(out)["high"].to_numpy(), expected["high"].to_numpy())
