"""Files as people save them give the clean file's table, or a message that names the cause."""

import gzip
import random
import warnings
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from collaboost import CollaboostWarning
from collaboost.io import _layout, read_table

# The notes on what was changed. `test_nothing_changes_silently` expects them.
NOTES = "Left out|Named the columns|Reading .* sheet|Row .* header|Column .*( read |two-digit)"
pytestmark = pytest.mark.filterwarnings(f"ignore:{NOTES}:collaboost.CollaboostWarning")

CLEAN = """amount,town,opened,online
1234.5,Zürich,2024-01-31,true
-7.25,Bern,2024-02-01,false
,Bern,,true
2000000,,2023-12-09,false
"""
EXPECTED = pl.DataFrame(
    {
        "amount": [1234.5, -7.25, None, 2e6],
        "town": ["Zürich", "Bern", "Bern", None],
        "opened": [datetime(2024, 1, 31), datetime(2024, 2, 1), None, datetime(2023, 12, 9)],
        "online": [True, False, True, False],
    }
)


@pytest.fixture
def read(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "table [1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read_content


def changed(*pairs, text=CLEAN):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def dates(*spellings):
    return changed(
        *(t for pair in zip(("2024-01-31", "2024-02-01", "2023-12-09"), spellings) for t in pair)
    )


SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bom": "\ufeff" + CLEAN,
    "crlf": changed("\n", "\r\n"),
    "cr": changed("\n", "\r"),
    "tabs": changed(",", "\t"),
    "bars": changed(",", "|"),
    "sep line": "sep=;\n" + changed(",", ";"),
    "spaces": changed(",", " , ", "Bern", '"Bern"'),
    "decimal comma": changed(",", ";", ".", ","),
    "thousands points": changed(
        ",", ";", "1234.5", "1.234,5", "7.25", "7,25", "2000000", "2.000.000"
    ),
    "thousands commas": changed("1234.5", '"1,234.5"', "2000000", '"2,000,000"'),
    "thousands spaces": changed("1234.5", "1\u00a0234.5", "2000000", "2 000 000"),
    "lakhs": changed("2000000", '"20,00,000"'),
    "minus sign": changed("-7", "−7"),
    "brackets": changed("-7.25", "(7.25)"),
    "currency": changed("1234.5", "$1234.5", "-7.25", "-$7.25"),
    "units": changed("1234.5", "1234.5 kg", "7.25", "7.25 kg", "2000000", "2000000kg"),
    "empty rows": changed("false\n,", "false\n\n,,,\n   \n,") + ",,,\n\n",
    "empty columns": "\n".join(f",{line}," for line in CLEAN.splitlines()),
    "title": "Loans, all branches\n\n" + CLEAN,
    "padded title": "Loans,,,\nExported,today,,\n" + CLEAN,
    "gaps": changed("\n,Bern,,", "\n?,Bern,n/a,", "0,,", "0,NA,"),
    "more gaps": changed("\n,Bern,,", "\n-,Bern,None,", "0,,", "0,NULL,"),
    "combining accent": changed("ü", "u\u0308"),
    "boolean case": changed("true", "TRUE", "false", "False"),
    "day first": dates("31/01/2024", "01/02/2024", "9/12/2023"),
    "month first": dates("1/31/24", "2/1/24", "12/9/23"),
    "dots": dates("31.01.2024", "01.02.2024", "09.12.2023"),
    "month names": dates("31 Jan 2024", "1-Feb-24", '"December 9, 2023"'),
    "SAS, and a whole month": dates("31JAN2024", "February 2024", "09dec2023"),
    "other digits": dates("２０２４-01-31 ０１:00+01", "Feb. 1 2024 0:00 am", "9 Decem 23"),
    "times": dates(
        "2024-01-31T01:30:00+01:30",
        "2/1/2024 12:00 AM".replace("2/1/2024", "2024/02/01"),
        "2023-12-09 00:00:00.000Z",
    ),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_the_same_table(read, content, monkeypatch):
    assert_frame_equal(read(content), EXPECTED)
    monkeypatch.setattr(_layout, "CELLS_PER_BATCH", 1)
    assert_frame_equal(read(content), EXPECTED)


SETTLED = {
    "word": (
        changed("\n,B", "\nabout 5,B"),
        "Row 4, column 'amount': 'about 5'.*--missing",
        {"missing": ["about 5"]},
    ),
    "units row": (
        changed("online\n", "online\nCHF,,,\n"),
        "Row 2, column 'amount'.*--skip-row 2 if the row is a row of units",
        {"skip_rows": [2]},
    ),
    "totals": (
        CLEAN + "Total,,,\n",
        "Row 6 looks like a row of totals.*'amount'.*--skip-row 6",
        {"skip_rows": [6]},
    ),
    "footer": (CLEAN + "Source: bank\n", "Row 6 has 1 cell.*--skip-row 6", {"skip_rows": [6]}),
    "latin": (CLEAN.encode("cp1252"), "not UTF-8.*--encoding", {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), "not UTF-8.*--encoding", {"encoding": "utf-16"}),
    "two headers": (
        "a,a,b,b\n" + CLEAN,
        "Row 1 names 2 columns 'a'.*--header-row",
        {"header_row": 2},
    ),
}


@pytest.mark.parametrize(("content", "message", "options"), SETTLED.values(), ids=SETTLED)
def test_a_message_names_the_option_that_settles_it(read, content, message, options):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert_frame_equal(read(content, **options), EXPECTED)


def test_day_or_month_first_is_never_guessed(read):
    with pytest.raises(ValueError, match="Row 3, column 'day'.*--date-order"):
        read("day\n05/05/2024\n01/02/2024\n")
    for order, month in ("day-first", 2), ("month-first", 1):
        assert read("day\n01/02/2024\n", date_order=order).item().month == month


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_a_lone_mark_before_three_digits_needs_evidence(read, cell, point, comma):
    with pytest.raises(ValueError, match="Row 2, column 'a'.*--decimal"):
        read(f"a;b\n{cell};1\n")
    assert (
        read(f"a;b\n{cell};1\n", decimal="point")["a"][0]
        == read(f"a;b\n{cell};0.5\n")["a"][0]
        == point
    )
    assert (
        read(f"a;b\n{cell};1\n", decimal="comma")["a"][0]
        == read(f"a;b\n{cell};0,5\n")["a"][0]
        == comma
    )


def test_an_unlabelled_row_of_sums_is_noticed(read):
    content = "a,b\n" + "".join(f"{n},{n * n}\n" for n in range(1, 7)) + "21,91\n"
    with pytest.raises(ValueError, match="Row 8 looks like a row of totals"):
        read(content)
    assert len(read(content, keep_totals=True)) == 7
    assert len(read("grade,n\naverage,1\ngood,2\naverage,3\n")) == 3


def test_levels_that_look_like_something_else(read):
    content = "country,pain,zip,size\nNA,none,007,10k\nna,mild,010,S\nDE,None,7,M\n"
    table = read(content, not_missing=["NA"], categorical=["zip"])
    assert table.rows() == [
        ("NA", "none", "007", "10k"),
        (None, "mild", "010", "S"),
        ("DE", "None", "7", "M"),
    ]
    assert read("a\nYES\nyes\nyes\n", fold_case=True)["a"].to_list() == ["yes"] * 3


@pytest.mark.parametrize("name", ["title", "empty rows", "empty columns", "units", "gaps"])
def test_nothing_changes_silently(read, name):
    with warnings.catch_warnings(action="error"):
        read(CLEAN)
    with pytest.warns(CollaboostWarning):
        read(SAME[name])


def workbook(path):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "See the next sheet")
        sheet = book.add_worksheet("Loans")
        sheet.write(1, 1, "Loans by town")
        for number, row in enumerate([EXPECTED.columns, *EXPECTED.rows(), [1 / 3e7, "Bern"]]):
            sheet.write_row(3 + number, 1, row)
    return path


