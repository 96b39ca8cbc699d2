"""How long each database takes to score 100,000 rows. It needs the tests' tools."""

import sys
import time

import numpy as np

from benchmarks.common import tables
from benchmarks.common.results import ROOT, write
from collaboost import CollaboostClassifier

TESTS = ROOT / "tests"
sys.path += [str(TESTS), str(TESTS / "model")]
from databases import OPENERS, Database  # noqa: E402

N_ROWS = 100_000
# A small table, and the two of under 10,000 rows that give the longest queries.
TABLES = "wdbc", "phoneme", "spambase"


def measure(database, model, X):
    query = model.to_sql("data", dialect=database.dialect, keep=["row_id"])
    started = time.perf_counter()
    rows = database.connection.execute(query).fetchall()
    took = time.perf_counter() - started
    found = np.array([row[-1] for row in sorted(rows)])
    np.testing.assert_allclose(found, model.predict_proba(X)[:, 1], rtol=0, atol=1e-9)
    return {"seconds": took, "bytes": len(query)}


def main():
    queries = []
    for name in TABLES:
        table = tables.load(name)
        X = table.X.sample(N_ROWS, replace=True, random_state=0).reset_index(drop=True)
        fits = {s: CollaboostClassifier(simplify=s, random_state=0) for s in (True, False)}
        models = {s: each.fit(table.X, table.y).model_ for s, each in fits.items()}
        for dialect, opener in OPENERS.items():
            with opener() as connection:
                database = Database(dialect, connection)
                database.run("SELECT 1", X.assign(row_id=X.index))
                for simplify, model in models.items():
                    case = {"table": name, "simplify": simplify, "dialect": dialect}
                    queries.append(case | measure(database, model, X))
                    print(queries[-1], flush=True)
    write("sql", {"queries": queries})
