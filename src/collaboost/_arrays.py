"""The types of arrays, by what they hold."""

from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]
Integers: TypeAlias = NDArray[np.integer]
Booleans: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[np.void]
# Bit i stands for member i, so a booster has at most 16 members.
Bitmasks: TypeAlias = NDArray[np.uint16]
# A target as a loss reads it: class indices, or quantities.
Target: TypeAlias = NDArray[np.integer | np.floating]
# Labels or cells in the caller's own dtype, which may be any.
Values: TypeAlias = np.ndarray

Scalar = TypeVar("Scalar", bound=np.generic)


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """An array that nobody can write into. The caller's own stays as it was."""
    if isinstance(array, np.ndarray) and array.flags.owndata and not array.flags.writeable:
        return array
    frozen = np.array(array)
    frozen.flags.writeable = False
    return frozen


def freeze_arrays(record: object) -> None:
    """Make the arrays of a frozen dataclass `read_only`."""
    for name, array in vars(record).items():
        if isinstance(array, np.ndarray):
            object.__setattr__(record, name, read_only(array))


def position_type(n_rows: int) -> type:
    return np.int32 if n_rows < 2**31 else np.int64
