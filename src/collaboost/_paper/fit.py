"""The fit of the paper's four learners."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers, Records, position_type
from collaboost._boosting.binned_matrix import SMALL_TABLE
from collaboost._boosting.random_numbers import spawn_seeds
from collaboost._checks import check_subsets
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import Dataset, DatasetInfo
from collaboost._features.cuts import USUAL_BINS, Binning
from collaboost._features.feature import OTHER
from collaboost._messages import listed
from collaboost._metrics.by_loss import measure_quality
from collaboost._metrics.quality import Quality
from collaboost._model.core import term_fields
from collaboost._model.diagnostics import Diagnostics, LearningCurve
from collaboost._model.distributions import distributions_of
from collaboost._model.folding import CONSTANT_WARNING
from collaboost._model.model import AdditiveModel
from collaboost._model.unnamed_levels import Unnamed, without_names
from collaboost._paper.booster import Rows
from collaboost._paper.ensemble import Ensemble, Swap, train_apart
from collaboost._paper.row_store import GroupNeeds, IndexedRows, RowStore, Subset, row_store_of
from collaboost._paper.stump_record import Folded, StumpRecord
from collaboost._paper.subsets import draw_subset
from collaboost._progress import ProgressCallback
from collaboost._warnings import warn

OUT_OF_BAG_ROWS = 50_000
CURVE_POINTS = 500
EXCHANGE = np.dtype([(name, np.int64) for name in Swap._fields])


class Collaboration(Protocol):
    retrains_pairs: ClassVar[bool]

    def train(
        self, store: RowStore, subsets: Sequence[Subset], n_rounds: int, report: ProgressCallback
    ) -> Ensemble: ...


class Bagging(NamedTuple):
    n_members: int
    subsample: float
    seed: int


@dataclass(frozen=True, kw_only=True)
class GentleOptions:
    n_rounds: int
    max_bins: int | str | None
    bagging: Bagging | None = None  # Without it or `subsets`, one member holds every row.
    subsets: Sequence[ArrayLike] | None = None
    collaboration: Collaboration | None = None


@dataclass(frozen=True, kw_only=True)
class GentleFit:
    model: AdditiveModel
    record: StumpRecord
    subsets: list[Integers]  # as the caller numbers rows, like `exchanges`
    exchanges: Records
    losses: Floats  # rounds × members
    pair_losses: Floats


def gentle_binning(max_bins: int | str | None, n_rows: int) -> Binning:
    if isinstance(max_bins, str):
        max_bins = None if n_rows <= SMALL_TABLE else USUAL_BINS
    return Binning(max_bins, as_in_paper=True)


def fit_gentle(dataset: Dataset, options: GentleOptions, report: ProgressCallback) -> GentleFit:
    info, rule = dataset.info, options.collaboration
    is_exact = gentle_binning(options.max_bins, info.n_rows).max_bins is None
    given = None if options.subsets is None else check_subsets(options.subsets, info.n_given)
    share = options.bagging.subsample if options.bagging else 1.0
    needs = GroupNeeds(
        subsample=min(1.0, max(map(len, given)) / info.n_rows) if given else share,
        retrains_pairs=rule is not None and rule.retrains_pairs,
    )
    precision = np.float64 if is_exact or info.n_rows <= SMALL_TABLE else np.float32
    store = row_store_of(dataset, precision, needs)
    subsets = (
        _given_subsets(given, store, info) if given else _drawn_subsets(options.bagging, store)
    )
    ensemble = (rule.train if rule else train_apart)(store, subsets, options.n_rounds, report)
    _warn_of_lost_classes(ensemble, store.n_negative)

    record = StumpRecord(
        info.features, info.by_name, info.counts, ensemble.stumps, ensemble.snapshots
    )
    folded = record.fold()
    if not folded.terms:
        warn(CONSTANT_WARNING)
    normalisers = np.column_stack([stumps.records["normaliser"] for stumps in ensemble.stumps])
    losses = np.cumprod(normalisers, axis=0)
    diagnostics: Diagnostics = {
        "curves": [_learning_curve(ensemble, losses)],
        "distributions": distributions_of(info.features, info.counts, []),
    }
    if quality := _out_of_bag_quality(ensemble, store, info, folded):
        diagnostics["out_of_bag"] = quality
    model = AdditiveModel(
        **term_fields(folded.features, folded.terms),
        intercept=folded.intercept,
        match_by_name=info.by_name,
        info={"rows": info.n_rows, "thresholds": "exact" if is_exact else "binned"},
        diagnostics=diagnostics,
        **info.loss.model_fields(),
    )
    unnamed = {
        index: Unnamed(np.array(f.levels) == OTHER, counts[:-1], f.rare)
        for index, (f, counts) in enumerate(zip(info.features, info.counts))
        if f.rare is not None
    }
    exchanges = np.array(ensemble.swaps, EXCHANGE)
    for positions in exchanges["row_out"], exchanges["row_in"], *ensemble.subsets:
        positions[:] = store.row_numbers.take(positions)
    return GentleFit(
        model=without_names(model, unnamed),
        record=record,
        subsets=ensemble.subsets,
        exchanges=exchanges,
        losses=losses,
        pair_losses=np.array(ensemble.pair_losses),
    )


def _drawn_subsets(bagging: Bagging | None, store: RowStore) -> list[Subset]:
    n_rows = len(store.row_numbers)
    if bagging is None:
        return [partial(np.arange, n_rows, dtype=position_type(n_rows))]
    draw = partial(draw_subset, store.n_negative, n_rows, bagging.subsample)
    return [partial(draw, seed) for seed in spawn_seeds(bagging.seed, bagging.n_members)]


def _given_subsets(given: list[Integers], store: RowStore, info: DatasetInfo) -> list[Subset]:
    """The caller's subsets as slots, without the rows of zero weight."""
    position = np.full(info.n_given, -1, store.row_numbers.dtype)
    position[store.row_numbers] = np.arange(info.n_rows)
    found = [position.take(subset.astype(np.intp)) for subset in given]
    if info.n_rows < info.n_given:
        found = [slots[slots >= 0] for slots in found]
    for member, slots in enumerate(found):
        if len(slots) == 0:
            raise ValueError(f"Every row of subsets[{member}] has a weight of zero.")
    return [partial(np.asarray, slots) for slots in found]


