"""Sloped terms in print, edits, reasons, importances and scorecards. Exports have their own."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from model.slopes import (
    AGE,
    AMOUNT,
    CODES,
    DAY,
    INCOME,
    OPENED,
    SLOPED_KINDS,
    counted_term,
    model_with,
    sloped_model,
    with_terms,
)
from support import applicants, python

from collaboost import CollaboostWarning, GentleBoostClassifier, load
from collaboost._model.axes import KnotAxis
from collaboost._model.core import term_fields
from collaboost._model.text.model_text import term_lines
from collaboost._model.validation.held_out import is_training_set

X = applicants(400)[0]
BY_AGE = [KnotAxis(AGE, np.array([20, 60, 60, 70, 75]), CODES)], [0, 1.6, 3, 2, 2, 0, 5, 0]
BY_AMOUNT = [KnotAxis(AMOUNT, np.array([0, 12_000]))], [0, 3, 0]
BY_DATE = [KnotAxis(OPENED, np.array([18_300, 18_310, 19_040.5]) * DAY)], [0, 1, 2, 0]


def words(model):
    return {name: [(x.cell, x.slope) for x in lines] for name, lines in term_lines(model)}


def test_a_slope_is_printed_as_a_reader_would_say_it():
    model = model_with("sloped_binary", BY_AGE, BY_AMOUNT, BY_DATE)
    assert words(model) == {
        "age": [
            ("20 or less, or code 30", "+0.04 for each 1, up to 60"),
            ("at 60", "then a jump"),
            ("just above 60", "-0.1 for each 1, up to 70"),
            ("at 70", "flat, up to 75"),
            ("75 or more", ""),
            ("code 31", ""),
        ],
        "amount": [("0 or less", "+0.25 for each 1,000, up to 12,000"), ("12,000 or more", "")],
        "opened": [
            ("2020-02-08 or earlier", "+0.1 for each day, up to 2020-02-18"),
            ("at 2020-02-18", "+0.5 for each year, up to 2022-02-17 12:00"),
            ("2022-02-17 12:00 or later", ""),
        ],
    }
    assert model.n_cells == 11 == len(str(model).splitlines()) - 3
    assert "  ×1.041 for each 1, up to 60\n" in str(model_with("sloped_poisson", BY_AGE))


def test_only_a_line_that_holds_whole_rows_has_a_share():
    model = model_with("sloped_binary", BY_AGE)
    (term,), ((_, lines),) = model.terms, term_lines(model)
    shares = {line.cell: line.share for line in lines if line.share is not None}
    assert shares == {"code 31": pytest.approx(term.counts[6] / term.counts.sum())}


def test_no_effect_is_printed_as_minus_zero():
    model = model_with("sloped_binary", (BY_AMOUNT[0], [0, 300, 0]))
    printed = str(replace(model, intercept=np.array([-0.1])))
    assert printed.splitlines()[2].split() == ["(intercept)", "+0"]


@pytest.mark.parametrize("kind", SLOPED_KINDS)
@pytest.mark.filterwarnings("ignore:The model still reads 'age'")
def test_every_printed_line_and_every_row_of_the_frame_can_be_set(kind):
    model = sloped_model(kind)
    value, table = np.full(len(model.intercept), 7.0), model.to_frame()
    assert table.columns[:5] == ["term", "feature", "cell", "lower", "upper"]
    assert table.columns[-2:] == ["knot", "knot_2"]
    for name, lines in words(model).items():
        if name in ("age", "opened", "amount & purpose"):
            edited = model.set_cells(name, {cell: value for cell, _ in lines})
            np.testing.assert_allclose(edited.explain(X)[:, model.term_names.index(name)], 7)
    own = table.filter(term="age & income")
    edited = model.set_cells("age & income", {own.select("cell", "cell_2").row(0): value})
    assert edited.to_frame().filter(term="age & income")["value"][0] == 7
    assert edited.features[AGE].has_slope and not edited.drop_terms("age").features[3].has_slope


@pytest.mark.filterwarnings("ignore:The table has the model's own values")
def test_a_spreadsheet_moves_a_knots_value_and_never_the_knot(tmp_path):
    model, path = model_with("sloped_poisson", BY_AMOUNT, BY_DATE), tmp_path / "table.csv"
    model.to_csv(path)
    table = pd.read_csv(path)
    assert model.import_table(path) is model
    is_top = table["knot"] == 12_000
    table.assign(factor=table["factor"].mask(is_top, 20.0))[::-1].to_csv(path, index=False)
    low, middle, top = model.import_table(path).explain(X[:3].assign(amount=[0, 6e3, 9e9]))[:, 0]
    assert top == pytest.approx(np.log(20)) and middle == pytest.approx((low + top) / 2)
    table.assign(knot=table["knot"].mask(is_top, 11_000)).to_csv(path, index=False)
    with pytest.raises(ValueError, match="Row 4, column 'knot' was changed"):
        model.import_table(path)


def test_edits_keep_the_mean_of_a_slope():
    model = model_with("sloped_binary", BY_AGE, BY_AMOUNT)
    rising = model.make_monotone("age")
    ages = X[:100].assign(age=np.linspace(32, 90, 100))
    steps = np.diff(rising.explain(ages)[:, 0])
    assert steps.min() >= 0 < steps.max()
    for edited in rising, model.drop_terms("age"):
        assert edited.decision_function(X).mean() == pytest.approx(model.intercept[0])
    is_good = np.random.default_rng(0).logistic(size=400) < model.decision_function(X) / 2
    refitted = model.recalibrate(X, np.where(is_good, "good", "bad"))
    assert refitted.predict_proba(X)[:, 1].mean() == pytest.approx(is_good.mean(), abs=1e-6)


def test_a_reason_on_a_slope_names_no_band():
    model = model_with("sloped_binary", BY_AGE, BY_AMOUNT)
    rows = X[:4].assign(age=[65, 79, 31, 40], amount=[0, 0, 0, 11_500.5])
    reasons = model.reasons(rows, count=1, direction="up")
    assert reasons["reason_1_text"].to_list() == [
        "age is 65",
        "age is 79 (75 or more)",
        "age is 31 (a special code)",
        "amount is 11,500.5",
    ]
    assert reasons["reason_1_value"][3] == "11500.5"
    assert sloped_model("sloped_binary").reasons(X, count=9, direction="up").height == len(X)


def line_over(values):
    """A model of one line, from the least of the values to the greatest."""
    rows = pd.DataFrame({"x": values})
    model = GentleBoostClassifier(n_rounds=1).fit(rows, np.arange(len(values)) % 2).model_
    axis = KnotAxis(0, np.array([values.min(), values.max()]))
    term = counted_term([axis], [0, np.ptp(values) / values.std(), 0], model.features, rows)
    return replace(model, **term_fields(model.features, [term])), rows


COLUMNS = {
    "normal": lambda rng: rng.normal(size=3000),
    "long tail": lambda rng: rng.lognormal(5, 1.5, 3000),
    "mostly zeros": lambda rng: rng.exponential(900, 3000) * (rng.random(3000) < 0.25),
    "counts": lambda rng: rng.poisson(1.5, 3000) * 1.0,
    "heaped": lambda rng: np.where(rng.random(3000) < 0.5, 40, rng.integers(1, 100, 3000)),
    "tiny": lambda rng: rng.normal(size=3000) * 1e-30,
}


@pytest.mark.parametrize("column", COLUMNS)
def test_a_line_has_a_fair_importance_and_a_card_of_thick_bands(column):
    model, rows = line_over(COLUMNS[column](np.random.default_rng(0)))
    assert model.importances[0] == pytest.approx(np.abs(model.explain(rows)).mean(), rel=0.03)
    card = model.to_scorecard(pdo=-50)
    points = pd.Series(card.points(rows.sort_values("x")))
    sizes = points.value_counts(sort=False)
    assert points.is_monotonic_increasing and 3 <= len(sizes) <= 10 and sizes.min() > 60
    np.testing.assert_allclose(card.to_frame().filter(term="x")["rows"], sizes, atol=75)
    cuts = card.to_model().terms[0].axes[0].cuts
    assert cuts.tolist() == [float(f"{cut:.2g}") for cut in cuts]


@pytest.mark.parametrize("seed", range(4))
def test_importances_and_a_cards_cost_for_slopes_of_any_shape(seed):
    model = sloped_model("sloped_binary", seed)
    np.testing.assert_allclose(model.importances, np.abs(model.explain(X)).mean(axis=0), rtol=0.15)
    card = model.to_scorecard(600, 1, -20)

    def errors(rows):
        return card.points(rows) - 600 - 20 * model.decision_function(rows) / np.log(2)

    assert np.sqrt(np.mean(errors(X) ** 2)) == pytest.approx(card.rounding_error.typical, rel=0.2)
    assert np.abs(errors(applicants(3000, 9)[0])).max() <= card.rounding_error.largest
    assert "cutting 8 sloped terms into bands" in str(card)


def test_a_card_cuts_at_a_jump_and_adds_no_thin_line():
    by_income = [KnotAxis(INCOME, np.array([30, 70]))], [0, 1, 1]
    model = model_with("sloped_binary", BY_AGE, by_income)
    cells = model.to_scorecard().to_frame().drop_nulls("cell")["cell"]
    assert cells.str.ends_with("up to 60").any() and cells.str.starts_with("above 60").any()
    assert cells.str.ends_with(" or code 30").any() and cells.str.ends_with(" or missing").any()


def test_a_monotone_pair_gives_monotone_points():
    axes = KnotAxis(AMOUNT, np.array([0, 9000])), KnotAxis(INCOME, np.array([20, 50, 80]))
    model = model_with("sloped_binary", (axes, [[0, 1, 1, 0], [1, 2, 6, 4], [0, 0, 0, 0]]))
    amounts, incomes = np.meshgrid(np.linspace(0, 1e4, 20), np.linspace(10, 90, 20))
    rows = X.assign(amount=amounts.ravel(), income=incomes.ravel())
    points = model.to_scorecard(pdo=-20).points(rows).reshape(20, 20)
    assert all((np.diff(points, axis=axis) >= 0).all() for axis in (0, 1)) and np.ptp(points) > 50


def test_confidence_runs_straight_between_its_own_knots(tmp_path):
    model = sloped_model("sloped_binary")
    confidence = model.terms[0].confidence
    low, high = (ends[:, 0] for ends in model.explain_interval(X))
    knots, (values, errors) = confidence.axes[0].knots, confidence.pointwise
    middle, error = (np.interp(X["amount"], knots, each[:-1, 0]) for each in (values, errors))
    effects, reach = model.explain(X)[:, 0], 1.966218 * error  # Student's t at 380.5
    np.testing.assert_allclose(low, np.minimum(middle - reach, effects), atol=1e-5)
    np.testing.assert_allclose(high, np.maximum(middle + reach, effects), atol=1e-5)
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.explain_interval(X), model.explain_interval(X))


def test_later_dates_and_unseen_codes_are_noticed_without_cuts():
    model = model_with("sloped_binary", BY_DATE, BY_AGE)
    with warnings.catch_warnings(action="error"):
        model.predict(X)
    with pytest.warns(CollaboostWarning, match="after the last in training"):
        model.predict(X.assign(opened=pd.Timestamp("2023-01-01")))
    features = list(model.features)
    features[AGE] = replace(
        features[AGE], cuts=np.empty(0), counts=np.array([390.0, 10, 0, 0]), rare_special=()
    )
    with pytest.warns(
        CollaboostWarning, match=(unseen := "special values not seen in training: '31'")
    ):
        other = with_terms(model, features, model.terms)
    with pytest.raises(ValueError, match=unseen):
        other.predict(X, strict=True)


def test_the_training_rows_are_told_from_others():
    model = model_with("sloped_binary", BY_AMOUNT)
    assert is_training_set(model, model._scorer.read(X))
    assert not is_training_set(model, model._scorer.read(applicants(400, seed=1)[0]))


def test_a_few_rows_are_scored_and_printed_without_the_compiler(tmp_path):
    sloped_model("sloped_binary").save(tmp_path / "model.json")
    X[:5].to_parquet(tmp_path / "rows.parquet")
    code = f"""import collaboost, polars
model = collaboost.load({str(tmp_path / "model.json")!r})
model.predict(polars.read_parquet({str(tmp_path / "rows.parquet")!r})), str(model.to_scorecard())
print("numba" in sys.modules)"""
    assert python(code).stdout == "False\n"
