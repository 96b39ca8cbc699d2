"""Random numbers inside kernels. A draw depends on its seed and its number, and on no state."""

import numpy as np

from collaboost._compute.jit import inlined


@inlined
def uniform(seed: int, number: int) -> float:
    """A value in [0, 1), by the SplitMix64 mixer (Steele, Lea and Flood 2014)."""
    z = np.uint64(seed) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


def spawn_seeds(seed: int, count: int) -> list[int]:
    """Independent seeds. The first ones do not depend on `count`."""
    return [
        int(word >> 1) for word in np.random.SeedSequence(seed).generate_state(count, np.uint64)
    ]
