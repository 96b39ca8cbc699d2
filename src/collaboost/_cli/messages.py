"""Results go to standard output, and messages to standard error."""

import sys
from collections.abc import Sequence
from typing import Any

from collaboost._messages import printable


def say(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)


def aligned(rows: Sequence[Sequence[object]], indent: str = "  ") -> str:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def metric_rows(quality: dict[str, Any]) -> list[tuple[str, str]]:
    from collaboost._model.quality import METRIC_NAMES

    return [(METRIC_NAMES[name], f"{value:#.4g}") for name, value in quality["metrics"].items()]
