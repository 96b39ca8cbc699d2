"""Prediction over partitions."""

from typing import Any

import dask
import dask.array
import numpy as np

from collaboost._compute.jit import Array
from collaboost._model.model import AdditiveModel
from collaboost.dask._partitions import Partition, partitions


def _score(model: AdditiveModel, method: str, partition: Partition, strict: bool) -> Array:
    return np.asarray(
        getattr(model, method)(partition.X, offset=partition.offset, strict=strict, n_jobs=1)
    )


def _over_partitions(fitted: Any, method: str, X: Any, offset: Any, strict: bool) -> Any:
    model = fitted if isinstance(fitted, AdditiveModel) else getattr(fitted, "model_", None)
    if model is None:
        raise ValueError("Prediction needs an AdditiveModel, or an estimator that is fitted.")
    if method == "predict_proba" and model.classes is None:
        raise ValueError("A regression model has no probabilities. Use predict.")
    parts = partitions(X, y=None, sample_weight=None, groups=None, offset=offset)
    sizes = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(parts)
    is_labels = method == "predict" and model.classes is not None
    dtype = np.asarray(model.classes).dtype if is_labels else np.float64
    width = () if method == "predict" else (np.asarray(model.classes).size,)
    shared = dask.delayed(model, traverse=False)
    blocks = [
        dask.array.from_delayed(
            dask.delayed(_score)(shared, method, part, strict), (size, *width), dtype
        )
        for part, size in zip(parts, sizes)
    ]
    return dask.array.concatenate(blocks)


def predict(model: Any, X: Any, *, offset: Any = None, strict: bool = False) -> Any:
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


def predict_proba(model: Any, X: Any, *, offset: Any = None, strict: bool = False) -> Any:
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
