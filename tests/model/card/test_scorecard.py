"""Points, and reasons with a direction."""

import io
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from model.kinds import model_of
from support import accounts, applicants, hostile_table, run

from collaboost import CollaboostClassifier, GentleBoostClassifier

X, y, _ = accounts(3000)


@pytest.fixture(scope="module")
def model():
    options = {"special_values": {"months": [-9, 50, 999.9]}, "cuts": {"age": [25, 40, 60]}}
    return CollaboostClassifier(**options, interactions=0, random_state=0).fit(X, y).model_


@pytest.mark.parametrize("kind", ["binary", "declared", "wclb"])
@pytest.mark.parametrize(("points", "odds", "pdo"), [(600, 20, 20), (0, 1, -2), (500, 50, 100)])
def test_totals_follow_the_scale_within_the_stated_rounding(kind, points, odds, pdo):
    model, rows = model_of(kind), applicants(400)[0]
    for index, positive in enumerate(model.classes.tolist()):
        card = model.to_scorecard(points, odds, pdo, positive=positive)
        chances = model.predict_proba(rows)
        exact = points + pdo * np.log2(chances[:, 1 - index] / chances[:, index] / odds)
        errors = card.points(rows) - exact
        assert card.points(rows).dtype == np.int64
        assert np.abs(errors).max() <= card.rounding_error.largest + 1e-6
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(card.rounding_error.typical, rel=0.35)
        assert card.risk([points, points + pdo]) == pytest.approx(
            [1 / (1 + odds), 1 / (1 + 2 * odds)]
        )
    assert pickle.loads(pickle.dumps(card)).to_frame().equals(card.to_frame())


def test_the_printed_card_gives_the_totals_and_the_training_rates(model):
    card = model.to_scorecard()
    table = card.to_frame().to_pandas().set_index("term")
    bands = pd.Series(y).groupby(pd.cut(X["age"], [0, 25, 40, 60, 99]), observed=True)
    np.testing.assert_allclose(table.loc["age", "rows"], bands.size())
    np.testing.assert_allclose(table.loc["age", "event_rate"], bands.mean(), atol=1e-7)
    flipped = model.to_scorecard(positive=0).to_frame().filter(term="age")
    np.testing.assert_allclose(flipped["event_rate"], 1 - bands.mean(), atol=1e-7)
    points = table.set_index("cell", append=True)["points"]
    region = next(cell for cell in table.loc["region", "cell"] if "north" in cell)
    by_hand = points["months", "code -9"] + points["age", "above 60"] + points["region", region]
    row = pd.DataFrame({"months": [-9], "age": 61, "region": "north"})
    assert card.points(row) == card.base_points + by_hand
    risks = dict(card.risk_table().rows())
    assert risks[card.points(row)[0]] == pytest.approx(model.predict_proba(row)[0, 1], abs=0.02)
    assert set(card.points(X)) <= set(risks) and "Rounding changes" in str(card)


def test_rounding_never_adds_lines():
    banded = CollaboostClassifier(interactions=3, max_cells=40, slopes=False, random_state=0)
    model = banded.fit(X, y).model_
    assert all(len(model.to_scorecard(pdo=n).to_frame()) <= model.n_cells + 2 for n in (2, 5, 20))


