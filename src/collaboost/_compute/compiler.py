"""Numba, as it is set up for kernels."""

import gc
from collections.abc import Callable, Mapping
from typing import cast

import numba
from numba.core import event

from collaboost._compute.kernel_cache import KernelCache
from collaboost._progress import announce_compiling

# No fastmath: it assumes there is no NaN, and lets the order of sums vary.
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(
    function: Callable[..., object], cached: bool, options: Mapping[str, object]
) -> Callable[..., object]:
    dispatcher = numba.njit(**OPTIONS, **options)(function)
    if cached:
        dispatcher._cache = KernelCache(function)
    return cast(Callable[..., object], dispatcher)


class _WhileCompiling(event.Listener):  # type: ignore[misc]
    """Collecting garbage would take a tenth of the time. One thread compiles at once."""

    depth, collects = 0, False

    def on_start(self, _: object) -> None:
        if not self.depth:
            self.collects = gc.isenabled()
            gc.disable()
        self.depth += 1
        announce_compiling()

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if self.collects and not self.depth:
            gc.enable()


event.register("numba:compile", _WhileCompiling())
