"""How many cells each term of the smooth model is written in, and where."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._solver.basis import Kind, own_effect
from collaboost._solver.choices import Choices
from collaboost._solver.evidence import support
from collaboost._solver.posterior import Posterior, SmoothTerm

# A cell must lower the loss by this share. In a large model, the cells' prices add up to no more
# than about the second.
CELL_SHARE, MODEL_SHARE = 2.5e-4, 0.012
FULL_PRICE_SHARE = 1e-3  # In a full model, only limits and the least cell size take cells away.
HALVINGS = 16


class Limits(NamedTuple):
    max_cells: int
    max_terms: int

    def allow(self, n_cells: int, n_terms: int) -> bool:
        return n_cells <= self.max_cells and n_terms <= self.max_terms


NO_LIMIT = 1 << 40
UNLIMITED = Limits(NO_LIMIT, NO_LIMIT)


class Plan(NamedTuple):
    choices: list[Choices]
    price: float
    losses_by_size: dict[int, float]  # as log-likelihoods, over that of the smooth model
    is_limited: bool  # whether the limits took anything away


def plan_cells(smooth: Posterior, least: float, limits: Limits, is_small: bool) -> Plan:
    """It takes terms out of the `smooth` model until the limits can be met."""
    share = min(CELL_SHARE, MODEL_SHARE * smooth.sums.n_outputs / smooth.freedom)
    lowest = (1 if is_small else FULL_PRICE_SHARE) * share * max(smooth.loss, 10)
    choices = _all_choices(smooth, least, lowest, is_small)
    losses = _losses_by_size(smooth, choices, lowest)
    is_limited = not limits.allow(_size(choices, lowest), len(choices))
    while not limits.allow(_size(choices, price := lowest), len(choices)):
        fits = np.array(
            [np.inf if term.is_required else _fit(smooth, term, own) for term, own in smooth]
        )
        price = _price_within(choices, fits, lowest, limits.max_cells)
        worths = fits - _costs(choices, price)
        worths[[each.fewest_cells > limits.max_cells for each in choices]] = -np.inf
        if limits.allow(_size(choices, price), len(choices)):
            price = _price_within(choices, np.full(len(fits), np.inf), lowest, limits.max_cells)
            break
        # A few at a time, since those that stay take over from them.
        n_spare = max(int((worths <= 0).sum()), len(choices) - limits.max_terms)
        weakest = np.argsort(worths, kind="stable")[: max(1, n_spare // 3)]
        _remove(smooth, [smooth.terms[index] for index in weakest])
        smooth.settle()
        choices = _all_choices(smooth, least, lowest, is_small)
    return Plan(choices, price, losses, is_limited)


def _remove(smooth: Posterior, terms: list[SmoothTerm]) -> None:
    """A pair that has to stay takes over its columns' own effects."""
    smooth.remove(terms)
    gone = {term.table[0].index for term in terms if len(term.table) == 1}
    for pair in (term for term in smooth.terms if term.is_required and len(term.table) == 2):
        for along in (along for along, column in enumerate(pair.table) if column.index in gone):
            pair.add(own_effect(pair.table, along), smooth.log_variances[Kind.LINE])


def _fit(smooth: Posterior, term: SmoothTerm, own: slice) -> float:
    return support(smooth, term, term.coefficients, smooth.inverses.among(own)).fit


def _all_choices(smooth: Posterior, least: float, price: float, is_small: bool) -> list[Choices]:
    """A term goes if no two of its cells could have enough observations."""
    found = smooth.sums.by_cell(smooth.scores, [term.table for term in smooth.terms])
    tries_plain = is_small and smooth.separation == 1
    choices = smooth.threads.map(
        lambda each: Choices(*each, least, price, tries_plain),
        list(zip(smooth.terms, found)),
        sum(term.basis.size for term in smooth.terms),
    )
    if impossible := [each.term for each in choices if not each.is_possible]:
        smooth.remove(impossible)
        return _all_choices(smooth, least, price, is_small)
    return choices


def _size(choices: Sequence[Choices], price: float) -> int:
    return sum(int(each.cells[each.best(price)]) for each in choices)


def _costs(choices: Sequence[Choices], price: float) -> Floats:
    return np.array([(each.errors + price * each.cells).min() for each in choices])


def _price_within(choices: Sequence[Choices], fits: Floats, low: float, max_cells: int) -> float:
    """The lowest at which the terms that pay for their cells have no more than `max_cells`."""
    errors = (each.errors[np.isfinite(each.errors)].max() for each in choices)
    high = low + 2 * max(*errors, fits[np.isfinite(fits)].max(initial=0))
    for _ in range(HALVINGS):
        price = float(np.sqrt(low * high))
        kept = [each for each, pays in zip(choices, fits > _costs(choices, price)) if pays]
        low, high = (price, high) if _size(kept, price) > max_cells else (low, price)
    return float(high)


def _losses_by_size(smooth: Posterior, choices: list[Choices], lowest: float) -> dict[int, float]:
    """By the quadratic model, as the price rises. Terms go in the order of their own fits."""
    if not choices:
        return {0: 0.0}
    places = [own for _, own in smooth]
    order = np.argsort([_fit(smooth, term, own) for term, own in smooth], kind="stable")[::-1]
    functions = np.r_[0, *(places[index] for index in order)]
    whitened = smooth.inverses.of_only(functions).whitened(smooth.coefficients[functions])
    squares = np.square(whitened).sum(axis=1)
    firsts = np.cumsum([1, *(len(smooth.terms[index].coefficients) for index in order)])[:-1]
    fits = np.empty(len(choices))
    fits[order] = np.add.reduceat(squares, firsts) / 2
    fits /= [term.dispersion for term in smooth.terms]
    prices = np.geomspace(lowest, max(fits.max(), lowest), 12)
    n_cells, losses = np.zeros(len(prices), int), np.zeros(len(prices))
    for each, fit in zip(choices, fits):
        cells, errors = each.cells.ravel(), each.errors.ravel()
        best = (errors + prices[:, None] * cells).argmin(axis=1)
        is_kept = (fit > errors[best] + prices * cells[best]) | (prices == lowest)
        n_cells += cells[best] * is_kept
        losses += np.where(is_kept, np.minimum(errors[best], fit), fit)
    return dict(sorted({**dict(zip(n_cells.tolist(), losses.tolist())), 0: fits.sum()}.items()))
