"""What `CollaboostClassifier` and `CollaboostRegressor` share."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from collaboost._checks import check_count, check_share, check_subsets, draw_seed
from collaboost._compute.jit import Array
from collaboost._compute.threads import ThreadPool
from collaboost._engine.newton.bags import given_bags
from collaboost._estimators.base import AdditiveEstimator
from collaboost._features.feature import Feature
from collaboost._features.inference import Binning, infer_features
from collaboost._features.target import (
    as_vector,
    check_offset,
    number_groups,
)
from collaboost._losses.scaling import Scaling
from collaboost._messages import listed, quoted
from collaboost._model.model import AdditiveModel, drop_lone_output
from collaboost._progress import compile_notice, progress
from collaboost._training.newton import stages
from collaboost._training.newton.boosters import (
    BinnedRows,
    DatasetInfo,
    count_outputs,
    make_booster,
    out_of_bag_scores,
    read_validation,
)
from collaboost._training.newton.constraints import monotone_signs, wanted_pairs
from collaboost._training.newton.folding import fold_tables
from collaboost._training.newton.out_of_bag import (
    Calibration,
    OutOfBagScores,
    calibrate,
    out_of_bag_quality,
)
from collaboost._training.newton.stages import BoostingParams, Outcome, StageResult
from collaboost._training.training_set import bin_table, read_training_set
from collaboost._warnings import warn


class DefaultEstimator(AdditiveEstimator):
    interactions: Any
    monotone: Any
    learning_rate: float | str
    max_rounds: int
    max_bins: int | str
    verbose: bool | int
    random_state: Any

    def _check_options(self) -> None:
        check_count("max_rounds", self.max_rounds, 1)
        if self.max_bins != "auto":
            check_count("max_bins, unless 'auto',", self.max_bins, 2, 65_000)
        if self.learning_rate != "auto":
            check_share("learning_rate, unless 'auto',", self.learning_rate, zero=False)

    def _binning(self, n_rows: int) -> Binning:
        return Binning(255 if isinstance(self.max_bins, str) else self.max_bins, midpoints=True)

    def _read_target(self, target: Array) -> tuple[Array | None, Array]:
        """The classes, if there are any, and the target as numbers."""
        raise NotImplementedError

    def _class_weights(self, classes: Array | None, totals: Array) -> Array | None:
        return None

    def _exchanges(self) -> bool:
        return False

    def _scaling(self, rows: BinnedRows, classes: Array | None, weights: Array) -> Scaling:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        validation: tuple[Any, ...] | None = None,
        subsets: Sequence[ArrayLike] | None = None,
    ) -> Self:
        """Train on an array or any dataframe, which may hold text, dates and missing values.

        Parameters
        ----------
        sample_weight : array-like, optional
            Scaled to a mean of 1. A weight of 0 drops the row.
        groups : array-like, optional
            Rows with the same value are in or out of a member's bag together.
        offset : array-like, optional
            A known part of each row's score, such as the log of an exposure. Give it again
            when predicting.
        validation : tuple, optional
            ``(X, y)``, ``(X, y, sample_weight)`` or ``(X, y, sample_weight, offset)``. Training
            stops by the loss on these rows, and not by the out-of-bag loss.
        subsets : list of lists, optional
            Up to 16 lists of row numbers, such as one for each hospital. The 16 members take
            them in turn, in place of random bags.
        """
        self._check_options()
        data = read_training_set(X, y, sample_weight)
        classes, target = self._read_target(data.target)
        if offset is not None:
            offset = data.keep(check_offset(offset, (data.n_given, count_outputs(classes))))
        if groups is not None:
            groups = number_groups(data.keep(as_vector("groups", groups, data.n_given)))
        bags = None
        if subsets is not None:
            if groups is not None:
                raise ValueError("Give groups or subsets, not both: each decides the bags.")
            bags = data.keep(given_bags(check_subsets(subsets, data.n_given), data.n_given))
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        with ThreadPool(self.n_jobs) as threads, compile_notice(self.verbose):
            features = infer_features(data.table, self._binning(data.n_rows), threads)
            matrix = bin_table(data.table, features, data.n_rows, threads)
            rows = BinnedRows(matrix, target, weights, offset)
            counts = np.split(matrix.counts(weights), matrix.starts[1:-1])
            totals = np.empty(0) if classes is None else np.bincount(target, weights)
            info = self._settle(
                features, data.table.names is not None, classes, totals, counts, rows, data.n_rows
            )
            held_out = None if validation is None else read_validation(validation, info, threads)
            booster = make_booster(rows, held_out, groups, info, draw_seed(self.random_state), bags)
            params = self._params(info, data.n_rows, held_out is not None)

            def call(method: Any, *arguments: Any) -> list[Any]:
                return [method(booster, *arguments, threads)]

            with progress(f"{type(self).__name__}, rounds", self.verbose) as report:
                outcome = stages.train(call, params, report)
            pair_counts = booster.counts(weights, threads) if outcome.pairs else np.empty(0)
            out_of_bag = out_of_bag_scores(booster, rows, info.scaling)
            calibration = self._finish(info, outcome, pair_counts, out_of_bag.sample(), validation)
        if classes is not None:
            never_out_of_bag = np.bincount(target, ~np.isnan(out_of_bag.learnt[:, 0])) == 0
            if never_out_of_bag.any() and validation is None:
                labels = listed(list(map(quoted, classes[never_out_of_bag].tolist())))
                warn(
                    f"No row of class {labels} is out of any bag, so the model is not calibrated, "
                    "and any out-of-bag figures leave those rows out."
                )
        by_given_row = np.full((data.n_given, out_of_bag.learnt.shape[1]), np.nan)
        by_given_row[data.keep(np.arange(data.n_given))] = calibration.scores(out_of_bag)
        self.oob_decision_function_ = drop_lone_output(by_given_row)
        return self

    def _settle(
        self,
        features: tuple[Feature, ...],
        by_name: bool,
        classes: Array | None,
        class_totals: Array,
        counts: list[Array],
        some_rows: BinnedRows,
        n_rows: int,
    ) -> DatasetInfo:
        class_weights = self._class_weights(classes, class_totals)
        scaling = self._scaling(some_rows, classes, some_rows.training_weights(class_weights))
        uses_offset = some_rows.offset is not None
        return DatasetInfo(
            features,
            by_name,
            classes,
            class_weights,
            counts,
            scaling,
            n_rows,
            uses_offset,
            self._exchanges(),
        )

    def _params(self, info: DatasetInfo, crew_rows: int, has_validation: bool) -> BoostingParams:
        signs = monotone_signs(self.monotone, info.features, len(info.scaling.base))
        return BoostingParams(
            counts=info.counts,
            categorical=np.array([feature.kind == "categorical" for feature in info.features]),
            signs=signs,
            interactions=wanted_pairs(self.interactions, info.features, signs),
            n_rows=crew_rows,
            learning_rate=None
            if isinstance(self.learning_rate, str)
            else float(self.learning_rate),
            max_rounds=self.max_rounds,
            max_leaf_value=info.scaling.objective.max_leaf_value,
            has_holdout=has_validation or info.exchanges,
            predicts_quantity=info.classes is None,
        )

    def _finish(
        self,
        info: DatasetInfo,
        outcome: Outcome,
        pair_counts: Array,
        out_of_bag: OutOfBagScores,
        validation: Any,
    ) -> Calibration:
        scaling = info.scaling
        # An exchange spoils the out-of-bag scores, and what is set aside is kept for stopping.
        calibration = calibrate(
            out_of_bag.sample(0) if info.exchanges else out_of_bag, scaling.link, info.class_weights
        )
        quality = out_of_bag_quality(out_of_bag, calibration, scaling.link)
        features, terms, averages = fold_tables(
            info.features,
            outcome,
            info.counts,
            pair_counts,
            scaling.scale * calibration.slope,
        )
        results = [
            ("curves", outcome.curves, 0),
            ("pairs", outcome.pair_tables, outcome.curves.kept),
        ]
        loss = f"{scaling.objective.name}, {'out of bag' if validation is None else 'validation'}"
        curves = [
            _curve(name, stage, first, loss, scaling.loss_unit)
            for name, stage, first in results
            if stage and np.isfinite(stage.loss)
        ]
        if not all(stage.finished for _, stage, _ in results if stage):
            warn(f"The loss was still falling at max_rounds={self.max_rounds}.")
        self.n_rounds_ = sum(stage.kept for _, stage, _ in results if stage)
        self.oob_metrics_ = quality["metrics"] if quality else {}
        self.oob_score_ = self.oob_metrics_.get(
            "r2" if info.classes is None else "accuracy", np.nan
        )
        model = AdditiveModel(
            features=features,
            terms=terms,
            intercept=scaling.intercept
            + scaling.scale * outcome.shift
            + calibration.shift
            + averages,
            link=scaling.link,
            classes=info.classes,
            match_by_name=info.by_name,
            uses_offset=info.uses_offset,
            info={**self._info(info.n_rows), "thresholds": "binned"},
            diagnostics={"curves": curves, **({"out_of_bag": quality} if quality else {})},
        )
        if validation is not None:
            extras = dict(zip(("sample_weight", "offset"), validation[2:]))
            model.diagnostics["validation"] = model.evaluate(*validation[:2], **extras)
        self.__dict__.pop("oob_decision_function_", None)
        self._adopt(model)
        return calibration


def _curve(name: str, stage: StageResult, first: int, loss: str, unit: float) -> dict[str, Any]:
    return {
        "name": name,
        "loss": loss,
        "axis": "round",
        "steps": [first + done for done in stage.rounds],
        "losses": [value * unit for value in stage.losses],
        "kept": first + stage.kept,
        "exchange_steps": [first + step for step in stage.exchanges],
        "exchange_counts": list(stage.exchanges.values()),
    }
