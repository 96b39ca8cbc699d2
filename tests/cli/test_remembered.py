"""The same rows give the same result by every road, and a model file holds none of their cells."""

import json
import sqlite3
import sys
from contextlib import closing
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import run

from collaboost import CollaboostSurvival, load
from collaboost._cli.output import check_output

RNG = np.random.default_rng(0)
X = RNG.integers(10, 99, 200)
Y = np.where(X + RNG.normal(0, 5, 200) > 55, "yes", "no")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, sep=",", **columns):
    pd.DataFrame(columns).to_csv(name, index=False, sep=sep)


def train(*options, fails=False):
    return run("train", "t.csv", "--target", "y", "-o", "m.json", *options, fails=fails)


def predict(text, *options, fails=False):
    outcome = run("predict", "m.json", "-", *options, stdin=text.encode(), fails=fails)
    return outcome.err if fails else outcome.out


def test_a_decimal_mark_is_remembered_and_a_file_may_not_contradict_it():
    write("t.csv", x=[f"{x}.000" for x in X], flat=1, y=Y)
    train("--decimal", ",")
    assert predict("x\n85.000") == predict("x\n85000") != predict("x\n85")
    for text in "x\n85.5", "x,flat\n85.000,1.5":
        assert "say --decimal point" in predict(text, fails=True)
    assert predict("x\n85.000", "--decimal", "point") == predict("x\n85")


def test_a_mark_that_training_found_is_not_reversed_in_silence():
    write("t.csv", ";", x=[f"{x}.000" for x in X], flat="1,5", y=Y)
    train()
    assert predict("x;id\n85.000;a") == predict("x\n85000.0")
    assert "--decimal" in predict("x\n85.000", fails=True)


@pytest.mark.parametrize("has_signs", [True, False])
def test_percentages_and_fractions_score_alike(has_signs):
    signed, fractions = [f"{x}%" for x in X], [str(x / 100) for x in X]
    trained, other = (signed, fractions) if has_signs else (fractions, signed)
    write("t.csv", x=trained, y=Y)
    train()
    assert predict("\n".join(["x", *other])) == predict("\n".join(["x", *trained]))
    assert "--percent 'x=fraction'" in predict(f"x\n{other[0]}", fails=True)
    assert predict(f"x\n{other[0]}", "--percent", "x=fraction") == predict(f"x\n{trained[0]}")


def test_powers_of_ten_are_read_as_in_training():
    write("t.csv", x=[f"{x / 50}M" if x > 50 else f"{20 * x}K" for x in X], y=Y)
    train()
    assert predict("x\n1.5M") == predict("x\n1500000") != predict("x\n1.5")


@pytest.mark.parametrize("flag", ["--weight", "--counts"])
def test_weights_and_counts_are_remembered(flag):
    events = np.array([20, 60, 120, 200])
    table = {"x": [1, 2, 3, 4] * 2, "y": [1] * 4 + [0] * 4}
    people = np.r_[events, 2000 - events]
    write("t.csv", **table, people=people)
    train(flag, "people")
    assert load("m.json").info["weights"] == "counts"

    def auc(name, *options):
        return json.loads(run("evaluate", "m.json", name, "--json", *options).out)["auc"]

    assert 0.65 < auc("t.csv") == pytest.approx(auc("t.csv", "--weight", "people"), rel=1e-12)
    assert auc("t.csv", "--no-weight") == 0.5
    assert "8,000 rows" in run("evaluate", "m.json", "t.csv", "--n-bootstraps", 0).out
    run("edit", "m.json", "--recalibrate", "t.csv", "-o", "new.json")
    risks = load("new.json").predict_proba(pd.DataFrame(table))[:, 1]
    assert np.average(risks, weights=people) == pytest.approx(0.05, abs=1e-4)
    run("drift", "m.json", "t.csv")
    write("moved.csv", x=[1, 2, 3, 4], people=[900, 50, 30, 20])
    assert run("drift", "m.json", "moved.csv", fails=True).code == 3
    write("renamed.csv", **table, n=people)
    assert "such as 'n'" in run("evaluate", "m.json", "renamed.csv", fails=True).err
    write("single.csv", **{name: np.repeat(own, people) for name, own in table.items()})
    assert auc("single.csv") == pytest.approx(auc("t.csv"))


def test_counts_must_be_whole():
    write("t.csv", x=X, y=Y, n=1.5)
    assert "Row 2, column 'n' is no count" in train("--counts", "n", fails=True).err


def test_late_entry_is_used_and_remembered():
    entry = RNG.uniform(0, 1, 200)
    y = pd.DataFrame({"time": entry + RNG.exponential(X / 50), "event": 1, "entry": entry})
    write("t.csv", x=X, y=y["time"], died=1, joined=entry)
    train("--event", "died", "--entry", "joined")
    rows, model = pd.DataFrame({"x": X}), load("m.json")
    expected = CollaboostSurvival(random_state=0).fit(rows, y).model_
    np.testing.assert_allclose(model.predict(rows), expected.predict(rows))
    found = json.loads(run("evaluate", "m.json", "t.csv", "--json").out)
    assert found == pytest.approx({"rows": 200, **model.evaluate(rows, y)["metrics"]})


def test_a_stray_cell_is_remembered_as_missing_but_not_stored():
    cells = ["ask Dr Quill", "7654321", "-999", *X[3:]]
    write("t.csv", x=cells, born="14/07/67", y=Y)
    assert "--missing 'x=ask Dr Quill'" in train("--latest-year", 2025, fails=True).err
    train("--latest-year", 2025, *(f"--missing=x={cell}" for cell in cells[:3]))
    stored = Path("m.json").read_text()
    assert "Quill" not in stored and "7654321" not in stored and "x=-999" in stored
    assert len(set(predict("\n".join(["x", "?", *cells[:3]])).splitlines()[1:])) == 1
    run("drift", "m.json", "t.csv")


