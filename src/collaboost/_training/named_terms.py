"""Reading the options that name columns: `monotone`, `interactions` and `required_columns`."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._datasets.dataset import DatasetInfo
from collaboost._datasets.options import FitOptions, Monotone
from collaboost._features.calendar import column_of, input_columns
from collaboost._features.exposure import column_index
from collaboost._features.feature import Feature
from collaboost._features.level_groups import group_leaders
from collaboost._losses.base import Loss
from collaboost._losses.cox import CoxLoss
from collaboost._messages import counted, quoted
from collaboost._solver.cells import Limits

MOST_ASKED_PAIRS = 5000
CELLS_PER_NAMED_PAIR = 4
NO_PAIRS = np.empty((0, 2), int)


class NamedTerms(NamedTuple):
    """What `monotone` and `interactions` ask for, by the features' indices."""

    signs: Integers  # 0 for a direction that is yet to be chosen
    is_auto: Booleans  # whether the direction is left to the rows
    interactions: int | Integers | None  # a number, pairs × 2, or None to decide

    @property
    def is_monotone(self) -> Booleans:
        return np.asarray((self.signs != 0) | self.is_auto)

    @property
    def pairs(self) -> Integers:
        """Those that are named."""
        return self.interactions if isinstance(self.interactions, np.ndarray) else NO_PAIRS

    @property
    def n_pairs(self) -> int | None:
        return (
            len(self.interactions)
            if isinstance(self.interactions, np.ndarray)
            else self.interactions
        )

    @property
    def columns(self) -> list[int]:
        return [*np.flatnonzero(self.is_monotone).tolist(), *self.pairs.ravel().tolist()]


def named_terms(
    options: FitOptions, features: Sequence[Feature], loss: Loss, exposure: str | None
) -> NamedTerms:
    signs, is_auto = _monotone_signs(options.monotone, features, loss.n_outputs)
    is_monotone = (signs != 0) | is_auto
    strata = loss.strata_column if isinstance(loss, CoxLoss) else None
    if any(own and feature.name == strata for feature, own in zip(features, is_monotone)):
        raise ValueError(f"{quoted(strata)} holds the strata, so has no term to be monotone.")
    named = NamedTerms(signs, is_auto, _wanted_pairs(options.interactions, features, is_monotone))
    if any(features[index].name == exposure for index in named.columns):
        raise ValueError(f"{quoted(exposure)} is the exposure, and can have no term.")
    _require_room(options.limits, len(named.pairs), [])
    return named


def required_columns(options: FitOptions, info: DatasetInfo, named: NamedTerms) -> list[int]:
    """Their indices, once it is known that the limits can hold them beside any named pairs."""
    given, features = options.required_columns, info.features
    if given is None:
        return []
    if isinstance(given, str | Mapping) or not isinstance(given, Collection):
        raise ValueError(f"required_columns must be a list of columns; got {given!r}.")
    indices = sorted({_column_of("required_columns", column, features) for column in given})
    for feature in (features[index] for index in indices):
        if feature.kind == "ignored" or feature.name == info.exposure:
            raise ValueError(
                f"required_columns names {quoted(feature.name)}, which is empty or an id, or "
                "holds the strata or the exposure."
            )
    sizes = [_required_cells(features[index], info.counts[index]) for index in indices]
    _require_room(options.limits, len(named.pairs), sizes)
    return indices


def _required_cells(feature: Feature, counts: Floats) -> int:
    """One for each level, declared band, code and missing value. Other numbers need two."""
    filled = np.unique(group_leaders(feature)[counts > 0])
    if feature.missing_host is not None:
        filled = filled[filled != feature.missing_cell]
    if feature.kind == "categorical" or feature.has_declared_cuts:
        return len(filled)
    return 2 + int(np.count_nonzero(filled > len(feature.cuts)))


def _column_of(option: str, column: object, features: Sequence[Feature]) -> int:
    """A calendar feature has a name, but no index in X."""
    among = features if isinstance(column, str) else input_columns(features)
    return column_index(option, column, [feature.name for feature in among])


