"""Submitting plain tasks, and waiting for them without hanging."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import TypeVar

import distributed
from distributed import Client, Future, Scheduler

Value = TypeVar("Value")

CONNECT_SECONDS, SECONDS_WITHOUT_WORKERS = 5, 60
# Dask pauses a worker at 80% of its limit, and the interpreter needs some.
USABLE_MEMORY = 0.7


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client

    def submit(self, function: Callable[..., object], *arguments: object) -> Future:
        return self.client.submit(function, *arguments, pure=False)

    def item(self, future: Future, index: int) -> Future:
        return self.submit(itemgetter(index), future)

    def wait(self, futures: Sequence[Future]) -> None:
        """Not `distributed.wait`: making our client current would change it for every thread."""
        last_seen = time.monotonic()
        while True:
            try:
                for future in futures:
                    if not future.done():
                        future.exception(timeout=2)
                return
            except TimeoutError:
                if self.client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > SECONDS_WITHOUT_WORKERS:
                    raise ConnectionError(
                        f"The cluster has had no workers for {SECONDS_WITHOUT_WORKERS} seconds."
                    ) from None

    def gather(self, futures: Sequence[Future]) -> list[Value]:
        self.wait(futures)
        return list(self.client.gather(list(futures)))

    def fold(self, merge: Callable[..., Value], futures: Sequence[Future]) -> Value:
        """Merge in a fixed tree on the workers, so that the client receives one result."""
        while len(futures) > 1:
            futures = [self.submit(merge, *futures[i : i + 8]) for i in range(0, len(futures), 8)]
        merged: list[Value] = self.gather(futures)
        return merged[0]

    def require_room(self, n_bytes: float, what: str, remedy: str) -> None:
        limits = self.client.run_on_scheduler(_memory_limits)
        if limits and all(limits) and n_bytes > USABLE_MEMORY * max(limits):
            raise ValueError(
                f"{what} needs about {n_bytes / 2**20:,.0f} MiB, and the largest worker can use "
                f"{USABLE_MEMORY * max(limits) / 2**20:,.0f} MiB. {remedy}"
            )


def _memory_limits(dask_scheduler: Scheduler) -> list[int]:
    return [worker.memory_limit for worker in dask_scheduler.workers.values()]


@contextmanager
def connected(client: Client | str | None) -> Iterator[Cluster]:
    """`client` is a Client, a scheduler's address, or None for the current client."""
    if client is None:
        try:
            client = distributed.get_client()
        except ValueError:
            raise ValueError(
                "There is no Dask client. Create a distributed.Client first, or pass an address."
            ) from None
    if not isinstance(client, str):
        yield Cluster(client)
        return
    try:
        own = distributed.Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"The Dask scheduler at {client} cannot be reached: {error}."
        ) from None
    with own:
        yield Cluster(own)
