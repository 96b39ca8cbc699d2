"""What all the estimators promise: scikit-learn's conventions, and the usual pitfalls of input."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cache

import dask
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import additive, applicants

import collaboost
from collaboost import CollaboostWarning, GentleBoostClassifier, _progress, load

SMALL = {"n_rounds": 30, "n_members": 3, "random_state": 0}
ESTIMATORS = [
    GentleBoostClassifier(n_rounds=30),
    collaboost.SubbaggedGentleBoostClassifier(**SMALL),
    collaboost.WCLBClassifier(**SMALL),
    collaboost.SCLBClassifier(**SMALL),
    collaboost.CollaboostClassifier(random_state=0),
    collaboost.CollaboostRegressor(random_state=0),
]


class SurvivalOfNumbers(collaboost.CollaboostSurvival):
    """The checks give y as plain numbers, which the estimator refuses: they name no event."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, as_events(y), sample_weight)

    def score(self, X, y, sample_weight=None):
        return super().score(X, as_events(y), sample_weight)


def as_events(y):
    if y is None:
        return None
    return pd.DataFrame(
        {"time": np.exp(np.real(np.asarray(y)).astype(float).ravel()), "event": True}
    )


def known_failures(estimator):
    check = "check_sample_weight_equivalence_on_dense_data"
    if not isinstance(estimator, GentleBoostClassifier):
        return {check: "A repeated row can be both in and out of a bag, and a weighted one cannot."}
    if sklearn.__version__.startswith("1.6."):
        return {check: "This version gives a two-class estimator different labels in its two fits."}
    return {}


@pytest.mark.filterwarnings("ignore:No column helps", "ignore:.* rows are copies of others")
@parametrize_with_checks(
    [*ESTIMATORS, SurvivalOfNumbers(random_state=0)], expected_failed_checks=known_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def estimator(request):
    return clone(request.param)


def credit(n=400):
    X, y, _ = applicants(n)
    return X, (y == "bad").astype(int)


@cache
def trained_on_credit(estimator, n):
    return clone(estimator).fit(*credit(n))


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def trained(request):
    """Gives the estimator after a fit on `credit(n)`. Tests share it, so none may change it."""
    return lambda n=400: trained_on_credit(request.param, n)


def scores(estimator, X):
    return estimator.model_.decision_function(X)


def contribution(estimator, X, name):
    return estimator.model_.explain(X)[:, estimator.model_.term_names.index(name)]


@pytest.mark.filterwarnings("ignore:No column helps")
def test_pipelines_searches_and_pickles(estimator):
    X, y = additive(150)
    name = type(estimator).__name__.lower()
    pipeline = make_pipeline(SimpleImputer(), estimator)
    search = GridSearchCV(pipeline, {f"{name}__max_bins": [4, 16]}, cv=2).fit(X, y)
    assert search.best_estimator_[-1].model_.info["options"]["max_bins"] in (4, 16)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()], ids=str)
@pytest.mark.parametrize(("centre", "spread"), [(50, 10), (0, 100), (0, 0.01)])
def test_a_validation_set_that_missed_the_scaler_is_refused(scaler, centre, spread):
    X, y = additive(600)
    X, pipeline = centre + spread * X, make_pipeline(scaler, clone(ESTIMATORS[4]))
    with pytest.raises(ValueError, match="unlike the training rows in 'x0'.*Pipeline"):
        pipeline.fit(X[:400], y[:400], collaboostclassifier__validation=(X[400:], y[400:]))


def test_a_validation_set_of_later_rows_is_taken():
    X, y = additive(600)
    X[:, 5] = np.arange(600)
    fitted = clone(ESTIMATORS[4]).fit(X[:500], y[:500], validation=(X[500:], y[500:]))
    assert fitted.model_.diagnostics["validation"]["rows"] == 100


@pytest.mark.parametrize("kind", ESTIMATORS[4:], ids=["classifier", "regressor"])
def test_cross_validation_scores_with_the_offset(kind):
    X, y = additive(300)
    offset, estimator = y - 0.5, clone(kind)
    with pytest.raises(ValueError, match="offset"):
        estimator.fit(X, y, offset=offset / 9).score(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator.set_fit_request(offset=True).set_score_request(offset=True)
        scores = cross_val_score(estimator, X, y, cv=2, params={"offset": offset / 9})
    assert scores.min() > (0.6 if is_classifier(estimator) else 0.1)


def test_columns_are_matched_by_name(trained):
    estimator, X = trained(), credit()[0]
    expected = estimator.predict(X)
    shuffled = X[X.columns[::-1]].assign(extra=[[1]] * len(X))
    np.testing.assert_array_equal(estimator.predict(shuffled), expected)
    with pytest.raises(ValueError, match="'amount'. Did you mean 'Amount'"):
        estimator.predict(X.rename(columns={"amount": "Amount"}))
    with pytest.raises(ValueError, match="'age'"):
        estimator.predict(X.drop(columns="age"))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("purpose", "CAR", r"'purpose'.*'CAR' \(3 rows\)"),
        ("purpose", "boat", r"'purpose'.*'boat' \(3 rows\)"),
        ("amount", np.nan, "'amount' has 3 missing values"),
    ],
)
def test_new_levels_and_gaps_get_the_average_with_a_warning(trained, column, value, message):
    estimator, X = trained(1500), credit(1500)[0]
    average = contribution(estimator, X, column).mean()
    new = X[:3].assign(**{column: value})
    with pytest.warns(CollaboostWarning, match=message):
        assert contribution(estimator, new, column) == pytest.approx([average] * 3, abs=1e-12)
    with pytest.raises(ValueError, match=message):
        estimator.predict(new, strict=True)


