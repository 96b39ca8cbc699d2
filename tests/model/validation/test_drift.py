import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model.kinds import KINDS, model_of
from scipy.stats import entropy
from support import accounts, applicants, run

from collaboost import CollaboostClassifier, CollaboostRegressor, load
from collaboost._model.validation.drift import drifted


def by_name(table):
    return table.to_pandas().set_index("feature")


def psi(before, after):
    """It is the sum of the two Kullback–Leibler divergences."""
    counts = pd.concat(
        [pd.Series(each).value_counts(dropna=False) for each in (before, after)], axis=1
    )
    first, second = counts.to_numpy().T
    return entropy(first, second) + entropy(second, first)


@pytest.fixture(scope="module")
def trained():
    X, y, _ = accounts(4000)
    X["idle"] = np.random.default_rng(1).integers(0, 6, len(X))
    options = {"special_values": {"months": [-9, 50, 999.9]}, "max_terms": 3}
    return CollaboostClassifier(**options, random_state=0).fit(X, y).model_, X


def test_psi_and_shifts_are_as_defined(trained):
    model, X = trained
    new = pd.concat([X, X[X["region"] == "north"], X[X["idle"] == 0], X[X["months"] == -9]])
    found = by_name(model.drift(new))
    assert list(found.index) == ["months", "age", "region", "idle", "(score)"]
    for name in "region", "idle":
        assert found.loc[name, "psi"] == pytest.approx(psi(X[name], new[name]))
    scores = [model.decision_function(rows) for rows in (X, new)]
    deciles = np.quantile(scores[0], np.arange(1, 10) / 10, method="inverted_cdf")
    bands = (np.searchsorted(deciles, each) for each in scores)
    assert found.loc["(score)", "psi"] == pytest.approx(psi(*bands))
    shifts = model.explain(new).mean(axis=0) - model.explain(X).mean(axis=0)
    np.testing.assert_allclose(found.loc[model.term_names, "score_shift"], shifts, atol=1e-9)
    assert found.loc["(score)", "score_shift"] == pytest.approx(scores[1].mean() - scores[0].mean())
    assert found.loc["months", "psi"] > 0.02 > found.loc["age", "psi"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "declared"])
def test_the_training_rows_have_not_drifted(kind):
    found = model_of(kind).drift(applicants(400)[0])
    assert found["psi"].max() < 1e-9 and found["score_shift"].abs().max() < 1e-6
    assert found["psi"][:-1].null_count() == 0


def test_new_levels_count_unless_levels_are_always_new():
    rng = np.random.default_rng(0)

    def rows(channels):
        return pd.DataFrame(
            {"zip": rng.zipf(1.3, 3000).astype(str), "channel": rng.choice(channels, 3000)}
        )

    X = rows(["web", "shop"])
    model = CollaboostRegressor().fit(X, X["channel"] == "web").model_
    found = by_name(model.drift(rows(["web", "shop", "app"])))["psi"]
    assert found["zip"] < 0.03 and found["channel"] > 1


def test_a_new_code_or_unit_in_a_column_of_few_values(trained):
    model, X = trained
    for changed in X["idle"].replace(0, -9), X["idle"].replace(5, 999):
        assert by_name(model.drift(X.assign(idle=changed)))["psi"]["idle"] > 1


def test_after_edits_and_in_an_old_file(trained):
    model, X = trained
    edited = model.set_cells("months", {"code -9": 0})
    found = edited.drift(X)
    assert found["psi"][-1] is None and found["score_shift"].abs().max() < 1e-9
    for each in model, edited:
        assert each.recalibrate(X, accounts(4000)[1], base_rate=0.1).drift(X)["psi"][-1] < 1e-9
    old = load(Path(__file__).parents[1] / "released" / "v1" / "binary.json")
    rows = applicants(400)[0]
    found = by_name(old.drift(rows.assign(age=rows["age"] + 20)))["psi"]
    assert found["age"] > 0.5 and found["amount"] < 1e-9


def test_the_exit_status_ignores_dates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = applicants(1000)
    CollaboostClassifier(max_cells=12, random_state=0).fit(X, y).model_.save("m.json")
    X.assign(opened=X["opened"] + pd.Timedelta(days=400)).to_csv("later.csv", index=False)
    table = pd.read_csv(io.StringIO(run("drift", "m.json", "later.csv", "--csv").out))
    assert table.set_index("feature")["psi"]["opened"] > 1
    X.assign(amount=100 * X["amount"]).to_csv("cents.csv", index=False)
    done = run("drift", "m.json", "cents.csv", fails=True)
    assert done.code == 3 and "above 0.25 for 'amount'" in done.err
    run("drift", "m.json", "cents.csv", "--max-psi", 100)


def branches(n, n_branches, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(0, n_branches, n)
    X = pd.DataFrame({"branch": np.char.add("b", numbers.astype(str)), "idle": rng.normal(size=n)})
    return X, numbers % 3 + rng.normal(size=n)


@pytest.mark.parametrize("n_rows", [2500, 10_000])
def test_small_levels_that_are_all_renamed(n_rows):
    X, y = branches(n_rows, 200, 0)
    model = CollaboostRegressor(random_state=0).fit(X, y).model_
    fresh = branches(1000, 200, 1)[0]
    assert drifted(model.drift(fresh), 0.25) == []
    assert "branch" in drifted(model.drift(fresh.assign(branch="new " + fresh["branch"])), 0.25)


def test_no_alarm_for_chance_or_for_a_column_with_no_term():
    model = CollaboostRegressor(random_state=0).fit(*branches(3000, 50, 0)).model_
    for seed in range(1, 30):
        fresh = branches(150, 50, seed)[0].assign(idle=9.0)
        assert drifted(table := model.drift(fresh), 0.25) == []
    assert by_name(table).loc["idle", "psi"] > 1
    assert model.drift(fresh[["branch"]])["psi"].is_null().to_list() == [False, True, False]
