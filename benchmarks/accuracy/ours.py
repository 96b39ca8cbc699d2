"""Our held-out loss, AUC and calibration, by 3-fold cross-validation."""

from functools import partial

from benchmarks.common import models, tables
from benchmarks.common.quality import cross_validate
from benchmarks.common.results import add, read, write

SETTINGS = {
    "collaboost": {},
    "collaboost_full": {"simplify": False},
    "collaboost_main_effects": {"simplify": False, "interactions": 0},
}


def main(*names):
    write("accuracy", {"parts": tables.parts()})
    for name in names or tables.two_class() + tables.names_in("other"):
        table, found = tables.load(name), read("accuracy").get("scores", {}).get(name, {})
        for label, options in SETTINGS.items():
            found[label] = cross_validate(partial(models.ours, **options), table, n_jobs=-1)
        add("accuracy", "scores", name, found)
