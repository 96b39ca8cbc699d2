"""Fits on a real cluster of two worker processes, on loopback."""

import os
import signal
import socket
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from sklearn.base import clone
from sklearn.metrics import log_loss
from support import accounts, additive, applicants, hourly_sales, run, tie_heavy

import collaboost.dask
from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
    GentleBoostClassifier,
    SCLBClassifier,
    SubbaggedGentleBoostClassifier,
    WCLBClassifier,
    load,
)
from collaboost._estimators import base
from collaboost._paper import wclb_groups
from collaboost.dask import fit

# Dask's watch on itself costs much processor time, and no test reads it.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.worker.memory.monitor-interval": "2s",
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    # This one would also stay in our environment, and slow the processes of later tests.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@pytest.fixture(scope="module")
def client():
    """Workers fork from a process that has done the imports, so a killed one is soon replaced."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GiB"}
    # Even without a dashboard the scheduler serves HTTP, by default on a port that may be taken.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    options["preload"] = "import gc; gc.set_threshold(100_000)"
    with dask.config.set(UNWATCHED | {"distributed.worker.multiprocessing-method": "forkserver"}):
        get_mp_context().set_forkserver_preload(["collaboost.dask", "dask.dataframe", "numba"])
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client


def spread(X, y, n_partitions=4):
    frame = dd.from_pandas(X.assign(label=y), npartitions=n_partitions, sort=False)
    return frame.drop(columns="label"), frame["label"]


def assert_same_scores(remote, local, X, tolerance=1e-9):
    np.testing.assert_allclose(
        remote.decision_function(X), local.decision_function(X), rtol=0, atol=tolerance
    )


BAGGING = {"n_rounds": 12, "n_members": 5, "random_state": 0}
PAPER = [
    SubbaggedGentleBoostClassifier(**BAGGING),
    WCLBClassifier(collaboration_rate=0.5, n_exchanges=3, **BAGGING),
    SCLBClassifier(n_exchanges=3, **BAGGING),
    SCLBClassifier(n_exchanges=2, loss_on="all", **BAGGING),
]


@pytest.mark.parametrize("estimator", PAPER[1:])
def test_the_papers_learners_give_the_local_model(client, estimator):
    X, y, _ = applicants(400)
    weights = np.arange(400) % 4
    remote_weights = dd.from_pandas(pd.Series(weights), npartitions=4)
    remote = fit(clone(estimator), *spread(X, y), client, sample_weight=remote_weights)
    local = clone(estimator).fit(X, y, weights)
    assert_same_scores(remote, local, X)
    assert remote.exchanges_.tolist() == local.exchanges_.tolist()
    assert [s.tolist() for s in remote.subsets_] == [s.tolist() for s in local.subsets_]
    metrics = [each.model_.diagnostics["out_of_bag"]["metrics"] for each in (remote, local)]
    assert metrics[0] == pytest.approx(metrics[1])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.filterwarnings("ignore:Exchanges made these members lose a class")
def test_offers_that_are_cut_short_are_asked_for_again(client, seed, monkeypatch):
    monkeypatch.setattr(wclb_groups, "FIRST_DEPTH", 1)
    X, y = tie_heavy(seed)
    subsets = [np.random.default_rng(i).permutation(len(y))[: len(y) * 2 // 3] for i in range(5)]
    estimator = WCLBClassifier(n_rounds=8, collaboration_rate=1, max_drift=None)
    remote = fit(clone(estimator), *spread(X, y, 3), client, subsets=subsets)
    assert_same_scores(remote, estimator.fit(X, y, subsets=subsets), X)
    assert remote.exchanges_.tolist() == estimator.exchanges_.tolist()


@pytest.mark.parametrize("block_rows", [1000, 1_000_000])
def test_a_large_table_gets_the_local_bins(client, block_rows):
    X, y = additive(120_000, 4)
    estimator = WCLBClassifier(n_rounds=10, n_members=3, random_state=0)
    arrays = da.from_array(X, chunks=(25_000, 2)), da.from_array(y, chunks=50_000)
    remote = fit(clone(estimator), *arrays, client, block_rows=block_rows)
    assert_same_scores(remote, estimator.fit(X, y), X[:2000], 1e-4)


def test_special_values_and_cuts_give_the_local_model(client):
    X, y, _ = accounts(1500)
    options = {"special_values": {"months": [-9, 50, 999.9]}, "cuts": {"age": [30, 60]}}
    local = CollaboostClassifier(**options, confidence_intervals=True, random_state=0).fit(X, y)
    remote = fit(clone(local), *spread(X, y), client)
    assert_same_scores(remote, local, X)
    in_blocks = fit(clone(local), *spread(X, y), client, block_rows=800).model_
    widths = [np.ptp(m.explain_interval(X), axis=0).mean() for m in (in_blocks, local.model_)]
    assert widths[0] == pytest.approx(widths[1], rel=0.3)
    assert in_blocks.drift(X)["psi"].max() < 1e-9 and "Event rate" in str(in_blocks.to_scorecard())
    assert remote.model_.features[0].range == (0, 100)


def test_blocks_of_a_table_sorted_by_class_are_as_good_as_a_local_fit(client):
    X, y = additive(200_000)
    order = np.argsort(y[:150_000])
    arrays = da.from_array(X[order], chunks=(20_000, -1)), da.from_array(y[order], chunks=20_000)
    remote = fit(CollaboostClassifier(random_state=0), *arrays, client, block_rows=40_000)
    local = CollaboostClassifier(random_state=0).fit(X[order], y[order])
    losses = [log_loss(y[150_000:], each.predict_proba(X[150_000:])) for each in (remote, local)]
    assert losses[0] == pytest.approx(losses[1], rel=0.005)


def test_a_limit_on_the_size_holds_over_several_blocks(client):
    (X, y, _), (X_new, y_new, _) = applicants(6000), applicants(20_000, seed=1)
    remote = fit(
        CollaboostClassifier(max_cells=18, random_state=0), *spread(X, y), client, block_rows=2000
    )
    full = fit(
        CollaboostClassifier(simplify=False, random_state=0), *spread(X, y), client, block_rows=2000
    )
    losses = [log_loss(y_new, each.predict_proba(X_new)) for each in (remote, full)]
    assert 15 <= remote.model_.n_cells <= 18 and losses[0] < 1.01 * losses[1]
    assert remote.oob_metrics_["log_loss"] == pytest.approx(losses[0], rel=0.06)


@pytest.mark.filterwarnings("ignore:No column helps")
def test_groups_and_offsets_reach_the_blocks(client):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), 5)
    X, offset = rng.normal(size=(400, 3))[groups], rng.normal(size=2000) / 100
    y = rng.normal(size=400)[groups] + offset
    X, y, groups, offset = (da.from_array(a, chunks=300) for a in (X, y, groups, offset))
    options = {"offset": offset, "block_rows": 1000}
    assert (
        fit(CollaboostRegressor(random_state=0), X, y, client, groups=groups, **options).oob_score_
        < 0.05
    )


def test_empty_partitions_and_values_in_one_partition_only(client):
    X, y, _ = applicants(900)
    X.loc[880:, "purpose"], y[890:] = "boat", "odd"
    X.loc[:400, "income"] = np.nan
    frame = dd.from_pandas(X.assign(label=y, row=range(900)), npartitions=9)
    frame = frame[(frame["row"] < 200) | (frame["row"] >= 400)].drop(columns="row")
    remote = fit(CollaboostClassifier(random_state=0), frame[list(X)], frame["label"], client)
    kept = frame.compute(scheduler="sync")
    local = CollaboostClassifier(random_state=0).fit(kept[list(X)], kept["label"])
    assert remote.classes_.tolist() == ["bad", "good", "odd"]
    assert "boat" in remote.model_.features[4].levels
    assert_same_scores(remote, local, X)
    chances = client.compute(collaboost.dask.predict_proba(remote, frame[list(X)])).result()
    np.testing.assert_array_equal(chances, remote.predict_proba(kept[list(X)]))
    labels = client.compute(collaboost.dask.predict(remote.model_, frame[list(X)])).result()
    assert labels.tolist() == remote.predict(kept[list(X)]).tolist()


def test_columns_of_a_parquet_frame_stay_aligned(client, tmp_path):
    X, y = additive(2400, 30)
    X = pd.DataFrame(X).add_prefix("x")
    dd.from_pandas(X.assign(y=y), npartitions=12).to_parquet(
        tmp_path, compute_kwargs={"scheduler": "sync"}
    )
    frame = dd.read_parquet(tmp_path)
    remote = fit(clone(PAPER[0]), frame.drop(columns="y"), frame["y"], client)
    assert_same_scores(remote, clone(PAPER[0]).fit(X, y), X)


def test_two_fits_at_once_leave_other_threads_their_choice_of_scheduler(client):
    X, y, _ = applicants(500)
    estimators = [PAPER[1], CollaboostClassifier(random_state=1)]
    seen = set()
    with ThreadPoolExecutor(2) as pool:
        fits = [pool.submit(fit, clone(each), *spread(X, y), client) for each in estimators]
        while not all(each.done() for each in fits):
            seen.add(dask.config.get("scheduler", None))
            time.sleep(0.001)
    assert seen == {None}
    for remote, estimator in zip(fits, estimators, strict=True):
        assert_same_scores(remote.result(), clone(estimator).fit(X, y), X)


@pytest.mark.parametrize("estimator", [*PAPER[1:3], CollaboostClassifier(random_state=0)])
def test_a_worker_killed_in_the_middle_changes_nothing(client, estimator, monkeypatch):
    X, y, _ = applicants(600)
    client.wait_for_workers(2)
    undisturbed = fit(clone(estimator), *spread(X, y), client, block_rows=200)
    calls, killed = [], []

    def kill_the_fullest_worker(done, total):
        calls.append(done)
        if len(calls) == 3:
            holdings = client.has_what()
            killed.append(client.run(os.getpid)[max(holdings, key=lambda w: len(holdings[w]))])
            os.kill(killed[0], signal.SIGKILL)

    monkeypatch.setattr(
        base, "progress", contextmanager(lambda *_: iter([kill_the_fullest_worker]))
    )
    disturbed = fit(clone(estimator), *spread(X, y), client, block_rows=200)
    assert killed
    assert_same_scores(disturbed, undisturbed, X, tolerance=0)


def test_a_block_too_large_for_any_worker_is_refused(client):
    X = da.random.default_rng(0).normal(size=(100_000, 2), chunks=(50_000, 2))
    with pytest.raises(ValueError, match=r"100,000 rows needs about .* Lower block_rows"):
        fit(CollaboostClassifier(), X, da.arange(100_000, chunks=50_000) % 500, client)


def test_what_cannot_work_is_named(client):
    X, y, _ = applicants(100)
    with pytest.raises(TypeError, match="bagged"):
        fit(GentleBoostClassifier(), *spread(X, y), client)
    with pytest.raises(TypeError, match="Dask frame"):
        fit(WCLBClassifier(), X, y, client)
    with pytest.raises(ValueError, match="partitioned alike"):
        fit(WCLBClassifier(), spread(X, y, 2)[0], spread(X, y, 3)[1], client)
    with pytest.raises(ValueError, match="one class"):
        fit(WCLBClassifier(), *spread(X, "same"), client)


def test_an_unreachable_scheduler_is_named_soon():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address, started = f"tcp://127.0.0.1:{unused.getsockname()[1]}", time.monotonic()
        with pytest.raises(ConnectionError, match="cannot be reached"):
            fit(WCLBClassifier(), *spread(*applicants(50)[:2]), address)
    assert time.monotonic() - started < 60


def test_the_command_line_on_a_folder_of_parquet_files(client, tmp_path):
    X, y, _ = applicants(900)
    table, folder = X.assign(outcome=y), tmp_path / "parts"
    table.loc[5, "outcome"] = None
    folder.mkdir()
    for index in range(3):
        table[300 * index :][:300].to_parquet(folder / f"{index}.parquet")
    on_cluster, models = ["--scheduler", client.scheduler.address], [tmp_path / "a", tmp_path / "b"]
    trained = run("train", folder, "--target", "outcome", "-o", models[0], *on_cluster)
    assert "Left out 1 row" in trained.err
    run("train", folder, "--target", "outcome", "-o", models[1])
    assert_same_scores(*map(load, models), X)
    assert any(len(term.features) == 2 for term in load(models[0]).terms)
    first = load(models[0]).classes[0]
    typed = "--positive", first, "--level-groups", "Purpose=car,house"
    run("train", folder, "--target", "outcome", "-o", models[1], *typed, *on_cluster)
    assert load(models[1]).classes[1] == first
    assert [f.name for f in load(models[1]).features if f.level_groups] == ["purpose"]
    arguments = "predict", models[0], folder, "--keep", "age", "--reasons", 1
    assert run(*arguments, *on_cluster).out == run(*arguments).out


@pytest.mark.parametrize("block_rows", [1500, 1_000_000])
@pytest.mark.parametrize("outcome", ["claims", "intervals", "survival"])
def test_prices_claims_and_survival(client, outcome, block_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(0, 3, 4000), "years": rng.integers(0, 4, 4000) / 2})
    amounts = rng.gamma(3, 2.0 ** X["x"])
    estimator, y = {
        "claims": (CollaboostRegressor(loss="tweedie", exposure="years"), amounts * X["years"]),
        "intervals": (CollaboostRegressor(link="auto", prediction_intervals=True), amounts),
        "survival": (
            CollaboostSurvival(),
            pd.DataFrame(
                {"time": amounts, "event": X.index < 3000, "entry": amounts / 2 * (X.index % 2)}
            ),
        ),
    }[outcome]
    estimator.set_params(random_state=0)
    parts = (dd.from_pandas(pd.DataFrame(each), npartitions=4, sort=False) for each in (X, y))
    X_parts, y_parts = parts
    y_parts = y_parts if outcome == "survival" else y_parts[y_parts.columns[0]]
    remote = fit(clone(estimator), X_parts, y_parts, client, block_rows=block_rows)
    method = {
        "claims": lambda fitted: fitted.predict(X),
        "intervals": lambda fitted: fitted.predict_interval(X),
        "survival": lambda fitted: fitted.predict_survival(X, [3, 10]),
    }[outcome]
    found, expected = method(remote), method(estimator.fit(X, y))
    assert np.abs(found - expected).mean() < (1e-6 if block_rows > 4000 else 0.03) * expected.mean()
    if outcome == "claims":
        assert found.sum() == pytest.approx(y.sum())


def test_calendar_terms_are_found_across_blocks(client):
    (X, y), (X_new, y_new) = hourly_sales(), hourly_sales(seed=1)
    order = np.argsort(X["sold"].dt.day_of_week)  # No partition has every weekday.
    parts = spread(X.iloc[order].reset_index(drop=True), y[order])
    model = fit(CollaboostRegressor(random_state=0), *parts, client=client, block_rows=1500).model_
    assert [f.calendar.name for f in model.calendar_features] == ["weekday", "time of year", "hour"]
    assert np.sqrt(np.mean((model.predict(X_new) - y_new) ** 2)) < 1.1


def test_objects_and_rare_levels_are_read_as_in_a_local_fit(client):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 400), "D")
    X = pd.DataFrame(
        {
            "day": days.date,
            "flag": rng.choice(np.array([True, False, None]), 400),
            "answer": ["True", "False"] * 150 + ["Maybe"] * 99 + ["Quuxford"],
        }
    )
    y = 2 * (days.year > 2020) + X["flag"].eq(True) + X["answer"].eq("Maybe") + rng.normal(size=400)
    local = CollaboostRegressor(random_state=0).fit(X, y)
    parts, target = spread(X, y)
    parts = parts.persist(scheduler="sync")  # Only the text is left.
    remote = fit(clone(local), parts, target, client)
    assert [f.kind for f in remote.model_.features] == ["date", "boolean", "categorical"]
    assert remote.model_.features[2].levels == ("False", "Maybe", "True")
    found = collaboost.dask.predict(remote, parts).compute(scheduler=client)
    np.testing.assert_allclose(found, local.predict(X), atol=1e-6)


def test_numbers_and_times_held_as_objects_are_read_as_in_a_local_fit(client):
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 12, (4, 400))
    hours = pd.to_timedelta(numbers[2] * 5, "h")
    X = pd.DataFrame(
        {
            "whole": np.where(numbers[0] == 0, None, numbers[0]),
            "price": [Decimal(int(n)) / 4 for n in numbers[1]],
            "wait": pd.Series(hours.to_pytimedelta(), dtype=object),
            "clock": pd.to_datetime(numbers[3], unit="h").time,
            "code": rng.choice(["1", "2", "3"], 400),
        }
    )
    y = numbers.sum(axis=0) + 3 * X["code"].eq("2") + rng.normal(size=400)
    local, (parts, target) = CollaboostRegressor(random_state=0).fit(X, y), spread(X, y)
    remote = fit(clone(local), parts, target, client)
    assert [f.kind for f in remote.model_.features] == ["numeric"] * 4 + ["categorical"]
    found = collaboost.dask.predict(remote, parts).compute(scheduler=client)
    np.testing.assert_allclose(found, local.predict(X), atol=1e-6)


@pytest.mark.parametrize("is_summed", [True, False])
def test_a_summed_table_is_noticed_across_partitions(client, is_summed):
    events = np.array([500, 820, 1180, 1500])
    X, y = pd.DataFrame({"band": list("abcd") * 2}), np.repeat(["bad", "good"], 4)
    weights = pd.Series(np.r_[events, 2000 - events] + 0.5 * (not is_summed))
    remote_weights = dd.from_pandas(weights, npartitions=4)
    with warnings.catch_warnings(action="error" if is_summed else "ignore"):
        local = CollaboostClassifier(random_state=0).fit(X, y, weights)
        remote = fit(clone(local), *spread(X, y), client, sample_weight=remote_weights)
    assert ("weights" in remote.model_.info) == is_summed
    assert_same_scores(remote, local, X, 1e-6)


def test_the_callers_groups_and_missing_values_hold_on_a_cluster(client):
    X, _, logit = applicants(200)
    X = X[["income", "purpose"]]
    options = {"level_groups": {"purpose": [["car", "house"]]}, "missing_as": {"purpose": "car"}}
    estimator = CollaboostRegressor(interactions=0, random_state=0, **options)
    remote = fit(
        estimator, *spread(X, np.asarray(logit) + 3 * (X["purpose"] == "study"), 2), client
    )
    car, house, missing, study = remote.predict(
        X[:4].assign(income=50, purpose=["car", "house", None, "study"])
    )
    assert car == house == missing < study
