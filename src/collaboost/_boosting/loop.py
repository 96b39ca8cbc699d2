"""The boosting loop: the only one, for every estimator, on one machine or many."""

from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from collaboost._arrays import Floats
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.bundles import Bundles
from collaboost._boosting.histograms import FeatureChunk, RowChunk, accumulate
from collaboost._compute.lanes import width_of
from collaboost._compute.threads import ThreadPool

Step = TypeVar("Step")
Taken = TypeVar("Taken", contravariant=True)


class RowState(Protocol[Taken]):
    """Holds what each member knows about each row."""

    # The chunks of one task are summed in turn, into one histogram.
    tasks: list[list[RowChunk]]

    def statistics(self, matrix: BinnedMatrix, chunk: RowChunk, step: Taken | None) -> Floats:
        """Apply `step` to a chunk's rows, and return their planes × rows × lanes statistics."""

    def new_histograms(self, n_cells: int) -> Floats:
        """Room for tasks × planes × cells × lanes sums."""

    def combine(self, by_task: Floats) -> Floats:
        """One histogram from those of the tasks."""


class StepSearch(Protocol[Step]):
    """Chooses each member's next step from histograms."""

    def propose(self, state: "BoostingState[Step]", threads: ThreadPool) -> Step: ...


@dataclass
class BoostingState(Generic[Step]):
    """The whole state of up to 16 members in training. It can be pickled between rounds.

    A round's step stays `pending` until the next pass over the rows. That saves a pass, and
    lets an exchange change the step before it takes effect.
    """

    matrix: BinnedMatrix
    row_state: RowState[Step]
    search: StepSearch[Step]
    bundles: Bundles | None = None  # if every histogram is of all the columns
    pending: Step | None = None
    round: int = field(default=0, init=False)

    def histogram(self, feature_chunk: FeatureChunk, threads: ThreadPool) -> Floats:
        """Sums in the feature chunk's cells, after the pending step."""
        step, self.pending = self.pending, None
        return self.histogram_after(step, feature_chunk, threads)

    def histogram_after(
        self, step: Step | None, feature_chunk: FeatureChunk, threads: ThreadPool
    ) -> Floats:
        matrix, tasks, bundles = self.matrix, self.row_state.tasks, self.bundles
        codes, feature_chunk = (matrix.codes, feature_chunk) if bundles is None else bundles[:2]
        by_task = self.row_state.new_histograms(feature_chunk.starts[-1])
        width = width_of(by_task.shape[-1])

        def sweep(index: int) -> None:
            for number, chunk in enumerate(tasks[index]):
                stats, out = self.row_state.statistics(matrix, chunk, step), by_task[index]
                accumulate(codes, *feature_chunk, chunk.start, stats, out, width, number > 0)

        threads.map(sweep, range(len(tasks)), matrix.n_rows * (len(feature_chunk.columns) + 8))
        found = self.row_state.combine(by_task)
        return found if bundles is None else bundles.by_column(found)


def advance(state: BoostingState[Step], n_rounds: int, threads: ThreadPool) -> list[Step]:
    """Train for some rounds, and return their steps. The last is still pending."""
    steps = []
    for _ in range(n_rounds):
        state.pending = state.search.propose(state, threads)
        state.round += 1
        steps.append(state.pending)
    return steps
