"""Parquet folders, workbooks and text files as other programs and people leave them."""

import warnings
import zipfile
from datetime import datetime, time
from decimal import Decimal

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest
import xlsxwriter
from support import run

from collaboost import CollaboostWarning, load
from collaboost.io import read_table


def write_parts(folder, parts):
    for name, columns in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(columns).write_parquet(folder / name)


def text_file(folder, text):
    (folder / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "table.csv"


def test_a_folder_has_the_rows_that_pyarrow_reads(tmp_path):
    names = ["a.parquet", "b.pq", "000001_0", "sub/c.parq", "_temporary/0/d.parquet", ".e.parquet"]
    write_parts(tmp_path, {name: {"x": [index]} for index, name in enumerate(names)})
    (tmp_path / "._a.parquet").write_bytes(b"\0\5\26\7")
    (tmp_path / "_SUCCESS").touch()
    expected = pyarrow.dataset.dataset(tmp_path).to_table()["x"].to_pylist()
    assert read_table(tmp_path)["x"].to_list() == expected and len(expected) == 4


def test_a_stray_file_is_named_and_a_damaged_part_is_refused(tmp_path):
    write_parts(tmp_path, {"b.parquet": {"x": [1]}})
    (tmp_path / "README.txt").write_text("loans")
    with pytest.warns(CollaboostWarning, match="not Parquet: 'README.txt'"):
        assert len(read_table(tmp_path)) == 1
    (tmp_path / "README.txt").write_bytes((tmp_path / "b.parquet").read_bytes()[:40])
    with pytest.raises(ValueError, match="README.txt is damaged"):
        read_table(tmp_path)


def test_a_stored_index_without_a_name_is_no_column(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0]}, index=[5, 7, 8])
    dd.from_pandas(frame, 2).to_parquet(tmp_path / "dask")
    frame.set_index([frame.index, frame.index]).to_parquet(tmp_path / "pandas.parquet")
    assert [read_table(path).columns for path in tmp_path.iterdir()] == [["x"], ["x"]]


def test_parts_may_differ_within_a_kind(tmp_path):
    first, second = {"x": [1], "t": [None]}, {"t": ["a"], "x": [2.5]}
    write_parts(tmp_path, {"0.parquet": first, "1.parquet": second})
    assert read_table(tmp_path).rows() == [(1.0, None), (2.5, "a")]


@pytest.mark.parametrize(
    ("other", "message"),
    [({"x": ["one"]}, "'x' is Int64 in some and String"), ({"x": [1], "z": [1]}, "column 'z'")],
)
def test_parts_that_disagree_are_refused(other, message, tmp_path):
    write_parts(tmp_path, {"0.parquet": {"x": [1]}, "1.parquet": other})
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path)


def test_times_and_a_decimal_label_train_and_score(tmp_path):
    hours = list(range(24)) * 3
    columns = {"at": [time(hour, 30) for hour in hours], "y": [Decimal(h > 16) for h in hours]}
    write_parts(tmp_path, {"t.parquet": columns})
    run("train", tmp_path / "t.parquet", "--target", "y", "-o", tmp_path / "model.json")
    assert load(tmp_path / "model.json").classes.tolist() == [0, 1]
    found = run("predict", tmp_path / "model.json", text_file(tmp_path, "at\n9:15\n9:15 PM\n"))
    assert [line[0] for line in found.out.split()[1:]] == ["0", "1"]


