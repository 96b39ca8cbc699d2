"""Checks of an estimator's options, and of what `fit` takes beside X."""

import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from collaboost._compute.jit import Array
from collaboost._features.table import is_missing
from collaboost._messages import counted, quoted

MAX_CLASSES = 1000


def check_count(name: str, value: Any, least: int, most: float = np.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of {least} or more" if most == np.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}; got {value!r}.")


def check_share(name: str, value: Any, *, zero: bool, most: float = 1) -> None:
    valid = isinstance(value, Real) and 0 <= float(value) <= most and (zero or value != 0)
    if not valid:
        span = ("at least 0" if zero else "above 0") + (f" and at most {most}" * (most < np.inf))
        raise ValueError(f"{name} must be a number {span}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))


def as_vector(name: str, values: Any, n_rows: int) -> Array:
    vector = np.asarray(values)
    if vector.dtype.kind == "U" and isinstance(values, list | tuple):
        vector = np.array(values, object)  # NumPy would spell a NaN among text as "nan".
    if vector.ndim == 2 and vector.shape[1] == 1 and name == "y":
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        vector = vector[:, 0]
    if vector.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one value for each of the {n_rows:,} rows of X, "
            f"but its shape is {vector.shape}."
        )
    return vector


def refuse_gaps(name: str, vector: Array) -> None:
    if vector.dtype.kind == "O":
        if not any(map(is_missing, set(vector.tolist()))):
            return
        gaps = np.array(list(map(is_missing, vector.tolist())))
    else:
        gaps = vector != vector
    if gaps.any():
        raise ValueError(
            f"{name} has {counted(int(gaps.sum()), 'missing value')} (NaN), the first in row "
            f"{gaps.argmax()}. Drop those rows or fill them in."
        )


def check_target(y: Any, n_rows: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    target = as_vector("y", y, n_rows)
    refuse_gaps("The target y", target)
    if target.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if target.dtype.kind == "f" and np.isinf(target).any():
        raise ValueError("The target y contains infinity.")
    return target


def check_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_vector("sample_weight", sample_weight, n_rows).astype(np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, which leaves no rows.")
    return weights


def scaled_to_mean_one(weights: Array) -> Array:
    relative = weights / weights.max()  # Equal weights become exactly 1, and no sum overflows.
    return np.asarray(relative / relative.mean())


def find_classes(target: Array) -> tuple[Array, Array]:
    """The sorted labels, and each row's index among them."""
    if target.dtype.kind == "O":
        try:
            labels = sorted(set(target.tolist()))
        except TypeError:
            raise ValueError("Unknown label type: y mixes text with other values.") from None
        index_of = {label: index for index, label in enumerate(labels)}
        indices = np.fromiter(map(index_of.__getitem__, target.tolist()), np.intp, len(target))
        classes = np.array(labels, object if isinstance(labels[0], str) else None)
    else:
        classes = np.unique(target)
        indices = np.searchsorted(classes, target)
    check_classes(classes)
    return classes, indices


def check_classes(classes: Array) -> None:
    if len(classes) == 1:
        raise ValueError(
            f"The target y has one class, {quoted(classes.tolist()[0])}. A classifier needs two."
        )
    if len(classes) > 2 and classes.dtype.kind == "f" and (classes != np.floor(classes)).any():
        raise ValueError("Unknown label type: y is continuous. Use a regressor.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")


def check_subsets(subsets: Any, n_rows: int) -> list[Array]:
    checked = [np.asarray(subset) for subset in subsets]
    if not checked:
        raise ValueError("subsets is empty. Give one list of row numbers for each member.")
    for member, subset in enumerate(checked):
        if subset.ndim != 1 or len(subset) == 0 or subset.dtype.kind not in "iu":
            raise ValueError(f"subsets[{member}] must be a list of one or more row numbers.")
        if subset.min() < 0 or subset.max() >= n_rows:
            raise ValueError(f"subsets[{member}] has a row number outside 0 to {n_rows - 1}.")
        if np.bincount(subset.astype(np.intp)).max() > 1:
            raise ValueError(f"subsets[{member}] holds a row twice.")
    return checked
