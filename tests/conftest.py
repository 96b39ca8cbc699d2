import hashlib
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def kernel_digest():
    sources = (path.read_bytes() for path in sorted((ROOT / "src").rglob("*.py")))
    return hashlib.sha256(b"".join(s for s in sources if b"@inlined" in s or b"njit" in s))


# Numba's cache misses an edit to a callee in another file, so each state of those has its own.
CACHE = ROOT / ".pytest_cache" / "numba" / kernel_digest().hexdigest()[:12]
os.environ.setdefault("NUMBA_CACHE_DIR", str(CACHE))
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture
def boosters(monkeypatch):
    """Those of the test's fits, as they stand after training."""
    from collaboost._training.newton.boosters import BlockBooster  # only once the cache is set

    made, start = [], BlockBooster.__init__
    monkeypatch.setattr(BlockBooster, "__init__", lambda *a: made.append(a[0]) or start(*a))
    return made
