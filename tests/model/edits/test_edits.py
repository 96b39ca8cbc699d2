"""Edits by hand and through a spreadsheet, and recalibration."""

import csv
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model.kinds import KINDS, model_of
from model.marks import UNUSUAL_ROWS
from polars.testing import assert_frame_equal
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from support import HOSTILE, accounts, applicants, hostile_table, run

from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostWarning, load

pytestmark = UNUSUAL_ROWS
X, y, logit = accounts(3000)
X_NEW, Y_NEW, LOGIT_NEW = accounts(2000, seed=1)


@pytest.fixture(scope="module")
def model():
    options = {"cuts": {"age": [25, 40, 60]}, "confidence_intervals": True, "interactions": 0}
    return CollaboostClassifier(**options, random_state=0).fit(X, y).model_


@pytest.fixture(scope="module")
def tariff():
    return CollaboostRegressor(loss="poisson", random_state=0).fit(X, np.exp(logit)).model_


def effect(model, term, rows=X):
    return model.explain(rows)[:, model.term_names.index(term)]


EDITS = {
    "Dropped 'age'": lambda m: m.drop_terms(["age"]),
    "'up to 25' from": lambda m: m.set_cells("age", {"up to 25": 0.25}),
    "'months' only rise": lambda m: m.make_monotone("months", 1),
    "Recalibrated on 2,000": lambda m: m.recalibrate(X_NEW, Y_NEW),
    "base rate of 1 from 0.4": lambda m: m.recalibrate(base_rate=0.1),
}


@pytest.mark.parametrize("record", EDITS)
def test_an_edit_is_a_new_model_with_a_record_and_no_stale_figures(model, record, tmp_path):
    before = pickle.dumps(model)
    edited = EDITS[record](model)
    edited.save(tmp_path / "m.json")
    for found in load(tmp_path / "m.json"), pickle.loads(pickle.dumps(edited)):
        assert record in found.info["edits"][0] and record in str(found)
        assert list(found.diagnostics) == ["distributions"]
        np.testing.assert_array_equal(found.predict_proba(X), edited.predict_proba(X))
    assert (
        pickle.dumps(model) == before and (edited.predict_proba(X) != model.predict_proba(X)).any()
    )
    if "base rate" not in record:
        with pytest.raises(ValueError, match="An edit clears them"):
            edited.explain_interval(X)


