"""Training and prediction on a Dask cluster. docs/cluster.md explains what moves where."""

try:
    import distributed as _distributed  # noqa: F401
except ImportError:
    raise ImportError("Clusters need Dask: install collaboost's 'dask' extra.") from None

from collaboost.dask._fit import fit
from collaboost.dask._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
