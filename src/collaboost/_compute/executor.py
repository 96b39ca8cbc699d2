"""`Executor`: running a step on every booster or block of rows, wherever each one is kept."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar

from collaboost._compute.threads import ThreadPool

State = TypeVar("State", covariant=True)
Result = TypeVar("Result")
Task = TypeVar("Task")
Arguments = ParamSpec("Arguments")
Step: TypeAlias = Callable[Concatenate[State, ThreadPool, Arguments], Result]


class Executor(Protocol[State]):
    """Holds some states. Results come in the order of the states.

    A step and its arguments must pickle. A cluster may run a step again on the same state, so it
    gives `update` a `copy.copy` of each: a state that changes defines `__copy__`.
    """

    def __len__(self) -> int: ...

    def query(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> list[Result]:
        """Run a step that leaves each state as it is."""

    def update(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> list[Result]:
        """Run a step that changes each state."""

    def derive(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> "Executor[Result]":
        """As `query`, but the results stay where they are, as the states of a new executor."""

    def query_each(
        self, step: Callable[[State, ThreadPool, Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        """As `query`, once for each task. A cluster runs them together."""

    def copy(self) -> "Executor[State]":
        """An executor whose updates leave this one's states as they are."""


@dataclass(frozen=True)
class LocalExecutor(Executor[State]):
    states: Sequence[State]
    threads: ThreadPool

    def __len__(self) -> int:
        return len(self.states)

    def query(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> list[Result]:
        return [step(state, self.threads, *args, **kwargs) for state in self.states]

    update = query

    def derive(
        self,
        step: Step[State, Arguments, Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> "LocalExecutor[Result]":
        return LocalExecutor(self.query(step, *args, **kwargs), self.threads)

    def query_each(
        self, step: Callable[[State, ThreadPool, Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        return [result for task in tasks for result in self.query(step, task)]

    def copy(self) -> "LocalExecutor[State]":
        return LocalExecutor(list(map(copy.copy, self.states)), self.threads)


def deep_copy(state: Result, shared: Iterable[object]) -> Result:
    """For a `__copy__`: all is copied but the `shared` parts, which no step changes."""
    return copy.deepcopy(state, {id(item): item for item in shared})
