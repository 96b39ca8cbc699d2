"""Matching names and levels that are spelled a little differently."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from collaboost._messages import listed, quoted, suggestion


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def usual_cases(text: str) -> list[str]:
    return [text, text.lower(), text.upper(), text.title(), text.capitalize()]


def splits(text: str, mark: str) -> list[tuple[str, str]]:
    """The two sides of each `mark` in turn, since a name or a value may hold one too."""
    return [(text[:i].strip(), text[i + 1 :].strip()) for i, c in enumerate(text) if c == mark]


class Spellings:
    """Finds the one known spelling that a text stands for."""

    def __init__(self, known: Iterable[str], fold_case: bool) -> None:
        self.known, self.fold_case = dict.fromkeys(known), fold_case
        self.by_key: dict[str, list[str]] = defaultdict(list)
        for spelling in self.known:
            self.by_key[self.key(spelling)].append(spelling)

    def key(self, text: str) -> str:
        if not self.fold_case:
            return tidy(text)
        return unicodedata.normalize("NFKC", text.strip()).casefold()

    def find(self, text: str) -> str | None:
        if text in self.known:
            return text
        alike = self.by_key.get(self.key(text), [])
        return alike[0] if len(alike) == 1 else None

    def split(self, text: str, mark: str) -> tuple[str, str] | None:
        """As "age=40" into a name and the rest, at the first `mark` that follows a known name.

        Failing that it is at the first of all, and None is for a text without one.
        """
        found = splits(text, mark)
        return next(chain((sides for sides in found if self.find(sides[0])), found), None)

    def in_usual_cases(self) -> dict[str, str]:
        """Each known spelling that no other is like, by the ways that it may be capitalised."""
        return {
            text: known
            for known, *others in self.by_key.values()
            for text in usual_cases(known)
            if not others and self.find(text) == known
        }

    def column(self, name: str) -> str:
        """As `find`, for a column that must exist."""
        if (found := self.find(name)) is None:
            hint = suggestion(name, self.known)
            hint = hint or f" The columns are {listed(list(map(quoted, self.known)), 12)}."
            raise ValueError(f"There is no column {quoted(name)}.{hint}")
        return found
