"""Reading tables from files as people really save them."""

from collaboost.io._read import read_table

__all__ = ["read_table"]
