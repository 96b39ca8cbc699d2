import json
import re
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from report.test_report import page
from support import HOSTILE

import collaboost
from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostSurvival, sites
from collaboost.report import plot_sites, plot_term_by_site

NAMES = HOSTILE[6], HOSTILE[3], "_third"
SIZES = 300, 500, 400


def patients(kind, n, seed, slope=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"dose": rng.normal(size=n), "ward": rng.choice(["a", "b"], n)})
    score = slope * X["dose"].to_numpy() + (X["ward"] == "a").to_numpy()
    if kind == "poisson":
        years = rng.uniform(0.5, 1, n)
        return X.assign(years=years), rng.poisson(years * np.exp(score / 2))
    if kind == "survival":
        times = rng.exponential(np.exp(-score))
        return X, pd.DataFrame({"time": times.clip(max=2), "event": times < 2})
    noisy = score + rng.logistic(size=n)
    return X, {"binary": noisy > 0, "classes": np.digitize(noisy, [0, 1.5]), "squared": noisy}[kind]


@cache
def model_of(kind="binary", n_sites=3):
    """The dose does least at the first site, and most at the second."""
    estimator = {
        "squared": CollaboostRegressor(),
        "poisson": CollaboostRegressor(loss="poisson", exposure="years"),
        "survival": CollaboostSurvival(),
    }.get(kind, CollaboostClassifier())
    held = {
        name: sites.Site(*patients(kind, n, n, slope))
        for name, n, slope in zip(NAMES[:n_sites], SIZES, (0.4, 2, 1))
    }
    return sites.fit(estimator.set_params(interactions=0), held).model_


@pytest.mark.parametrize(
    ("kind", "metric", "n_forests"),
    [
        ("binary", "auc", 3),
        ("classes", "auc", 2),
        ("squared", "rmse", 2),
        ("poisson", "poisson_deviance", 2),
        ("survival", "concordance", 1),
    ],
)
def test_the_page_has_each_sites_figures(kind, metric, n_forests, tmp_path):
    model = model_of(kind)
    found, figures = page(tmp_path, model, max_terms=1), model.diagnostics["sites"]
    summary, rest = found.text.split("What each site gave")
    assert "1,200 rows, across 3 sites" in summary and "out-of-bag" not in found.text
    assert f"{figures['left_out'][metric]:#.3g} at a site left out" in summary
    for own in figures["sites"]:
        limits = f"{own['rows']}{own['parameters']}{own['rows'] // 3}{own['information']:.0%}"
        rows = limits, f"{own['held_out'][metric]:#.3g}", f"{own['left_out'][metric]:#.3g}"
        assert [row for row in rows if own["name"] + row not in rest] == []
    assert len(found.pictures) == 2 + n_forests + 1
    assert "script" not in [tag for tag, _ in found.tags]
    assert not any("<script" in picture for picture in found.pictures)
    assert all("_third" in picture for picture in found.pictures[2:])


def test_the_forest_has_the_largest_site_first_and_the_mean_last():
    figures, ax = model_of().diagnostics["sites"], plot_sites(model_of(), "log_loss")
    in_order = [*(figures["sites"][index] for index in (1, 2, 0)), figures]
    for start, key in (1, "held_out"), (2, "left_out"):
        drawn = np.vstack([marks.get_offsets() for marks in ax.collections[start::2]])
        assert drawn[:, 0].tolist() == [own[key]["log_loss"] for own in in_order]
    assert [label.get_text() for label in ax.get_yticklabels()][1::2] == ["_third", "Mean"]
    with pytest.raises(ValueError, match="no figure 'gini'. They sent .*'auc'"):
        plot_sites(model_of(), "gini")


def test_a_terms_picture_shows_where_it_is_steeper():
    lines = plot_term_by_site(model_of(), "dose").lines
    curves = [line.get_ydata() for line in lines if line.get_marker() == "None"][:4]
    shared, first, second, _ = (curve[-1] - curve[0] for curve in curves)
    assert 0 < first < shared < second
    with pytest.raises(ValueError, match="No site has values of its own for 'dose & ward'"):
        plot_term_by_site(model_of(), "dose & ward")


def test_of_34_sites_those_that_differ_most_are_named():
    model = model_of()
    figures, values = model.diagnostics["sites"], model.terms[0].values
    many = [
        figures["sites"][0] | {"name": f"site {n}", "effects": {"dose": values * (1 + n / 50)}}
        for n in range(34)
    ]
    many[33] |= {"effects": {}, "held_out": {}, "left_out": {}}
    model = replace(model, diagnostics=model.diagnostics | {"sites": figures | {"sites": many}})
    keys = [text.get_text().strip() for text in plot_term_by_site(model, 0).get_legend().texts]
    assert keys == ["shared", "site 32", "site 31", "site 30", "30 other sites"]
    ax = plot_sites(model)
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 35 and all(a.y0 >= b.y1 for a, b in pairwise(boxes))
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("not sent", 33)]


def test_a_lone_site_is_compared_with_none(tmp_path):
    text = page(tmp_path, model_of(n_sites=1)).text
    assert "from the sums of one site" in text and "Held out" in text
    assert "ite left out" not in text and "differ between sites" not in text


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_new_rows_are_measured_and_a_sites_own_are_doubted(tmp_path):
    options = {"max_terms": 0, "rows": [], "n_bootstraps": 0}
    new = page(tmp_path, model_of(), *patients("binary", 250, 0), **options).text
    assert "the 250 rows given" in new and "What each site gave" in new and "flatter" not in new
    own = page(tmp_path, model_of(), *patients("binary", 400, 400), **options).text
    assert "as many as site '_third' trained it on" in own


def test_an_edited_model_still_says_how_it_was_trained(tmp_path):
    assert "It was trained across 3 sites." in str(model_of())
    edited = model_of().drop_terms("ward")
    assert "It was trained across sites." in str(edited)
    text = page(tmp_path, edited, max_terms=0).text
    assert "1,200 rows, across sites" in text and "An edit cleared" in text
    with pytest.raises(ValueError, match="not edited"):
        plot_sites(edited)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ((), []),
        (("sites",), []),
        (("sites",), {}),
        (("held_out",), [0.5]),
        (("left_out", "auc"), "high"),
        (("sites", 0), None),
        (("sites", 0, "name"), 1),
        (("sites", 0, "name"), "_third"),
        (("sites", 0, "rows"), 0),
        (("sites", 0, "rows"), 10**400),
        (("sites", 0, "parameters"), 1.5),
        (("sites", 0, "information"), None),
        (("sites", 0, "held_out", "auc"), [0.5]),
        (("sites", 0, "effects"), []),
        (("sites", 0, "effects", "ward"), [1.0, 2.0]),
        (("sites", 0, "effects", "ward"), [[1.0, 2.0]]),
        (("sites", 0, "effects", "ward"), [[1.0]]),
        (("sites", 0, "effects", "nothing"), [[1.0]]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_damaged_figures_of_sites_are_refused(path, value, tmp_path):
    file = tmp_path / "model.json"
    model_of().save(file)
    assert collaboost.load(file).diagnostics["sites"] == model_of().diagnostics["sites"]
    part = document = json.loads(file.read_text())
    *parents, last = "diagnostics", "sites", *path
    for key in parents:
        part = part[key]
    part[last] = value
    file.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=re.escape("is damaged: its diagnostics are malformed")):
        collaboost.load(file)
