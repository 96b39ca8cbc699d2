"""What stored pickles name. Nothing here may be moved, renamed or taken away.

A model pickles as its file's content, and an estimator as its public name and plain attributes,
so a pickle names this file alone. Older pickles name the places where classes then were.
"""

import pkgutil
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from importlib.abc import Loader

# By former module, then former name: where the class is now. Those that stayed are not listed.
OLD_NAMES = {
    "collaboost._engine": {},
    "collaboost._engine.stumps": {"Stumps": "collaboost._paper.stumps:Stumps"},
    "collaboost._estimators.stump_record": {
        "Stump": "collaboost._paper.stump_record:Stump",
        "StumpRecord": "collaboost._paper.stump_record:StumpRecord",
    },
    "collaboost._training.gentle": {},
    "collaboost._training.gentle.stump_record": {"Stump": "collaboost._paper.stump_record:Stump"},
    "collaboost._model.term": {"Term": "collaboost._model.earlier_releases:Version1Term"},
    "collaboost._model.term_views": {"TermView": "collaboost._model.earlier_releases:Version1Term"},
}


class _FormerModules:
    """Imports a former module as one that holds its classes. It is a finder and a loader."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        is_former = name in OLD_NAMES
        return ModuleSpec(name, cast("Loader", self), is_package=True) if is_former else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name, place in OLD_NAMES[module.__name__].items():
            setattr(module, name, pkgutil.resolve_name(place))


def register_old_names() -> None:
    sys.meta_path.append(_FormerModules())


def restore_model(document: object, classes: object) -> object:
    read = import_module("collaboost._model.export.document").from_document
    return read(document, classes, import_module("collaboost").AdditiveModel)


def new_estimator(name: str) -> object:
    return object.__new__(getattr(import_module("collaboost"), name))


def restore_scorecard(
    model: object,
    points: float,
    odds: float,
    pdo: float,
    positive: object,
    horizon: float | None = None,
) -> object:
    kind = import_module("collaboost").Scorecard
    return kind(model, points=points, odds=odds, pdo=pdo, positive=positive, horizon=horizon)