def test_exports_take_the_codes_of_training_as_missing():
    import onnxruntime

    x, kind = np.where(X % 5 == 0, -999, X), np.array(["a", "b", "unk"])[X % 3]
    write("t.csv", x=x, kind=kind, y=np.where((x > 55) | (x < 0) | (kind == "unk"), "yes", "no"))
    train("--missing", "x=-999", "--missing", "unk", "--positive", "yes")
    expected = pd.read_csv(StringIO(run("predict", "m.json", "t.csv").out)).iloc[:, -1]
    points = pd.read_csv(StringIO(run("scorecard", "m.json", "t.csv").out))["points"]
    with closing(sqlite3.connect(":memory:")) as database:
        pd.read_csv("t.csv").to_sql("data", database)
        found = pd.read_sql(run("export", "m.json", "--to", "sql").out, database).iloc[:, -1]
        card = pd.read_sql(run("scorecard", "m.json", "--to", "sql").out, database)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert card["points"].tolist() == points.tolist()
    run("export", "m.json", "--to", "onnx", "-o", "m.onnx")
    graph = onnxruntime.InferenceSession("m.onnx")
    (chances,) = graph.run(["probabilities"], {"x": 1.0 * x, "kind": kind.astype(object)})
    np.testing.assert_allclose(chances[:, 1], expected, atol=1e-6)


def test_new_rows_need_only_the_columns_that_have_terms():
    write("t.csv", x=X, flat=1, y=Y)
    train()
    assert predict("x\n50") == predict("x,flat\n50,1")
    assert "lacks 1 column" in predict("flat\n1", fails=True)
    write("new.csv", x=X, flat=7)
    assert "has no term" in run("drift", "m.json", "new.csv").out


def test_a_card_and_reasons_ask_for_the_event_unless_training_chose_it():
    write("t.csv", x=X, y=np.where(X > 80, "bad", "good"))
    train()
    reasons = "x\n90", "--reasons", 1, "--direction", "up"
    assert "--positive" in run("scorecard", "m.json", fails=True).err
    assert "--positive" in predict(*reasons, fails=True)
    assert "x is 90" in predict(*reasons, "--positive", "bad")
    train("--positive", "good")
    assert "good" in run("scorecard", "m.json").out


def test_redirected_input_is_never_overwritten(monkeypatch):
    write("t.csv", x=X)
    with Path("t.csv").open() as stream, pytest.raises(ValueError, match="would be overwritten"):
        monkeypatch.setattr(sys, "stdin", stream)
        check_output(Path("t.csv"), "-")


def test_recalibrating_on_visits_stores_no_patients_time():
    rng = np.random.default_rng(0)
    x, who = rng.normal(size=200), np.arange(200).repeat(rng.integers(1, 15, 200))
    times, died = rng.exponential(500 / np.exp(x)).round(3), rng.random(200) < 0.5
    visits = {"x": x[who], "z": rng.normal(size=len(who)), "y": times[who], "died": died[who] * 1}
    write("t.csv", who=who, **visits)
    write("unnamed.csv", **visits)
    train("--event", "died", "--group", "who")

    def exact_times(*arguments):
        run("edit", "m.json", "-o", "new.json", "--recalibrate", *arguments)
        return np.isin(times, load("new.json").loss["times"]).sum()

    assert exact_times("t.csv") == 0 < exact_times("unnamed.csv", "--no-group")
    refused = run("edit", "m.json", "-o", "new.json", "--recalibrate", "unnamed.csv", fails=True)
    assert "Give groups, or --group" in refused.err
    assert "too narrow" in run("evaluate", "m.json", "unnamed.csv", "--n-bootstraps", 5).err
    assert "too narrow" not in run("evaluate", "m.json", "t.csv", "--n-bootstraps", 5).err
    model, frame = load("m.json"), pd.DataFrame(visits)
    y = frame[["y", "died"]].set_axis(["time", "event"], axis=1)
    assert not np.isin(times, model.recalibrate(frame, y, groups=who).loss["times"]).any()


@pytest.mark.parametrize(("system", "origin"), [(1900, "1899-12-30"), (1904, "1904-01-01")])
def test_a_spreadsheets_day_numbers_give_the_model_of_the_dates(system, origin):
    dates = pd.Timestamp("2023-01-02 06:00") + pd.to_timedelta(np.arange(200), "D")
    days, y = (dates - pd.Timestamp(origin)) / pd.Timedelta(days=1), dates.day_of_week > 4
    as_dates, as_days = f"StartDate\n{dates[4]}\n{dates[5]}", f"StartDate\n{days[4]}\n{days[5]}"
    write("t.csv", StartDate=dates, y=y)
    train()
    expected = predict(as_dates)
    assert "--serial-dates 'StartDate=1900'" in predict(as_days, fails=True)
    assert predict(as_days, "--serial-dates", f"StartDate={system}") == expected
    write("t.csv", StartDate=days, y=y)
    assert "--serial-dates 'StartDate=1900'" in train(fails=True).err
    train("--serial-dates", f"StartDate={system}")
    assert predict(as_days) == predict(as_dates) == expected


def test_numbers_that_could_be_days_stay_numbers():
    write("t.csv", pay=X + 45_000, due_date=X + 20_000, y=Y)
    assert "--serial-dates 'pay=1900'" in train("--serial-dates", "due_date=no").err
    assert [feature.kind for feature in load("m.json").features] == ["numeric"] * 2