def _learning_curve(ensemble: Ensemble, member_losses: Floats) -> LearningCurve:
    name, axis, first, losses = "Exponential loss", "round", 1, member_losses.mean(axis=1)
    if ensemble.pair_losses:
        name, axis, first, losses = "Clipped loss", "pair", 0, np.array(ensemble.pair_losses)
    kept = np.unique(np.linspace(0, len(losses) - 1, CURVE_POINTS).astype(int))
    steps, counts = np.unique([swap.step for swap in ensemble.swaps], return_counts=True)
    return {
        "name": "training, mean of the members",
        "loss": name,
        "axis": axis,
        "steps": (kept + first).tolist(),
        "losses": losses[kept].tolist(),
        "exchange_steps": steps.tolist(),
        "exchange_counts": counts.tolist(),
    }


def _take_rows(some: IndexedRows, threads: ThreadPool, positions: Integers) -> Rows:
    return some.rows.take(some.places_of(positions))


def _out_of_bag_quality(
    ensemble: Ensemble, store: RowStore, info: DatasetInfo, folded: Folded
) -> Quality | None:
    """Each row is scored by the members that never held it. Large tables give every n-th row."""
    if all(len(slots) == info.n_rows for slots in ensemble.subsets):
        return None
    shift = ((info.n_rows - 1) // OUT_OF_BAG_ROWS).bit_length()
    positions = np.arange(0, info.n_rows, 1 << shift)
    outside = np.ones((len(ensemble.subsets), len(positions)), bool)
    ever_in_bag = list(enumerate(ensemble.subsets))
    ever_in_bag += [(swap.member, np.array([swap.row_out])) for swap in ensemble.swaps]
    for member, in_bag in ever_in_bag:
        sampled = in_bag[in_bag & ((1 << shift) - 1) == 0] >> shift if shift else in_bag
        outside[member][sampled.astype(np.intp)] = False
    scored = outside.any(axis=0)
    if not scored.any():
        return None
    positions, outside = positions[scored], outside.compress(scored, axis=1)
    (rows,) = store.rows_of(positions).query(_take_rows, positions)
    scores = folded.mean_scores(rows.matrix.codes, outside)
    labels = (positions >= store.n_negative).astype(np.intp)
    return measure_quality(info.loss, scores[:, None], labels, rows.weights)


def _warn_of_lost_classes(ensemble: Ensemble, n_negative: int) -> None:
    if not ensemble.swaps:
        return
    positives = [int(np.count_nonzero(slots >= n_negative)) for slots in ensemble.subsets]
    lost, last_step = set[int](), dict[int, int]()
    for swap in reversed(ensemble.swaps):  # Undo them, to see the subsets between steps.
        member, both = swap.member, range(1, len(ensemble.subsets[swap.member]))
        if last_step.get(member) != swap.step and positives[member] not in both:
            lost.add(member)
        last_step[member] = swap.step
        positives[member] += (swap.row_out >= n_negative) - (swap.row_in >= n_negative)
    began_with_both = [m for m in sorted(lost) if 0 < positives[m] < len(ensemble.subsets[m])]
    if began_with_both:
        warn(
            "Exchanges made these members lose a class: "
            f"{listed(list(map(str, began_with_both)))}. "
            "They drag the ensemble toward one label. W-CLB's max_drift prevents this."
        )