def test_far_out_values_are_scored_at_the_edge(trained):
    estimator, X = trained(), credit()[0]
    at_edge = scores(estimator, X.assign(amount=X["amount"].max()))
    with pytest.warns(CollaboostWarning, match="'amount' has 400 values far outside"):
        np.testing.assert_array_equal(scores(estimator, X.assign(amount=1e6)), at_edge)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 1, np.inf, np.nan, np.nan], [0, 0, 1, 0, 0]),
        ([0, 1, np.inf, np.nan, np.nan], [0, 0, 0, 1, 1]),
        ([-np.inf, 0, np.inf], [1, 0, 0]),
        ([20180131, 20180132], [0, 1]),
        ([1.0, np.nextafter(1.0, 2)], [0, 1]),
        ([-1e308, 1e308], [0, 1]),
    ],
)
def test_distinct_values_stay_separable(estimator, values, labels, tmp_path):
    X, y = np.tile(values, 30)[:, None], np.tile(labels, 30)
    estimator.fit(X, y).model_.save(tmp_path / "model.json")
    np.testing.assert_array_equal(np.round(load(tmp_path / "model.json").predict(X)), y)


def test_unusable_training_sets_are_named(estimator):
    X, y = additive(20)
    with pytest.raises(ValueError, match="target y has 1 missing value .*row 3"):
        estimator.fit(X, np.where(np.arange(20) == 3, np.nan, y))
    with pytest.raises(ValueError, match="target y has 1 missing"):
        estimator.fit(X, ["a", "b"] * 9 + ["a", float("nan")])
    with pytest.raises(ValueError, match="no rows"):
        estimator.fit(X[:0], y[:0])
    with pytest.raises(ValueError, match="sample_weight"):
        estimator.fit(X, y, -np.ones(20))
    if is_classifier(estimator):
        with pytest.raises(ValueError, match="one class"):
            estimator.fit(X, np.zeros(20))


def test_awkward_columns_fit_and_an_id_is_left_out(estimator, tmp_path):
    days = np.random.default_rng(0).permutation(200)
    X = pd.DataFrame(
        {
            "id": [f"customer-{n}" for n in range(200)],
            "when": pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(days, "D"),
            "day": [date(2020, 1, 1 + n % 9) for n in range(200)],
            "flag": pd.array([True, False, None, True] * 50, "boolean"),
            "count": pd.array([1, None, 3, 4] * 50, "Int64"),
            "wait": pd.to_timedelta(np.arange(200) % 3, "h"),
            "empty": None,
            "constant": 7,
        }
    )
    y = (days >= 120).astype(int)
    with pytest.warns(CollaboostWarning, match="'id' looks like an id"):
        estimator.fit(X, y)
    kinds = [feature.kind for feature in estimator.model_.features]
    assert kinds == [
        "ignored",
        "date",
        "date",
        "boolean",
        "numeric",
        "numeric",
        "ignored",
        "numeric",
    ]
    later = X.drop(columns="id").assign(when=X["when"] + pd.Timedelta(days=300), empty="text")
    with pytest.warns(CollaboostWarning, match="dates after the last"):
        assert np.round(estimator.predict(later)).min() == 1
    estimator.model_.save(tmp_path / "model.json")
    assert "customer-" not in (tmp_path / "model.json").read_text()


def test_polars_gives_the_model_that_pandas_does(estimator):
    X, y = credit()
    frame = pl.from_pandas(X).with_columns(
        pl.col("purpose").cast(pl.Categorical),
        pl.col("owner").cast(pl.Enum(["yes", "unused", "no"])),
        pl.col("opened").cast(pl.Date),
    )
    from_polars = clone(estimator).fit(frame, pl.Series(y))
    owners = pd.CategoricalDtype(["yes", "unused", "no"], ordered=True)  # An enum has an order.
    from_pandas = estimator.fit(X.astype({"purpose": "category", "owner": owners}), y)
    assert from_polars.feature_names_in_.tolist() == list(X)
    np.testing.assert_array_equal(scores(from_polars, X), scores(from_pandas, frame))


