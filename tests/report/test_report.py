import base64
import itertools
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib import image
from model.kinds import KINDS, model_of
from model.marks import UNUSUAL_ROWS
from support import HOSTILE, applicants, hostile_table, require_tool

from collaboost import (
    CollaboostClassifier,
    CollaboostRegressor,
    CollaboostWarning,
    GentleBoostClassifier,
    report,
)
from collaboost._model.text.quality_text import for_first_class

pytestmark = UNUSUAL_ROWS


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def pictures(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        return [base64.b64decode(source.split(",")[1]).decode() for source in sources]


def page(tmp_path, model, *data, **options):
    report.write_report(model, tmp_path / "report.html", *data, **options)
    return Page((tmp_path / "report.html").read_text(encoding="utf-8"))


# These draw nothing that "wclb", "declared", "calendar" and "gamma_intervals" do not.
REPEATS = "subbagged", "binary", "squared", "intervals"


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in REPEATS])
def test_every_kind_of_model_has_a_self_contained_page(kind, tmp_path):
    model = model_of(kind)
    found = page(tmp_path, model, applicants(30)[0], rows=[4])
    addresses = [a[key] for _, a in found.tags for key in ("src", "href") if key in a]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert all(name in found.text for name in [*model.term_names, "Row 4"])
    assert len(found.pictures) >= len(model.terms) + 3


def test_quality_never_comes_from_training_scores(tmp_path):
    X, y, _ = applicants(400)
    for kind in "wclb", "gentle":
        found = page(
            tmp_path,
            model_of(kind),
            X[::-1],
            y[::-1] if kind == "wclb" else y[::-1] == "bad",
            max_terms=0,
        )
        assert "are the training rows" in found.text and "rows given." not in found.text
    new = page(tmp_path, model_of("wclb"), *applicants(400, seed=1)[:2], max_terms=0)
    assert "Measured on the 400 rows given" in new.text
    with pytest.raises(ValueError, match="no out-of-bag record"):
        report.plot_roc(model_of("gentle"))


def test_the_first_screen_has_the_summary_and_every_warning(tmp_path):
    X, y, _ = applicants(1000)
    with pytest.warns(CollaboostWarning):
        fitted = CollaboostClassifier(max_cells=12, random_state=0).fit(
            X.assign(id=X.index.astype(str)), y
        )
    model = fitted.model_.recalibrate(base_rate=0.9)
    X, y, _ = applicants(1000, seed=1)
    options = {"by": "owner", "n_bootstraps": 50, "max_terms": 0, "rows": []}
    X["amount"] /= 3
    X.loc[:9, "owner"] = "unknown"
    found = page(tmp_path, model, X, y, **options).text
    summary, rest = found.split("QualityOdds ratios")
    auc = model.evaluate(X, y)["metrics"]["auc"]
    expected = "probability of good", f"{model.n_cells} cells", f"{auc:.3f}AUC", "1,000 rows given"
    warned = "1 edit", "intercept is off", "training rows in 'amount'", "looks like an id"
    assert [part for part in (*expected, *warned, "age & owner") if part not in summary] == []
    assert [part for part in ("owner is yes", "Decision curve") if part not in rest] == []
    assert "not seen in training, in 'owner'" in rest
    assert "An edit cleared" in page(tmp_path, model, max_terms=0).text


def headings(found):
    return [attributes["id"] for tag, attributes in found.tags if "id" in attributes]


@pytest.mark.parametrize(
    ("kind", "sections"),
    [
        ("binary", ["ratios", "characteristics"]),
        ("wclb", ["characteristics"]),
        ("poisson", ["ratios", "actual"]),
        ("survival", ["ratios", "hazards", "nomogram"]),
        ("quantile", []),
    ],
)
def test_a_page_has_the_sections_that_fit_and_links_to_them(kind, sections, tmp_path):
    found = page(tmp_path, replace(model_of(kind), diagnostics={}), max_terms=0)
    assert headings(found) == [*sections, "card", "terms", "record", "inputs"]
    assert [a["href"][1:] for tag, a in found.tags if tag == "a"][-len(sections) - 4 :] == headings(
        found
    )


def test_rows_are_only_summed_and_never_over_a_few(tmp_path):
    model, (X, y, _) = model_of("binary"), applicants(120, seed=1)
    X["secret"], ward = "secret", np.where(np.arange(120) < 3, "tiny", "large")
    with pytest.warns(CollaboostWarning, match="Subgroups of under 10"):
        text = page(
            tmp_path, model, X, y, by=ward, positive="bad", n_bootstraps=0, max_terms=0
        ).text
    assert [part for part in ("secret", "tiny", "Single predictions") if part in text] == []
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    bands = html.partition("The bands of each column")[2].partition("</table>")[0]
    sizes = re.findall(r'</td><td>[^<]*</td><td class="number">(\d+)<', bands)
    assert model.characteristics(X, y, positive="bad")["rows"].min() >= 10
    assert min(map(int, sizes)) >= 10


