"""Fitting the smooth model: add what the residuals suggest, fit, and drop what lacks evidence."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.threads import ONE_THREAD, ThreadPool
from collaboost._solver.basis import (
    PRODUCT_BLOCKS,
    Block,
    Kind,
    curve_blocks,
    jumps,
    pair_blocks,
    plainest_block,
    side_of,
)
from collaboost._solver.evidence import Selection
from collaboost._solver.posterior import VARIANCE_STEPS, Posterior, SmoothTerm
from collaboost._solver.residuals import (
    JUMP_EVIDENCE,
    block_evidence,
    find_jumps,
    marginal_effect,
    pair_evidence,
)
from collaboost._solver.sums import CellSums, Scores, Sums
from collaboost._solver.tables import Column, Table

GROWING_ROUNDS, MOST_ROUNDS = 7, 30
SETTLED = 2.0  # a change in the log-likelihood, to which a large model adds more
MOST_FUNCTIONS, MOST_ENTRIES = 1600, 1.2e7  # the second in the matrices of all outputs
UNDERSMOOTHING, STRATUM_WIDENING = 4, 30  # times the variances
REQUIRED_VARIANCE = 4.0  # It shrinks next to nothing, yet a level without events stays finite.
# A term gets finer functions once the rows decide this share of its finest.
USED_SHARE = 0.3
# A pair is tried this often, and once more below so many rows, where a round is cheap.
MOST_TRIES, FEW_ROWS = 2, 5000
# A pair is tried if its rough evidence comes within this margin of this share of its bar.
PROPOSAL_SHARE, PROPOSAL_MARGIN = 0.5, 1.2


@dataclass(frozen=True, kw_only=True)
class Candidates:
    columns: list[Column]  # the likeliest first
    pairs: list[Table]
    pairs_are_required: bool
    n_columns: int  # that these were picked from
    n_pairs: int  # likewise
    least_observations: float
    clarity: float  # a constant's loss over that of the model that proposed them


def fit_smooth(
    sums: Sums, candidates: Candidates, threads: ThreadPool, keeps_weak_curves: bool
) -> Posterior:
    growth = Growth(sums, candidates, threads)
    growth.settle()
    if not keeps_weak_curves:
        growth.drop_weak_curves()
    return growth.posterior


def undersmooth(posterior: Posterior) -> None:
    """For confidence intervals: a prior shrinks effects, and no spread shows that bias."""
    for term in posterior.terms:
        if len(term.table) == 1 and Kind.FINE not in term.kinds:
            for block in islice(term.unused, 1):
                term.add(block, term.log_variances[term.finest])
        term.prior_mean = np.zeros_like(term.prior_mean)
        term.log_variances = term.log_variances + np.log(UNDERSMOOTHING)
    posterior.ridge_share = 0.0
    posterior.settle()


class Growth:
    """It starts with every candidate curve, in its plainest functions."""

    def __init__(
        self, sums: Sums, candidates: Candidates, threads: ThreadPool = ONE_THREAD
    ) -> None:
        self.sums, self.candidates = sums, candidates
        self.posterior = Posterior(sums, threads, candidates.clarity)
        self.tries, self.side_of = Counter[Table](), cache(side_of)
        self.surprise = 1.0
        # Each curve's first blocks, and the sums and the dispersion under a constant.
        self.alone: dict[SmoothTerm, tuple[list[Block], CellSums, float]] = {}
        self._start()

    def _start(self) -> None:
        posterior, columns = self.posterior, self.candidates.columns
        posterior.update(0)
        if strata := [column for column in columns if column.is_stratum]:
            self.add_curves(strata)  # The other columns are then judged within the strata.
            posterior.settle()
        self.add_curves([column for column in columns if not column.is_stratum])
        self.change = posterior.update(VARIANCE_STEPS + 1)
        self.weigh_alone()
        for _ in range(MOST_ROUNDS):  # Residuals say nothing of what lacks until the fit is near.
            if not posterior.was_far:
                break
            self.change = posterior.update()

    def offer(self, pairs: list[Table], n_pairs: int) -> None:
        """Other candidates, once the sums can tell more than they could."""
        self.candidates = replace(self.candidates, pairs=pairs, n_pairs=n_pairs)
        self.change = self.posterior.update()

    def settle(self) -> None:
        """Grow and fit until nothing changes."""
        posterior, has_new_terms = self.posterior, True
        selection = self.selection() if self.candidates.pairs or self.tries else None
        for number in range(MOST_ROUNDS):
            is_settled = self.change < SETTLED * (1 + posterior.freedom / 50)
            before, n_before = set(posterior.terms), posterior.n_functions
            if number < GROWING_ROUNDS and (has_new_terms or not is_settled):
                scores = posterior.scores
                self.refine(scores)
                if selection is not None:
                    self.add_pairs(scores, selection)
            if posterior.n_functions > n_before or not is_settled:
                self.change = posterior.update()
                if selection is not None:
                    selection = self.drop_weak_pairs()
            has_new_terms = not before.issuperset(posterior.terms)
            if is_settled and not has_new_terms and posterior.n_functions <= n_before:
                break

    def drop_weak_pairs(self) -> Selection:
        """It returns the selection that the next pairs are proposed by."""
        selection = self.selection()
        if weak := selection.weak_terms(with_curves=False):
            self.posterior.remove(weak)
            if self.surprise:  # It may fall, now that they no longer dilute the others.
                return self.selection()
        return selection

    def drop_weak_curves(self) -> None:
        """They are judged last, since pairs may have lowered the noise."""
        while weak := self.selection().weak_terms(with_curves=True):
            self.posterior.remove(weak)
            self.posterior.update(1)

    def selection(self) -> Selection:
        counts = self.candidates.n_columns, self.candidates.n_pairs
        selection = Selection(self.posterior, *counts, self.surprise)
        self.surprise = selection.surprise
        return selection

    @property
    def room(self) -> float:
        """For more functions. A fit takes the cube of their number, for each output."""
        posterior, n_outputs = self.posterior, self.sums.n_outputs
        by_time, by_memory = MOST_FUNCTIONS / n_outputs**0.2, np.sqrt(MOST_ENTRIES / n_outputs)
        most = min(by_time, by_memory, 600 + posterior.noise.n_rows / n_outputs)
        return float(most - posterior.n_functions)

    def _extend(self, term: SmoothTerm, n_blocks: int) -> None:
        for block in islice(term.unused, n_blocks):
            is_finer = block.kind == Kind.FINE
            start = self.posterior.log_variances[block.kind]
            term.add(block, term.log_variances[term.finest] if is_finer else start)

    def add_curves(self, columns: list[Column]) -> None:
        """Where there is no room for every column's bends, the less likely start as lines."""
        posterior, whole_room = self.posterior, self.room
        tables: list[Table] = [(column,) for column in columns]
        dispersion = posterior.dispersion
        if not self.sums.has_known_dispersion:
            dispersion = max(dispersion, posterior.noise.squares / posterior.noise.hessian)
        for table, sums in zip(tables, self.sums.by_cell(posterior.scores, tables)):
            blocks = list(curve_blocks(*table))
            has_room = self.room >= -whole_room * (not table[0].is_ordered)
            if not blocks or not (has_room or table[0].is_required):
                continue
            term = SmoothTerm(table, self.sums.n_outputs, blocks)
            if table[0].is_required:
                term.is_required, term.n_fixed = True, 1
                term.add(plainest_block(*table), np.log(REQUIRED_VARIANCE))
            is_roomy = self.room - 3 * (len(tables) - len(posterior.terms)) > whole_room / 3
            kinds = (Kind.LEVELS, Kind.SEASON, Kind.LINE, *(Kind.SPIKE, Kind.BEND) * is_roomy)
            first = [block for block in blocks if block.kind in kinds]
            self._extend(term, len(first))
            if table[0].is_stratum:  # Under a wide prior, no other column stands in for it.
                term.is_required = True
                term.log_variances += np.log(STRATUM_WIDENING)
            self.alone[term] = first, sums, dispersion
            term.marginal = marginal_effect(term, sums, dispersion)
            posterior.terms.append(term)

    def weigh_alone(self) -> None:
        """After the first fit, which shows how far a term's rows are alike within groups."""
        for term, (blocks, sums, dispersion) in self.alone.items():
            term.own_evidence = max(
                block_evidence(
                    functions[:, :1] if kind == Kind.LINE else functions,
                    sums,
                    dispersion * term.first_excess,
                )
                for kind, functions in blocks
            )

    def refine(self, scores: Scores) -> None:
        posterior, least = self.posterior, self.candidates.least_observations
        curves = [term for term in posterior.terms if len(term.table) == 1]
        found = self.sums.by_cell(scores, [term.table for term in curves])
        residuals, room = dict(zip(curves, found)), self.room
        for term in sorted(posterior.terms, key=_share_used, reverse=True):
            if room <= 0:
                break
            n_before, finest = len(term.coefficients), term.finest
            n_blocks = int(_share_used(term) > USED_SHARE and 2 * term.sizes[finest] < room)
            if (sums := residuals.get(term)) is not None and term.table[0].is_ordered:
                unused = list(term.unused)
                term.unused = iter(unused)
                for number, block in enumerate(unused, 1):  # It may have fast waves alone.
                    if block_evidence(block.functions, sums, term.dispersion) > JUMP_EVIDENCE:
                        n_blocks = number
                if len(lasts := find_jumps(term, sums, least)):
                    term.add(jumps(term.table[0], lasts), posterior.log_variances[Kind.JUMP])
                    term.jumps += lasts.tolist()
            self._extend(term, n_blocks)
            room -= len(term.coefficients) - n_before

    def add_pairs(self, scores: Scores, selection: Selection) -> None:
        posterior, are_required = self.posterior, self.candidates.pairs_are_required
        present = {term.table for term in posterior.terms}
        waiting = [t for t in self.candidates.pairs if t not in present]
        most_tries = MOST_TRIES + (posterior.noise.n_rows < FEW_ROWS)
        waiting = [table for table in waiting if self.tries[table] < most_tries]
        n_fitting = max(2, int(self.room / 1.5 / PRODUCT_BLOCKS[2]))
        if waiting and not are_required:
            margins = self._margins(scores, waiting, selection)
            n_added = min(int((margins > 0).sum()), n_fitting)
            waiting = [waiting[index] for index in np.argsort(-margins, kind="stable")[:n_added]]
        for number, table in enumerate(waiting):
            self.tries[table] += 1
            term = SmoothTerm(table, self.sums.n_outputs, pair_blocks(*map(self.side_of, table)))
            term.is_required = are_required
            self._extend(term, 2 if number < n_fitting else 1)
            if term.kinds:
                posterior.terms.append(term)

    def _margins(self, scores: Scores, pairs: list[Table], selection: Selection) -> Floats:
        """A rough test, which is kinder than the one that follows the fit."""
        sides = [(self.side_of(down), self.side_of(across)) for down, across in pairs]
        evidence = pair_evidence(sides, self.sums.by_cell(scores, pairs), self.posterior.dispersion)
        bars = [PROPOSAL_SHARE * selection.pair_bar(table) + self.tries[table] for table in pairs]
        return np.subtract(evidence, bars) + PROPOSAL_MARGIN


def _share_used(term: SmoothTerm) -> float:
    finest = term.finest
    return float(term.freedom[finest] / term.sizes[finest] / term.coefficients.shape[1])
