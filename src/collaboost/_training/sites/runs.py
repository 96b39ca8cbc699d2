"""A site's runs: sets of a column's bins, each with enough of its rows to be spoken of."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._training.sites.thickness import Thickness

EMPTY = -1
FEW_RUNS = 8  # A column of numbers with no more has a function for each.
SHARING_STEPS, OWN_WEIGHT = 20, 0.3
NO_CHANCE = 10  # Rows that would be expected to have so many telling ones do not lack them by luck.


def _ordered_runs(counts: Floats, rule: Thickness) -> Integers:
    """Each run is thick. At first each has telling rows if any does, so a thin rest can join the
    last."""
    needed = [rule.least, rule.least_telling * bool(counts[1].any())]
    runs, run, held = np.empty(counts.shape[1], int), 0, np.zeros(2)
    for place, own in enumerate(counts.T):
        runs[place], held = run, held + own
        if (held >= needed).all():
            run, held = run + 1, np.zeros(2)
    return _with_zeros_apart(runs.clip(max=max(run - 1, 0)), counts, rule)


def _with_zeros_apart(runs: Integers, counts: Floats, rule: Thickness) -> Integers:
    """A long stretch with no telling row, at either end of a run, becomes a run of its own.
    Otherwise a flag that rules out any claim would have one run, and so no effect."""
    rate, starts = counts[1].sum() / max(counts[0].sum(), 1), np.diff(runs, prepend=0)
    for run in np.unique(runs[counts[1] > 0]):
        places = np.flatnonzero(runs == run)
        telling, rest = places[counts[1, places] > 0], counts[:, places].sum(axis=1)
        for start, is_end in (
            (telling[0], places < telling[0]),
            (telling[-1] + 1, places > telling[-1]),
        ):
            zeros = counts[:, places[is_end]].sum(axis=1)
            if zeros[0] * rate >= NO_CHANCE and rule.is_thick(zeros) & rule.is_thick(rest - zeros):
                starts[start], rest = 1, rest - zeros
    return np.cumsum(starts)


def runs_of(feature: Feature, codes: Integers, rule: Thickness) -> Integers:
    """Each bin's run, from each row's bin.

    Neighbouring bins of numbers join until they are thick. Thin levels, codes and missing values
    join each other, and then the largest run if they must. Empty levels join them too, which
    hides among them the ones that have a few rows.
    """
    n_ordered = 0 if feature.kind == "categorical" else len(feature.cuts) + 1
    by_bin = rule.counts(codes, feature.missing_cell + 1)
    counts, runs, pool = by_bin[0], np.arange(by_bin.shape[1]), by_bin.shape[1]
    runs[:n_ordered] = _ordered_runs(by_bin[:, :n_ordered], rule)
    sizes = rule.counts(runs[codes], pool)
    is_thick = rule.is_thick(sizes) & rule.is_thick(sizes.sum(axis=1))
    thin, is_thin = sizes[:, ~is_thick].sum(axis=1), ~is_thick[runs]
    is_host = is_thick & ((sizes[1] > 0) | (thin[1] == 0) | (thin[1] >= rule.least_telling))
    host = pool if rule.is_thick(thin) else (sizes[0] * is_host).argmax()
    runs[is_thin] = host if thin[0] else EMPTY
    for unnamed in (-1, -2) if feature.pools_levels else (-1,):  # missing values, and rare levels
        runs[unnamed] = runs[unnamed] if counts[unnamed] else EMPTY
    if n_ordered and not counts[:n_ordered].any():
        runs[:n_ordered] = EMPTY
    runs[runs != EMPTY] = np.unique(runs[runs != EMPTY], return_inverse=True)[1]
    return runs


class SiteColumn(NamedTuple):
    """What the coordinator knows of one column at one site."""

    runs: Integers  # by bin
    rows: Floats  # by bin: each run's rows, shared out by an estimate
    weights: Floats  # likewise

    @property
    def n_runs(self) -> int:
        return int(self.runs.max()) + 1

    def by_run(self, by_bin: Floats) -> Floats:
        """The weighted means of the columns of `by_bin`."""
        members = (self.runs == np.arange(self.n_runs)[:, None]) * self.weights
        return np.asarray(members @ by_bin / members.sum(axis=1, keepdims=True))

    @property
    def bin_shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum())

    @property
    def shares(self) -> Floats:
        """By run."""
        return np.asarray(np.bincount(self.runs + 1, self.weights)[1:] / self.weights.sum())


class RunSizes(NamedTuple):
    """What one site has said of one column."""

    runs: Integers  # by bin
    rows: Floats  # by run
    weights: Floats  # by run
    guess: Floats  # by bin, its rows as the site's own quantiles or names suggest
    most: Floats  # by bin, a bound on a guess from other sites

    def within_runs(self, guess: Floats) -> Floats:
        """By bin, its share of its run."""
        guess = (guess + 1e-9) * (self.runs != EMPTY)
        return np.asarray(guess / np.bincount(self.runs + 1, guess).clip(1e-300)[self.runs + 1])


def shared_out(sites: Sequence[RunSizes]) -> list[SiteColumn]:
    """Within a run, rows are spread partly as the site's own guess says, and partly as all sites'
    runs do together, by Turnbull's iteration."""
    pooled = 1 + np.sum([site.guess for site in sites], axis=0)
    for _ in range(SHARING_STEPS):
        usual = [(pooled * s.rows.sum() / pooled.sum()).clip(0, s.most) for s in sites]
        shares = [s.within_runs(own + OWN_WEIGHT * s.guess) for s, own in zip(sites, usual)]
        pooled = 1 + np.sum([own * s.rows[s.runs] for s, own in zip(sites, shares)], axis=0)
    return [
        SiteColumn(s.runs, own * s.rows[s.runs], own * s.weights[s.runs])
        for s, own in zip(sites, shares)
    ]
