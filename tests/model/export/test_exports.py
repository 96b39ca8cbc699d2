"""SQL on three real databases, ONNX on onnxruntime, and the term tables."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from model.databases import OPENERS, Database
from model.kinds import KINDS, model_of
from model.marks import UNUSUAL_ROWS
from model.slopes import sloped_model
from support import HOSTILE, accounts, applicants, hostile_table, hourly_sales, real_table

from collaboost import CollaboostClassifier, CollaboostRegressor, GentleBoostClassifier, load
from collaboost._model.axes import KnotAxis
from collaboost._model.terms import Term

pytestmark = UNUSUAL_ROWS


class Onnx:
    def predict(self, model, X, offset=None):
        prediction, *rest = self.run(model.to_onnx(), X, offset)
        return prediction, rest[0] if model.classes is not None else None

    def run(self, graph, X, offset=None):
        onnx.checker.check_model(graph, full_check=True)
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        inputs = {"offset": X[[offset]].to_numpy()} if offset else {}
        for name in {each.name for each in session.get_inputs()} - set(inputs):
            column = X[name if name in X else name.rstrip("'")]
            if column.dtype.kind == "M":
                column = (column - pd.Timestamp(0)) / pd.Timedelta(microseconds=1)
            is_text = column.dtype.kind == "O"
            inputs[name] = column.fillna("").to_numpy(object) if is_text else column.to_numpy(float)
        return session.run(None, inputs)


class Sql(Database):
    def predict(self, model, X, offset=None):
        query = model.to_sql(dialect=self.dialect, offset=offset, keep=["row number"])
        found = self.run(query, X.assign(**{"row number": range(len(X))}))
        found = found.set_index("row number").sort_index()
        labels = [] if model.classes is None else model.classes.tolist()
        assert list(found) == ["prediction", *(f"probability_{label}" for label in labels)]
        return found["prediction"].to_numpy(), found.iloc[:, 1:].to_numpy(float)


@pytest.fixture(scope="module", params=[*OPENERS, "onnx"])
def engine(request):
    if request.param == "onnx":
        yield Onnx()
        return
    with OPENERS[request.param]() as connection:
        yield Sql(request.param, connection)


def assert_matches(engine, model, X, offset=None):
    prediction, probabilities = engine.predict(model, X, offset)
    shift = {"offset": X[offset]} if offset else {}
    if model.classes is None:
        np.testing.assert_allclose(prediction, model.predict(X, **shift), rtol=1e-9, atol=1e-9)
    else:
        assert prediction.tolist() == model.predict(X, **shift).tolist()
        np.testing.assert_allclose(
            probabilities, model.predict_proba(X, **shift), rtol=1e-9, atol=1e-300
        )


def at_every_edge(model, X):
    """Real rows, in which a column takes each cut or knot, its neighbours, a gap or a new level."""
    parts = [X]
    terms = [*model.terms, *(model.intervals.terms if model.intervals else ())]
    for index, feature in enumerate(model.features):
        axes = (axis for term in terms for axis in term.axes if axis.feature == index)
        cuts = np.unique(np.concatenate([feature.cuts, *(getattr(a, "knots", ()) for a in axes)]))
        if feature.kind == "categorical":
            values = pd.Series([*feature.levels, None, "never seen"])
        elif feature.kind == "date":
            around = np.floor(cuts)[:, None] + [-1, 0, 1]
            values = pd.Series(pd.to_datetime([*around.ravel().astype(np.int64), None], unit="us"))
        elif feature.kind == "numeric":
            edges = np.concatenate([cuts, feature.special, np.float32(feature.special)])
            around = [np.nextafter(edges, end) for end in (-np.inf, np.inf)]
            values = pd.Series([*edges, *around[0], *around[1], np.nan, np.inf, -np.inf])
        else:
            continue
        rows = X.sample(len(values), replace=True, random_state=0).reset_index(drop=True)
        rows[feature.name] = values
        parts.append(rows)
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_at_every_edge(engine, kind):
    model = model_of(kind)
    assert_matches(engine, model, at_every_edge(model, applicants(100, seed=3)[0]))


@pytest.mark.parametrize(("seed", "most_knots"), [(1, 2), (2, 3), (3, 6), (4, 30)])
@pytest.mark.parametrize("kind", ["sloped_multiclass", "sloped_poisson"])
def test_slopes_of_any_shape_at_every_edge(engine, kind, seed, most_knots, tmp_path):
    model = sloped_model(kind, seed, most_knots)
    X = at_every_edge(model, applicants(100, seed=3)[0])
    assert_matches(engine, model, X)
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").explain(X), model.explain(X))


def test_a_small_sloped_term_alone(engine):
    """PostgreSQL writes CASEs only for a small model."""
    model = sloped_model("sloped_poisson", 1, 2)
    for term in model.terms:
        alone = replace(model, terms=(term,))
        assert_matches(engine, alone, at_every_edge(alone, applicants(30, seed=3)[0]))


def test_a_large_sloped_pair_in_a_utf16_sqlite():
    model = sloped_model("sloped_multiclass", 4, 30)
    with OPENERS["sqlite"]() as connection:
        connection.execute("PRAGMA encoding = 'UTF-16'")
        assert_matches(Sql("sqlite", connection), model, applicants(50, seed=3)[0])


@cache
def real_model(name):
    X, y = real_table(name, 360)
    kind = CollaboostRegressor if name == "concrete" else CollaboostClassifier
    model = kind(interactions=3, max_bins=40, random_state=0).fit(X, y).model_
    return model, at_every_edge(model, X)


@pytest.mark.parametrize("name", ["compas", "horse_colic", "vehicle", "concrete"])
def test_real_tables(engine, name):
    assert_matches(engine, *real_model(name))


@pytest.mark.parametrize("kind", ["declared", "sloped_binary"])
def test_a_scorecard(database, kind):
    rows = at_every_edge(model_of(kind), applicants(50, seed=3)[0])
    card, rows = model_of(kind).to_scorecard(pdo=-50), rows.assign(number=rows.index)
    query = card.to_sql(dialect=database.dialect, keep=["number"])
    found = database.run(query, rows).sort_values("number")
    assert found["points"].tolist() == card.points(rows).tolist() and found["points"].dtype == int
    np.testing.assert_allclose(found["risk"], card.risk(card.points(rows)), atol=1e-12)


@cache
def large_model_with_special_values():
    X, _, logit = accounts(1500)
    options = {"special_values": {"months": [-9, 50, 999.9]}, "interactions": 3}
    model = CollaboostRegressor(**options, simplify=False, max_rounds=50).fit(X, logit).model_
    return model, at_every_edge(model, X[:100])


@pytest.mark.filterwarnings("ignore:The loss was still falling")
def test_special_values_in_a_model_large_enough_for_lookups(engine):
    assert_matches(engine, *large_model_with_special_values())


@pytest.fixture(scope="module")
def sales():
    X, y = hourly_sales(800)
    return CollaboostRegressor(simplify=False, interactions=3, random_state=0).fit(X, y).model_, X


def test_calendar_terms_at_midnights_of_any_century(engine, sales):
    model, X = sales
    assert len(model.calendar_features) == 3
    days = [
        f"{year}-{day}"
        for year in (1700, 1900, 1969, 1970, 2000, 2024, 2100)
        for day in ("01-01", "02-28", "03-01", "12-25")
    ]
    times = np.array(days, "M8[us]")[:, None] + np.array([-1, 0, 3_600_000_000 * 7], "m8[us]")
    edges = X.sample(times.size + 1, random_state=0).assign(
        sold=pd.to_datetime([*times.ravel(), None]).values
    )
    assert_matches(engine, model, pd.concat([X[:300], edges], ignore_index=True))


@cache
def model_of_any_magnitude():
    rng = np.random.default_rng(0)
    values = rng.normal(size=400) * 10.0 ** rng.integers(-300, 300, 400)
    X = pd.DataFrame({"x": [*values, 0.0, 5e-324, 2.0**53, -np.inf, np.inf]})
    model = GentleBoostClassifier(n_rounds=3000).fit(X, rng.integers(0, 2, len(X))).model_
    return model, at_every_edge(model, X)


def test_cuts_of_any_magnitude(engine):
    model, X = model_of_any_magnitude()
    assert len(model.features[0].cuts) > 100
    assert_matches(engine, model, X)


@cache
def model_of_decimals(trained_on, is_declared):
    """The paper's cuts are values of the column, and enough for PostgreSQL to look them up."""
    decimals = np.arange(1, 20 if is_declared else 200) / 10
    X, y = pd.DataFrame({"x": decimals.repeat(30)}), (np.arange(len(decimals)) % 2).repeat(30)
    learner = GentleBoostClassifier(n_rounds=2000)
    if is_declared:
        learner = CollaboostClassifier(cuts={"x": decimals[:-1]}, random_state=0)
    return learner.fit(X.astype(trained_on), y).model_, X[::30], y[::30]


