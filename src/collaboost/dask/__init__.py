"""Training and prediction on a Dask cluster.

The partitions first agree on levels and bins, from up to 100,000 values of each column. Rows then
move to the tasks that train on them, so the table's order does not matter. That takes a task for
each partition and block, so keep both few.

Between tasks, the default estimators move the out-of-bag loss and the solver's sums, and they fetch
only samples of up to 100,000 rows. W-CLB moves the rows that members offer each other, and S-CLB's
pairs run in turn. The paper's learners always give the local model, and return ``subsets_``, which
takes 4 or 8 bytes for each row of each member.
"""

try:
    import distributed as _distributed  # noqa: F401
except ImportError:
    raise ImportError("Clusters need Dask: install collaboost's 'dask' extra.") from None

from collaboost.dask._fit import fit
from collaboost.dask._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
