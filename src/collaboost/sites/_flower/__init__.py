"""Messages between machines, on Flower.

Flower's public way is to send code to the sites and to start a process for each message. We use
the parts beneath that, which is why pyproject.toml holds it to one minor version.
"""

import os
from importlib.util import find_spec

if find_spec("flwr") is None:
    raise ImportError("A network of sites needs Flower: install collaboost's 'sites' extra.")

# Flower reads these as it is imported, here and in the processes that we start.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1",
    FLWR_LOG_LEVEL="ERROR",
)
