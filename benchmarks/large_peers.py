"""The peers' log loss on `large/` and `multiclass/`, by 3-fold cross-validation.

It fills in what results/large-peers.json lacks. EBM takes up to an hour on one of these tables, so
it runs only where it can change the verdict: where `size.py` found us ahead of the other two.
"""

import warnings

import tables
from peers import PEERS
from quality import cross_validate
from record import read, write

TREES = "lightgbm", "catboost"

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    losses = read("large-peers").get("losses", {})
    for peer in *TREES, "ebm":
        for name in tables.names_in("large") + tables.names_in("multiclass"):
            found = losses.setdefault(name, {})
            ours = read("size").get("tables", {}).get(name, {}).get("full", {"loss": 0})["loss"]
            if peer in found or (peer == "ebm" and ours > min(found.values())):
                continue
            found[peer] = cross_validate(PEERS[peer], tables.load(name))["loss"]
            print(name, found, flush=True)
            write("large-peers", {"losses": losses})
