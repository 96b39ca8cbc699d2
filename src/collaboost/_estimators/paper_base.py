"""What the paper's four estimators share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from collaboost._checks import check_count, check_subsets
from collaboost._compute.jit import Array
from collaboost._compute.threads import ThreadPool
from collaboost._engine.binned_matrix import SMALL_TABLE
from collaboost._engine.gentle.booster import Rows
from collaboost._engine.gentle.ensemble import Ensemble, ProgressCallback, Swap, train_apart
from collaboost._engine.gentle.subsets import position_type
from collaboost._estimators.base import AdditiveClassifier
from collaboost._features.feature import Feature
from collaboost._features.inference import Binning, infer_features
from collaboost._features.target import find_classes
from collaboost._losses.metrics import measure
from collaboost._messages import listed
from collaboost._model.model import AdditiveModel
from collaboost._progress import compile_notice, progress
from collaboost._training.gentle.stump_record import Stump, StumpRecord
from collaboost._training.training_set import bin_table, read_training_set
from collaboost._warnings import warn

DEFAULT_BINS = 255
OUT_OF_BAG_ROWS = 50_000
CURVE_POINTS = 500
EXCHANGE = np.dtype([(name, np.int64) for name in Swap._fields])


class Facts(NamedTuple):
    """What a fit knows of its training set, wherever the rows are."""

    features: tuple[Feature, ...]
    by_name: bool
    classes: Array
    n_negative: int
    n_rows: int
    counts: list[Array]
    row_numbers: Callable[[Array], Array]  # the caller's, for positions
    fetch: Callable[[Array], Rows]  # a few rows, by rising position


class PaperEstimator(AdditiveClassifier):
    n_rounds: int
    max_bins: int | str | None
    verbose: int | bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_options(self) -> None:
        check_count("n_rounds", self.n_rounds, 1)
        if self.max_bins not in ("auto", None):
            check_count("max_bins, unless 'auto' or None,", self.max_bins, 2)

    def _binning(self, n_rows: int) -> Binning:
        if isinstance(self.max_bins, str):
            return Binning(None if n_rows <= SMALL_TABLE else DEFAULT_BINS, midpoints=False)
        return Binning(self.max_bins, midpoints=False)

    def _precision(self, n_rows: int) -> type:
        exact = self._binning(n_rows).max_bins is None
        return np.float64 if exact or n_rows <= SMALL_TABLE else np.float32

    def _draw_subsets(self, n_negative: int, n_rows: int, threads: ThreadPool) -> list[Array]:
        return [np.arange(n_rows, dtype=position_type(n_rows))]

    def _train(
        self, rows: Rows, subsets: Sequence[Array], threads: ThreadPool, report: ProgressCallback
    ) -> Ensemble:
        return train_apart(rows, subsets, self.n_rounds, threads, report)

    def _fit(self, X: Any, y: Any, sample_weight: Any, subsets: Any) -> None:
        self._check_options()
        data = read_training_set(X, y, sample_weight)
        classes, labels = find_classes(data.target)
        require_two(classes)
        negative = np.flatnonzero(labels == 0)
        order = np.concatenate([negative, np.flatnonzero(labels)])
        row_numbers: Array = (order if data.kept is None else data.kept[order]).astype(
            position_type(data.n_given)
        )
        n_negative, n_rows = len(negative), data.n_rows
        del labels, negative
        with ThreadPool(self.n_jobs) as threads, compile_notice(self.verbose):
            if subsets is None:
                slots = self._draw_subsets(n_negative, n_rows, threads)
            else:
                slots = as_positions(subsets, row_numbers, data.n_given)
            features = infer_features(data.table, self._binning(n_rows), threads)
            matrix = bin_table(data.table, features, n_rows, threads)
            matrix.reorder(order, threads)
            weights = np.ones(n_rows) if data.weights is None else data.weights[order]
            rows = Rows(matrix, n_negative, weights, self._precision(n_rows))
            by_name = data.table.names is not None
            del data, order
            with progress(type(self).__name__, self.verbose) as report:
                ensemble = self._train(rows, slots, threads, report)
            counts = np.split(matrix.counts(weights), matrix.starts[1:-1])
            facts = Facts(
                features, by_name, classes, n_negative, n_rows, counts, row_numbers.take, rows.take
            )
            self._finish(ensemble, facts)

    def _finish(self, ensemble: Ensemble, facts: Facts) -> None:
        self._record = StumpRecord(
            facts.features, facts.by_name, facts.counts, ensemble.stumps, ensemble.snapshots
        )
        folded = self._record.fold()
        normalisers = np.column_stack([stumps.records["normaliser"] for stumps in ensemble.stumps])
        self.losses_ = np.cumprod(normalisers, axis=0)
        self.exchanges_ = np.array(ensemble.swaps, EXCHANGE)
        diagnostics: dict[str, Any] = {"curves": self._curves(ensemble)}
        if quality := _out_of_bag_quality(ensemble, facts, folded.member_scores):
            diagnostics["out_of_bag"] = quality
        _warn_of_lost_classes(ensemble, facts.n_negative)
        for name in "row_out", "row_in":
            self.exchanges_[name] = facts.row_numbers(self.exchanges_[name])
        self.subsets_ = ensemble.subsets
        for slots in self.subsets_:
            slots[:] = facts.row_numbers(slots)
        exact = self._binning(facts.n_rows).max_bins is None
        model = AdditiveModel(
            features=folded.features,
            terms=folded.terms,
            intercept=folded.intercept,
            link="logit",
            classes=facts.classes,
            match_by_name=facts.by_name,
            info={**self._info(facts.n_rows), "thresholds": "exact" if exact else "binned"},
            diagnostics=diagnostics,
        )
        self._adopt(model)

    def _curves(self, ensemble: Ensemble) -> list[dict[str, Any]]:
        name = "Exponential loss"
        return [curve(name, "round", self.losses_.mean(axis=1), 1, ensemble.swaps)]

    @property
    def stumps_(self) -> list[list[Stump]]:
        """Each member's stumps, in the order of rounds."""
        check_is_fitted(self, "model_")
        return list(map(self._record.describe, self._record.stumps))

    def member_scores(self, X: Any) -> Array:
        """Each member's F, as rows × members. `decision_function` is twice their mean."""
        cells = self._cells(X)
        return self._record.member_scores(self._record.stumps, cells).T

    def staged_decision_function(self, X: Any, *, by: str = "round") -> Iterator[Array]:
        """`decision_function` after each round or, with ``by="member"``, after each member.

        S-CLB's stages by member are the model as it stood after that member's last pair.
        """
        if by not in ("round", "member"):
            raise ValueError(f"by must be 'round' or 'member'; got {by!r}.")
        cells = self._cells(X)
        return self._record.by_round(cells) if by == "round" else self._record.by_member(cells)

    def _cells(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        return self._record.cells(X, type(self).__name__)


def require_two(classes: Array) -> None:
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. The target has {len(classes)} classes: "
            "use CollaboostClassifier."
        )


