"""Fast, readable additive models for tables, from bagged and collaborating boosted stumps."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from collaboost._pickles import register_old_names as _register_old_names

if _TYPE_CHECKING:
    from collaboost._estimators.default import CollaboostClassifier, CollaboostRegressor
    from collaboost._estimators.paper import (
        GentleBoostClassifier,
        SCLBClassifier,
        SubbaggedGentleBoostClassifier,
        WCLBClassifier,
    )
    from collaboost._estimators.survival import CollaboostSurvival
    from collaboost._model.card.scorecard import Scorecard
    from collaboost._model.model import AdditiveModel, load
    from collaboost._warnings import CollaboostWarning

_register_old_names()

__version__ = "0.3.0"
__all__ = [
    "AdditiveModel",
    "CollaboostClassifier",
    "CollaboostRegressor",
    "CollaboostSurvival",
    "CollaboostWarning",
    "GentleBoostClassifier",
    "SCLBClassifier",
    "Scorecard",
    "SubbaggedGentleBoostClassifier",
    "WCLBClassifier",
    "load",
]

# Names are imported on first use: scikit-learn costs a second, which scoring should not pay.
_HOMES = {
    "AdditiveModel": "_model.model",
    "load": "_model.model",
    "Scorecard": "_model.card.scorecard",
    "CollaboostWarning": "_warnings",
    "CollaboostClassifier": "_estimators.default",
    "CollaboostRegressor": "_estimators.default",
    "CollaboostSurvival": "_estimators.survival",
    "GentleBoostClassifier": "_estimators.paper",
    "SubbaggedGentleBoostClassifier": "_estimators.paper",
    "WCLBClassifier": "_estimators.paper",
    "SCLBClassifier": "_estimators.paper",
}

if not _TYPE_CHECKING:  # A type checker would take any misspelt name for a lazy one.

    def __getattr__(name: str) -> object:
        if name in ("dask", "io", "report", "sites", "study"):
            return _import_module(f"collaboost.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'collaboost' has no attribute {name!r}")
        return getattr(_import_module(f"collaboost.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
