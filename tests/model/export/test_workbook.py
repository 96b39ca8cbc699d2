"""Workbooks: what they store, and what LibreOffice makes of their formulas."""

import re
import shutil
import zipfile

import fastexcel
import numpy as np
import pandas as pd
import pytest
from model.kinds import model_of
from model.typed_rows import edge_rows, in_python, recomputed, results_in
from support import HOSTILE, applicants, hostile_table, run

from collaboost import GentleBoostClassifier

X, y, _ = applicants(400)
# Excel has had each of these since 2007.
FUNCTIONS = (
    "AND CHOOSE EXACT EXP IF IFERROR INDEX INT ISLOGICAL ISNUMBER ISTEXT LOWER MATCH MAX MEDIAN "
    "MIN MOD NA OR ROUND SIGN SMALL SUM SUMPRODUCT TRIM"
)


def sheet(path, name):
    found = fastexcel.read_excel(path).load_sheet(name, header_row=None, dtypes="string")
    return found.to_polars().rows()


def formulas(path):
    with zipfile.ZipFile(path) as archive:
        content = "".join(archive.read(name).decode() for name in archive.namelist())
    return " ".join(re.findall("<f>(.*?)</f>", content))


def first_row(path):
    """The calculator's inputs, as Python takes them."""
    typed = {name: value for name, value, *_ in sheet(path, "Calculator")}
    row = {name: typed.get(name, X[name][0]) for name in X} | {"Time": typed.get("Time")}
    row["online"] = str(row["online"]).capitalize()
    row = pd.DataFrame([row]).dropna(axis=1).astype({"opened": "datetime64[us]"})
    return row.reindex(columns=[*X, *{"Time"} & {*row}]).astype(
        {"Time": float} if "Time" in row else {}
    )


@pytest.mark.parametrize("kind", ["declared", "sloped_multiclass", "calendar", "survival"])
def test_the_stored_results_are_pythons_for_the_stored_inputs(kind, tmp_path):
    model, options = model_of(kind), {"positive": "bad"} if kind == "declared" else {}
    model.to_excel(path := tmp_path / "book.xlsx", **options)
    found = list(map(float, results_in(sheet(path, "Calculator")).values()))
    card = model.to_scorecard(**options) if options else None
    np.testing.assert_allclose([found], in_python(model, first_row(path), card), atol=1e-8)
    assert set(re.findall(r"([A-Z.]+)\(", formulas(path))) <= set(FUNCTIONS.split())


def test_libreoffice_scores_typed_rows_as_python_does(tmp_path):
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice")
    pytest.importorskip("openpyxl")
    model = model_of("sloped_binary")
    model.to_excel(path := tmp_path / "book.xlsx", positive="bad")
    card = model.to_scorecard(positive="bad")
    rows = edge_rows(model, X, card).sample(15, random_state=0)
    np.testing.assert_allclose(recomputed(path, rows), in_python(model, rows, card), atol=1e-9)


def test_a_cards_workbook_has_its_evidence_and_can_be_read_back(tmp_path):
    card = model_of("declared").to_scorecard(pdo=40, positive="bad")
    card.save(saved := tmp_path / "card.json")
    X.assign(outcome=y, spare=X["age"] % 2).to_csv(data := tmp_path / "rows.csv", index=False)
    given, stored = tmp_path / "given.xlsx", tmp_path / "stored.xlsx"
    run("scorecard", saved, data, "--target", "outcome", "--to", "excel", "-o", given)
    card.to_excel(stored)
    owners = y[X["owner"] == "yes"]
    woe = np.log(
        (owners == "good").sum()
        / (owners == "bad").sum()
        * np.mean(y == "bad")
        / np.mean(y == "good")
    )
    for path in given, stored:
        (line,) = (row for row in sheet(path, "Characteristics") if row[:2] == ("owner", "yes"))
        assert float(line[6]) == pytest.approx(woe)
    assert "spare" in {row[0] for row in sheet(given, "Characteristics")}
    (brier,) = (row[1] for row in sheet(given, "Validation") if row[0] == "Brier score")
    assert float(brier) == pytest.approx(np.mean((card.risk(card.points(X)) - (y == "bad")) ** 2))
    edited = card.set_cells("(base)", card.base_points + 7)
    edited.to_excel(stored)
    with pytest.raises(ValueError, match="both X and y"):
        card.to_excel(stored, X)
    run("scorecard", saved, "--import-table", stored, "--to", "csv", "-o", data)
    assert pd.read_csv(data)["points"].tolist() == edited.to_frame()["points"].to_list()


def test_users_text_is_in_no_formula(tmp_path):
    model = GentleBoostClassifier(n_rounds=30).fit(*hostile_table()).model_
    card = model.to_scorecard(positive=model.classes[0])
    model.to_excel(path := tmp_path / "book.xlsx", positive=card.positive)
    assert "SUM(A1)" not in formulas(path) and "script" not in formulas(path)
    assert set(HOSTILE) <= {row[0] for row in sheet(path, "Lookups")}
    with pytest.warns(UserWarning, match="nothing was changed"):
        assert card.import_table(path) is card