def workbook(folder, result, replacing=None):
    with xlsxwriter.Workbook(folder / "plain.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write_column(0, 1, ["y", 3])
        sheet.write_formula(2, 1, "=A2+A3", None, result)
    with (
        zipfile.ZipFile(folder / "plain.xlsx") as old,
        zipfile.ZipFile(folder / "t.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(*replacing or (b"", b"")))
    return folder / "t.xlsx"


@pytest.mark.parametrize(
    ("result", "replacing", "message"),
    [
        ("#N/A", (b"#N/A", b"#SPILL!"), "1 error cell"),
        ("#N/A", (b"#N/A", b"#CALC!"), "1 error cell"),
        (77, (b"<v>77</v>", b"<v />"), "1 formula with no stored value"),
        (77, (b"<v>77</v>", b"<v></v>"), "1 formula with no stored value"),
        (77, (b"<v>77</v>", b""), "1 formula with no stored value"),
    ],
)
def test_cells_without_a_result_are_missing_and_said(result, replacing, message, tmp_path):
    with pytest.warns(CollaboostWarning, match=message):
        assert read_table(workbook(tmp_path, result, replacing))["y"].to_list() == [3, None]


def test_formulas_that_were_never_calculated_are_said(tmp_path):
    assert read_table(workbook(tmp_path, 3))["y"].to_list() == [3, 3]
    with pytest.warns(CollaboostWarning, match="Every formula.* has 0"):
        read_table(workbook(tmp_path, 0))


@pytest.mark.parametrize("n_before", [0, 30_000])
def test_a_byte_that_is_not_text_names_its_row(n_before, tmp_path):
    content = b'a,b\n1,"two\nlines"\n' + b"1,x\n" * n_before + b"2,caf\xe9\n"
    with pytest.raises(ValueError, match=f"Row {n_before + 3} is not UTF-8.*--encoding"):
        read_table(text_file(tmp_path, content))


ROWS = "".join(f"{'north' if i % 2 else 'south'},{i}\n" for i in range(12))


@pytest.mark.parametrize(
    "footer", ["Source: ONS,", "Source: ONS,2020", "© Crown,", "Data: Census,", "\nAll in pounds,"]
)
def test_a_note_under_the_table_is_named(footer, tmp_path):
    warnings.filterwarnings("ignore", "Left out 1 empty row")
    row = 14 + footer.count("\n")
    with pytest.raises(ValueError, match=f"Row {row} looks like a note.*--skip-row {row}"):
        read_table(text_file(tmp_path, f"region,n\n{ROWS}{footer}\n"))


def test_a_last_row_with_gaps_is_data(tmp_path):
    assert len(read_table(text_file(tmp_path, f"region,n\n{ROWS}north east,\n"))) == 13


def test_a_title_as_wide_as_the_table_is_named(tmp_path):
    path = text_file(tmp_path, f"Loans, March\nregion,n\n{ROWS}")
    with pytest.raises(ValueError, match="--header-row 2 if it is the header"):
        read_table(path)
    assert read_table(path, header_row=2).columns == ["region", "n"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2020-03", "2011-12"], [datetime(2020, 3, 1), datetime(2011, 12, 1)]),
        (["2010-11", "2011-12", "2012-13"], ["2010-11", "2011-12", "2012-13"]),
        (["8:05", "23:59:30", "12:10 am"], [time(8, 5), time(23, 59, 30), time(0, 10)]),
        (["8:05", "12:30", "45:12"], ["8:05", "12:30", "45:12"]),
    ],
)
def test_months_and_times_of_day(cells, expected, tmp_path):
    assert read_table(text_file(tmp_path, "\n".join(["x", *cells])))["x"].to_list() == expected


def test_a_repeated_name_is_refused_only_if_it_is_used(tmp_path):
    model, clean = tmp_path / "model.json", text_file(tmp_path, f"y,n\n{ROWS}")
    run("train", clean, "--target", "y", "--method", "gentle", "-o", model)
    expected = run("predict", model, text_file(tmp_path, "n\n3\n")).out
    repeated = text_file(tmp_path, "note,n,note\na,3,b\n")
    assert run("predict", model, repeated).out == expected
    assert read_table(repeated, ignore=["note"]).rows() == [(3.0,)]
    assert "2 columns 'note'" in run("predict", model, repeated, "--keep", "note", fails=True).err
    twice = text_file(tmp_path, "n,n\n3,4\n")
    assert "2 columns 'n'" in run("predict", model, twice, fails=True).err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_names_that_look_like_patterns_are_names(suffix, tmp_path):
    i = pd.RangeIndex(200).to_series()
    plain = pd.DataFrame(
        {
            "a": (i % 2).map({0: "low", 1: "high"}),
            "b": (i % 7) / 2,
            "c": pd.to_datetime(i, unit="D"),
            "d": (i % 2 == 0) | (i % 7 > 4) | (i > 170),
        }
    )
    outputs = []
    for names in list(plain), ["^a$", "^.*$", "*", "d"]:
        data, model = tmp_path / f"data.{suffix}", tmp_path / "model.json"
        getattr(plain.set_axis(names, axis=1), f"to_{suffix}")(data, index=False)
        assert read_table(data).columns == names
        run("train", data, "--target", names[3], "-o", model)
        predicted = run("predict", model, data, "--keep", names[0], "--reasons", "1").out
        rows = [line.split(",")[:4] for line in predicted.splitlines()[1:]]
        outputs.append((read_table(data).rows(), rows, run("evaluate", model, data, "--json").out))
    assert outputs[0] == outputs[1]
    refusal = run("train", data, "--target", "^a$", "-o", model, fails=True).err
    assert "--target cannot be named '^a$'" in refusal


@pytest.mark.parametrize("moment", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:00:00-02:00"])
def test_a_zone_that_moves_a_time_out_of_the_calendar_is_named(moment, tmp_path):
    with pytest.raises(ValueError, match="Row 8, column 'day'.* is not a date"):
        read_table(text_file(tmp_path, "day\n" + "2020-01-02\n" * 6 + moment))
