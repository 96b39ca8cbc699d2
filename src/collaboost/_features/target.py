"""What comes with each row beside its features: the target, a weight, an offset."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers, Values
from collaboost._features.table import is_missing, unmasked
from collaboost._messages import counted, quoted

MAX_CLASSES, MAX_COUNT = 1000, 1e12


def as_vector(name: str, values: ArrayLike, n_rows: int) -> Values:
    vector = np.asarray(unmasked(values))
    if vector.dtype.kind == "U" and isinstance(values, list | tuple):
        vector = np.array(values, object)  # NumPy would spell a NaN among text as "nan".
    if vector.ndim == 2 and vector.shape[1] == 1 and name == "y":
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        vector = vector[:, 0]
    if vector.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one value for each of the {n_rows:,} rows of X, "
            f"but its shape is {vector.shape}."
        )
    return vector


def refuse_missing(name: str, vector: Values) -> None:
    if vector.dtype.kind == "O":
        if not any(map(is_missing, set(vector.tolist()))):
            return
        missing = np.array(list(map(is_missing, vector.tolist())))
    else:
        missing = vector != vector
    if missing.any():
        raise ValueError(
            f"{name} has {counted(int(missing.sum()), 'missing value')} (NaN), the first in row "
            f"{missing.argmax()}. Drop those rows or fill them in."
        )


def check_target(y: ArrayLike | None, n_rows: int) -> Values:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    target = as_vector("y", y, n_rows)
    refuse_missing("The target y", target)
    if target.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if target.dtype.kind == "f" and np.isinf(target).any():
        raise ValueError("The target y contains infinity.")
    return target


def check_weights(sample_weight: ArrayLike, n_rows: int) -> Floats:
    weights = as_vector("sample_weight", sample_weight, n_rows).astype(np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    return weights


def check_counts(counts: ArrayLike, n_rows: int) -> Floats:
    numbers = as_vector("counts", counts, n_rows).astype(np.float64)
    if not ((numbers >= 0) & (numbers <= MAX_COUNT) & (numbers == np.round(numbers))).all():
        raise ValueError(
            f"counts must be whole numbers from 0 to {MAX_COUNT:.0e}. For how much each row "
            "matters, use sample_weight."
        )
    return numbers


def scaled_to_mean_one(weights: Floats) -> Floats:
    if not weights.any():
        raise ValueError("Every sample_weight or count is zero, which leaves no rows.")
    relative = weights / weights.max()  # Equal weights become exactly 1, and no sum overflows.
    return np.asarray(relative / relative.mean())


def relative_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    return scaled_to_mean_one(check_weights(sample_weight, n_rows))


def target_name(y: object) -> str | None:
    """A series has a name, which says more than the labels 0 and 1. An array has none."""
    name = getattr(y, "name", None) if hasattr(y, "to_frame") else None
    return name if isinstance(name, str) and name else None


def find_classes(target: Values) -> Values:
    classes = distinct_values(target, "Unknown label type: y")
    check_classes(classes)
    return classes


def distinct_values(vector: Values, name: str) -> Values:
    """In order."""
    if vector.dtype.kind != "O":
        return np.unique(vector)
    try:
        values = sorted(set(vector.tolist()))
    except TypeError:
        raise ValueError(f"{name} mixes text with other values.") from None
    return np.array(values, object if values and isinstance(values[0], str) else None)


def indices_among(vector: Values, distinct: Values) -> Integers:
    """A value that `distinct` lacks is a `KeyError`."""
    if vector.dtype == distinct.dtype and vector.dtype.kind != "O":  # No object for each row.
        order = np.argsort(distinct)
        found = order.take(np.searchsorted(distinct[order], vector), mode="clip")
        if np.array_equal(distinct[found], vector):
            return found
    index_of = {value: index for index, value in enumerate(distinct.tolist())}
    return np.fromiter(map(index_of.__getitem__, vector.tolist()), np.intp, len(vector))


def number_groups(groups: Values) -> Integers:
    refuse_missing("groups", groups)
    distinct = distinct_values(groups, "groups")
    if len(distinct) < 2:
        raise ValueError("groups has one value, which leaves no rows out of any bag.")
    return indices_among(groups, distinct)


def check_classes(classes: Values) -> None:
    if len(classes) == 1:
        raise ValueError(
            f"The target y has one class, {quoted(classes.tolist()[0])}. A classifier needs two."
        )
    if len(classes) > 2 and classes.dtype.kind == "f" and (classes != np.floor(classes)).any():
        raise ValueError("Unknown label type: y is continuous. Use a regressor.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")


def check_offset(offset: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """The offset as rows × outputs."""
    values = np.asarray(offset, np.float64)
    values = values[:, None] if values.ndim == 1 else values
    if values.shape != shape:
        wanted = shape[:1] if shape[1] == 1 else shape
        raise ValueError(f"offset must have shape {wanted}, not {np.shape(offset)}.")
    if not np.isfinite(values).all():
        raise ValueError("offset has missing or infinite values.")
    return values


def as_quantity(y: Values) -> Floats:
    if y.dtype.kind in "mM":
        raise ValueError("The target y holds dates or durations. Turn it into a number.")
    try:
        numbers = y.astype(np.float64)
    except (ValueError, TypeError):
        raise ValueError("The target y of a regression must be numbers.") from None
    if not np.isfinite(numbers).all():
        raise ValueError("The target y contains NaN or infinity.")
    return numbers
