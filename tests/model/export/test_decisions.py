"""Reason codes, thresholds and cut-offs, in Python and in SQL."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from model.kinds import model_of
from model.tariffs import frequency, policies
from support import HOSTILE, applicants, run

X = applicants(60, seed=1)[0]


def codes_for(model):
    """A term takes the code of its first column."""
    columns = [feature.name for feature in model.all_features]
    numbers = (columns.index(name.split(" & ")[0]) % 7 for name in model.term_names)
    return {name: (f"00{n}", HOSTILE[n]) for name, n in zip(model.term_names, numbers)}


def assert_same_reasons(found, wanted):
    names = [name for name in found if name.startswith("reason")]
    assert names == [name for name in wanted.columns if name in names] and len(names) >= 4
    for name in names:
        own = [None if pd.isna(each) else each for each in found[name]]
        assert own == pytest.approx(wanted[name].to_list(), abs=1e-9), name


def test_terms_with_one_code_add_up_to_one_reason():
    model = model_of("binary")
    codes = codes_for(model)
    found = model.reasons(X, direction="up", positive="bad", reason_codes=codes)
    against = pd.DataFrame(-model.explain(X), columns=[codes[n][0] for n in model.term_names])
    by_code = against.T.groupby(level=0).sum().T
    has_one = (by_code.max(axis=1) > 0.02).to_numpy()
    top = found.filter(has_one)
    assert top["reason_1"].to_list() == by_code.idxmax(axis=1)[has_one].tolist()
    np.testing.assert_allclose(top["reason_1_effect"], by_code.max(axis=1)[has_one])
    assert set(top.select("reason_1", "reason_1_text").rows()) <= set(codes.values())
    for wrong, message in [
        ({"age": "A"}, "codes lack"),
        (codes | {"age": ("001", "other words")}, "two different wordings"),
        (codes | {"age": None}, "needs a code"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.reasons(X, reason_codes=wrong)


@pytest.mark.parametrize(
    ("kind", "direction"), [("binary", "up"), ("sloped_poisson", None), ("multiclass", "down")]
)
def test_a_query_gives_pythons_reasons(database, kind, direction):
    model = model_of(kind)
    asked = {"direction": direction, "positive": "bad" if kind == "binary" else None}
    asked["reason_codes"] = codes_for(model) if direction else None
    found = database.run(model.to_sql(dialect=database.dialect, reasons=4, **asked), X)
    assert_same_reasons(found, model.reasons(X, count=4, **asked))


@pytest.mark.parametrize(("kind", "pdo"), [("binary", 2), ("survival", -2)])
def test_a_cards_query_agrees_where_points_tie(database, kind, pdo):
    options = {"horizon": 1} if kind == "survival" else {"positive": "bad"}
    card = model_of(kind).to_scorecard(pdo=pdo, **options)
    totals, reasons = card.points(X), card.reasons(X, count=3)
    cutoff = np.sort(totals)[30]
    assert (reasons["reason_1_effect"] == reasons["reason_2_effect"]).any()
    assert (reasons["reason_1_effect"] * pdo < 0).all()
    found = database.run(card.to_sql(dialect=database.dialect, cutoff=cutoff, reasons=3), X)
    assert_same_reasons(found, reasons)
    np.testing.assert_allclose(found["risk"], card.risk(totals), atol=1e-12)
    for accepted in found["accepted"], card.accepted(X, cutoff):
        np.testing.assert_array_equal(accepted, card.risk(totals) <= card.risk(cutoff))


def test_a_query_agrees_on_a_threshold_that_a_row_is_at(database):
    model = model_of("sloped_binary")
    chances = model.predict_proba(X)[:, 1]
    for threshold in 0, 1, chances.max(), chances[0], np.nextafter(chances[0], 0):
        found = database.run(model.to_sql(dialect=database.dialect, threshold=threshold), X)
        assert found["prediction"].tolist() == model.predict(X, threshold=threshold).tolist()
        np.testing.assert_array_equal(found["prediction"] == "good", chances > threshold + 1e-13)
    with pytest.raises(ValueError, match="two classes"):
        model_of("sloped_poisson").to_sql(threshold=0.5)


def test_the_commands_read_a_file_of_codes(tmp_path):
    model, path, file = model_of("binary"), tmp_path / "model.json", tmp_path / "codes.csv"
    model.save(path)
    codes = {name: (code, f"Why {code}") for name, (code, _) in codes_for(model).items()}
    lines = [(name, *own) for name, own in codes.items()]
    pd.DataFrame(lines, columns=["Term", "Code", "Text"]).to_csv(file, index=False)
    asked, rows = ("--reasons", 2, "--reason-codes", file, "--positive", "bad"), X.to_csv().encode()
    card = model.to_scorecard(positive="bad")
    for command, wanted in [
        ("scorecard", card.reasons(X, count=2, reason_codes=codes)),
        ("predict", model.reasons(X, count=2, positive="bad", reason_codes=codes)),
    ]:
        text = io.StringIO(run(command, path, "-", *asked, stdin=rows).out)
        assert_same_reasons(pd.read_csv(text, dtype={"reason_1": str, "reason_2": str}), wanted)
    assert "'Why 001'" in run("export", path, "--to", "sql", "--threshold", 0.2, *asked).out
    assert '"accepted"' in run("scorecard", path, "--to", "sql", "--cutoff", 500, *asked).out


def test_a_threshold_is_for_the_named_event_or_a_saved_cards(database):
    model, (rows, y) = model_of("binary"), applicants(60, seed=1)[:2]
    card = model.to_scorecard(positive="bad").to_model()
    for each, named in (model, {"positive": "bad"}), (card, {}):
        is_flagged = each.predict_proba(rows)[:, 0] > 0.3
        wanted = np.where(is_flagged, "bad", "good").tolist()
        query = each.to_sql(dialect=database.dialect, threshold=0.3, **named)
        assert list(database.run(query, rows)["prediction"]) == wanted
        assert each.predict(rows, threshold=0.3, **named).tolist() == wanted
        metrics = each.evaluate(rows, y, threshold=0.3, **named)["metrics"]
        assert metrics["sensitivity"] == pytest.approx(is_flagged[np.asarray(y) == "bad"].mean())
    assert card.reasons(rows, direction="up").equals(
        card.reasons(rows, direction="up", positive="bad")
    )
    with pytest.raises(ValueError, match="must know which class is the event"):
        replace(model, diagnostics={}, info={"base_rate": 0.8}).to_sql(threshold=0.3)


def test_a_rare_level_is_told_by_its_line():
    model = frequency()
    values = model.terms[0].values.copy()
    for value, text in (values[1, 0], "one of C | (other)"), (9, "counted as (other)"):
        values[-1] = value
        one = replace(model, terms=(replace(model.terms[0], values=values.copy()),))
        found = one.reasons(policies(1).assign(area="E"), direction="up" if value > 0 else "down")
        assert found["reason_1_text"].item() == f"area is E ({text})"


def test_effects_are_compared_on_one_base_and_toward_the_event():
    model, (rows, y) = model_of("binary"), applicants(60, seed=1)[:2]
    card, based = model.to_scorecard(positive="bad"), model.rebase()
    cells = model.compare(based, rows, y, positive="bad", n_bootstraps=0).cells
    np.testing.assert_allclose(cells["this"], cells["other"], atol=1e-9)
    assert cells["this"][0] == pytest.approx(-based.intercept[0])
    assert set(card.to_model().compare(card, rows, y, n_bootstraps=0)["difference"]) == {0}
