"""All tables of a model pool rows alike, so that none of them, and no difference, shows a few."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model.export.test_workbook import sheet
from support import run

from collaboost import CollaboostClassifier, CollaboostWarning, load

N = 1000
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "region": ["Tinyville"] * 3 + RNG.choice([*"NNNESSW"], N - 3).tolist(),
        "age": np.append(RNG.integers(19, 76, N - 2), [np.nan] * 2),
    }
)
LOGIT = X["region"].map({"Tinyville": 9, "N": -2, "E": -1, "S": 1, "W": 0}) - X["age"] / 25 + 1.5
Y = RNG.logistic(size=N) < LOGIT.fillna(0).to_numpy()


@cache
def trained(**options):
    return CollaboostClassifier(interactions=0, random_state=0, **options).fit(X, Y).model_


def sizes_in_each_table(model, name, rows=X, y=Y):
    return [
        table["rows"].drop_nulls().to_list()
        for table in (
            model.characteristics(rows, y).filter(feature=name),
            model.ratio_table(rows, y).filter(term=name),
            model.actual_vs_expected(rows, y, by=name),
            model.actual_vs_expected(rows, y, by=rows[name]),
        )
    ]


def test_rare_rows_stay_where_the_model_counts_them_even_after_an_edit():
    card = trained().to_scorecard()
    stored = card.to_frame().filter(term="region")["rows"].sort().to_list()
    for model in trained(), card.set_cells("region", {"(other)": 90}).to_model():
        assert list(map(sorted, sizes_in_each_table(model, "region"))) == [stored] * 4


def test_a_workbook_has_one_count_for_a_band(tmp_path):
    trained().to_excel(path := tmp_path / "book.xlsx", X, Y)
    card, bands = (
        {row[:2]: row[place] for row in sheet(path, name) if row[0] in X}
        for name, place in (("Card", 3), ("Characteristics", 2))
    )
    assert len(shared := card.keys() & bands.keys()) > 6
    assert all(card[line] == bands[line] for line in shared)


def test_the_limit_does_not_shrink_with_the_table():
    rows, y = X[:40].assign(age=[np.nan, *X["age"][1:40]]), Y[:40]
    with pytest.warns(CollaboostWarning, match="fewer new observations"):
        refitted = trained().refit(rows, y)
    for model in trained(), trained(min_cell_size=0.05, slopes=False), refitted:
        for sizes in (each for name in X for each in sizes_in_each_table(model, name, rows, y)):
            assert min(filter(None, sizes)) >= 10 and sum(sizes) == 40
    card = refitted.to_scorecard().to_frame().filter(term="region")
    assert card["rows"].min() >= 10 and card["rows"].null_count()
    assert "too few rows are counted in others" in refitted.info["edits"][-1]


def test_a_thin_swap_set_shows_no_events():
    risks = trained().predict_proba(X)[:, 1]
    other = np.where(np.arange(N) < 3, 1 - (risks > 0.5), risks)
    swaps = trained().compare(other, X, Y, threshold=0.5, n_bootstraps=0).swap_sets
    assert swaps.filter(pl.col("events").is_null())["rows"].sum() >= 10
    assert not swaps.filter(pl.col("rows").is_between(1, 9))["events"].count()


def test_a_band_rests_on_enough_groups():
    groups = np.arange(N) // 25
    rows = X.assign(job=np.array(["bishop", *"abc" * 13])[groups], born=1930 + groups)
    model = CollaboostClassifier(interactions=0, random_state=0).fit(rows, Y, groups=groups).model_
    rows = rows.assign(patient=[f"MRN{group}" for group in groups])
    with pytest.warns(CollaboostWarning, match="came in groups"):
        without = model.characteristics(rows, Y)
    for table in without, model.characteristics(rows, Y, groups=groups):
        assert table.filter(pl.col("feature").is_in(["job", "born"]))["rows"].min() >= 4 * 25
        assert not table["band"].str.contains("MRN|bishop").any()
    few = model.actual_vs_expected(rows[:150], Y[:150], by="job", groups=groups[:150])
    assert few["rows"].to_list() == [150]


def test_a_slope_is_stated_for_a_round_step_from_a_typical_value():
    reference, *lines = trained().ratio_table(X, Y).filter(term="age").rows(named=True)
    assert 35 <= float(reference["cell"].removeprefix("at ")) <= 60 and reference["rows"] is None
    assert any(line["cell"].startswith("for each 10") for line in lines)
    assert [line["cell"] for line in lines if line["rows"] is None] == ["(missing)"]


def test_a_refit_counts_each_row_in_its_own_line():
    is_kept = (X["region"] != "E") | (np.cumsum(X["region"] == "E") <= 30)
    rows = X[is_kept].assign(age=lambda rows: rows["age"].fillna(40))
    with pytest.warns(CollaboostWarning, match="fewer new observations"):
        model = trained(min_cell_size=0.05, slopes=False).refit(rows, Y[is_kept])
    assert model.to_scorecard().to_frame().filter(cell="E")["rows"].item() == 30


def test_a_refit_needs_the_weights_and_records_its_columns(tmp_path):
    weighted = CollaboostClassifier(interactions=0).fit(X, Y, sample_weight=10 - 9 * Y).model_
    with pytest.raises(ValueError, match="had weights"):
        weighted.refit(X, Y)
    old, data, new = (tmp_path / name for name in ("old.json", "rows.csv", "new.json"))
    weighted.save(old), X.assign(late=Y).to_csv(data, index=False)
    run("refit", old, data, "--target", "late", "--no-weight", "-o", new)
    assert load(new).info["target"] == "late" and "has_weights" not in load(new).info


def test_the_column_may_be_a_position_and_the_event_is_named():
    table = trained().actual_vs_expected(X, Y, by=1)
    assert table.equals(trained().actual_vs_expected(X, Y, by="age"))
    assert set(table["event"]) == {"True"}
