"""Finding a cell by the name that a person gave."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Booleans
from collaboost._features.feature import MISSING, Feature
from collaboost._messages import listed, quoted
from collaboost._model.rules import rule_text, rules_of
from collaboost._model.terms import Term
from collaboost._number_text import with_bare_numbers

CellName: TypeAlias = str | tuple[str, str]
# A cell's place in its term's table, or a mask of the cells that share a printed line.
Place: TypeAlias = tuple[int, ...] | Booleans


def as_plain_numbers(features: Sequence[Feature]) -> tuple[Feature, ...]:
    """Features under which "no" and "yes" are named "up to 0" and "above 0"."""
    return tuple(replace(f, has_whole_numbers=False) if f.is_yes_no else f for f in features)


class CellNames:
    """A term's cells by their words in the printed model, and in `to_frame`."""

    def __init__(self, term: Term, features: Sequence[Feature]) -> None:
        self._term, self._term_name = term, quoted(term.name(features))
        self._shown = list(_named_places(term, features))
        self._accepted = self._shown
        if any(features[index].is_yes_no for index in term.features):
            self._accepted = self._shown + list(_named_places(term, as_plain_numbers(features)))

    def find(self, wanted: CellName) -> Booleans:
        # Two levels may differ only in a comma, so the very name comes first.
        places = [place for name, place in self._shown if name == wanted]
        places = places or [at for name, at in self._accepted if _key(name) == _key(wanted)]
        if not places and wanted == MISSING.strip("()"):
            return self.find(MISSING)
        if not places:
            known = listed([quoted(name) for name in dict(self._shown)], 12)
            raise ValueError(
                f"The term {self._term_name} has no cell {quoted(wanted)}. It has {known}."
            )
        masks = np.zeros((len(places), *self._term.values.shape[:-1]), bool)
        for mask, place in zip(masks, places):
            mask[place] = True
        if (masks != masks[0]).any():
            raise ValueError(
                f"The term {self._term_name} has several cells named {quoted(wanted)}."
            )
        return np.asarray(masks[0])


def _named_places(term: Term, features: Sequence[Feature]) -> Iterator[tuple[CellName, Place]]:
    own = [features[index] for index in term.features]
    for rule in rules_of(term, features):
        yield rule_text(rule, own), rule.cells
    texts = [[cell.text for cell in axis.cells(f)] for axis, f in zip(term.axes, own)]
    for place in np.ndindex(term.values.shape[:-1]):
        first, *second = (each[at] for each, at in zip(texts, place))
        yield (first, second[0]) if second else first, place


def _key(name: CellName) -> tuple[str, ...]:
    parts = name if isinstance(name, tuple) else (name,)
    return tuple(with_bare_numbers(str(part)) for part in parts)
