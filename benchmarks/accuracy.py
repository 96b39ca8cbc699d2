"""Held-out quality of the default estimators and their peers, by 3-fold cross-validation.

`accuracy.py` scores ours afresh. `accuracy.py peers` also fills in any peer's scores that
results/accuracy.json lacks, which takes hours from nothing.
"""

import sys
import warnings
from functools import partial

import tables
from peers import PEERS, predictor
from quality import cross_validate
from record import read, write

from collaboost import CollaboostClassifier, CollaboostRegressor


def ours(X, y, task, n_jobs, **options):
    kind = CollaboostRegressor if task == "regression" else CollaboostClassifier
    return predictor(kind(n_jobs=n_jobs, random_state=0, **options).fit(X, y), task)


OURS = {
    "collaboost": ours,
    "collaboost_full": partial(ours, simplify=False),
    "collaboost_main_effects": partial(ours, simplify=False, interactions=0),
}
# On 12,533 columns EBM would rank 78 million pairs, and the other two were stopped unfinished.
OUT_OF_REACH = {("lung_cancer", peer) for peer in ("ebm", "ebm_main_effects", "catboost")}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    scores = read("accuracy").get("scores", {})
    for name in (name for names in tables.parts().values() for name in names):
        table, found = tables.load(name), scores.setdefault(name, {})
        lacking = [p for p in PEERS if p not in found and (name, p) not in OUT_OF_REACH]
        fitters = OURS | {peer: PEERS[peer] for peer in lacking if "peers" in sys.argv}
        for label, fitter in fitters.items():
            found[label] = cross_validate(fitter, table, n_jobs=-1)
        print(name, {label: round(each["loss"], 4) for label, each in found.items()}, flush=True)
        write("accuracy", {"parts": tables.parts(), "scores": scores})
