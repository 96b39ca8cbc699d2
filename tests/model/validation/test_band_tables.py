"""`characteristics`, `actual_vs_expected` and `compare`, against plain arithmetic."""

import io
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.stats import binomtest, chi2
from sklearn.metrics import roc_auc_score
from support import applicants, run

import collaboost
from collaboost import report
from collaboost._model.validation.held_out import is_training_set
from collaboost.report._page import SMALL

N = 1200
RNG = np.random.default_rng(0)
X, Y, LOGIT = applicants(N)
X = X.assign(
    noise=np.where(RNG.random(N) < 0.1, -9, RNG.lognormal(size=N)),
    constant=2.5,
    empty=np.nan,
    id=[f"a{number}" for number in range(N)],
)
IS_BAD = Y == "bad"
POLICIES = X[["age", "owner"]].assign(years=RNG.uniform(0.1, 1, N))
CLAIMS = RNG.poisson(POLICIES["years"] * np.exp(-X["age"] / 40))
TIMES = pd.DataFrame({"time": RNG.exponential(X["age"]), "event": RNG.random(N) < 0.7})


@cache
def credit(**options):
    estimator = collaboost.CollaboostClassifier(
        special_values={"noise": [-9]}, interactions=0, random_state=0, **options
    )
    with pytest.warns(collaboost.CollaboostWarning, match="like an id"):
        return estimator.fit(X, Y).model_


@cache
def frequency():
    estimator = collaboost.CollaboostRegressor(loss="poisson", exposure="years", random_state=0)
    return estimator.fit(POLICIES, CLAIMS).model_


def reasons_of(model, rows=X):
    table = model.characteristics(rows, Y, positive="bad")
    assert (table["in_model"] == table["left_out"].is_null()).all()
    return dict(table.select("feature", "left_out").rows())


def test_weights_of_evidence():
    table = credit().characteristics(X, Y, positive="bad")
    assert set(table["feature"]) == set(X) and table["total_iv"].is_sorted(descending=True)
    for own in table.partition_by("feature"):
        assert (own["rows"].sum(), own["events"].sum()) == (N, IS_BAD.sum())
        goods, bads = (own["rows"] - own["events"]) / (~IS_BAD).sum(), own["events"] / IS_BAD.sum()
        assert_allclose(own["woe"], np.log(goods / bads), atol=1e-12)
        assert_allclose(own["total_iv"], ((goods - bads) * own["woe"]).sum(), atol=1e-12)
        assert own["rows"].min() >= 10
    assert table.filter(feature="noise", band="code -9")["rows"].item() == (X["noise"] == -9).sum()


def test_a_band_without_events_gets_half_a_row_of_each():
    is_pure = ~IS_BAD & (np.arange(N) < 200)
    table = credit().characteristics(X.assign(flag=is_pure), Y, positive="bad")
    expected = np.log((is_pure.sum() + 0.5) / (~IS_BAD).sum() / (0.5 / IS_BAD.sum()))
    assert_allclose(table.filter(feature="flag", band="true")["woe"], expected)


def test_columns_in_the_model_have_the_cards_bands():
    table = credit().characteristics(X, Y, positive="bad").filter("in_model")
    card = credit().to_scorecard(positive="bad").to_frame()[1:-1]
    assert set(card.select("term", "cell").rows()) == set(table.select("feature", "band").rows())


def test_reasons_for_leaving_out(tmp_path):
    credit().drop_terms("amount").save(tmp_path / "model.json")
    found = reasons_of(collaboost.load(tmp_path / "model.json"), X.assign(new=LOGIT))
    assert {
        name: found[name] for name in ["amount", "noise", "constant", "empty", "id", "new"]
    } == {
        "amount": "dropped by an edit",
        "noise": "no evidence that it adds to the model",
        "constant": "constant, or nearly",
        "empty": "empty",
        "id": "like an id",
        "new": "not given to training",
    }
    refitted = reasons_of(credit().drop_terms("amount").refit(X, Y))
    assert refitted.items() <= found.items()
    whole, limited = reasons_of(credit()), reasons_of(credit(max_terms=1))
    assert limited["noise"] == whole["noise"]
    lost = {name for name in X if limited[name] == "over the size limit"}
    assert len(lost) == list(whole.values()).count(None) - 1 and not any(map(whole.get, lost))


