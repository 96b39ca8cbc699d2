"""`refit`: the same terms and cells, with values from new rows."""

from functools import cache

import numpy as np
import polars as pl
import pytest

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostSurvival,
    CollaboostWarning,
    load,
)
from collaboost._cli.main import main


def year(seed, n=1500, slope=1.0):
    rng = np.random.default_rng(seed)
    x, area = rng.uniform(-2, 2, n), rng.choice(list("ABC"), n)
    score = slope * x / 2 + (area == "B") * 0.8 - (area == "C") * 0.7
    columns = {"x": np.where(rng.random(n) < 0.05, -9, x), "area": area}
    return pl.DataFrame(columns | {"years": rng.uniform(0.2, 1, n)}), score, rng


def claims(seed, n=1500, slope=1.0):
    X, score, rng = year(seed, n, slope)
    return X, rng.poisson(3 * X["years"].to_numpy() * np.exp(score))


@cache
def tariff():
    options = {"monotone": {"x": 1}, "special_values": {"x": [-9]}, "confidence_intervals": True}
    estimator = CollaboostRegressor(loss="poisson", exposure="years", random_state=0, **options)
    return estimator.fit(*claims(0)).model_


def by_level(model, level):
    return model.explain(pl.DataFrame({"x": [0.0], "area": [level], "years": [1.0]}))[0, 1]


def test_the_values_are_those_of_a_glm_on_the_same_cells(tmp_path):
    tariff().save(tmp_path / "old.json")
    old, (X, y) = load(tmp_path / "old.json"), claims(1, 8000, slope=1.6)
    new, values = old.refit(X, y), old._scorer.read(X).values
    assert new.n_cells == old.n_cells and new.to_frame()["cell"].equals(old.to_frame()["cell"])
    design = np.hstack(
        [
            type(t)(t.axes, 1.0 * (t.values == np.unique(t.values))).evaluate(old.features, values)
            for t in old.terms
        ]
    )
    means = y.mean() * np.ones(len(y))
    for _ in range(12):
        working = np.log(means / X["years"].to_numpy()) + y / means - 1
        fit = np.linalg.lstsq(design * means[:, None] ** 0.5, working * means**0.5)[0]
        means = X["years"].to_numpy() * np.exp(design @ fit)
    assert np.abs(np.log(new.predict(X) / means)).max() < 0.01
    assert new.predict(X).sum() == pytest.approx(y.sum())


def test_what_is_stored_describes_the_new_rows(tmp_path):
    X, y = claims(2, 900)
    X = X.with_columns(pl.when(pl.col("x") > 0).then(pl.col("x") * 4).otherwise("x").alias("x"))
    with pytest.warns(CollaboostWarning, match="far outside"):
        tariff().refit(X, y).save(tmp_path / "new.json")
    new = load(tmp_path / "new.json")
    assert tariff().drift(X)["psi"].max() > 0.5 and new.drift(X)["psi"].max() < 1e-6
    assert list(new.diagnostics) == ["distributions"] and new.features[0].range[1] >= 8
    assert new.info["rows"] == 900 and new.info["total_exposure"] == pytest.approx(X["years"].sum())
    for term in new.terms:
        assert term.confidence is None and term.counts.sum() == pytest.approx(900)


def test_a_base_level_stays_one():
    X, y = claims(2, 900)
    new = tariff().rebase({"area": "B"}).refit(X, y)
    assert by_level(new, "B") == 0 and np.allclose(new.predict(X), tariff().refit(X, y).predict(X))


def test_a_constraint_holds_against_the_new_rows():
    new = tariff().refit(*claims(3, slope=-1.0))
    curve = new.terms[0]
    assert np.ptp(curve.values[: curve.axes[0].n_values]) == 0