def as_positions(subsets: Any, row_numbers: Array, n_given: int) -> list[Array]:
    """The caller's subsets as slots, without the rows of zero weight."""
    position = np.full(n_given, -1, row_numbers.dtype)
    position[row_numbers] = np.arange(len(row_numbers))
    found = [position.take(subset.astype(np.intp)) for subset in check_subsets(subsets, n_given)]
    if len(row_numbers) < n_given:
        found = [slots[slots >= 0] for slots in found]
    for member, slots in enumerate(found):
        if len(slots) == 0:
            raise ValueError(f"Every row of subsets[{member}] has a weight of zero.")
    return found


def curve(name: str, axis: str, losses: Array, first: int, swaps: Sequence[Swap]) -> dict[str, Any]:
    kept = np.unique(np.linspace(0, len(losses) - 1, CURVE_POINTS).astype(int))
    steps, counts = np.unique([swap.step for swap in swaps], return_counts=True)
    return {
        "name": "training, mean of the members",
        "loss": name,
        "axis": axis,
        "steps": (kept + first).tolist(),
        "losses": losses[kept].tolist(),
        "exchange_steps": steps.tolist(),
        "exchange_counts": counts.tolist(),
    }


def _out_of_bag_quality(
    ensemble: Ensemble, facts: Facts, member_scores: Callable[[Array], Array]
) -> dict[str, Any] | None:
    """Each row is scored by the members that never held it. Large tables give every n-th row."""
    if all(len(slots) == facts.n_rows for slots in ensemble.subsets):
        return None
    shift = ((facts.n_rows - 1) // OUT_OF_BAG_ROWS).bit_length()
    positions = np.arange(0, facts.n_rows, 1 << shift)
    outside = np.ones((len(positions), len(ensemble.subsets)), bool)
    ever_in_bag = list(enumerate(ensemble.subsets))
    ever_in_bag += [(swap.member, np.array([swap.row_out])) for swap in ensemble.swaps]
    for member, in_bag in ever_in_bag:
        outside[in_bag[in_bag & ((1 << shift) - 1) == 0] >> shift, member] = False
    scored = outside.any(axis=1)
    if not scored.any():
        return None
    rows, outside = facts.fetch(positions[scored]), outside[scored]
    scores = (member_scores(rows.matrix.codes) * outside).sum(axis=1) / outside.sum(axis=1)
    labels = (positions[scored] >= facts.n_negative).astype(np.intp)
    return measure(scores[:, None], labels, rows.weights, "logit")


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
