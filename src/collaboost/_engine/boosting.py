"""The boosting loop: the only one, for every estimator, on one machine or many."""

from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from collaboost._compute.jit import Array
from collaboost._compute.lanes import width_of
from collaboost._compute.threads import Workers
from collaboost._engine.binned_matrix import Grid
from collaboost._engine.histograms import Panel, Stripe, accumulate

Step = TypeVar("Step")
Taken = TypeVar("Taken", contravariant=True)


class Loss(Protocol[Taken]):
    """Holds what each member knows about each row."""

    stripes: list[Stripe]

    def statistics(self, grid: Grid, stripe: Stripe, step: Taken | None) -> Array:
        """Apply `step` to a stripe's rows, and return their planes × rows × lanes statistics."""

    def new_histograms(self, n_cells: int) -> Array:
        """Room for stripes × planes × cells × lanes sums."""

    def combine(self, by_stripe: Array) -> Array:
        """One histogram from those of the stripes."""


class Proposer(Protocol[Step]):
    """Chooses each member's next step from histograms."""

    def propose(self, block: "Block[Step]", workers: Workers) -> Step: ...


@dataclass
class Block(Generic[Step]):
    """The whole state of up to 16 members in training. It can be pickled between rounds.

    A round's step stays `pending` until the next pass over the rows. That saves a pass, and
    lets an exchange change the step before it takes effect.
    """

    grid: Grid
    loss: Loss[Step]
    proposer: Proposer[Step]
    pending: Step | None = None
    round: int = field(default=0, init=False)

    def histogram(self, panel: Panel, workers: Workers) -> Array:
        """Sums in the panel's cells, after the pending step."""
        step, self.pending = self.pending, None
        return self.histogram_after(step, panel, workers)

    def histogram_after(self, step: Step | None, panel: Panel, workers: Workers) -> Array:
        stripes, by_stripe = self.loss.stripes, self.loss.new_histograms(panel.starts[-1])
        width = width_of(by_stripe.shape[-1])

        def sweep(index: int) -> None:
            stats = self.loss.statistics(self.grid, stripes[index], step)
            first = stripes[index].start
            accumulate(self.grid.codes, *panel, first, stats, by_stripe[index], width)

        workers.map(sweep, range(len(stripes)), self.grid.n_rows * (len(panel.columns) + 8))
        return self.loss.combine(by_stripe)


def advance(block: Block[Step], n_rounds: int, workers: Workers) -> list[Step]:
    """Train for some rounds, and return their steps. The last is still pending."""
    steps = []
    for _ in range(n_rounds):
        block.pending = block.proposer.propose(block, workers)
        block.round += 1
        steps.append(block.pending)
    return steps