@pytest.mark.parametrize("n_left", [0, 3])
def test_a_cell_with_few_rows_moves_with_another(n_left):
    X, y = claims(4)
    is_thin = (X["area"] == "C").to_numpy()
    kept = ~is_thin | (np.cumsum(is_thin) <= n_left)
    with pytest.warns(CollaboostWarning, match="Some cells of 'area' have fewer"):
        new = tariff().refit(X.filter(kept), np.where(is_thin, 0, y)[kept])
    gaps = [by_level(model, "C") - by_level(model, "A") for model in (new, tariff())]
    assert gaps[0] == pytest.approx(gaps[1])
    stored = new.diagnostics["distributions"]["columns"][1]["weights"]
    for counts in new.terms[1].counts, new.features[1].counts, np.array(stored):
        assert (counts > 0).sum() == 2 and counts.sum() == pytest.approx(kept.sum())


def test_a_cell_of_one_group_is_thin():
    X, y = claims(5)
    groups = np.where(X["area"] == "C", -1, np.arange(len(y)))
    with pytest.warns(CollaboostWarning, match="Some cells of 'area' have fewer"):
        new = tariff().refit(X, y, groups=groups)
    with pytest.raises(ValueError, match="Give groups"):
        new.refit(X, y)


def test_counts_are_rows_written_out_and_a_zero_weight_drops_a_row():
    X, y = claims(6, 600)
    counts = np.arange(600) % 3
    written_out = tariff().refit(X[np.repeat(np.arange(600), counts)], y.repeat(counts))
    assert np.allclose(tariff().refit(X, y, counts=counts).predict(X), written_out.predict(X), 1e-3)
    weighted = tariff().refit(X, y, sample_weight=5 * (counts > 0))
    dropped = tariff().refit(X.filter(counts > 0), y[counts > 0])
    assert np.allclose(weighted.predict(X), dropped.predict(X))


def outcome(kind, score, rng):
    noisy = score + rng.logistic(size=len(score)) / 2
    times = pl.DataFrame({"time": rng.exponential(np.exp(-score)), "event": noisy < 2})
    return {"two": noisy > 0.5, "three": np.digitize(noisy, [-0.5, 0.5]), "time": times}.get(
        kind, np.exp(noisy)
    )


@pytest.mark.parametrize(
    ("kind", "estimator"),
    [
        ("two", CollaboostClassifier(class_weight="balanced")),
        ("three", CollaboostClassifier()),
        ("time", CollaboostSurvival()),
        ("amount", CollaboostRegressor(link="log")),
        ("amount", CollaboostRegressor(loss="huber")),
        ("amount", CollaboostRegressor(loss="gamma")),
        ("amount", CollaboostRegressor(loss="quantile", quantile=0.8)),
    ],
)
def test_every_loss_stays_on_its_own_rows_and_follows_others(kind, estimator):
    X, score, rng = year(7)
    X, y = X.drop("years").with_columns(pl.col("x").replace(-9, None)), outcome(kind, score, rng)
    offset = None if kind == "three" else rng.normal(0, 0.1, len(X))
    old = estimator.set_params(random_state=0).fit(X, y, offset=offset).model_
    before, same, turned = (
        model.decision_function(X, offset=offset)
        for model in (
            old,
            *(old.refit(X, each, offset=offset) for each in (y, outcome(kind, -score, rng))),
        )
    )
    assert np.sqrt(np.mean((same - before) ** 2)) < 0.1 * before.std()
    assert np.corrcoef(turned.ravel(), before.ravel())[0, 1] < -0.6
    if kind == "time":
        chances = [
            m.predict_survival(X, [1], offset=offset) for m in (old, old.refit(X, y, offset=offset))
        ]
        assert np.allclose(*chances, atol=0.02)
    if kind == "three":
        with pytest.raises(ValueError, match="No row is of class 2"):
            old.refit(X, y.clip(0, 1))


def test_the_command_gives_the_same_model(tmp_path):
    X, y = claims(8)
    X.with_columns(claims=y).write_csv(tmp_path / "new.csv")
    tariff().save(tmp_path / "old.json")
    old, data, new = (str(tmp_path / name) for name in ("old.json", "new.csv", "new.json"))
    with pytest.raises(SystemExit, match="0"):
        main(["refit", old, data, "--target", "claims", "-o", new])
    assert np.allclose(load(new).predict(X), tariff().refit(X, y).predict(X))