def test_a_section_that_cannot_be_made_says_why(tmp_path):
    X, y, _ = applicants(60, seed=1)
    text = page(tmp_path, model_of("binary"), X[y == "bad"], y[y == "bad"], max_terms=0).text
    assert "could not be made. A weight of evidence needs rows of both classes" in text


def test_a_rebased_model_is_read_against_its_bases(tmp_path):
    text = page(tmp_path, model_of("poisson").rebase(), max_terms=0).text
    assert "that of a row in every base cell" in text and "1 edit" not in text


def test_stored_quality_can_be_turned_to_the_first_class():
    model, (X, y, _) = model_of("binary"), applicants(300, seed=1)
    found, wanted = (
        for_first_class(model, model.evaluate(X, y)),
        model.evaluate(X, y, positive="bad"),
    )
    for key, values in wanted["decision"].items():
        np.testing.assert_allclose(found["decision"][key], values, atol=1e-6)
    curve = report.plot_calibration(model, wanted).lines[0]
    weights = wanted["calibration"][0]["weight"][::-1]
    assert np.average(curve.get_ydata(), weights=weights) == pytest.approx(np.mean(y == "bad"))


def test_a_tariff_that_is_too_high_is_pointed_out(tmp_path):
    model, X = model_of("poisson"), applicants(2000, seed=1)[0]
    for excess, n_bootstraps in (1, 30), (1.31, 30), (1.31, 0):
        claims = np.random.default_rng(0).poisson(model.predict(X) / excess)
        ratio = claims.sum() / model.predict(X).sum()
        assert model.evaluate(X, claims)["metrics"]["actual_over_expected"] == pytest.approx(ratio)
        text = page(
            tmp_path, model, X, claims, n_bootstraps=n_bootstraps, max_terms=0, rows=[]
        ).text
        assert f"actual total is {ratio:.1%}" in text
        assert (f"is {ratio:.2f}, so its predictions are too high" in text) == (excess > 1)


def test_nearly_separable_classes_get_no_absurd_figures(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    model = CollaboostClassifier(random_state=0).fit(x[:, None], rng.normal(x, 0.1) > 0).model_
    auc, text = model.diagnostics["out_of_bag"]["metrics"]["auc"], page(tmp_path, model).text
    assert 0.995 < auc < 0.999 and f"rightly {auc:.1%} of the time" in text
    assert "over ×1,000" in text and "gives the outcome away" in text


def test_a_saved_card_shows_its_points_and_whole_bands(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.choice([10, 20, np.nan], 600)})
    estimator = CollaboostClassifier(missing_as={"income": 10}, random_state=0)
    model = estimator.fit(X, rng.random(600) < np.where(X["income"] == 20, 0.1, 0.5)).model_
    card = model.to_scorecard(points=600, odds=20, pdo=20)
    _, line, points, *_ = card.to_frame().row(1)
    text = page(tmp_path, card.to_model(), max_terms=0).text
    assert f"(base){card.base_points}" in text and f"{line}{points:+}" in text
    assert line.endswith("or missing") and line in text.split("Warnings")[0]


@pytest.mark.parametrize("event", [0, 1])
def test_the_confusion_picture_is_at_the_threshold(event):
    model, (X, y, _) = model_of("wclb"), applicants(300, seed=1)
    quality = model.evaluate(X, y, threshold=0.3, positive=model.classes[event], n_bootstraps=0)
    predicted = np.where(model.predict_proba(X)[:, event] > 0.3, event, 1 - event)
    expected = np.bincount(2 * (y == model.classes[1]) + predicted, minlength=4).tolist()
    assert expected != np.ravel(quality["confusion"]).tolist()
    assert [int(t.get_text()) for t in report.plot_confusion(model, quality).texts] == expected


def test_a_curve_shows_the_models_values():
    model = model_of("binary")
    (x, y), term = report.plot_term(model, "amount").lines[0].get_data(), model.terms[0]
    assert x[1:-1].tolist() == model.features[0].cuts.tolist()
    assert y[:-1].tolist() == term.values[:-1, 0].tolist()


def test_a_sloped_curve_passes_through_its_knots():
    model = model_of("sloped_binary")
    curve, dots = report.plot_term(model, "amount").lines[:2]
    knots, values = model.terms[0].axes[0].knots, model.terms[0].values[:-1, 0]
    np.testing.assert_array_equal(dots.get_data(), [knots, values])
    np.testing.assert_allclose(curve.get_ydata(), np.interp(curve.get_xdata(), knots, values))


@pytest.mark.parametrize(
    ("values", "tick"),
    [(np.arange(0, 7200, 60).astype("m8[s]"), "1:00:00"), (np.arange(120) * 5e4, "2,000,000")],
)
def test_ticks_are_written_as_the_columns_values_are(values, tick):
    model = (
        GentleBoostClassifier(n_rounds=1)
        .fit(pd.DataFrame({"x": values}), np.arange(120) > 50)
        .model_
    )
    assert tick in [label.get_text() for label in report.plot_term(model, "x").get_xticklabels()]


