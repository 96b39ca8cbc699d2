"""Whether the rows support a term. Evidence is the log of a Bayes factor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from collaboost._arrays import Floats
from collaboost._solver.inverses import times
from collaboost._solver.posterior import Posterior, SmoothTerm
from collaboost._solver.sums import times_counted
from collaboost._solver.tables import Table

SIGNAL_TO_NOISE = 2.0 ** np.arange(-1, 24, 2)[:, None]
# Beyond the odds against it, a curve needs this much. The more rows there are, the less a faint
# one adds, so it needs 1 more for each so much of the loss, up to a limit.
CURVE_EVIDENCE, LOSS_PER_EVIDENCE, MOST_CURVE_EVIDENCE = 0.45, 500, 3.0
# A column with this much evidence by itself is no noise, and nor is one in a pair. Its curve
# stays unless the others say it all.
PROOF, LEAST_WITH_PROOF, PROOF_FOR_PAIRS = 1.5, -1.0, 1.0
# Once pairs have gained this share of the loss, one more of columns that are no noise is no
# surprise, and needs only the least.
ABUNDANT_PAIRS, PAIR_EVIDENCE, LEAST_PAIR_EVIDENCE = 0.005, 1.4, 0.1
# The clarity of a table without noise. Its curves leave few residuals to show a pair, so there the
# surprise is at most the one for proven columns, and may fall to the other for the rest.
RULED, MOST_RULED_SURPRISE, LEAST_RULED_SURPRISE = 5, 0.3, 0.05
MOST_FAINT_PAIR_EVIDENCE = 2.0  # as for curves, unless the table has little noise
# A term must lower the loss by this share for each cell that it is likely to take.
LOSS_SHARE = 5e-5


class Support(NamedTuple):
    fit: float  # what the objective would rise by without the term, as a log-likelihood
    evidence: float


def rough_evidence(
    gradients: Floats, hessians: Floats, dispersion: float, n_counted: int = 1
) -> Floats:
    """For each of some sets of functions, which are taken to be independent, under the prior
    variance that suits the set best."""
    squares = np.square(gradients).reshape(len(gradients), 1, -1) / dispersion
    hessians = hessians.reshape(squares.shape)
    variances = SIGNAL_TO_NOISE / (hessians.sum(axis=2, keepdims=True) + 1e-100)
    ratios = variances * hessians
    fits = variances * squares / (1 + ratios) - np.log1p(ratios) / n_counted
    return np.asarray(fits.sum(axis=2).max(axis=1) / 2)


def support(posterior: Posterior, term: SmoothTerm, means: Floats, inverses: Floats) -> Support:
    """By Savage and Dickey's ratio, less a charge for the variances learnt to suit it."""
    fit, narrowing = 0.0, -len(inverses) * (term.log_variances @ term.sizes) / 2
    # Its own prior mean came from the rows, and is no evidence.
    means = means - times(inverses, term.dispersion / term.variances[:, None] * term.prior_mean)
    for own, inverse in zip(means.T, inverses):
        factor, solved, _ = lapack.dposv(term.dispersion * inverse, own)
        fit += float(own @ solved) / 2
        narrowing += np.log(factor.diagonal().clip(1e-300)).sum()
    # Curves also meet rows whose doubt is spread over more classes, and noise would get in.
    counted = times_counted(len(inverses))
    kinds, narrowing = (
        term.kinds,
        narrowing / (counted if len(term.table) == 2 else np.sqrt(counted)),
    )
    away = (term.log_variances - posterior.log_variances[kinds]) / posterior.spreads[kinds]
    # A pair can bend to a few wild rows, and their residuals then no longer show it.
    excess = term.first_excess * posterior.dispersion / term.dispersion
    sure_fit = fit / max(1.0, excess) if len(term.table) == 2 else fit
    return Support(fit, sure_fit + float(narrowing - away @ away / 2))