def test_a_dropped_column_is_no_longer_needed(model):
    dropped = model.drop_terms("age")
    expected = model.decision_function(X) - effect(model, "age")
    np.testing.assert_allclose(
        dropped.decision_function(X.drop(columns="age")), expected, atol=1e-12
    )
    assert '"age"' not in dropped.to_sql() and "age" not in dropped.drift(X)["feature"]
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        model.drop_terms(["agee"])
    with pytest.warns(CollaboostWarning, match="still reads 'age', in 'age & owner'"):
        model_of("binary").drop_terms(["age"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore:The model still reads")
def test_any_term_of_any_kind_of_model_can_be_dropped(kind):
    model, rows = model_of(kind), applicants(50)[0]
    for index, name in enumerate(model.term_names):
        dropped = pickle.loads(pickle.dumps(model.drop_terms([name])))
        expected = model.decision_function(rows) - model.explain(rows)[:, index]
        np.testing.assert_allclose(dropped.decision_function(rows), expected, atol=1e-6)
    assert np.ptp(model.drop_terms(model.term_names).decision_function(rows), axis=0).max() == 0


def test_set_cells_changes_those_cells_alone(model, tariff):
    edited = model.set_cells("age", {"above 25, up to 40": -1, "missing": 2})
    rows = X[:4].assign(age=[25, 26, 41, np.nan])
    expected = effect(model, "age", rows)
    expected[[1, 3]] = -1, 2
    assert edited.explain(rows, strict=True)[:, 1].tolist() == expected.tolist()
    assert "(missing)" in str(edited).split("age  ")[-1]
    cell = tariff.to_frame().filter(term="region")["cell"][0]
    doubled = tariff.set_cells("region", factors={cell: 2})
    assert np.exp(effect(doubled, "region", X[:1].assign(region=cell.split(" | ")[0]))) == 2
    pair = model_of("binary").to_frame().filter(term="age & owner").row(0, named=True)
    changed = model_of("binary").set_cells("age & owner", {(pair["cell"], pair["cell_2"]): 9})
    assert (changed.to_frame()["value"] == 9).sum() == 1


@pytest.mark.parametrize(
    ("term", "given", "message"),
    [
        ("age", {"values": {"young": 1}}, "It has 'up to 25'"),
        ("age", {"values": {"up to 25": "1"}}, "needs a number"),
        ("age", {"values": {"up to 25": np.nan}}, "finite"),
        ("age", {"values": {"up to 25": 800}}, "within ±50"),
        ("age", {"factors": {"up to 25": 2}}, "not factors"),
        ("region", {"values": {"(unseen)": 1}}, "cannot be set"),
    ],
)
def test_slips_in_set_cells(model, term, given, message):
    with pytest.raises(ValueError, match=message):
        model.set_cells(term, **given)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.filterwarnings("ignore:The curve of 'months' ran the other way")
def test_make_monotone_is_isotonic_regression_of_the_ordinary_values(direction):
    options = {"special_values": {"months": [-9, 50, 999.9]}, "simplify": False, "interactions": 0}
    model = CollaboostClassifier(**options, random_state=0).fit(X, y).model_
    before, after = (
        effect(model, "months"),
        effect(model.make_monotone("months", direction), "months"),
    )
    ordinary = X["months"].notna() & ~X["months"].isin([-9, 50, 999.9])
    peer = IsotonicRegression(increasing=direction > 0)
    expected = peer.fit_transform(X["months"][ordinary], before[ordinary])
    np.testing.assert_allclose(after[ordinary], expected, atol=1e-6)
    assert np.ptp(before[ordinary]) > 1 and (direction < 0 or np.ptp(after[ordinary]) > 1)
    np.testing.assert_array_equal(after[~ordinary], before[~ordinary])


def test_make_monotone_follows_declared_levels_and_refuses_others(model):
    grades = pd.Categorical(np.tile(list("dcba"), 200), list("dcba"), ordered=True)
    rows = pd.DataFrame({"grade": grades})
    fitted = CollaboostRegressor().fit(rows, np.tile([0.0, 4, 0, 4], 200)).model_
    np.testing.assert_allclose(
        fitted.make_monotone("grade").predict(rows[:4]), [0, 2, 2, 4], atol=0.1
    )
    with pytest.raises(ValueError, match="cannot be monotone"):
        model.make_monotone("region")
    with pytest.warns(CollaboostWarning, match="also in 'age & owner'"):
        model_of("binary").make_monotone("age")


def test_recalibration_is_a_regression_on_the_score(model, tariff):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X_NEW))
    counts = np.random.default_rng(0).poisson(3 * np.exp(LOGIT_NEW / 2))
    squared = CollaboostRegressor(random_state=0).fit(X, 1e6 * logit).model_
    for own, target, peer in [
        (model, Y_NEW, LogisticRegression(C=1e12, tol=1e-10)),
        (tariff, counts, PoissonRegressor(alpha=0, tol=1e-10)),
        (squared, 5e6 + 3e5 * counts, LinearRegression()),
    ]:
        scores = own.decision_function(X_NEW)
        peer.fit(scores[:, None], target, sample_weight=weights)
        found = own.recalibrate(X_NEW, target, sample_weight=weights).decision_function(X_NEW)
        np.testing.assert_allclose(found, peer.intercept_ + peer.coef_.item() * scores, 1e-5, 1e-5)
    kept = model.recalibrate(X_NEW, Y_NEW, keep_slope=True)
    np.testing.assert_array_equal(kept.explain(X), model.explain(X))
    assert kept.predict_proba(X_NEW)[:, 1].mean() == pytest.approx(Y_NEW.mean())


def test_recalibration_of_other_outcomes():
    rows, _, scores = applicants(2000, seed=4)
    classes = np.digitize(scores + np.random.default_rng(0).normal(0, 2, 2000), [-2, 0])
    chances = model_of("multiclass").recalibrate(rows, classes).predict_proba(rows)
    np.testing.assert_allclose(chances.mean(axis=0), np.bincount(classes) / 2000, atol=1e-6)
    times = 5 * np.random.default_rng(0).exponential(np.exp(-scores))
    median = model_of("quantile").recalibrate(rows, times)
    assert np.mean(times <= median.predict(rows)) == pytest.approx(0.5, abs=0.002)
    dropped = model_of("survival").drop_terms(["amount"])
    with pytest.raises(ValueError, match="cleared the model's baseline"):
        dropped.predict_survival(rows, [1])
    mended = dropped.recalibrate(rows, pd.DataFrame({"time": times, "event": True}))
    assert mended.predict_survival(rows, [3]).mean() == pytest.approx(np.mean(times > 3), abs=0.02)


