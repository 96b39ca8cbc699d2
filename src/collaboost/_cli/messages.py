"""Results go to standard output, and messages to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from collaboost._files import replacing
from collaboost._messages import printable


def say(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)


@contextmanager
def results_to(output: Path | None) -> Iterator[BinaryIO]:
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as stream:
        yield stream
        stream.flush()
    if output:
        say(f"Wrote {output}")
