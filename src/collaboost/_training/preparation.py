"""From the options and a dataset to boosters that are ready to train."""

from dataclasses import replace

from collaboost._arrays import Floats
from collaboost._boosting.bags import given_bags
from collaboost._checks import check_subsets
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows, Dataset, DatasetInfo, RowBlock
from collaboost._datasets.options import FitOptions
from collaboost._datasets.validation_set import read_validation
from collaboost._losses.base import Loss, Scaling
from collaboost._losses.cox import CoxLoss, require_events
from collaboost._losses.quantiles import QuantilesLoss, parts_of
from collaboost._training.block_sums import BlockSums
from collaboost._training.blocks import bag_rows, training_weights
from collaboost._training.boosters import BlockBooster
from collaboost._training.fitted import MOST_MEASURED_ROWS
from collaboost._training.monotone_directions import choose_directions
from collaboost._training.named_terms import NamedTerms, named_terms, required_columns
from collaboost._training.observations import find_observations, findings_of
from collaboost._training.pairs import most_pairs
from collaboost._training.survival import SurvivalBooster, SurvivalSums
from collaboost._training.training import Training

# For each row: its target, weights, number, bags and fold; and its scores, before and in a step.
ROW_BYTES, SCORE_BYTES = 130, 2 * 64
TABLE_BYTES = 4 << 20  # for each output, as measured on 20 columns with 300 classes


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
    named = named_terms(options, info.features, loss, info.exposure)
    required = required_columns(options, info, named)
    class_weights = options.class_weights(loss.labels, info.class_totals)
    validation, bags = None, None
    if options.validation is not None:
        validation = read_validation(options.validation, info, dataset.threads)
    if options.subsets is not None:
        bags = given_bags(check_subsets(options.subsets, info.n_given), info.n_given)

    blocks = dataset.blocks(options.seed, _bytes_per_row(info, named))
    observations = blocks.derive(find_observations, info, options.seed, bags is not None)
    findings = findings_of(observations, info, loss)
    booster = SurvivalBooster if isinstance(loss, CoxLoss) else BlockBooster
    sums = SurvivalSums if isinstance(loss, CoxLoss) else BlockSums

    def under(loss: Loss, named: NamedTerms) -> Training:
        scaling = observations.query(_first_block_scaling, loss, class_weights)[0]
        assert scaling is not None
        bagged = observations.derive(
            bag_rows,
            info.features,
            loss,
            scaling,
            seed=options.seed,
            class_weights=class_weights,
            given_bags=bags,
        )
        return Training(
            options=options,
            info=replace(info, loss=loss),
            named=named,
            required=required,
            class_weights=class_weights,
            scaling=scaling,
            findings=findings,
            most_scored=None if dataset.is_in_memory else -(-MOST_MEASURED_ROWS // len(blocks)),
            threads=dataset.threads,
            boosters=bagged.derive(booster, validation, options.peer_review),
            blocks=bagged.derive(sums, options.cell_size),
        )

    if named.is_auto.any():
        named = named._replace(signs=choose_directions(under(loss, named)))
    other = options.other_link
    if other is not None and all(observations.query(_suits, other, validation)):
        parts.append(other)
    return [under(part, named) for part in parts]


def _bytes_per_row(info: DatasetInfo, named: NamedTerms) -> int:
    n_pairs = most_pairs(len(info.features)) if named.n_pairs is None else named.n_pairs
    by_output = SCORE_BYTES + TABLE_BYTES // info.n_rows
    return ROW_BYTES + by_output * info.loss.n_outputs + 2 * n_pairs


def _first_block_scaling(
    block: RowBlock, threads: ThreadPool, loss: Loss, class_weights: Floats | None
) -> Scaling | None:
    """A block is a fair sample, so the first speaks for all."""
    if block.number > 0:
        return None
    rows = block.rows
    return loss.scaling(rows.target, training_weights(rows, loss, class_weights), rows.offset)


def _suits(block: RowBlock, threads: ThreadPool, loss: Loss, validation: BinnedRows | None) -> bool:
    parts = [block.rows, *([] if validation is None else [validation])]
    return all(each.target.any() and not loss.is_out_of_range(each.target).any() for each in parts)
