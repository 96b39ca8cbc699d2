"""Text files hold the cells that the csv module finds in them."""

import csv
import gzip
import io
import random
import unicodedata
import warnings

import polars as pl
import pytest
from support import real_path

from collaboost.io import _layout, _text, read_table
from collaboost.io._options import MAX_CELL_LENGTH, ReadOptions
from collaboost.io._read import open_table

KINDS = [
    ["1", "2.5", "-3e2", "0", "17"],
    ["007", "1234567890123456789", "+4", ".5"],
    ["a", "b", "A", "c d", '"e,f"', '"say ""hi"""'],
    ["2024-01-31", "2023-02-01", "2022-12-24"],
    ["true", "false"],
    ['"1"', '"2.125"', "1.250"],
]
ODDITIES = [
    *["", " ", "NA", "nan", "inf", "?", "-", "None", " 1", "1 ", "\t2", "1_0", "0x1", "1e", "1d2"],
    *['"', '""', '" "', "5'10\"", ' "a,b"', '"a" ', '"a"b', '"a\nb"', "\r", "\n", "\r\n", "\n\n"],
    *[",", ";", "\t", '"1,5"', '"1,234"', "１", "é", "e\u0301", "\xa0", "\0", "\udcff", "\ufeff"],
    *["Total", "average", "Source: us", "* note", "c0", "$5", "12%", "#x", "Infinity", "-nan"],
]


def messy_file(rng):
    separator, end = rng.choice(",,,;\t|"), rng.choice(["\n", "\n", "\r\n"])
    kinds = rng.choices(KINDS, [6, 1, 3, 1, 1, 1], k=rng.randint(2, 5))
    rows = [[f"c{index}" for index in range(len(kinds))]]
    rows += [list(map(rng.choice, kinds)) for _ in range(rng.choice([3, 12, 130]))]
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        row, change = rng.choice([rng.choice(rows), rows[-1]]), rng.random()
        if change < 0.7:
            row[rng.randrange(len(row))] = rng.choice(ODDITIES)
        else:
            row[:] = rng.choice(
                [row[:-1] or row, [*row, ""], [""] * len(row), rows[0], [*row, "x"]]
            )
    text = end.join(map(separator.join, rows)) + rng.choice([end, end, ""])
    return (rng.choice(["", "", "\ufeff"]) + text).encode(errors="surrogateescape")


def outcome(path, **options):
    with warnings.catch_warnings(record=True, action="always") as notes:
        try:
            table = read_table(path, **options)
        except ValueError as error:
            return str(error)
    return table.schema, table.rows(), [str(note.message) for note in notes]


@pytest.fixture
def compare(monkeypatch):
    """Parsing numbers at once must change nothing. It returns whether any column was."""
    parsed = _layout.Table.parsed

    def both(path, **options):
        frames = []
        with monkeypatch.context() as patch:
            patch.setattr(
                _layout.Table, "parsed", lambda *a: frames.append(parsed(*a)) or frames[-1]
            )
            found = outcome(path, **options)
            had_numbers = bool(frames) and pl.Float64 in frames[-1].dtypes
            patch.setattr(_layout.Layout, "_heads_of_numbers", lambda *_: {})
            assert found == outcome(path, **options), path.read_bytes()[:3000]
        return had_numbers

    return both


def test_messy_files(compare, tmp_path, n_files=500):
    rng, n_with_numbers = random.Random(0), 0
    choices = [{}] * 5 + [{"categorical": ["c1"]}, {"missing": ["0"]}, {"fold_case": True}]
    for _ in range(n_files):
        content = messy_file(rng)
        (tmp_path / "t.csv").write_bytes(gzip.compress(content) if rng.random() < 0.1 else content)
        n_with_numbers += compare(tmp_path / "t.csv", **rng.choice(choices))
    assert 0.3 < n_with_numbers / n_files < 0.8


@pytest.mark.parametrize("name", ["titanic", "horse_colic", "german_credit", "support2"])
def test_real_tables_have_their_numbers_parsed_at_once(compare, name):
    assert compare(real_path(name))


