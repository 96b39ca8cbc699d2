"""How kernels are compiled, and the arrays that they take."""

from collections.abc import Callable
from contextlib import suppress
from math import prod
from typing import TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike

from collaboost._arrays import Floats, Integers
from collaboost._compute.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])

CACHE_LINE = 64
# No fastmath: it assumes there is no NaN, and lets the order of sums vary.
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code where a folder allows.

    It must not return arrays in a tuple: Ctrl-C while Numba builds one becomes a SystemError.
    """
    compiled = numba.njit(**OPTIONS)(function)
    with suppress(RuntimeError):  # Numba found no folder that it can write to.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them."""
    return cast(
        Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function)
    )


def spliced(function: Function) -> Function:
    """As `inlined`, for a function with one caller and long callees.

    LLVM optimises a callee again with each function above it. This one adds no such level.
    """
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """As `inlined`, for a long function with several callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **OPTIONS)(function))


@kernel
def _bytes_to_next_line(buffer: Integers) -> int:
    return int(CACHE_LINE - np.int64(buffer.ctypes.data) % CACHE_LINE)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    """An array that starts on a cache line: a vector across two lines costs twice as much."""
    buffer = np.empty(prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, buffer, _bytes_to_next_line(buffer))


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    array = aligned_empty(shape, dtype)
    array.fill(0)
    return array


def aligned_copy(source: Floats) -> Floats:
    array = aligned_empty(source.shape, source.dtype)
    array[...] = source
    return array
