"""A survival model's target: a time, whether the event happened then, and any time of entry."""

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Booleans, Values
from collaboost._features.table import TableLike, as_frame
from collaboost._messages import listed, quoted, rows_named

RECORD = np.dtype([("event", bool), ("time", np.float64), ("entry", np.float64)])


def survival_records(y: TableLike | ArrayLike | None) -> Values:
    """From a frame of `time`, `event` and any `entry`, or from scikit-survival's array."""
    if y is None:
        raise ValueError("A survival model requires y to be passed, but the target y is None.")
    columns: dict[str, Values] = {}
    if isinstance(y, np.ndarray) and (names := y.dtype.names):
        columns = {name: y[name] for name in names}
        if len(names) == 2 and y.dtype[0].kind == "b" and names[1] != "entry":
            columns = dict(zip(("event", "time"), columns.values()))
    elif (frame := as_frame(y)) is not None:
        columns = {name: frame.get_column(name).to_numpy() for name in frame.columns}
    if not {"time", "event"} <= set(columns):
        raise ValueError(
            "The target y of a survival model must be a frame with the columns 'time' and "
            "'event', or a structured array of an event and a time, as scikit-survival makes."
        )
    if others := [quoted(name) for name in columns if name not in (RECORD.names or ())]:
        raise ValueError(
            f"The target y of a survival model cannot have {listed(others)}. Its columns are "
            "'time', 'event' and, for the time at which a row came under observation, 'entry'."
        )
    return records_of(columns["time"], columns["event"], columns.get("entry"))


def records_of(times: Values, events: Values, entries: Values | None = None) -> Values:
    entries = np.zeros(len(times)) if entries is None else entries
    for values, name in (times, "A survival time"), (entries, "An entry time"):
        if values.dtype.kind not in "fiu":
            raise ValueError(f"{name} must be a plain number, such as a number of days.")
        _refuse(~(np.isfinite(values) & (values >= 0)), f"{name} must be a number of 0 or more")
    _refuse(
        (entries >= times) & (entries > 0),
        "A row's entry must be before its time, with both measured from the same origin",
    )
    flags = events if events.dtype.kind in "bfiu" else _known_flags(events)
    _refuse(
        (flags != 0) & (flags != 1),
        "An event must be 1 or true where it happened, and 0 or false where the row is censored",
    )
    records = np.empty(len(times), RECORD)
    records["event"], records["time"] = flags == 1, np.abs(times)  # −0.0 would mean censored.
    records["entry"] = entries
    return records


def _known_flags(events: Values) -> Values:
    numbers = (int, float, np.bool_, np.number)
    return np.array([each if isinstance(each, numbers) else -1 for each in events.tolist()], float)


def _refuse(is_wrong: Booleans, rule: str) -> None:
    if is_wrong.any():
        raise ValueError(f"{rule}. See {rows_named(np.flatnonzero(is_wrong).tolist())}.")
