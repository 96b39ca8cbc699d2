"""The model file, as docs/model-file.md describes it.

Kernels trust a model's arrays, so reading checks every size and index.
"""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, get_args

import numpy as np

from collaboost._compute.jit import Array
from collaboost._features.feature import DATE_UNIT, Feature, Kind
from collaboost._files import replacing
from collaboost._losses.links import Link
from collaboost._messages import quoted
from collaboost._model.diagnostics import check_notes
from collaboost._model.terms import Term

if TYPE_CHECKING:
    from collaboost._model.model import AdditiveModel

FORMAT, VERSION = "collaboost-model", 1
MAX_BYTES = 1 << 29
INFINITIES = {"Infinity": np.inf, "-Infinity": -np.inf}
LABEL_TYPES: dict[str, type] = {"boolean": bool, "integer": int, "float": float, "string": str}


def write(model: "AdditiveModel", path: str | os.PathLike[str]) -> None:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "link": model.link,
        "classes": None if model.classes is None else _write_classes(model.classes),
        "intercept": model.intercept.tolist(),
        "match_by_name": model.match_by_name,
        "uses_offset": model.uses_offset,
        "info": model.info,
        "features": list(map(_write_feature, model.features)),
        "terms": list(map(_write_term, model.terms)),
        "diagnostics": {**model.diagnostics, "terms": list(map(_write_spread, model.terms))},
    }
    content = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"The model needs {len(content) >> 20:,} MiB, and the limit is {MAX_BYTES >> 20} MiB. "
            "Use fewer bins or fewer columns."
        )
    with replacing(path) as stream:
        stream.write(content + b"\n")


def _write_classes(classes: Array) -> dict[str, Any]:
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes]
    for name, kind in LABEL_TYPES.items():
        if classes.dtype.kind not in "mM" and all(isinstance(label, kind) for label in labels):
            return {"type": name, "labels": labels}
    raise ValueError("Only labels that are text, numbers or booleans can be saved.")


def _spell(numbers: Any) -> list[float | str]:
    names = {value: name for name, value in INFINITIES.items()}
    return [names.get(number, number) for number in np.asarray(numbers).tolist()]


def _write_feature(feature: Feature) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": feature.name,
        "type": feature.kind,
        "has_missing": feature.has_missing,
    }
    if feature.kind == "categorical":
        entry["levels"] = feature.levels
    elif feature.kind != "ignored":
        entry |= {"range": _spell(feature.range), "cuts": _spell(feature.cuts)}
    if feature.kind == "date":
        entry["unit"] = DATE_UNIT
    return entry


def _write_term(term: Term) -> dict[str, Any]:
    axes = {"axes": [axis.tolist() for axis in term.axes]} if len(term.features) == 2 else {}
    return {"features": term.features, **axes, "values": term.values.tolist()}


