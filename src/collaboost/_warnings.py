"""The library's one warning class."""

import inspect
import warnings


class CollaboostWarning(UserWarning):
    """Input or a fit that deserves a look, though the result can be used.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", CollaboostWarning)
    """


def warn(message: str) -> None:
    """Warn at the line of the user's code that called into the library."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("collaboost."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CollaboostWarning, stacklevel=level)
