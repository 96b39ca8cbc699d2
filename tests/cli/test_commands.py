import csv
import io
import json
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import HOSTILE, applicants, hostile_table, real_path, run

import collaboost
from collaboost import load, study
from collaboost._cli import estimator_options
from collaboost.io import _layout


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = applicants(400)
    X.assign(outcome=y).to_csv("loans.csv", index=False)


def train(*options, data="loans.csv", target="outcome", **how):
    return run("train", data, "--target", target, "-o", "model.json", *options, **how)


@pytest.fixture(scope="module")
def default_model(tmp_path_factory):
    folder, (X, y, _) = tmp_path_factory.mktemp("default"), applicants(400)
    X.assign(outcome=y).to_csv(folder / "loans.csv", index=False)
    run("train", folder / "loans.csv", "--target", "outcome", "-o", folder / "model.json")
    return (folder / "model.json").read_bytes()


@pytest.fixture
def trained(default_model, tmp_path):
    """As after `train()`."""
    (tmp_path / "model.json").write_bytes(default_model)


def table():
    return pl.read_csv("loans.csv", try_parse_dates=True).to_pandas()


def frame(outcome):
    return pl.read_csv(io.StringIO(outcome.out), infer_schema_length=None).to_pandas()


@pytest.mark.parametrize(
    ("method", "estimator"),
    [
        ("auto", collaboost.CollaboostClassifier(random_state=0)),
        ("wclb", collaboost.WCLBClassifier(random_state=0)),
        ("sclb", collaboost.SCLBClassifier(random_state=0)),
        ("subbagged", collaboost.SubbaggedGentleBoostClassifier(random_state=0)),
        ("gentle", collaboost.GentleBoostClassifier()),
    ],
)
def test_each_method_gives_what_python_does(method, estimator):
    trained = train("--method", method)
    assert all(word in trained.out for word in ("Quality", "AUC", " cells", "model.json"))
    assert "opened   date" in trained.err and "purpose  categorical  3 levels" in trained.err
    found, X = frame(run("predict", "model.json", "loans.csv")), table()
    estimator.fit(X.drop(columns="outcome"), X["outcome"])
    assert list(found) == ["prediction", "probability_bad", "probability_good"]
    assert found["prediction"].tolist() == estimator.predict(X).tolist()
    np.testing.assert_array_equal(found.iloc[:, 1:], estimator.predict_proba(X))


def test_every_estimator_option_is_reachable():
    flags = estimator_options.FLAGS.keys()
    for name in collaboost.__all__:
        if name.endswith(("Classifier", "Regressor")):
            options = set(getattr(collaboost, name)().get_params())
            assert options - flags <= {"n_jobs", "verbose", "random_state"}


def test_options_reach_the_estimator():
    train(
        "--decreasing",
        "AMOUNT",
        "--pair",
        "age & owner",
        "--class-weight",
        "bad=2",
        "--max-bins",
        9,
        "--ignore",
        "online",
    )
    model = load("model.json")
    assert model.term_names[-1] == "age & owner" and len(model.features) == 6
    assert model.term_names[0] == "amount" and (np.diff(model.terms[0].values[:-1, 0]) <= 0).all()
    assert model.info["options"]["class_weight"] == "{'bad': 2.0}"
    train("--method", "wclb", "--max-drift", "none", "--n-members", 3, "--categorical", "age")
    model = load("model.json")
    assert model.info["options"]["max_drift"] is None and model.features[1].kind == "categorical"


def test_refit_reads_a_cell_size_as_train_does(trained):
    def refitted(size):
        run("refit", "model.json", "loans.csv", "--min-cell-size", size, "-o", "new.json")
        return load("new.json").predict_proba(table()).tolist()

    assert refitted("30%") == refitted("0.3") == refitted("120") != refitted("auto")


