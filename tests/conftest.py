import gc
import os
import sys

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
# With this many libraries loaded, Python's usual rate of collection takes a tenth of the time.
gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def closed_figures():
    """Matplotlib warns once twenty are open, in whichever test opens the next."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def boosters(monkeypatch):
    """Those of the test's fits, as they stand after training."""
    from collaboost._training.boosters import BlockBooster

    made, start = [], BlockBooster.__init__
    monkeypatch.setattr(BlockBooster, "__init__", lambda *a: made.append(a[0]) or start(*a))
    return made


def pytest_collection_modifyitems(items):
    """The folders with the longest files go first, so that no process waits for another's last."""
    first = "dask", "sites", "training", "tests", "report", "paper", "study"
    items.sort(key=lambda item: item.path.parent.name not in first)
