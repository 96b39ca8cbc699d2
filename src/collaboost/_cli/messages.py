"""Results go to standard output, and messages to standard error."""

import sys
from typing import TYPE_CHECKING

from collaboost._messages import printable

if TYPE_CHECKING:
    from collaboost._losses.metrics import Quality


def say(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)


def metric_rows(quality: "Quality") -> list[tuple[str, str]]:
    from collaboost._losses.metrics import METRIC_NAMES

    return [(METRIC_NAMES[name], f"{value:#.4g}") for name, value in quality["metrics"].items()]
