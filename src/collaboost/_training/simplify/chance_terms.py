"""Leaving out the weak terms that only fit noise, before anything is fitted to them."""

from collections.abc import Callable

import numpy as np

from collaboost._arrays import Booleans, Floats
from collaboost._engine.newton.row_scores import pool_members
from collaboost._losses.base import Loss
from collaboost._training.newton.member_tables import (
    MemberTable,
    end_to_end,
    member_scores,
    term_codes,
)
from collaboost._training.simplify.sample import RowSample

SHARES_DROPPED = (0.5, 0.7, 0.85, 0.95)
# They go only if the out-of-bag rows gain this much log-likelihood by it.
LEAST_EVIDENCE = 2.0


def without_chance_terms(
    tables: list[MemberTable],
    intercepts: Floats,
    sample: RowSample,
    loss: Loss,
    evidence_of: Callable[[float], float],
    pairs_stay: bool,
) -> list[MemberTable]:
    """Each member drops the terms that are weak in its own model, so its out-of-bag rows are a
    fair test of that. `evidence_of` turns a fall in the mean loss into a log-likelihood."""
    sample = sample.take(np.flatnonzero(sample.out_of_bag))
    if len(sample.weights) == 0 or len(tables) < 3:
        return tables
    starts, values = end_to_end(tables, loss.n_outputs)
    shares = np.concatenate([table.counts.ravel() / table.counts.sum() for table in tables])[
        :, None, None
    ]
    means, sizes = np.add.reduceat(shares * values, starts[:-1]), np.diff(starts)
    centred = values - means.repeat(sizes, axis=0)
    strengths = np.add.reduceat(shares * centred**2, starts[:-1]).sum(axis=1)  # terms × members
    may_go = np.array([len(table.columns) == 1 or not pairs_stay for table in tables])[:, None]
    codes = term_codes(tables, sample.codes)

    def mean_loss(is_weak: Booleans) -> float:
        kept = values - centred * is_weak.repeat(sizes, axis=0)[:, None]
        scores = pool_members(member_scores(codes, starts, kept, intercepts), sample.out_of_bag)
        return float(
            np.average(loss.deviance(sample.start + scores, sample.target), weights=sample.weights)
        )

    best = np.zeros(strengths.shape, bool)
    whole = least = mean_loss(best)
    for bound in np.quantile(strengths, SHARES_DROPPED):
        found = mean_loss(is_weak := may_go & (strengths < bound))
        if evidence_of(found - least) > LEAST_EVIDENCE:
            break
        if found < least:
            best, least = is_weak, found
    if evidence_of(whole - least) < LEAST_EVIDENCE:
        return tables
    values = values - centred * best.repeat(sizes, axis=0)[:, None]
    return [
        table._replace(values=own.reshape(*table.counts.shape, *own.shape[1:]))
        for table, own in zip(tables, np.split(values, starts[1:-1]))
    ]
