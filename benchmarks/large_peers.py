"""The peers' log loss on `large/` and `multiclass/`, by 3-fold cross-validation.

It fills in what results/large-peers.json lacks. EBM is left out: it takes up to an hour on one of
these tables. Trees of depth 2 show how far a model can get with no more than pairs.
"""

import warnings
from functools import partial

import tables
from peers import catboost, lightgbm
from quality import cross_validate
from record import read, write

FITTERS = {
    "lightgbm": lightgbm,
    "catboost": catboost,
    "lightgbm_pairs": partial(lightgbm, max_depth=2),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    losses = read("large-peers").get("losses", {})
    for name in tables.names_in("large") + tables.names_in("multiclass"):
        found = losses.setdefault(name, {})
        for peer in FITTERS.keys() - found.keys():
            found[peer] = cross_validate(FITTERS[peer], tables.load(name))["loss"]
        print(name, found, flush=True)
        write("large-peers", {"losses": losses})
