"""Prediction over partitions."""

from typing import TypeAlias

import dask
import dask.array
import numpy as np
from dask.typing import DaskCollection

from collaboost._arrays import Values
from collaboost._estimators.base import AdditiveEstimator
from collaboost._model.core import loss_of
from collaboost._model.model import AdditiveModel
from collaboost.dask._partitions import Partition, partitions

Fitted: TypeAlias = AdditiveModel | AdditiveEstimator


def _score(model: AdditiveModel, method: str, partition: Partition, strict: bool) -> Values:
    return np.asarray(
        getattr(model, method)(partition.X, offset=partition.offset, strict=strict, n_jobs=1)
    )


def _over_partitions(
    fitted: Fitted, method: str, X: DaskCollection, offset: DaskCollection | None, strict: bool
) -> dask.array.Array:
    model = fitted if isinstance(fitted, AdditiveModel) else getattr(fitted, "model_", None)
    if model is None:
        raise ValueError("Prediction needs an AdditiveModel, or an estimator that is fitted.")
    # Predictions for no rows have the right type and width, or say why there are none.
    empty = np.empty((0, len(model.intercept)))
    example = (
        loss_of(model).predict(empty)
        if method == "predict"
        else loss_of(model).probabilities(empty)
    )
    dtype, width = example.dtype, example.shape[1:]
    parts = partitions(X, y=None, sample_weight=None, groups=None, offset=offset)
    sizes = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(parts)
    shared = dask.delayed(model, traverse=False)
    blocks = [
        dask.array.from_delayed(
            dask.delayed(_score)(shared, method, part, strict), (size, *width), dtype
        )
        for part, size in zip(parts, sizes)
    ]
    return dask.array.concatenate(blocks)


def predict(
    model: Fitted, X: DaskCollection, *, offset: DaskCollection | None = None, strict: bool = False
) -> dask.array.Array:
    """A lazy Dask array of predictions, from an `AdditiveModel` or a fitted estimator.

    Warnings of unusual values go to the workers' logs. ``strict=True`` raises them here.

    Examples
    --------
    >>> import dask.array as da
    >>> from collaboost import GentleBoostClassifier
    >>> clf = GentleBoostClassifier().fit([[1.0], [2.0]], [0, 1])
    >>> predict(clf, da.from_array([[1.0], [2.0]], chunks=1)).compute().tolist()
    [0, 1]
    """
    return _over_partitions(model, "predict", X, offset, strict)


def predict_proba(
    model: Fitted, X: DaskCollection, *, offset: DaskCollection | None = None, strict: bool = False
) -> dask.array.Array:
    """As `predict`, for rows × classes probabilities.

    Examples
    --------
    >>> import dask.array as da
    >>> from collaboost import GentleBoostClassifier
    >>> clf = GentleBoostClassifier().fit([[1.0], [2.0]], [0, 1])
    >>> predict_proba(clf, da.from_array([[1.0], [2.0]], chunks=1)).shape
    (2, 2)
    """
    return _over_partitions(model, "predict_proba", X, offset, strict)
