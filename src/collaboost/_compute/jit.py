"""How kernels are compiled, and the arrays that they take.

Loading Numba takes about a second, which scoring a few rows should not pay. So a decorated
function is handed to it only when first called.
"""

import ctypes
import sys
import threading
from collections.abc import Callable
from functools import update_wrapper
from math import prod
from types import FunctionType
from typing import TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from collaboost._arrays import Floats

Function = TypeVar("Function", bound=Callable[..., object])

CACHE_LINE = 64
# Python takes about a tenth of a second for this many steps of a kernel.
MOST_INTERPRETED = 100_000

_lock, _n_interpreted = threading.RLock(), 0


class Deferred:
    """Stands for one of Numba's functions, until that is needed."""

    def __init__(self, make: Callable[[], Callable[..., object]]) -> None:
        self._make, self._made = make, cast("Callable[..., object] | None", None)

    def made(self) -> Callable[..., object]:
        if self._made is None:
            with _lock:
                self._made = self._made or self._make()
        return self._made

    def __call__(self, *arguments: object) -> object:
        return (self._made or self.made())(*arguments)


def _deferred(function: Function, *, cached: bool = False, **options: object) -> Function:
    def make() -> Callable[..., object]:
        from collaboost._compute.compiler import compiled

        own = cast(FunctionType, function)
        for name in own.__code__.co_names:  # Numba must find its own kind among the callees.
            if isinstance(callee := own.__globals__.get(name), Deferred):
                own.__globals__[name] = callee.made()
        return compiled(function, cached, options)

    return cast(Function, update_wrapper(Deferred(make), function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code where a folder allows.

    It must not return arrays in a tuple: Ctrl-C while Numba builds one becomes a SystemError.
    It makes arrays with `np.empty`, since each use of `np.zeros` and its like slows the first fit.
    """
    return _deferred(function, cached=True)


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them."""
    return _deferred(function, forceinline=True, no_cpython_wrapper=True)


def spliced(function: Function) -> Function:
    """As `inlined`, for a function with one caller and long callees.

    LLVM optimises a callee again with each function above it. This one adds no such level.
    """
    return _deferred(function, inline="always")


def subroutine(function: Function) -> Function:
    """As `inlined`, for a long function with several callers."""
    return _deferred(function, no_cpython_wrapper=True)


def avoids_compiler(n_steps: int) -> bool:
    """Whether a small job should go without Numba. Once such jobs add up, none does."""
    global _n_interpreted
    if "collaboost._compute.compiler" in sys.modules:
        return False
    _n_interpreted += n_steps + 100
    return _n_interpreted <= MOST_INTERPRETED


def for_steps(function: Function, n_steps: int) -> Function:
    """A kernel without lanes, or for a small job its Python, which gives the same bits."""
    return cast(Function, vars(function)["__wrapped__"]) if avoids_compiler(n_steps) else function


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    """An array that starts on a cache line: a vector across two lines costs twice as much."""
    buffer = np.empty(prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer.data))  # Faster than `.ctypes`.
    return np.ndarray(shape, dtype, buffer, -address % CACHE_LINE)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    array = aligned_empty(shape, dtype)
    array.fill(0)
    return array


def aligned_copy(source: Floats) -> Floats:
    array = aligned_empty(source.shape, source.dtype)
    array[...] = source
    return array