def _monotone_signs(
    monotone: Monotone | None, features: Sequence[Feature], n_outputs: int
) -> tuple[Integers, Booleans]:
    """As in `NamedTerms`."""
    signs, is_auto = np.zeros(len(features), int), np.zeros(len(features), bool)
    if monotone is not None and not isinstance(monotone, Mapping):
        raise ValueError("monotone must map columns to 1 (rising), -1 (falling) or 'auto'.")
    for column, sign in (monotone or {}).items():
        index = _column_of("monotone", column, features)
        if sign not in (-1, 0, 1, "auto"):
            raise ValueError(
                f"monotone[{quoted(column)}] must be 1, -1, 0 or 'auto'; got {sign!r}."
            )
        if sign and features[index].kind == "categorical" and not features[index].is_ordered:
            raise ValueError(
                f"monotone names {quoted(column)}, whose levels have no order. Make it an ordered "
                "categorical or an enum, or number its levels."
            )
        if sign and (np.diff(group_leaders(features[index])) < 0).any():
            raise ValueError(
                f"{quoted(column)} is monotone, so its level_groups must be neighbours."
            )
        if sign and features[index].calendar is not None:
            raise ValueError(f"{quoted(features[index].name)} goes round, so cannot be monotone.")
        signs[index], is_auto[index] = (0, True) if isinstance(sign, str) else (sign, False)
    if (signs.any() or is_auto.any()) and n_outputs > 1:
        raise ValueError("monotone has no meaning for three or more classes.")
    return signs, is_auto


def _wanted_pairs(
    interactions: object, features: Sequence[Feature], is_monotone: Booleans
) -> int | Integers | None:
    """None for "auto", a number, or pairs × 2 column indices."""
    if isinstance(interactions, str) and interactions == "auto":
        return None
    if isinstance(interactions, Integral) and 0 <= int(interactions) <= MOST_ASKED_PAIRS:
        return int(interactions)
    if not isinstance(interactions, list | tuple | np.ndarray) or not all(
        isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2 for pair in interactions
    ):
        raise ValueError(
            f"interactions must be 'auto', a number from 0 to {MOST_ASKED_PAIRS:,}, or a list of "
            f"pairs of columns; got {interactions!r}."
        )
    pairs: dict[frozenset[int], list[int]] = {}
    for pair in interactions:
        indices = [_column_of("interactions", column, features) for column in pair]
        for index in indices:
            name = quoted(features[index].name)
            if indices[0] == indices[1]:
                raise ValueError(f"interactions pairs {name} with itself.")
            if is_monotone[source := column_of(index, features)]:
                name = quoted(features[source].name)
                raise ValueError(f"{name} is monotone, which a pair term in it would undo.")
            if features[source].missing_host is not None:
                name = quoted(features[source].name)
                raise ValueError(f"{name} has missing_as, which a pair term in it would undo.")
            if features[index].kind == "ignored":
                raise ValueError(
                    f"interactions names {name}, which is empty or an id, or holds the strata."
                )
        pairs.setdefault(frozenset(indices), indices)
    return np.array(list(pairs.values()), int).reshape(-1, 2)


def _require_room(limits: Limits, n_pairs: int, required_cells: list[int]) -> None:
    """For the named pairs, and for required columns with so many cells each."""
    n_terms = n_pairs + len(required_cells)
    n_cells = CELLS_PER_NAMED_PAIR * n_pairs + sum(required_cells)
    if not limits.allow(n_cells, n_terms):
        limit = "max_cells" if n_cells > limits.max_cells else "max_terms"
        wanted = ["required_columns"] if required_cells else []
        wanted += [f"the {counted(n_pairs, 'pair')} that interactions names"] if n_pairs else []
        raise ValueError(
            f"{limit}={getattr(limits, limit)} cannot hold {' and '.join(wanted)}: that takes "
            f"{counted(n_terms, 'term')} and {n_cells:,} cells."
        )