def rows_in(path, **options):
    with open_table(path, ReadOptions(keep_totals=True, **options), (), lambda _: None) as reader:
        return [row for batch in reader.batches for row in zip(batch.rows, batch.cells.rows())]


@pytest.mark.parametrize("separator", ",\t §^")
def test_cells_and_faults_are_those_of_the_csv_module(separator, tmp_path, monkeypatch):
    monkeypatch.setattr(_text, "LINES_TO_JUDGE", 1)
    rng, path, n_read = random.Random(0), tmp_path / "t.csv", 0
    cells = ["x", "1", '"a""b"', f'"a{separator}b"', '"a\n\nb"'] * 6 + ODDITIES
    cells.remove("\udcff")
    for _ in range(100):
        monkeypatch.setattr(_text, "CHARACTERS_PER_BLOCK", rng.choice([1, 20, 1000]))
        lines = ["abc", *(rng.choices(cells, k=3) for _ in range(4))]
        text = rng.choice(["\n", "\r\n", "\r"]).join(map(separator.join, lines))
        path.write_bytes(text.encode())
        ended = io.StringIO(text + "\nend", newline=None)
        *rows, last = csv.reader(ended, delimiter=separator, skipinitialspace=True)
        tidy = [[unicodedata.normalize("NFC", c.strip()) or None for c in row] for row in rows]
        filled = [(number, row) for number, row in enumerate(tidy[1:], 2) if any(row)]
        faults = [
            f"Row {n} has {len(row)} cell" for n, row in filled if len(row) < 3 or any(row[3:])
        ]
        if last != ["end"]:
            faults.append(f"Row {len(rows) + 1} opens a quote")
        if faults:
            with pytest.raises(ValueError, match="|".join(faults)):
                rows_in(path, separator=separator, header_row=1)
        else:
            expected = [(number, tuple(row[:3])) for number, row in filled]
            assert rows_in(path, separator=separator, header_row=1) == expected, text
            n_read += 1
    assert 20 < n_read < 90


@pytest.mark.parametrize(("last", "expected"), [("7", 7.0), ("NA", None)])
def test_a_file_that_is_parsed_in_parts_is_one_table(last, expected, tmp_path, monkeypatch):
    path = tmp_path / "t.csv"
    path.write_text("a,b\n" + "".join(f"{row},{row % 7}\n" for row in range(500)) + f"500,{last}\n")
    whole = read_table(path)
    monkeypatch.setattr(_text, "CHARACTERS_PER_BLOCK", 10)
    assert read_table(path).equals(whole)
    assert whole["a"].to_list() == list(range(501)) and whole["b"][-1] == expected


def test_a_first_name_that_looks_like_compression_is_a_name(tmp_path):
    (tmp_path / "t.csv").write_text("x^2,y\n4,2\n")
    assert read_table(tmp_path / "t.csv").to_dicts() == [{"x^2": 4, "y": 2}]


def test_an_empty_file_is_named_whatever_its_separator(tmp_path):
    (tmp_path / "t.csv").touch()
    with pytest.raises(ValueError, match="empty"):
        read_table(tmp_path / "t.csv", separator=" ")


def test_the_limit_of_a_cell_counts_its_characters(tmp_path):
    cell = 'é"\n' * (MAX_CELL_LENGTH // 3) + "x" * (MAX_CELL_LENGTH % 3)
    pl.DataFrame({"a": ["x", cell], "b": "y"}).write_csv(tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv")["a"][1] == cell
    pl.DataFrame({"a": ["x", cell + "x"], "b": "y"}).write_csv(tmp_path / "t.csv")
    with pytest.raises(ValueError, match="Row 3 has a cell past the limit"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'a,b\n1,"2\n' + b"3,4\n" * 100_000, "Row 2 has a cell past .* or opens a quote"),
        (b'a,b\n1,2\n3,"caf\xe9\n', "Row 3 is not UTF-8"),
        (b"a,b\nx,y\na ,b,\n", "Row 3 repeats the header"),
        (b"2020,b\n1,y\n2020,b\n", "Row 3 repeats the header"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_faulty_row_is_named(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "t.csv")
