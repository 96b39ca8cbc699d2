"""Reading tables from files as people really save them."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

__all__ = ["read_table"]

if _TYPE_CHECKING:
    from collaboost.io._read import read_table
else:
    # On first use, so that the command line can describe its options without importing polars.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'collaboost.io' has no attribute {name!r}")
        return _import_module("collaboost.io._read").read_table


def __dir__() -> list[str]:
    return __all__
