"""`collaboost sites`, in one process."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import additive, run

import collaboost
from collaboost import sites
from collaboost._cli.site_data import read_site
from collaboost._cli.site_options import HolderOptions
from collaboost.io._options import ReadOptions

FIT = ["sites", "fit", "leeds.csv", "york.csv", "--target", "y", "-o", "m.json"]


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = {}
    for seed, name in enumerate(["leeds", "york"]):
        X, y = additive(300, 3, seed)
        found[name] = pd.DataFrame(X.round(2), columns=list("abc")).assign(
            y=np.where(y, "ill", "well")
        )
    return found


def write(tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)


def fit(tables, *options, fails=False):
    write(tables)
    return run(*FIT, *options, fails=fails)


def test_the_command_gives_pythons_model_and_each_sites_log(tables):
    done = fit(tables, "--logs", "logs", "--increasing", "B", "--min-cell-size", 15)
    held = {n: sites.Site(t.drop(columns="y"), t["y"], min_cell_size=15) for n, t in tables.items()}
    estimator = collaboost.CollaboostClassifier(monotone={"b": 1}, min_cell_size=15)
    rows = tables["york"].drop(columns="y")
    np.testing.assert_allclose(
        collaboost.load("m.json").predict_proba(rows),
        sites.fit(estimator, held).predict_proba(rows),
        atol=1e-9,
    )
    assert "leeds " in done.out and "AUC" in done.out
    logged = [json.loads(line) for line in Path("logs/york.jsonl").read_text().splitlines()]
    assert logged[0]["kind"] == "introduction" and logged[2:] == held["york"].log[1:]
    written = Path("logs/york.txt").read_text()
    assert run("sites", "summary", "logs/york.jsonl").out == written
    assert written.count("The limits are") == written.count("at least 15 rows") == 1
    assert "AUC" in run("evaluate", "m.json", "york.csv", "--n-bootstraps", 0).out


def test_a_summary_states_each_change_of_the_limits(tables):
    write(tables)
    with Path("sent.jsonl").open("w") as log:
        for size in 10, 10, 25:
            holder = HolderOptions(target="y", min_cell_size=size)
            own = read_site("york.csv", holder, ReadOptions(), b"key")
            print(json.dumps(own.introduction), file=log)
    said = run("sites", "summary", "sent.jsonl").out
    assert re.findall(r"limits are at least (\d+) rows", said) == ["10", "25"]


def test_the_event_can_be_the_first_label(tables):
    fit(tables)
    usual = collaboost.load("m.json")
    done = fit(tables, "--positive", "ILL")
    model, rows = collaboost.load("m.json"), tables["york"].drop(columns="y")
    assert model.info["positive"] == "ill" and "y = ill" in done.out
    ill = [m.predict_proba(rows)[:, list(m.classes).index("ill")] for m in (model, usual)]
    np.testing.assert_allclose(*ill, atol=1e-3)


@pytest.mark.parametrize("options", ["--event died", "--loss poisson --exposure years"])
def test_other_outcomes(tables, options):
    rng = np.random.default_rng(0)
    for table in tables.values():
        if "event" in options:
            table["y"] = rng.exponential(np.exp(-table["a"]))
            table["died"] = (rng.random(300) < 0.8) * 1
        else:
            table["years"] = rng.uniform(0.5, 2, 300)
            table["y"] = rng.poisson(table["years"] * np.exp(table["a"] / 2))
    fit(tables, *options.split())
    assert collaboost.load("m.json").term_names[0] == "a"
    run("evaluate", "m.json", "york.csv", "--n-bootstraps", 0)


def test_an_option_may_name_a_column_that_one_site_lacks(tables):
    tables["york"]["note"] = tables["york"]["ward"] = np.arange(300) % 3
    fit(tables, "--ignore", "note", "--categorical", "ward", "--missing", "ward=0")
    model = collaboost.load("m.json")
    kinds = {feature.name: feature.kind for feature in model.features}
    assert "note" not in kinds and kinds["ward"] == "categorical"
    assert model.info["missing"] == ["ward=0"]
    assert "no column 'nte'" in fit(tables, "--ignore", "nte", fails=True).err


@pytest.mark.parametrize(("unit", "words"), [(" lb", "'lb'"), ("", "plain numbers")])
def test_another_unit_names_the_site_and_the_column(tables, unit, words):
    for table, own in zip(tables.values(), (" kg", unit)):
        table["c"] = table["c"].astype(str) + own
    said = fit(tables, fails=True).err
    assert f"Column 'c' is in 'kg' at 'leeds', and {words} at 'york'" in said


@pytest.mark.parametrize("york_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_model_remembers_only_what_all_files_share(tables, york_format):
    for table, own in zip(tables.values(), ("%d/%m/%Y", york_format)):
        table["seen"] = pd.date_range("2020-01-01", periods=300).strftime(own)
        table["c"] = table["c"].astype(str) + " kg"
    said, info = fit(tables).err, collaboost.load("m.json").info
    assert info["units"] == {"c": "kg"}
    if york_format == "%d/%m/%Y":
        assert info["date_orders"] == {"seen": "day-first"} and "remembers neither" not in said
    else:
        assert "date_orders" not in info
        assert "'seen' is read day-first at 'leeds', and month-first at 'york'" in said


def test_a_task_that_sites_would_judge_differently_is_asked_for(tables):
    for table, n_values in zip(tables.values(), (4, 20)):
        table["y"] = np.arange(300) % n_values
    said = fit(tables, fails=True).err
    assert "classification at 'leeds', and regression at 'york'. Say which with --task" in said


def test_a_fault_in_a_file_or_a_refusal_names_the_site(tables):
    said = fit(tables | {"york": tables["york"][:20]}, "--logs", "logs", fails=True).err
    assert "Site 'york' refused" in said and "too few rows" in Path("logs/york.txt").read_text()
    tables["york"]["a"] = ["tall", *tables["york"]["a"][1:]]
    assert "Site 'york': Row 2, column 'a'" in fit(tables, fails=True).err
    assert not Path("m.json").exists()


def test_a_faulty_row_is_named_to_the_holder_and_not_in_a_message(tables):
    for table in tables.values():
        table["y"], table["years"] = np.arange(300) % 3, 1.0
    tables["york"].loc[40, "years"] = -7.25
    said = fit(tables, "--loss", "poisson", "--exposure", "years", "--logs", ".", fails=True).err
    assert "site 'york'" in said and "row 42" in said.lower()
    assert "7.25" not in Path("york.jsonl").read_text()


def test_sites_need_names_of_their_own(tables):
    write(tables)
    Path("north").mkdir()
    Path("leeds.csv").rename("north/york.csv")
    options = "york.csv", "--target", "y", "-o", "m.json"
    assert "Two sites" in run("sites", "fit", "north/york.csv", *options, fails=True).err
    assert "hull " in run("sites", "fit", "hull=north/york.csv", *options).out


def test_a_preview_shows_the_messages_and_none_has_a_stray_cell(tables):
    york = tables["york"]
    york["a"] = ["Jo Bloggs", *york["a"][1:]]
    york.loc[5:8, "y"] = "rabies"
    york["dose"] = ["3 mg"] * 4 + [""] * 296
    write(tables)
    options = "--target", "y", "--missing", "Jo Bloggs", "--missing", "-9"
    done = run("sites", "preview", "york.csv", *options, "-o", "sent.jsonl")
    sent = Path("sent.jsonl").read_text()
    assert done.out.startswith(f"{len(sent.splitlines())} messages")
    assert '"-9"' in sent and not any(
        text in sent for text in ("Bloggs", "rabies", "sha256", '"mg"')
    )
    assert "only the usual codes of --missing" in done.err


def test_a_fingerprint_follows_the_rows_the_limits_and_the_key(tables):
    def fingerprint(secret=b"key", **options):
        write(tables)
        own = read_site("york.csv", HolderOptions(target="y", **options), ReadOptions(), secret)
        return own.introduction["fingerprint"]

    found = [fingerprint(), fingerprint(b"other"), fingerprint(min_cell_size=11)]
    assert fingerprint(max_requests=500) == found[0]
    for column, value in ("a", 7.0), ("y", "dead"):
        tables["york"].loc[0, column] = value
        found.append(fingerprint())
    assert len(set(found)) == 5
