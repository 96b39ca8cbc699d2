"""`Loss`: a family of outcome's link, valid targets, derivatives, deviance and predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self, TypeAlias, TypedDict

import numpy as np

from collaboost._arrays import Bitmasks, Booleans, Floats, Integers, Target, Values
from collaboost._losses.links import LinkName

Label: TypeAlias = str | int | float | bool
# A loss's name and its parameters, as a model stores them.
LossEntry: TypeAlias = dict[str, str | float | list[float] | Mapping[str, Mapping[str, object]]]


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """The engine works in float32, on targets of about unit size.

    A model's score is `shift + scale × the engine's`, and the engine's starts at `start`.
    """

    start: Floats
    shift: float = 0.0
    scale: float = 1.0
    target_unit: float = 1.0  # under a log link, the engine's target is in this unit
    loss_unit: float = 1.0

    @property
    def intercept(self) -> Floats:
        return self.shift + self.scale * self.start

    def first_scores(self, n_rows: int, offset: Floats | None) -> Floats:
        start = np.broadcast_to(self.start, (n_rows, len(self.start)))
        return start if offset is None else start + offset


class HeldOutScores(NamedTuple):
    """Rows × outputs scores, on the model's scale, by members that did not train on the rows."""

    start: Floats  # the intercept and any offset
    learnt: Floats  # the sum of the terms, or NaN where every member holds the row
    target: Target
    weights: Floats

    @property
    def scores(self) -> Floats:
        return self.start + self.learnt

    def take(self, rows: Integers) -> "HeldOutScores":
        return HeldOutScores(
            self.start[rows], self.learnt[rows], self.target[rows], self.weights[rows]
        )


class TrainingRows(NamedTuple):
    """Each is a pass over the rows, which is made only for a loss that asks."""

    scored: Callable[[], HeldOutScores]
    total_ratio: Callable[[], float]  # their total target over their total prediction


class ScoredRows(NamedTuple):
    """Some held-out rows during training, on the engine's scale."""

    scores: Floats  # of the first output
    target: Floats
    weights: Floats


class Calibration(NamedTuple):
    """A factor for all terms, and an addition to the intercept."""

    slope: float
    shift: Floats

    def apply(self, held_out: HeldOutScores) -> HeldOutScores:
        start, learnt = held_out.start + self.shift, self.slope * held_out.learnt
        return held_out._replace(start=start, learnt=learnt)


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """Scores are rows × outputs, except where a method says otherwise."""

    title: ClassVar[str]  # what a learning curve calls it
    score_metric: ClassVar[str]  # the metric that is scikit-learn's `score`
    # How many times finer than for two classes a pair's table can be, from as many rows.
    pair_resolution: ClassVar[int] = 1
    # A loss below this share of a constant's counts as that much, or training might never end.
    least_loss_share: ClassVar[float] = 0.3
    # On a log scale, a Newton step from a rare outcome can overshoot without bound.
    max_leaf_value: ClassVar[float] = 4.0
    has_intercept: ClassVar[bool] = True  # Without one, only differences of scores have a meaning.
    has_known_dispersion: ClassVar[bool] = False  # whether the scores tell how noisy a row is
    target_rule: ClassVar[str] = ""  # what `is_out_of_range` asks for, as the start of a sentence

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def labels(self) -> list[Label]:
        """The classes, of which a quantity has none."""
        return []

    @property
    @abstractmethod
    def link_name(self) -> LinkName: ...

    @abstractmethod
    def model_fields(self) -> "LossFields":
        """What a model stores, and `find_loss` reads."""

    # Targets

    @abstractmethod
    def encode(self, y: Values) -> Target:
        """The caller's target as numbers."""

    def is_out_of_range(self, target: Target) -> Booleans:
        """The rows that cannot be trained on."""
        return np.zeros(len(target), bool)

    def strata(self, target: Target) -> Integers:
        """Numbers from 0. Each bag gets its share of the rows with each number."""
        return np.zeros(len(target), np.int16)

    # Training, on the engine's scale

    @abstractmethod
    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        """The engine's scale, and the best constant score on it."""

    def scaled_target_and_start(
        self, scaling: Scaling, target: Target, offset: Floats | None
    ) -> tuple[Floats, Floats]:
        """The target and the first scores, both on the engine's scale."""
        scaled = np.asarray(target / scaling.target_unit, np.float64)
        return scaled, scaling.first_scores(len(target), offset)

    @abstractmethod
    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        """Run the loss's kernel, which `derivatives.py` describes."""

    @abstractmethod
    def deviance(self, scores: Floats, target: Floats) -> Floats:
        """Each row's loss, by which training stops."""

    def adapted(self, mean_deviance: float, held_out: ScoredRows) -> tuple[Self, float]:
        """The loss for the next rounds, and the dispersion."""
        return self, 1.0 if self.has_known_dispersion else mean_deviance

    def penalty_scale(self, dispersion: float) -> float:
        """A factor for the L2 penalties, which are otherwise in rows of a usual hessian."""
        return 1.0

    def calibrate(self, held_out: HeldOutScores) -> Calibration:
        return Calibration(1.0, np.zeros(self.n_outputs))

    def last_shift(self, held_out: HeldOutScores, training: TrainingRows) -> float:
        """An addition to the intercept of the finished model, whether simplified or not."""
        return 0.0

    # Weighing evidence, on the engine's scale

    def nominal_dispersion(self, scaling: Scaling) -> float:
        """That of one observation, if the loss is a true likelihood. Otherwise 0."""
        return float(self.has_known_dispersion)

    def local_hessians(self, scores: Floats, target: Floats) -> Floats | float:
        """For the solver, each row's hessian over the one that `derivatives` gives."""
        return 1.0

    def tempering(self, rows: ScoredRows, nominal: Floats) -> Floats | float:
        """A factor for each row's weight, where some rows would drown out all others."""
        return 1.0

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        """What a change of so much in the summed deviance is worth."""
        return deviance / (2 * dispersion)

    # Predictions

    def settle(self, scores: Floats) -> Floats:
        """The scores without any rounding error that would change a prediction."""
        return scores

    @abstractmethod
    def predict(self, scores: Floats) -> Values: ...

    def probabilities(self, scores: Floats) -> Floats:
        raise ValueError("A regression model has no probabilities. Use predict.")

    def deciding_output(self, scores: Floats) -> Integers:
        """For each row, the output whose terms explain its prediction."""
        return np.zeros(len(scores), np.intp)

    @property
    def output_labels(self) -> list[Label]:
        """The classes that have a score of their own."""
        return self.labels[-self.n_outputs :]

    @property
    def factor_name(self) -> str | None:
        """What the exponential of a term's value is called, if terms are shown as factors."""
        return "Factor" if self.link_name == "log" else None


class LossFields(TypedDict):
    link: LinkName
    classes: Values | None
    loss: LossEntry | None
