"""Times of day and durations, which a model holds as seconds."""

import re
from datetime import time, timedelta

CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)
SECONDS_IN_A_DAY = 86_400


def seconds_of(value: time | timedelta) -> float:
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
    return value.total_seconds()


def seconds_in_text(text: str) -> float | None:
    """For a time of day such as 08:30, 8:30:15 or 8:30 pm."""
    if not (found := CLOCK.fullmatch(text)) or int(found[1]) > (12 if found[4] else 23):
        return None
    hour = int(found[1]) % 12 + 12 * (found[4].lower() == "pm") if found[4] else int(found[1])
    span = timedelta(hours=hour, minutes=int(found[2]), seconds=float(found[3] or 0))
    return span.total_seconds()


def clock_text(seconds: float) -> str:
    if not 0 <= seconds < SECONDS_IN_A_DAY:
        return duration_text(seconds)
    hours, rest = str(timedelta(seconds=seconds)).split(":", 1)
    return f"{hours:0>2}:{rest.removesuffix(':00')}"


def duration_text(seconds: float) -> str:
    if not abs(seconds) < 1e13:
        return f"{seconds:g} s"
    return "-" * (seconds < 0) + str(timedelta(seconds=abs(seconds))).removesuffix(", 0:00:00")