def test_the_effect_of_a_gap_shows_in_plots_and_tables():
    x = np.where(np.arange(300) % 3, np.arange(300.0), np.nan)
    model = CollaboostClassifier(random_state=0).fit(x[:, None], np.isnan(x)).model_
    effect = model.to_frame().filter(cell="(missing)")["value"].item()
    ax = report.plot_term(model, 0)
    assert effect > 2 and ax.containers[0].lines[0].get_ydata().tolist() == [effect]
    assert ax.texts[0].get_text() == "missing\n33.3%"


def test_exchanges_are_marked_on_the_learning_curve():
    assert report.plot_learning_curve(model_of("wclb")).lines[1].get_xdata().tolist() == [10, 20]


@pytest.mark.parametrize("kind", ["binary", "multiclass", "squared"])
def test_the_bars_of_an_explanation_sum_to_the_score(kind):
    model, X = model_of(kind), applicants(5)[0]
    bars = report.plot_explanation(model, X, 3, top=4).patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(
        np.max(model.decision_function(X)[3])
    )


def test_awkward_curves_can_be_drawn():
    for values in (
        [0, 1, np.inf],
        [-np.inf, np.inf],
        [1, np.nextafter(1, 2)],
        [-1e308, 1e308],
        [3, np.nan],
    ):
        X = np.array(values)[:, None]
        ax = report.plot_term(GentleBoostClassifier().fit(X, np.arange(len(X)) > 0).model_, 0)
        ax.figure.canvas.draw()
        assert np.isfinite(ax.get_xlim()).all()


def test_500_features_400_levels_and_long_names_stay_readable(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 500)).round(1)).add_prefix("a very long name " * 9)
    level = rng.permutation(4000) % 400
    y = X.sum(axis=1) / 20 + level % 2 * 3 > 1.5
    X["town"] = [f"town with a long name, number {n}" for n in level]
    model = GentleBoostClassifier(n_rounds=700).fit(X, y).model_
    found = page(tmp_path, model, max_terms=4)
    assert len(found.pictures) == 6 and "number 399" in found.text
    assert len(model.terms) > 100
    assert f"{len(model.terms) - 4} smaller terms are not drawn" in found.text
    for ax in report.plot_term(model, "town"), report.plot_importances(model):
        ax.figure.canvas.draw()
        boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
        assert len({label.get_text() for label in ax.get_yticklabels()}) == len(boxes)
        assert all(box.x0 >= 0 for box in boxes) and ax.get_position().width > 0.4
        assert all(lower.y1 <= upper.y0 + 1 for lower, upper in itertools.pairwise(boxes))


def test_in_a_browser_the_page_draws_and_hostile_text_stays_text(tmp_path):
    chromium = require_tool("Chromium", shutil.which("chromium"))
    X, y = hostile_table()
    model = CollaboostClassifier(interactions=1, random_state=0).fit(X, y).model_
    model.info["target"] = HOSTILE[3]
    written = page(tmp_path, model, X)
    assert not any("<script" in picture for picture in written.pictures)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --window-size=1200,6000 --dump-dom"
    command = [chromium, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--screenshot={tmp_path / 'shot.png'}", (tmp_path / "report.html").as_uri()]
    dom = subprocess.run(
        command, capture_output=True, encoding="utf-8", check=True, timeout=120
    ).stdout
    shown = Page(dom)
    assert "script" not in [tag for tag, _ in shown.tags]
    assert re.search("<title>Model of &lt;script", dom)
    assert all(name in shown.text for name in HOSTILE)
    pixels = image.imread(tmp_path / "shot.png")[..., :3]
    assert (np.abs(pixels * 255 - [0x21, 0x66, 0xAC]).max(axis=2) < 2).sum() > 10_000  # the bars


@pytest.mark.parametrize("options", [{"simplify": False}, {"max_cells": 4}])
def test_whole_numbers_that_are_equally_common_have_equal_bars(options):
    x = np.arange(4, 15).repeat(100)
    y = x + np.random.default_rng(0).normal(size=len(x))
    model = CollaboostRegressor(random_state=0, **options).fit(x[:, None], y).model_
    ax = report.plot_term(model, 0)
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert ax.get_xlim() == (3.5, 14.5)
    np.testing.assert_allclose(heights[heights > 0], heights.max())


@pytest.mark.filterwarnings("ignore:.* rows are copies of others")
@pytest.mark.filterwarnings("ignore:Neighbouring rows are alike")
def test_a_group_is_labelled_by_whole_levels_and_a_count_of_the_rest():
    level = np.arange(3000) % 60
    X = pd.DataFrame({"job": [f"occupation number {n:02}" for n in level]})
    model = CollaboostClassifier(max_cells=2, random_state=0).fit(X, level < 3).model_
    many, few = (label.get_text() for label in report.plot_term(model, "job").get_yticklabels())
    assert few.splitlines() == [f"occupation number {n:02}" for n in range(3)]
    assert len(many.splitlines()) == 10 and many.endswith("number 12 and 47 more")
