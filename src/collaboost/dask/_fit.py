"""`collaboost.dask.fit`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from dask.delayed import Delayed, delayed
from dask.typing import DaskCollection
from distributed import Client
from numpy.typing import ArrayLike

from collaboost._checks import check_count
from collaboost._datasets.dataset import Dataset, DataSpec
from collaboost._datasets.options import Validation
from collaboost._estimators.base import AdditiveEstimator, check_options, fit_on
from collaboost._estimators.default_base import DefaultEstimator
from collaboost._estimators.paper import SubbaggedGentleBoostClassifier
from collaboost._features.target import target_name
from collaboost._losses.base import Label
from collaboost.dask._cluster import Cluster, connected
from collaboost.dask._dataset import bin_partitions
from collaboost.dask._features import infer_on_cluster
from collaboost.dask._partitions import Partition, naming_partition, partitions
from collaboost.dask._summed import with_evident_counts

Estimator = TypeVar("Estimator", bound=AdditiveEstimator)
BLOCK_ROWS = 1_000_000


def fit(
    estimator: Estimator,
    X: DaskCollection,
    y: DaskCollection,
    client: Client | str | None = None,
    *,
    sample_weight: DaskCollection | None = None,
    counts: DaskCollection | None = None,
    groups: DaskCollection | None = None,
    offset: DaskCollection | None = None,
    validation: Validation | None = None,
    subsets: Sequence[ArrayLike] | None = None,
    block_rows: int = BLOCK_ROWS,
) -> Estimator:
    """Fit any bagged estimator on Dask frames or arrays, and return it.

    Parameters
    ----------
    X, y, sample_weight, counts, groups, offset : Dask collections
        They must be partitioned alike. X is read three times or a few more, and never kept.
    client : distributed.Client or str, optional
        A client, or a scheduler's address. By default, the current client.
    validation, subsets : optional
        In memory, as for the estimator's own `fit`. Only the paper's learners take `subsets`.
    block_rows : int, default=1_000_000
        About how many rows one task trains on. The default estimators deal the rows into
        blocks of this size, with 16 members for each, so it shapes the model and the cluster
        does not. They get no ``oob_decision_function_``, which would be as long as the table.
        The paper's learners train four members in a task if their rows fit, or else one.

    Notes
    -----
    The workers need this version of collaboost. Dask redoes the work of one that dies. Levels that
    differ in letter case are not merged. Dask turns a pandas column of objects into text, so give
    numbers a numeric type first. Text that is all booleans or all dates is read as such, unless it
    is categorical.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from collaboost import CollaboostClassifier
    >>> X = da.random.default_rng(0).normal(size=(2000, 3), chunks=(500, 3))
    >>> with Client(processes=False, host="tcp://127.0.0.1", dashboard_address=None):
    ...     clf = fit(CollaboostClassifier(), X, X[:, 0] > 0)
    >>> clf.predict([[1.0, 0.0, 0.0]]).tolist()
    [True]
    """
    if y is None:
        raise ValueError("fit needs the target y.")
    check_arguments(
        estimator,
        counts=counts,
        groups=groups,
        offset=offset,
        validation=validation,
        subsets=subsets,
    )
    parts = partitions(
        X, y=y, sample_weight=sample_weight, groups=groups, offset=offset, counts=counts
    )
    with connected(client) as cluster:
        has_weights, target = sample_weight is not None, target_name(y)
        fit_partitions(
            cluster,
            estimator,
            parts,
            block_rows,
            has_weights,
            target,
            validation=validation,
            subsets=subsets,
        )
    return estimator


def check_arguments(estimator: object, **given: object) -> None:
    if not isinstance(estimator, DefaultEstimator | SubbaggedGentleBoostClassifier):
        raise TypeError(
            f"{type(estimator).__name__} cannot train on a cluster: only collaboost's bagged "
            "estimators can share out their rows."
        )
    check_options(estimator)
    for name, value in given.items():
        if value is not None and (name == "subsets") == isinstance(estimator, DefaultEstimator):
            raise ValueError(f"{name} does not apply to {type(estimator).__name__} on a cluster.")


def fit_partitions(
    cluster: Cluster,
    estimator: AdditiveEstimator,
    parts: list[Delayed],
    block_rows: int,
    has_weights: bool,
    target: str | None,
    on_labels: Callable[[list[Label]], None] = lambda labels: None,
    validation: Validation | None = None,
    subsets: Sequence[ArrayLike] | None = None,
) -> None:
    check_count("block_rows", block_rows, 100)

    def read(spec: DataSpec) -> Dataset:
        own = parts
        if spec.read_target is not None:
            own = [delayed(_with_target)(p, i, spec.read_target) for i, p in enumerate(own)]
        if has_weights and spec.has_classes and spec.is_for_solver:
            own = with_evident_counts(cluster, own)
        schema, summary = infer_on_cluster(cluster, own, spec, on_labels)
        return bin_partitions(cluster, own, schema, summary, block_rows)

    fit_on(estimator, read, target, validation, subsets)
    if isinstance(estimator, DefaultEstimator):  # Only there does it shape the model.
        estimator.model_.info["block_rows"] = block_rows


def _with_target(part: Partition, number: int, read: Callable[[ArrayLike], ArrayLike]) -> Partition:
    assert part.y is not None
    with naming_partition(number):
        return part._replace(y=read(part.y))
