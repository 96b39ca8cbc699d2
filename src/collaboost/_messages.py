"""Phrases that many messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

LONGEST_QUOTE = 60


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, length: int = LONGEST_QUOTE) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def quoted(value: object) -> str:
    return repr(shortened(value) if isinstance(value, str) else value)


def listed(phrases: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(phrases) - most:,} more" if len(phrases) > most else ""
    return ", ".join(phrases[:most]) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """' Did you mean …?' for the choice nearest to `name`, or nothing if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {quoted(by_folded[near[0]])}?" if near else ""


def printable(text: str) -> str:
    """Control characters spelled out, so that they cannot act on a terminal or a picture."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
