"""Saying which values are unlike any in training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from collaboost._features.bins import far_range, last_date
from collaboost._features.feature import (
    Feature,
    describe_values,
    holds_special,
    unseen_special,
    value_text,
)
from collaboost._features.rare_levels import unexpected_levels
from collaboost._features.validation import Input
from collaboost._messages import counted, listed, quoted
from collaboost._warnings import warn

MOST_FINDINGS = 10


@dataclass
class UnusualValues:
    """Counts of values unlike any in training, which can be added up over batches."""

    features: Sequence[Feature]  # the columns, and then the calendar features
    n_missing: Counter[int] = field(default_factory=Counter)
    far_out: Counter[int] = field(default_factory=Counter)
    later: Counter[int] = field(default_factory=Counter)
    unseen: dict[int, Counter[str]] = field(default_factory=dict)
    n_rows: int = 0

    def add(self, rows: Input) -> Self:
        self.n_rows += len(rows.values)
        low, high = np.array(list(map(far_range, self.features))).T
        outside = (rows.values < low) | (rows.values > high)
        for index, feature in enumerate(self.features):
            for code in feature.special:
                is_code = holds_special(rows.values[:, index], code)
                outside[is_code, index] = False
                if code in unseen_special(feature) and is_code.any():
                    found = {value_text(feature, code): int(is_code.sum())}
                    self.unseen.setdefault(index, Counter()).update(found)
        n_outside, n_missing = (
            outside.sum(axis=0).tolist(),
            np.isnan(rows.values).sum(axis=0).tolist(),
        )
        for index, feature in enumerate(self.features):
            is_read = feature.is_needed and feature.calendar is None
            if n_missing[index] and not feature.has_missing and is_read:
                self.n_missing[index] += n_missing[index]
            if n_outside[index] and feature.kind == "categorical":
                levels = rows.texts(feature, index, outside[:, index])
                self.unseen.setdefault(index, Counter()).update(levels)
            elif n_outside[index]:
                self.far_out[index] += n_outside[index]
            if (last := last_date(feature)) is not None:
                self.later[index] += int(
                    ((rows.values[:, index] > last) & ~outside[:, index]).sum()
                )
        return self

    def merge(self, other: "UnusualValues") -> None:
        self.n_rows += other.n_rows
        self.n_missing += other.n_missing
        self.far_out += other.far_out
        self.later += other.later
        for index, levels in other.unseen.items():
            self.unseen.setdefault(index, Counter()).update(levels)

    def _findings(self) -> list[tuple[str, str]]:
        """What was found, and how it is scored."""
        found = []
        for index, counts in self.unseen.items():
            feature = self.features[index]
            if not (counts := unexpected_levels(feature, counts, self.n_rows)):
                continue
            levels = [f"{quoted(level)} ({counted(n, 'row')})" for level, n in counts.most_common()]
            noun = "special values" if feature.special else "levels"
            seen = "not seen in training" + ", or only rarely" * bool(feature.rare)
            score = "value for rare levels" if feature.rare else "average"
            found.append((index, f"{noun} {seen}: {listed(levels)}", score))
        for index, count in self.n_missing.items():
            found.append(
                (index, f"{counted(count, 'missing value')}; training had none", "average")
            )
        for index, count in self.far_out.items():
            if self.features[index].has_only_codes:
                what = f"{counted(count, 'ordinary value')}; training had only special ones"
                found.append((index, what, "average"))
                continue
            ends = describe_values(self.features[index])
            what = f"{counted(count, 'value')} far outside the training range, {ends}"
            found.append((index, what, "value at the edge"))
        return [
            (f"Column {quoted(self.features[index].name)} has {what}.", score)
            for index, what, score in found
        ]

    def refuse(self) -> None:
        if lines := _first_few([what for what, _ in self._findings()]):
            raise ValueError(" ".join(["Strict mode refuses this data.", *lines]))

    def report(self, strict: bool) -> None:
        if strict:
            self.refuse()
        lines = [f"{what} Such rows get the term's {score}." for what, score in self._findings()]
        for line in _first_few(lines):
            warn(unstored=line)
        # Scoring later rows is what most models are for, so strict mode allows it.
        for index, count in (+self.later).items():
            feature = self.features[index]
            warn(
                f"Column {quoted(feature.name)} has {counted(count, 'date')} after the last in "
                f"training, {value_text(feature, (feature.range or (0, 0))[1])}. Any trend is held "
                "flat from there."
            )


def _first_few(lines: list[str]) -> list[str]:
    n_more = len(lines) - MOST_FINDINGS
    return lines[:MOST_FINDINGS] + [f"There are {n_more:,} more such findings."] * (n_more > 0)
