"""From the options and a dataset to boosters that are ready to train."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._boosting.bags import given_bags
from collaboost._checks import check_subsets
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows, Dataset, DatasetInfo
from collaboost._features.cell_sizes import is_share
from collaboost._features.rare_levels import least_observations
from collaboost._losses.base import Loss
from collaboost._losses.cox import CoxLoss, require_events
from collaboost._losses.quantiles import QuantilesLoss, parts_of
from collaboost._training.block_sums import BlockSums, RowSums
from collaboost._training.boosters import (
    ROW_BYTES,
    SCORE_BYTES,
    BlockBooster,
    BoosterSetup,
    first_block_scaling,
    with_bags,
)
from collaboost._training.boosting import BoostingParams, most_pairs
from collaboost._training.monotone_directions import choose_directions
from collaboost._training.observations import (
    Findings,
    Observations,
    find_observations,
    findings,
    warn_of_findings,
)
from collaboost._training.options import (
    FitOptions,
    auto_columns,
    named_terms,
    required_columns,
    weights_by_class,
)
from collaboost._training.seasonality import calendar_columns
from collaboost._training.survival import SurvivalBooster, SurvivalSums
from collaboost._training.validation_set import read_validation

MOST_MEASURED_ROWS = 100_000
TABLE_BYTES = 4 << 20  # for each output, as measured on 20 columns with 300 classes


@dataclass(frozen=True, kw_only=True)
class Training:
    """The boosters, and all that they were set up from."""

    options: FitOptions
    info: DatasetInfo
    setup: BoosterSetup
    params: BoostingParams
    required: list[int]  # the features that keep a curve
    boosters: Executor[BlockBooster]
    blocks: Executor[BlockSums]
    findings: list[Findings]
    most_scored: int | None  # rows of each block whose scores are fetched

    @property
    def are_counts(self) -> bool:
        return self.info.n_counted is not None

    @property
    def sums(self) -> RowSums:
        return RowSums(self.blocks, self.info.loss, self.info.features)

    @cached_property
    def _totals(self) -> list[float]:
        return [sum(each) for each in zip(*self.blocks.query(BlockSums.totals))]

    @property
    def least_observations(self) -> float:
        """In a cell."""
        return least_observations(self.setup.min_cell_size, self._totals[0])

    @property
    def least_for_a_name(self) -> float:
        """A share sets the size of cells, and not that of the levels in them."""
        size = self.setup.min_cell_size
        return least_observations(None if is_share(size) else size, self._totals[0])

    @property
    def least_share(self) -> float:
        """Of the rows, that any stored figure must rest on."""
        return self.least_observations / self._totals[1]

    @cached_property
    def counts(self) -> list[Floats]:
        unit = (self.info.n_counted or self.info.n_rows) / self.info.n_rows
        return [each * unit for each in self.info.counts]


def start_training(dataset: Dataset, options: FitOptions) -> list[Training]:
    """One for the dataset's loss, or for each of its quantiles, and one for `other_link` if the
    target allows it."""
    info, loss = dataset.info, dataset.info.loss
    require_events(loss, info.class_totals)
    if options.other_link is not None and info.uses_offset:
        raise ValueError("An offset is on the scale of one link, so link cannot be 'auto'.")
    parts = [part for part, _ in parts_of(loss)]
    if isinstance(loss, QuantilesLoss):
        if info.uses_offset:
            raise ValueError("Several quantiles take no offset. Take it out of the target.")
        loss = parts[loss.middle]
    signs, pairs = named_terms(options, info.features, loss, info.exposure)
    named = [*np.flatnonzero(signs), *(pairs.ravel() if isinstance(pairs, np.ndarray) else ())]
    named += (required := required_columns(options, info, pairs))
    class_weights = weights_by_class(options.class_weight, loss.labels, info.class_totals)
    validation, bags = None, None
    if options.validation is not None:
        validation = read_validation(options.validation, info, dataset.threads)
    if options.subsets is not None:
        bags = given_bags(check_subsets(options.subsets, info.n_given), info.n_given)

    n_pairs = (
        most_pairs(len(signs)) if pairs is None else pairs if isinstance(pairs, int) else len(pairs)
    )
    bytes_per_output = SCORE_BYTES + TABLE_BYTES // info.n_rows
    blocks = dataset.blocks(
        options.seed, ROW_BYTES + bytes_per_output * info.loss.n_outputs + 2 * n_pairs
    )
    observations = blocks.derive(find_observations, info, options.seed, bags is not None)
    found = observations.query(findings, loss)
    warn_of_findings(found, info)

    booster = SurvivalBooster if isinstance(loss, CoxLoss) else BlockBooster
    sums = SurvivalSums if isinstance(loss, CoxLoss) else BlockSums

    is_alone = (signs != 0) | [feature.missing_host is not None for feature in info.features]

    def under(loss: Loss, signs: Integers) -> Training:
        scaling = observations.query(first_block_scaling, loss, class_weights)[0]
        assert scaling is not None
        setup = BoosterSetup(
            loss=loss,
            scaling=scaling,
            class_weights=class_weights,
            validation=validation,
            given_bags=bags,
            peer_review=options.peer_review,
            has_exposure=info.exposure is not None,
            min_cell_size=options.min_cell_size,
            seed=options.seed,
        )
        params = BoostingParams(
            counts=info.counts,
            # Levels are pooled by their effects, unless a constraint holds them to their order.
            categorical=np.array([f.kind == "categorical" for f in info.features]) & (signs == 0),
            n_special=np.array([len(feature.special) for feature in info.features]),
            signs=signs,
            is_alone=is_alone,
            interactions=pairs,
            is_input=np.array([feature.calendar is None for feature in info.features]),
            calendar=calendar_columns(info.features, is_alone, named),
            n_rows=int(np.mean([each.size for each in found])),
            n_blocks=len(found),
            learning_rate=options.learning_rate,
            max_rounds=options.max_rounds,
            max_leaf_value=loss.max_leaf_value,
            has_holdout=validation is not None or options.peer_review,
            pair_resolution=loss.pair_resolution,
            least_loss_share=loss.least_loss_share,
            n_outputs=loss.n_outputs,
        )
        bagged = observations.derive(with_bags, setup)
        return Training(
            options=options,
            info=replace(info, loss=loss),
            setup=setup,
            params=params,
            required=required,
            boosters=bagged.derive(booster, setup),
            blocks=bagged.derive(sums, setup, info),
            findings=found,
            most_scored=None if dataset.is_in_memory else -(-MOST_MEASURED_ROWS // len(blocks)),
        )

    if (is_auto := auto_columns(options.monotone, info.features)).any():
        trial = under(loss, signs)
        signs = choose_directions(trial.boosters, trial.params, is_auto)
        del trial  # Its boosters are as large as those to come.
    other = options.other_link
    if other is None or not all(observations.query(_suits, other, validation)):
        return [under(part, signs) for part in parts]
    return [under(loss, signs), under(other, signs)]


def _suits(
    found: Observations, threads: ThreadPool, loss: Loss, validation: BinnedRows | None
) -> bool:
    parts = [found.block.rows, *([] if validation is None else [validation])]
    return all(each.target.any() and not loss.is_out_of_range(each.target).any() for each in parts)