@pytest.mark.filterwarnings("ignore:.* rows are copies of others")
@pytest.mark.parametrize("trained_on", ["float64", "float32"])
@pytest.mark.parametrize("is_declared", [True, False])
def test_a_value_at_a_cut_has_one_cell_at_either_precision(engine, trained_on, is_declared):
    model, rows, y = model_of_decimals(trained_on, is_declared)
    assert model.n_cells > 150 or (model.predict(rows) == y).all()
    singles = rows.astype("float32")
    for held in singles, singles.astype("float64"):
        np.testing.assert_array_equal(model.predict_proba(held), model.predict_proba(rows))
        np.testing.assert_array_equal(model.explain(held), model.explain(rows))
    assert_matches(engine, model, pd.concat([rows, singles], ignore_index=True))


def test_a_jump_keeps_its_4_byte_float_below_it(engine):
    model = model_of("sloped_poisson")
    axis = KnotAxis(0, np.array([0, 0.3, 0.3, 1]))
    model = replace(model, terms=(Term((axis,), np.array([[0.0], [0], [1], [1], [0]])),))
    amounts = [0.3, float(np.float32(0.3)), np.nextafter(0.3, 1)]
    X = applicants(3)[0].assign(amount=amounts)
    assert model.explain(X)[:, 0].tolist() == [0, 0, 1]
    np.testing.assert_allclose(model.decision_function(X) - model.intercept, [0, 0, 1], atol=1e-9)
    assert_matches(engine, model, X)