def test_a_base_rate_undoes_sampling_by_class():
    rows, labels, _ = accounts(20_000, seed=2)
    kept = (labels == 0) | (np.arange(len(labels)) % 8 == 0)
    for options in {}, {"class_weight": "balanced"}:
        sampled = CollaboostClassifier(**options, random_state=0).fit(rows[kept], labels[kept])
        moved = sampled.model_.recalibrate(base_rate=0.01).recalibrate(base_rate=labels.mean())
        assert moved.predict_proba(rows)[:, 1].mean() == pytest.approx(labels.mean(), abs=0.02)
    exact = moved.recalibrate(rows, base_rate=0.9, positive=0)
    assert exact.predict_proba(rows)[:, 0].mean() == pytest.approx(0.9)


def test_the_base_rate_follows_every_move_of_the_intercept(model, tmp_path):
    model.to_csv(tmp_path / "t.csv")
    expected = model.recalibrate(base_rate=0.02).intercept
    lowered = model.recalibrate(X, base_rate=0.05)
    for moved in lowered, lowered.import_table(tmp_path / "t.csv"):
        assert moved.recalibrate(base_rate=0.02).intercept == pytest.approx(expected)


def test_after_an_edit_unseen_values_and_reasons_follow_the_new_average(model):
    edited = model.set_cells("age", {"above 60": -3, "above 40, up to 60": -0.3})
    mean, unknown = effect(edited, "age").mean(), X[:1].assign(age=np.nan)
    assert mean < -0.6 and effect(edited, "age", unknown) == pytest.approx(mean)
    reasons = edited.reasons(X[:1].assign(age=50), direction="up")
    assert "age" in reasons.row(0) and "age" not in edited.reasons(unknown, direction="down").row(0)
    card = edited.to_scorecard().to_frame().filter(term="age", cell="(not seen in training)")
    assert card["points"].item() == round(-mean * 20 / np.log(2))


@pytest.mark.parametrize("term", ["age", "months"])
def test_moving_a_constant_from_the_intercept_to_a_term_changes_no_figure(model, term, tmp_path):
    rows = exported(model, tmp_path / "t.csv")
    for row in rows[0], *(row for row in rows if row["term"] == term and float(row["weight"])):
        row["value"] = float(row["value"]) + (2 if row["term"] == term else -2)
    shifted = model.import_table(save(rows, tmp_path / "t.csv"))
    np.testing.assert_allclose(shifted.predict_proba(X), model.predict_proba(X))
    np.testing.assert_allclose(shifted.importances, model.importances)
    for direction in None, "up":
        found, before = (own.reasons(X, direction=direction) for own in (shifted, model))
        assert_frame_equal(found, before)


