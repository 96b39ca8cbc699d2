"""The peers' scores that the results lack. From nothing, it takes hours."""

from functools import partial

from benchmarks.common import models, tables
from benchmarks.common.quality import cross_validate
from benchmarks.common.results import add, read

# EBM takes up to an hour on one of the larger tables. Trees of depth 2 hold pairs, as we do.
ON_LARGER_TABLES = {
    "lightgbm": models.lightgbm,
    "catboost": models.catboost,
    "lightgbm_pairs": partial(models.lightgbm, max_depth=2),
}


def main(*names):
    for name in names or tables.two_class() + tables.names_in("other") + tables.larger():
        table = tables.load(name)
        if name in tables.larger():
            found = read("large-peers").get("losses", {}).get(name, {})
            for peer in ON_LARGER_TABLES.keys() - found.keys():
                found[peer] = cross_validate(ON_LARGER_TABLES[peer], table)["loss"]
            add("large-peers", "losses", name, found)
        else:
            found = read("accuracy").get("scores", {}).get(name, {})
            for peer, fitter in models.PEERS.items():
                if peer not in found and (name, peer) not in models.OUT_OF_REACH:
                    found[peer] = cross_validate(fitter, table, n_jobs=-1)
            add("accuracy", "scores", name, found)