def test_what_has_no_scorecard(model):
    for own, options, message in [
        (model_of("multiclass"), {}, "two classes"),
        (model_of("squared"), {}, "two classes"),
        (CollaboostClassifier().fit(X, y, offset=y / 10).model_, {}, "offset"),
        (model, {"pdo": 0}, "other than 0"),
        (model, {"odds": 0}, "above 0"),
        (model, {"positive": "bad"}, "neither of 0 and 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            own.to_scorecard(**options)
    assert "(base)" in str(model.drop_terms(model.term_names).to_scorecard())


def test_a_card_keeps_text_from_running_in_a_spreadsheet(tmp_path):
    model = CollaboostClassifier(simplify=False).fit(*hostile_table()).model_
    card = model.to_scorecard(positive=model.classes[1])
    card.to_csv(tmp_path / "card.csv")
    texts = pd.read_csv(tmp_path / "card.csv")[["term", "cell"]].stack().dropna()
    assert "'=SUM(A1)" in set(texts) and not texts.str.match("[=@]").any()


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
@pytest.mark.parametrize("kind", ["binary", "poisson", "calendar", "multiclass"])
def test_reasons_push_only_the_way_asked(kind, direction, sign):
    model, rows = model_of(kind), applicants(200, seed=1)[0]
    effects = model.explain(rows)
    if kind == "multiclass":
        effects = effects[np.arange(200), :, model.predict(rows)]
    expected = -np.sort(-sign * effects, axis=1)[:, :5]
    event = {"positive": "good"} if kind == "binary" else {}
    found = model.reasons(rows, count=5, direction=direction, **event).to_pandas()
    pushes = sign * found.filter(regex="_effect").to_numpy()
    counts = expected > 0 if model.classes is None else np.round(expected * 20 / np.log(2)) > 0
    np.testing.assert_array_equal(pushes, np.where(counts, expected, np.nan))
    assert (found.filter(regex="_text").isna().to_numpy() == np.isnan(pushes)).all()


def test_no_reason_is_a_line_of_0_points(model):
    middle = "above 40, up to 60"
    level = model.set_cells("age", dict.fromkeys(["up to 25", "above 25, up to 40"], 0.0))
    slight = level.set_cells("age", {middle: 0.015, "above 60": 0.0})
    assert "age" not in slight.to_scorecard().to_frame()["term"]
    for direction in "up", "down":
        named = slight.reasons(X, direction=direction).select("^reason_.$").to_numpy()
        assert "months" in named and "age" not in named


@pytest.mark.parametrize(
    "learner",
    [
        CollaboostClassifier(random_state=0),
        CollaboostClassifier(class_weight="balanced", random_state=0),
        GentleBoostClassifier(n_rounds=20),
    ],
    ids=["default", "balanced", "gentle"],
)
def test_an_event_that_is_the_commoner_of_two_words_must_be_named(learner):
    rows, is_bad = X[:900], (y[:900] == 1) & (np.arange(900) % 2 == 0)
    model = learner.fit(rows, np.where(is_bad, "bad", "good")).model_
    for own in model, model.drop_terms(model.term_names[-1]):
        for ask in own.to_scorecard, partial(own.reasons, rows, direction="up"):
            with pytest.raises(ValueError, match="positive='bad' or positive='good'"):
                ask()
    points = model.to_scorecard(positive="bad").points(rows)
    assert points[is_bad].mean() < points[~is_bad].mean()
    against = model.reasons(rows, direction="up", positive="bad")
    toward_good = model.reasons(rows, direction="down", positive="good")
    assert against["reason_1_text"].equals(toward_good["reason_1_text"])
    assert against["reason_1_effect"].equals(-toward_good["reason_1_effect"])
    assert against["reason_1_effect"].min() > 0 and model.reasons(rows).height == 900
    assert replace(model, info=model.info | {"positive": "good"}).to_scorecard().positive == "good"
    for labels, event in (np.where(is_bad, "yes", "no"), "yes"), (1 - is_bad, 1):
        assert learner.fit(rows, labels).model_.to_scorecard().positive == event


def test_reasons_name_the_value_and_its_band(model):
    rows = pd.DataFrame({"months": [-9, np.nan], "age": [23, 30], "region": "north"})
    found = model.reasons(rows, direction="up").to_pandas().filter(regex="_text")
    assert found.loc[0].tolist()[:2] == ["months is -9 (a special code)", "age is 23 (up to 25)"]
    assert {"months is missing", "age is 30 (above 25, up to 40)"} < set(found.loc[1])
    grouped = CollaboostClassifier(max_cells=2).fit(X[["region"]], y).model_
    texts = grouped.reasons(rows, direction="up")["reason_1_text"]
    assert texts[0] == "region is north (one of east | north)"
    pairs = model_of("binary").reasons(applicants(50)[0], count=1, direction="up", positive="good")
    texts = pairs.filter(reason_1="age & owner")["reason_1_text"]
    assert len(texts) and texts.str.contains(r"^age is \d+ \(.+\) and owner is (yes|no)$").all()


def test_on_the_command_line(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.json")
    X.assign(id=X.index).to_csv("rows.csv", index=False)
    card, scale = model.to_scorecard(500, 10, 40, positive=0), ("--points", 500, "--odds", 10)
    command = "scorecard", "m.json", *scale, "--pdo", 40, "--positive", "0"

    def table(*arguments):
        return pd.read_csv(io.StringIO(run(*arguments).out))

    assert (
        run(*command).out == f"{card}\n"
        and run(*command, "--to", "sql").out == f"{card.to_sql()}\n"
    )
    assert table(*command, "--to", "csv")["points"].tolist() == card.to_frame()["points"].to_list()
    np.testing.assert_allclose(table(*command, "--to", "risks"), card.risk_table())
    scored = table(*command, "rows.csv", "--keep", "id")
    assert list(scored) == ["id", "points", "risk"] and (scored["points"] == card.points(X)).all()
    reasons = table("predict", "m.json", "rows.csv", "--reasons", 1, "--direction", "down")
    expected = model.reasons(X, count=1, direction="down")["reason_1_text"].fill_null("")
    assert reasons["reason_1_text"].fillna("").tolist() == expected.to_list()
