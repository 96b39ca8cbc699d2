"""Columns that keep a term whatever their evidence."""

import numpy as np
import polars as pl
import pytest

from collaboost import CollaboostRegressor, CollaboostWarning, load, sites
from collaboost._cli.main import main

RNG = np.random.default_rng(1)
ARM, (AGE, SIZE) = np.arange(600) % 3, RNG.normal(size=(2, 600))
X = pl.DataFrame({"arm": np.array(["a", "b", "c"])[ARM], "age": AGE, "size": SIZE, "one": 1})
Y = (SIZE > 0) * 3 + 0.1 * (ARM == 2) + RNG.normal(size=600)


def regressor(**options):
    return CollaboostRegressor(interactions=0, random_state=0, **options)


def effects_of_arms(model):
    scores = model.predict(X[[0, 0, 0]].with_columns(arm=pl.Series(["a", "b", "c"])))
    return scores[1:] - scores[0]


def test_each_arm_gets_its_least_squares_effect(tmp_path):
    assert regressor().fit(X, Y).model_.term_names == ["size"]
    X.with_columns(y=Y).write_csv(data := tmp_path / "trial.csv")
    flags = "--target y --interactions 0 --required-columns Arm -o"
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(data), *flags.split(), str(tmp_path / "model.json")])
    design = np.c_[ARM == 1, ARM == 2, SIZE > 0, np.ones(600)]
    expected = np.linalg.lstsq(design, Y, rcond=None)[0][:2]
    np.testing.assert_allclose(effects_of_arms(load(tmp_path / "model.json")), expected, atol=0.01)


@pytest.mark.parametrize("limit", [{"max_cells": 5}, {"max_terms": 2, "simplify": False}])
def test_a_limit_takes_stronger_terms_first(limit):
    model = regressor(required_columns=["arm", 1], **limit).fit(X, Y).model_
    assert model.term_names == ["arm", "age"]
    assert model.terms[0].n_cells == 3 and model.n_cells <= limit.get("max_cells", np.inf)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required_columns": "arm"}, "must be a list"),
        ({"required_columns": ["arms"]}, "Did you mean 'arm'"),
        ({"required_columns": ["one"], "exposure": "one", "loss": "poisson"}, "the exposure"),
        ({"required_columns": ["arm", "age"], "max_cells": 4}, "max_cells=4 .* 5 cells"),
        ({"required_columns": ["arm", "age"], "max_terms": 1}, "max_terms=1 .* 2 terms"),
    ],
)
def test_what_cannot_be_met_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        regressor(**options).fit(X, np.abs(Y))


def test_a_column_of_one_value_gets_a_warning():
    with pytest.warns(CollaboostWarning, match="'one', which can have no effect"):
        regressor(required_columns=["one"]).fit(X, Y)


def test_sites_are_sent_nothing():
    site = sites.Site(X, Y)
    with pytest.raises(ValueError, match="cannot train across sites"):
        sites.fit(regressor(required_columns=["arm"]), {"leeds": site})
    assert site.log == []