def test_few_rows_never_have_a_band_of_their_own():
    levels = np.array(["common"] * (N - 45) + ["less"] * 40 + ["secret"] * 3 + [None] * 2)
    table = credit().actual_vs_expected(X, Y, by=levels)
    assert table["band", "rows"].rows() == [
        ("common", N - 45),
        ("less or (other) or (missing)", 45),
    ]
    table = credit().actual_vs_expected(X, Y, by=np.append(np.arange(N - 1) % 3, 987))
    assert table["band"].to_list() == ["0", "1", "above 1"]


def test_bands_are_named_and_ordered_as_the_values_were_given():
    levels = pd.Categorical.from_codes(np.arange(N) % 2, ["low", "high"], ordered=True)
    for by, names in (
        (pd.Series(levels), ["low", "high"]),
        (np.float32([0.2, 0.1]).repeat(N // 2), ["0.1", "0.2"]),
    ):
        assert credit().actual_vs_expected(X, Y, by)["band"].to_list() == names


def test_counts_stand_for_repeated_rows_and_no_weight_for_none():
    times = np.arange(N) % 3
    rows, labels = X.loc[X.index.repeat(times)], Y.repeat(times)
    for table_of in (
        lambda *data, **options: credit().characteristics(*data, positive="bad", **options),
        lambda *data, **options: credit().actual_vs_expected(*data, by="opened", **options),
    ):
        assert_frame_equal(table_of(X, Y, counts=times), table_of(rows, labels))


def test_events_against_expected_events():
    constant = credit().drop_terms(credit().term_names)
    line = constant.actual_vs_expected(X, Y, by="owner", positive="bad").row(0, named=True)
    own = X["owner"] == line["band"]
    assert_allclose(line["expected"], constant.predict_proba(X[own])[:, 0].sum())
    ends = binomtest(IS_BAD[own].sum(), own.sum()).proportion_ci(method="wilson")
    assert_allclose(np.multiply([line["low"], line["high"]], line["expected_rate"]), ends)


def test_a_band_that_is_one_group_keeps_its_interval():
    grouped = credit().actual_vs_expected(X, Y, by="owner", groups=X["owner"])
    assert_frame_equal(grouped, credit().actual_vs_expected(X, Y, by="owner"))


def test_claims_against_expected_claims():
    model, weights = frequency(), np.where(X["online"], 2.0, 5.0)
    table = model.actual_vs_expected(POLICIES, CLAIMS, by=X["purpose"], sample_weight=weights)
    sums = pd.DataFrame(
        weights[:, None] * np.c_[POLICIES["years"], CLAIMS, model.predict(POLICIES)]
    )
    assert table["band"].to_list() == ["car", "house", "study", "(missing)"]
    assert_allclose(
        table["exposure", "actual", "expected"], sums.groupby(X["purpose"], dropna=False).sum()
    )
    once = model.actual_vs_expected(POLICIES, CLAIMS, by="owner")
    assert_allclose(once["high"] - once["low"], 4 * once["actual"].sqrt() / once["expected"], 0.1)
    copies = np.tile(np.arange(N), 4)
    copied = model.actual_vs_expected(POLICIES.iloc[copies], CLAIMS[copies], "owner", groups=copies)
    assert_allclose(copied["low", "high"], once["low", "high"])


def test_survival_expects_each_rows_cumulative_hazard():
    rows = X[["age", "owner"]]
    model = collaboost.CollaboostSurvival(strata="owner", random_state=0).fit(rows, TIMES).model_
    followed = pd.DataFrame({"time": 20.0, "entry": 5.0, "event": TIMES["time"] < 15})
    table = model.actual_vs_expected(rows, followed, by="owner")
    hazards = pd.Series(-np.diff(np.log(model.predict_survival(rows, [5, 20])))[:, 0])
    assert_allclose(table["expected"], hazards.groupby(X["owner"]).sum())
    assert_allclose(table["exposure"], 15 * table["rows"])
    assert_allclose(table["low"] * table["expected"], chi2.ppf(0.025, 2 * table["actual"]) / 2)
    tied = TIMES.assign(time=np.ceil(TIMES["time"] / 40))
    table = model.recalibrate(rows, tied).actual_vs_expected(rows, tied, by="owner")
    assert_allclose(table["ratio"], 1, atol=0.04)


def test_two_models_side_by_side():
    new, old = credit(), credit(max_terms=1)
    found = new.compare(old, X, Y, threshold=0.4, positive="bad", n_bootstraps=40)
    own, its = (model.predict_proba(X)[:, 0] for model in (new, old))
    auc = found.filter(metric="auc").row(0, named=True)
    assert_allclose([auc["this"], auc["other"]], [roc_auc_score(IS_BAD, p) for p in (own, its)])
    assert 0 < auc["low"] < auc["difference"] < auc["high"]
    swapped_in = (own <= 0.4) & (its > 0.4)
    assert_allclose(
        found.swap_sets.filter(accepted_by="this only")["rows", "event_rate"].row(0),
        [swapped_in.sum(), IS_BAD[swapped_in].mean()],
    )
    assert found.terms["cells", "other_cells"].sum().row(0) == (new.n_cells, old.n_cells)
    assert set(found.cells["term"]) == {"(intercept)", *new.term_names}
    assert "Swap sets" in str(found) and str(pickle.loads(pickle.dumps(found))) == str(found)
    assert "Swap sets" not in str(found.head(2))


def test_a_model_does_not_differ_from_itself_with_its_classes_turned():
    model = credit(slopes=False)
    turned = replace(
        model,
        terms=tuple(replace(t, values=-t.values) for t in model.terms),
        intercept=-model.intercept,
        classes=model.classes[::-1],
    )
    found = model.compare(turned, X, Y, n_bootstraps=5)
    assert_allclose(found["difference", "low", "high"], 0, atol=1e-7)
    assert_allclose(found.cells["this"], found.cells["other"])


def test_points_are_compared_by_order_and_at_as_many_accepted():
    rows, options = X.assign(old=600 - 20 * LOGIT), {"positive": "bad", "n_bootstraps": 0}
    found = credit().compare("old", rows, Y, threshold=0.5, **options)
    assert found["metric"].to_list() == ["auc", "gini", "ks"] and found.double_lift is None
    assert_allclose(found["other"][0], roc_auc_score(IS_BAD, LOGIT))
    assert found.swap_sets["rows"][1] == found.swap_sets["rows"][2] > 0
    found = credit().compare("old", rows, Y, threshold=0.5, other_threshold=610, **options)
    assert found.swap_sets["rows"][::2].sum() == (rows["old"] >= 610).sum()


def test_double_lift_against_a_tariff_with_a_loading():
    years = POLICIES["years"]
    tariff = 3 * years * np.exp(X["amount"] / 1e4)
    table = frequency().compare(tariff, POLICIES, CLAIMS, n_bootstraps=0).double_lift
    assert_allclose(table["exposure"], years.sum() / 10, atol=1)
    assert_allclose(table["exposure"].to_numpy() @ table["actual", "this", "other"], CLAIMS.sum())
    lowest = np.argsort((frequency().predict(POLICIES) / tariff).to_numpy())[: table["rows"][0]]
    assert_allclose(table["actual"][0], CLAIMS[lowest].sum() / years[lowest].sum())
    is_dearer = np.arange(len(years)) % 20 == 0
    edited = frequency().predict(POLICIES) * (1 + is_dearer)
    table = frequency().compare(edited, POLICIES, CLAIMS, n_bootstraps=0).double_lift
    assert table["rows"].to_list() == [is_dearer.sum(), (~is_dearer).sum()]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: frequency().characteristics(POLICIES, CLAIMS), "two classes"),
        (lambda: credit().characteristics(X, ["bad"] * N, positive="bad"), "both classes"),
        (lambda: credit().actual_vs_expected(X, Y, by="Owner"), "Did you mean 'owner'"),
        (lambda: credit().compare(frequency(), X, Y), "the other a quantity"),
        (lambda: credit().compare("owner", X, Y, positive="bad"), "must be numbers"),
        (lambda: credit().compare("income", X, Y, positive="bad"), "no finite prediction for row"),
        (lambda: credit().compare(credit(), X, Y, other_threshold=0.2), "needs a threshold"),
        (lambda: frequency().compare(np.zeros(N), POLICIES, CLAIMS), "above 0"),
        (lambda: frequency().compare(frequency(), POLICIES, CLAIMS, threshold=0.2), "two classes"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_users_text_stays_text():
    first, *others = credit().features
    features = replace(first, name="<script>"), *others
    model, rows = replace(credit(), features=features), X.rename(columns={first.name: "<script>"})
    page = model.compare(model, rows, Y, n_bootstraps=0)._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page
    table = model.actual_vs_expected(rows, Y, by=np.where(IS_BAD, "$\\frac{$", "_b"))
    ax = report.plot_actual_vs_expected(model, table, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert len(ax.get_xticklabels()) == len(table)


@pytest.mark.parametrize("plot", [report.plot_decision_curve, report.plot_size_curve])
def test_a_legend_is_clear_of_the_lines_and_within_the_picture(plot):
    figure = Figure(SMALL, layout="constrained")
    quality = [credit().evaluate(X, Y)] * (plot is report.plot_decision_curve)
    ax = plot(credit(), *quality, ax=figure.add_subplot())
    figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert box.y0 >= ax.bbox.y1 - 0.01 and box.x1 <= figure.bbox.x1 and box.y1 <= figure.bbox.y1


def test_copies_in_training_do_not_make_new_rows_pass_for_its_own():
    model = credit(slopes=False)
    terms = tuple(replace(t, counts=0.9996 * t.counts) for t in model.terms)
    model = replace(model, terms=terms)
    assert is_training_set(model, model._scorer.read(X))
    assert not is_training_set(model, model._scorer.read(X.assign(**applicants(N, seed=1)[0])))


def test_the_commands_give_pythons_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, model = X.assign(old=600 - 20 * LOGIT), credit().drop_terms("amount")
    rows.assign(y=Y).to_csv("rows.csv", index=False)
    model.save("new.json")
    credit().save("old.json")
    given, options = (
        ("new.json", "rows.csv", "--target", "y", "--positive", "bad"),
        {"positive": "bad"},
    )

    def check(expected, command, *more):
        found = pl.read_csv(io.StringIO(run(command, *given, *more).out), schema=expected.schema)
        assert_frame_equal(found, expected)

    check(model.characteristics(rows, Y, **options), "characteristics", "--csv")
    assert "not given" not in run("characteristics", *given, "--ignore", "old").out
    for by in "noise", "old":
        table = model.actual_vs_expected(rows, Y, by, **options)
        check(table, "actual-vs-expected", "--by", by, "--csv")
    assert "(total)" in run("actual-vs-expected", *given, "--by", "owner", "--plot", "a.svg").out
    cut_off = "--threshold", 0.3, "--n-bootstraps", 0
    expected = model.compare("old", rows, Y, threshold=0.3, n_bootstraps=0, **options)
    check(
        expected.swap_sets,
        "compare-models",
        "--other-column",
        "old",
        *cut_off,
        "--csv",
        "swap-sets",
    )
    expected = model.compare(credit(), rows, Y, threshold=0.3, n_bootstraps=0, **options)
    printed = run("compare-models", *given, "--other", "old.json", *cut_off, "--plot", "b.svg")
    assert printed.out == f"{expected}\n"
    assert all("<svg" in (tmp_path / name).read_text() for name in ("a.svg", "b.svg"))
