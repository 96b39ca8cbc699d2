"""What the paper's four estimators share."""

from collections.abc import Iterator, Sequence
from typing import Literal, cast

from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from collaboost._arrays import Floats, Integers, Values
from collaboost._checks import check_count
from collaboost._datasets.dataset import Dataset, DataSpec
from collaboost._datasets.options import FitOptions, Validation
from collaboost._estimators.base import AdditiveClassifier
from collaboost._features.table import TableLike
from collaboost._losses.base import Loss
from collaboost._paper.fit import GentleFit, GentleOptions, fit_gentle, gentle_binning
from collaboost._paper.stump_record import PlainRecord, Stump, StumpRecord
from collaboost._parameters import with_parameters
from collaboost._progress import ProgressCallback


@with_parameters
class PaperEstimator(AdditiveClassifier):
    n_rounds: int = 100
    max_bins: int | Literal["auto"] | None = "auto"
    n_jobs: int | None = None
    verbose: bool | int = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_options(self) -> None:
        check_count("n_rounds", self.n_rounds, 1)
        if self.max_bins not in ("auto", None):
            check_count("max_bins, unless 'auto' or None,", self.max_bins, 2)

    def __getstate__(self) -> dict[str, object]:
        state = dict(super().__getstate__())
        return {**state, "_record": self._record.to_plain()} if "_record" in state else state

    def __setstate__(self, state: dict[str, object]) -> None:
        if isinstance(plain := state.get("_record"), tuple):
            state = {**state, "_record": StumpRecord.from_plain(cast(PlainRecord, plain))}
        super().__setstate__(state)

    def _data_spec(self) -> DataSpec:
        return DataSpec(
            options=FitOptions(calendar=False),  # The paper takes each column as it is.
            binning=lambda n_rows, _: gentle_binning(self.max_bins, n_rows),
            make_loss=self._log_loss,
            has_classes=True,
            is_for_solver=False,
        )

    def _log_loss(self, classes: Values) -> Loss:
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. The target has {len(classes)} classes: "
                "use CollaboostClassifier."
            )
        return super()._log_loss(classes)

    def _options(self, subsets: Sequence[ArrayLike] | None) -> GentleOptions:
        return GentleOptions(n_rounds=self.n_rounds, max_bins=self.max_bins)

    def _train(
        self,
        dataset: Dataset,
        report: ProgressCallback,
        validation: Validation | None,
        subsets: Sequence[ArrayLike] | None,
    ) -> None:
        self._keep(fit_gentle(dataset, self._options(subsets), report))

    def _keep(self, fit: GentleFit) -> None:
        self._record, self.subsets_ = fit.record, fit.subsets
        self.losses_, self.exchanges_ = fit.losses, fit.exchanges
        self._adopt(fit.model)

    @property
    def stumps_(self) -> list[list[Stump]]:
        """Each member's stumps, in the order of rounds."""
        check_is_fitted(self, "model_")
        return list(map(self._record.describe, self._record.stumps))

    def member_scores(self, X: TableLike) -> Floats:
        """Each member's F, as rows × members. `decision_function` is twice their mean."""
        cells = self._cells(X)
        return self._record.member_scores(self._record.stumps, cells).T

    def staged_decision_function(self, X: TableLike, *, by: str = "round") -> Iterator[Floats]:
        """`decision_function` after each round or, with ``by="member"``, after each member.

        S-CLB's stages by member are the model as it stood after that member's last pair.
        """
        if by not in ("round", "member"):
            raise ValueError(f"by must be 'round' or 'member'; got {by!r}.")
        cells = self._cells(X)
        return self._record.by_round(cells) if by == "round" else self._record.by_member(cells)

    def _cells(self, X: TableLike) -> Integers:
        check_is_fitted(self, "model_")
        return self._record.cells(X, type(self).__name__)
