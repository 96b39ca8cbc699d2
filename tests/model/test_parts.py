"""Programs that read a model's parts, or build a model from them, as release 0.1 allowed."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from model.kinds import FIRST_KINDS, KINDS, model_of
from support import applicants

from collaboost import AdditiveModel, CollaboostClassifier, load

pytestmark = pytest.mark.filterwarnings("ignore::collaboost.CollaboostWarning")
STORED = Path(__file__).parent / "released" / "v1"
X = applicants(300, seed=5)[0].assign(purpose=lambda X: X["purpose"].mask(X.index < 5, "boat"))


def cells_by_hand(feature):
    column = X[feature.name]
    if feature.kind == "categorical":
        cell_of = {level: cell for cell, level in enumerate(feature.levels)}
        cells = [cell_of.get(level, feature.n_cells - 1) for level in column]
    else:
        numbers = column.astype("datetime64[us]").astype(int) if feature.kind == "date" else column
        cells = np.searchsorted(feature.cuts, numbers.astype(float))
        for cell, code in enumerate(feature.special, len(feature.cuts) + 1):
            cells[numbers == code] = cell
    return np.where(column.isna(), feature.missing_cell, cells)


@pytest.mark.parametrize("kind", [*(kind for kind in KINDS if kind != "calendar"), "defaults"])
def test_values_and_cuts_alone_give_the_scores(kind):
    defaults = CollaboostClassifier(random_state=0)
    model = defaults.fit(*applicants(3000)[:2]).model_ if kind == "defaults" else model_of(kind)
    cells, scores = list(map(cells_by_hand, model.features)), model.intercept
    for term in model.terms:
        if len(term.features) == 1:
            assert len(term.values) == model.features[term.features[0]].n_cells
            scores = scores + term.values[cells[term.features[0]]]
            np.testing.assert_array_equal(term.lookup(cells), term.values[cells[term.features[0]]])
        else:
            (first, second), (down, across) = term.features, term.axes
            scores = scores + term.values[down[cells[first]], across[cells[second]]]
    np.testing.assert_allclose(scores.squeeze(), model.decision_function(X), atol=1e-9)


def test_a_program_that_knows_no_calendar_terms_is_right_or_fails():
    model = model_of("calendar")
    assert [feature.name for feature in model.features] == list(X)
    names = [" & ".join(model.features[i].name for i in term.features) for term in model.terms]
    assert names == model.term_names
    term = model.terms[names.index("opened (weekday)")]
    weekday = model.features[term.features[0]]
    cells = [weekday.levels.index(day) for day in X["opened"].dt.day_name()]
    effects = model.explain(X)[:, names.index("opened (weekday)")]
    np.testing.assert_array_equal(term.values[cells, 0], effects)
    with pytest.raises(IndexError):
        term.lookup(list(map(cells_by_hand, model.features)))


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
        assert {name: getattr(term, name).tolist() for name in extras} == extras
        assert (list(term.features), term.values.tolist()) == (entry["features"], entry["values"])
        assert [axis.tolist() for axis in term.axes] == entry.get(
            "axes", [list(range(len(term.values)))]
        )
    assert (model.info, model.diagnostics) == (document["info"], document["diagnostics"])


@pytest.mark.parametrize("kind", ["wclb", "binary", "multiclass", "poisson", "calendar"])
def test_a_model_from_the_parts_of_another(kind, tmp_path):
    model = model_of(kind)
    halved = replace(model.terms[-1], values=model.terms[-1].values / 2)
    built = AdditiveModel(
        features=model.features,
        terms=(model.terms[0], halved),
        intercept=model.intercept,
        link=model.link,
        classes=model.classes,
        match_by_name=True,
    )
    built.save(tmp_path / "model.json")
    effects = model.explain(X)
    for each in built, load(tmp_path / "model.json"):
        expected = model.intercept + effects[:, 0] + effects[:, -1] / 2
        np.testing.assert_allclose(each.decision_function(X), expected, atol=1e-12)


def test_terms_follow_features_whose_cuts_were_changed():
    model = model_of("binary")
    amount = model.features[0]
    in_cents = replace(amount, cuts=amount.cuts * 100, range=(0, 1e7))
    changed = replace(model, features=(in_cents, *model.features[1:]))
    scores = changed.decision_function(X.assign(amount=X["amount"] * 100))
    np.testing.assert_array_equal(scores, model.decision_function(X))


def test_parts_that_do_not_fit_are_refused():
    model = model_of("binary")
    term = model.terms[0]
    for wrong in (
        {"values": term.values[:2]},
        {"values": term.values.repeat(2, 1)},
        {"features": (9,)},
    ):
        with pytest.raises(ValueError, match="term|table"):
            replace(model, terms=(replace(term, **wrong),)).predict(X)


@pytest.mark.parametrize("remake", [lambda model: model, copy.deepcopy])
def test_writing_into_a_term_is_refused(remake):
    model = remake(model_of("binary"))
    for term in model.terms[0], remake(model.terms[-1]):
        for table in term.values, term.counts, term.disagreement, *term.axes:
            with pytest.raises(ValueError, match="read-only"):
                table[...] = 0
        with pytest.raises(AttributeError):
            term.values = None
    with pytest.raises(ValueError, match="read-only"):
        model.features[0].cuts[0] = 0


def test_a_term_does_not_follow_the_array_that_it_was_made_from():
    model = model_of("binary")
    values = model.terms[0].values.copy()
    built = replace(model, terms=(replace(model.terms[0], values=values),))
    values[...] = 0
    np.testing.assert_array_equal(built.explain(X)[:, 0], model.explain(X)[:, 0])
