"""The number formats of a workbook that make a cell show another value than it stores."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias
from xml.etree import ElementTree

from collaboost._clock import SECONDS_IN_A_DAY

Show: TypeAlias = Callable[[float], str]

# ECMA-376, section 18.8.30. A file gives these by their numbers alone.
BUILT_IN = {
    **dict.fromkeys([9, 10], "0%"),
    **dict.fromkeys([14, 15, 16, 17, 22, *range(27, 37), *range(50, 59)], "d-mmm-yy"),
    **dict.fromkeys([18, 20, 32], "h:mm"),
    **dict.fromkeys([19, 21, 33], "h:mm:ss"),
    **dict.fromkeys([45, 47], "mm:ss"),
    46: "[h]:mm:ss",
}
# Quoted or escaped text, padding, and colours or conditions. [h] counts hours past 24.
LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm|a/p')


def cell_formats(styles: bytes) -> list[Show | None]:
    """By style, how a number is written. None is for dates, which the reader understands."""
    root = ElementTree.fromstring(styles)
    codes = BUILT_IN | {
        int(each.attrib["numFmtId"]): each.attrib["formatCode"]
        for each in root.iterfind("{*}numFmts/{*}numFmt")
    }
    numbers = (int(each.get("numFmtId", 0)) for each in root.iterfind("{*}cellXfs/{*}xf"))
    return [_show(codes.get(number, "").lower()) for number in numbers]


def all_digits(value: float) -> str:
    return repr(value).removesuffix(".0")


def _show(code: str) -> Show | None:
    pattern = LITERAL.sub("", code).partition(";")[0].strip()
    if re.search("[dy]", pattern) or ("m" in pattern and not re.search(r"[hs\[]", pattern)):
        return None
    if re.search("[hms]", pattern):
        return partial(_clock, pattern)
    if "%" in pattern:
        return lambda value: f"{100 * value:.15g}%"
    if re.fullmatch("00+", pattern):  # as for postal codes
        return lambda value: all_digits(value).zfill(len(pattern))
    # Each last comma hides three digits. With a K or an M after it, the amount is still the whole.
    commas = re.search(r"[0#](,+)(?![0#,])", pattern)
    if commas and not re.search(r",\W*[kmb]", code):
        return lambda value: f"{value / 1000 ** len(commas[1]):.15g}"
    return all_digits


def _clock(pattern: str, days: float) -> str:
    milliseconds = round(abs(days) * SECONDS_IN_A_DAY * 1000)
    if "[" not in pattern:
        milliseconds %= SECONDS_IN_A_DAY * 1000
    minutes, rest = divmod(milliseconds, 60_000)
    seconds = f":{rest / 1000:06.3f}".removesuffix(".000") if rest or "s" in pattern else ""
    start = f"{minutes // 60}:{minutes % 60:02}" if "h" in pattern else f"{minutes:02}"
    return "-" * (days < 0) + start + seconds
