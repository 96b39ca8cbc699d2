"""How much memory a fit can hope for."""

import os
import sys
from contextlib import suppress
from pathlib import Path

# Under cgroup v2 and v1.
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def memory_limit() -> float:
    """In bytes: the least of the machine's, the container's and the process's."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limits = [
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        resource.getrlimit(resource.RLIMIT_AS)[0],
    ]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
