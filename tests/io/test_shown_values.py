"""A file gives the values that its owner sees in it, or a refusal that names the cause."""

import io
from datetime import date, datetime, time

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from collaboost import CollaboostWarning
from collaboost._files import replacing
from collaboost._model.export.spreadsheet import write_csv
from collaboost.io import read_table

pytestmark = pytest.mark.filterwarnings("ignore:Column .* is read as numbers")


@pytest.fixture
def read(tmp_path):
    def read_lines(*lines, **options):
        (tmp_path / "t.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_table(tmp_path / "t.csv", **options)

    return read_lines


@pytest.mark.parametrize(
    ("code", "stored", "shown", "options"),
    [
        (9, 0.07, "7%", {}),
        ("0.0%;[Red]-0.0%", -0.125, "-12.5%", {}),
        ('0"%"', 12, "12%", {}),
        ("h:mm AM/PM", 0.75, "6:00 PM", {}),
        (21, 0.5 + 1 / 86400, "12:00:01", {}),
        ("[h]:mm", 1.5, "36:00", {}),
        ("00000", 1234, "01234", {"categorical": ["x"]}),
        ("#,##0,", 85_000, "85", {}),
        ('$0.0,,"M"', 56_700_000, "$56.7M", {}),
        ("mmm-yy", 45292, "2024-01-01", {}),
        ("0.000", 1.125, "1,125", {"decimal": "comma", "separator": ";"}),
        ("@", "85.000", "85.000", {"decimal": "comma"}),
    ],
)
def test_a_workbook_equals_the_same_sheet_as_csv(code, stored, shown, options, read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        sheet.write(1, 0, stored, book.add_format({"num_format": code}))
    assert read_table(tmp_path / "t.xlsx", **options).item() == read("x", shown, **options).item()


def test_hidden_sheets_are_passed_over_and_merged_cells_fill_their_rows(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        hidden, sheet = book.add_worksheet("Lists"), book.add_worksheet("Sales")
        hidden.write_column(0, 0, ["old", *range(50)])
        sheet.activate()
        hidden.hide()
        sheet.merge_range("B1:D1", "Sales by region")
        sheet.write_row("B2", ["region", "at", "sold"])
        sheet.merge_range("B3:B4", "north")
        sheet.write_column("C3", ["9:00", "10:00"])
        sheet.write_column("D3", [1, 2])
        sheet.merge_range("B5:D5", "closed")
    with pytest.warns(CollaboostWarning, match="only visible sheet|is the header"):
        with pytest.raises(ValueError, match="Row 5 has one cell merged.*B5:D5"):
            read_table(path)
        found = read_table(path, skip_rows=[5])
    assert found.rows() == [("north", time(9), 1), ("north", time(10), 2)]
    assert len(read_table(path, sheet="Lists")) == 50


def test_parquet_keeps_ordered_levels_and_the_columns_of_its_folders(tmp_path):
    grades = pd.Categorical(["high", "low", "mid"], ["low", "mid", "high"], ordered=True)
    keys = {"region": ["a/b", "north", None], "year": [2020, 2021, 2022], "zip": ["007", "1", "2"]}
    frame = pd.DataFrame({"grade": grades, **keys})
    frame.to_parquet(tmp_path / "one.parquet")
    frame.to_parquet(tmp_path / "parts", partition_cols=list(keys))
    for path in tmp_path / "one.parquet", tmp_path / "parts":
        found = read_table(path).sort("year")
        assert found["grade"].dtype == pl.Enum(["low", "mid", "high"])
        assert found.to_dict(as_series=False) == {"grade": list(grades), **keys}


def test_a_two_digit_year_is_never_put_in_the_future_unasked(read):
    lines = "born,due", "14/07/67,14/07/67", "30/01/01,30/01/01"
    with pytest.raises(ValueError, match="Row 2, column 'born'.*--latest-year 'born="):
        read(*lines)
    found = read(*lines, latest_year={"born": 2025, "due": 2099})
    assert found["born"].dt.date().to_list() == [date(1967, 7, 14), date(2001, 1, 30)]
    assert found["due"][0] == datetime(2067, 7, 14)


def test_a_missing_value_can_be_one_columns_own(read):
    for missing in ["a=0"], {"a": ["0"]}:
        assert read("a,b", "0.0,0", "1,1", missing=missing).rows() == [(None, 0), (1, 1)]
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        read("age,b", "0,0", missing=["agee=0"])


@pytest.mark.parametrize(
    "cells",
    [
        ["$56.7M", "$537K", "$900", "-$1.2bn"],
        ["56.7M", "537k", "900", "-1.2B"],
        ["USD 56.7 million", "USD 537 thousand", "USD 900", "USD -1.2 billion"],
        ["56.7M €", "537K €", "900 €", "(1.2B €)"],
    ],
)
def test_amounts_with_powers_of_ten_are_numbers(cells, read):
    assert read("x", *cells)["x"].to_list() == [56_700_000, 537_000, 900, -1_200_000_000]


@pytest.mark.parametrize("forms", [("${}", "€{}"), ("{} kg", "{} lb"), ("${}/mo", "${}/yr")])
def test_amounts_in_several_units_are_refused(forms, read):
    with pytest.raises(ValueError, match="column 'x'.*--categorical"):
        read("x", *(forms[n % 2].format(n) for n in range(60)))


def test_codes_that_start_with_a_number_stay_levels(read):
    assert read("seat", *(f"{n}{'ABCDEK'[n % 6]}" for n in range(60)))["seat"].dtype == pl.String


def test_a_second_header_over_text_is_named(read):
    answers = [f"r{n},{'ab'[n % 2]},{'xyz'[n % 3]}" for n in range(40)]
    headers = "id,Q1,Q2", "Response,Do you agree?,How often?", "{id},{QID1},{QID2}"
    with pytest.raises(ValueError, match="Row 2 looks like a second.*--skip-row 2 --skip-row 3"):
        read(*headers, *answers)
    assert len(read(*headers, *answers, skip_rows=[2, 3])) == 40
    with pytest.raises(ValueError, match="Row 2 looks like a second header: column 'Q2'"):
        read(headers[0], ",,Response", *answers * 3)
    assert len(read(headers[0], "r,a,rare", *answers)) == 41


@pytest.mark.parametrize("towns", [["Zürich", "Genève"], ["Bern", "Zürich"], ["Bern", "Chur"]])
def test_a_file_with_accents_starts_with_one_byte_order_mark(towns, tmp_path):
    with replacing(tmp_path / "t.csv") as file:
        for stream in file, (pipe := io.BytesIO()):
            for town in towns:
                write_csv(pl.DataFrame({"town": [town]}), stream, header=town == towns[0])
    text = "\n".join(["town", *towns, ""])
    assert pipe.getvalue() == text.encode()
    assert (tmp_path / "t.csv").read_bytes() == text.encode(
        "ascii" if "Chur" in towns else "utf-8-sig"
    )
