"""A card with strata refuses a row that has none, wherever it scores."""

import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
from model.typed_rows import recomputed

from collaboost import CollaboostSurvival

rng = np.random.default_rng(0)
X = pd.DataFrame({"dose": rng.normal(size=400), "centre": rng.choice(["north", "south"], 400)})
ROWS = pd.DataFrame({"dose": 0.5, "centre": ["north", None]})


@cache
def card_of(has_points):
    times = np.random.default_rng(1).exponential(np.exp((X["centre"] == "north") - X["dose"]))
    y = pd.DataFrame({"time": times, "event": True})
    model = CollaboostSurvival(strata="centre", random_state=0).fit(X, y).model_
    card = model.to_scorecard(horizon=1)
    return card if has_points else card.set_cells("centre", {"north": 0, "south": 0})


@pytest.mark.parametrize("has_points", [True, False])
def test_python_and_sql_refuse(has_points, database):
    card = card_of(has_points)
    query = card.to_sql(dialect=database.dialect)
    assert list(database.run(query, ROWS[:1])["points"]) == card.points(ROWS[:1]).tolist()
    with pytest.raises(ValueError, match="centre"):
        card.points(ROWS)
    with pytest.raises(Exception, match="Every row needs a value in"):
        database.run(query, ROWS)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("has_points", [True, False])
def test_the_calculator_refuses(has_points, tmp_path):
    pytest.importorskip("openpyxl")
    card = card_of(has_points)
    card.to_excel(path := tmp_path / "card.xlsx")
    scored, refused = recomputed(path, ROWS).to_numpy().tolist()
    (points,) = card.points(ROWS[:1])
    assert scored == pytest.approx([points, card.risk(points).item()])
    assert refused == ["#N/A", "#N/A"]
