import errno
import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from model.damage import damaged_models
from model.kinds import KINDS, model_of
from model.marks import UNUSUAL_ROWS
from support import applicants

from collaboost import load
from collaboost._model.export import json_file
from collaboost._model.export.document import VERSION
from collaboost.report import write_report

pytestmark = UNUSUAL_ROWS
RELEASED = sorted((Path(__file__).parents[1] / "released").iterdir())


@pytest.fixture
def path(tmp_path):
    model_of("binary").save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_loads_back_bit_for_bit(kind, path):
    model, X = model_of(kind), applicants(200, seed=2)[0]
    model.save(path)
    first, loaded = path.read_bytes(), load(path)
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert [repr(label) for label in loaded.predict(X).tolist()] == list(
        map(repr, model.predict(X).tolist())
    )
    loaded.save(path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "folder, kind",
    [(f, kind) for f in RELEASED for kind in json.loads((f / "expected.json").read_text())],
    ids=lambda each: getattr(each, "name", each),
)
def test_files_of_released_versions_open_whole(folder, kind):
    model, expected = (
        load(folder / f"{kind}.json"),
        json.loads((folder / "expected.json").read_text())[kind],
    )
    rows = pl.read_csv(folder / "rows.csv", try_parse_dates=True)
    np.testing.assert_allclose(
        model.decision_function(rows), expected["scores"], rtol=1e-12, atol=1e-12
    )
    assert model.predict(rows).tolist() == pytest.approx(expected["predictions"])
    assert model.diagnostics["curves"] and model.terms[0].counts.sum() == 400


def test_the_present_version_has_stored_files():
    assert f"v{VERSION}" in [folder.name for folder in RELEASED]


def test_unknown_keys_and_large_integers_are_kept(path):
    document, new = json.loads(path.read_text()), {"new": [10**400, "\udc80"]}
    for part in document["info"], document["diagnostics"]["curves"][0], document["terms"][0]:
        part |= new
    document["classes"] = {"type": "integer", "labels": [2**70, 2**70 + 1]}
    path.write_text(json.dumps(document))
    model = load(path)
    assert model.info == document["info"] and model.classes.tolist() == [2**70, 2**70 + 1]
    assert model.diagnostics["curves"] == document["diagnostics"]["curves"]


def test_diagnostics_are_optional(path):
    document = json.loads(path.read_text())
    del document["diagnostics"]
    path.write_text(json.dumps(document))
    X = applicants(20)[0]
    np.testing.assert_array_equal(load(path).predict_proba(X), model_of("binary").predict_proba(X))
    write_report(load(path), path.with_suffix(".html"))
    assert "no out-of-bag rows" in path.with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: "[1]", "not a collaboost model"),
        (lambda text: text.replace(f'"version":{VERSION}', '"version":99'), "newer.*Upgrade"),
        (lambda text: text.replace('"intercept":[', '"intercept":[NaN,'), "NaN is not valid"),
        (
            lambda text: text.replace('"cuts":[', '"cuts":[1e99,', 1),
            "cuts of feature 'amount' are out of order",
        ),
        (lambda text: text.replace('"cuts":[', '"cuts":[0,', 1), "wrong size"),
        (lambda text: text.replace('"values":[[', '"values":[[1e308],[', 1), "too large"),
        (lambda text: text.replace('"link"', '"lnk"'), "damaged: .* missing required field `link`"),
        (lambda text: text.replace('"losses":[', '"losses":["x",'), "diagnostics"),
    ],
)
def test_a_damaged_or_newer_file_is_named(path, change, message):
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        ({"knots": [0, 2, 1]}, "out of order"),
        ({"knots": [1]}, "fewer than two"),
        ({"knots": [1, 1, 1]}, "three times"),
        ({"knots": [0, 1, "Infinity"]}, "not finite"),
        ({"knots": [-1e308, 0, 1e308]}, "not finite"),
        ({"knots": [0, 1]}, "wrong size"),
        ({"cuts": [0, 1]}, "both cuts and knots"),
        ({"feature": 3}, "of a categorical column"),
        ({"feature": 5, "knots": [0, 1, 1e30]}, "no dates"),
    ],
)
def test_wrong_knots_are_named(path, axis, message):
    model_of("sloped_poisson").save(path)
    document = json.loads(path.read_text())
    document["terms"][0]["axes"][0] |= axis
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_any_damage_gives_an_error_or_a_model_that_works(tmp_path):
    X, n_loaded = applicants(20)[0], 0
    for n_loaded, model in enumerate(damaged_models(X, 1000), 1):
        assert len(model.predict(X, offset=0)) == len(model.explain(X)) == 20
        assert model.to_sql(offset=0).startswith("SELECT") and np.isfinite(model.importances).all()
        assert str(model)
        if n_loaded % 40 == 0:
            write_report(model, tmp_path / "report.html", max_terms=0)
    assert 0 < n_loaded < 700


def test_a_file_past_the_limit_is_refused_unread(path):
    os.truncate(path, json_file.MAX_BYTES + 2)
    with pytest.raises(ValueError, match="limit of 512 MiB"):
        load(path)


def test_a_full_disk_leaves_the_old_file_whole(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        model_of("gentle").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
