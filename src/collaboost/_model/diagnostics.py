"""The shape of a model file's `info` and `diagnostics`, which the report relies on."""

from typing import Any

import numpy as np

INFO_TYPES = {"estimator": str, "rows": int, "target": str, "offset_column": str}
INFO_TYPES |= {
    "missing": list,
    "not_missing": list,
    "respelled": list,
    "units": dict,
    "date_orders": dict,
}


def check_notes(info: dict[str, Any], diagnostics: dict[str, Any], n_classes: int | None) -> None:
    """Entries that this release does not know are left alone."""
    for key, kind in INFO_TYPES.items():
        value = info.get(key, kind())
        items = value.values() if type(value) is dict else value if type(value) is list else ()
        if type(value) is not kind or any(type(item) is not str for item in items):
            raise ValueError(f"the {key} in its info has the wrong type")
    try:
        for curve in diagnostics.get("curves", []):
            _check_curve(curve)
        for key in diagnostics.keys() & {"out_of_bag", "validation"}:
            _check_quality(diagnostics[key], n_classes)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"its diagnostics are malformed ({error})") from None


def _lists(*lists: Any, n_axes: int = 1, least: int = 1) -> tuple[int, ...]:
    """The shape that these arrays of numbers share."""
    array = np.array(lists)
    if array.dtype.kind not in "fi" or array.ndim != n_axes + 1 or array.shape[-1] < least:
        raise ValueError("numbers are missing")
    return array.shape[1:]


def _check_curve(curve: dict[str, Any]) -> None:
    if not all(type(curve[key]) is str for key in ("name", "loss", "axis")):
        raise ValueError("a curve lacks its words")
    _lists(curve["steps"], curve["losses"])
    _lists(curve["exchange_steps"], curve["exchange_counts"], least=0)
    _lists([curve.get("kept", 0)])


def _check_quality(quality: dict[str, Any], n_classes: int | None) -> None:
    _lists([quality["rows"], *quality["metrics"].values()])
    for curve in list.copy(quality["calibration"]):
        _lists(curve["predicted"], curve["observed"], curve["weight"])
    if n_classes is None:
        return
    if _lists(quality["confusion"], n_axes=2) != (n_classes, n_classes):
        raise ValueError("the confusion matrix has the wrong size")
    for curve in filter(None, list.copy(quality["roc"])):
        _lists([curve["auc"]])
        _lists(curve["false_positive_rate"], curve["true_positive_rate"])