class Selection:
    """The evidence that each term of a posterior has, and that it needs."""

    def __init__(self, posterior: Posterior, n_columns: int, n_pairs: int, surprise: float) -> None:
        """The counts are of all that the terms were picked from.

        `surprise` is the last selection's, from 1 to 0. It never rises: a batch of new pairs
        dilutes each one's evidence, and all would then be dropped together.
        """
        self.posterior, self.n_columns, self.n_pairs = posterior, n_columns, max(n_pairs, 1)
        self.supports = {
            term: support(posterior, term, term.coefficients, posterior.inverses.among(own))
            for term, own in posterior
        }
        proofs = {1: PROOF_FOR_PAIRS, 2: np.log(self.n_pairs)}
        self.proven = {
            column.index
            for term, found in self.supports.items()
            if max(term.own_evidence, found.evidence) > proofs[len(term.table)]
            for column in term.table
        }
        pairs = sorted(s.evidence for term, s in self.supports.items() if len(term.table) == 2)
        gain = sum(max(0.0, each - proofs[2]) for each in pairs[:-1])
        abundance = gain / max(ABUNDANT_PAIRS * posterior.loss, 1e-9)
        self.surprise = min(surprise, max(0.0, 1 - abundance))
        self.pair_odds = float(np.log(self.n_pairs / np.sqrt(max(len(pairs), 1))))

    def pair_bar(self, table: Table) -> float:
        """The evidence that a pair needs."""
        is_proven = all(column.index in self.proven for column in table)
        posterior, least, most = self.posterior, float(not is_proven), 1.0
        if posterior.sums.has_known_dispersion and posterior.clarity > RULED:
            least, most = (0, MOST_RULED_SURPRISE) if is_proven else (LEAST_RULED_SURPRISE, 1)
        surprise = min(max(self.surprise, least), most)
        faint = min(posterior.loss / LOSS_PER_EVIDENCE, MOST_FAINT_PAIR_EVIDENCE)
        faint /= max(posterior.explained / 2, 1)
        return LEAST_PAIR_EVIDENCE + faint + surprise * (PAIR_EVIDENCE + self.pair_odds)

    def _curve_bar(self, term: SmoothTerm, left: Sequence[SmoothTerm]) -> float:
        n_kept = sum(len(each.table) == 1 for each in left)
        odds = max(0.0, float(np.log((self.n_columns - n_kept + 1) / n_kept)))
        paired = (c.index for each in left if len(each.table) == 2 for c in each.table)
        if term.own_evidence > PROOF + odds or term.table[0].index in paired:
            return LEAST_WITH_PROOF
        needed = CURVE_EVIDENCE + self.posterior.loss / LOSS_PER_EVIDENCE
        odds += np.log(term.table[0].n_values) if term.jumps else 0  # Its place was searched for.
        return odds + min(needed, MOST_CURVE_EVIDENCE)

    def _margin(self, term: SmoothTerm, found: Support, left: Sequence[SmoothTerm]) -> float:
        is_curve = len(term.table) == 1
        n_cells = 2 if is_curve else max(4, term.freedom.sum() / term.coefficients.shape[1])
        bar = self._curve_bar(term, left) if is_curve else self.pair_bar(term.table)
        if bar != LEAST_WITH_PROOF:
            term.chance_fit = found.fit * float(expit(bar - found.evidence))
        return min(found.evidence - bar, found.fit - LOSS_SHARE * self.posterior.loss * n_cells)

    def weak_terms(self, with_curves: bool) -> list[SmoothTerm]:
        """Those that fall short, taken out one by one from the weakest.

        Of two columns that repeat each other both look weak, and one is strong once the other goes.
        """
        posterior, left = self.posterior, list(self.posterior.terms)
        margins = {
            term: self._margin(term, found, left)
            for term, found in self.supports.items()
            if not term.is_required and (with_curves or len(term.table) == 2)
        }
        doubtful = sorted((term for term in margins if margins[term] < 0), key=margins.__getitem__)
        if not doubtful:
            return []
        places = dict(iter(posterior))
        functions = np.r_[tuple(places[term] for term in doubtful)]
        means = posterior.coefficients[functions]
        inverses = posterior.inverses.among(functions)
        for term in doubtful:
            own, later = slice(len(term.coefficients)), slice(len(term.coefficients), None)
            found = support(posterior, term, means[own], inverses[:, own, own])
            if self._margin(term, found, left) < 0:  # The later ones are judged without it.
                links = inverses[:, own, later]
                slopes = np.linalg.solve(inverses[:, own, own], links).swapaxes(1, 2)
                means[later] -= times(slopes, means[own])
                inverses[:, later, later] -= slopes @ links
                left.remove(term)
            means, inverses = means[later], inverses[:, later, later]
        return [term for term in doubtful if term not in left]
