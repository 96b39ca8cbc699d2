"""Subbagging and W-CLB on a cluster: teams train apart, and meet by offering a few rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from collaboost._collaboration import wclb
from collaboost._compute.jit import Array
from collaboost._compute.threads import ALONE
from collaboost._engine.gentle.booster import Team
from collaboost._engine.gentle.ensemble import Ensemble, Report, Swap
from collaboost._engine.gentle.stumps import LEFT, RIGHT, TOL, Stumps, score
from collaboost.dask._cluster import Cluster, Future, fork
from collaboost.dask._rows import Piece, Store, merged

FIRST_DEPTH, ROUNDS_PER_TASK = 32, 100


@dataclass
class Site:
    """A team, with only its own rows."""

    team: Team
    positions: Array
    first_member: int
    guards: dict[int, wclb.Guard]

    def __sizeof__(self) -> int:
        slots = sum(subset.nbytes for subset in self.team.subsets)
        return int(self.piece.__sizeof__() + self.team.loss.weights.nbytes + slots)

    @property
    def piece(self) -> Piece:
        return Piece(self.positions, self.team.rows)

    def forked(self) -> "Site":
        team = self.team
        # The weights are copied once, as they are aligned.
        shared = (
            self.positions,
            team.rows,
            team.rows.grid,
            team.loss.weights,
            *team.subsets,
            *team.history[:-1],
        )
        return fork(self, shared)


class Offer(NamedTuple):
    """A donor's first rows, in slot order, that might beat a receiver's weakest margin."""

    positions: Array
    is_all: bool


class OfferTooShortError(Exception):
    pass


def _start(piece: Piece, first_member: int, max_drift: float | None, *subsets: Array) -> Site:
    team = Team(piece.rows, list(map(piece.find, subsets)))
    guards = (wclb.Guard.of(slots, piece.rows.n_negative, max_drift) for slots in team.subsets)
    return Site(team, piece.positions, first_member, dict(enumerate(guards, first_member)))


def _advance(site: Site, n_rounds: int) -> Site:
    site = site.forked()
    site.team.train(n_rounds, ALONE)
    return site


def _standing_stumps(site: Site) -> list[Stumps]:
    return [site.team.history[-1].at([lane]) for lane in range(len(site.team.subsets))]


def _offer(site: Site, slots: Array, stump: Stumps, depth: int) -> tuple[Array, bool]:
    leaves = np.abs(stump.records["outputs"][0, [LEFT, RIGHT]])
    weakest, rows = leaves[leaves > TOL].min(initial=np.inf), site.team.rows
    column = rows.grid.codes[max(0, stump.records["column"][0])]
    alone = stump.at(slice(None))
    alone.records["column"] = 0
    seen, found = 0, slots[:0]
    while len(found) < depth and seen < len(slots) and leaves.max() > weakest:
        window = slots[seen : 8 * max(seen, depth)]
        margins = rows.labels(window) * score(alone, column[None, window].astype(np.uint32))
        seen, found = seen + len(window), np.append(found, window[margins > weakest])
    return found[:depth], len(found) < depth


def _make_offers(
    site: Site, stumps: list[Stumps], depth: int
) -> tuple[dict[tuple[int, int], Offer], Piece]:
    """By (receiver, donor), and the rows that they name."""
    offers, places = {}, []
    for donor, slots in enumerate(site.team.subsets, site.first_member):
        for receiver, stump in enumerate(stumps):
            own, is_all = _offer(site, slots, stump, depth)
            offers[receiver, donor] = Offer(site.positions[own], is_all)
            places.append(own)
    return offers, site.piece.take(np.unique(np.concatenate(places)))


def _meet(
    site: Site, n_exchanges: int, *made: tuple[dict[tuple[int, int], Offer], Piece]
) -> tuple[Site, list[Swap] | None]:
    """No swaps, but None, if a member ran through an offer that was cut short."""
    offers = {key: offer for some, _ in made for key, offer in some.items()}
    held = site.piece.take(np.flatnonzero(site.team.loss.weights.any(axis=1)))
    piece, site = merged(held, *(rows for _, rows in made)), site.forked()
    site.team.move_to(piece.rows, piece.find(site.positions))
    site.positions = piece.positions

    def donors(member: int) -> Iterator[tuple[int, Array]]:
        for donor in sorted(donor for receiver, donor in offers if receiver == member != donor):
            yield donor, piece.find(offers[member, donor].positions)
            if not offers[member, donor].is_all:
                raise OfferTooShortError

    try:
        swaps = wclb.collaborate(
            site.team, site.first_member, donors, site.guards, n_exchanges, ALONE
        )
    except OfferTooShortError:
        return site, None
    for swap in swaps:
        site.team.subsets[swap.member - site.first_member][swap.slot] = swap.row_in
    whole = piece.positions.item
    return site, [
        swap._replace(row_out=whole(swap.row_out), row_in=whole(swap.row_in)) for swap in swaps
    ]


def _results(site: Site) -> tuple[list[Array], list[Stumps]]:
    return [site.positions[slots] for slots in site.team.subsets], site.team.stumps_by_member()


def _meeting(
    cluster: Cluster, sites: list[Future], n_exchanges: int
) -> tuple[list[Future], list[Swap]]:
    standing = cluster.gather([cluster.submit(_standing_stumps, site) for site in sites])
    stumps, depth = [stump for some in standing for stump in some], FIRST_DEPTH * n_exchanges
    while True:
        offers = [cluster.submit(_make_offers, site, stumps, depth) for site in sites]
        met = [cluster.submit(_meet, site, n_exchanges, *offers) for site in sites]
        swaps = cluster.gather([cluster.item(each, 1) for each in met])
        if None not in swaps:
            return [cluster.item(each, 0) for each in met], [
                swap for some in swaps for swap in some
            ]
        depth *= 8


def train_teams(
    store: Store,
    subsets: Sequence[Future],
    team_size: int,
    n_rounds: int,
    rule: tuple[float, int, float | None],
    report: Report,
) -> Ensemble:
    """`rule` is W-CLB's rate, number of exchanges and guard."""
    cluster, (rate, n_exchanges, max_drift), swaps = store.cluster, rule, []
    teams = {
        first: subsets[first : first + team_size] for first in range(0, len(subsets), team_size)
    }
    sites = [
        cluster.submit(_start, store.rows_of(*own), first, max_drift, *own)
        for first, own in teams.items()
    ]
    meetings = wclb.collaboration_rounds(rate if n_exchanges else 0, n_rounds)
    for begun, done in pairwise(
        sorted({*range(0, n_rounds, ROUNDS_PER_TASK), *meetings, n_rounds})
    ):
        sites = [cluster.submit(_advance, site, done - begun) for site in sites]
        if done in meetings:
            sites, new = _meeting(cluster, sites, n_exchanges)
            swaps += new
        else:
            cluster.wait(sites)
        report(done, n_rounds)
    slots, stumps = zip(*cluster.gather([cluster.submit(_results, site) for site in sites]))
    return Ensemble(
        [s for some in slots for s in some], [s for some in stumps for s in some], swaps
    )