def test_what_cannot_be_recalibrated(model):
    for arguments, message in [
        ((), "needs X and y"),
        ((X, 0 * y), "No row is of class 1"),
        ((X, 1 - y), "cannot settle a slope"),
        ((X, model.predict(X)), "cannot settle a slope"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.recalibrate(*arguments)
    with pytest.raises(ValueError, match="give it rows as well"):
        model_of("wclb").recalibrate(base_rate=0.1)
    with pytest.raises(ValueError, match="two classes"):
        model_of("squared").recalibrate(base_rate=0.1)


def exported(model, path):
    model.to_csv(path)
    with path.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def save(rows, path, *, as_spreadsheet=False):
    """A European spreadsheet keeps ten digits, and writes semicolons, commas and a BOM."""

    def retyped(text):
        try:
            return f"{float(text):.10g}".replace(".", ",")
        except ValueError:
            return text.upper() if text in ("true", "false") else text

    with path.open("w", newline="", encoding="utf-8-sig" if as_spreadsheet else "utf-8") as stream:
        writer = csv.writer(stream, delimiter=";" if as_spreadsheet else ",")
        cells = [map(retyped, row.values()) if as_spreadsheet else row.values() for row in rows]
        writer.writerows([list(rows[0]), *(cells[::-1] if as_spreadsheet else cells)])
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_a_sorted_and_resaved_sheet_changes_only_what_was_typed(kind, tmp_path):
    model, path = model_of(kind), tmp_path / "t.csv"
    rows = exported(model, path)
    with pytest.warns(CollaboostWarning, match="nothing was changed"):
        assert model.import_table(save(rows, path, as_spreadsheet=True)) is model
    rows[4]["value"] = "0.125"
    expected = model.to_frame()["value"].scatter(4, 0.125)
    found = model.import_table(save(rows, path, as_spreadsheet=True))
    is_seen = model.to_frame()["weight"].fill_null(1).scatter(4, 1) > 0
    assert (found.to_frame()["value"] == expected).filter(is_seen).all()
    assert "Set 1 cell" in found.info["edits"][0]


def test_sheets_with_formulas_for_names_and_workbooks(tmp_path):
    model = CollaboostClassifier(simplify=False, interactions=0).fit(*hostile_table()).model_
    rows = exported(model, tmp_path / "t.csv")
    next(row for row in rows if row["cell"] == f"'{HOSTILE[4]}")["value"] = "3"
    pd.DataFrame(rows).astype({"value": float}).to_excel(tmp_path / "t.xlsx", index=False)
    for path in save(rows, tmp_path / "t.csv"), tmp_path / "t.xlsx":
        changed = model.import_table(path).to_frame()
        is_new = (changed["value"] != model.to_frame()["value"]) & (changed["weight"] > 0)
        assert changed.filter(is_new)["cell"].item() == HOSTILE[4]


def test_a_factor_may_be_changed_in_place_of_its_value(tariff, tmp_path):
    rows = exported(tariff, path := tmp_path / "t.csv")
    rows[2]["factor"] = "1.5"
    assert tariff.import_table(save(rows, path)).to_frame()["factor"][2] == pytest.approx(1.5)
    rows[2]["value"] = "1.5"
    with pytest.raises(ValueError, match="row 4, the value and the factor"):
        tariff.import_table(save(rows, path))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows[3].update(value=""), "Row 5, column 'value' needs a number"),
        (lambda rows: rows[3].update(value="high"), "Row 5, column 'value'"),
        (lambda rows: rows[3].update(value="inf"), "Row 5, column 'value'"),
        (lambda rows: rows[3].update(value="1,250"), "Row 5, column 'value' has another decimal"),
        (lambda rows: rows[3].update(value="-101273976"), "Row 5 has an effect"),
        (lambda rows: rows[-1].update(value="1"), r"Row \d+ was changed, but a value that"),
        (lambda rows: rows[3].update(upper="1234"), "Row 5, column 'upper' was changed"),
        (lambda rows: rows[3].update(cell="2-Jan"), "Row 5 names"),
        (lambda rows: rows.pop(3), "row 5 as exported"),
        (lambda rows: rows.insert(5, rows[3]), "Row 7 repeats row 5"),
        (lambda rows: [row.pop("value") for row in rows], "no column 'value'"),
    ],
)
def test_a_damaged_sheet_is_refused_with_its_row(model, damage, message, tmp_path):
    rows = exported(model, tmp_path / "t.csv")
    damage(rows)
    with pytest.raises(ValueError, match=message):
        model.import_table(save(rows, tmp_path / "t.csv"))


def test_on_the_command_line(model, tariff, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.json")
    X_NEW.assign(bad=Y_NEW).to_csv("new.csv", index=False)
    rows = exported(model, Path("t.csv"))
    rows[1]["value"] = "1"
    edits = "--import-table", save(rows, Path("t.csv")), "--set-cells", "Age: up to 25 = -0.5"
    edits += "--drop-terms", "region", "--decreasing", "age", "--base-rate", "0.1"
    done = run(
        "edit", "m.json", *edits, "--recalibrate", "new.csv", "--target", "bad", "-o", "n.json"
    )
    expected = (
        model.import_table("t.csv")
        .set_cells("age", {"up to 25": -0.5})
        .drop_terms("region")
        .make_monotone("age", -1)
        .recalibrate(X_NEW, Y_NEW, base_rate=0.1)
    )
    np.testing.assert_allclose(load("n.json").predict_proba(X), expected.predict_proba(X))
    assert done.err.splitlines()[:-1] == expected.info["edits"] and len(expected.info["edits"]) == 6
    assert "Name an edit" in run("edit", "m.json", "-o", "n.json", fails=True).err
    tariff.save("m.json")
    bare = "--set-cells", "months: (missing) = 1.2"
    assert "write the value as x1.2" in run("edit", "m.json", *bare, "-o", "n.json", fails=True).err