def _write_spread(term: Term) -> dict[str, Any]:
    arrays = {"counts": term.counts, "disagreement": term.disagreement}
    return {name: array.tolist() for name, array in arrays.items() if array is not None}


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of the `AdditiveModel` in a file."""
    with Path(path).open("rb") as stream:
        too_large = os.fstat(stream.fileno()).st_size > MAX_BYTES + 1
        content = b"" if too_large else stream.read(MAX_BYTES + 1)
    if too_large:
        raise ValueError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a model file.")
    try:
        document = json.loads(content, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a model file, or is damaged: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a collaboost model file.")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than the {VERSION} that this release "
            "reads. Upgrade collaboost."
        )
    try:
        _require(type(version) is int and version == VERSION, "it has no valid version")
        return _read_model(document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks the entry {error}.") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}.") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not valid JSON")


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _typed(value: Any, kind: type, what: str) -> Any:
    _require(type(value) is kind, f"{what} has the wrong type")
    return value


def _numbers(nested: Any, what: str, n_axes: int) -> Array:
    array = np.array(nested)
    _require(
        array.dtype.kind in "fi" and array.ndim == n_axes, f"{what} are not a table of numbers"
    )
    _require(np.isfinite(array).all(), f"{what} are not finite")
    return array.astype(np.float64)


def _rising(spelled: Any, what: str) -> Array:
    items = [INFINITIES.get(x, x) if type(x) is str else x for x in _typed(spelled, list, what)]
    _require(all(type(item) in (int, float) for item in items), f"{what} are not numbers")
    values = np.array(items, np.float64)
    _require((values[1:] >= values[:-1]).all(), f"{what} are out of order")
    return values


def _read_model(document: dict[str, Any]) -> dict[str, Any]:
    link, intercept = document["link"], _numbers(document["intercept"], "the intercepts", 1)
    _require(link in get_args(Link), f"the link {quoted(link)} is unknown")
    classes = _read_classes(document["classes"]) if link in ("logit", "softmax") else None
    _require(classes is None or (len(classes) == 2) == (link == "logit"), "link and classes differ")
    n_outputs = 1 if classes is None or link == "logit" else len(classes)
    _require(len(intercept) == n_outputs, "there is not one intercept for each output")
    features = tuple(map(_read_feature, _typed(document["features"], list, "features")))
    _require(0 < len(features) == len({f.name for f in features}), "features are absent or repeat")
    diagnostics = dict(_typed(document.get("diagnostics", {}), dict, "diagnostics"))
    entries = _typed(document["terms"], list, "terms")
    spreads = diagnostics.pop("terms", [{}] * len(entries))
    _require(len(spreads) == len(entries), "the diagnostics do not match the terms")
    info = _typed(document["info"], dict, "info")
    check_notes(info, diagnostics, None if classes is None else len(classes))
    return {
        "features": features,
        "terms": tuple(_read_term(*pair, features, n_outputs) for pair in zip(entries, spreads)),
        "intercept": intercept,
        "link": link,
        "classes": classes,
        "match_by_name": _typed(document["match_by_name"], bool, "match_by_name"),
        "uses_offset": _typed(document["uses_offset"], bool, "uses_offset"),
        "info": info,
        "diagnostics": diagnostics,
    }


def _read_classes(entry: dict[str, Any]) -> Array:
    _require(entry["type"] in LABEL_TYPES, "the labels have an unknown type")
    labels = _typed(entry["labels"], list, "the list of labels")
    for label in labels:
        _typed(label, LABEL_TYPES[entry["type"]], "a label")
    _require(2 <= len(labels) == len(set(labels)), "labels are absent or repeat")
    is_huge = entry["type"] == "integer" and max(map(abs, labels)) >= 2**63
    return np.array(labels, object if entry["type"] == "string" or is_huge else None)


def _read_feature(entry: dict[str, Any]) -> Feature:
    name, kind = _typed(entry["name"], str, "a feature's name"), entry["type"]
    of = f"of feature {quoted(name)}"
    _require(kind in get_args(Kind), f"the type {of} is unknown")
    _require(kind != "date" or entry["unit"] == DATE_UNIT, f"the unit {of} is unknown")
    has_missing = _typed(entry["has_missing"], bool, f"has_missing {of}")
    if kind == "ignored":
        return Feature(name, kind, has_missing=has_missing)
    if kind == "categorical":
        levels = _typed(entry["levels"], list, f"the levels {of}")
        levels = tuple(_typed(level, str, f"a level {of}") for level in levels)
        _require(0 < len(levels) == len(set(levels)), f"the levels {of} are absent or repeat")
        return Feature(name, kind, levels=levels, has_missing=has_missing)
    ends = _rising(entry["range"], f"the range {of}").tolist()
    _require(len(ends) == 2, f"the range {of} lacks two ends")
    cuts = _rising(entry["cuts"], f"the cuts {of}")
    _require(kind != "date" or np.abs([*ends, *cuts]).max() < 2**62, f"the dates {of} are invalid")
    return Feature(name, kind, cuts, range=(ends[0], ends[1]), has_missing=has_missing)


def _indices(nested: Any, limit: int, what: str) -> list[int]:
    items: list[int] = _typed(nested, list, what)
    _require(all(type(i) is int and 0 <= i < limit for i in items), f"{what} are out of range")
    return items


def _read_term(
    entry: dict[str, Any], spread: dict[str, Any], features: tuple[Feature, ...], n_outputs: int
) -> Term:
    members = tuple(_indices(entry["features"], len(features), "a term's features"))
    _require(len(members) == len(set(members)) in (1, 2), "a term is not over one or two features")
    of = f"of term {quoted(' & '.join(features[f].name for f in members))}"
    values = _numbers(entry["values"], f"the values {of}", len(members) + 1)
    if len(members) == 1:
        axes: tuple[Array, ...] = (np.arange(len(values)),)
    else:
        _require(len(entry["axes"]) == 2, f"the axes {of} are not two")
        pairs = zip(entry["axes"], values.shape)
        axes = tuple(np.array(_indices(axis, size, f"the axes {of}")) for axis, size in pairs)
    for feature, axis, size in zip(members, axes, values.shape):
        _require(features[feature].kind != "ignored", f"a feature {of} is ignored")
        _require(len(axis) == features[feature].n_cells, f"the table {of} has the wrong size")
        _require(np.unique(axis).size == size, f"the table {of} has unused cells")
        _require(axis[-2:].tolist() == [size - 2, size - 1], f"the axes {of} end wrongly")
    _require(values.shape[-1] == n_outputs, f"the table {of} has the wrong number of outputs")
    extras = {}
    for name, shape in ("counts", values.shape[:-1]), ("disagreement", values.shape):
        if name in _typed(spread, dict, f"the diagnostics {of}"):
            extras[name] = _numbers(spread[name], f"the {name} {of}", len(shape))
            valid = extras[name].shape == shape and extras[name].min() >= 0
            _require(
                valid and (name != "counts" or extras[name].any()), f"the {name} {of} are wrong"
            )
    return Term(members, axes, values, **extras)
