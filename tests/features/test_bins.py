import numpy as np
import pandas as pd
import pytest

from collaboost import CollaboostWarning, GentleBoostClassifier
from collaboost._compute.threads import ONE_THREAD
from collaboost._features import inference
from collaboost._features.bins import cells_of, make_binner
from collaboost._features.cuts import Binning
from collaboost._features.feature import Feature
from collaboost._features.table import read_table


def test_cells_are_those_of_a_plain_search_at_every_tree_size():
    rng = np.random.default_rng(0)
    sizes = [0, 1, 14, 15, 16, 17, 31, 32, 255, 256, 257, 4095, 4096, 5000]
    features = [Feature("x", "numeric", np.sort(rng.normal(size=size))) for size in sizes]
    values = np.concatenate(
        [rng.normal(size=3000), [np.inf, -np.inf, np.nan], *(f.cuts for f in features)]
    )
    cells = cells_of(np.tile(values[:, None], len(sizes)), make_binner(features))[0]
    for found, feature in zip(cells, features, strict=True):
        expected = np.where(
            np.isnan(values), feature.missing_cell, np.searchsorted(feature.cuts, values)
        )
        np.testing.assert_array_equal(found, expected)


def describe(values, max_bins):
    return inference.infer_features(
        read_table(values[:, None]), Binning(max_bins, as_in_paper=True), ONE_THREAD
    )[0]


def test_a_common_value_wastes_no_bins():
    assert 45 <= len(describe(np.r_[np.zeros(9000), np.arange(1.0, 1001)], 50).cuts) < 50


def test_a_rare_flag_keeps_its_bin_in_a_large_table():
    assert describe((np.arange(2_000_000) == 77) * 1.0, 255).cuts.tolist() == [0]


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(inference, "MAX_LEVELS", 5)
    with pytest.raises(ValueError, match="'town' has 6 levels, and the limit is 5"):
        GentleBoostClassifier().fit(pd.DataFrame({"town": list("abcdef") * 2}), [0, 1] * 6)


def test_numbers_with_a_stray_word_in_a_frame_are_pointed_out():
    X = pd.DataFrame({"amount": [*map(str, range(29)), "?"] * 2})
    with pytest.warns(CollaboostWarning, match=r"'amount' is read as 30 categories.*'\?'"):
        GentleBoostClassifier().fit(X, [0, 1] * 30)


def test_a_column_that_changes_type_is_named():
    X = pd.DataFrame({"x": [1.0, 2.0], "day": pd.to_datetime(["2024-01-01", "2024-02-01"])})
    clf = GentleBoostClassifier().fit(X, [0, 1])
    assert clf.predict(X.astype(str)).tolist() == [0, 1]
    with pytest.raises(ValueError, match="'x' was numeric in training, and holds the text 'two'"):
        clf.predict(X.assign(x=["1", "two"]))
    with pytest.raises(ValueError, match="'day' was date in training, and is numeric"):
        clf.predict(X.assign(day=[1, 2]))
