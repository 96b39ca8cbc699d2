"""The paper's two bounds on the generalisation error, in logarithms."""

from dataclasses import dataclass
from math import inf, log, sqrt

import numpy as np
from scipy.special import logsumexp

from collaboost._checks import check_count, check_share


@dataclass(frozen=True)
class Bound:
    """An upper bound on the expected loss.

    Attributes
    ----------
    log10 : float
        Its common logarithm, which is finite even where the bound overflows a double.
    vacuous : bool
        Whether it says no more than that the loss is at most its own maximum.
    confidence : float
        The least probability with which it holds, given the stability that went in.

    Examples
    --------
    >>> print(Bound(log10=400.0, vacuous=True, confidence=0.95))
    10^400.0, which is vacuous
    """

    log10: float
    vacuous: bool
    confidence: float

    @property
    def value(self) -> float:
        """The bound itself, or infinity if it overflows a double."""
        return 10**self.log10 if self.log10 < 308 else inf

    def __str__(self) -> str:
        size = f"{self.value:.3g}" if self.log10 < 4 else f"10^{self.log10:.1f}"
        return (
            f"{size}, which is vacuous"
            if self.vacuous
            else f"{size}, with confidence {self.confidence:.3g}"
        )


def _check(n_rows: int, subsample: float, delta: float, **sizes: float) -> None:
    check_count("n_rows", n_rows, 1)
    check_share("subsample", subsample, zero=False)
    check_share("delta", delta, zero=False)
    for name, size in sizes.items():
        check_share(name, size, zero=True, most=inf)


def _bound(
    fixed: float, log_beta: float, factor: float, largest: float, confidence: float
) -> Bound:
    total = float(np.logaddexp(log(fixed) if fixed else -inf, log_beta + log(factor)))
    return Bound(total / log(10), total >= log(largest) or confidence <= 0, max(confidence, 0.0))


def bound_s6(
    *,
    empirical_loss: float,
    weak_stability: float,
    weakness: float,
    n_rows: int,
    subsample: float,
    n_rounds: int,
    delta: float = 0.05,
    lipschitz: float = 1.0,
    largest_loss: float = 1.0,
) -> Bound:
    """Theorem S6, from a stump's pointwise stability β_w and its weakness Weak_D(A).

    A member's stability (Lemma S3) is taken on its own p = ηN rows. The paper writes δ for two
    chances of failure: `delta` is the bound's own, and Lemma S3's exp(−p ε² / 2) comes off the
    confidence as well.

    Examples
    --------
    >>> bound_s6(empirical_loss=0.1, weak_stability=0.001, weakness=0.25, n_rows=600,
    ...          subsample=0.5, n_rounds=100).vacuous
    True
    """
    _check(n_rows, subsample, delta, empirical_loss=empirical_loss, weak_stability=weak_stability)
    check_count("n_rounds", n_rounds, 1)
    check_share("weakness", weakness, zero=False)
    check_share("lipschitz", lipschitz, zero=False, most=inf)
    check_share("largest_loss", largest_loss, zero=False, most=inf)
    p, epsilon, t = subsample * n_rows, weakness / 2, np.arange(1.0, n_rounds + 1)
    terms = (t**2 + 1) * log(2) + t * log(p * weak_stability / 2 + 4) - (2 * t - 1) * log(epsilon)
    log_beta = log(2 / p) + float(logsumexp(terms))
    root = sqrt(log(1 / delta) / (2 * n_rows))
    confidence = 1 - delta - float(np.exp(-p * epsilon**2 / 2))
    factor = lipschitz * (2 * subsample + 4 * p * root)
    return _bound(empirical_loss + largest_loss * root, log_beta, factor, largest_loss, confidence)


def bound_s9(
    *, empirical_loss: float, stability: float, n_rows: int, subsample: float, delta: float = 0.05
) -> Bound:
    """Theorem S9, from the ensemble's training loss ℓ_T and one member's stability in it.

    With a measured `stability` the result is an estimate, not a guarantee.

    Examples
    --------
    >>> print(bound_s9(empirical_loss=0.1, stability=1e-6, n_rows=10_000, subsample=0.5))
    0.113, with confidence 0.95
    """
    _check(n_rows, subsample, delta, empirical_loss=empirical_loss, stability=stability)
    root = sqrt(log(1 / delta) / (2 * n_rows))
    factor = 4 * subsample + 8 * subsample * n_rows * root
    return _bound(
        empirical_loss + root, log(stability) if stability else -inf, factor, 1, 1 - delta
    )