def test_weights_groups_offsets_validation_and_subsets(tmp_path):
    X = table().assign(w=np.arange(400) % 3, who=np.arange(400) // 4, shift=np.linspace(0, 1, 400))
    X[:300].to_csv("fit.csv", index=False)
    X[300:].to_csv("held.csv", index=False)
    roles = "--weight", "w", "--group", "who", "--offset", "shift"
    trained = train(
        *roles, "--validation", "held.csv", "--loss", "poisson", data="fit.csv", target="amount"
    )
    assert "regression" in trained.err and "validation rows (100 rows)" in trained.out
    model, found = load("model.json"), frame(run("predict", "model.json", "held.csv"))
    assert model.info["rows"] == 200
    np.testing.assert_array_equal(
        found["prediction"], model.predict(X[300:], offset=X["shift"][300:])
    )
    (tmp_path / "subsets.json").write_text(json.dumps([list(range(50)), list(range(30, 90))]))
    assert (
        "out of bag (380 rows)" in train("--method", "subbagged", "--subsets", "subsets.json").out
    )


def test_predict_streams_in_batches_with_ids_reasons_and_a_threshold(monkeypatch, trained):
    table().assign(id=[f"{n:05}" for n in range(400)]).to_csv("new.csv", index=False)
    arguments = (
        "predict",
        "model.json",
        "new.csv",
        "--keep",
        "id",
        "--reasons",
        2,
        "--threshold",
        0.8,
    )
    whole = run(*arguments)
    monkeypatch.setattr(_layout, "CELLS_PER_BATCH", 9 * 57)
    assert run(*arguments).out == whole.out
    assert whole.out.splitlines()[8].startswith("00007,")
    found, model = frame(whole), load("model.json")
    assert ((found["prediction"] == "good") == (found["probability_good"] > 0.8)).all()
    effects = model.explain(table())
    top = np.abs(effects).argmax(axis=1)
    assert found["reason_1"].tolist() == [model.term_names[term] for term in top]
    np.testing.assert_array_equal(found["reason_1_effect"], effects[range(400), top])
    assert set(found["reason_1_value"][found["reason_1"] == "owner"]) <= {"yes", "no"}


def test_case_is_folded_and_said_and_standard_input_works(trained):
    clean = run("predict", "model.json", "loans.csv")
    shouted = run("predict", "model.json", "-", stdin=table().to_csv(index=False).upper().encode())
    assert shouted.out == clean.out and clean.err == ""
    assert "'YES' as 'yes'" in shouted.err and "'AMOUNT' for 'amount'" in shouted.err


def test_unusual_values_are_counted_over_all_batches_or_refused(tmp_path, monkeypatch, trained):
    monkeypatch.setattr(_layout, "CELLS_PER_BATCH", 800)
    table().assign(purpose="boat", amount=1e9, age="?").to_csv("odd.csv", index=False)
    said = run("predict", "model.json", "odd.csv").err
    assert (
        "'boat' (400 rows)" in said and "400 values far outside" in said and "400 missing" in said
    )
    (tmp_path / "out.csv").write_text("old")
    refused = run("predict", "model.json", "odd.csv", "--strict", "-o", "out.csv", fails=True)
    assert "Strict mode" in refused.err and (tmp_path / "out.csv").read_text() == "old"


def test_rows_without_a_label_and_id_columns_are_reported():
    X = table().assign(row=range(400), name=[f"n{n}" for n in range(400)])
    X.loc[[0, 9], "outcome"] = None
    X.to_csv("loans.csv", index=False)
    said = train().err
    assert "Left out 2 rows with no label in 'outcome': 2, 11." in said
    assert "'name' looks like an id" in said and "'row' numbers the rows" in said


def test_evaluate(trained):
    X, y, _ = applicants(300, seed=1)
    X.assign(outcome=y).to_csv("new.csv", index=False)
    metrics = json.loads(run("evaluate", "model.json", "new.csv", "--json").out)
    assert metrics["accuracy"] == pytest.approx(np.mean(load("model.json").predict(X) == y))
    assert "training rows" in run("evaluate", "model.json", "loans.csv").err
    X.assign(outcome="maybe").to_csv("new.csv", index=False)
    assert (
        "Row 2, column 'outcome': 'maybe'"
        in run("evaluate", "model.json", "new.csv", fails=True).err
    )


def test_exported_sql_has_the_columns_that_predict_writes(trained):
    with closing(sqlite3.connect(":memory:")) as database:
        table().to_sql("loans", database)
        found = pd.read_sql(
            run("export", "model.json", "--to", "sql", "--table", "loans").out, database
        )
    pd.testing.assert_frame_equal(found, frame(run("predict", "model.json", "loans.csv")))
    assert run("export", "model.json", "--to", "csv").out.startswith("term,feature,cell")


def test_no_output_cell_runs_as_a_formula():
    X, y = hostile_table()
    X.assign(outcome=y).to_csv("loans.csv", index=False)
    train()
    written = run("predict", "model.json", "loans.csv", "--keep", HOSTILE[4], "--reasons", 3).out
    cells = {cell for row in csv.reader(io.StringIO(written)) for cell in row}
    assert "'=SUM(A1)" in cells and not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_a_model_trained_on_an_array_matches_by_position():
    X = table()[["amount", "age"]]
    clf = collaboost.GentleBoostClassifier().fit(X.to_numpy(), np.where(X["age"] > 40, 1, -1))
    clf.model_.save("model.json")
    found = run("predict", "model.json", "-", stdin=X.to_csv(index=False).encode())
    assert frame(found)["prediction"].tolist() == clf.predict(X.to_numpy()).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train loans.csv --target outcom -o m.json", "Did you mean 'outcome'"),
        ("train absent.csv --target outcome -o m.json", "absent.csv: No such file"),
        ("train loans.csv --target outcome -o loans.csv", "would be overwritten"),
        ("train loans.csv --target outcome -o no/m.json", "does not exist"),
        ("train loans.csv --target outcome -o m.json --n-rounds 5", "--n-rounds does not apply"),
        (
            "train loans.csv --target outcome -o m.json --method wclb --group age",
            "--group does not apply",
        ),
        ("train loans.csv --target amount -o m.json --method wclb", "two classes"),
        ("train loans.csv --target outcome -o m.json --task regression", "Row 2, column 'outcome'"),
        ("train loans.csv --target outcome -o m.json --weight income", "column 'income' is empty"),
        ("train loans.csv --target outcome -o m.json --interactions many", "number or auto"),
        ("predict loans.csv loans.csv", "not a model file"),
        ("export loans.csv --to onnx", "name a file"),
        ("compare loans.csv --target amount", "need classes"),
    ],
)
def test_failures_have_a_message_and_leave_nothing(arguments, message, tmp_path):
    before = (tmp_path / "loans.csv").read_bytes()
    failed = run(*arguments.split(), fails=True)
    assert message in failed.err and failed.out == ""
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_the_wide_lung_table():
    path = real_path("lung_cancer")
    trained = train(
        "--ignore", "split", "--method", "wclb", "--n-rounds", 10, data=path, target="class"
    )
    assert "12,533 others" in trained.err
    assert len(frame(run("predict", "model.json", path))) == 181


