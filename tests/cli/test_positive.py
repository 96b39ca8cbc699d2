"""`train --positive`, for labels such as bad and good, whose event comes first in sorted order."""

import pickle
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from support import run

from collaboost import load

RNG = np.random.default_rng(0)
X = pd.DataFrame({"debt": RNG.integers(0, 10, 800), "age": RNG.normal(40, 9, 800)})
IS_BAD = RNG.logistic(size=800) < 0.6 * X["debt"] - 4
LABELS = np.where(IS_BAD, "bad", "good")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=LABELS).to_csv("words.csv", index=False)
    X.assign(y=IS_BAD.astype(int)).to_csv("coded.csv", index=False)


def train(name, *options, fails=False):
    return run("train", f"{name}.csv", "--target", "y", "-o", f"{name}.json", *options, fails=fails)


@pytest.mark.parametrize(
    "options",
    [
        ("--increasing", "debt", "--class-weight", "{bad}=2", "--validation", "{file}"),
        ("--method", "gentle"),
    ],
)
def test_it_trains_as_if_the_event_were_coded_1(options):
    as_words = [each.format(bad="bad", file="words.csv") for each in options]
    as_coded = [each.format(bad=1, file="coded.csv") for each in options]
    printed = train("words", "--positive", "Bad", *as_words).out
    expected = train("coded", *as_coded).out
    assert printed.replace("= bad", "= 1").replace("words", "coded") == expected
    model = pickle.loads(pickle.dumps(load("words.json")))
    assert model.classes.tolist() == ["good", "bad"]
    np.testing.assert_array_equal(model.predict_proba(X), load("coded.json").predict_proba(X))


def test_every_use_of_the_model_follows_it():
    train("words", "--positive", "bad", "--interactions", 0)
    train("coded", "--interactions", 0)
    for name in "words", "coded":
        run("edit", f"{name}.json", "--base-rate", 0.4, "-o", "edited.json")
        Path("edited.json").replace(f"{name}.json")
    for command in ("evaluate", "--json", "--threshold", 0.2), ("scorecard",):
        words, coded = (run(*command, f"{n}.json", f"{n}.csv").out for n in ("words", "coded"))
        assert words == coded
    risks, model = load("coded.json").predict_proba(X)[:, 1], load("words.json")
    run("predict", "words.json", "words.csv", "--threshold", 0.2, "-o", "out.csv")
    assert ((pd.read_csv("out.csv")["prediction"] == "bad") == (risks > 0.2)).all()
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("data", connection)
        scored = pd.read_sql(model.to_sql("data"), connection)
    np.testing.assert_allclose(scored["probability_bad"], risks)
    graph = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    inputs = {each.name: X[each.name].to_numpy(float) for each in graph.get_inputs()}
    for predicted in scored["prediction"], graph.run(["prediction"], inputs)[0]:
        assert ((predicted == "bad") == (risks > 0.5)).all()


def test_train_says_which_class_is_the_event_and_refuses_a_slip():
    assert "The event is 'good'. If it should be 'bad'" in train("words").err
    assert "the labels are 'bad'" in train("words", "--positive", "bda", fails=True).err
    refused = train("coded", "--positive", 1, "--task", "regression", fails=True)
    assert "two classes" in refused.err


def test_the_first_screen_of_a_report_is_about_one_class(tmp_path):
    train("words", "--interactions", 0, "--max-cells", 2, "--no-slopes")
    X.assign(y=LABELS)[:300].to_csv("new.csv", index=False)
    options = "--positive", "bad", "--n-bootstraps", 0, "--max-terms", 0
    run("report", "words.json", "new.csv", *options, "-o", "r.html")
    summary = (tmp_path / "r.html").read_text().partition("</section>")[0]
    assert "probability of y = bad" in summary and "rate of y = bad" in summary
    raises, lowers = re.findall('<td class="cell">(above|up to)', summary)
    assert (raises, lowers) == ("above", "up to")