def test_scores_far_out_in_the_tails(engine):
    X = pd.DataFrame({"x": [0.0, 1.0]})
    for n_rounds in 100, 1000:
        assert_matches(engine, GentleBoostClassifier(n_rounds=n_rounds).fit(X, [0, 1]).model_, X)


@pytest.fixture(scope="module")
def wide():
    X = pd.DataFrame(np.eye(1100, dtype=bool)).add_prefix("c")
    y = np.arange(1100) % 2
    model = GentleBoostClassifier(n_rounds=1).fit(X, y).model_
    term = model.terms[0]
    terms = tuple(
        replace(term, axes=(replace(term.axes[0], feature=i),), values=term.values / (i + 1))
        for i in range(1100)
    )
    features = tuple(type(f)(f.name, f.kind, np.zeros(1), range=f.range) for f in model.features)
    return replace(model, terms=terms, features=features), X[:20]


def test_more_terms_than_sqlite_can_nest(engine, wide):
    assert_matches(engine, *wide)


@pytest.mark.filterwarnings("ignore:No column helps")
def test_a_constant_model_and_an_offset(engine):
    X, _, logit = applicants(300)
    X["exposure"] = np.linspace(-1, 1, 300)
    assert_matches(engine, GentleBoostClassifier().fit(X[["age"]] * 0, logit > 0).model_, X)
    fitted = CollaboostRegressor(loss="poisson", interactions=0).fit(
        X.iloc[:, :3], abs(logit), offset=X["exposure"]
    )
    assert_matches(engine, fitted.model_, X, "exposure")


