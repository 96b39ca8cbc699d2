"""What `model.terms` holds, and how a term evaluates itself."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from model.kinds import FIRST_KINDS, KINDS, model_of
from model.slopes import SLOPED_KINDS, encoded, sloped_model
from support import applicants

from collaboost import load
from collaboost._features.feature import Feature
from collaboost._model import scoring
from collaboost._model.axes import KnotAxis
from collaboost._model.terms import Term
from collaboost._model.text.model_text import term_lines

STORED = Path(__file__).parent / "released" / "v1"
X = applicants(300, seed=5)[0].assign(purpose=lambda X: X["purpose"].mask(X.index < 5, "boat"))
NUMBER = Feature("x", "numeric", has_missing=True, special=(-9.0,))


def curve(knots, values, counts=None):
    axis = KnotAxis(0, np.array(knots), NUMBER.special)
    return Term((axis,), np.array(values, float)[:, None], counts and np.array(counts, float))


@pytest.mark.parametrize(
    ("knots", "expected"),
    [
        ([0, 10, 20, 40], [1, 1, 1, 1.5, 2, 3, 4, 6, 8, 8]),
        ([0, 10, 10, 20], [1, 1, 1, 1.5, 2, 6, 8, 8, 8, 8]),
        ([0, 0, 20, 20], [1, 1, 1, 2.5, 3, 3.5, 4, 8, 8, 8]),
    ],
)
def test_a_term_is_straight_between_knots_and_flat_beyond(knots, expected):
    values = np.array([-np.inf, -1, 0, 5, 10, 15, 20, 30, 40, np.inf, -9, np.nan])
    found = curve(knots, [1, 2, 4, 8, 50, 60]).evaluate([NUMBER], values[:, None])
    assert found[:, 0].tolist() == [*expected, 50, 60]


def test_a_row_between_knots_counts_in_both():
    term, values = curve([0, 10], [0] * 4), np.array([[2.5], [10], [99], [-9], [np.nan]])
    weights = term.sum_weights(term.locate([NUMBER], values), np.array([4.0, 1, 2, 5, 6]))
    assert weights.tolist() == [3, 4, 5, 6]


def test_every_knot_is_a_cell_and_a_value_that_it_shares_is_not():
    assert curve([0, 1, 2], [1, 1, 2, 3, 4], [5, 0, 5, 5, 5]).n_cells == 5
    assert curve([0, 1, 2], [1, 1, 2, 3, 3], [5, 0, 5, 5, 5]).n_cells == 4
    assert curve([0, 1, 2], [1, 1, 2, 0, 2], [5, 0, 5, 0, 5]).n_cells == 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore:Column '.*' has")
def test_the_terms_alone_give_the_scores(kind):
    model = model_of(kind)
    values = encoded(model.all_features, X)
    effects = np.stack([term.evaluate(model.all_features, values) for term in model.terms], 1)
    np.testing.assert_array_equal(effects.reshape(model.explain(X).shape), model.explain(X))
    scores = (model.intercept + effects.sum(axis=1)).squeeze()
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-12)


@pytest.mark.parametrize("kind", SLOPED_KINDS)
@pytest.mark.filterwarnings("ignore:Column '.*' has")
def test_the_kernel_its_python_and_the_term_give_the_same_bits(kind, monkeypatch):
    model = sloped_model(kind, seed=1)
    for index, term in enumerate(model.terms):
        alone = replace(model, terms=(term,), intercept=0 * model.intercept)
        np.testing.assert_array_equal(alone.decision_function(X), model.explain(X)[:, index])
    compiled = model.decision_function(X)
    monkeypatch.setattr(scoring, "add_slopes", scoring.add_slopes.__wrapped__)
    np.testing.assert_array_equal(model.decision_function(X), compiled)


def test_points_of_a_pair_that_share_a_value_share_a_line():
    model = sloped_model("sloped_poisson")
    pair = model.terms[model.term_names.index("age & income")]
    values = pair.values.copy()
    values[0, 1] = values[1, 0] = values[0, 0]
    values[2, -1] = values[1, -1] = values[1, -2]
    model = replace(model, terms=(replace(pair, values=values, counts=None),))
    ((_, lines),) = term_lines(model)
    assert len(lines) == model.n_cells and sum("; or " in line.cell for line in lines) == 2


@pytest.mark.filterwarnings("ignore:Column '.*' has")
def test_features_are_the_columns_and_calendar_features_follow_them():
    model = model_of("calendar")
    assert [feature.name for feature in model.features] == list(X)
    assert model.all_features == (*model.features, *model.calendar_features)
    term = model.terms[index := model.term_names.index("opened (weekday)")]
    weekday = model.all_features[term.features[0]]
    cells = term.axes[0].groups[[weekday.levels.index(day) for day in X["opened"].dt.day_name()]]
    np.testing.assert_array_equal(term.values[cells, 0], model.explain(X)[:, index])


@pytest.mark.parametrize("kind", FIRST_KINDS)
def test_a_file_of_version_1_shows_what_it_holds(kind, tmp_path):
    document = json.loads((STORED / f"{kind}.json").read_text())
    load(STORED / f"{kind}.json").save(tmp_path / "migrated.json")
    model = load(tmp_path / "migrated.json")
    assert [f.cuts.tolist() for f in model.features] == [
        f.get("cuts", []) for f in document["features"]
    ]
    stored = zip(model.terms, document["terms"], document["diagnostics"].pop("terms"), strict=True)
    for term, entry, extras in stored:
        assert list(term.features) == entry["features"]
        # By each feature's cells. Only levels can be unseen.
        own = [model.features[index] for index in term.features]
        sizes = [f.n_cells - (f.kind != "categorical") for f in own]
        now = [a.cell_numbers(f)[:n] for a, f, n in zip(term.axes, own, sizes)]
        then = [places[:n] for places, n in zip(entry.get("axes", [range(sizes[0])]), sizes)]
        for name, table in {"values": entry["values"], **extras}.items():
            found = getattr(term, name)[np.ix_(*now)]
            np.testing.assert_array_equal(found, np.array(table)[np.ix_(*then)])
    assert (model.info, model.diagnostics) == (document["info"], document["diagnostics"])


@pytest.mark.parametrize("remake", [lambda model: model, copy.deepcopy])
def test_writing_into_a_term_is_refused(remake):
    model = remake(model_of("sloped_binary"))
    term, pair = model.terms[0], remake(model.terms[-1])
    bands, knots = pair.axes
    cuts = model.features[bands.feature].cuts
    for table in term.values, term.counts, pair.values, bands.cuts, knots.knots, cuts:
        with pytest.raises(ValueError, match="read-only"):
            table[...] = 0
    with pytest.raises(AttributeError):
        term.values = None


def test_a_term_does_not_follow_the_array_that_it_was_made_from():
    term = model_of("binary").terms[0]
    values = term.values.copy()
    built = replace(term, values=values)
    values[...] = 0
    np.testing.assert_array_equal(built.values, term.values)
