"""docs/method.md, slowly and to the letter, on plain lists. It shares no code with the package.

A row is a list of floats, strings and None.
"""

from dataclasses import dataclass, field
from itertools import combinations
from math import exp, floor, hypot

import numpy as np

TOL = 1e-9


def rounded(value):
    return floor(value * 1e9 + 0.5)


@dataclass
class Stump:
    feature: int | None
    side: object  # value -> 0 for left, 1 for right, None for absent from the subset
    threshold: float | None = None
    leaves: tuple = ()
    mean: float = 0.0
    error: float = 0.0  # on the rows that gave the leaves

    def side_of(self, row):
        return 0 if self.feature is None else self.side(row[self.feature])

    def __call__(self, row):
        side = self.side_of(row)
        return self.mean if side is None else self.leaves[side]


def error_of(stump, X, y, w):
    return sum(weight * (label - stump(row)) ** 2 for row, label, weight in zip(X, y, w))


def with_leaves(stump, X, y, w):
    weights, sums, rows = [0.0, 0.0], [0.0, 0.0], list(zip(map(stump.side_of, X), y, w))
    for side, label, weight in rows:
        weights[side] += weight
        sums[side] += weight * label
    stump.leaves = tuple(s / weight if weight > TOL else 0.0 for s, weight in zip(sums, weights))
    stump.mean = sum(leaf * weight for leaf, weight in zip(stump.leaves, weights))
    stump.error = sum(weight * (label - stump.leaves[side]) ** 2 for side, label, weight in rows)
    return stump


def numeric_candidates(feature, column, only):
    values, has_missing = sorted(set(column) - {None}), None in column
    for threshold in values[:-1]:
        if only is None or threshold in only:
            for gaps in (0, 1) if has_missing else (None,):
                yield Stump(
                    feature,
                    lambda x, t=threshold, g=gaps: g if x is None else int(x > t),
                    threshold,
                )
    if has_missing and values and (only is None or None in only):
        yield Stump(feature, lambda x: int(x is None), np.inf)


def categorical_candidates(feature, column, y, w, only):
    def key(level):
        own = [(label, weight) for x, label, weight in zip(column, y, w) if x == level]
        mean = sum(label * weight for label, weight in own) / sum(weight for _, weight in own)
        return rounded(mean), level is None, level or ""

    levels = sorted(set(column), key=key)
    for cut, last in enumerate(levels[:-1]):
        if only is None or last in only:
            yield Stump(feature, {level: int(i > cut) for i, level in enumerate(levels)}.get)


def best_stump(X, y, w, text, newcomers=None):
    found = []
    for feature, column in enumerate(zip(*X)):
        only = None if newcomers is None else {row[feature] for row in newcomers}
        if feature in text:
            found += categorical_candidates(feature, column, y, w, only)
        else:
            found += numeric_candidates(feature, column, only)
    if not found:
        return with_leaves(Stump(None, None), X, y, w) if newcomers is None else None
    least = min(with_leaves(stump, X, y, w).error for stump in found)
    return next(stump for stump in found if stump.error <= least + TOL)


@dataclass
class Member:
    rows: list
    weights: list
    stumps: list = field(default_factory=list)

    def __call__(self, row):
        return sum(stump(row) for stump in self.stumps)


