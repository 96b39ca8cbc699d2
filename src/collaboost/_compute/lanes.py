"""A vector type for kernels, with one lane for each member of an ensemble.

Numba leaves short loops over members scalar. A `Lanes` value is an LLVM vector, which
compiles to whatever SIMD instructions the processor has. It takes `+ - * /`, comparisons,
`&` and `|`, against another vector or a scalar.

A kernel learns the number of lanes at compile time from the length of a `Width` tuple.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Protocol, TypeAlias, cast

import numpy as np

from collaboost._compute.jit import Deferred, inlined


class Lanes(Protocol):
    """What a kernel may do with a vector. A comparison gives a vector of truths."""

    def __add__(self, other: "Operand") -> "Lanes": ...
    def __radd__(self, other: "Operand") -> "Lanes": ...
    def __sub__(self, other: "Operand") -> "Lanes": ...
    def __rsub__(self, other: "Operand") -> "Lanes": ...
    def __mul__(self, other: "Operand") -> "Lanes": ...
    def __rmul__(self, other: "Operand") -> "Lanes": ...
    def __truediv__(self, other: "Operand") -> "Lanes": ...
    def __rtruediv__(self, other: "Operand") -> "Lanes": ...
    def __lt__(self, other: "Operand") -> "Lanes": ...
    def __gt__(self, other: "Operand") -> "Lanes": ...
    def __ge__(self, other: "Operand") -> "Lanes": ...
    def __eq__(self, other: "Operand") -> "Lanes": ...  # type: ignore[override]
    def __and__(self, other: "Operand") -> "Lanes": ...
    def __or__(self, other: "Operand") -> "Lanes": ...


Operand: TypeAlias = "Lanes | float | np.floating"
Width: TypeAlias = tuple[int, ...]


def width_of(n_lanes: int) -> Width:
    return (0,) * n_lanes


def _intrinsic(name: str) -> Callable[..., Lanes]:
    deferred = Deferred(lambda: getattr(import_module("collaboost._compute.intrinsics"), name))
    return cast(Callable[..., Lanes], deferred)


load, store, add_to = map(_intrinsic, ("load", "store", "add_to"))
splat, where, mask_of = map(_intrinsic, ("splat", "where", "mask_of"))
minimum, maximum, _power_of_two = map(_intrinsic, ("minimum", "maximum", "power_of_two"))
count_true, total = (cast(Callable[[Lanes], float], _intrinsic(n)) for n in ("count_true", "total"))


@inlined
def exp(x: Lanes) -> Lanes:
    """e**x on float32 lanes, to 1e-5 of its value, with x held in ±40. `math.exp` is scalar."""
    x = minimum(maximum(x, -40.0), 40.0)
    rounder = 1.5 * 2**23 + 127  # Adding it leaves no bits for a fraction.
    shifted = x * 1.4426950408889634 + rounder
    r = x - (shifted - rounder) * 0.6931471805599453
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    return series * _power_of_two(shifted)