def test_a_workbook_keeps_its_digits_and_row_numbers(tmp_path):
    path = workbook(tmp_path / "loans.xlsx")
    assert read_table(path)["amount"][-1] == pytest.approx(1 / 3e7, rel=1e-15)
    assert_frame_equal(read_table(path, skip_rows=[9]), EXPECTED)
    with pytest.raises(ValueError, match="no sheet 'Lons'.*Did you mean 'Loans'"):
        read_table(path, sheet="Lons")


def test_parquet_keeps_its_types(tmp_path):
    table = EXPECTED.with_columns(code=pl.lit("007"))
    table.write_parquet(tmp_path / "a[1].parquet")
    assert_frame_equal(read_table(tmp_path / "a[1].parquet"), table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ('a,b\n1,"2\n3,4\n', "Row 2 opens a quote"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Row 4 has 3 cells"),
        ("a,b,c\n" + "1,2,3\n" * 60 + "4,5\n6,7,8,", "Row 62 has 2 cells"),
        ("a,b\n1," + "x" * 200_000, "Row 2 has a cell past the limit"),
        ("," * 100_001 + "a\n", "100,002 columns"),
        ("x" * (1 << 24), "line is past the limit"),
        (SAME["gzip"][:40], "damaged gzip"),
        (b"PAR1 cut short", "Parquet"),
        (b"PK\x03\x04 cut short", "workbook"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_and_oversized_files_are_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_any_damage_gives_a_table_or_a_clear_error(read, tmp_path):
    EXPECTED.write_parquet(tmp_path / "clean.parquet")
    binary = [
        workbook(tmp_path / "clean.xlsx").read_bytes(),
        (tmp_path / "clean.parquet").read_bytes(),
    ]
    originals = [c.encode() if isinstance(c, str) else c for c in SAME.values()] + binary * 5
    n_refused = 0
    for seed in range(500):
        rng = random.Random(seed)
        content = bytearray(rng.choice(originals))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.randint(0, 2)] = rng.choice(
                [b"", b'"', b",", b"\n", b"\0", b"9", b"\xff", b"/"]
            )
        try:
            assert read(bytes(content)).height > 0
        except ValueError as error:
            assert type(error) is ValueError and str(error).endswith((".", "?")), repr(error)
            n_refused += 1
    assert 100 < n_refused < 490


def test_one_columns_mark_never_rescales_another_unasked(read, tmp_path):
    with pytest.raises(ValueError, match="column 'b'.*--decimal"):
        read('a,b\n"1,2",1.125\n"3,4",1.250\n')
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["a", "b"], ["1,5", 1.125], ["2,5", "n/a"]]):
            sheet.write_row(number, 0, row)
    assert read_table(tmp_path / "book.xlsx").rows() == [(1.5, 1.125), (2.5, None)]