class Literal:
    def __init__(self, X, y, sample_weight=None):
        self.X, self.y = X, y
        self.weights = [1.0] * len(y) if sample_weight is None else list(sample_weight)
        self.text = {f for row in X for f, value in enumerate(row) if isinstance(value, str)}
        self.swaps, self.successes = [], 0

    def start(self, rows):
        rows = [int(i) for i in rows if self.weights[i] > 0]
        total = sum(self.weights[i] for i in rows)
        return Member(rows, [self.weights[i] / total for i in rows])

    def data(self, member):
        return [self.X[i] for i in member.rows], [self.y[i] for i in member.rows], member.weights

    def margin(self, model, i):
        return self.y[i] * model(self.X[i])

    def reweight(self, member):
        stump = member.stumps[-1]
        weights = [w * exp(-self.margin(stump, i)) for i, w in zip(member.rows, member.weights)]
        total = sum(weights)
        member.weights = [weight / total for weight in weights]

    def boost(self, rows, n_rounds):
        member = self.start(rows)
        for _ in range(n_rounds):
            member.stumps.append(best_stump(*self.data(member), self.text))
            self.reweight(member)
        return member

    def wclb(self, subsets, n_rounds, collaboration_rate, n_exchanges, max_drift):
        members = [self.start(rows) for rows in subsets]
        starts = [sum(self.y[i] > 0 for i in member.rows) for member in members]
        period = floor(1 / collaboration_rate + 0.5) if collaboration_rate else 0
        for t in range(1, n_rounds + 1):
            for member in members:
                member.stumps.append(best_stump(*self.data(member), self.text))
            if period and t % period == 0:
                snapshot = [list(member.rows) for member in members]
                self.successes += min(
                    self.exchange(t, j, member, snapshot, n_exchanges, starts[j], max_drift)
                    for j, member in enumerate(members)
                )
            for member in members:
                self.reweight(member)
        return members

    def exchange(self, t, j, member, snapshot, n_exchanges, start, max_drift):
        stump, refilled, size = member.stumps[-1], [], len(member.rows)

        def guard_allows(slot, row):
            after = sum(self.y[row if s == slot else i] > 0 for s, i in enumerate(member.rows))
            loses_a_class = after in (0, size) and after != start
            near = abs(after - start) <= max(1, max_drift * min(start, size - start)) + TOL
            return near and not loses_a_class

        for _ in range(n_exchanges):
            margins = {s: self.margin(stump, i) for s, i in enumerate(member.rows)}
            margins = {s: m for s, m in margins.items() if m > TOL and s not in refilled}
            if not margins:
                break
            least = min(margins.values())
            slot = next(s for s, m in margins.items() if m <= least + TOL)
            offers = (
                (k, row)
                for k, rows in enumerate(snapshot)
                for row in rows
                if k != j
                and row not in member.rows
                and self.margin(stump, row) > margins[slot] + TOL
                and (max_drift is None or guard_allows(slot, row))
            )
            if (offer := next(offers, None)) is None:
                break
            self.swaps.append((t, j, offer[0], slot, member.rows[slot], offer[1]))
            member.rows[slot] = offer[1]
            refilled.append(slot)
        if refilled:
            data = self.data(member)
            rival = best_stump(*data, self.text, [self.X[member.rows[s]] for s in refilled])
            if rival and error_of(rival, *data) < error_of(stump, *data) - TOL:
                member.stumps[-1] = rival
        return len(refilled)

    def clipped_loss(self, member, loss_on):
        rows = member.rows if loss_on == "subset" else range(len(self.y))
        losses = [np.clip(1 - self.margin(member, i) / len(member.stumps), 0, 1) for i in rows]
        return np.average(losses, weights=[self.weights[i] for i in rows])

    def offers(self, member, other):
        slots = [s for s, i in enumerate(member.rows) if i not in other.rows]
        return sorted(slots, key=lambda s: rounded(self.margin(member, member.rows[s])))

    def sclb(self, subsets, n_rounds, n_exchanges, loss_on):
        members = [self.boost(rows, n_rounds) for rows in subsets]
        self.stages = [members[:1]]
        for j in range(1, len(members)):
            for k in range(j - 1, -1, -1):
                pair = members[j], members[k]
                members[j], members[k] = self.best_pair(*pair, n_rounds, n_exchanges, loss_on)
            self.stages.append(members[: j + 1])
        return members

    def best_pair(self, a, b, n_rounds, n_exchanges, loss_on):
        from_a, from_b = self.offers(a, b), self.offers(b, a)
        n = min(n_exchanges, len(from_a), len(from_b))
        best, best_distance, best_size = (a, b), 0.0, 0
        for m in range(1, n + 1):
            for slots_a in combinations(from_a[:n], m):
                for slots_b in combinations(from_b[:n], m):
                    rows_a, rows_b = list(a.rows), list(b.rows)
                    for s, t in zip(slots_a, slots_b):
                        rows_a[s], rows_b[t] = rows_b[t], rows_a[s]
                    probe = self.boost(rows_a, n_rounds), self.boost(rows_b, n_rounds)
                    gains = [
                        self.clipped_loss(old, loss_on) - self.clipped_loss(new, loss_on)
                        for old, new in zip((a, b), probe)
                    ]
                    if min(gains) >= -TOL and hypot(*gains) > best_distance + 2 * TOL:
                        best, best_distance, best_size = probe, hypot(*gains), m
        self.successes += best_size
        return best

    def decision(self, members, X=None):
        return np.array([2 * np.mean([member(row) for member in members]) for row in X or self.X])
