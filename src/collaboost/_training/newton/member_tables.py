"""Trained terms as each member has them, and the members' scores from those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import aligned_empty
from collaboost._engine.newton.row_scores import add_tables
from collaboost._losses.derivatives import N_MEMBERS


class MemberTable(NamedTuple):
    """A trained term, before the members are averaged. Its cells end at the missing ones."""

    columns: tuple[int, ...]
    places: tuple[Integers, ...]  # for each column, the position of each of its cells
    values: Floats  # cells (× cells) × outputs × members
    counts: Floats


def term_codes(tables: Sequence[MemberTable], codes: Integers) -> Integers:
    """Terms × rows: each row's cell in each table."""
    is_large = any(table.counts.size > 1 << 16 for table in tables)
    found = np.empty((len(tables), codes.shape[1]), np.uint32 if is_large else np.uint16)
    coarse: dict[int, Integers] = {}
    for own, (columns, places, _, counts) in zip(found, tables):
        if len(columns) == 1:
            own[:] = codes[columns[0]]
            continue
        for column, each in zip(columns, places):
            if column not in coarse:
                coarse[column] = each.take(codes[column])
        np.add(coarse[columns[0]] * counts.shape[1], coarse[columns[1]], out=own)
    return found


def end_to_end(tables: Sequence[MemberTable], n_outputs: int) -> tuple[Integers, Floats]:
    """Where each table starts, and all their values as cells × outputs × 16 members.

    With several blocks, each of the 16 is the mean of one member from each block. A row that is
    out of that member's bag in its own block is out of them all.
    """
    flat = [table.values.reshape(table.counts.size, n_outputs, -1) for table in tables]
    values = np.concatenate(flat) if flat else np.empty((0, n_outputs, N_MEMBERS))
    return np.cumsum([0, *map(len, flat)]), mean_of_blocks(values)


def mean_of_blocks(values: Floats) -> Floats:
    if values.shape[-1] == N_MEMBERS:
        return values
    return np.asarray(values.reshape(*values.shape[:-1], -1, N_MEMBERS).mean(axis=-2))


def member_scores(codes: Integers, starts: Integers, values: Floats, intercepts: Floats) -> Floats:
    """Outputs × rows × members, from `term_codes`, `end_to_end` and the intercepts."""
    scores = aligned_empty((len(intercepts), codes.shape[1], N_MEMBERS), np.float32)
    scores[...] = intercepts[:, None]
    tables = np.ascontiguousarray(values.transpose(1, 0, 2), np.float32)
    add_tables(codes, 0, np.arange(len(codes)), starts, tables, scores)
    return scores