@pytest.mark.parametrize(
    ("content", "options", "first_row"),
    [
        ("Weight, kg;Height, cm\n70,5;180,2\n", {}, (70.5, 180.2)),
        (",,x,y\na,b,1,2\nc,d,3,4\n", {}, ("a", "b", 1, 2)),
        ("day\n03.04.2024\n", {"date_order": "month-first"}, (datetime(2024, 3, 4),)),
        ("day\n03.04.2024\n", {}, (datetime(2024, 4, 3),)),
        ("a,b\n-999.0,1\n2,2\n", {"missing": ["-999"]}, (None, 1)),
        ("^a$,b\n" + "x,y\n" * 5, {}, ("x", "y")),
        ("a\n0\n1.5%\n2.5%\n", {}, (0,)),
    ],
)
def test_near_misses(read, content, options, first_row):
    assert read(content, **options).row(0) == first_row


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n" + "x,1\n" * 4 + "Subtotal,4\n" + "y,1\n" * 4, "Row 6 looks like a row of totals"),
        ("a,b\nx,y\na,b\n", "Row 3 repeats the header"),
        ("a\n10k\n20k\n500\n", "Row 4, column 'a': '500'"),
    ],
)
def test_rows_that_are_no_data_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    "content", ["a\nNone\n1\n2\n", "a\n01234\n", "a\n15/03/75\n", "1,2\n3,4\n"]
)
def test_doubtful_readings_are_said(read, content):
    with pytest.warns(CollaboostWarning):
        read(content)
