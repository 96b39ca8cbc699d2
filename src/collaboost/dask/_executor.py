"""The `Executor` whose states are on a cluster's workers."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from distributed import Future

from collaboost._compute.executor import Arguments, Executor, Result, Step, Task
from collaboost._compute.threads import ONE_THREAD, ThreadPool
from collaboost.dask._cluster import Cluster

State = TypeVar("State")


class _Call(Generic[State, Result]):
    """A step with its arguments, which Dask must not search for keys and futures."""

    def __init__(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        self.step: Callable[..., Result] = step
        self.args, self.kwargs = args, kwargs

    def run(self, state: State) -> Result:
        return self.step(state, ONE_THREAD, *self.args, **self.kwargs)


def _query(state: State, call: _Call[State, Result]) -> Result:
    return call.run(state)


def _update(state: State, call: _Call[State, Result]) -> tuple[State, Result]:
    state = copy.copy(state)  # The task may be run again on the same input.
    return state, call.run(state)


@dataclass
class ClusterExecutor(Executor[State]):
    cluster: Cluster
    states: list[Future]

    def __len__(self) -> int:
        return len(self.states)

    def _submit(self, call: _Call[State, Result]) -> list[Future]:
        return [self.cluster.submit(_query, state, call) for state in self.states]

    def query(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> list[Result]:
        return self.cluster.gather(self._submit(_Call(step, *args, **kwargs)))

    def update(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> list[Result]:
        cluster, call = self.cluster, _Call(step, *args, **kwargs)
        both = [cluster.submit(_update, state, call) for state in self.states]
        self.states = [cluster.item(each, 0) for each in both]
        return cluster.gather([cluster.item(each, 1) for each in both])

    def derive(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> "ClusterExecutor[Result]":
        return ClusterExecutor(self.cluster, self._submit(_Call(step, *args, **kwargs)))

    def query_each(
        self, step: Callable[[State, ThreadPool, Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        return self.cluster.gather([f for task in tasks for f in self._submit(_Call(step, task))])

    def copy(self) -> "ClusterExecutor[State]":
        return replace(self)
