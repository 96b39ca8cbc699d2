"""The paper's bagged learners on a cluster."""

from typing import Any

import numpy as np

from collaboost._checks import draw_seed
from collaboost._collaboration import sclb
from collaboost._engine.gentle.ensemble import ProgressCallback
from collaboost._engine.gentle.subsets import draw_subset
from collaboost._engine.random_numbers import spawn_seeds
from collaboost._estimators.paper import (
    SCLBClassifier,
    SubbaggedGentleBoostClassifier,
    WCLBClassifier,
)
from collaboost._estimators.paper_base import Facts, as_positions, require_two
from collaboost.dask._binned import PartitionedDataset
from collaboost.dask._cluster import Cluster
from collaboost.dask._probes import improve_pairs
from collaboost.dask._rows import RowStore
from collaboost.dask._teams import train_groups

# Small boosters give a cluster something to share out, and leave each short of the whole table.
MEMBERS_PER_BOOSTER = 4
ROW_BYTES, LANE_BYTES = 40, 16
NEVER = 0.0, 0, None


def fit_paper(
    cluster: Cluster,
    estimator: SubbaggedGentleBoostClassifier,
    data: PartitionedDataset,
    block_rows: int,
    subsets: Any,
    report: ProgressCallback,
) -> None:
    assert data.classes is not None
    require_two(data.classes)
    n_rows = data.n_rows
    store = RowStore(cluster, data, estimator._precision(n_rows))
    if subsets is None:
        seeds, share = (
            spawn_seeds(draw_seed(estimator.random_state), estimator.n_members),
            estimator.subsample,
        )
        slots = [
            cluster.submit(draw_subset, store.n_negative, n_rows, share, seed) for seed in seeds
        ]
    else:
        given = as_positions(subsets, store.row_numbers, data.n_given)
        slots, share = (
            [cluster.submit(np.asarray, each) for each in given],
            max(map(len, given)) / n_rows,
        )

    def rows_of_group(size: int) -> int:
        return int(n_rows * (1 - (1 - share) ** size))

    group_size = MEMBERS_PER_BOOSTER if rows_of_group(MEMBERS_PER_BOOSTER) <= block_rows else 1
    # S-CLB's probes put two members' rows in up to 16 lanes.
    members, lanes = (
        (max(group_size, 2), 16)
        if isinstance(estimator, SCLBClassifier)
        else (group_size, group_size)
    )
    needed = rows_of_group(members) * (ROW_BYTES + 3 * data.code_bytes + LANE_BYTES * lanes)
    remedy = "Lower block_rows or subsample." if group_size > 1 else "Lower subsample."
    cluster.require_room(needed, f"A block of {rows_of_group(members):,} rows", remedy)

    rule: tuple[float, int, float | None] = NEVER
    if isinstance(estimator, WCLBClassifier):
        rule = estimator.collaboration_rate, estimator.n_exchanges, estimator.max_drift
    if isinstance(estimator, SCLBClassifier):
        sclb.check_size(len(slots), estimator.n_exchanges)
    ensemble = train_groups(store, slots, group_size, estimator.n_rounds, rule, report)
    if isinstance(estimator, SCLBClassifier):
        ensemble = improve_pairs(
            store, ensemble, estimator.n_exchanges, estimator.loss_on == "all", report
        )
    facts = Facts(
        data.features,
        data.by_name,
        data.classes,
        store.n_negative,
        n_rows,
        data.counts,
        store.row_numbers.take,
        store.fetch,
    )
    estimator._finish(ensemble, facts)
