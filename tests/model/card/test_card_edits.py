"""Edits in points, and a survival model's card."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model.kinds import model_of
from support import applicants, hostile_table, run

import collaboost

X = applicants(400)[0]


def card_of(kind):
    options = {"horizon": 1} if kind == "survival" else {"positive": "bad"}
    return model_of(kind).to_scorecard(500, 10, 30, **options)


def first_line(card, term):
    return card.to_frame().filter(term=term).row(0)[1:3]


@pytest.mark.parametrize("kind", ["declared", "sloped_binary", "survival"])
def test_an_edited_card_saves_and_scores_with_exactly_its_points(kind, tmp_path):
    card = card_of(kind)
    cell, old = first_line(card, "owner")
    edited = card.set_cells("owner", {cell: old + 17}).set_cells("(base)", card.base_points - 5)
    wanted = card.points(X) + 17 * (X["owner"] == cell) - 5
    edited.save(tmp_path / "card.json")
    model = collaboost.load(tmp_path / "card.json")
    for own in edited, model.to_scorecard(), pickle.loads(pickle.dumps(edited)):
        np.testing.assert_array_equal(own.points(X), wanted)
        assert own.to_frame().equals(edited.to_frame())
    risks = 1 - model.predict_survival(X, [1]) if kind == "survival" else model.predict_proba(X)
    np.testing.assert_allclose(risks[:, 0], card.risk(wanted), atol=1e-12)
    assert f"from {old} to {old + 17} points" in str(edited)
    assert model.to_scorecard().to_model() is model


def test_points_go_through_a_spreadsheet_and_the_command_line(tmp_path):
    card, table, saved = card_of("declared"), tmp_path / "card.csv", tmp_path / "new.json"
    model_of("declared").save(model := tmp_path / "model.json")
    frame, (cell, old) = card.to_frame(), first_line(card, "owner")
    is_pair = pl.col("term") == "age & owner"
    frame.with_columns(points=pl.col("points") + 3 * is_pair).reverse().write_csv(table)
    np.testing.assert_array_equal(card.import_table(table).points(X), card.points(X) + 3)
    scale = "--points", 500, "--odds", 10, "--pdo", 30, "--positive", "bad"
    edits = "--import-table", table, "--set-cells", f"Owner: {cell} = {old - 4}"
    run("scorecard", model, *scale, *edits, "--to", "model", "-o", saved)
    scored = run("scorecard", saved, "-", stdin=X.to_csv(index=False).encode()).out
    wanted = card.points(X) + 3 - 4 * (X["owner"] == cell)
    np.testing.assert_array_equal(pd.read_csv(io.StringIO(scored))["points"], wanted)
    forgotten = run("scorecard", model, "--positive", "bad", *edits, fails=True)
    assert "500 points at 10 to 1, pdo 30" in forgotten.err


def test_edits_that_are_refused(tmp_path):
    card, table = card_of("declared"), tmp_path / "card.csv"
    for points, message in [
        ({"yes": 1.5}, "whole number"),
        ({"yes": "3"}, "whole number"),
        ({"yes": 10**6}, "implausible"),
        ({"(unseen)": 3}, "never saw"),
        ({"perhaps": 3}, "has no cell"),
    ]:
        with pytest.raises(ValueError, match=message):
            card.set_cells("owner", points)
    frame = card.to_frame()
    for changed, message in [
        (frame.with_columns(points=pl.col("points") + 0.5), "Row 2, column 'points'"),
        (frame.with_columns(points=pl.col("points") + 1), "must keep its 0"),
        (frame.head(-2), "Every row must stay"),
    ]:
        changed.write_csv(table)
        with pytest.raises(ValueError, match=message):
            card.import_table(table)


def test_a_survival_card_gives_the_risk_by_its_horizon():
    model = model_of("survival")
    card = model.to_scorecard(0, 9, -1000, horizon=1)
    risks = 1 - model.predict_survival(X, [1])[:, 0]
    np.testing.assert_allclose(card.risk(card.points(X)), risks, atol=1e-3)
    np.testing.assert_allclose(card.risk([0, 1000]), [0.1, 1 - 0.9**2])
    assert "Risk of the event by time = 1" in str(card)
    for own, options, message in [
        (model, {}, "horizon="),
        (model, {"horizon": 1e9}, "past the follow-up"),
        (model, {"horizon": -1}, "horizon must be"),
        (model, {"horizon": 1, "positive": 1}, "two classes"),
        (model_of("gentle"), {"horizon": 1}, "for a survival model"),
    ]:
        with pytest.raises(ValueError, match=message):
            own.to_scorecard(**options)


def test_a_notebook_shows_a_card_with_its_text_escaped():
    model = collaboost.GentleBoostClassifier(n_rounds=30).fit(*hostile_table()).model_
    card = model.to_scorecard(positive=model.classes[0])
    page = card._repr_html_()
    assert "<script" not in page and "&lt;script&gt;" in page
    risks = str(card).rpartition("\n\n")[2].splitlines()
    assert page.count("<tr>") == len(card.to_frame()) + len(risks)


def test_strata_become_lines_of_a_card():
    rng = np.random.default_rng(0)
    times = rng.exponential(np.where(X["owner"] == "yes", 3, 1) * 45 / X["age"])
    rows, y = X[["age", "owner"]], pd.DataFrame({"time": times, "event": True})
    estimator = collaboost.CollaboostSurvival(
        strata="owner", slopes=False, interactions=0, random_state=0
    )
    model = estimator.fit(rows, y).model_
    card = model.to_scorecard(0, 1, -1000, horizon=1)
    rows.loc[0, "owner"] = "never seen"
    with pytest.warns(collaboost.CollaboostWarning):
        wanted, totals = 1 - model.predict_survival(rows, [1])[:, 0], card.points(rows)
    np.testing.assert_allclose(card.risk(totals), wanted, atol=1e-3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(card)).points(X[1:]), totals[1:])


def test_a_card_that_is_saved_with_rows_has_a_psi_for_its_total(tmp_path):
    card, y, saved = card_of("sloped_binary"), applicants(400)[1], tmp_path / "card.json"
    card.save(saved)
    X.assign(outcome=y).to_csv(data := tmp_path / "rows.csv", index=False)
    run("scorecard", saved, data, "--target", "outcome", "--to", "model", "-o", tmp_path / "2.json")
    model, totals = collaboost.load(tmp_path / "2.json"), card.points(X)
    np.testing.assert_array_equal(model.to_scorecard().points(X), totals)
    assert model.drift(X)["psi"][-1] == pytest.approx(0, abs=1e-9)
    assert model.drift(X[totals > np.median(totals)])["psi"][-1] > 1

    card.save(saved, X[:45], y[:45])
    (bands,) = collaboost.load(saved).diagnostics["distributions"]["scores"]
    assert min(bands["weights"]) >= 10 and sum(bands["weights"]) == 45
    with pytest.raises(ValueError, match="too few"):
        card.save(saved, X[:15], y[:15])
