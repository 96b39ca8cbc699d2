"""The fast reader must give what the careful one does, or stand aside."""

import gzip
import random
import warnings

import pytest
from support import real_path

from collaboost.io import _read, read_table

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
    """It returns whether the fast reader took the file."""
    fast = _read.read_regular

    def both(path, **options):
        batches = []
        monkeypatch.setattr(
            _read, "read_regular", lambda *a: batches.append(fast(*a)) or batches[0]
        )
        found = outcome(path, **options)
        monkeypatch.setattr(_read, "read_regular", lambda *_: None)
        assert found == outcome(path, **options), path.read_bytes()[:3000]
        return any(batches)

    return both


def test_messy_files(compare, tmp_path, n_files=500):
    rng, n_fast = random.Random(0), 0
    choices = [{}] * 5 + [{"categorical": ["c1"]}, {"missing": ["0"]}, {"fold_case": True}]
    for _ in range(n_files):
        content = messy_file(rng)
        (tmp_path / "t.csv").write_bytes(gzip.compress(content) if rng.random() < 0.1 else content)
        n_fast += compare(tmp_path / "t.csv", **rng.choice(choices))
    assert 0.4 < n_fast / n_files < 0.8


@pytest.mark.parametrize("name", ["titanic", "horse_colic", "german_credit", "support2"])
def test_real_tables_are_read_fast(compare, name):
    assert compare(real_path(name))
