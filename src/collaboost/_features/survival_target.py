"""The target of a survival model: a time, and whether the event happened then."""

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Booleans, Values
from collaboost._features.table import TableLike, as_frame
from collaboost._messages import rows_named

RECORD = np.dtype([("event", bool), ("time", np.float64)])


def survival_records(y: TableLike | ArrayLike | None) -> Values:
    """From a frame of `time` and `event`, or from scikit-survival's array."""
    if isinstance(y, np.ndarray) and (names := y.dtype.names) and len(names) == 2:
        if {*names} == {"time", "event"}:
            return records_of(y["time"], y["event"])
        if y.dtype[0].kind == "b":
            return records_of(y[names[1]], y[names[0]])
    frame = None if y is None else as_frame(y)
    if frame is None or not {"time", "event"} <= set(frame.columns):
        raise ValueError(
            "The target y of a survival model must be a frame with the columns 'time' and "
            "'event', or a structured array of an event and a time, as scikit-survival makes."
        )
    return records_of(frame["time"].to_numpy(), frame["event"].to_numpy())


def records_of(times: Values, events: Values) -> Values:
    if times.dtype.kind not in "fiu":
        raise ValueError("A survival time must be a plain number, such as a number of days.")
    _refuse(~(np.isfinite(times) & (times >= 0)), "A survival time must be a number of 0 or more")
    flags = events if events.dtype.kind in "bfiu" else _known_flags(events)
    _refuse(
        (flags != 0) & (flags != 1),
        "An event must be 1 or true where it happened, and 0 or false where the row is censored",
    )
    records = np.empty(len(times), RECORD)
    records["event"], records["time"] = flags == 1, np.abs(times)  # −0.0 would mean censored.
    return records


def _known_flags(events: Values) -> Values:
    numbers = (int, float, np.bool_, np.number)
    return np.array([each if isinstance(each, numbers) else -1 for each in events.tolist()], float)


def _refuse(is_wrong: Booleans, rule: str) -> None:
    if is_wrong.any():
        raise ValueError(f"{rule}. See {rows_named(np.flatnonzero(is_wrong).tolist())}.")
