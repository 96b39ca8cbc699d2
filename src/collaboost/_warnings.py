"""The library's one warning class."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_record: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class CollaboostWarning(UserWarning):
    """Input or a fit that deserves a look, though the result can be used.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", CollaboostWarning)
    """


def warn(message: str = "", unstored: str = "") -> None:
    """Warn at the line of the user's code that called into the library.

    A model or a report may keep the `message`, so whatever quotes a row goes in `unstored`.
    """
    if message and (record := _record.get()) is not None and message not in record:
        record.append(message)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("collaboost."):
        frame, level = frame.f_back, level + 1
    warnings.warn(f"{message} {unstored}".strip(), CollaboostWarning, stacklevel=level)


@contextmanager
def recording() -> Iterator[list[str]]:
    """The warnings within this are listed, as well as raised."""
    token = _record.set(record := list[str]())
    try:
        yield record
    finally:
        _record.reset(token)
