"""Frequency times severity as one model."""

from dataclasses import replace

import numpy as np
import pytest
from model.tariffs import frequency, policies, severity
from numpy.testing import assert_allclose
from support import run

from collaboost import load

X = policies(500, seed=1).replace({"area": {"D": "new"}})
EXPECTED = frequency().predict(X) * severity().predict(X)


def test_it_predicts_the_product_in_either_order_and_from_a_file(tmp_path):
    for tariff in frequency().multiply(severity()), severity().multiply(frequency()):
        tariff.save(tmp_path / "tariff.json")
        for each in tariff, load(tmp_path / "tariff.json"):
            assert_allclose(each.predict(X), EXPECTED, rtol=1e-12)
            assert each.exposure == "years"


def test_each_column_and_pair_has_one_term_which_explains_both_models():
    first, second = frequency(), severity()
    tariff = first.multiply(second)
    assert tariff.term_names == [
        *("area", "age", "start (weekday)", "power"),
        *("area & age", "start (weekday) & power"),
    ]
    assert_allclose(tariff.explain(X)[:, 1], first.explain(X)[:, 1] + second.explain(X)[:, 1])
    assert "Multiplied a model of 'claims' by a model of 'amount'" in str(tariff)
    assert_allclose([term.counts.sum() for term in tariff.terms], 2000)


def test_sql_gives_the_product(database):
    query = frequency().multiply(severity()).to_sql(dialect=database.dialect)
    assert_allclose(database.run(query, X)["prediction"], EXPECTED, rtol=1e-9)


def test_an_amount_for_each_claim_may_have_the_claims_as_its_exposure():
    per_claim = replace(frequency(), info={"target": "amount"})
    counts = replace(frequency(), info={"target": "years"})
    rates = frequency().predict(X) / X["years"]
    assert_allclose(per_claim.multiply(counts).predict(X), rates**2 * X["years"])


def test_a_tariff_needs_no_claims_to_quote_and_has_the_amount_as_its_target(tmp_path):
    own = tuple(replace(f, name="claims") if f.name == "years" else f for f in frequency().features)
    per_claim = replace(frequency(), features=own, exposure="claims", info={"target": "cost"})
    frequency().multiply(per_claim).rebase().save(tmp_path / "tariff.json")
    tariff = load(tmp_path / "tariff.json")
    assert_allclose(tariff.predict(X), frequency().predict(X) ** 2 / X["years"])
    assert tariff.info["target"] == "cost"


def test_refusals_name_the_cause():
    with pytest.raises(ValueError, match="Both models have an exposure"):
        frequency().multiply(frequency())
    with pytest.raises(ValueError, match="second model's terms add up"):
        frequency().multiply(replace(severity(), link="identity", loss={"name": "squared"}))
    with pytest.raises(ValueError, match="without column names"):
        frequency().multiply(replace(severity(), match_by_name=False))
    power, *others = severity().features
    renamed = replace(others[0], name="x"), replace(others[1], name="start")
    with pytest.raises(ValueError, match="'start' is date in one model, and numeric"):
        frequency().multiply(replace(severity(), features=(power, *renamed, others[2])))


def test_the_command_multiplies_and_then_rebases(tmp_path):
    first, second, out = (tmp_path / f"{name}.json" for name in "abc")
    frequency().save(first), severity().save(second)
    run("edit", first, "--multiply", second, "--bases", "AREA=b", "-o", out)
    assert_allclose(load(out).predict(X), EXPECTED)
    assert not np.any(load(out).explain(X[X["area"] == "B"])[:, 0])