def test_one_row_scores_as_it_does_in_a_batch(trained):
    estimator, X = trained(), credit()[0]
    in_batch = scores(estimator, X)
    for row in np.flatnonzero(X["purpose"].isna() | X["income"].isna())[:8]:
        assert scores(estimator, X[row : row + 1]) == in_batch[row]


def test_equal_weights_change_nothing_and_zero_drops_a_row(estimator):
    X, y = credit()
    estimator.set_params(max_bins=12)
    plain = scores(clone(estimator).fit(X[:300], y[:300]), X[:300])
    np.testing.assert_array_equal(
        scores(estimator.fit(X[:300], y[:300], [1 / 300] * 300), X[:300]), plain
    )
    X.loc[300:, ["amount", "purpose"]] = 1e9, "only here"
    weights = np.arange(400) < 300
    np.testing.assert_array_equal(scores(estimator.fit(X, y, weights), X[:300]), plain)
    assert "only here" not in estimator.model_.features[4].levels


def test_explanations_sum_to_the_score_and_predict_is_the_arg_max(trained):
    estimator, X = trained(), credit()[0]
    model = estimator.model_
    np.testing.assert_allclose(model.explain(X).sum(axis=1) + model.intercept, scores(estimator, X))
    if is_classifier(estimator):
        likeliest = estimator.classes_[estimator.predict_proba(X).argmax(axis=1)]
        np.testing.assert_array_equal(estimator.predict(X), likeliest)


def test_any_number_of_threads_gives_the_same_bits(estimator, tmp_path):
    X, y = additive(45_000, 8)
    X[::9, 0] = np.nan
    files = []
    for n_jobs in 1, 2, 4:
        estimator.set_params(n_jobs=n_jobs).fit(X, y).model_.save(tmp_path / "model.json")
        files.append((tmp_path / "model.json").read_bytes())
    assert files[0] == files[1] == files[2]


def test_dask_takes_a_fitted_estimator_for_more_than_its_options():
    first, second = (GentleBoostClassifier().fit([[1], [2]], y) for y in ([0, 1], [1, 0]))
    assert dask.base.tokenize(first) != dask.base.tokenize(second)
    assert dask.compute(first, dask.delayed(1))[0].predict([[2]]).tolist() == [1]


def test_two_fits_from_two_threads(trained):
    estimator, (X, y) = trained(), credit()
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda each: each.fit(X, y), [clone(estimator), clone(estimator)]))
    for fitted in both:
        np.testing.assert_array_equal(scores(fitted, X), scores(estimator, X))


def test_progress_shows_only_under_verbose(estimator, capsys):
    X, y = additive(100)
    estimator.fit(X, y)
    assert capsys.readouterr() == ("", "")
    estimator.set_params(verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert out == ""
    assert type(estimator).__name__ in err


@pytest.mark.parametrize(("total", "figures"), [(2, ["1/2", "2/2"]), (0, ["1", "2"])])
def test_the_last_line_of_progress_is_written_once(total, figures, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "SECONDS_PER_LINE", -1)
    with _progress.progress("Fits", True) as report:
        report(1, total)
        report(2, total)
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == figures


@pytest.mark.parametrize(
    "estimator", ESTIMATORS[3:6], ids=["sclb", "classes", "amounts"], indirect=True
)
def test_a_table_of_12_533_columns_and_32_rows(estimator):
    """Gentle Boost and W-CLB are tested on the real lung table, which has this shape."""
    rng = np.random.default_rng(0)
    y = np.arange(132) % 2
    X = rng.normal(size=(132, 12_533))
    X[:, ::100] += 6 * y[:, None]
    assert np.mean(np.round(estimator.fit(X[:32], y[:32]).predict(X[32:])) == y[32:]) > 0.8


def test_the_callers_array_is_never_changed(estimator):
    X, y = credit()
    coded = X.assign(owner=pd.Categorical((X["owner"] == "yes") * 10))[["amount", "owner"]]
    array = coded.to_numpy(float)
    before = array.copy()
    np.testing.assert_array_equal(scores(estimator.fit(coded, y), array), scores(estimator, coded))
    np.testing.assert_array_equal(array, before)


def test_masked_cells_are_gaps_and_numbers_can_be_column_names(estimator):
    X, y = additive(100)
    with pytest.raises(ValueError, match="1 missing value"):
        estimator.fit(X, np.ma.masked_array(y, np.arange(100) == 5))
    frame = pd.DataFrame(X, columns=[5, 4, 3, 2, 1, 9])
    expected = scores(estimator.fit(frame, y), frame)
    np.testing.assert_array_equal(scores(estimator, frame[sorted(frame)]), expected)
