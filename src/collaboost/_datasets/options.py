"""The options of the default estimators, whose docstrings explain them.

Each is declared here alone. An estimator inherits its own as parameters, and a fit is given them
as `FitOptions`.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._checks import check_choice, check_count, check_flag, check_share
from collaboost._features.cell_sizes import checked_cell_size, is_share
from collaboost._features.cuts import USUAL_BINS, Binning
from collaboost._features.declared import Declared
from collaboost._features.table import TableLike
from collaboost._losses.base import Label
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._losses.quantity import RegressionLoss
from collaboost._losses.registry import regression_class, regression_loss
from collaboost._messages import quoted
from collaboost._parameters import with_parameters
from collaboost._solver.cells import NO_LIMIT, Limits

# Each class has a table, so beyond this many they are coarser.
MANY_CLASSES, FEWER_BINS = 50, 64

# A column's name or its index, and a class's label, are of whatever type the caller's are.
Interactions: TypeAlias = Literal["auto"] | int | Sequence[tuple[str | int, str | int]]
Direction: TypeAlias = int | Literal["auto"]
Monotone: TypeAlias = (
    Mapping[str, Direction] | Mapping[int, Direction] | Mapping[str | int, Direction]
)
ClassWeight: TypeAlias = (
    Literal["balanced"] | Mapping[str, float] | Mapping[int, float] | Mapping[Label, float]
)
Validation: TypeAlias = (
    tuple[TableLike, ArrayLike]
    | tuple[TableLike, ArrayLike, ArrayLike | None]
    | tuple[TableLike, ArrayLike, ArrayLike | None, ArrayLike | None]
)


@with_parameters
class TermOptions:
    simplify: bool = True
    slopes: bool = True
    min_cell_size: float | Literal["auto"] = "auto"
    max_terms: int | None = None
    max_cells: int | None = None
    required_columns: Sequence[str | int] | None = None
    interactions: Interactions = "auto"
    monotone: Monotone | None = None


@with_parameters
class SharedOptions(Declared, TermOptions):
    calendar: bool = True
    confidence_intervals: bool = False
    learning_rate: float | Literal["auto"] = "auto"
    max_rounds: int = 10_000
    max_bins: int | Literal["auto"] = "auto"


@with_parameters
class ClassifierOptions:
    class_weight: ClassWeight | None = None
    exchange: Literal["peer_review"] | None = None


@with_parameters
class RegressorOptions:
    loss: str = "squared"
    link: Literal["identity", "log", "auto"] | None = None
    power: float = 1.5
    quantile: float | Sequence[float] = 0.5
    exposure: str | int | None = None
    prediction_intervals: bool = False


@with_parameters
class SurvivalOptions:
    strata: str | int | None = None


@with_parameters
class FitOptions(SharedOptions, ClassifierOptions, RegressorOptions, SurvivalOptions):
    """An estimator's options. Those that it lacks keep their defaults."""

    # From the call to `fit`
    seed: int = 0
    validation: Validation | None = None
    subsets: Sequence[ArrayLike] | None = None

    def check(self) -> None:
        """As far as can be done without the table."""
        for flag in (
            "simplify",
            "slopes",
            "calendar",
            "confidence_intervals",
            "prediction_intervals",
        ):
            check_flag(flag, getattr(self, flag))
        checked_cell_size(self.min_cell_size)
        if self.max_terms is not None:
            check_count("max_terms, unless None,", self.max_terms, 1)
        if self.max_cells is not None:  # A term has at least two.
            check_count("max_cells, unless None,", self.max_cells, 2)
        check_count("max_rounds", self.max_rounds, 1)
        if self.max_bins != "auto":
            check_count("max_bins, unless 'auto',", self.max_bins, 2, 65_000)
        if self.learning_rate != "auto":
            check_share("learning_rate, unless 'auto',", self.learning_rate, zero=False)
        if self.exchange is not None:
            check_choice("exchange, unless None,", self.exchange, ["peer_review"])
        self._check_loss()

    def _check_loss(self) -> None:
        if self.loss == "quantile" and self.exposure is not None:
            raise ValueError(
                "The quantile loss does not go with an exposure, since a quantile of a total does "
                "not grow in proportion to it. Leave it as an ordinary column, or use prediction "
                "intervals with another loss."
            )
        if self.link is not None:
            check_choice("link, unless None,", self.link, ["identity", "log", "auto"])
        if isinstance(self.regression_loss, QuantilesLoss):
            asked = {
                "link='auto'": self.link == "auto",
                "prediction_intervals": self.prediction_intervals,
                "confidence_intervals": self.confidence_intervals,
            }
            for option in (option for option, is_asked in asked.items() if is_asked):
                raise ValueError(f"{option} needs one quantile, and not a list of them.")

    @property
    def cell_size(self) -> float | None:
        """Observations, a share of them, or None for "auto"."""
        return checked_cell_size(self.min_cell_size)

    @property
    def limits(self) -> Limits:
        given = self.max_cells, self.max_terms
        return Limits(*(min(int(limit or NO_LIMIT), NO_LIMIT) for limit in given))

    @property
    def pairs_slope(self) -> bool:
        """A card could only estimate the shares of the rectangles that it cut from a slope."""
        return self.slopes and not is_share(self.cell_size)

    @property
    def peer_review(self) -> bool:
        return self.exchange is not None

    @property
    def regression_loss(self) -> RegressionLoss:
        return regression_loss(self.loss, None if self.link == "auto" else self.link, vars(self))

    @property
    def other_link(self) -> RegressionLoss | None:
        """The loss under a link that is tried too."""
        _, *others = regression_class(self.loss).links
        if self.link != "auto" or not others:
            return None
        return regression_loss(self.loss, others[0].name, vars(self))

    def binning(self, n_rows: int, n_classes: int) -> Binning:
        usual = USUAL_BINS if n_classes <= MANY_CLASSES else FEWER_BINS
        return Binning(
            usual if isinstance(self.max_bins, str) else self.max_bins, as_in_paper=False
        )

    def class_weights(self, labels: list[Label], totals: Floats) -> Floats | None:
        if (option := self.class_weight) is None:
            return None
        if not isinstance(option, Mapping):
            check_choice("class_weight, unless a dict or None,", option, ["balanced"])
            return 1 / totals
        given: dict[Label, float] = dict(option.items())
        for label, weight in given.items():
            check_share(f"class_weight[{quoted(label)}]", weight, zero=False, most=1e12)
            # A fold may lack a class, so a spare label is a slip only if another goes without.
            if label not in labels and not all(known in given for known in labels):
                raise ValueError(f"class_weight names {quoted(label)}, which is no class of y.")
        return np.array([given.get(label, 1.0) for label in labels], float)
