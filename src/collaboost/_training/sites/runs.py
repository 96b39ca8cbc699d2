"""A site's runs: sets of a column's bins, each with enough of its rows to be spoken of."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._losses.coarse_quality import spaced

EMPTY = -1


def runs_of(feature: Feature, counts: Floats, least: int) -> Integers:
    """Each bin's run, from the site's rows in each bin.

    Neighbouring bins of numbers join until they have `least` rows. Thin levels, codes and missing
    values join each other, and then the largest run if they must. Empty levels join them too, so
    that nobody can tell which are thin.
    """
    n_ordered = 0 if feature.kind == "categorical" else len(feature.cuts) + 1
    runs, pool = np.arange(len(counts)), len(counts)
    if counts[:n_ordered].sum() >= least:
        is_first = spaced(np.append(0, np.cumsum(counts[:n_ordered])), least)[:-1]
        runs[:n_ordered] = np.cumsum(is_first) - 1
    sizes = np.bincount(runs, counts)
    is_thin = sizes[runs] < least
    n_thin = counts[is_thin].sum()
    runs[is_thin] = EMPTY if n_thin == 0 else pool if n_thin >= least else sizes.argmax()
    runs[-1] = runs[-1] if counts[-1] else EMPTY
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
    def shares(self) -> Floats:
        """By run."""
        return np.bincount(self.runs + 1, self.weights)[1:] / self.weights.sum()


def shared_out(runs: Integers, rows: Floats, weights: Floats, guess: Floats) -> SiteColumn:
    """Within a run, bins have rows in proportion to the `guess`."""
    guess = (guess + 1e-9) * (runs != EMPTY)
    shares = guess / np.bincount(runs + 1, guess).clip(1e-300)[runs + 1]
    return SiteColumn(runs, shares * rows[runs], shares * weights[runs])
