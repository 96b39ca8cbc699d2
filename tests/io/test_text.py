"""Wherever polars splits lines, it must give what the csv module does."""

import gzip
import random
import warnings

import pytest
from support import real_path

from collaboost.io import _layout, _text, read_table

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
    *["x^", "\x1c", "\u037e", "\u2028", '""""', '" a"', '"a "', '"a""', 'a"b"'],
]


def messy_file(rng):
    separator, end = rng.choice(",,,;\t|"), rng.choice(["\n", "\n", "\r\n"])
    kinds = rng.choices(KINDS, [6, 1, 3, 1, 1, 1], k=rng.randint(2, 5))
    rows = [[f"c{index}" for index in range(len(kinds))]]
    rows += [list(map(rng.choice, kinds)) for _ in range(rng.choice([3, 12, 30]))]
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
    """It returns whether polars split any lines."""
    split = _text._split_if_plain

    def both(path, **options):
        runs = []
        monkeypatch.setattr(_text, "_split_if_plain", lambda *a: runs.append(split(*a)) or runs[-1])
        found = outcome(path, **options)
        monkeypatch.setattr(_text, "_split_if_plain", lambda *_: None)
        assert found == outcome(path, **options), path.read_bytes()[:3000]
        return any(run is not None for run in runs)

    return both


@pytest.fixture
def short_head(monkeypatch):
    """The rows in which the header is sought always go to the csv module."""
    for module in _layout, _text:
        monkeypatch.setattr(module, "ROWS_TO_JUDGE", 2)


def test_messy_files(compare, short_head, tmp_path, n_files=500):
    rng, n_fast = random.Random(0), 0
    choices = [{}] * 5 + [{"categorical": ["c1"]}, {"missing": ["0"]}, {"fold_case": True}]
    choices += [{"skip_rows": [3]}]
    for _ in range(n_files):
        content = messy_file(rng)
        (tmp_path / "t.csv").write_bytes(gzip.compress(content) if rng.random() < 0.1 else content)
        n_fast += compare(tmp_path / "t.csv", **rng.choice(choices))
    assert 0.4 < n_fast / n_files < 0.8


@pytest.mark.parametrize("name", ["titanic", "horse_colic", "german_credit", "support2"])
def test_real_tables_are_read_fast(compare, name):
    assert compare(real_path(name))


@pytest.mark.parametrize("cells_per_batch", [1, 6, 1000])
def test_rows_keep_their_numbers_across_plain_and_other_lines(
    cells_per_batch, compare, short_head, monkeypatch, tmp_path
):
    monkeypatch.setattr(_layout, "CELLS_PER_BATCH", cells_per_batch)
    plain, path = "1,x\n" * 5, tmp_path / "t.csv"
    text = plain.join(["a,b\n", '2,"p\n3,q\n4,r"\n', "\n", "5,6'1\"\n", ""])
    path.write_text(text)
    assert compare(path) == (cells_per_batch < 1000)
    _, rows, notes = outcome(path)
    assert (rows[5], rows[16]) == ((2, "p\n3,q\n4,r"), (5, "6'1\"")) and len(rows) == 22
    assert notes == ["Left out 1 empty row."]
    for last, message in ("7", "has 1 cell"), ("a,b", "repeats"), ("7," + "x" * 140_000, "has a"):
        path.write_text(f"{text}{last}\n{plain}")
        compare(path)
        assert outcome(path).startswith(f"Row 25 {message}")