def test_the_demo_compares_all_five_methods(monkeypatch):
    monkeypatch.setattr(study, "compare", partial(study.compare, n_rounds=10))  # S-CLB is slow.
    shown = run("demo").out
    assert all(
        name in shown for name in ("Collaboost", "Gentle Boost", "Subbagged", "W-CLB", "S-CLB")
    )
    assert shown.splitlines()[-1].startswith("Collaboration")


def test_a_model_remembers_how_its_file_was_read(tmp_path):
    rows = [
        f"{n % 40 + 50} kg,{n if n % 5 else -999},{n % 28 + 1}/02/2024,0{1 + (n % 5 == 0)}"
        for n in range(200)
    ]
    (tmp_path / "loans.csv").write_text("\n".join(["weight,x,day,outcome", *rows]))
    train("--missing", "-999")
    assert json.loads(run("evaluate", "model.json", "loans.csv", "--json").out)["accuracy"] == 1
    found = run("predict", "model.json", "-", "--strict", stdin=b"weight,x,day\n60,-999,01/02/2024")
    assert frame(found)["prediction"].tolist() == [2]
    assert "day-first" in found.err and "'kg'" in found.err
    refused = run("predict", "model.json", "-", stdin=b"weight,x,day\n60 lb,1,", fails=True)
    assert "'kg' in training, and is in 'lb'" in refused.err
    exported = run("export", "model.json", "--to", "sql", "--schema", "public")
    assert "-999" in exported.out and '"public"."data"' in exported.out


def test_a_value_is_not_taken_for_the_targets_name():
    assert "no column 'bad'" in train(target="bad", fails=True).err


@pytest.mark.parametrize("n_blank", [3, 400])
def test_the_report_explains_rows_that_have_no_label(n_blank, tmp_path, trained):
    X = table()
    X.loc[: n_blank - 1, "outcome"] = None
    X.to_csv("new.csv", index=False)
    run("report", "model.json", "new.csv", "-o", "page.html", "--row", 3, "--max-terms", 0)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Row 3" in page and ("397 rows given" in page) == (n_blank == 3)


def test_train_says_when_weights_are_read_as_counts():
    yes = np.array([500, 820, 1180, 1500])
    bands = pd.DataFrame({"band": [1, 2, 3, 4] * 2, "outcome": [1] * 4 + [0] * 4})
    for scale, are_counts in (1, True), (1 / 7, False):
        bands.assign(people=np.r_[yes, 2000 - yes] * scale).to_csv("bands.csv", index=False)
        said = train("--weight", "people", data="bands.csv").err
        assert ("read as counts" in said) == are_counts
