"""What `CollaboostClassifier` and `CollaboostRegressor` share."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from collaboost._checks import check_count, check_share, check_subsets, draw_seed
from collaboost._compute.jit import Array
from collaboost._compute.threads import Workers
from collaboost._engine.newton.bags import given_bags
from collaboost._estimators.base import AdditiveEstimator
from collaboost._features.feature import Feature
from collaboost._features.inference import Binning, survey
from collaboost._features.target import (
    as_vector,
    check_offset,
    number_groups,
)
from collaboost._losses.scaling import Scaling
from collaboost._messages import listed, quoted
from collaboost._model.model import AdditiveModel, drop_lone_output
from collaboost._progress import compile_notice, progress
from collaboost._training.newton import stages as schedule
from collaboost._training.newton.boosters import (
    Labelled,
    Setting,
    count_outputs,
    make_crew,
    read_validation,
    read_votes,
)
from collaboost._training.newton.constraints import monotone_signs, wanted_pairs
from collaboost._training.newton.folding import fold_tables
from collaboost._training.newton.out_of_bag import Calibration, Votes, calibrate, measure_votes
from collaboost._training.newton.stages import Outcome, Plan, Trained
from collaboost._training.training_set import make_grid, read_training_set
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

    def _scaling(self, rows: Labelled, classes: Array | None, weights: Array) -> Scaling:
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
        """Train on an array or any dataframe, which may hold text, dates and gaps.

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
        with Workers(self.n_jobs) as workers, compile_notice(self.verbose):
            features = survey(data.table, self._binning(data.n_rows), workers)
            grid = make_grid(data.table, features, data.n_rows, workers)
            rows = Labelled(grid, target, weights, offset)
            counts = np.split(grid.counts(weights), grid.starts[1:-1])
            totals = np.empty(0) if classes is None else np.bincount(target, weights)
            setting = self._settle(
                features, data.table.names is not None, classes, totals, counts, rows, data.n_rows
            )
            held_out = None if validation is None else read_validation(validation, setting, workers)
            crew = make_crew(rows, held_out, groups, setting, draw_seed(self.random_state), bags)
            plan = self._plan(setting, data.n_rows, held_out is not None)

            def call(method: Any, *arguments: Any) -> list[Any]:
                return [method(crew, *arguments, workers)]

            with progress(f"{type(self).__name__}, rounds", self.verbose) as report:
                outcome = schedule.train(call, plan, report)
            pair_counts = crew.counts(weights, workers) if outcome.pairs else np.empty(0)
            votes = read_votes(crew, rows, setting.scaling)
            calibration = self._finish(setting, outcome, pair_counts, votes.sample(), validation)
        if classes is not None:
            voteless = np.bincount(target, ~np.isnan(votes.learnt[:, 0])) == 0
            if voteless.any() and validation is None:
                labels = listed(list(map(quoted, classes[voteless].tolist())))
                warn(
                    f"No row of class {labels} is out of any bag, so the model is not calibrated, "
                    "and any out-of-bag figures leave those rows out."
                )
        by_given_row = np.full((data.n_given, votes.learnt.shape[1]), np.nan)
        by_given_row[data.keep(np.arange(data.n_given))] = calibration.scores(votes)
        self.oob_decision_function_ = drop_lone_output(by_given_row)
        return self

    def _settle(
        self,
        features: tuple[Feature, ...],
        by_name: bool,
        classes: Array | None,
        class_totals: Array,
        counts: list[Array],
        some_rows: Labelled,
        n_rows: int,
    ) -> Setting:
        class_weights = self._class_weights(classes, class_totals)
        scaling = self._scaling(some_rows, classes, some_rows.training_weights(class_weights))
        uses_offset = some_rows.offset is not None
        return Setting(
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

    def _plan(self, setting: Setting, crew_rows: int, has_validation: bool) -> Plan:
        signs = monotone_signs(self.monotone, setting.features, len(setting.scaling.base))
        return Plan(
            counts=setting.counts,
            categorical=np.array([feature.kind == "categorical" for feature in setting.features]),
            signs=signs,
            interactions=wanted_pairs(self.interactions, setting.features, signs),
            n_rows=crew_rows,
            learning_rate=None
            if isinstance(self.learning_rate, str)
            else float(self.learning_rate),
            max_rounds=self.max_rounds,
            largest_leaf=setting.scaling.objective.largest_leaf,
            all_vote=has_validation or setting.exchanges,
            predicts_quantity=setting.classes is None,
        )

    def _finish(
        self,
        setting: Setting,
        outcome: Outcome,
        pair_counts: Array,
        votes: Votes,
        validation: Any,
    ) -> Calibration:
        scaling = setting.scaling
        # An exchange spoils the out-of-bag votes, and what is set aside is kept for stopping.
        calibration = calibrate(
            votes.sample(0) if setting.exchanges else votes, scaling.link, setting.class_weights
        )
        quality = measure_votes(votes, calibration, scaling.link)
        features, terms, averages = fold_tables(
            setting.features,
            outcome,
            setting.counts,
            pair_counts,
            scaling.scale * calibration.slope,
        )
        stages = [("curves", outcome.curves, 0), ("pairs", outcome.surfaces, outcome.curves.kept)]
        loss = f"{scaling.objective.name}, {'out of bag' if validation is None else 'validation'}"
        curves = [
            _curve(name, stage, first, loss, scaling.loss_unit)
            for name, stage, first in stages
            if stage and np.isfinite(stage.loss)
        ]
        if not all(stage.finished for _, stage, _ in stages if stage):
            warn(f"The loss was still falling at max_rounds={self.max_rounds}.")
        self.n_rounds_ = sum(stage.kept for _, stage, _ in stages if stage)
        self.oob_metrics_ = quality["metrics"] if quality else {}
        self.oob_score_ = self.oob_metrics_.get(
            "r2" if setting.classes is None else "accuracy", np.nan
        )
        model = AdditiveModel(
            features=features,
            terms=terms,
            intercept=scaling.intercept
            + scaling.scale * outcome.shift
            + calibration.shift
            + averages,
            link=scaling.link,
            classes=setting.classes,
            match_by_name=setting.by_name,
            uses_offset=setting.uses_offset,
            info={**self._info(setting.n_rows), "thresholds": "binned"},
            diagnostics={"curves": curves, **({"out_of_bag": quality} if quality else {})},
        )
        if validation is not None:
            extras = dict(zip(("sample_weight", "offset"), validation[2:]))
            model.diagnostics["validation"] = model.evaluate(*validation[:2], **extras)
        self.__dict__.pop("oob_decision_function_", None)
        self._adopt(model)
        return calibration


def _curve(name: str, stage: Trained, first: int, loss: str, unit: float) -> dict[str, Any]:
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