def test_onnx_asks_how_to_tell_empty_text_from_missing():
    X = pd.DataFrame({"x": ["", None, "a"] * 40})
    model = CollaboostRegressor(random_state=0).fit(X, np.tile([0.0, 5, 9], 40)).model_
    with pytest.raises(ValueError, match="both missing values and the level ''.*missing_text"):
        model.to_onnx()
    found, _ = Onnx().run(model.to_onnx(missing_text="?"), X.fillna("?"))
    np.testing.assert_allclose(found, model.predict(X))
    assert len(set(found)) == 3


@cache
def hostile_model():
    X, y = hostile_table()
    X = X.assign(prediction=X.iloc[:, 0], s0=X.iloc[:, 1], x0=y)
    return CollaboostClassifier(interactions=2, random_state=0).fit(X, y).model_, X


def test_hostile_names_stay_text(engine):
    model, X = hostile_model()
    assert_matches(engine, model, X)
    if isinstance(engine, Sql):
        query = model.to_sql(HOSTILE[2], dialect=engine.dialect, keep=[HOSTILE[1], "s0"])
        found = engine.run(query, X, HOSTILE[2])
        assert sorted(found[HOSTILE[1]]) == sorted(X[HOSTILE[1]])
        with pytest.raises(Exception, match="x0"):  # Never read as a string, as SQLite could.
            engine.run(query, X.drop(columns="x0"), HOSTILE[2])


@pytest.mark.parametrize("kind", ["wclb", "binary", "multiclass"])
def test_the_term_tables_alone_give_the_scores(kind):
    model, row = model_of(kind), applicants(50, seed=4)[0].dropna()[:1]
    values = {**row.iloc[0], "opened": row["opened"].iloc[0].timestamp() * 1e6}

    def holds(cell, suffix):
        name, text, lower, upper = (
            cell[key + suffix] for key in ("feature", "cell", "lower", "upper")
        )
        if name is None or isinstance(values[name], str):
            return name is None or values[name] in text.split(" | ")
        return (
            text[0] != "("
            and (lower is None or values[name] > lower)
            and (upper is None or values[name] <= upper)
        )

    cells = pd.DataFrame(c for c in model.to_frame().to_dicts() if holds(c, "") and holds(c, "_2"))
    found = cells.groupby("class")["value"].sum()
    np.testing.assert_allclose(found, model.decision_function(row).ravel())


def test_no_cell_of_the_csv_runs_as_a_formula(tmp_path):
    CollaboostClassifier(random_state=0).fit(*hostile_table()).model_.to_csv(tmp_path / "terms.csv")
    with (tmp_path / "terms.csv").open(encoding="utf-8", newline="") as stream:
        cells = {cell for row in csv.reader(stream) for cell in row}
    assert "'=SUM(A1)" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


@cache
def model_with_exposure(link):
    X, _, logit = applicants(300)
    X["years' cover"] = np.arange(300) % 4 / 2
    estimator = CollaboostRegressor(link=link, exposure="years' cover", random_state=0)
    return estimator.fit(X, np.abs(logit) * X["years' cover"]).model_, X


@pytest.mark.parametrize("link", ["identity", "log"])
def test_an_exposure_multiplies_the_prediction(engine, link):
    model, X = model_with_exposure(link)
    assert_matches(engine, model, X)
    for wrong in -1.0, np.nan:
        X = X.copy()
        X.loc[0, "years' cover"] = wrong
        if isinstance(engine, Onnx):
            assert np.isnan(engine.predict(model, X)[0]).tolist() == [True] + [False] * 299
        else:
            with pytest.raises(Exception, match="must be a number of 0 or more"):
                engine.predict(model, X)


@pytest.mark.parametrize("kind", ["intervals", "gamma_intervals", "sloped_intervals"])
def test_prediction_intervals(engine, kind):
    model = model_of(kind)
    X = at_every_edge(model, applicants(100, seed=3)[0])
    assert model.intervals.terms
    if isinstance(engine, Onnx):
        found = engine.run(model.to_onnx(coverage=0.8), X)[-1]
    else:
        query = model.to_sql(dialect=engine.dialect, keep=["row"], coverage=0.8)
        found = engine.run(query, X.assign(row=X.index)).sort_values("row")[["low", "high"]]
    np.testing.assert_allclose(found, model.predict_interval(X, 0.8), rtol=1e-9, atol=1e-9)
