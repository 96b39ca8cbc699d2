"""The model file: a model's document as JSON."""

import json
import os
from decimal import Decimal
from pathlib import Path
from typing import NoReturn

import msgspec
import numpy as np

from collaboost._arrays import Values
from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._model.core import Model, ModelCore
from collaboost._model.diagnostics import check_notes
from collaboost._model.export.document import FORMAT, VERSION, from_document, to_document
from collaboost._model.export.schema import Classes, Json, require

MAX_BYTES = 1 << 29
LARGEST_EXPONENT = 700
LABEL_TYPES: dict[str, type[Label]] = {
    "boolean": bool,
    "integer": int,
    "float": float,
    "string": str,
}


def write_model(model: ModelCore, path: str | os.PathLike[str]) -> None:
    document = {**to_document(model), "classes": _write_classes(model.classes)}
    content = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"The model needs {len(content) >> 20:,} MiB, and the limit is {MAX_BYTES >> 20} MiB. "
            "Use fewer bins or fewer columns."
        )
    with replacing(path) as stream:
        stream.write(content + b"\n")


def _write_classes(classes: Values | None) -> Json | None:
    if classes is None:
        return None
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes]
    if all(isinstance(label, Decimal) for label in labels):
        labels = list(map(int if all(label % 1 == 0 for label in labels) else float, labels))
    for name, kind in LABEL_TYPES.items():
        if classes.dtype.kind not in "mM" and all(isinstance(label, kind) for label in labels):
            return {"type": name, "labels": labels}
    raise ValueError("Only labels that are text, numbers or booleans can be saved.")


def read_model(path: str | os.PathLike[str], kind: type[Model]) -> Model:
    with Path(path).open("rb") as stream:
        too_large = os.fstat(stream.fileno()).st_size > MAX_BYTES + 1
        content = b"" if too_large else stream.read(MAX_BYTES + 1)
    if too_large:
        raise ValueError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a model file.")
    try:
        # msgspec's parser refuses a lone surrogate, which a name or a level may hold.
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
        model = from_document(document, _read_classes(document), kind)
        check_notes(model.info, model.diagnostics, model.all_features, model.terms, model._loss)
        _check_factors(model)
        return model
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks the entry {error}.") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}.") from None


def _check_factors(model: ModelCore) -> None:
    if model.link == "log":
        tables = model.intercept, *(term.values for term in model.terms)
        is_finite = all(np.abs(table).max() < LARGEST_EXPONENT for table in tables)
        require(is_finite, "an effect is too large to be the log of a factor")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not valid JSON")


def _read_classes(document: Json) -> Values | None:
    if (entry := msgspec.convert(document, Classes).classes) is None:
        return None
    kind, labels = LABEL_TYPES[entry.type], entry.labels
    require(all(type(label) is kind for label in labels), f"a label is no {entry.type}")
    require(2 <= len(labels) == len(set(labels)), "labels are absent or repeat")
    is_huge = any(type(label) is int and abs(label) >= 2**63 for label in labels)
    return np.array(labels, object if kind is str or is_huge else None)
