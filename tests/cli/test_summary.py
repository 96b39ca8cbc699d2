"""What `train` and `--help` tell a user."""

import numpy as np
import pandas as pd
import pytest
from support import real_table, run

from collaboost import load


def train(frame, folder, *options):
    frame.to_csv(folder / "table.csv", index=False)
    return run("train", folder / "table.csv", "--target", "y", "-o", folder / "m.json", *options)


def test_a_code_for_missing_is_pointed_out_and_the_advice_works(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, 500)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=500)})
    frame.loc[:49, "x"] = frame.loc[30:89, "y"] = -200
    said = train(frame, tmp_path).err
    assert "column 'x' is -200 in 50 rows" in said and "target 'y' is -200 in 60 rows" in said
    assert "--missing x=-200" in said and "--missing y=-200" in said
    assert "-200" not in train(frame, tmp_path, "--missing=-200").err


def test_a_regression_loss_settles_the_task(tmp_path):
    x = np.random.default_rng(0).random(300)
    train(pd.DataFrame({"x": x, "y": (4 * x).astype(int)}), tmp_path, "--loss", "poisson")
    assert load(tmp_path / "m.json").link == "log"


def test_rows_without_exposure_and_rounded_ranges_are_told_as_such(tmp_path):
    frame = pd.DataFrame({"age": np.arange(18, 78), "n": np.arange(60) % 3, "y": 0.0})
    frame["y"] = frame["n"] * frame["age"]
    said = train(frame, tmp_path, "--exposure", "n", "--loss", "gamma").err
    assert "0 in 20 of those rows, so the model is of the other 40." in said
    assert "within 10 to 80" in said


def test_a_warning_gives_the_row_of_the_file(tmp_path):
    X, y = real_table("concrete")
    frame = X.assign(y=y)
    frame.loc[3, "y"], frame.loc[41, "y"] = np.nan, 99_999
    assert "99999 in row 43" in train(frame, tmp_path).err


@pytest.mark.parametrize("command", [[], ["train"], ["predict"], ["report"]])
def test_flags_show_no_value(command):
    shown = run(*command, "--help").out
    assert "--help" in shown and "bool" not in shown.lower()
